"""Derivative-free maximization over a few positive parameters."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

type ParameterValues = dict[str, float]

# A smaller gain in the objective is sampling noise, and no reason to leave the initial values.
MIN_IMPROVEMENT = 0.001
# The multiplicative step of each pass over the parameters.
STEP_FACTORS = (2, 1.5, 1.25)


class ParameterRange(NamedTuple):
    """The initial value of a parameter, and its inclusive bounds."""

    initial: float
    minimum: float
    maximum: float


def _search_along_parameter(
    objective: Callable[[ParameterValues], float],
    values: ParameterValues,
    score: float,
    name: str,
    bounds: ParameterRange,
    factor: float,
) -> tuple[ParameterValues, float]:
    """Multiply `values[name]` by `factor` while `score` improves. Return the best of both."""
    while True:
        value = min(max(values[name] * factor, bounds.minimum), bounds.maximum)
        if value == values[name]:
            return values, score
        candidate = values | {name: float(value)}
        candidate_score = objective(candidate)
        if candidate_score < score + MIN_IMPROVEMENT:
            return values, score
        values = candidate
        score = candidate_score


def run_coordinate_search(
    objective: Callable[[ParameterValues], float], ranges: Mapping[str, ParameterRange]
) -> ParameterValues:
    """Return the values that maximize `objective` within `ranges`, which are keyed by name.

    One parameter at a time is multiplied, then divided, by a step factor for as long as the
    objective improves. The best score and values are printed after each pass.
    """
    best_values = {name: float(bounds.initial) for name, bounds in ranges.items()}
    best_score = objective(best_values)
    for step in STEP_FACTORS:
        for name, bounds in ranges.items():
            for factor in (step, 1 / step):
                best_values, best_score = _search_along_parameter(
                    objective, best_values, best_score, name, bounds, factor
                )
        rounded_values = {name: round(value, 3) for name, value in best_values.items()}
        print(f"{best_score:.3f}", rounded_values, flush=True)
    return best_values
