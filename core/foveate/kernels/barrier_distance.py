"""The minimum barrier distance: the smallest range of values on any path from a seed to a cell."""

import numpy as np

from foveate.kernels.grid import Float32Array, allocate_aligned_zeros
from foveate.kernels.jit.decorators import device_function, inline_function
from foveate.kernels.simd.float32 import (
    FLOAT_LANE_COUNT,
    FloatVector,
    gather_vector,
    load_scalar,
    load_vector,
    make_column_indices,
    maximum,
    minimum,
    store_vector,
    where,
)

#: The channels of an image. With two seed sets, they fill the eight lanes of the narrowest vector.
CHANNEL_COUNT = 4

# The path to an unreached cell spans from minus this value to this value.
_UNREACHED_EXTREME = np.float32(9)
_SCAN_COUNT = 4


def allocate_barrier_buffers(height: int, width: int) -> Float32Array:
    """Return the `buffers` of `write_barrier_distances`, for `height` by `width` cells."""
    return allocate_aligned_zeros((3, height, width * FLOAT_LANE_COUNT), np.float32)


@device_function
def write_barrier_distances(
    planes: Float32Array, seeds: Float32Array, buffers: Float32Array, distances: Float32Array
) -> None:
    """Approximate, from above, each cell's minimum barrier distance in each channel.

    Each cell is one vector, with a lane for each plane of `distances`.

    Args:
        planes: Shape (CHANNEL_COUNT, height, width), with values between -9 and 9. The width is a
            multiple of `FLOAT_LANE_COUNT`.
        seeds: Shape (2, height, width): two sets, each of which is 1 at distance 0, and else 0.
        buffers: Scratch space from `allocate_barrier_buffers`.
        distances: Shape (2, CHANNEL_COUNT, height, width): receives the distances from each set.
    """
    _, height, width = planes.shape
    values = buffers[0]
    path_minima = buffers[1]
    path_maxima = buffers[2]
    lanes = make_column_indices(0)
    is_first_set = lanes < CHANNEL_COUNT
    channels = where(is_first_set, lanes, lanes - CHANNEL_COUNT)
    for y in range(height):
        for x in range(width):
            value = where(
                channels < 2,
                where(channels < 1, load_scalar(planes[0], y, x), load_scalar(planes[1], y, x)),
                where(channels < 3, load_scalar(planes[2], y, x), load_scalar(planes[3], y, x)),
            )
            seed = where(is_first_set, load_scalar(seeds[0], y, x), load_scalar(seeds[1], y, x))
            column = x * FLOAT_LANE_COUNT
            store_vector(values, y, column, value)
            store_vector(path_minima, y, column, where(seed > 0, value, -_UNREACHED_EXTREME))
            store_vector(path_maxima, y, column, where(seed > 0, value, _UNREACHED_EXTREME))
    for scan in range(_SCAN_COUNT):
        _relax_paths(values, path_minima, path_maxima, scan % 2 == 0)
    for y in range(height):
        for column in range(0, width * FLOAT_LANE_COUNT, FLOAT_LANE_COUNT):
            barrier = load_vector(path_maxima, y, column) - load_vector(path_minima, y, column)
            store_vector(values, y, column, barrier)
    for lane in range(2 * CHANNEL_COUNT):
        output = distances[lane // CHANNEL_COUNT, lane % CHANNEL_COUNT]
        for x in range(0, width, FLOAT_LANE_COUNT):
            columns = make_column_indices(x) * FLOAT_LANE_COUNT + lane
            for y in range(height):
                store_vector(output, y, x, gather_vector(values, y, columns))


@inline_function
def _extend_path(
    extremes: tuple[FloatVector, FloatVector],
    neighbour_low: FloatVector,
    neighbour_high: FloatVector,
    value: FloatVector,
) -> tuple[FloatVector, FloatVector]:
    """Return the narrower of a cell's `extremes`, and its neighbour's extended by its `value`."""
    best_low, best_high = extremes
    low = minimum(neighbour_low, value)
    high = maximum(neighbour_high, value)
    keeps_path = high - low >= best_high - best_low
    return where(keeps_path, best_low, low), where(keeps_path, best_high, high)


@device_function
def _relax_paths(
    values: Float32Array, path_minima: Float32Array, path_maxima: Float32Array, is_forward: bool
) -> None:
    """Narrow the extreme values on the best path to each cell, by one raster scan."""
    height, row_length = values.shape
    step = 1 if is_forward else -1
    for row in range(height):
        y = row if is_forward else height - 1 - row
        previous_y = y - step if row > 0 else y
        first_x = 0 if is_forward else row_length - FLOAT_LANE_COUNT
        # The extremes of the preceding cell stay in registers, since each cell waits for them.
        best_low = load_vector(path_minima, y, first_x)
        best_high = load_vector(path_maxima, y, first_x)
        for column in range(0, row_length, FLOAT_LANE_COUNT):
            x = first_x + step * column
            value = load_vector(values, y, x)
            extremes = _extend_path(
                (load_vector(path_minima, y, x), load_vector(path_maxima, y, x)),
                load_vector(path_minima, previous_y, x),
                load_vector(path_maxima, previous_y, x),
                value,
            )
            best_low, best_high = _extend_path(extremes, best_low, best_high, value)
            store_vector(path_minima, y, x, best_low)
            store_vector(path_maxima, y, x, best_high)
