"""Area downsampling of an image to the working grid, in one sequential pass over its memory.

Source rows are first averaged vertically into a strip of `BLOCK_ROW_COUNT` grid rows. The strip is
then transposed, so that one vector holds a pixel of all its rows, and averaged horizontally.
"""

from collections.abc import Sequence
from functools import lru_cache
from threading import get_ident
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from foveate.errors import ImageError
from foveate.frame import YuvPlanes
from foveate.kernels.grid import (
    CACHE_LINE_BYTES,
    CELL_CHANNEL_COUNT,
    DownsampledImage,
    Int64Array,
    UInt16Array,
    allocate_aligned_zeros,
)
from foveate.kernels.jit.decorators import device_function, kernel, monomorphic_kernel
from foveate.kernels.simd.float32 import (
    FLOAT_LANE_COUNT,
    broadcast_scalar,
    load_vector,
    maximum,
    minimum,
    reduce_max,
    reduce_sum,
    store_vector,
)
from foveate.kernels.simd.memory import prefetch_element
from foveate.kernels.simd.types import UINT16_LANE_COUNT
from foveate.kernels.simd.uint16 import (
    BLOCK_ROW_COUNT,
    interleave_rows,
    load_uint16_vector,
    make_zero_uint16_vector,
    multiply_high,
    store_blocks,
)

#: The value of white in a cell: 8 integer and 8 fractional bits.
FIXED_POINT_WHITE = 255 * 256
_FIXED_POINT_GREY = FIXED_POINT_WHITE / 2
# The fixed-point weights of one cell sum to these values.
_ROW_WEIGHT_SUM = 256
_COLUMN_WEIGHT_SUM = 65535
_MIN_ROW_LENGTH = 4 * UINT16_LANE_COUNT  # elements; the kernels read up to four vectors at a time
# Resampled float images overshoot 0..1 slightly. Beyond this, the array is on another scale.
_FLOAT_RANGE_TOLERANCE = 0.5

# Values of `DownsampledImage.to_bgr`.
_BGR_TO_BGR = np.eye(3, 4, dtype=np.float32) / np.float32(FIXED_POINT_WHITE)
_RGB_TO_BGR = _BGR_TO_BGR[::-1].copy()
_GREY_TO_BGR = _BGR_TO_BGR[[0, 0, 0]]
# Rescales the columns of `YuvPlanes.to_bgr`, which maps 0..255 to 0..255.
_YUV_MATRIX_DIVISORS = (FIXED_POINT_WHITE, FIXED_POINT_WHITE, FIXED_POINT_WHITE, 255)


class _DownsamplingPlan(NamedTuple):
    """The filter taps and scratch space for one source layout and grid shape.

    Attributes:
        first_rows: For each grid row, the first source row that it averages.
        row_weights: Shape (grid rows, taps): the weights of the source rows from there on.
        first_columns: For each grid column, the first source column that it averages.
        column_weights: Shape (grid columns, taps).
        pixel_stride: The elements from one source pixel to the next.
        row_length: The elements that are read from each source row.
        strip: `BLOCK_ROW_COUNT` vertically averaged rows, followed by space for their transpose.
    """

    first_rows: Int64Array
    row_weights: UInt16Array
    first_columns: Int64Array
    column_weights: UInt16Array
    pixel_stride: int
    row_length: int
    strip: UInt16Array


def downsample_area(
    pixels: NDArray[Any] | YuvPlanes, shape: tuple[int, int], *, rgb: bool
) -> DownsampledImage:
    """Resample an image to the grid, each cell being the mean of the pixels that it covers.

    Args:
        pixels: Decoder planes, or a validated array of shape (height, width) or (height, width,
            channels) with any strides: uint8, uint16, or floats in 0..1.
        shape: The grid's (height, width).
        rgb: Whether an array's channel order is RGB, not BGR.

    Raises:
        ImageError: If a float image has non-finite values, or values far outside 0..1.
    """
    if isinstance(pixels, YuvPlanes):
        to_bgr = np.divide(pixels.to_bgr, _YUV_MATRIX_DIVISORS, dtype=np.float32)
        return DownsampledImage(_downsample_planar((pixels.y, pixels.u, pixels.v), shape), to_bgr)
    if pixels.ndim == 2:
        return DownsampledImage(_downsample_packed(pixels, shape, 1), _GREY_TO_BGR)
    channel_stride = pixels.strides[2]
    if abs(channel_stride) != pixels.itemsize:
        cells = _downsample_planar([pixels[..., channel] for channel in range(3)], shape)
    elif channel_stride > 0:
        cells = _downsample_packed(pixels[..., 0], shape, 3)
    else:  # A view with reversed channels is read in memory order.
        cells = _downsample_packed(pixels[..., 2], shape, 3)
        rgb = not rgb
    return DownsampledImage(cells, _RGB_TO_BGR if rgb else _BGR_TO_BGR)


