"""Fusion: normalize, weight by competition, weight by adaptation, sum ([N] eq. 2-9, [A] eq. 4).

The same operation runs in three stages: scales to features, features to cues, cues to saliency.
Before the last sum, motion multiplies the other cues; see `foveate.model.modulation`. A node is one
cue, feature or scale of a `WeightHierarchy`, and the generic model is that with uniform weights.

Absolute competition cubes the contrast at each stage, which exceeds the range of float32. So each
map is stored with values near 1, and its true values are those times a float64 *unit*.
"""

import math
from typing import cast

import numpy as np
from numpy.typing import NDArray

from foveate import equations
from foveate.kernels.grid import (
    SCALE_COUNT,
    Float32Array,
    Float64Array,
    Grid,
    LevelBounds,
    allocate_pyramids,
    get_level,
)
from foveate.kernels.jit.decorators import device_function, inline_function, monomorphic_kernel
from foveate.kernels.peaks import compute_min_max_mean, measure_peak_and_prominence
from foveate.kernels.pyramid import add_upsampled_level, get_level_bounds, pad_level_edges
from foveate.kernels.records import RecordTable
from foveate.kernels.simd.float32 import (
    FLOAT_LANE_COUNT,
    broadcast_scalar,
    load_vector,
    store_vector,
)
from foveate.model.competition import (
    EncodedRule,
    compute_competition_weight,
    compute_confidence_weight,
    encode_competition_rule,
)
from foveate.model.config import ModelConfig, NodeParameters
from foveate.model.fusion_records import (
    MAP_RECORD_DTYPE,
    NODE_DTYPE,
    FusionBuffers,
    MapRecord,
    NodeRecord,
)
from foveate.model.iterative import apply_iterative_competition
from foveate.model.modulation import modulate_cue_maps
from foveate.model.weights import WeightHierarchy

# A smaller range of stored values is rounding error, which peak-to-peak scaling would amplify.
_MIN_VALUE_RANGE = 3e-4
# A term with a smaller gain, as a fraction of the sum's unit, is dropped: denormals are slow.
_MIN_RELATIVE_GAIN = 1e-15

_compute_instantaneous_gain = inline_function(equations.compute_instantaneous_gain)
_compute_long_term_gain = inline_function(equations.compute_long_term_gain)


