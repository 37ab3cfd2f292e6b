"""Draws saliency over the whole image: as a colour map, a heat map or a spotlight."""

from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np
from numpy.typing import NDArray

from foveate.frame import Image
from foveate.overlay.colour_scale import (
    HEAT_COLOUR_MAP,
    apply_colour_map,
    compute_heat_map_maximum,
    normalize_for_display,
    upsample_for_display,
)
from foveate.overlay.layers.context import DrawContext
from foveate.overlay.raster.canvas import Canvas

if TYPE_CHECKING:
    from foveate.result import Result

# The factor on the image's brightness outside the spotlight.
_UNLIT_BRIGHTNESS = 0.25

# The fractions of the peak saliency over which the heat map's opacity, and the spotlight's
# brightness, rise from 0 to their maximum.
_HEAT_MAP_RAMP = (0.05, 0.35)
_SPOTLIGHT_RAMP = (0.45, 0.9)
# A spot's light reaches 0 at the first of these distances and rises to 1 over the second. Both are
# in light radii: the spot's radius times `_LIGHT_RADIUS_FACTOR`.
_LIGHT_EXTENT = 1.8
_LIGHT_FALLOFF = 1.1
_LIGHT_RADIUS_FACTOR = 1.5
# The frame's longer side divided by the minimum spot radius that the spotlight uses.
_SIDE_TO_MIN_RADIUS_RATIO = 50

# The value, from 0 to 1, that each row of a colour table stands for.
_TABLE_VALUES = np.linspace(0, 1, 256)


def draw_scalar_map(canvas: Canvas, result: Result, values: NDArray[Any]) -> None:
    """Replace the image of `canvas` with the map `values`, on the colour scale of `result`."""
    normalized = normalize_for_display(values, result.settings, result.overall)
    canvas.fill_from_grid(apply_colour_map(upsample_for_display(normalized)))


def draw_saliency_map(canvas: Canvas, context: DrawContext) -> None:
    """Replace the image of `canvas` with the saliency map of `context`."""
    draw_scalar_map(canvas, context.result, context.result.saliency)


def draw_heat_map(canvas: Canvas, context: DrawContext) -> None:
    """Blend the saliency of `context` over `canvas`. It is transparent far below the peak."""
    result = context.result
    maximum = compute_heat_map_maximum(result.settings, result.overall)
    indices = _quantize_grid(result.saliency / np.float32(maximum))
    canvas.composite_grid(indices, _build_heat_map_table(context.style.opacity))


def draw_spotlight(canvas: Canvas, context: DrawContext) -> None:
    """Darken `canvas` except at the spots of `context` and where the saliency is near its peak.

    A frame without spots is darkened everywhere.
    """
    result = context.result
    light = _compute_spot_light(context)
    if result.spots:
        relative_saliency = result.saliency / np.float32(result.overall or 1)
        peak_light = _rescale_range(relative_saliency, _SPOTLIGHT_RAMP)
        light = np.maximum(light, cv2.GaussianBlur(peak_light, (0, 0), 1))
    canvas.composite_grid(_quantize_grid(light.clip(0, 1)), _build_spotlight_table())


def _rescale_range(values: NDArray[Any], value_range: tuple[float, float]) -> NDArray[Any]:
    """Map the ends of `value_range` linearly to 0 and 1, without clipping."""
    low, high = value_range
    return np.asarray((values - low) / (high - low))


def _apply_smoothstep(values: NDArray[Any]) -> NDArray[Any]:
    """Limit `values` to 0..1 with the smoothstep function, which shows no edge."""
    values = np.clip(values, 0, 1)
    return np.asarray(values * values * (3 - 2 * values))


def _quantize_grid(normalized: NDArray[Any]) -> Image:
    """Return `normalized`, from 0 to 1, as upsampled indices into a table of 256 colours."""
    indices = np.asarray(cv2.convertScaleAbs(normalized, alpha=255), np.uint8)
    return upsample_for_display(indices)


def _build_colour_table(colours: NDArray[Any], opacities: NDArray[Any]) -> Image:
    """Return 256 premultiplied BGRA rows from BGR `colours`, and `opacities` from 0 to 1."""
    opaque_colours = np.column_stack([colours, np.full(len(colours), 255)])
    return np.asarray(np.rint(opaque_colours * opacities[:, None]), np.uint8)


@lru_cache(maxsize=8)
def _build_heat_map_table(max_opacity: float) -> Image:
    opacities = max_opacity * _apply_smoothstep(_rescale_range(_TABLE_VALUES, _HEAT_MAP_RAMP))
    return _build_colour_table(apply_colour_map(_TABLE_VALUES[None], HEAT_COLOUR_MAP)[0], opacities)


@cache
def _build_spotlight_table() -> Image:
    opacities = (1 - _UNLIT_BRIGHTNESS) * (1 - _apply_smoothstep(_TABLE_VALUES))
    return _build_colour_table(np.zeros((len(opacities), 3)), opacities)


def _compute_spot_light(context: DrawContext) -> NDArray[Any]:
    """Return a map on the saliency grid that is at least 1 within each spot, and fades outside."""
    row_count, column_count = context.result.saliency.shape
    width, height = context.result.size
    # The cell centres in frame pixels.
    x = (np.arange(column_count, dtype=np.float32) + 0.5) * (width / column_count) - 0.5
    y = (np.arange(row_count, dtype=np.float32)[:, None] + 0.5) * (height / row_count) - 0.5
    min_radius = max(width, height) / _SIDE_TO_MIN_RADIUS_RATIO
    light = np.zeros((row_count, column_count), np.float32)
    for ring in context.rings:
        spot = ring.spot
        light_radius = _LIGHT_RADIUS_FACTOR * max(spot.radius, min_radius)
        distance = np.hypot(x - spot.x, y - spot.y) / light_radius
        np.maximum(light, (_LIGHT_EXTENT - distance) / _LIGHT_FALLOFF, out=light)
    return light