def _downsample_planar(planes: Sequence[NDArray[Any]], shape: tuple[int, int]) -> UInt16Array:
    """Downsample three separate planes into the channels of one grid."""
    grids = [_downsample_packed(plane, shape, 1) for plane in planes]
    cells, second, third = (grid.reshape(-1).view(np.uint64) for grid in grids)
    _pack_channels(cells, second, third)
    return grids[0]


@kernel
def _pack_channels(
    cells: NDArray[np.uint64], second: NDArray[np.uint64], third: NDArray[np.uint64]
) -> None:
    """Copy channel 0 of `second` and `third` to channels 1 and 2 of the 64-bit `cells`."""
    for index in range(len(cells)):
        other_channels = (second[index] & 0xFFFF) << 16 | (third[index] & 0xFFFF) << 32
        cells[index] = cells[index] & 0xFFFF | other_channels


def _downsample_packed(
    plane: NDArray[Any], shape: tuple[int, int], channel_count: int
) -> UInt16Array:
    """Downsample pixels of `channel_count` adjacent elements, of which `plane` views the first.

    A flipped or transposed view is read in memory order, and the small result is reoriented.
    """
    y_stride, x_stride = plane.strides
    if y_stride < 0 or x_stride < 0:
        flip = np.s_[:: -1 if y_stride < 0 else 1, :: -1 if x_stride < 0 else 1]
        flipped = _downsample_packed(plane[flip], shape, channel_count)
        # As uint64, a whole cell is copied at a time.
        return flipped.view(np.uint64)[flip].copy().view(np.uint16)
    if x_stride > y_stride > 0 and len(plane) > 1:
        transposed = _downsample_packed(plane.T, shape[::-1], channel_count)
        return transposed.view(np.uint64).swapaxes(0, 1).copy().view(np.uint16)

    pixel_stride = x_stride // plane.itemsize
    row_length = (plane.shape[1] - 1) * pixel_stride + channel_count
    rows = plane
    if row_length < _MIN_ROW_LENGTH:
        short_rows = as_strided(plane, (len(plane), row_length), (y_stride, plane.itemsize))
        rows = np.pad(short_rows, ((0, 0), (0, _MIN_ROW_LENGTH - row_length)), "edge")
        row_length = _MIN_ROW_LENGTH
    # With a read-only view of only the first column, all layouts share one compiled kernel.
    row_starts = rows[:, :1]
    row_starts.setflags(write=False)
    plan = _build_plan(get_ident(), plane.shape, shape, pixel_stride, row_length)
    cells = np.empty((*shape, CELL_CHANNEL_COUNT), np.uint16)
    if plane.dtype == np.uint8:
        _downsample_uint8(row_starts, plan, cells)
        return cells

    white = 65535.0 if plane.dtype == np.uint16 else 1.0
    overshoot = _downsample_high_bit_depth(row_starts, white, plan, cells)
    if not overshoot <= _FLOAT_RANGE_TOLERANCE:  # Also true for NaN.
        # The kernel also read the elements between pixels, such as alpha, which may be anything.
        pixel_shape = (*plane.shape, channel_count)
        _validate_float_range(as_strided(plane, pixel_shape, (*plane.strides, plane.itemsize)))
    return cells


