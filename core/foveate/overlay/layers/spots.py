"""Draws the strokes at each spot: its ring, its trail and the outline of its object."""

import numpy as np

from foveate.overlay.layers.context import DrawContext
from foveate.overlay.raster.canvas import Canvas
from foveate.overlay.raster.palette import ACCENT_COLOUR, WHITE
lazy from foveate.kernels.trail import resample_trail

_MAX_TRAIL_LENGTH_UNITS = 190
_TRAIL_WIDTH_UNITS = 3
_TRAIL_POINT_COUNT = 13
# The opacity of a trail's oldest segment, relative to that of its ring.
_TRAIL_END_OPACITY = 0.1
_OUTLINE_WIDTH_UNITS = 2.6


def draw_rings(canvas: Canvas, context: DrawContext) -> None:
    """Draw the rings of `context` on `canvas`; those of transient spots are dashed."""
    for ring in context.rings:
        canvas.draw_ring(ring.x, ring.y, ring.radius, ring.opacity, dashed=ring.is_transient)


def draw_trails(canvas: Canvas, context: DrawContext) -> None:
    """Draw on `canvas` the recent path of each persistent spot of `context`, fading with age."""
    if not context.is_steady:
        return
    max_length = _MAX_TRAIL_LENGTH_UNITS * canvas.pixels_per_unit
    points = np.empty((_TRAIL_POINT_COUNT, 2))
    rings_by_id = {ring.spot.track_id: ring for ring in context.rings if ring.spot.persistent}
    for track_id, trail in context.result.get_trails(rings_by_id).items():
        ring = rings_by_id[track_id]
        circle = ring.x, ring.y, ring.radius
        if resample_trail(trail, canvas.transform, circle, max_length, points):
            opacities = ring.opacity, _TRAIL_END_OPACITY * ring.opacity
            canvas.draw_curve(points, _TRAIL_WIDTH_UNITS, ACCENT_COLOUR, opacities)


def draw_outlines(canvas: Canvas, context: DrawContext) -> None:
    """Draw on `canvas` the contour of the object at each spot of `context`."""
    for ring in context.rings:
        outline = context.labels.get_cached_outline(context.result, ring.spot)
        contour = canvas.to_canvas_coordinates(outline)
        if len(contour):
            closed_contour = np.vstack([contour, contour[:1]])
            opacities = ring.opacity, ring.opacity
            canvas.draw_curve(closed_contour, _OUTLINE_WIDTH_UNITS, WHITE, opacities)
