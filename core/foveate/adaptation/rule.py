"""The weight update rule ([A] eq. 5 to 7).

Supervised, unsupervised and robust learning differ only in the spots that they pass to it. Every
vector here has one value per node of a `WeightHierarchy`. A group is a set of sibling nodes, whose
weights sum to 1.
"""

from collections.abc import Callable

import numpy as np

from foveate.kernels.grid import Float64Array, Int64Array
from foveate.kernels.jit.decorators import (
    device_function,
    inline_function,
    kernel,
    monomorphic_kernel,
)
from foveate.kernels.records import RecordTable
from foveate.model.attribution import sum_sibling_group
from foveate.model.config import ModelConfig
from foveate.model.fusion_records import SpotRecord
from foveate.model.pipeline import SpotDetections
from foveate.model.weights import WeightHierarchy

# Iteration ends when no weight changes by this much, or after this many passes.
_CONVERGENCE_TOLERANCE = 2e-3
_MAX_PASS_COUNT = 40
# Spots that swap ranks can make the weights oscillate. So after this many passes, the step size
# decays by this factor per pass.
_UNDAMPED_PASS_COUNT = 8
_STEP_DECAY = 0.8
# Lower limits of divisors.
_MIN_SALIENCY = 1e-300
_MIN_WEIGHT_PRODUCT = 1e-100


def compute_contributions(
    detections: SpotDetections,
    spot_weights: Float64Array,
    full_weight: float,
    config: ModelConfig,
    weights: Float64Array,
) -> Float64Array:
    """Return b of eq. 5: each node's contribution to the saliency, summed over the first spots.

    In the paper, b includes the weights. With that `feedback`, the map that leads in the first
    seconds keeps its lead, however the scene changes. Without it, b is the generic model's response
    at the spots that the adapted model selected. Each spot is then also weighted by its relative
    saliency, so that the selection of the weaker spots matters little.

    Args:
        detections: The frame's spots and their shares.
        spot_weights: The weight of each of the first spots. Later spots do not count.
        full_weight: The value of `spot_weights` at and above which a spot counts in full.
        config: The model configuration.
        weights: The weight vector that produced `detections`.
    """
    contributions = np.zeros(len(weights))
    hierarchy = config.hierarchy
    _accumulate_contributions(
        detections.spots,
        detections.shares,
        spot_weights,
        full_weight,
        config.settings.feedback,
        weights,
        hierarchy.group_indices,
        hierarchy.feature_nodes.stop,
        contributions,
    )
    return contributions


def compute_discriminative_contributions(
    hierarchy: WeightHierarchy, persistent: Float64Array, transient: Float64Array
) -> Float64Array:
    """Return b for robust learning: what responds to persistent peaks, and not to transient ones.

    `persistent` and `transient` have each node's contribution at those two classes of peaks.
    With p and t a scale map's entries in them, its b is p (p / (p + t))^2.
    The b of a feature or cue of `hierarchy` is the sum of its children's. So a blue object among
    red flashes raises the weight of chromaticity, although that cue responds more to the flashes.
    """
    contributions = np.empty(len(persistent))
    _discount_transient_responses(
        persistent, transient, hierarchy.group_indices, hierarchy.feature_nodes.stop, contributions
    )
    return contributions


def update_weights(
    hierarchy: WeightHierarchy,
    weights: Float64Array,
    contributions: Float64Array,
    step_size: float,
    leak: float,
    *,
    min_group_share: float = 0.0,
    prior_weights: Float64Array | None = None,
    square_shares: bool = False,
) -> Float64Array:
    """Apply eq. 7: move each group of n weights toward (1 - leak) * b / sum(b) + leak / n.

    A group with no contribution keeps its weights, and so does a top-down cue.

    Args:
        hierarchy: The layout of the vectors.
        weights: The current weights. They are not modified.
        contributions: b of eq. 5.
        step_size: The paper's alpha: the fraction of the distance to the target to cover.
        leak: The fraction of the target that is uniform, from 0 to 1.
        min_group_share: A group with less than this share of the total contribution takes a
            proportionally shorter step, because its contributions are mostly noise.
        prior_weights: Taught weights. The target is multiplied by them and renormalized, so the
            weights vary around them within bounds. None stands for uniform weights.
        square_shares: Whether to use the square of b, which favours the leading maps.

    Returns:
        The new weights.
    """
    new_weights = weights.copy()
    _apply_weight_update(
        new_weights,
        contributions,
        hierarchy.group_indices,
        hierarchy.uniform_weights if prior_weights is None else prior_weights,
        hierarchy.top_down_node,
        square_shares,
        step_size,
        leak,
        min_group_share,
    )
    return new_weights


def iterate_until_converged(
    hierarchy: WeightHierarchy,
    weights: Float64Array,
    measure_contributions: Callable[[Float64Array], Float64Array],
    leak: float,
    *,
    step_size: float = 1.0,
    prior_weights: Float64Array | None = None,
    square_shares: bool = False,
) -> Float64Array:
    """Repeat `update_weights` from the initial `weights`, and return the converged weights.

    `measure_contributions` returns b of eq. 5 under the weights that it is passed. `hierarchy`,
    `leak`, `step_size`, `prior_weights` and `square_shares` are as for `update_weights`.
    """
    for pass_index in range(_MAX_PASS_COUNT):
        decay = _STEP_DECAY ** max(pass_index - _UNDAMPED_PASS_COUNT, 0)
        previous_weights = weights
        weights = update_weights(
            hierarchy,
            weights,
            measure_contributions(weights),
            step_size * decay,
            leak,
            prior_weights=prior_weights,
            square_shares=square_shares,
        )
        if np.abs(weights - previous_weights).max() < _CONVERGENCE_TOLERANCE:
            break
    return weights


