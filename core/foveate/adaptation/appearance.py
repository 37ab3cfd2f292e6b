"""Measure marked frames, and add them to the sums that `appearance_statistics` describes."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike

from foveate.adaptation.appearance_fit import fit_classifier
from foveate.adaptation.appearance_statistics import (
    COLOUR_BIN_COUNT,
    AppearanceStatistics,
    add_statistics,
)
from foveate.adaptation.marks import ValidatedMark
from foveate.kernels.grid import Float32Array, Float64Array
from foveate.model.cues.likeness.classifier import (
    MARK_SIGMA_BOX_FRACTION,
    MARK_SIGMA_CELLS,
    AppearanceClassifier,
    compute_equivalent_side,
    estimate_blob_box,
    find_peak,
)
from foveate.model.cues.likeness.descriptor import STAGE_BLUR_CELLS
from foveate.model.cues.likeness.features import (
    TEXTURE_BAND_COUNT,
    AppearanceFeatures,
    compute_colour_bins,
    compute_texture_bands,
    pool_texture_maps,
)

# The weight of a negative mark in the background, where one full frame has weight 1.
_NEGATIVE_MARK_WEIGHT = 0.5
# The maximum number of times that one frame is added while the classifier misses its marks.
_MAX_REPETITIONS = 4
# A peak this close to a mark hits it. The unit is the frame's equivalent side.
_HIT_RADIUS = 0.04


class MarkedFeatures(NamedTuple):
    """One taught frame.

    Attributes:
        features: Its appearance features.
        marks: Its new marks.
        earlier_marks: The marks that were taught on the same image before, or None if the image
            is new. Only a new image is added to the background.
    """

    features: AppearanceFeatures
    marks: Sequence[ValidatedMark]
    earlier_marks: Sequence[ValidatedMark] | None

    @property
    def background_weight(self) -> float:
        """The weight of the full frame in the background."""
        return 1.0 if self.earlier_marks is None else 0.0


def accumulate_statistics(
    statistics: AppearanceStatistics, examples: Sequence[MarkedFeatures]
) -> AppearanceStatistics:
    """Add marked frames to the statistics.

    As in boosting, a frame is added again if the fitted classifier's peak misses its marks.

    Args:
        statistics: The sums so far, which may be empty. They are not modified.
        examples: The new frames.

    Returns:
        The new sums.
    """
    pending = [(example, _measure_frame(example)) for example in examples]
    for _ in range(_MAX_REPETITIONS):
        for _example, frame_statistics in pending:
            statistics = add_statistics(statistics, frame_statistics)
        classifier = fit_classifier(statistics)
        if classifier is None:
            return statistics
        pending = [entry for entry in pending if _peak_misses_marks(classifier, entry[0])]
        if not pending:
            break
    assert classifier is not None
    for features, marks, _ in examples:
        for mark in marks:
            if mark.is_positive:
                size_statistics = _measure_target_size(classifier, features, mark)
                statistics = add_statistics(statistics, size_statistics)
    return statistics


def _peak_misses_marks(classifier: AppearanceClassifier, example: MarkedFeatures) -> bool:
    """Return whether `example` has a new positive mark, and its peak is on no positive mark."""
    features, marks, earlier_marks = example
    if not any(mark.is_positive for mark in marks):
        return False
    _, *peak = find_peak(classifier.compute_score_map(features), features.frame_size)
    hit_radius = _HIT_RADIUS * compute_equivalent_side(features.frame_size)
    for mark in (*marks, *(earlier_marks or ())):
        max_offset = np.maximum(np.divide(mark.size or 0, 2), hit_radius)
        if mark.is_positive and np.all(abs(np.subtract(peak, mark.position)) <= max_offset):
            return False
    return True


def _measure_target_size(
    classifier: AppearanceClassifier, features: AppearanceFeatures, mark: ValidatedMark
) -> AppearanceStatistics:
    """Return the size statistic of `mark`: from its box, or else from the score map's blob."""
    if mark.size:
        key = "box_size"
        size = mark.size
    else:
        key = "hill_size"
        score_map = classifier.compute_score_map(features)
        blob = estimate_blob_box(score_map, features.frame_size, mark.x, mark.y)
        size = (blob.width, blob.height)
    log_size = np.log(np.divide(size, compute_equivalent_side(features.frame_size)))
    return {key: np.append(log_size, 1).astype(np.float32)}


def _measure_frame(example: MarkedFeatures) -> AppearanceStatistics:
    """Return the colour, texture and network statistics of `example`."""
    return _measure_colours(example) | _measure_texture(example) | _measure_stages(example)