class Fusion:
    """The maps of all three stages, for one `grid` and `hierarchy`.

    Attributes:
        levels: The level table of each pyramid.
        maps: A stack of pyramids: each feature's scale maps, each feature's map, each cue's map,
            and last the saliency map. Every map precedes the map that it is summed into.
        map_records: One `MAP_RECORD_DTYPE` record per pyramid.
        units: A view of the records' units.
        nodes: One `NODE_DTYPE` record per node.
        scale_slice: The indices of the scale maps in `maps`.
        feature_slice: The indices of the feature maps.
        cue_slice: The indices of the cue maps.
        saliency: A view of the saliency map, in stored values.
        buffers: The arrays that the kernels take.
    """

    def __init__(self, grid: Grid, hierarchy: WeightHierarchy) -> None:
        feature_count = len(hierarchy.feature_names)
        self.levels = grid.map_levels
        self.map_records = _build_map_records(hierarchy)
        self.maps = allocate_pyramids(len(self.map_records), self.levels)
        self.units = self.map_records["unit"]
        self.nodes = np.zeros(len(hierarchy.group_indices), NODE_DTYPE)
        self.scale_slice = slice(feature_count)
        self.feature_slice = slice(feature_count, 2 * feature_count)
        self.cue_slice = slice(2 * feature_count, -1)
        self.saliency = get_level(self.maps[-1], self.levels[0])
        self.buffers = cast(FusionBuffers, (self.maps, self.map_records, self.nodes, self.levels))
        self._iteration_scratch = allocate_pyramids(1, self.levels)[0]
        self._generic_peak = math.inf

    def fuse_scale_maps(self, config: ModelConfig, weights: Float64Array) -> None:
        """Fuse the scale maps into `saliency`. `weights` has one value per node of `config`."""
        self._generic_peak = self._run_kernel(
            config, config.hierarchy.uniform_weights, measured_map_count=0, max_peak=math.inf
        )
        self.apply_weights(config, weights)

    def apply_weights(self, config: ModelConfig, weights: Float64Array) -> None:
        """Fuse again with `weights`, after `fuse_scale_maps` with the uniform weights of `config`.

        Adaptation moves weight to the maps that respond most, which would multiply the saliency
        by about 10. So its peak is limited to that of the generic model, by one factor on the
        whole map. A lower peak is kept: the weights have then suppressed the frame's content.
        """
        # Comparing the bytes takes a fraction of the time of `np.array_equal`.
        if weights.tobytes() != config.hierarchy.uniform_weights.tobytes():
            self._run_kernel(config, weights, self.scale_slice.stop, self._generic_peak)

    def _run_kernel(
        self, config: ModelConfig, weights: Float64Array, measured_map_count: int, max_peak: float
    ) -> float:
        """Call `_fuse_maps` with the constants of `config`, and return its result."""
        settings = config.settings
        is_iterative = config.competition_rule.is_iterative
        fuse_maps = _fuse_with_iteration if is_iterative else _fuse_without_iteration
        return fuse_maps(
            self.buffers,
            weights,
            config.node_parameters,
            config.modulating_node,
            config.hierarchy.top_down_node,
            settings.normalization == "instantaneous",
            encode_competition_rule(settings.competition, settings.rivals),
            self._iteration_scratch if is_iterative else None,
            measured_map_count,
            max_peak,
        )

    def get_cue_maxima(self, hierarchy: WeightHierarchy) -> Float64Array:
        """Return max(C) of [N] eq. 8 for each cue of `hierarchy`, after `fuse_scale_maps`."""
        return np.array(self.nodes["true_peak"][hierarchy.cue_nodes])


def _build_map_records(hierarchy: WeightHierarchy) -> NDArray[np.void]:
    """Return the `MAP_RECORD_DTYPE` records of `hierarchy`, in the order of `Fusion.maps`."""
    cue_count = len(hierarchy.cue_names)
    feature_count = len(hierarchy.feature_names)
    feature_indices = np.arange(feature_count)
    first_cue_map = 2 * feature_count
    saliency_map = first_cue_map + cue_count
    is_feature_multiscale = hierarchy.is_multiscale[hierarchy.feature_cue_indices]

    records = np.zeros(saliency_map + 1, MAP_RECORD_DTYPE)
    records["unit"] = 1

    scale_records = records[:feature_count]
    scale_records["first_node"] = hierarchy.scale_nodes.start + SCALE_COUNT * feature_indices
    scale_records["level_count"] = hierarchy.scale_counts
    scale_records["parent"] = feature_count + feature_indices
    scale_records["competes"] = is_feature_multiscale

    feature_records = records[feature_count:first_cue_map]
    feature_records["first_node"] = hierarchy.feature_nodes.start + feature_indices
    feature_records["level_count"] = 1
    feature_records["parent"] = first_cue_map + hierarchy.feature_cue_indices
    feature_records["competes"] = is_feature_multiscale

    cue_records = records[first_cue_map:saliency_map]
    cue_records["first_node"] = np.arange(cue_count)
    cue_records["level_count"] = 1
    cue_records["parent"] = saliency_map
    cue_records["competes"] = hierarchy.is_multiscale

    records["parent"][saliency_map] = -1
    return records


