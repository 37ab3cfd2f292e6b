"""Pie charts: coloured slices between a white rim and a white hub, which holds a number.

White surrounds every slice, so a black one is visible on a dark image, and a soft shadow separates
the rim from a light image.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from foveate.kernels.grid import MAX_LANE_COUNT, Float32Array
from foveate.overlay.raster.canvas import Canvas
from foveate.overlay.raster.palette import NEAR_BLACK, WHITE
from foveate.overlay.raster.sprite import Sprite, build_centred_coordinates
from foveate.overlay.raster.text import render_text
lazy from foveate.kernels.pie_chart import SliceGeometry, composite_pie_chart

# Fractions of a pie chart's radius.
_RIM_WIDTH = 0.09
_HUB_RADIUS = 0.36
_SHADOW_WIDTH = 0.09
_SEPARATOR_WIDTH = 0.04
# The line height of a number with one digit, with two, and with more.
_TEXT_HEIGHTS = (0.8, 0.6, 0.42)
_MIN_RIM_WIDTH_PIXELS = 1.2
# The shadow has this opacity at the rim, and fades outwards by this power of the distance.
_SHADOW_OPACITY = 0.75
_SHADOW_FALLOFF_EXPONENT = 1.5


def draw_pie_chart(
    canvas: Canvas,
    centre: tuple[float, float],
    radius: int,
    number: int,
    slices: Sequence[tuple[int, int, int, float]],
    opacity: float,
) -> None:
    """Draw a pie chart, and reserve its area.

    Args:
        canvas: The canvas to draw on.
        centre: (x, y) in canvas pixels.
        radius: In canvas pixels.
        number: The number in the hub.
        slices: Each slice's (blue, green, red, share), clockwise from the top. The shares are
            positive, and are divided by their sum. Without slices, the chart is white.
        opacity: From 0 to 1.
    """
    disc = _render_base_disc(radius, number)
    angles, geometry = _compute_slice_geometry(radius)
    left = round(centre[0] - disc.width / 2)
    top = round(centre[1] - disc.height / 2)
    slice_table = np.array(slices or [(*WHITE, 1)], np.float32)
    composite_pie_chart(
        canvas.pixels, left, top, disc.pixels, angles, geometry, slice_table, opacity
    )
    canvas.reserved_boxes.append((left, top, disc.width, disc.height))


def _compute_side_length(radius: int) -> int:
    """Return the side in pixels of the square that holds a pie chart of `radius` and its shadow."""
    return 2 * (radius + round(_SHADOW_WIDTH * radius) + 1)


@lru_cache(maxsize=32)
def _compute_slice_geometry(radius: int) -> tuple[Float32Array, SliceGeometry]:
    """Return the `angles` and `geometry` of `composite_pie_chart`, for `radius` pixels."""
    side_length = _compute_side_length(radius)
    x, y = build_centred_coordinates(side_length, side_length)
    turns = np.asarray(np.arctan2(x, -y) / (2 * np.pi) % 1, np.float32)
    outer_radius = radius - max(_RIM_WIDTH * radius, _MIN_RIM_WIDTH_PIXELS)
    geometry = _HUB_RADIUS * radius, outer_radius, _SEPARATOR_WIDTH * radius
    return np.pad(turns, ((0, 0), (0, MAX_LANE_COUNT))), geometry


@lru_cache(maxsize=128)
def _render_base_disc(radius: int, number: int) -> Sprite:
    """Return a white disc of `radius` pixels with its shadow, and `number` at its centre."""
    side_length = _compute_side_length(radius)
    distances = np.hypot(*build_centred_coordinates(side_length, side_length))
    shadow = np.clip((side_length / 2 - distances) / (side_length / 2 - radius), 0, 1)
    disc = Sprite.create_transparent(side_length, side_length)
    shadow_alpha = _SHADOW_OPACITY * shadow**_SHADOW_FALLOFF_EXPONENT
    disc.composite_layer(np.asarray(shadow_alpha, np.float32), (0, 0, 0))
    disc.composite_layer(np.clip(radius + 0.5 - distances, 0, 1), WHITE)

    text = str(number)
    relative_height = _TEXT_HEIGHTS[min(len(text), len(_TEXT_HEIGHTS)) - 1]
    # An even height centres the text exactly.
    coverage = render_text(text, 2 * max(round(relative_height * radius / 2), 1))[:, :side_length]
    height, width = coverage.shape
    text_mask = np.zeros_like(distances)
    left = (side_length - width) // 2
    top = (side_length - height) // 2
    text_mask[top : top + height, left : left + width] = coverage
    # `composite_pie_chart` needs white wherever a slice covers any part of a pixel.
    text_mask[distances > _HUB_RADIUS * radius - 0.5] = 0
    return disc.composite_layer(text_mask, NEAR_BLACK)
