"""Contrast that fills an object, where a difference of Gaussians responds to outlines and edges.

All-sides contrast is a cell's value minus the maximum of eight samples around it. Surroundedness is
a map minus its greyscale morphological reconstruction from the border: how far a cell exceeds the
highest threshold at which it is still connected to the border. Both are linear in contrast.
"""

import math

from foveate.kernels.grid import SCALE_COUNT, Float32Array, Int64Array, LevelBounds
from foveate.kernels.jit.decorators import device_function, inline_function, kernel
from foveate.kernels.pyramid import downsample_2x, get_level_bounds, pad_level_edges, pad_row_edges
from foveate.kernels.simd.float32 import (
    FLOAT_LANE_COUNT,
    FloatVector,
    broadcast_scalar,
    load_scalar,
    load_vector,
    maximum,
    minimum,
    reduce_sum,
    scan_clamp_backward,
    scan_clamp_forward,
    store_vector,
    where,
)

# Pairs of a forward and a backward raster scan. A third pair changes only spirals.
_SCAN_PAIR_COUNT = 2
# Seeds are capped at this many standard deviations above the border's mean. An outlier that the
# border cuts off (a person before a wall) then keeps its excess; clutter along the border has none.
_SEED_CAP_DEVIATIONS = 2.0
# The reconstruction's initial value inside the border, below every value of a map.
_UNREACHED_VALUE = -1e9
# A border map has this value on the border, a higher one beyond it, and 0 inside.
_ON_BORDER = 1


@device_function
def _compute_all_sides_contrast(
    source: Float32Array,
    level: LevelBounds,
    positive: Float32Array,
    negative: Float32Array,
    is_signed: bool,
) -> None:
    """Write the contrast of `level` of `source` to `positive`, from row 0.

    If `is_signed`, the contrast of the negated source is written to `negative`.
    """
    top, height, width = level
    last_row = top + height - 1
    for y in range(height):
        row = top + y
        row_above = max(row - 1, top)
        row_below = min(row + 1, last_row)
        second_row_above = max(row - 2, top)
        second_row_below = min(row + 2, last_row)
        for x in range(0, width, FLOAT_LANE_COUNT):
            north = load_vector(source, second_row_above, x)
            south = load_vector(source, second_row_below, x)
            west = load_vector(source, row, x - 2)
            east = load_vector(source, row, x + 2)
            northwest = load_vector(source, row_above, x - 1)
            northeast = load_vector(source, row_above, x + 1)
            southwest = load_vector(source, row_below, x - 1)
            southeast = load_vector(source, row_below, x + 1)
            centre = load_vector(source, row, x)
            axial_max = maximum(maximum(north, south), maximum(west, east))
            diagonal_max = maximum(maximum(northwest, northeast), maximum(southwest, southeast))
            store_vector(positive, y, x, maximum(centre - maximum(axial_max, diagonal_max), 0))
            if is_signed:
                axial_min = minimum(minimum(north, south), minimum(west, east))
                diagonal_min = minimum(minimum(northwest, northeast), minimum(southwest, southeast))
                store_vector(negative, y, x, maximum(minimum(axial_min, diagonal_min) - centre, 0))
        pad_row_edges(positive, y, width)
        if is_signed:
            pad_row_edges(negative, y, width)


@device_function
def _negate_plane(source: Float32Array, height: int, width: int, target: Float32Array) -> None:
    for y in range(height):
        for x in range(0, width, FLOAT_LANE_COUNT):
            store_vector(target, y, x, 0 - load_vector(source, y, x))


@device_function
def _seed_reconstruction(
    values: Float32Array, border_map: Float32Array, reconstruction: Float32Array
) -> None:
    """Initialize `reconstruction` to the capped `values` on and beyond the border."""
    height, width = border_map.shape
    # Moments are taken about one of the values, which avoids cancellation in the variance.
    origin = load_scalar(values, 0, 0)
    sums = broadcast_scalar(0)
    squared_sums = broadcast_scalar(0)
    counts = broadcast_scalar(0)
    for y in range(height):
        for x in range(0, width, FLOAT_LANE_COUNT):
            border_mask = where(abs(load_vector(border_map, y, x) - _ON_BORDER) < 0.5, 1, 0)
            value = (load_vector(values, y, x) - origin) * border_mask
            sums += value
            squared_sums += value * value
            counts += border_mask
    count = max(reduce_sum(counts), 1.0)
    mean = reduce_sum(sums) / count
    variance = max(reduce_sum(squared_sums) / count - mean * mean, 0)
    seed_cap = origin + mean + math.sqrt(variance) * _SEED_CAP_DEVIATIONS
    for y in range(height):
        for x in range(0, width, FLOAT_LANE_COUNT):
            seed = minimum(load_vector(values, y, x), seed_cap)
            is_seed = load_vector(border_map, y, x) > 0
            store_vector(reconstruction, y, x, where(is_seed, seed, _UNREACHED_VALUE))


