"""The panels around the video, and the docks that hold them."""
