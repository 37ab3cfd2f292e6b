"""Peak analysis of one map: its range, local maxima, total prominence and peak regions.

A peak region is the set of cells that are connected to a local maximum, down to half its height.
"""

import math

import numpy as np

from foveate.kernels.grid import (
    CACHE_LINE_FLOATS,
    Float32Array,
    Int64Array,
    LevelBounds,
    allocate_pyramids,
)
from foveate.kernels.jit.decorators import device_function, inline_function
from foveate.kernels.simd.float32 import (
    FLOAT_LANE_COUNT,
    FloatVector,
    broadcast_scalar,
    convert_to_bits,
    load_scalar,
    load_vector,
    make_column_indices,
    make_tail_mask,
    maximum,
    minimum,
    reduce_max,
    reduce_sum,
    round_to_float32,
    store_bits,
    store_scalar,
    store_vector,
    where,
)
from foveate.kernels.simd.memory import prefetch_element

#: Fractions of a peak's height. Above the first, all connected cells belong to its region. Down to
#: the second, so do the cells that a non-increasing path reaches.
MERGE_THRESHOLD = 0.75
REGION_THRESHOLD = 0.5
# A cell counts fully toward the area once it exceeds the region threshold by this fraction of it.
_AREA_RAMP = 0.2
# The threshold in a row's padding, which no value exceeds.
_UNREACHABLE_THRESHOLD = 1e30

# The first of consecutive results of `convert_to_bits`, and their count.
type _BitRange = tuple[int, int]


@device_function
def compute_min_max_mean(plane: Float32Array, level: LevelBounds) -> tuple[float, float, float]:
    """Return the minimum, maximum and mean of `level` of `plane`, whose rows must be padded."""
    top, height, width = level
    minima = load_vector(plane, top, 0)
    maxima = minima
    sums = broadcast_scalar(0)
    for x in range(0, width, FLOAT_LANE_COUNT):
        column_sums = broadcast_scalar(0)
        for y in range(top, top + height):
            values = load_vector(plane, y, x)
            minima = minimum(minima, values)
            maxima = maximum(maxima, values)
            column_sums += values
        sums += column_sums * make_tail_mask(x, width)
    return -reduce_max(0 - minima), reduce_max(maxima), reduce_sum(sums) / (height * width)


@inline_function
def _load_row_neighbourhood(
    plane: Float32Array, y: int, x: int, left_mask: FloatVector
) -> tuple[FloatVector, FloatVector, FloatVector]:
    left = load_vector(plane, y, x - 1) * left_mask
    return left, load_vector(plane, y, x), load_vector(plane, y, x + 1)


@device_function
def find_local_maxima(
    plane: Float32Array, level: LevelBounds, threshold: float, peak_map: Float32Array
) -> tuple[float, float]:
    """Find the 3x3 local maxima of a map. Of equal neighbours, the first in raster order counts.

    Args:
        plane: Shape (rows, columns): a pyramid with non-negative values, as in `grid.py`.
        level: The (top row, height, width) of the map within `plane`.
        threshold: The value that a maximum must exceed.
        peak_map: Receives each maximum's value, and 0 elsewhere, unless it has no rows.

    Returns:
        The sum of the maxima, and their count.
    """
    top, height, width = level
    sums = broadcast_scalar(0)
    counts = broadcast_scalar(0)
    for x in range(0, width, FLOAT_LANE_COUNT):
        columns = make_column_indices(x)
        left_mask = where(columns > 0, 1, 0)
        thresholds = where(columns < width, threshold, _UNREACHABLE_THRESHOLD)
        left, centre, right = _load_row_neighbourhood(plane, top, x, left_mask)
        max_above = thresholds
        for y in range(height):
            next_row = top + min(y + 1, height - 1)  # The last row is replicated.
            next_left, next_centre, next_right = _load_row_neighbourhood(
                plane, next_row, x, left_mask
            )
            max_below = maximum(maximum(next_left, next_centre), next_right)
            is_peak = (centre > maximum(max_above, left)) & (centre >= maximum(max_below, right))
            peaks = where(is_peak, centre, 0)
            sums += peaks
            counts += where(is_peak, 1, 0)
            if len(peak_map):
                store_vector(peak_map, y, x, peaks)
            max_above = maximum(maximum(maximum(left, right), centre), thresholds)
            left = next_left
            centre = next_centre
            right = next_right
    return reduce_sum(sums), reduce_sum(counts)


@device_function
def measure_peak_and_prominence(
    plane: Float32Array, level: LevelBounds, floor: float
) -> tuple[float, float, float]:
    """Return the maximum, mean and total prominence of the map at `level` of `plane`.

    The total prominence is the sum of the peak prominences of (map - `floor`)², where `floor` is at
    most the minimum. That is the number of connected components above a threshold, integrated over
    thresholds. It is computed from the Euler characteristic (components minus holes, or cells minus
    edges plus 2x2 squares), which needs no search and is continuous in the map.
    """
    if floor == 0:  # With a constant, the compiler removes the subtractions.
        return _measure_above_floor(plane, level, 0.0)
    return _measure_above_floor(plane, level, floor)


