"""The result of an evaluation: scores by stimulus, with their means and confidence intervals."""

import math
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from foveate.evaluation.metrics import FloatArray
from foveate.io.paths import PathLike
from foveate.io.table_writer import TableRow, TableWriter

#: Variants of the chance-adjusted score s, and how many of each viewer's first fixations they use.
FIRST_FIXATION_COUNTS = {"s1": 1, "s3": 3, "s5": 5}
#: Each metric's key and display name.
METRICS = {
    "nss": "NSS",
    "auc": "AUC",
    "sauc": "shuffled AUC",
    "cc": "CC",
    "kl": "KL divergence",
    "sim": "SIM",
    "ig": "information gain",
    **{key: f"s, first {count}" for key, count in FIRST_FIXATION_COUNTS.items()},
    "s": "s, all",
}
CEILING_PREDICTOR_NAME = "other viewers"

#: The number of bootstrap resamples behind each confidence interval.
_RESAMPLE_COUNT = 2000
#: Resamples are drawn in batches of this many, to bound memory.
_RESAMPLE_BATCH_SIZE = 100
_INTERVAL_PERCENTILES = (2.5, 97.5)


class Estimate(NamedTuple):
    """A `value` with its 95% confidence interval, `low` to `high`. Undefined fields are NaN."""

    value: float
    low: float
    high: float

    def format_text(self, format_spec: str = ".3f") -> str:
        """Return "value [low, high]" in `format_spec`, without undefined numbers, or "-"."""
        if np.isnan(self.value):
            return "-"
        if np.isnan(self.low):
            return f"{self.value:{format_spec}}"
        return f"{self.value:{format_spec}} [{self.low:{format_spec}}, {self.high:{format_spec}}]"


@dataclass(frozen=True, slots=True)
class Scores:
    """Every predictor's scores. Intervals are seeded percentile bootstraps over the stimuli."""

    stimulus_names: list[str]
    #: By predictor name and then by key of METRICS: one score a stimulus, NaN where undefined.
    values: dict[str, dict[str, FloatArray]]

    def mean(self, name: str, metric: str) -> Estimate:
        """Return the mean over stimuli of the predictor `name` on `metric`."""
        return _summarize_bootstrap(_bootstrap_means(self.values[name][metric]))

    def difference(self, name: str, other: str, metric: str) -> Estimate:
        """Return predictor `name` minus predictor `other` on `metric`, paired by stimulus."""
        differences = self.values[name][metric] - self.values[other][metric]
        return _summarize_bootstrap(_bootstrap_means(differences))

    def compute_relative_gain(self, name: str, other: str, metric: str) -> Estimate:
        """Return `name` / `other` - 1 on `metric`, paired by stimulus: "22% higher" is 0.22."""
        means = _bootstrap_means(self.values[name][metric])
        other_means = _bootstrap_means(self.values[other][metric])
        return _summarize_bootstrap(means / np.where(other_means > 0, other_means, np.nan) - 1)

    def to_dict(self) -> dict[str, Any]:
        """Return JSON-compatible scores by predictor and metric, with None in place of NaN.

        Each entry has the mean, its difference from the first predictor, and each stimulus's score.
        """
        return {
            name: {metric: self._make_json_entry(name, metric) for metric in values_by_metric}
            for name, values_by_metric in self.values.items()
        }

    def write(self, path: PathLike) -> None:
        """Write the means and then the scores by stimulus to `path`, as CSV or JSON Lines."""
        mean_rows: list[TableRow] = []
        stimulus_rows: list[TableRow] = []
        for name, values_by_metric in self.values.items():
            for metric, values in values_by_metric.items():
                mean_rows.append((name, metric, None, *map(nan_to_none, self.mean(name, metric))))
                value_by_stimulus = _make_json_dict(self.stimulus_names, values.tolist())
                for stimulus, value in value_by_stimulus.items():
                    stimulus_rows.append((name, metric, stimulus, value, None, None))
        columns = ("model", "metric", "stimulus", *Estimate._fields)
        with closing(TableWriter(Path(path), columns)) as writer:
            writer.add_rows(0, mean_rows + stimulus_rows)
            writer.save_table()

    def _make_json_entry(self, name: str, metric: str) -> dict[str, Any]:
        first_name = next(iter(self.values))
        difference = self.difference(name, first_name, metric)
        return {
            **_make_json_dict(Estimate._fields, self.mean(name, metric)),
            "difference": _make_json_dict(Estimate._fields, difference),
            "by_stimulus": _make_json_dict(self.stimulus_names, self.values[name][metric].tolist()),
        }


def nan_to_none(value: float) -> float | None:
    """Return `value`, or None if it is NaN, which neither JSON nor a table can hold."""
    return None if math.isnan(value) else value


def _make_json_dict(keys: Iterable[str], values: Iterable[float]) -> dict[str, float | None]:
    return dict(zip(keys, map(nan_to_none, values), strict=True))


def _bootstrap_means(values: FloatArray) -> FloatArray:
    """Return the mean of the values that are not NaN, followed by the mean of each resample.

    The seed is fixed, so arrays with equally many values are resampled in pairs.
    """
    valid_values = values[~np.isnan(values)]
    count = len(valid_values)
    if count == 0:
        return np.array([np.nan])
    if count == 1:
        return valid_values
    rng = np.random.default_rng(0)
    means = [np.array([valid_values.mean()])]
    for _ in range(_RESAMPLE_COUNT // _RESAMPLE_BATCH_SIZE):
        indices = rng.integers(count, size=(_RESAMPLE_BATCH_SIZE, count))
        means.append(valid_values[indices].mean(axis=1))
    return np.concatenate(means)


def _summarize_bootstrap(statistics: FloatArray) -> Estimate:
    """Return the estimate from a statistic of the full sample followed by those of resamples."""
    if len(statistics) == 1:
        return Estimate(float(statistics[0]), np.nan, np.nan)
    low, high = np.percentile(statistics[1:], _INTERVAL_PERCENTILES)
    return Estimate(float(statistics[0]), float(low), float(high))
