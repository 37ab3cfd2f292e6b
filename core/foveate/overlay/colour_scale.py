"""Maps saliency to colours: one scale for saliency, cue and feature maps, and one for the heat map.

A "normalized" value is a position on the colour scale, from 0 to 1.
"""

from functools import cache
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from foveate.frame import Image
from foveate.settings import Settings

SALIENCY_COLOUR_MAP = cv2.COLORMAP_INFERNO
# Over an image, the dark half of the saliency colour map is dull, so the heat map has a bright one.
HEAT_COLOUR_MAP = cv2.COLORMAP_TURBO

# Long-term saliency is a little under 1 on a photograph, and a few percent of that on grey film.
# A square root shows both on one fixed scale. Motion can raise a frame far above the
# scale's maximum, which then rises to the peak saliency rather than clip it.
_FIXED_SCALE_MAXIMUM = 2.5
_FIXED_SCALE_EXPONENT = 0.5
# The saliency values that may get a tick, and the minimum normalized distance between two ticks.
_TICK_CANDIDATES = [mantissa * 10**decade for decade in range(-1, 6) for mantissa in (1, 2, 5)]
_MIN_TICK_SPACING = 0.17

# Absolute competition spreads frames over so many decades that each would look uniform on one
# scale. There, log10 of the peak is mapped from the first range to the second, and the other
# values are proportional to the peak.
_PEAK_LOG10_RANGE = (-20, 0)
_NORMALIZED_PEAK_RANGE = (0.25, 1.0)
# Keeps the logarithm of a zero peak finite.
_MIN_PEAK = 1e-40

# The heat map spans the frame's saliency, but at least this much, so a blank frame stays cold.
_MIN_HEAT_MAP_MAXIMUM = 0.1
# A map is upsampled to about this many pixels on its longer side before the colour lookup, because
# the colour between two cells is not the blend of their colours.
_UPSAMPLED_SIDE_PIXELS = 288


class Tick(NamedTuple):
    """A label on a colour bar, at a `position` from 0 to 1."""

    position: float
    label: str


def colourize(
    values: NDArray[Any],
    settings: Settings,
    *,
    peak: float | None = None,
    size: tuple[int, int] | None = None,
) -> Image:
    """Return a map as a uint8 BGR image, on the scale of `normalize_for_display`.

    Args:
        values: A saliency, cue or feature map of shape (rows, columns).
        settings: The settings that produced the map.
        peak: The frame's peak saliency; by default, the maximum of `values`.
        size: The image's (width, height) in pixels; by default, one pixel per cell.
    """
    normalized = normalize_for_display(values, settings, peak)
    if size is not None:
        normalized = cv2.resize(normalized, size, interpolation=cv2.INTER_CUBIC)
    return apply_colour_map(normalized)


def normalize_for_display(
    values: NDArray[Any], settings: Settings, peak: float | None = None
) -> NDArray[Any]:
    """Return the position of each of `values` on the colour scale, as float32 from 0 to 1.

    If `settings` has long-term normalization, the scale is fixed, so that frames are comparable,
    unless `peak` exceeds its maximum. With instantaneous normalization it ends at `peak`, which
    defaults to the maximum of `values`.
    """
    values = np.maximum(values, 0, dtype=np.float32)
    if peak is None:
        peak = float(values.max())
    if _has_fixed_scale(settings):
        normalized = (values / max(_FIXED_SCALE_MAXIMUM, peak)) ** _FIXED_SCALE_EXPONENT
    else:
        normalized = values / np.float32(peak or 1) * _normalize_peak(settings, peak)
    return np.asarray(np.clip(normalized, 0, 1), np.float32)


def compute_ticks(settings: Settings, peak: float) -> tuple[Tick, ...]:
    """Return the colour bar's ticks for a frame with `settings` and the peak saliency `peak`."""
    ticks = [Tick(0.0, "0")]
    if _has_fixed_scale(settings):
        positions = normalize_for_display(np.array(_TICK_CANDIDATES), settings, peak)
        for position, value in zip(positions, _TICK_CANDIDATES, strict=True):
            if ticks[-1].position + _MIN_TICK_SPACING <= position < 1:
                ticks.append(Tick(round(float(position), 2), f"{value:g}"))
    elif settings.normalization == "instantaneous":
        ticks += [Tick(0.5, "half"), Tick(1.0, "peak")]
    else:
        label = f"{peak:.0e}"
        ticks.append(Tick(_normalize_peak(settings, float(label)), label))
    return tuple(ticks)


def compute_heat_map_maximum(settings: Settings, peak: float) -> float:
    """Return the saliency at the end of the heat map's linear scale, for `settings` and `peak`."""
    if _has_fixed_scale(settings):
        return max(peak, _MIN_HEAT_MAP_MAXIMUM)
    return peak or 1


def compute_heat_map_ticks(settings: Settings, peak: float) -> tuple[Tick, ...]:
    """Return the heat map's colour bar ticks for `settings` and the peak saliency `peak`."""
    maximum = float(f"{compute_heat_map_maximum(settings, peak):.2g}")
    return Tick(0, "0"), Tick(0.5, f"{maximum / 2:g}"), Tick(1, f"{maximum:g}")


def apply_colour_map(normalized: NDArray[Any], colour_map: int = SALIENCY_COLOUR_MAP) -> Image:
    """Return the BGR colours of the `normalized` values in `colour_map`, a `cv2.COLORMAP_*`."""
    indices = cv2.convertScaleAbs(np.maximum(normalized, 0), alpha=255)
    return np.asarray(cv2.applyColorMap(indices, _build_lookup_table(colour_map)), np.uint8)


def upsample_for_display(grid: NDArray[Any]) -> NDArray[Any]:
    """Return `grid` upsampled far enough that a further linear resize shows no cell edges."""
    factor = max(1, round(_UPSAMPLED_SIDE_PIXELS / max(grid.shape)))
    return cv2.resize(grid, None, fx=factor, fy=factor, interpolation=cv2.INTER_CUBIC)


def _has_fixed_scale(settings: Settings) -> bool:
    return settings.normalization == "long-term" and settings.competition != "absolute"


def _normalize_peak(settings: Settings, peak: float) -> float:
    """Return the position of `peak` on a scale that is not fixed."""
    if settings.normalization == "instantaneous":
        return 1.0
    log_peak = np.log10(max(peak, _MIN_PEAK))
    return float(np.interp(log_peak, _PEAK_LOG10_RANGE, _NORMALIZED_PEAK_RANGE))


@cache
def _build_lookup_table(colour_map: int) -> NDArray[Any]:
    """Return the 256 colours of `colour_map`. OpenCV would otherwise rebuild them in every call."""
    return cv2.applyColorMap(np.arange(256, dtype=np.uint8)[:, None], colour_map)
