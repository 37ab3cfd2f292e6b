"""Fit the likeness cue's classifier, and the verifier's model of the network, to statistics."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from foveate.adaptation.appearance_statistics import AppearanceStatistics, get_stage_names
from foveate.adaptation.box_regression import average_box_statistic
from foveate.kernels.grid import Float32Array, Float64Array
from foveate.model.cues.likeness.classifier import AppearanceClassifier
from foveate.model.cues.likeness.features import COLOUR_BIN_COUNTS
from foveate.model.cues.likeness.verifier import StageModel

# The colour table is target / (target + ratio * background + epsilon), of normalized histograms.
_COLOUR_BACKGROUND_RATIO = 40
_COLOUR_EPSILON = 1e-3
# The ridge penalties of the discriminants, as multiples of each channel's regularized variance.
_TEXTURE_RIDGE = 0.1
_STAGE_RIDGE = 1.0
# A variance is regularized by adding this fraction of the mean variance, and this constant.
_MEAN_VARIANCE_FRACTION = 0.05
_VARIANCE_EPSILON = 1e-3


def fit_classifier(statistics: AppearanceStatistics) -> AppearanceClassifier | None:
    """Fit the colour table and the Fisher discriminants to `statistics`.

    Returns None if there has been no positive mark.
    """
    if not statistics or not statistics["colour_marked"].any():
        return None
    target_histogram = statistics["colour_marked"]
    target_density = smooth_histogram(target_histogram)
    background_density = smooth_histogram(statistics["colour_scene"])
    colour_table = target_density / (
        target_density + _COLOUR_BACKGROUND_RATIO * background_density + _COLOUR_EPSILON
    )
    # Scale the table so that its mean over the target is 1.
    colour_table *= target_histogram.sum() / (colour_table @ target_histogram)

    target_size = np.zeros(2)
    size_sums = statistics.get("box_size", statistics.get("hill_size"))
    if size_sums is not None:
        target_size = np.exp(size_sums[:2] / size_sums[2], dtype=float)
    box_regressor = None
    if "box_regressor" in statistics:
        box_regressor = average_box_statistic(statistics["box_regressor"])
    return AppearanceClassifier(
        colour_table=colour_table.astype(np.float32),
        texture_weights=_fit_discriminants(statistics, ["texture"], _TEXTURE_RIDGE)[0],
        stage_weights=_fit_discriminants(statistics, get_stage_names(statistics), _STAGE_RIDGE),
        target_size=target_size,
        has_box_marks="box_size" in statistics,
        box_regressor=box_regressor,
    )


def fit_stage_model(statistics: AppearanceStatistics) -> StageModel | None:
    """Return the verifier's model of the network's stages, or None if `statistics` lacks them."""
    stages = [
        _estimate_distribution(statistics, name, _STAGE_RIDGE)
        for name in get_stage_names(statistics)
    ]
    if not stages:
        return None
    background_mean = np.concatenate([stage.background_mean for stage in stages], dtype=np.float32)
    whitening = np.zeros((len(background_mean), len(background_mean)), np.float32)
    start = 0
    for stage in stages:
        block = slice(start, start + len(stage.covariance))
        whitening[block, block] = np.linalg.inv(np.linalg.cholesky(stage.covariance))
        start = block.stop
    direction = whitening @ np.concatenate([stage.mean_difference for stage in stages])
    direction /= np.linalg.norm(direction) or 1
    return StageModel(background_mean, whitening, direction.astype(np.float32))


class _FeatureDistribution(NamedTuple):
    """The background's mean and regularized covariance, and the target's offset from that mean."""

    background_mean: Float64Array
    covariance: Float64Array
    mean_difference: Float64Array


def _estimate_distribution(
    statistics: AppearanceStatistics, name: str, ridge: float
) -> _FeatureDistribution:
    """Return the distribution of the feature set `name`, with `ridge` on its variances."""
    target_sum = statistics[f"{name}_marked"].astype(float)
    background_sums = statistics[f"{name}_scene"]
    upper_triangle = background_sums / background_sums[-1]
    upper_indices = np.triu_indices(len(target_sum))
    moments = np.empty((len(target_sum), len(target_sum)))
    moments[upper_indices] = upper_triangle
    moments.T[upper_indices] = upper_triangle

    background_mean = moments[-1, :-1]
    covariance = moments[:-1, :-1] - np.outer(background_mean, background_mean)
    variances = np.diag(covariance)
    variances = variances + _MEAN_VARIANCE_FRACTION * variances.mean() + _VARIANCE_EPSILON
    mean_difference = target_sum[:-1] / target_sum[-1] - background_mean
    return _FeatureDistribution(
        background_mean, covariance + np.diag(ridge * variances), mean_difference
    )


def _fit_discriminants(
    statistics: AppearanceStatistics, names: Sequence[str], ridge: float
) -> list[Float32Array]:
    """Fit a ridge-regularized Fisher discriminant to each feature set in `names`.

    Each weight vector ends with its bias. The sum of the discriminants' outputs has mean 0 on the
    background and mean 1 on the target.
    """
    discriminants = []
    target_response = 0.0
    for name in names:
        background_mean, covariance, mean_difference = _estimate_distribution(
            statistics, name, ridge
        )
        weights = np.linalg.solve(covariance, mean_difference)
        discriminants.append(np.append(weights, -weights @ background_mean))
        target_response += float(weights @ mean_difference)
    # A mark on a uniform image gives a response near 0, which must not be amplified.
    divisor = max(target_response, 1)
    return [(discriminant / divisor).astype(np.float32) for discriminant in discriminants]


def smooth_histogram(histogram: Float32Array) -> Float64Array:
    """Normalize a flat colour `histogram`, and blur it with a Gaussian along each colour axis."""
    density = histogram.reshape(COLOUR_BIN_COUNTS) / histogram.sum()
    # Each product consumes the first axis and appends it, so three restore the order.
    for bin_count in COLOUR_BIN_COUNTS:
        bin_distances = np.subtract.outer(np.arange(bin_count), np.arange(bin_count))
        blur_matrix = np.exp(-(bin_distances**2))
        density = np.tensordot(
            density, blur_matrix / blur_matrix.sum(axis=1, keepdims=True), (0, 0)
        )
    return np.ravel(density)