def _fuse_maps(
    buffers: FusionBuffers,
    weights: Float64Array,
    node_parameters: RecordTable[NodeParameters],
    modulating_node: int,
    top_down_node: int,
    is_instantaneous: bool,
    rule: EncodedRule,
    iteration_scratch: Float32Array | None,
    measured_map_count: int,
    max_peak: float,
) -> float:
    """Compute each node's gain, and sum each group of sibling maps into its parent.

    A group is summed as soon as its gains are known, while its maps are still in the CPU cache.

    Args:
        buffers: The fusion's arrays, with the scale maps filled in.
        weights: The adaptation weight of each node.
        node_parameters: The constants of each node.
        modulating_node: The node of the cue that multiplies the others, or -1.
        top_down_node: The node of the top-down cue, or -1.
        is_instantaneous: Whether normalization is instantaneous instead of long-term.
        rule: The competition rule.
        iteration_scratch: One pyramid for iterative competition, or None under any other rule.
        measured_map_count: The number of leading maps that an earlier call has measured.
        max_peak: The upper limit of the saliency's true peak.

    Returns:
        The saliency's true peak, before that limit.
    """
    maps, map_records, nodes, levels = buffers
    saliency_index = len(map_records) - 1
    cue_count = map_records[saliency_index - 1].first_node + 1
    group_start = 0
    for map_index in range(saliency_index):
        record = map_records[map_index]
        if map_index >= measured_map_count:
            _measure_map(
                buffers,
                map_index,
                node_parameters,
                top_down_node,
                is_instantaneous,
                rule,
                iteration_scratch,
            )
        for node_index in range(record.first_node, record.first_node + record.level_count):
            node = nodes[node_index]
            weight = weights[node_index] * node_parameters[node_index].gain
            node.gain = node.unweighted_gain * weight  # [A] eq. 4

        is_last_cue = map_index == saliency_index - 1
        if is_last_cue and modulating_node >= 0 and nodes[modulating_node].gain > 0:
            modulate_cue_maps(buffers, node_parameters, cue_count, modulating_node)
        if is_last_cue and top_down_node >= 0:
            nodes[top_down_node].gain *= _sum_bottom_up_peaks(nodes, cue_count, top_down_node)

        group_stop = map_index + 1
        if map_records[group_stop].parent != record.parent:
            unit = _sum_maps(buffers, group_start, group_stop, maps[record.parent])
            map_records[record.parent].unit = unit
            group_start = group_stop

    saliency_record = map_records[saliency_index]
    level = get_level_bounds(levels, 0)
    _, saliency_record.peak, _ = compute_min_max_mean(maps[saliency_index], level)
    peak = saliency_record.peak * saliency_record.unit
    if peak > max_peak:
        saliency_record.unit *= max_peak / peak
        for node_index in range(cue_count):
            nodes[node_index].gain *= max_peak / peak
    return peak


# With None for `iteration_scratch`, Numba does not compile the iterative rule.
_fuse_without_iteration = monomorphic_kernel(_fuse_maps)
_fuse_with_iteration = monomorphic_kernel(_fuse_maps)


@device_function
def _measure_map(
    buffers: FusionBuffers,
    map_index: int,
    node_parameters: RecordTable[NodeParameters],
    top_down_node: int,
    is_instantaneous: bool,
    rule: EncodedRule,
    iteration_scratch: Float32Array | None,
) -> None:
    """Fill in the node of each level of the map at `map_index`, up to its `unweighted_gain`.

    The other arguments are those of `_fuse_maps`.
    """
    maps, map_records, nodes, levels = buffers
    record = map_records[map_index]
    pyramid = maps[map_index]
    is_cue_map = record.parent == len(map_records) - 1
    for level_index in range(record.level_count):
        node_index = record.first_node + level_index
        node = nodes[node_index]
        parameters = node_parameters[node_index]
        level = get_level_bounds(levels, level_index)
        node.floor = compute_min_max_mean(pyramid, level)[0] if is_instantaneous else 0.0
        node.peak, node.mean, node.prominence = measure_peak_and_prominence(
            pyramid, level, node.floor
        )
        node.true_peak = node.peak * record.unit
        node.unweighted_gain = 0.0
        if node.peak - node.floor < _MIN_VALUE_RANGE:
            continue

        if is_instantaneous:
            node.unweighted_gain = _compute_instantaneous_gain(node.floor, node.peak)
        else:
            long_term_gain = _compute_long_term_gain(parameters.average_of_maxima)
            node.unweighted_gain = long_term_gain * record.unit

        saturation = parameters.half_saturation_count
        if record.competes:
            node.unweighted_gain *= compute_competition_weight(
                rule, pyramid, level, node, saturation
            )
            if iteration_scratch is not None:
                value_range = node.peak - node.floor
                apply_iterative_competition(
                    pyramid, levels, level_index, node.floor, value_range, iteration_scratch
                )
        elif is_cue_map and node_index != top_down_node:
            node.unweighted_gain *= compute_confidence_weight(rule, node, saturation)


