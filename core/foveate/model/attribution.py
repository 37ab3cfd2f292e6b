"""Attribution of saliency to cues, features and scales ([A] section 5), at a point or as maps."""

import numpy as np
from numpy.typing import NDArray

from foveate.kernels.grid import (
    SCALE_COUNT,
    Float32Array,
    Float64Array,
    Int64Array,
    get_level,
)
from foveate.kernels.jit.decorators import device_function, inline_function, kernel
from foveate.kernels.pyramid import get_level_bounds
from foveate.kernels.simd.float32 import (
    load_vector,
    make_column_indices,
    make_tail_mask,
    reduce_sum,
    where,
)
from foveate.model.config import ModelConfig
from foveate.model.exclusion import ExclusionMask
from foveate.model.fusion import Fusion
from foveate.model.fusion_records import FusionBuffers
from foveate.model.postprocessing import postprocess_saliency
from foveate.model.weights import WeightHierarchy

# Three adjacent cells along one axis: the index of the first, and then their three weights.
type InterpolationTaps = tuple[int, float, float, float]

# Each term gets this fraction of its map's peak. A spot can lie where all maps are 0, such as in
# the centre of a ring, and its shares are then those of the peaks.
_PEAK_EPSILON = 1e-9
# The number of map cells whose shares are averaged when the saliency is blurred.
_BLUR_SAMPLE_COUNT = 12
# These keep a sum of float32 or float64 values above 0, for use as a divisor.
_FLOAT32_EPSILON = 1e-30
_FLOAT64_EPSILON = 1e-300


def compute_shares_at(
    fusion: Fusion,
    hierarchy: WeightHierarchy,
    x: float,
    y: float,
    blur: float = 0,
    unblurred_saliency: Float32Array | None = None,
) -> Float64Array:
    """Return each node's share of the saliency at one point. The cues' shares sum to 1.

    Args:
        fusion: The fused maps.
        hierarchy: The nodes of `fusion`.
        x: The point's column, in map cells.
        y: The point's row, in map cells.
        blur: The sigma of the final blur, as a fraction of the map's longer side.
        unblurred_saliency: The saliency map before that blur. With both, the result is the
            weighted mean over the cells that contribute most to the blurred value at the point.
    """
    positions = np.array([(x, y)], float)
    weights = np.ones(1)
    if blur and unblurred_saliency is not None:
        rows, columns = np.indices(unblurred_saliency.shape).reshape(2, -1)
        sigma = blur * max(unblurred_saliency.shape)
        distances = np.hypot(columns - x, rows - y) / sigma
        values = unblurred_saliency.ravel().clip(_FLOAT32_EPSILON)
        contributions = np.exp(-0.5 * distances**2) * values
        largest = np.argpartition(contributions, -_BLUR_SAMPLE_COUNT)[-_BLUR_SAMPLE_COUNT:]
        positions = np.column_stack([columns[largest], rows[largest]])
        weights = contributions[largest] + _FLOAT64_EPSILON
    shares = np.empty((len(positions), len(hierarchy.group_indices)))
    for (column, row), cell_shares in zip(positions.tolist(), shares, strict=True):
        _write_shares_kernel(
            fusion.buffers, hierarchy.group_indices, float(column), float(row), cell_shares
        )
    return np.asarray(weights @ shares / weights.sum())


def compute_contribution_maps(
    fusion: Fusion, config: ModelConfig, exclusion_mask: ExclusionMask | None
) -> dict[str, Float32Array]:
    """Return a map for each cue and then for each feature, by name.

    The cues' maps sum to the saliency map, and the maps of a cue's features sum to the cue's map.

    Args:
        fusion: The fused maps.
        config: The configuration that they were fused with.
        exclusion_mask: The cells to set to 0, if any.
    """
    hierarchy = config.hierarchy
    stored_maps = get_level(fusion.maps, fusion.levels[0])
    cue_units = fusion.units[fusion.cue_slice]
    cue_terms = _compute_term_maps(
        stored_maps[fusion.cue_slice], fusion.nodes[hierarchy.cue_nodes], 1.0
    )
    feature_terms = _compute_term_maps(
        stored_maps[fusion.feature_slice],
        fusion.nodes[hierarchy.feature_nodes],
        np.where(cue_units > 0, cue_units, 1)[hierarchy.feature_cue_indices],
    )
    for cue_index, cue_term in enumerate(cue_terms):
        sibling_terms = feature_terms[hierarchy.get_feature_slice(cue_index)]
        sibling_terms /= np.maximum(sibling_terms.sum(axis=0), _FLOAT32_EPSILON)
        sibling_terms *= cue_term

    contribution_maps = {}
    names = hierarchy.cue_names + hierarchy.feature_names
    for name, term in zip(names, (*cue_terms, *feature_terms), strict=True):
        contribution = postprocess_saliency(term, config.settings)
        if exclusion_mask:
            contribution[exclusion_mask.saliency_mask] = 0
        contribution_maps[name] = contribution
    return contribution_maps


