"""Saliency metrics, as functions of a 2-D map and an (n, 2) array of fixation points.

A point is (x, y) in fractions of the image's width and height, from its top left corner.
"""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from foveate.errors import ImageError

type FloatArray = NDArray[np.floating[Any]]

#: Every map is resampled to this width before it is scored.
SCORING_WIDTH_PIXELS = 160
#: Bounds the size of the map of a very tall stimulus.
_MAX_SCORING_HEIGHT_PIXELS = 20 * SCORING_WIDTH_PIXELS
#: About one degree of visual angle on a desktop screen, as a fraction of the image's width.
FOVEA_SIGMA_FRACTION = 0.03
#: The sigmas of the centre baseline, as a fraction of the width and of the height.
CENTRE_SIGMA_FRACTION = 0.25
#: A map that varies by less than this fraction of its magnitude is constant, up to rounding error.
_CONSTANT_MAP_TOLERANCE = 1e-12
#: The MIT benchmark's guard against the logarithm of 0.
_EPSILON = 2.2204e-16
#: Up to this many points, AUC is faster by counting than by sorting.
_MAX_POINTS_FOR_COUNTING = 16


def compute_scoring_shape(size: tuple[int, int]) -> tuple[int, int]:
    """Return the (rows, columns) at which a stimulus of (width, height) `size` is scored."""
    width, height = size
    row_count = round(SCORING_WIDTH_PIXELS * height / width)
    return min(max(row_count, 1), _MAX_SCORING_HEIGHT_PIXELS), SCORING_WIDTH_PIXELS


def scoring_map(saliency: FloatArray, size: tuple[int, int], blur: float = 0) -> FloatArray:
    """Return a map as float64, resampled to the shape at which it is scored.

    Args:
        saliency: A 2-D map of any resolution that covers the whole stimulus.
        size: The (width, height) of the stimulus, which sets the aspect ratio.
        blur: The sigma of a Gaussian blur, in pixels of the result. 0 means none.
    """
    shape = compute_scoring_shape(size)
    if not np.ptp(saliency):
        return np.full(shape, float(saliency.flat[0]))
    is_shrinking = saliency.shape[1] > SCORING_WIDTH_PIXELS
    interpolation = cv2.INTER_AREA if is_shrinking else cv2.INTER_LINEAR
    resized = cv2.resize(saliency.astype(float), shape[::-1], interpolation=interpolation)
    return np.asarray(cv2.GaussianBlur(resized, (0, 0), blur) if blur else resized, float)


