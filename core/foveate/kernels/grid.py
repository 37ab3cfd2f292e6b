"""The working grid, the memory layout of its pyramids, and the array types of kernels.

A cell is a pixel of the grid. A pyramid is one 2-D float32 array with its levels stacked
vertically, each starting at column 0. Rows end in padding, whose first vector repeats the row's
last value, and whose last vector repeats the next row's first value. So a kernel can read columns
-1 and `width` without a special case.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

lazy from foveate.kernels.jit.target import FLOAT_LANE_COUNT

type Float32Array = NDArray[np.float32]
type Float64Array = NDArray[np.float64]
type Int64Array = NDArray[np.int64]
type UInt16Array = NDArray[np.uint16]
type BoolArray = NDArray[np.bool_]
#: The top row, height and width of one pyramid level.
type LevelBounds = tuple[int, int, int]

#: The number of scale maps of each feature.
SCALE_COUNT = 6
#: The number of a frame's feature pyramids: intensity and the two opponencies.
FEATURE_COUNT = 3
#: The weights of blue, green and red in intensity ([N] 2.1; see docs/papers.md).
INTENSITY_WEIGHTS = (0.11, 0.59, 0.3)
#: The channels of a downsampled image: three of colour, and one of padding.
CELL_CHANNEL_COUNT = 4
#: The approximate cell count of a grid, by the `detail` setting. It is independent of the frame's
#: size and aspect ratio, so cost and results hardly depend on either.
CELL_COUNT_BY_DETAIL = {"low": 128 * 96, "normal": 192 * 144, "high": 320 * 180}

_WIDTH_MULTIPLE = 2**SCALE_COUNT  # cells; each level is then exactly half as wide as the previous
_HEIGHT_MULTIPLE = 4  # cells
#: The lanes of the widest vector of any processor. Rows that are pickled are padded by it, so that
#: they are valid at every vector width.
MAX_LANE_COUNT = 16
CACHE_LINE_BYTES = 64
CACHE_LINE_FLOATS = CACHE_LINE_BYTES // 4  # float32 values


@dataclass(frozen=True, eq=False)
class Grid:
    """The size of the working grid in cells, and the layout of its pyramids.

    Attributes:
        levels: Shape (7, 3): the `LevelBounds` of the grid and of its six 2x reductions.
        map_levels: Shape (6, 3): the layout of the reductions alone, which hold the six scale
            maps. The first has the size of the saliency map.
    """

    width: int
    height: int
    levels: Int64Array
    map_levels: Int64Array

    @property
    def size(self) -> tuple[int, int]:
        """The (width, height) of the grid."""
        return self.width, self.height

    @property
    def map_size(self) -> tuple[int, int]:
        """The (width, height) of the saliency map."""
        return self.width // 2, self.height // 2


class DownsampledImage(NamedTuple):
    """An image at the resolution of the grid.

    Attributes:
        cells: Shape (height, width, 4): the source's three channels in fixed point, and padding.
        to_bgr: Shape (3, 4): maps (channel 0, channel 1, channel 2, 1) to BGR in 0..1.
    """

    cells: UInt16Array
    to_bgr: Float32Array


def rescale_points(points: ArrayLike, size: Sequence[int], new_size: Sequence[int]) -> Float64Array:
    """Map (x, y) `points` from an image of `size` to one of `new_size`, both (width, height).

    (0, 0) is the centre of the top left pixel. The result is clamped to the new image.
    """
    rescaled = (np.asarray(points, float) + 0.5) * new_size / size - 0.5
    return np.asarray(np.minimum(np.maximum(rescaled, 0), np.subtract(new_size, 1)))


@lru_cache(maxsize=64)
def compute_grid_shape(size: tuple[int, int], detail: str) -> tuple[int, int]:
    """Return the grid's (height, width) for a frame's (width, height) `size` and a `detail`."""
    aspect_ratio = size[0] / size[1]
    cell_count = CELL_COUNT_BY_DETAIL[detail]
    # The limits bound the cell count at extreme aspect ratios.
    max_width = cell_count // 8
    width = _round_to_multiple(min((cell_count * aspect_ratio) ** 0.5, max_width), _WIDTH_MULTIPLE)
    max_height = 2 * cell_count // width
    height = _round_to_multiple(min(width / aspect_ratio, max_height), _HEIGHT_MULTIPLE)
    return height, width


def _round_to_multiple(length: float, multiple: int) -> int:
    return multiple * max(1, round(length / multiple))


@lru_cache(maxsize=64)
def build_grid(height: int, width: int) -> Grid:
    """Return the shared `Grid` of `height` by `width` cells, as from `compute_grid_shape`."""
    shapes = [(math.ceil(height / 2**level), width // 2**level) for level in range(SCALE_COUNT + 1)]
    return Grid(width, height, _stack_levels(shapes), _stack_levels(shapes[1:]))


def _stack_levels(shapes: list[tuple[int, int]]) -> Int64Array:
    top_rows = np.cumsum([0] + [height for height, _ in shapes[:-1]])
    return np.column_stack([top_rows, shapes]).astype(np.int64)


def allocate_pyramids(count: int, levels: Int64Array) -> Float32Array:
    """Return `count` zeroed pyramids with the layout `levels`: shape (count, rows, columns)."""
    row_count = int(levels[:, 1].sum())
    # The padding is a vector for each end of a row, rounded up to an odd count of cache lines,
    # which maps the rows to different cache sets.
    padding_line_count = (2 * FLOAT_LANE_COUNT // CACHE_LINE_FLOATS) | 1
    column_count = int(levels[0, 2]) + padding_line_count * CACHE_LINE_FLOATS
    return allocate_aligned_zeros((count, row_count, column_count), np.float32)


def allocate_aligned_zeros[ScalarT: np.generic](
    shape: tuple[int, ...], dtype: type[ScalarT]
) -> NDArray[ScalarT]:
    """Return zeros of `shape` and `dtype` that start on a cache line.

    One more cache line is allocated before them, as the left padding of the first row.
    """
    byte_count = math.prod(shape) * np.dtype(dtype).itemsize
    buffer = np.zeros(byte_count + 2 * CACHE_LINE_BYTES, np.uint8)
    start = CACHE_LINE_BYTES + -buffer.ctypes.data % CACHE_LINE_BYTES
    return buffer[start : start + byte_count].view(dtype).reshape(shape)


def get_level(pyramid: Float32Array, level: Int64Array | Sequence[int]) -> Float32Array:
    """Return a view, without padding, of the `level` (top, height, width) of `pyramid`.

    Leading axes are kept, so `pyramid` may be a stack of pyramids.
    """
    # Slicing by NumPy's integers is several times as slow.
    top, height, width = level.tolist() if isinstance(level, np.ndarray) else level
    return pyramid[..., top : top + height, :width]
