"""Choosing the values of high-bit-depth data that are displayed as black and as white."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from foveate.frame import Image

#: Data that spans at most this fraction of its format's range would keep at most 64 levels.
_NARROW_RANGE_FRACTION = 0.25
#: A drawing in flat colours has at most this many distinct values.
_MAX_FLAT_COLOURS = 16
#: Widening 8 bits to 16 multiplies each value by 65535 / 255.
_UINT8_TO_UINT16_FACTOR = 257
#: The quick test for a wide range reads one row and one column in this many.
_PHOTOGRAPH_TEST_STEP = 8
#: The quick test for data that was widened from 8 bits reads one row in this many.
_WIDENING_TEST_STEP = 16
#: The side in pixels of the median filter that removes dead and hot pixels.
_MEDIAN_FILTER_SIZE = 3
#: The offset is the median of one value in this many.
_MEDIAN_SAMPLE_STEP = 61
#: Within the range of float32, with a margin.
_MAX_FLOAT32 = 1e38


class DisplayRange(NamedTuple):
    """The stored values that are displayed as `black` and as `white`."""

    black: float
    white: float

    def scale_to_uint8(self, values: NDArray[Any]) -> Image:
        """Map `values` linearly to 0..255. Values outside the range are clipped, and NaN is 0."""
        scale = 255 / (self.white - self.black)
        if values.dtype == np.uint16:
            offset = -self.black * scale
            return cast(Image, cv2.addWeighted(values, scale, values, 0, offset, dtype=cv2.CV_8U))
        with np.errstate(all="ignore"):
            scaled = np.fmin(np.fmax((values - self.black) * scale, 0), 255)
        return cast(Image, np.rint(scaled).astype(np.uint8))


@dataclass(slots=True)
class StreamScaler:
    """Stretches the uint16 arrays of one stream by one range, as the frames of a file are.

    The first array that is not uniform sets the range. It is measured again only for an array that
    lies entirely outside it, which would otherwise be blank.

    Attributes:
        display_range: The range, or None if the arrays are read by the range of uint16.
        is_measured: Whether `display_range` has been decided.
    """

    display_range: DisplayRange | None = None
    is_measured: bool = False

    def scale_array(self, array: NDArray[Any]) -> NDArray[Any]:
        """Return the grey or colour `array` as uint8 if it needs stretching, and else itself."""
        if array.dtype != np.uint16 or (self.is_measured and self.display_range is None):
            return array
        values = np.ascontiguousarray(array[..., :3] if array.ndim == 3 else array)
        low = values.min()
        high = values.max()
        current_range = self.display_range
        is_covered = current_range and low < current_range.white and high > current_range.black
        if low < high and not is_covered:
            self.display_range = estimate_display_range([values], np.iinfo(np.uint16).max)
            self.is_measured = True
        return self.display_range.scale_to_uint8(values) if self.display_range else array


def estimate_display_range(
    frames: Iterable[NDArray[Any]], white_level: float
) -> DisplayRange | None:
    """Return the range to which to stretch the grey or BGR arrays `frames`.

    The result is None if the format's range, 0 to `white_level`, suits them. Iteration stops as
    soon as that is certain.
    """
    narrow_span = _NARROW_RANGE_FRACTION * white_level
    robust_min = np.inf
    robust_max = -np.inf
    absolute_min = np.inf
    absolute_max = -np.inf
    for values in frames:
        if values.dtype == np.uint16:
            # A subsample is enough to recognize an ordinary photograph.
            subsample = values[::_PHOTOGRAPH_TEST_STEP, ::_PHOTOGRAPH_TEST_STEP].copy()
            if np.ptp(_compute_robust_range(subsample)) > narrow_span:
                return None
        finite_values = values[np.isfinite(values)] if values.dtype.kind == "f" else values
        if not finite_values.size:
            continue
        frame_min = float(finite_values.min())
        frame_max = float(finite_values.max())
        absolute_min = min(absolute_min, frame_min)
        absolute_max = max(absolute_max, frame_max)
        if frame_min < frame_max:  # A uniform frame does not indicate the range of the others.
            if _is_widened_from_8_bits(values):
                return None
            low, high = np.clip(_compute_robust_range(values), frame_min, frame_max).tolist()
            robust_min = min(robust_min, low)
            robust_max = max(robust_max, high)
        is_wide = robust_max - robust_min > narrow_span
        if values.dtype.kind == "u" and is_wide and absolute_max <= white_level:
            return None  # No later frame can make the range narrow again.

    if not robust_min < robust_max:
        robust_min = absolute_min
        robust_max = absolute_max
    if not robust_min < robust_max:
        return None
    span = robust_max - robust_min
    if span > narrow_span and robust_min >= 0 and robust_max <= white_level:
        return None
    # Outliers may at most triple the range, so that the other pixels keep their contrast.
    return DisplayRange(max(absolute_min, robust_min - span), min(absolute_max, robust_max + span))


def _is_widened_from_8_bits(values: NDArray[Any]) -> bool:
    """Return whether `values` is an 8-bit image that was saved with 16 bits."""
    if values.dtype != np.uint16:
        return False
    if (
        values[::_WIDENING_TEST_STEP] % _UINT8_TO_UINT16_FACTOR
    ).any():  # Usually a few rows decide.
        return False
    return not (values % _UINT8_TO_UINT16_FACTOR).any()


def _compute_robust_range(values: NDArray[Any]) -> tuple[float, float]:
    """Return the minimum and maximum, ignoring dead pixels, hot pixels and a no-data sentinel."""
    offset = 0.0
    if values.dtype != np.uint16:
        # medianBlur takes at most float32, in which a large offset would cost the precision.
        is_finite = np.isfinite(values)
        offset = float(np.median(values[is_finite][::_MEDIAN_SAMPLE_STEP]))
        with np.errstate(all="ignore"):
            values = (
                np.where(is_finite, values - offset, 0)
                .clip(-_MAX_FLOAT32, _MAX_FLOAT32)
                .astype(np.float32)
            )
    filtered = cv2.medianBlur(values, _MEDIAN_FILTER_SIZE)
    low = float(filtered.min())
    high = float(filtered.max())

    # The minimum is a sentinel if all other values lie far above it, and are not flat colours.
    subsample = filtered[::_MEDIAN_FILTER_SIZE, ::_MEDIAN_FILTER_SIZE]
    above_minimum = subsample[subsample > low]
    second_lowest = float(above_minimum.min(initial=high))
    is_isolated = high - second_lowest < _NARROW_RANGE_FRACTION * (high - low)
    if is_isolated and len(np.unique(above_minimum)) > _MAX_FLAT_COLOURS:
        low = second_lowest
    return low + offset, high + offset