def _measure_colours(example: MarkedFeatures) -> AppearanceStatistics:
    features, marks, _ = example
    bins = compute_colour_bins(features.opponent_planes).ravel()
    cell_weight = example.background_weight / len(bins)
    background_histogram = np.bincount(bins, minlength=COLOUR_BIN_COUNT) * cell_weight
    target_histogram = np.zeros(COLOUR_BIN_COUNT)
    _, grid_height, grid_width = features.opponent_planes.shape
    cell_centres = _compute_cell_centres((grid_width, grid_height), features.frame_size)
    for mark in marks:
        sample_weights = _compute_sample_weights(features, mark, cell_centres)
        mark_histogram = np.bincount(bins, sample_weights, COLOUR_BIN_COUNT)
        if mark.is_positive:
            target_histogram += mark_histogram
        else:
            background_histogram += _NEGATIVE_MARK_WEIGHT * mark_histogram
    return {
        "colour_scene": background_histogram.astype(np.float32),
        "colour_marked": target_histogram.astype(np.float32),
    }


def _measure_texture(example: MarkedFeatures) -> AppearanceStatistics:
    features, marks, _ = example
    channel_blocks = []
    for level, bands in enumerate(compute_texture_bands(features.opponent_planes)):
        band_image = cv2.merge(list(bands))
        for pooled_bands in pool_texture_maps(band_image, band_image, level, features.map_size):
            channel_blocks.append(pooled_bands.reshape(-1, TEXTURE_BAND_COUNT).T)
    cell_centres = _compute_cell_centres(features.map_size, features.frame_size)
    sample_weights = [_compute_sample_weights(features, mark, cell_centres) for mark in marks]
    return _compute_moments("texture", np.vstack(channel_blocks), example, sample_weights)


def _measure_stages(example: MarkedFeatures) -> AppearanceStatistics:
    features, marks, _ = example
    statistics: AppearanceStatistics = {}
    for index, stage in enumerate(features.stages):
        blur_sigmas = np.multiply(stage.spacing, STAGE_BLUR_CELLS)
        cell_centres = stage.compute_cell_coordinates()
        sample_weights = [
            _compute_sample_weights(features, mark, cell_centres, blur_sigmas) for mark in marks
        ]
        channels = stage.values.reshape(len(stage.values), -1)
        statistics |= _compute_moments(f"stage{index}", channels, example, sample_weights)
    return statistics


def _compute_cell_centres(
    grid_size: tuple[int, int], frame_size: tuple[int, int]
) -> list[Float64Array]:
    """Return the x of each column and the y of each row of a grid, in frame pixels."""
    return [
        (np.arange(cell_count) + 0.5) * pixel_count / cell_count - 0.5
        for cell_count, pixel_count in zip(grid_size, frame_size, strict=True)
    ]


def _compute_sample_weights(
    features: AppearanceFeatures,
    mark: ValidatedMark,
    cell_centres: Sequence[Float64Array],
    blur_sigmas: ArrayLike = 0,
) -> Float32Array:
    """Return a Gaussian around `mark` as a flat array of one weight per cell, with sum 1.

    `cell_centres` has the x of each column and the y of each row, and `blur_sigmas` widens the
    Gaussian in x and y. Both are in frame pixels.
    """
    cell_size = np.divide(features.frame_size, features.map_size)
    mark_sigmas = np.maximum(
        MARK_SIGMA_CELLS * cell_size, np.multiply(mark.size or 0, MARK_SIGMA_BOX_FRACTION)
    )
    sigma_x, sigma_y = np.hypot(mark_sigmas, blur_sigmas)
    centres_x, centres_y = cell_centres
    weights_x = np.exp(-0.5 * ((centres_x - mark.x) / sigma_x) ** 2)
    weights_y = np.exp(-0.5 * ((centres_y - mark.y) / sigma_y) ** 2)
    weights = np.outer(weights_y / weights_y.sum(), weights_x / weights_x.sum())
    return weights.astype(np.float32).ravel()


def _compute_moments(
    name: str,
    channels: Float32Array,
    example: MarkedFeatures,
    sample_weights: Sequence[Float32Array],
) -> AppearanceStatistics:
    """Return the background and target statistics of the feature set `name`.

    `channels` has shape (channels, cells). `sample_weights` has the weight per cell of each mark of
    `example`.
    """
    channels = np.vstack([channels, np.ones_like(channels[:1])])
    background_moments = channels @ channels.T * (example.background_weight / channels.shape[1])
    target_sum = np.zeros(len(channels), np.float32)
    for mark, weights in zip(example.marks, sample_weights, strict=True):
        sample = channels @ weights
        if mark.is_positive:
            target_sum += sample
        else:
            background_moments += _NEGATIVE_MARK_WEIGHT * np.outer(sample, sample)
    upper_triangle = background_moments[np.triu_indices(len(background_moments))]
    return {f"{name}_scene": upper_triangle, f"{name}_marked": target_sum}