@lru_cache(maxsize=64)
def _build_plan(
    _thread_id: int,
    source_shape: tuple[int, ...],
    shape: tuple[int, int],
    pixel_stride: int,
    row_length: int,
) -> _DownsamplingPlan:
    """Return a cached plan. `_thread_id` is in the key so that each thread has its own strip."""
    first_rows, row_weights = _compute_taps(source_shape[0], shape[0], _ROW_WEIGHT_SUM)
    first_columns, column_weights = _compute_taps(source_shape[1], shape[1], _COLUMN_WEIGHT_SUM)
    # An odd count of vectors in each row maps the rows to different cache sets.
    vectors_per_row = (row_length // UINT16_LANE_COUNT + 2) | 1
    strip_shape = (2 * BLOCK_ROW_COUNT, vectors_per_row * UINT16_LANE_COUNT)
    strip = allocate_aligned_zeros(strip_shape, np.uint16)
    return _DownsamplingPlan(
        first_rows, row_weights, first_columns, column_weights, pixel_stride, row_length, strip
    )


def _validate_float_range(pixels: NDArray[np.floating]) -> None:
    is_finite = np.isfinite(pixels)
    if not is_finite.all():
        raise ImageError(
            f"The image holds NaN or infinite values ({np.count_nonzero(~is_finite)} of"
            f" {pixels.size})"
        )
    if np.abs(pixels - 0.5).max() > 0.5 + _FLOAT_RANGE_TOLERANCE:
        low = pixels.min()
        high = pixels.max()
        advice = "undo any standardization, or rescale it to that range"
        if low >= 0 and 2 < high <= 255:
            advice = "divide by 255, or convert it to uint8"
        elif low >= -1 and high <= 1:
            advice = "for values from -1 to 1, pass (image + 1) / 2"
        raise ImageError(
            f"A float image must have values from 0 to 1, not {low:g} to {high:g}; {advice}"
        )


def _compute_taps(
    pixel_count: int, cell_count: int, weight_sum: int
) -> tuple[Int64Array, UInt16Array]:
    """Compute the box filter from `pixel_count` pixels to `cell_count` cells along one axis.

    A box is at least one pixel wide, so upscaling interpolates linearly.

    Returns:
        Each cell's first pixel, and its weights from there on, which sum to exactly `weight_sum`.
    """
    box_width = max(pixel_count / cell_count, 1.0)
    centres = (np.arange(cell_count) + 0.5) * pixel_count / cell_count
    # Rounding keeps a floating-point error at a pixel boundary from adding a tap.
    box_starts = np.clip(centres - box_width / 2, 0, pixel_count - box_width).round(9)
    box_ends = (box_starts + box_width).round(6)
    tap_count = int(np.max(np.ceil(box_ends) - np.floor(box_starts)))
    first_pixels = np.minimum(np.floor(box_starts), pixel_count - tap_count).astype(np.int64)
    pixel_edges = first_pixels[:, None] + np.arange(tap_count + 1)
    cumulative_weights = np.clip((pixel_edges - box_starts[:, None]) / box_width, 0, 1)
    return first_pixels, np.diff(np.rint(cumulative_weights * weight_sum)).astype(np.uint16)


@device_function
def _downsample_strip(
    rows: NDArray[Any], plan: _DownsamplingPlan, cells: UInt16Array, y: int
) -> None:
    """Average the strip horizontally, into the rows of `cells` from `y` on.

    The memory would be idle meanwhile, so this prefetches the source `rows` of the next strip.
    """
    strip = plan.strip
    weights = plan.column_weights
    transpose_row = BLOCK_ROW_COUNT  # The transpose is one long row that starts here.
    block_stride = plan.pixel_stride * BLOCK_ROW_COUNT
    last_row = len(cells) - 1
    next_source_row = plan.first_rows[min(y + BLOCK_ROW_COUNT + 1, last_row)]
    prefetch_x = 0
    prefetch_step = CACHE_LINE_BYTES // rows.itemsize
    for x in range(0, plan.row_length, UINT16_LANE_COUNT):
        interleave_rows(strip, x, strip, transpose_row, x * BLOCK_ROW_COUNT)
    for x in range(0, len(plan.first_columns), 2):
        left_sum = make_zero_uint16_vector()
        right_sum = make_zero_uint16_vector()
        left_start = plan.first_columns[x] * block_stride
        right_start = plan.first_columns[x + 1] * block_stride
        for tap in range(weights.shape[1]):
            prefetch_element(rows, next_source_row, prefetch_x)
            prefetch_x += prefetch_step
            left_block = load_uint16_vector(strip, transpose_row, left_start + tap * block_stride)
            left_sum += multiply_high(left_block, weights[x, tap])
            right_block = load_uint16_vector(strip, transpose_row, right_start + tap * block_stride)
            right_sum += multiply_high(right_block, weights[x + 1, tap])
        store_blocks(cells, y, CELL_CHANNEL_COUNT * x, left_sum, right_sum, last_row)


@monomorphic_kernel
def _downsample_uint8(rows: NDArray[np.uint8], plan: _DownsamplingPlan, cells: UInt16Array) -> None:
    """Fill `cells` from the source rows that start at `rows`, in 16-bit arithmetic."""
    tap_count = plan.row_weights.shape[1]
    for y in range(len(cells)):
        first_row = plan.first_rows[y]
        weights = plan.row_weights[y]
        strip_row = y % BLOCK_ROW_COUNT
        for start in range(0, plan.row_length, _MIN_ROW_LENGTH):
            # The last step overlaps the previous one, so that it does not overrun the row.
            x = min(start, plan.row_length - _MIN_ROW_LENGTH)
            first = second = third = fourth = make_zero_uint16_vector()
            for tap in range(tap_count):
                row = first_row + tap
                prefetch_element(rows, row + tap_count, x)
                first += load_uint16_vector(rows, row, x) * weights[tap]
                second += load_uint16_vector(rows, row, x + UINT16_LANE_COUNT) * weights[tap]
                third += load_uint16_vector(rows, row, x + 2 * UINT16_LANE_COUNT) * weights[tap]
                fourth += load_uint16_vector(rows, row, x + 3 * UINT16_LANE_COUNT) * weights[tap]
            store_vector(plan.strip, strip_row, x, first)
            store_vector(plan.strip, strip_row, x + UINT16_LANE_COUNT, second)
            store_vector(plan.strip, strip_row, x + 2 * UINT16_LANE_COUNT, third)
            store_vector(plan.strip, strip_row, x + 3 * UINT16_LANE_COUNT, fourth)
        if strip_row == BLOCK_ROW_COUNT - 1 or y == len(cells) - 1:
            _downsample_strip(rows, plan, cells, y - strip_row)


@kernel
def _downsample_high_bit_depth(
    rows: NDArray[Any], white: float, plan: _DownsamplingPlan, cells: UInt16Array
) -> float:
    """Fill `cells` from the uint16 or float source rows that start at `rows`.

    Returns:
        How far the vertical averages overshoot 0..`white`, as a fraction of `white`, or NaN if
        one is not finite.
    """
    tap_count = plan.row_weights.shape[1]
    scale = broadcast_scalar(FIXED_POINT_WHITE / _ROW_WEIGHT_SUM / white)
    max_deviations = broadcast_scalar(0)  # from mid-grey
    zero_or_nan = broadcast_scalar(0)
    for y in range(len(cells)):
        first_row = plan.first_rows[y]
        strip_row = y % BLOCK_ROW_COUNT
        for start in range(0, plan.row_length, 2 * FLOAT_LANE_COUNT):
            left_x = min(start, plan.row_length - 2 * FLOAT_LANE_COUNT)
            right_x = left_x + FLOAT_LANE_COUNT
            left = broadcast_scalar(0)
            right = broadcast_scalar(0)
            for tap in range(tap_count):
                row = first_row + tap
                weight = broadcast_scalar(plan.row_weights[y, tap])
                prefetch_element(rows, row + tap_count, left_x)
                prefetch_element(rows, row + tap_count, right_x)
                left += load_vector(rows, row, left_x) * weight
                right += load_vector(rows, row, right_x) * weight
            left = left * scale
            right = right * scale
            # Infinity or NaN times 0 is NaN, so any non-finite value reaches the result.
            zero_or_nan += (left + right) * 0
            deviations = maximum(abs(left - _FIXED_POINT_GREY), abs(right - _FIXED_POINT_GREY))
            max_deviations = maximum(max_deviations, deviations)
            # The store truncates, so adding 0.5 rounds.
            left = minimum(maximum(left + 0.5, 0), FIXED_POINT_WHITE)
            store_vector(plan.strip, strip_row, left_x, left)
            right = minimum(maximum(right + 0.5, 0), FIXED_POINT_WHITE)
            store_vector(plan.strip, strip_row, right_x, right)
        if strip_row == BLOCK_ROW_COUNT - 1 or y == len(cells) - 1:
            _downsample_strip(rows, plan, cells, y - strip_row)
    return reduce_max(max_deviations) / FIXED_POINT_WHITE - 0.5 + reduce_sum(zero_or_nan)
