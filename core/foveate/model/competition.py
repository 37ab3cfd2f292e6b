"""Competition weights ([N] 2.5): a map with one clear peak outweighs a map with many.

In [N] eq. 5, M is a map's maximum and m is the mean of its competing peaks. This module measures
m / M as `Settings.rivals` selects, and applies a rule from `equations.COMPETITION_RULES`.
docs/papers.md cites [N].
"""

from collections.abc import Callable, Sequence
from functools import cache

from foveate.equations import COMPETITION_RULES, CompetitionRule, compute_equal_weight
from foveate.kernels.grid import Float32Array, LevelBounds
from foveate.kernels.jit.decorators import device_function, inline_function
from foveate.kernels.peaks import find_local_maxima
from foveate.model.fusion_records import NodeRecord

# (index in COMPETITION_RULES, whether the rule uses m, whether m is measured by prominence).
# It is a plain tuple, since Numba dispatches on those faster than on named tuples.
type EncodedRule = tuple[int, bool, bool]

# Local maxima below this fraction of the map's range do not compete.
_MIN_COMPETING_PEAK_FRACTION = 0.05


@cache
def encode_competition_rule(competition: str, rivals: str) -> EncodedRule:
    """Return the settings `competition` and `rivals` in a form that kernels accept."""
    rule_index = list(COMPETITION_RULES).index(competition)
    weight_function = COMPETITION_RULES[competition].weight_function
    uses_competing_peaks = weight_function is not compute_equal_weight
    return rule_index, uses_competing_peaks, rivals == "objects"


def _build_rule_dispatcher(
    rules: Sequence[CompetitionRule],
) -> Callable[[int, float, float], float]:
    """Return a device function that calls the weight function of `rules[rule_index]`.

    A kernel cannot index a list of functions, so this builds a chain of conditionals.
    """
    first_function = inline_function(rules[0].weight_function)
    if len(rules) == 1:

        def _call_last_rule(rule_index: int, peak: float, competing: float) -> float:
            return first_function(peak, competing)

        return inline_function(_call_last_rule)

    dispatch_remaining = _build_rule_dispatcher(rules[1:])

    def _dispatch_rule(rule_index: int, peak: float, competing: float) -> float:
        if rule_index == 0:
            return first_function(peak, competing)
        return dispatch_remaining(rule_index - 1, peak, competing)

    return inline_function(_dispatch_rule)


_apply_rule = _build_rule_dispatcher(list(COMPETITION_RULES.values()))


@device_function
def compute_competition_weight(
    rule: EncodedRule,
    pyramid: Float32Array,
    level: LevelBounds,
    node: NodeRecord,
    half_saturation_count: float,
) -> float:
    """Return the weight w of one map.

    Args:
        rule: The competition rule.
        pyramid: The pyramid that contains the map.
        level: The map's bounds in `pyramid`.
        node: The map's record, whose `unweighted_gain` is that of normalization alone.
        half_saturation_count: The summed prominence of competing peaks at which m / M is 0.5.
    """
    rule_index, uses_competing_peaks, uses_prominence = rule
    if not uses_competing_peaks:
        peak_ratio = 0.0
    elif uses_prominence:
        peak_ratio = _measure_ratio_by_prominence(node, half_saturation_count)
    else:
        peak_ratio = _measure_ratio_by_maxima(pyramid, level, node)
    peak = node.unweighted_gain * (node.peak - node.floor)
    return _apply_rule(rule_index, peak, peak_ratio * peak)


@device_function
def compute_confidence_weight(
    rule: EncodedRule, node: NodeRecord, reference_peak_to_mean: float
) -> float:
    """Return the weight w of a single-scale cue's map. A flat map is an uncertain prediction.

    The weight is 0.25 if the peak of `node` is `reference_peak_to_mean` times its mean, and tends
    to 1 above that. It is always 1 unless `rule` measures competing peaks by prominence.
    """
    _, uses_competing_peaks, uses_prominence = rule
    mean_to_peak_ratio = 0.0
    if uses_competing_peaks and uses_prominence:
        mean_to_peak_ratio = reference_peak_to_mean * node.mean / node.peak
    return float(1 / (1 + mean_to_peak_ratio**2) ** 2)


@device_function
def _measure_ratio_by_maxima(pyramid: Float32Array, level: LevelBounds, node: NodeRecord) -> float:
    """Return m / M exactly as in [N] eq. 5, where m is the mean of the other local maxima."""
    value_range = node.peak - node.floor
    threshold = node.floor + _MIN_COMPETING_PEAK_FRACTION * value_range
    no_peak_map = pyramid[:0]
    peak_sum, peak_count = find_local_maxima(pyramid, level, threshold, no_peak_map)
    competing_sum = max(peak_sum - node.peak - (peak_count - 1) * node.floor, 0.0) / value_range
    return float(competing_sum / max(peak_count - 1, 1.0))


@device_function
def _measure_ratio_by_prominence(node: NodeRecord, half_saturation_count: float) -> float:
    """Return m / M from the summed prominence of the competing peaks: near 0 if they are few.

    This avoids two faults of the literal equation: a peak that splits in two competes with itself,
    and two equal dots cancel each other.
    """
    total_prominence = node.prominence / (node.peak - node.floor) ** 2
    competing_prominence = max(total_prominence - 1, 0.0)
    return competing_prominence**2 / (competing_prominence**2 + half_saturation_count**2)