@monomorphic_kernel
def _accumulate_contributions(
    spots: RecordTable[SpotRecord],
    shares: Float64Array,
    spot_weights: Float64Array,
    full_weight: float,
    feedback: bool,
    weights: Float64Array,
    group_indices: Int64Array,
    first_scale_node: int,
    contributions: Float64Array,
) -> None:
    """Write the result of `compute_contributions` to `contributions`, which starts as zeros."""
    max_saliency = 0.0
    for index in range(len(spot_weights)):
        if spot_weights[index]:
            saliency = spots[index].saliency
            max_saliency = max(max_saliency, saliency, _MIN_SALIENCY)
            relative_saliency = 1.0 if feedback else saliency / max_saliency
            spot_weight = min(spot_weights[index] / full_weight, 1) * relative_saliency
            for node in range(len(contributions)):
                contributions[node] += spot_weight * saliency * shares[index, node]
    if not feedback:
        _divide_out_weights(weights, group_indices, first_scale_node, contributions)


@device_function
def _divide_out_weights(
    weights: Float64Array,
    group_indices: Int64Array,
    first_scale_node: int,
    contributions: Float64Array,
) -> None:
    """Convert `contributions` in place to those of the generic model.

    Each scale's contribution is divided by the three weights that were applied to it. The features'
    and cues' contributions are then summed again from their scales.
    """
    for node in range(first_scale_node, len(contributions)):
        # A node's group index is 1 + its parent's node.
        feature_node = group_indices[node] - 1
        cue_node = group_indices[feature_node] - 1
        weight_product = weights[node] * weights[feature_node] * weights[cue_node]
        contributions[node] /= max(weight_product, _MIN_WEIGHT_PRODUCT)
    _sum_scale_contributions(group_indices, first_scale_node, contributions)


@kernel
def _discount_transient_responses(
    persistent: Float64Array,
    transient: Float64Array,
    group_indices: Int64Array,
    first_scale_node: int,
    contributions: Float64Array,
) -> None:
    """Write the result of `compute_discriminative_contributions` to `contributions`."""
    for node in range(first_scale_node, len(contributions)):
        precision = persistent[node] / max(persistent[node] + transient[node], _MIN_SALIENCY)
        contributions[node] = persistent[node] * precision * precision
    _sum_scale_contributions(group_indices, first_scale_node, contributions)


@device_function
def _sum_scale_contributions(
    group_indices: Int64Array, first_scale_node: int, contributions: Float64Array
) -> None:
    """Set the `contributions` of each feature and cue to the sum over its scales."""
    for node in range(first_scale_node):
        contributions[node] = 0.0
    for node in range(first_scale_node, len(contributions)):
        feature_node = group_indices[node] - 1
        contributions[feature_node] += contributions[node]
        contributions[group_indices[feature_node] - 1] += contributions[node]


@monomorphic_kernel
def _apply_weight_update(
    weights: Float64Array,
    contributions: Float64Array,
    group_indices: Int64Array,
    prior_weights: Float64Array,
    fixed_node: int,
    square_shares: bool,
    step_size: float,
    leak: float,
    min_group_share: float,
) -> None:
    """Apply `update_weights` to `weights`. `fixed_node` keeps its weight; it is -1 for none."""
    _, total_contribution = sum_sibling_group(contributions, group_indices, 0)
    min_group_total = min_group_share * total_contribution
    stop = 0
    while stop < len(weights):
        start = stop
        stop, group_total = sum_sibling_group(contributions, group_indices, start)
        if not group_total > 0:
            continue

        # The adaptable nodes divide `free_weight` among them. A node with prior 0 is unused.
        free_weight = 1.0
        share_total = 0.0
        node_count = 0
        for node in range(start, stop):
            if node == fixed_node:
                free_weight -= weights[node]
            elif prior_weights[node] > 0:
                share_total += _apply_share_exponent(
                    contributions[node] / group_total, square_shares
                )
                node_count += 1
        if not share_total > 0:
            continue

        # The first pass sums the targets. The second normalizes them and takes the step.
        # Skipping the fixed node would let the compiler fuse operations, and change the rounding.
        target_total = 0.0
        for pass_index in range(2):
            for node in range(start, stop):
                share = (
                    _apply_share_exponent(contributions[node] / group_total, square_shares)
                    / share_total
                )
                target = prior_weights[node] * (share * (1 - leak) + leak / node_count)
                if node == fixed_node:
                    target = 0.0
                if pass_index == 0:
                    target_total += target
                elif node != fixed_node:
                    group_step = step_size * group_total / max(group_total, min_group_total)
                    distance = free_weight * target / target_total - weights[node]
                    weights[node] += group_step * distance


@inline_function
def _apply_share_exponent(share: float, is_squared: bool) -> float:
    """Return `share`, or its square if `is_squared`."""
    return share * share if is_squared else share