@inline_function
def _compute_scan_bounds(
    values: Float32Array, reconstruction: Float32Array, y: int, previous_y: int, x: int
) -> tuple[FloatVector, FloatVector]:
    """Return the lower and upper bounds of the reconstruction in row `y`, given `previous_y`."""
    upper = load_vector(values, y, x)
    dilated = maximum(load_vector(reconstruction, y, x), load_vector(reconstruction, previous_y, x))
    return minimum(dilated, upper), upper


@device_function
def _reconstruct_by_dilation(
    values: Float32Array, reconstructions: Float32Array, map_count: int, height: int, width: int
) -> None:
    """Propagate the seeds in each of `reconstructions` under the corresponding map of `values`.

    Each row depends on the previous one, so the maps are interleaved to hide that latency.
    """
    for _ in range(_SCAN_PAIR_COUNT):
        for y in range(height):
            previous_y = max(y - 1, 0)
            for index in range(map_count):
                reconstruction = reconstructions[index]
                carry = broadcast_scalar(_UNREACHED_VALUE)
                for x in range(0, width, FLOAT_LANE_COUNT):
                    lower, upper = _compute_scan_bounds(
                        values[index], reconstruction, y, previous_y, x
                    )
                    result, carry = scan_clamp_forward(lower, upper, carry)
                    store_vector(reconstruction, y, x, result)
        for y in range(height - 1, -1, -1):
            previous_y = min(y + 1, height - 1)
            for index in range(map_count):
                reconstruction = reconstructions[index]
                carry = broadcast_scalar(_UNREACHED_VALUE)
                for x in range(width - FLOAT_LANE_COUNT, -1, -FLOAT_LANE_COUNT):
                    lower, upper = _compute_scan_bounds(
                        values[index], reconstruction, y, previous_y, x
                    )
                    result, carry = scan_clamp_backward(lower, upper, carry)
                    store_vector(reconstruction, y, x, result)


@kernel
def compute_contrast_maps(
    sources: Float32Array,
    source_top: int,
    is_signed: bool,
    detail_gain: float,
    border_map: Float32Array,
    values: Float32Array,
    reconstructions: Float32Array,
    maps: Float32Array,
    levels: Int64Array,
) -> None:
    """Compute the scale maps of each source.

    The first level is all-sides contrast, the second is surroundedness plus a fraction of the
    first, and each further level is a 2x reduction of the previous one.

    Args:
        sources: A stack of planes, each with a map of the size of the first level.
        source_top: The row at which that map starts.
        is_signed: Whether each source yields two pyramids, of positive and of negative contrast.
        detail_gain: The weight of all-sides contrast in the second level.
        border_map: The size of the second level: 0 inside, 1 on the border and 2 beyond it.
        values: Scratch space: a plane of the size of the second level for each pyramid.
        reconstructions: Scratch space of the same shape.
        maps: Shape (pyramids, rows, columns): receives the pyramids, laid out as in `grid.py`.
        levels: Shape (6, 3): the (top row, height, width) of each level of `maps`.
    """
    fine_level = get_level_bounds(levels, 0)
    coarse_level = get_level_bounds(levels, 1)
    coarse_top, height, width = coarse_level
    source_level = (source_top, fine_level[1], fine_level[2])
    scratch_level = (0, height, width)
    maps_per_source = 2 if is_signed else 1
    map_count = len(sources) * maps_per_source
    for index in range(map_count):
        plane = values[index]
        is_negated = index % maps_per_source == 1
        if is_negated:
            _negate_plane(values[index - 1], height, width, plane)
        else:
            source = sources[index // maps_per_source]
            negative = maps[index + maps_per_source - 1]
            _compute_all_sides_contrast(source, source_level, maps[index], negative, is_signed)
            downsample_2x(source, source_level, plane, scratch_level)
        _seed_reconstruction(plane, border_map, reconstructions[index])
    _reconstruct_by_dilation(values, reconstructions, map_count, height, width)
    for index in range(map_count):
        pyramid = maps[index]
        downsample_2x(pyramid, fine_level, pyramid, coarse_level)
        for y in range(height):
            row = coarse_top + y
            for x in range(0, width, FLOAT_LANE_COUNT):
                value = load_vector(values[index], y, x)
                surroundedness = value - load_vector(reconstructions[index], y, x)
                detail = load_vector(pyramid, row, x) * detail_gain
                store_vector(pyramid, row, x, detail + surroundedness)
        pad_level_edges(pyramid, coarse_level)
        for level_index in range(1, SCALE_COUNT - 1):
            level = get_level_bounds(levels, level_index)
            downsample_2x(pyramid, level, pyramid, get_level_bounds(levels, level_index + 1))
