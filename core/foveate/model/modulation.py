"""Modulation: motion multiplies the other bottom-up cues, and shares each product with them.

Let T_c be the weighted term of cue c, k_c its `modulation_gain`, and M the weighted term of the
modulating cue. With B the sum of k_c T_c, the saliency is the sum of T_c plus
M (B + `MODULATION_BASELINE`). The Shapley value of a product of two factors is half of it for each.
So cue c contributes T_c (1 + k_c M / 2), and the modulating cue M (B / 2 + `MODULATION_BASELINE`).
These contributions replace the cues' maps, so the sum, the shares and the contribution maps are
computed as in an additive model.
"""

from foveate.kernels.grid import Float32Array, LevelBounds
from foveate.kernels.jit.decorators import device_function
from foveate.kernels.peaks import compute_min_max_mean
from foveate.kernels.pyramid import get_level_bounds, pad_row_edges
from foveate.kernels.records import RecordTable
from foveate.kernels.simd.float32 import (
    FLOAT_LANE_COUNT,
    load_vector,
    maximum,
    store_vector,
)
from foveate.model.config import NodeParameters
from foveate.model.fusion_records import FusionBuffers, NodeRecord

#: The saliency that motion multiplies where no other cue responds, so that a camouflaged object
#: still gets a spot. A higher value predicts the fixations of the training clips less well.
MODULATION_BASELINE = 0.01


@device_function
def modulate_cue_maps(
    buffers: FusionBuffers,
    node_parameters: RecordTable[NodeParameters],
    cue_count: int,
    modulating_node: int,
) -> None:
    """Replace the map and node of each cue in the product by those of its Shapley contribution.

    Args:
        buffers: The fusion's arrays, in which the cues' maps and gains are complete.
        node_parameters: The constants of each node, with its modulation gain.
        cue_count: The number of cues. Their maps directly precede the saliency map.
        modulating_node: The node of the modulating cue, whose gain is above 0.
    """
    maps, _, nodes, levels = buffers
    first_cue_map = len(maps) - 1 - cue_count
    level = get_level_bounds(levels, 0)
    _, height, width = level
    modulator = nodes[modulating_node]
    modulator_map = maps[first_cue_map + modulating_node]
    # Unlike a record's field, a local variable is not loaded again after each store.
    modulator_floor = modulator.floor

    # Each factor is divided by its upper bound, which moves to the float64 gain of the node.
    max_modulation = modulator.gain * (modulator.peak - modulator.floor)
    max_modulator_factor = MODULATION_BASELINE
    for node_index in range(cue_count):
        node = nodes[node_index]
        half_gain = node_parameters[node_index].modulation_gain / 2
        max_modulator_factor += half_gain * node.gain * (node.peak - node.floor)

    # The saliency map, which is summed later, accumulates the modulator's factor.
    modulator_factors = maps[len(maps) - 1]
    for y in range(height):
        for x in range(0, width, FLOAT_LANE_COUNT):
            store_vector(modulator_factors, y, x, MODULATION_BASELINE / max_modulator_factor)

    for node_index in range(cue_count):
        half_gain = node_parameters[node_index].modulation_gain / 2
        if half_gain == 0:
            continue
        node = nodes[node_index]
        cue_map = maps[first_cue_map + node_index]
        cue_floor = node.floor
        max_cue_factor = 1 + half_gain * max_modulation
        cue_factor_offset = 1 / max_cue_factor
        cue_factor_slope = half_gain * modulator.gain / max_cue_factor
        modulator_factor_slope = half_gain * node.gain / max_modulator_factor
        for y in range(height):
            for x in range(0, width, FLOAT_LANE_COUNT):
                modulation = maximum(load_vector(modulator_map, y, x) - modulator_floor, 0)
                values = maximum(load_vector(cue_map, y, x) - cue_floor, 0)
                factors = load_vector(modulator_factors, y, x) + values * modulator_factor_slope
                store_vector(modulator_factors, y, x, factors)
                cue_factors = modulation * cue_factor_slope + cue_factor_offset
                store_vector(cue_map, y, x, values * cue_factors)
        _update_node(node, cue_map, level, max_cue_factor)

    for y in range(height):
        for x in range(0, width, FLOAT_LANE_COUNT):
            modulation = maximum(load_vector(modulator_map, y, x) - modulator_floor, 0)
            store_vector(modulator_map, y, x, modulation * load_vector(modulator_factors, y, x))
    _update_node(modulator, modulator_map, level, max_modulator_factor)


@device_function
def _update_node(
    node: NodeRecord, cue_map: Float32Array, level: LevelBounds, gain_factor: float
) -> None:
    """Pad the rewritten `cue_map`, measure it for `node`, and apply `gain_factor` to its gain."""
    _, height, width = level
    for y in range(height):
        pad_row_edges(cue_map, y, width)
    _, node.peak, node.mean = compute_min_max_mean(cue_map, level)
    node.floor = 0.0
    node.gain *= gain_factor
