"""The likeness cue, which `Attention.teach` enables."""

from collections.abc import Sequence

import cv2
import numpy as np

from foveate.kernels.grid import Float32Array, Grid
from foveate.model.cues.base import Cue, Feature
from foveate.model.cues.likeness.classifier import AppearanceClassifier, compute_equivalent_side
from foveate.model.cues.likeness.features import AppearanceFeatures, extract_appearance_features
from foveate.model.cues.likeness.verifier import TargetVerifier
from foveate.model.exclusion import downsample_mask
from foveate.model.features import FeaturePyramids
from foveate.model.inputs import FrameInput, PreprocessedFrame
from foveate.model.postprocessing import compute_centre_prior

# The map is clipped here. Likeness is about 1 on the target.
_MAX_LIKENESS = 2.0
# The lower limit of the centre prior (0..1) where it is a divisor.
_MIN_CENTRE_PRIOR = 0.01


class Likeness(Cue):
    """Similarity to the taught target, as the classifier of `verifier` scores it.

    Without one, the map is 0.
    """

    name = "likeness"
    rgb = (200, 90, 255)
    description = "looks like what you taught"
    features = (Feature("looks"),)
    is_multiscale = False
    uses_history = True
    is_top_down = True

    def __init__(self, verifier: TargetVerifier | None = None) -> None:
        self.verifier = verifier
        self.classifier = verifier.classifier if verifier else None
        if self.classifier is not None:
            self.target_radius = compute_equivalent_side(self.classifier.target_size) / 2

    def extract_features(self, frame_input: FrameInput, grid: Grid) -> Float32Array:
        """Return the likeness of `frame_input`, at `grid.map_size`."""
        if self.classifier is None:
            return np.zeros(grid.map_size[::-1], np.float32)
        return compute_likeness_map(self.classifier, extract_appearance_features(frame_input), grid)

    def aggregate_history(self, history: Sequence[Float32Array]) -> Float32Array:
        """Return the mean of the newer half of `history`. All of it would lag a fast target."""
        return super().aggregate_history(history[len(history) // 2 :])

    def compute_scale_maps(
        self, feature_pyramids: FeaturePyramids, frame: PreprocessedFrame, scale_maps: Float32Array
    ) -> None:
        """Write the squared likeness of `frame` to `scale_maps`, masked by `feature_pyramids`."""
        # Squaring lets the other cues outweigh a poor match.
        values = np.square(frame.cue_maps.get(self.name, np.float32(0)))
        settings = feature_pyramids.settings
        if settings.centre_prior:
            # Cancel half of the prior's exponent, so that a target in a corner is still detected.
            map_shape = feature_pyramids.grid.map_size[::-1]
            prior = compute_centre_prior(map_shape, settings.centre_spread, settings.centre_floor)
            values = values / np.sqrt(np.maximum(prior, _MIN_CENTRE_PRIOR))
        feature_pyramids.write_single_scale_map(values, scale_maps)


def compute_likeness_map(
    classifier: AppearanceClassifier, features: AppearanceFeatures, grid: Grid
) -> Float32Array:
    """Return the likeness of `features` under `classifier`, at `grid.map_size`."""
    likeness = cv2.resize(classifier.compute_likeness_map(features), grid.map_size)
    return np.asarray(np.minimum(likeness, _MAX_LIKENESS), np.float32)


def find_verifier(cues: Sequence[Cue]) -> TargetVerifier | None:
    """Return the verifier of the likeness cue among `cues`, or None if that is off or untaught."""
    for cue in cues:
        # This runs for every frame, and `isinstance` of an abstract class is slow.
        if cue.is_top_down and isinstance(cue, Likeness):
            return cue.verifier
    return None


def get_visible_likeness(frame: PreprocessedFrame) -> Float32Array:
    """Return the likeness map of `frame`, with 0 in its ignored areas."""
    likeness_map = frame.cue_maps[Likeness.name]
    if frame.ignored_mask is None:
        return likeness_map
    return likeness_map * ~downsample_mask(frame.ignored_mask)
