"""Spot detection: the strongest local maxima of the saliency map, one per object.

It follows [A] 2.3 (see docs/papers.md).
"""

from typing import NamedTuple

import numpy as np

from foveate.kernels.grid import (
    BoolArray,
    Float32Array,
    Float64Array,
    Grid,
    Int64Array,
    allocate_pyramids,
)
from foveate.kernels.jit.decorators import device_function, monomorphic_kernel
from foveate.kernels.peaks import (
    allocate_region_map,
    compute_min_max_mean,
    find_local_maxima,
    grow_peak_region,
    reset_region_map,
)
from foveate.kernels.pyramid import get_level_bounds
from foveate.kernels.records import RecordTable
from foveate.kernels.simd.float32 import (
    FLOAT_LANE_COUNT,
    find_first_set_lane,
    load_vector,
    maximum,
    reduce_max,
)
from foveate.model.attribution import write_shares
from foveate.model.config import MIN_TARGET_SHARE
from foveate.model.fusion_records import FusionBuffers, SpotRecord

# Peaks below this fraction of the global maximum are ignored.
_MIN_PEAK_FRACTION = 0.02
# A weaker peak within this many radii of a spot belongs to the same object.
_SUPPRESSION_RADII = 1.3


class SpotBuffers(NamedTuple):
    """The scratch buffers of `find_spots`.

    Attributes:
        peak_map: The value of each local maximum that has not been visited, and 0 elsewhere.
        region_map: The saliency, negated in the peak regions that have been grown.
        row_maxima: One row that holds the maximum of each row of `peak_map`.
        queue: The flood-fill queue.
    """

    peak_map: Float32Array
    region_map: Float32Array
    row_maxima: Float32Array
    queue: Int64Array


def allocate_spot_buffers(grid: Grid) -> SpotBuffers:
    """Return the buffers that `find_spots` needs for a saliency map on `grid`."""
    width, height = grid.map_size
    peak_map = allocate_pyramids(1, grid.map_levels[:1])[0]
    region_map = allocate_region_map(height, width)
    row_maxima = np.zeros((1, height + FLOAT_LANE_COUNT), np.float32)
    queue = np.zeros((1, height * width + 1), np.int64)
    return SpotBuffers(peak_map, region_map, row_maxima, queue)


@monomorphic_kernel
def find_spots(
    buffers: FusionBuffers,
    group_indices: Int64Array,
    suppression_mask: BoolArray,
    top_down_node: int,
    target_radius: float,
    learning_spot_count: int,
    first_scale_node: int,
    peak_map: Float32Array,
    region_map: Float32Array,
    row_maxima: Float32Array,
    queue: Int64Array,
    spots: RecordTable[SpotRecord],
    shares: Float64Array,
) -> int:
    """Find the spots of a fused saliency map, strongest first, and return their count.

    The first n spots do not depend on how many are requested.

    Args:
        buffers: The fusion's arrays.
        group_indices: The sibling group of each node.
        suppression_mask: True at the map cells whose peaks are skipped. It may be empty.
        top_down_node: The node of the top-down cue, or -1.
        target_radius: The minimum radius of a spot on the taught target, in map cells.
        learning_spot_count: The number of leading spots that get the shares of scales too.
        first_scale_node: The node at which those start. For later spots they are not written.
        peak_map: See `SpotBuffers`, as for `region_map`, `row_maxima` and `queue`.
        spots: The output records, in map cells and stored values. Its length is the
            maximum number of spots.
        shares: The output shares, of shape (spots, nodes).
    """
    maps, _, _, levels = buffers
    saliency = maps[len(maps) - 1]
    level = get_level_bounds(levels, 0)
    _, height, width = level
    _, global_maximum, _ = compute_min_max_mean(saliency, level)
    find_local_maxima(saliency, level, _MIN_PEAK_FRACTION * global_maximum, peak_map)
    for y in range(height):
        row_maxima[0, y] = _compute_row_maximum(peak_map, y, width)
    reset_region_map(saliency, level, region_map)

    spot_count = 0
    while spot_count < len(spots):
        # Remove the highest remaining peak from `peak_map`.
        peak = _compute_row_maximum(row_maxima, 0, height)
        if not peak > 0:
            break
        y = _find_first_column(row_maxima, 0, peak)
        x = _find_first_column(peak_map, y, peak)
        peak_map[y, x] = 0
        row_maxima[0, y] = _compute_row_maximum(peak_map, y, width)
        if region_map[y, x] < 0 or (len(suppression_mask) > 0 and suppression_mask[y, x]):
            continue

        spot = spots[spot_count]
        spot.saliency = saliency[y, x]
        spot.x, spot.y, spot.radius = grow_peak_region(saliency, x, y, region_map, queue)
        is_separate = spot.radius > 0
        for index in range(spot_count):
            stronger_spot = spots[index]
            squared_distance = (stronger_spot.x - x) ** 2 + (stronger_spot.y - y) ** 2
            is_separate &= squared_distance > (_SUPPRESSION_RADII * stronger_spot.radius) ** 2
        if not is_separate:
            continue

        node_count = shares.shape[1] if spot_count < learning_spot_count else first_scale_node
        write_shares(buffers, group_indices, spot.x, spot.y, shares[spot_count, :node_count])
        if top_down_node >= 0 and shares[spot_count, top_down_node] > MIN_TARGET_SHARE:
            spot.radius = max(spot.radius, target_radius)
        spot_count += 1
    return spot_count


@device_function
def _compute_row_maximum(values: Float32Array, y: int, width: int) -> float:
    """Return the maximum of row `y` of `values`, up to `width` rounded up to a whole vector."""
    lane_maxima = load_vector(values, y, 0)
    for x in range(FLOAT_LANE_COUNT, width, FLOAT_LANE_COUNT):
        lane_maxima = maximum(lane_maxima, load_vector(values, y, x))
    row_maximum: float = reduce_max(lane_maxima)
    return row_maximum


@device_function
def _find_first_column(values: Float32Array, y: int, threshold: float) -> int:
    """Return the first column at which row `y` of `values` reaches `threshold`. One must exist."""
    x = 0
    while find_first_set_lane(load_vector(values, y, x) >= threshold) >= FLOAT_LANE_COUNT:
        x += FLOAT_LANE_COUNT
    column: int = x + find_first_set_lane(load_vector(values, y, x) >= threshold)
    return column