def compute_cell_indices(
    shape: tuple[int, ...], points: FloatArray
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return the row indices and the column indices of `points` on a map of `shape`.

    Raises:
        ImageError: A point is so far outside the map that it is probably in pixels.
    """
    if np.abs(np.subtract(points, 0.5)).max(initial=0) > 1:
        raise ImageError(
            f"Points are fractions of the image, not {np.min(points):g} to {np.max(points):g}; "
            "divide pixels by its width and height"
        )
    size = np.array(shape[::-1])
    columns, rows = np.clip((points * size).astype(np.intp), 0, size - 1).T
    return rows, columns


def sample_map(saliency: FloatArray, points: FloatArray) -> FloatArray:
    """Return the value of `saliency` in the cell of each of `points`, shape (n,)."""
    return saliency[compute_cell_indices(saliency.shape, points)]


def compute_z_scores(saliency: FloatArray) -> FloatArray:
    """Return `saliency` standardized to mean 0 and variance 1. A constant map gives zeros."""
    mean = saliency.mean()
    deviation = saliency.std()
    if deviation <= _CONSTANT_MAP_TOLERANCE * abs(mean):
        return np.zeros_like(saliency)
    return np.asarray((saliency - mean) / deviation)


def normalize_to_density(saliency: FloatArray) -> FloatArray:
    """Return `saliency` scaled to sum to 1, after an offset that removes any negative values."""
    non_negative = saliency - np.minimum(saliency.min(), 0)
    total = non_negative.sum()
    return non_negative / total if total else np.full(saliency.shape, 1 / saliency.size)


def build_fixation_map(
    shape: tuple[int, ...], points: FloatArray, sigma: float = FOVEA_SIGMA_FRACTION
) -> FloatArray:
    """Return a map of `shape` that sums a Gaussian of peak 1 at each of `points`.

    `sigma` is a fraction of the map's width.
    """
    height, width = shape
    # Points that share a cell are counted together, so memory does not grow with their number.
    point_rows, point_columns = compute_cell_indices(shape, points)
    rows, row_indices = np.unique(point_rows, return_inverse=True)
    columns, column_indices = np.unique(point_columns, return_inverse=True)
    counts = np.bincount(
        row_indices * len(columns) + column_indices, minlength=len(rows) * len(columns)
    ).reshape(len(rows), len(columns))
    vertical_kernels = _sample_gaussians(height, rows, sigma * width)
    horizontal_kernels = _sample_gaussians(width, columns, sigma * width)
    # The Gaussian is separable: (height, rows) @ (rows, columns) @ (columns, width).
    return np.asarray(vertical_kernels.T @ (counts @ horizontal_kernels))


def build_centre_map(shape: tuple[int, ...], sigma: float = CENTRE_SIGMA_FRACTION) -> FloatArray:
    """Return the centre baseline: a Gaussian on a map of `shape`, `sigma` of each side wide."""
    # The model's centre prior is symmetric only up to rounding, which would break AUC's ties.
    vertical, horizontal = (
        _sample_gaussians(side, np.array([(side - 1) / 2]), sigma * side) for side in shape
    )
    return np.outer(vertical, horizontal)


def nss(saliency: FloatArray, points: FloatArray) -> float:
    """Return normalized scanpath saliency: the mean z-score of `saliency` at `points`.

    Chance is 0.

    Examples:
        >>> import numpy as np
        >>> left_half = np.array([[1.0, 1.0, 0.0, 0.0]] * 4)
        >>> round(nss(left_half, np.array([(0.1, 0.5)])), 3)
        1.0
    """
    return float(sample_map(compute_z_scores(saliency), points).mean())


def auc(
    saliency: FloatArray, points: FloatArray, negative_points: FloatArray | None = None
) -> float:
    """Return the probability that `saliency` is higher at one of `points` than at a random cell.

    A tie counts half, so chance is 0.5. If `negative_points`, fixations on other stimuli, replace
    the random cells, the result is the shuffled AUC.
    """
    if negative_points is None:
        negatives = saliency.ravel()
    else:
        negatives = sample_map(saliency, negative_points)
    positives = sample_map(saliency, points)
    if len(positives) <= _MAX_POINTS_FOR_COUNTING:
        less_counts = np.array([np.count_nonzero(negatives < value) for value in positives])
        less_equal_counts = np.array([np.count_nonzero(negatives <= value) for value in positives])
    else:
        negatives = np.sort(negatives)
        less_counts = negatives.searchsorted(positives, "left")
        less_equal_counts = negatives.searchsorted(positives, "right")
    # The Mann-Whitney statistic: P(negative < positive) + P(negative == positive) / 2.
    return float((less_counts + less_equal_counts).mean() / (2 * negatives.size))


def compute_correlation(first_map: FloatArray, second_map: FloatArray) -> float:
    """Return Pearson's correlation of `first_map` and `second_map`; 0 if either is constant."""
    return float((compute_z_scores(first_map) * compute_z_scores(second_map)).mean())


def cc(saliency: FloatArray, points: FloatArray, sigma: float = FOVEA_SIGMA_FRACTION) -> float:
    """Return Pearson's correlation of `saliency` with `points` blurred by `sigma` of its width."""
    return compute_correlation(saliency, build_fixation_map(saliency.shape, points, sigma))


def compute_kl_divergence(saliency: FloatArray, fixation_map: FloatArray) -> float:
    """Return KL(`fixation_map` || `saliency`) in nats, with both as densities. Lower is better."""
    predicted = normalize_to_density(saliency)
    observed = normalize_to_density(fixation_map)
    return float((observed * np.log(_EPSILON + observed / (predicted + _EPSILON))).sum())


def compute_similarity(saliency: FloatArray, fixation_map: FloatArray) -> float:
    """Return SIM, from 0 to 1: the intersection of `saliency` and `fixation_map` as densities."""
    predicted = normalize_to_density(saliency)
    observed = normalize_to_density(fixation_map)
    return float(np.minimum(predicted, observed).sum())


def compute_information_gain(
    saliency: FloatArray, points: FloatArray, baseline: FloatArray | None = None
) -> float:
    """Return the bits per fixation by which `saliency` predicts `points` better than `baseline`.

    Both maps are normalized to densities. The default baseline is `build_centre_map`.
    """
    if baseline is None:
        baseline = build_centre_map(saliency.shape)
    likelihoods = sample_map(normalize_to_density(saliency), points) + _EPSILON
    baseline_likelihoods = sample_map(normalize_to_density(baseline), points) + _EPSILON
    return float(np.log2(likelihoods / baseline_likelihoods).mean())


def compute_chance_adjusted_score(saliency: FloatArray, points: FloatArray) -> float:
    """Return the score s of [N] 4 (see docs/papers.md), with `saliency` scaled to span 0 to 1.

    It is the mean saliency at `points` minus that at random points, which is the map's mean.
    """
    value_range = np.ptp(saliency)
    if value_range <= _CONSTANT_MAP_TOLERANCE * abs(saliency.flat[0]):
        return 0.0
    return float((sample_map(saliency, points).mean() - saliency.mean()) / value_range)


def _sample_gaussians(length: int, centres: NDArray[Any], sigma: float) -> FloatArray:
    """Return a 1-D Gaussian for each of `centres`, shape (len(centres), length). All in cells."""
    return np.asarray(np.exp(-0.5 * ((np.arange(length) - centres[:, None]) / sigma) ** 2))