@inline_function
def _measure_above_floor(
    plane: Float32Array, level: LevelBounds, floor: float
) -> tuple[float, float, float]:
    top, height, width = level
    maxima = load_vector(plane, top, 0)
    sums = broadcast_scalar(0)
    prominences = broadcast_scalar(0)
    for x in range(0, width, FLOAT_LANE_COUNT):
        column_sums = broadcast_scalar(0)
        cell_above = broadcast_scalar(0)
        edge_above = broadcast_scalar(0)
        cell_variation = broadcast_scalar(0)
        edge_variation = broadcast_scalar(0)
        for y in range(top, top + height):
            prefetch_element(plane, y, x + 2 * CACHE_LINE_FLOATS)
            values = load_vector(plane, y, x)
            maxima = maximum(maxima, values)
            column_sums += values
            cell_height = values - floor
            edge_height = minimum(values, load_vector(plane, y, x + 1)) - floor
            cell = cell_height * cell_height
            edge = edge_height * edge_height
            cell_variation += abs(cell - cell_above)
            edge_variation += abs(edge - edge_above)
            cell_above = cell
            edge_above = edge
        # Down a column and back to 0, the rises are half of the total variation. Those of the cells
        # count cells minus vertical edges, and those of the edges horizontal edges minus squares.
        cell_mask = make_tail_mask(x, width)
        prominences += (cell_variation + cell_above) * cell_mask
        prominences += (edge_variation + edge_above) * (0 - make_tail_mask(x, width - 1))
        sums += column_sums * cell_mask
    return reduce_max(maxima), reduce_sum(sums) / (height * width), reduce_sum(prominences) / 2


def allocate_region_map(height: int, width: int) -> Float32Array:
    """Return a plane of `height` by `width` cells whose border of zeros stops a flood fill."""
    plane: Float32Array = allocate_pyramids(1, np.array([(0, height + 2, width)]))[0, 1:-1]
    return plane


@device_function
def reset_region_map(plane: Float32Array, level: LevelBounds, region_map: Float32Array) -> None:
    """Copy the map at `level` of `plane` to `region_map`, in which no region has been grown.

    `region_map` is from `allocate_region_map`, and its width is a multiple of `FLOAT_LANE_COUNT`.
    """
    top, height, width = level
    for y in range(height):
        for x in range(0, width, FLOAT_LANE_COUNT):
            store_vector(region_map, y, x, maximum(load_vector(plane, top + y, x), 0))


@inline_function
def _visit_neighbour(
    region_map: Float32Array, cell: int, accepted: _BitRange, queue: Int64Array, cell_count: int
) -> tuple[int, int]:
    """Enqueue `cell` and set it to 0, if the `convert_to_bits` of its value is in `accepted`.

    The test is unpredictable, so this is branchless: its result is used as a number. The next cell
    waits for this one, which takes less time with integers than with floats.

    Returns:
        The new `cell_count` of the `queue`, and the bits of the cell's previous value.
    """
    first, count = accepted
    bits = convert_to_bits(load_scalar(region_map, 0, cell))
    is_added = np.uint64(bits - first) < np.uint64(count)
    store_bits(region_map, 0, cell, bits & (is_added - 1))
    store_scalar(queue, 0, cell_count, cell)
    return cell_count + int(is_added), bits


@device_function
def grow_peak_region(
    plane: Float32Array, x: int, y: int, region_map: Float32Array, queue: Int64Array
) -> tuple[float, float, float]:
    """Find the region of one peak by a flood fill, and measure it.

    Args:
        plane: Holds the map from row 0, with the row length of `region_map`.
        x: The peak's column.
        y: The peak's row.
        region_map: The result of `reset_region_map`, with the cells of earlier regions negated.
            Those of this region are negated too.
        queue: Scratch space of shape (1, cell count + 1).

    Returns:
        The x and y of the region's weighted centroid, and the radius of a disc of its area, in
        cells. The radius is 0 for a secondary peak: one that merges with an earlier region.
    """
    peak = load_scalar(plane, y, x)
    merge_threshold = round_to_float32(MERGE_THRESHOLD) * peak
    region_threshold = round_to_float32(REGION_THRESHOLD) * peak
    first_bits = convert_to_bits(region_threshold) + 1
    # A cell is its offset from the start of row 0, which is the same in both planes.
    stride = plane.shape[1]
    store_scalar(region_map, y, x, 0)
    queue[0, 0] = y * stride + x
    cell_count = 1
    visited_count = 0
    max_neighbour = 0
    while visited_count < cell_count:
        cell = queue[0, visited_count]
        visited_count += 1
        bits = convert_to_bits(load_scalar(plane, 0, cell))
        is_near_peak = bits > convert_to_bits(merge_threshold)
        last_bits = convert_to_bits(math.inf) if is_near_peak else bits
        accepted = (first_bits, last_bits + 1 - first_bits)
        cell_count, right = _visit_neighbour(region_map, cell + 1, accepted, queue, cell_count)
        cell_count, left = _visit_neighbour(region_map, cell - 1, accepted, queue, cell_count)
        cell_count, below = _visit_neighbour(region_map, cell + stride, accepted, queue, cell_count)
        cell_count, above = _visit_neighbour(region_map, cell - stride, accepted, queue, cell_count)
        max_neighbour = max(max_neighbour, max(right, left, below, above) * is_near_peak)
    is_secondary_peak = max_neighbour > convert_to_bits(-merge_threshold)

    mass = 0.0
    x_moment = 0.0
    y_moment = 0.0
    scaled_area = 0.0
    inverse_stride = 1 / stride
    for index in range(cell_count):
        cell = queue[0, index]
        y = int((cell + 0.5) * inverse_stride)
        value = load_scalar(plane, 0, cell)
        store_scalar(region_map, 0, cell, -value)
        # A cell's weight is 0 at the threshold, so the result is continuous as cells join.
        weight = value - region_threshold
        mass += weight
        x_moment += weight * (cell - y * stride)
        y_moment += weight * y
        scaled_area += min(weight, _AREA_RAMP * region_threshold)
    area = scaled_area / (_AREA_RAMP * region_threshold)
    radius = 0.0 if is_secondary_peak else math.sqrt(area / math.pi)
    return x_moment / mass, y_moment / mass, radius
