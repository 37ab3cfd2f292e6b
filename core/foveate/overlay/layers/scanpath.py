"""Draws the scanpath: arrows between the spots in the order of their ranks."""

from itertools import pairwise

import numpy as np

from foveate.overlay.layers.context import DrawContext
from foveate.overlay.raster.canvas import Canvas, PointArray
from foveate.overlay.raster.palette import ACCENT_COLOUR

# The factor on the image's brightness in a visited spot.
_INHIBITED_BRIGHTNESS = 0.55
_LINE_WIDTH_UNITS = 2.6
# An arrow is drawn if two rings are this far apart, and ends at a gap from the second one.
_MIN_ARROW_LENGTH_UNITS = 12
_ARROW_GAP_UNITS = 3
_ARROWHEAD_LENGTH_UNITS = 11
_ARROWHEAD_HALF_WIDTH_UNITS = 6


def draw_scanpath(canvas: Canvas, context: DrawContext) -> None:
    """Draw on `canvas` an arrow from each spot of `context` to the next strongest.

    All spots but the last are darkened, to show inhibition of return.
    """
    for ring in context.rings[:-1]:
        canvas.darken_disc(ring.x, ring.y, ring.radius, _INHIBITED_BRIGHTNESS)
    for start, end in pairwise(context.rings):
        offset = np.array((end.x - start.x, end.y - start.y))
        distance = np.hypot(*offset)
        if distance > start.radius + end.radius + _MIN_ARROW_LENGTH_UNITS * canvas.pixels_per_unit:
            direction = offset / distance
            tail = (start.x, start.y) + direction * start.radius
            tip_distance = end.radius + _ARROW_GAP_UNITS * canvas.pixels_per_unit
            tip = (end.x, end.y) - direction * tip_distance
            _draw_arrow(canvas, tail, tip, direction)


def _draw_arrow(canvas: Canvas, tail: PointArray, tip: PointArray, direction: PointArray) -> None:
    """Draw an arrow from `tail` to `tip`; `direction` is the unit vector along it."""
    normal = direction[::-1] * (1, -1)
    base = tip - direction * _ARROWHEAD_LENGTH_UNITS * canvas.pixels_per_unit
    half_width = normal * _ARROWHEAD_HALF_WIDTH_UNITS * canvas.pixels_per_unit
    head = np.array([base + half_width, tip, base - half_width])
    canvas.draw_polylines([np.array([tail, tip]), head], _LINE_WIDTH_UNITS, ACCENT_COLOUR)
