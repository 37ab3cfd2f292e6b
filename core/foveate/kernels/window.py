"""Resample a rectangular window of a downsampled image or of a map."""

import math

from foveate.kernels.colour import Channels, convert_channels
from foveate.kernels.grid import CELL_CHANNEL_COUNT, Float32Array, UInt16Array
from foveate.kernels.jit.decorators import inline_function, kernel
from foveate.kernels.simd.arithmetic import blend_vectors
from foveate.kernels.simd.float32 import (
    FLOAT_LANE_COUNT,
    FloatVector,
    gather_vector,
    make_column_indices,
    maximum,
    minimum,
    round_down,
    store_masked,
)
from foveate.kernels.simd.uint16 import gather_channels

#: Along one axis: the two cells to interpolate, and the weight of the second.
type _RowTaps = tuple[int, int, float]
type _ColumnTaps = tuple[FloatVector, FloatVector, FloatVector]


@inline_function
def _get_tap_spacing(step: float) -> int:
    """Return the distance of two taps: about half of `step`, which reduces aliasing."""
    return max(int(step / 2 + 0.5), 1)


@inline_function
def _locate_rows(y: float, spacing: int, height: int) -> _RowTaps:
    """Return two rows around `y` that are `spacing` apart, clamped to `height` rows."""
    first = math.floor(y - (spacing - 1) / 2)
    top = min(max(first, 0), height - 1)
    bottom = min(max(first + spacing, 0), height - 1)
    return top, bottom, (y - first) / spacing


@inline_function
def _locate_columns(xs: FloatVector, spacing: int, width: int) -> _ColumnTaps:
    """Do as `_locate_rows`, for each of the positions `xs` in `width` columns."""
    first = round_down(xs - (spacing - 1) / 2)
    left = minimum(maximum(first, 0), width - 1)
    right = minimum(maximum(first + spacing, 0), width - 1)
    return left, right, (xs - first) / spacing


@inline_function
def _interpolate_channels(start: Channels, end: Channels, weight: FloatVector | float) -> Channels:
    return (
        blend_vectors(start[0], end[0], weight),
        blend_vectors(start[1], end[1], weight),
        blend_vectors(start[2], end[2], weight),
    )


@inline_function
def _sample_cell_row(cells: UInt16Array, y: int, taps: _ColumnTaps) -> Channels:
    left, right, weights = taps
    left_channels = gather_channels(cells, y, left * CELL_CHANNEL_COUNT)
    right_channels = gather_channels(cells, y, right * CELL_CHANNEL_COUNT)
    return _interpolate_channels(left_channels, right_channels, weights)


@kernel
def sample_bgr_window(
    cells: UInt16Array,
    to_bgr: Float32Array,
    origin: tuple[float, float],
    step: tuple[float, float],
    planes: Float32Array,
) -> None:
    """Interpolate an image on a regular lattice. Its edges are replicated.

    Args:
        cells: The cells of a `DownsampledImage`.
        to_bgr: Its colour matrix.
        origin: The (x, y) of the first sample, in cells.
        step: The (x, y) distance between samples, in cells.
        planes: Shape (3 or more, rows, columns): the first three receive BGR in 0..1.
    """
    _, row_count, column_count = planes.shape
    height, width, _ = cells.shape
    row_spacing = _get_tap_spacing(step[1])
    for x in range(0, column_count, FLOAT_LANE_COUNT):
        columns = make_column_indices(x)
        taps = _locate_columns(columns * step[0] + origin[0], _get_tap_spacing(step[0]), width)
        for y in range(row_count):
            top, bottom, weight = _locate_rows(origin[1] + y * step[1], row_spacing, height)
            upper = _sample_cell_row(cells, top, taps)
            lower = _sample_cell_row(cells, bottom, taps)
            blue, green, red = convert_channels(_interpolate_channels(upper, lower, weight), to_bgr)
            store_masked(planes[0], y, x, blue, columns < column_count)
            store_masked(planes[1], y, x, green, columns < column_count)
            store_masked(planes[2], y, x, red, columns < column_count)


@inline_function
def _sample_map_row(values: Float32Array, y: int, taps: _ColumnTaps) -> FloatVector:
    left, right, weights = taps
    return blend_vectors(gather_vector(values, y, left), gather_vector(values, y, right), weights)


@kernel
def sample_map_window(
    values: Float32Array,
    origin: tuple[float, float],
    step: tuple[float, float],
    samples: Float32Array,
) -> None:
    """Interpolate the map `values` bilinearly into `samples`. Its edges are replicated.

    Both have contiguous rows. `origin` and `step` are as for `sample_bgr_window`.
    """
    row_count, column_count = samples.shape
    height, width = values.shape
    for x in range(0, column_count, FLOAT_LANE_COUNT):
        columns = make_column_indices(x)
        taps = _locate_columns(columns * step[0] + origin[0], 1, width)
        for y in range(row_count):
            top, bottom, weight = _locate_rows(origin[1] + y * step[1], 1, height)
            upper = _sample_map_row(values, top, taps)
            lower = _sample_map_row(values, bottom, taps)
            store_masked(samples, y, x, blend_vectors(upper, lower, weight), columns < column_count)
