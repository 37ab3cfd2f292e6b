"""Draws the pie chart of each spot, with its rank, its leader line and its track id."""

import math
from functools import lru_cache

import numpy as np

from foveate.overlay.layers.context import DrawContext
from foveate.overlay.layers.rings import Ring
from foveate.overlay.raster.canvas import Canvas
from foveate.overlay.raster.palette import ACCENT_COLOUR, NEAR_BLACK, WHITE
from foveate.overlay.raster.pie import draw_pie_chart
from foveate.overlay.raster.sprite import Sprite
from foveate.overlay.raster.text import render_label

# The radius of each rank's pie chart. Later ranks have the last radius and no track id, so that
# 100 pie charts leave the image visible.
_PIE_RADII_UNITS = (46, 38, 38, *[30] * 9, 17)
# The canvas's shorter side divided by the maximum radius of the first pie chart at mark scale 1.
_SIDE_TO_MAX_PIE_RADIUS_RATIO = 10
# A pie chart's opacity over that of its ring. Only the weakest are translucent, which would
# falsify the colours of the others.
_PIE_OPACITY_GAIN = 2
# A smaller share has no slice, because the separators would hide it.
_MIN_SLICE_SHARE = 0.01
_TRACK_ID_HEIGHT_UNITS = 22
_LEADER_LINE_WIDTH_UNITS = 3


def draw_pie_charts(canvas: Canvas, context: DrawContext) -> None:
    """Draw on `canvas` a pie chart with its rank next to each ring of `context`, and reserve it."""
    rings = context.rings
    if not rings:
        return
    radii = _compute_pie_radii(
        len(rings), canvas.pixels_per_unit, canvas.mark_scale * min(canvas.width, canvas.height)
    )
    id_labels = _render_track_ids(canvas, rings) if context.style.ids else {}
    outer_radii = list(radii)
    for index, label in id_labels.items():
        outer_radii[index] += label.height
    centres = context.labels.arrange_pie_charts(canvas, rings, outer_radii, context.result.time)
    for index, ring in enumerate(rings):
        _draw_leader_line(canvas, ring, centres[index], radii[index])

    # The strongest spot's pie chart is drawn last, on top.
    for index in reversed(range(len(rings))):
        ring = rings[index]
        shares = ring.spot.shares
        slices = [
            (blue, green, red, shares[cue_name])
            for cue_name, (blue, green, red) in context.cue_colours
            if shares.get(cue_name, 0) >= _MIN_SLICE_SHARE
        ]
        opacity = min(_PIE_OPACITY_GAIN * ring.opacity, 1.0)
        draw_pie_chart(canvas, centres[index], radii[index], ring.rank, slices, opacity)
        if index in id_labels:
            label = id_labels[index]
            x, y = centres[index]
            # The label is on the side that faces away from the ring.
            top = y - radii[index] - label.height if y < ring.y else y + radii[index]
            canvas.blit_reserved(label, x - label.width / 2, top, opacity)


@lru_cache(maxsize=16)
def _compute_pie_radii(count: int, pixels_per_unit: float, scaled_side: float) -> tuple[int, ...]:
    """Return the radii in pixels of the first `count` pie charts.

    `pixels_per_unit` is the canvas's, and `scaled_side` its shorter side times its mark scale.
    """
    max_radius = scaled_side / _SIDE_TO_MAX_PIE_RADIUS_RATIO
    pixels_per_unit = min(pixels_per_unit, max_radius / _PIE_RADII_UNITS[0])
    radii = tuple(max(round(units * pixels_per_unit), 1) for units in _PIE_RADII_UNITS[:count])
    return radii + radii[-1:] * (count - len(radii))


def _render_track_ids(canvas: Canvas, rings: list[Ring]) -> dict[int, Sprite]:
    """Return the label with the track id of each persistent spot, by index in `rings`."""
    height = canvas.to_pixels(_TRACK_ID_HEIGHT_UNITS)
    return {
        index: render_label(f"#{ring.spot.track_id}", height, ACCENT_COLOUR, NEAR_BLACK)
        for index, ring in enumerate(rings)
        if ring.spot.persistent and ring.rank < len(_PIE_RADII_UNITS)
    }


def _draw_leader_line(
    canvas: Canvas, ring: Ring, pie_centre: tuple[float, float], pie_radius: int
) -> None:
    """Draw a line from the edge of `ring` to the edge of its pie chart, unless they overlap."""
    pie_x, pie_y = pie_centre
    distance = math.hypot(pie_x - ring.x, pie_y - ring.y)
    if distance > ring.radius + pie_radius:
        direction_x = (pie_x - ring.x) / distance
        direction_y = (pie_y - ring.y) / distance
        start = ring.x + ring.radius * direction_x, ring.y + ring.radius * direction_y
        end = pie_x - pie_radius * direction_x, pie_y - pie_radius * direction_y
        opacities = ring.opacity, ring.opacity
        canvas.draw_curve(np.array((start, end)), _LEADER_LINE_WIDTH_UNITS, WHITE, opacities)
