"""The classifier that scores appearance features, and the peak and blob of its score map."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from foveate.kernels.grid import Float32Array, Float64Array
from foveate.model.cues.likeness.descriptor import STAGE_CHANNEL_COUNTS
from foveate.model.cues.likeness.features import (
    TEXTURE_BAND_COUNT,
    TEXTURE_LEVEL_COUNT,
    AppearanceFeatures,
    FloatMap,
    compute_colour_bins,
    compute_texture_bands,
    halve_plane,
    pool_texture_maps,
)
from foveate.model.window import Window

#: A mark samples features under a Gaussian whose sigma is the larger of these two.
MARK_SIGMA_CELLS = 0.8
MARK_SIGMA_BOX_FRACTION = 0.15

# The scores are multiplied. These floors keep any one of them from cancelling the others.
_MIN_DISCRIMINANT_SCORE = 0.02
_COLOUR_SCORE_OFFSET = 0.03
# Smooths the colour score, which is noisy because each cell is looked up alone.
_COLOUR_SIGMA_CELLS = 0.7
# The exponent of the colour and texture score, when the network's score multiplies it.
_LOW_LEVEL_SCORE_EXPONENT = 0.75

# The smoothing sigma as a fraction of the target's size, so that a large target gives one peak.
_SMOOTHING_FRACTION = 0.06
_MIN_SMOOTHING_SIGMA_CELLS = 0.1
# Compensates for smoothing, and for new images that score lower than the training images.
_LIKENESS_GAIN = 1.4

# Bounds that only a corrupt profile exceeds. The size is a multiple of sqrt(frame area).
_MAX_VALID_WEIGHT = 1e6
_MAX_VALID_TARGET_SIZE = 100

# Blob thresholds, as fractions of the value at the seed point. The final threshold is the reference
# for a blob of the reference side, and varies as a power of the side between the two limits.
_INITIAL_BLOB_THRESHOLD = 0.35
_REFERENCE_BLOB_THRESHOLD = 0.3
_REFERENCE_BLOB_SIDE_CELLS = 5
_BLOB_THRESHOLD_EXPONENT = 1.5
_MIN_BLOB_THRESHOLD = 0.05
_MAX_BLOB_THRESHOLD = 0.5


class BoxRegressor(NamedTuple):
    """What box marks teach to `box.estimate_target_box`.

    Attributes:
        weights: The target's own regressor, of `box.TARGET_REGRESSOR_SHAPE`.
        reference_inputs: The mean input of the generic regressor on the marked boxes.
    """

    weights: Float32Array
    reference_inputs: Float32Array


@dataclass(frozen=True)
class AppearanceClassifier:
    """A colour lookup table and linear discriminants. Each weight vector ends with its bias.

    Attributes:
        colour_table: The score of each colour bin.
        texture_weights: The discriminant over the pooled texture bands.
        stage_weights: One discriminant per network stage, or none if trained without the network.
        target_size: The target's (width, height) as fractions of sqrt(frame area), or zeros if it
            has not been measured.
        has_box_marks: Whether `target_size` is that of box marks, and not of the score map's blob.
        box_regressor: None unless box marks were taught into a profile of format 3.
    """

    colour_table: Float32Array
    texture_weights: Float32Array
    stage_weights: list[Float32Array]
    target_size: Float64Array
    has_box_marks: bool
    box_regressor: BoxRegressor | None

    def is_valid(self) -> bool:
        """Return whether all values are finite and plausible. A corrupt profile's may not be."""
        arrays = [self.colour_table, self.texture_weights, *self.stage_weights]
        if self.box_regressor is not None:
            arrays.extend(self.box_regressor)
        is_bounded = all(np.abs(array).max() < _MAX_VALID_WEIGHT for array in arrays)
        return bool(
            is_bounded
            and self.colour_table.min() >= 0
            and self.target_size.max() < _MAX_VALID_TARGET_SIZE
            and len(self.stage_weights) in (0, len(STAGE_CHANNEL_COUNTS))
        )

    def compute_score_map(self, features: AppearanceFeatures) -> FloatMap:
        """Return the unsmoothed score of each map cell of `features`; about 0.7 on the target."""
        colour_bins = compute_colour_bins(features.opponent_planes)
        colour_scores = halve_plane(self.colour_table.take(colour_bins))
        colour_scores = cv2.GaussianBlur(colour_scores, (3, 3), _COLOUR_SIGMA_CELLS)
        scores = np.maximum(self._score_texture(features), _MIN_DISCRIMINANT_SCORE)
        scores *= np.sqrt(colour_scores + _COLOUR_SCORE_OFFSET)
        if self.stage_weights and features.stages:
            stage_scores = np.maximum(self._score_stages(features), _MIN_DISCRIMINANT_SCORE)
            scores = scores**_LOW_LEVEL_SCORE_EXPONENT * np.sqrt(stage_scores)
        return scores

    def compute_likeness_map(self, features: AppearanceFeatures) -> FloatMap:
        """Return the smoothed score of each map cell of `features`; about 1 on the target."""
        target_side = compute_equivalent_side(self.target_size)
        map_side = compute_equivalent_side(features.map_size)
        sigma = max(_SMOOTHING_FRACTION * target_side * map_side, _MIN_SMOOTHING_SIGMA_CELLS)
        scores = _LIKENESS_GAIN * self.compute_score_map(features)
        return cv2.GaussianBlur(scores, (0, 0), sigma, borderType=cv2.BORDER_REPLICATE)

    def get_prior_window(self, frame_size: tuple[int, int], x: float, y: float) -> Window:
        """Return a window of the target's size at (`x`, `y`), in a frame of `frame_size` pixels."""
        window = Window(x, y, *self.target_size.tolist())
        return window.scale(compute_equivalent_side(frame_size), min_side=1)

    def _score_texture(self, features: AppearanceFeatures) -> FloatMap:
        """Apply the texture discriminant.

        Pooling is linear, so the bands are weighted first, and only two maps per level are pooled.
        """
        bias = self.texture_weights[-1]
        weights = self.texture_weights[:-1].reshape(TEXTURE_LEVEL_COUNT, 2, TEXTURE_BAND_COUNT)
        scores = np.full(features.map_size[::-1], bias)
        for level, bands in enumerate(compute_texture_bands(features.opponent_planes)):
            responses = weights[level] @ bands.reshape(TEXTURE_BAND_COUNT, -1)
            narrow_input, wide_input = responses.reshape(2, *bands.shape[1:])
            for pooled in pool_texture_maps(narrow_input, wide_input, level, features.map_size):
                scores += pooled
        return scores

    def _score_stages(self, features: AppearanceFeatures) -> FloatMap:
        """Apply each stage's discriminant, and sum the responses at the score map's size."""
        scores = np.zeros(features.map_size[::-1], np.float32)
        cell_size = np.divide(features.frame_size, features.map_size)
        for weights, stage in zip(self.stage_weights, features.stages, strict=True):
            channel_count, row_count, column_count = stage.values.shape
            response = weights[:-1] @ stage.values.reshape(channel_count, -1) + weights[-1]
            scale = stage.spacing / cell_size
            translation = np.add(stage.origin, 0.5) / cell_size - 0.5
            scores += cv2.warpAffine(
                response.reshape(row_count, column_count),
                np.column_stack([np.diag(scale), translation]),
                features.map_size,
                borderMode=cv2.BORDER_REPLICATE,
            )
        return scores


