"""The horizontal margins that align the timeline and the plots on one time axis."""

# Width of the column of labels and buttons to the left of the axis.
GUTTER_PIXELS = 92
RIGHT_MARGIN_PIXELS = 4
# Padding at both ends of the axis, which leaves space for the timeline's handle.
INSET_PIXELS = 7
AXIS_LEFT_PIXELS = GUTTER_PIXELS + INSET_PIXELS
# Minimum time between two repaints of a playhead.
PLAYHEAD_INTERVAL_MS = 50
