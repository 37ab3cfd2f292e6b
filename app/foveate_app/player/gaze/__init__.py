"""Eye-tracking data for the open source, and its agreement with the saliency maps."""