def compute_equivalent_side(size: tuple[float, float] | Float64Array) -> float:
    """Return the side of a square with the same area as `size`, which is (width, height)."""
    return math.sqrt(size[0] * size[1])


def find_peak(score_map: FloatMap, frame_size: tuple[int, int]) -> tuple[float, float, float]:
    """Return the maximum of `score_map`, and its x and y in pixels of a frame of `frame_size`."""
    _, maximum, _, (column, row) = cv2.minMaxLoc(score_map)
    x = (column + 0.5) * frame_size[0] / score_map.shape[1] - 0.5
    y = (row + 0.5) * frame_size[1] / score_map.shape[0] - 0.5
    return maximum, x, y


def estimate_blob_box(
    score_map: FloatMap, frame_size: tuple[int, int], x: float, y: float
) -> Window:
    """Return the bounding box of the blob of `score_map` at (`x`, `y`).

    All of these are in pixels of a frame whose (width, height) is `frame_size`.

    A small target's blob is blurred beyond its outline, and a large target's blob covers only its
    most distinctive region. So the threshold is lower for a wider blob.
    """
    row_count, column_count = score_map.shape
    cell_width = frame_size[0] / column_count
    cell_height = frame_size[1] / row_count
    column = min(max(int((x + 0.5) / cell_width), 0), column_count - 1)
    row = min(max(int((y + 0.5) / cell_height), 0), row_count - 1)

    def find_bounding_box(threshold_fraction: float) -> Sequence[int]:
        """Return the (left, top, width, height) in cells of the blob above `threshold_fraction`."""
        mask = (score_map >= threshold_fraction * score_map[row, column]).view(np.uint8)
        _, _, _, rectangle = cv2.floodFill(mask, None, (column, row), (2,), flags=8)
        return tuple(rectangle)

    _, _, width, height = find_bounding_box(_INITIAL_BLOB_THRESHOLD)
    side_ratio = _REFERENCE_BLOB_SIDE_CELLS / compute_equivalent_side((width, height))
    threshold = _REFERENCE_BLOB_THRESHOLD * side_ratio**_BLOB_THRESHOLD_EXPONENT
    threshold = min(max(threshold, _MIN_BLOB_THRESHOLD), _MAX_BLOB_THRESHOLD)
    left, top, width, height = find_bounding_box(threshold)
    return Window.from_box(
        left * cell_width, top * cell_height, width * cell_width, height * cell_height
    )
