"""The network's input windows: one for an ordinary frame, and overlapping ones for a long frame."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from foveate.kernels.grid import Float32Array

# Width and height, in pixels.
type Size = tuple[int, int]

# The sizes of a single window. Their sides are multiples of the network's largest stride, 32.
# Larger inputs do not raise the NSS enough to justify their cost.
_LANDSCAPE_SIZES = ((384, 160), (352, 192), (352, 256))
_PORTRAIT_SIZES = tuple((height, width) for width, height in _LANDSCAPE_SIZES)
INPUT_SIZES = (*_LANDSCAPE_SIZES, (288, 288), *_PORTRAIT_SIZES)

# A frame with a higher ratio of its longer to its shorter side is processed in sliding windows.
MAX_ASPECT_RATIO = 2.5
# The (width, height) of each sliding window, in pixels.
WINDOW_SIZE = (320, 224)
# A multiple of the network's largest stride, so that the cells of overlapping windows coincide.
WINDOW_STRIDE_PIXELS = 128
# A frame that would need more windows is compressed along its longer side.
MAX_WINDOWS = 48


@dataclass(frozen=True)
class SlidingWindowLayout:
    """A row or column of windows, `WINDOW_STRIDE_PIXELS` apart, that covers a scaled frame.

    Attributes:
        scaled_size: The (width, height) in pixels that the frame is scaled to.
        window_size: The (width, height) of each window, in pixels of the scaled frame.
        window_count: The number of windows.
    """

    scaled_size: Size
    window_size: Size
    window_count: int

    def extract_windows(self, planes: Float32Array) -> list[Float32Array]:
        """Return a view of each window of the scaled frame `planes`: (channels, height, width)."""
        slices = (self._get_window_slices(index, 1) for index in range(self.window_count))
        return [planes[:, rows, columns] for rows, columns in slices]

    def blend_windows(self, window_maps: Sequence[Float32Array]) -> Float32Array:
        """Cross-fade `window_maps`, each (channels, rows, columns), into one map of the frame."""
        if self.window_count == 1:
            return window_maps[0]
        channel_count, row_count, column_count = window_maps[0].shape
        map_stride = self.window_size[0] // column_count
        shape = (self.scaled_size[1] // map_stride, self.scaled_size[0] // map_stride)
        blended = np.zeros((channel_count, *shape), np.float32)
        weight_sums = np.zeros(shape, np.float32)
        weights = np.outer(_compute_taper(row_count), _compute_taper(column_count))
        for index, window_map in enumerate(window_maps):
            rows, columns = self._get_window_slices(index, map_stride)
            blended[:, rows, columns] += window_map * weights
            weight_sums[rows, columns] += weights
        blended /= weight_sums
        return blended

    def _get_window_slices(self, index: int, map_stride: int) -> tuple[slice, slice]:
        """Return the rows and columns of window `index`, in a map with cells of `map_stride`."""
        width, height = self.window_size
        offset = index * WINDOW_STRIDE_PIXELS
        left = offset if self.scaled_size[0] > width else 0
        top = offset if self.scaled_size[1] > height else 0
        rows = slice(top // map_stride, (top + height) // map_stride)
        columns = slice(left // map_stride, (left + width) // map_stride)
        return rows, columns


@lru_cache(maxsize=64)
def compute_window_layout(frame_size: Size) -> SlidingWindowLayout:
    """Return the layout that best preserves the aspect ratio of `frame_size`."""
    aspect_ratio = frame_size[0] / frame_size[1]
    if 1 / MAX_ASPECT_RATIO <= aspect_ratio <= MAX_ASPECT_RATIO:
        input_size = min(
            INPUT_SIZES, key=lambda size: abs(math.log(size[0] / size[1] / aspect_ratio))
        )
        return SlidingWindowLayout(input_size, input_size, 1)

    width, height = WINDOW_SIZE
    is_landscape = aspect_ratio > 1
    excess_length = height * aspect_ratio - width if is_landscape else width / aspect_ratio - height
    step_count = min(round(excess_length / WINDOW_STRIDE_PIXELS), MAX_WINDOWS - 1)
    if is_landscape:
        width += step_count * WINDOW_STRIDE_PIXELS
    else:
        height += step_count * WINDOW_STRIDE_PIXELS
    return SlidingWindowLayout((width, height), WINDOW_SIZE, step_count + 1)


def _compute_taper(length: int) -> Float32Array:
    """Return `length` positive Hann weights. A window's edges get less, since they crop objects."""
    return np.hanning(length + 2)[1:-1].astype(np.float32)
