"""Equations 5 to 9 of Ouerhani et al. ([N] in docs/papers.md), and the competition rules.

These are plain functions of numbers, which `foveate.model` compiles into its kernels.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple


def compute_absolute_weight(peak: float, mean_competing_peak: float) -> float:
    """Return the competition weight (M - m)^2 of a normalized map (eq. 5).

    M is `peak`, the map's maximum, and m is `mean_competing_peak`, the mean of its other local
    maxima.
    """
    return (peak - mean_competing_peak) ** 2


def compute_relative_weight(peak: float, mean_competing_peak: float) -> float:
    """Return eq. 5 divided by M^2, so that the weighted map is linear in contrast.

    `peak` and `mean_competing_peak` are as for `compute_absolute_weight`.
    """
    return (1 - mean_competing_peak / peak) ** 2


def compute_equal_weight(peak: float, mean_competing_peak: float) -> float:
    """Return 1 for any `peak` and `mean_competing_peak`: the maps do not compete."""
    return 1.0


def compute_instantaneous_gain(minimum: float, maximum: float) -> float:
    """Return the gain of eq. 6, N(C) = (C - `minimum`) / (`maximum` - `minimum`)."""
    return 1 / (maximum - minimum)


def compute_long_term_gain(average_of_maxima: float) -> float:
    """Return the gain of eq. 9, N(C) = C / `average_of_maxima`.

    Within a cue the average is taken as 1, which gives eq. 7.
    """
    return 1 / average_of_maxima


def compute_average_of_maxima(maxima: Sequence[float]) -> float:
    """Return eq. 8: the mean of `maxima`, which holds the maximum of one cue's map per image."""
    return math.fsum(maxima) / len(maxima)


class CompetitionRule(NamedTuple):
    """How the maps of one fusion stage compete.

    Attributes:
        weight_function: Computes a map's weight from (peak, mean competing peak).
        is_iterative: Whether each map first goes through `foveate.model.iterative`.
    """

    weight_function: Callable[[float, float], float]
    is_iterative: bool = False

    @property
    def contrast_exponent(self) -> float:
        """The power of its contrast to which a weighted map is proportional."""
        # The weight is proportional to contrast^k, so doubling the contrast of any map multiplies
        # it by 2^k. The map itself contributes one more power.
        weight = self.weight_function(1.0, 0.5)
        weight_at_double_contrast = self.weight_function(2.0, 1.0)
        return 1 + math.log2(weight_at_double_contrast / weight)


#: The rule for each value of `Settings.competition`.
COMPETITION_RULES = {
    "relative": CompetitionRule(compute_relative_weight),
    "absolute": CompetitionRule(compute_absolute_weight),
    "iterative": CompetitionRule(compute_equal_weight, is_iterative=True),
    "none": CompetitionRule(compute_equal_weight),
}
