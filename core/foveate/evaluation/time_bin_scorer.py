"""Computing all metrics against the fixations of one time bin, and averaging them.

A time bin is normally the duration of one frame (see `gaze/time_bins.py`).
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from foveate.evaluation import metrics
from foveate.evaluation.gaze.fixations import Fixations
from foveate.evaluation.metrics import FloatArray
from foveate.evaluation.scores import FIRST_FIXATION_COUNTS, METRICS

#: The centre baseline's weight in the other viewers' density. Without it, a fixation far from all
#: others would have probability 0.
_CENTRE_WEIGHT = 0.1


class MetricAverager:
    """A weighted running mean of each of METRICS, which skips NaN scores."""

    def __init__(self) -> None:
        self._weighted_sums = np.zeros(len(METRICS))
        self._total_weights = np.zeros(len(METRICS))

    def add_scores(self, scores: FloatArray, weight: float | FloatArray) -> None:
        """Add `scores`, in the order of METRICS, with one `weight` for all or one for each."""
        self._weighted_sums += weight * np.nan_to_num(scores)
        self._total_weights += np.where(np.isnan(scores), 0, weight)

    def compute_means(self) -> FloatArray:
        """Return the mean of each metric, or NaN if it had no score."""
        return self._weighted_sums / np.where(self._total_weights, self._total_weights, np.nan)


@dataclass(frozen=True)
class TimeBinScorer:
    """Scores any number of maps against the fixations that are active in one time bin."""

    fixations: Fixations
    #: The baseline of the information gain, at the scoring shape.
    centre_map: FloatArray
    #: Shape (n, 2): fixations on other stimuli, the negatives of the shuffled AUC.
    shuffled_points: FloatArray

    def compute_scores(self, saliency: FloatArray) -> FloatArray:
        """Return the scores of `saliency` in the order of METRICS, with NaN where undefined."""
        if saliency.shape != self.centre_map.shape:  # A user's predictor may use any shape.
            centre_map = metrics.build_centre_map(saliency.shape)
            return replace(self, centre_map=centre_map).compute_scores(saliency)
        scores = self._compute_location_scores(saliency, self.fixations)
        scores["cc"] = metrics.compute_correlation(saliency, self._fixation_map)
        scores["kl"] = metrics.compute_kl_divergence(saliency, self._fixation_map)
        scores["sim"] = metrics.compute_similarity(saliency, self._fixation_map)
        return _to_metric_vector(scores)

    def compute_ceiling_scores(self) -> FloatArray:
        """Return the scores of each viewer on the other viewers' map, averaged over fixations.

        CC, KL and SIM are NaN: they compare with the whole group, so no viewer can be held out.
        All scores are NaN if there is only one viewer.
        """
        viewer_indices = self.fixations.compute_viewer_indices()
        if not viewer_indices.any():
            return np.full(len(METRICS), np.nan)
        centre_density = metrics.normalize_to_density(self.centre_map)
        averager = MetricAverager()
        for viewer_index in range(viewer_indices.max() + 1):
            held_out = self.fixations[viewer_indices == viewer_index]
            other_points = self.fixations.points[viewer_indices != viewer_index]
            other_map = metrics.build_fixation_map(centre_density.shape, other_points)
            other_density = metrics.normalize_to_density(other_map)
            density = (1 - _CENTRE_WEIGHT) * other_density + _CENTRE_WEIGHT * centre_density
            fixation_counts = dict.fromkeys(METRICS, float(len(held_out)))
            for metric, first_count in FIRST_FIXATION_COUNTS.items():
                fixation_counts[metric] = float((held_out.ordinals < first_count).sum())
            scores = self._compute_location_scores(density, held_out)
            averager.add_scores(_to_metric_vector(scores), _to_metric_vector(fixation_counts))
        return averager.compute_means()

    @cached_property
    def _fixation_map(self) -> FloatArray:
        return metrics.build_fixation_map(self.centre_map.shape, self.fixations.points)

    def _compute_location_scores(
        self, saliency: FloatArray, fixations: Fixations
    ) -> dict[str, float]:
        """Return the metrics that sample `saliency` at `fixations`, omitting undefined ones."""
        points = fixations.points
        scores = {
            "nss": metrics.nss(saliency, points),
            "auc": metrics.auc(saliency, points),
            "ig": metrics.compute_information_gain(saliency, points, self.centre_map),
            "s": metrics.compute_chance_adjusted_score(saliency, points),
        }
        if len(self.shuffled_points):
            scores["sauc"] = metrics.auc(saliency, points, self.shuffled_points)
        for metric, first_count in FIRST_FIXATION_COUNTS.items():
            first_points = points[fixations.ordinals < first_count]
            if len(first_points):
                scores[metric] = metrics.compute_chance_adjusted_score(saliency, first_points)
        return scores


def _to_metric_vector(value_by_metric: dict[str, float]) -> FloatArray:
    """Return the values in the order of METRICS, with NaN for a missing one."""
    return np.array([value_by_metric.get(metric, np.nan) for metric in METRICS])
