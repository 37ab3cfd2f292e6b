"""Inspection of a source over time: the background analysis, the timeline and the tracks."""