def _compute_term_maps(
    stored_maps: Float32Array, nodes: NDArray[np.void], units: Float64Array | float
) -> Float32Array:
    """Return gain * (stored map - floor) / unit for each of `stored_maps` and its node."""
    floors = nodes["floor"].astype(np.float32)[:, None, None]
    gains = (nodes["gain"] / units).astype(np.float32)[:, None, None]
    return np.asarray(np.maximum(stored_maps - floors, 0) * gains)


@device_function
def write_shares(
    buffers: FusionBuffers, group_indices: Int64Array, x: float, y: float, shares: Float64Array
) -> None:
    """Write each node's share at (`x`, `y`), in map cells, of the maps in `buffers` to `shares`.

    A node's share is its term over the sum of its siblings' terms, times its parent's share.
    `group_indices` is that of the `WeightHierarchy`. `shares` may end before any group of nodes.
    """
    for node in range(len(shares)):
        shares[node] = 0.0
    _write_terms(buffers, x, y, shares)
    start = 0
    while start < len(shares):
        stop, term_sum = sum_sibling_group(shares, group_indices, start)
        parent = group_indices[start] - 1
        parent_share = shares[parent] if parent >= 0 else 1.0
        for node in range(start, stop):
            shares[node] = parent_share * shares[node] / term_sum if term_sum > 0 else 0.0
        start = stop


_write_shares_kernel = kernel(write_shares)


@device_function
def sum_sibling_group(
    node_values: Float64Array, group_indices: Int64Array, start: int
) -> tuple[int, float]:
    """Return the end index and the sum of `node_values` for the group that begins at `start`.

    A group is a run of equal `group_indices`.
    """
    stop = start
    total = 0.0
    while stop < len(node_values) and group_indices[stop] == group_indices[start]:
        total += node_values[stop]
        stop += 1
    return stop, total


@device_function
def _write_terms(buffers: FusionBuffers, x: float, y: float, terms: Float64Array) -> None:
    """Write each node's term at (`x`, `y`) to `terms`, interpolated as the fusion upsamples it."""
    maps, map_records, nodes, levels = buffers
    x_taps = _compute_linear_taps(x)
    y_taps = _compute_linear_taps(y)
    has_scale_nodes = map_records[0].first_node < len(terms)
    for level_index in range(SCALE_COUNT if has_scale_nodes else 1):
        top, height, width = get_level_bounds(levels, level_index)
        left, left_weight, centre_weight, right_weight = x_taps
        first_row, upper_weight, middle_weight, lower_weight = y_taps

        # The first three lanes of each vector hold one row of the 3x3 interpolation weights.
        lanes = make_column_indices(0)
        lane_weights = where(lanes < 1, left_weight, where(lanes < 2, centre_weight, right_weight))
        column_weights = lane_weights * make_tail_mask(0, 3)
        upper_weights = column_weights * upper_weight
        middle_weights = column_weights * middle_weight
        lower_weights = column_weights * lower_weight

        last_row = top + height - 1
        upper_row = max(top + first_row, top)
        middle_row = min(top + first_row + 1, last_row)
        lower_row = min(top + first_row + 2, last_row)
        for map_index in range(len(maps)):
            node_index = map_records[map_index].first_node + level_index
            if level_index >= map_records[map_index].level_count or node_index >= len(terms):
                continue
            pyramid = maps[map_index]
            node = nodes[node_index]
            products = (
                load_vector(pyramid, upper_row, left) * upper_weights
                + load_vector(pyramid, middle_row, left) * middle_weights
                + load_vector(pyramid, lower_row, left) * lower_weights
            )
            value = reduce_sum(products) - node.floor
            terms[node_index] = node.gain * (max(value, 0.0) + _PEAK_EPSILON * node.peak)
        x_taps = _compute_coarser_taps(x_taps, width)
        y_taps = _compute_coarser_taps(y_taps, height)


@inline_function
def _compute_linear_taps(position: float) -> InterpolationTaps:
    """Return the taps of linear interpolation at `position`, which is in cells and above -1."""
    first_cell = int(position + 1) - 1
    fraction = position - first_cell
    return first_cell, 1 - fraction, fraction, 0.0


@device_function
def _compute_coarser_taps(taps: InterpolationTaps, length: int) -> InterpolationTaps:
    """Convert `taps` on an axis of `length` cells to the equivalent taps on the next level.

    In 2x upsampling, fine cell i is interpolated from coarse cell (i - 1) // 2 and its successor.
    """
    first_coarse_cell = (min(max(taps[0], 0), length - 1) - 1) >> 1
    first_weight = 0.0
    second_weight = 0.0
    third_weight = 0.0
    for offset, weight in enumerate(taps[1:]):
        cell = min(max(taps[0] + offset, 0), length - 1)
        successor_weight = weight * (0.25 if cell & 1 else 0.75)
        if (cell - 1) >> 1 == first_coarse_cell:
            first_weight = first_weight + weight - successor_weight
            second_weight = second_weight + successor_weight
        else:
            second_weight = second_weight + weight - successor_weight
            third_weight = third_weight + successor_weight
    return first_coarse_cell, first_weight, second_weight, third_weight