@device_function
def _sum_bottom_up_peaks(
    nodes: RecordTable[NodeRecord], cue_count: int, top_down_node: int
) -> float:
    """Return the sum of the weighted peaks of all cues except `top_down_node`, or 1 if it is 0."""
    total = 0.0
    for index in range(cue_count):
        node = nodes[index]
        weighted_peak = node.gain * (node.peak - node.floor)
        total += weighted_peak if index != top_down_node else 0.0
    return total if total > 0 else 1.0


@inline_function
def _divide_by_unit(gain: float, unit: float) -> float:
    """Return `gain / unit`, or 0 if that is negligible."""
    return gain / unit if gain > _MIN_RELATIVE_GAIN * unit else 0.0


@device_function
def _sum_maps(buffers: FusionBuffers, start: int, stop: int, output: Float32Array) -> float:
    """Write the weighted sum of `maps[start:stop]` to `output`, and return its unit ([N] eq. 2-4).

    The group is either several maps with one level each, or one map with several levels.
    """
    maps, map_records, nodes, levels = buffers
    unit = 0.0
    floor_sum = 0.0
    for map_index in range(start, stop):
        for level_index in range(map_records[map_index].level_count):
            node = nodes[map_records[map_index].first_node + level_index]
            unit = max(unit, node.gain * (node.peak - node.floor))
            floor_sum += node.gain * node.floor

    coarsest_index = map_records[start].level_count - 1
    for map_index in range(start, stop):
        record = map_records[map_index]
        gain = nodes[record.first_node + coarsest_index].gain
        record.relative_gain = np.float32(_divide_by_unit(gain, unit))
    offset = -_divide_by_unit(floor_sum, unit)
    level = get_level_bounds(levels, coarsest_index)
    # The coarse levels of the last pyramid are unused. As scratch space, they stay in the cache.
    scratch = maps[len(maps) - 1]
    target = scratch if coarsest_index > 0 else output
    _sum_level(maps[start:stop], map_records[start:stop], level, offset, target)

    # Collapse the pyramid from coarse to fine.
    for level_index in range(coarsest_index - 1, -1, -1):
        gain = _divide_by_unit(nodes[map_records[start].first_node + level_index].gain, unit)
        fine_level = get_level_bounds(levels, level_index)
        coarse_level = get_level_bounds(levels, level_index + 1)
        target = scratch if level_index > 0 else output
        add_upsampled_level(maps[start], fine_level, gain, scratch, coarse_level, 1.0, target)
    return unit


@device_function
def _sum_level(
    maps: Float32Array,
    map_records: RecordTable[MapRecord],
    level: LevelBounds,
    offset: float,
    output: Float32Array,
) -> None:
    """Within `level`, set `output` to `offset` plus each of `maps` times its `relative_gain`."""
    top, height, width = level
    for y in range(top, top + height):
        for x in range(0, width, 2 * FLOAT_LANE_COUNT):
            next_x = x + FLOAT_LANE_COUNT
            first = second = broadcast_scalar(offset)
            for index in range(len(maps)):
                gain = broadcast_scalar(map_records[index].relative_gain)
                first += load_vector(maps[index], y, x) * gain
                second += load_vector(maps[index], y, next_x) * gain
            store_vector(output, y, x, first)
            store_vector(output, y, next_x, second)
    pad_level_edges(output, level)
