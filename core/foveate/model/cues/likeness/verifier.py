"""Decide whether the peak of the likeness map is the taught target.

The classifier only ranks cells against the taught frames' background, so any other scene has a
high peak somewhere. The verifier compares that peak with the target itself, in several ways, and
combines the evidence by logistic regression.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from foveate.kernels.grid import Float32Array
from foveate.model.cues.likeness.classifier import (
    MARK_SIGMA_BOX_FRACTION,
    MARK_SIGMA_CELLS,
    AppearanceClassifier,
    estimate_blob_box,
    find_peak,
)
from foveate.model.cues.likeness.descriptor import HISTOGRAM_BOUNDS, STAGE_SLICE, describe_candidate
from foveate.model.cues.likeness.features import FloatMap, compute_colour_bins
from foveate.model.cues.likeness.parameters import load_target_parameters
from foveate.model.inputs import PreprocessedFrame
from foveate.model.window import Window

#: The bound of a score's magnitude, in log odds.
MAX_SCORE = 4.0
#: The similarity of two weighted descriptors is exp(-KERNEL_GAMMA * their squared distance).
KERNEL_GAMMA = 0.75

# A lower peak is never the target, whose likeness is about 1.
_MIN_LIKENESS = 0.1
# The colours of a candidate are sampled as those of a mark are: under a Gaussian, here over this
# many sigmas and with this many samples along each side.
_COLOUR_WINDOW_SIGMAS = 5
_COLOUR_SAMPLE_SIDE = 12
_COLOUR_KERNEL = cv2.getGaussianKernel(
    _COLOUR_SAMPLE_SIDE, _COLOUR_SAMPLE_SIDE / _COLOUR_WINDOW_SIGMAS
)
_COLOUR_SAMPLE_WEIGHTS = np.outer(_COLOUR_KERNEL, _COLOUR_KERNEL).ravel()
# Added to a squared distance before its logarithm is taken.
_DISTANCE_OFFSET = 0.1
# Added to the mean of the likeness map before its logarithm is taken.
_MEAN_LIKENESS_OFFSET = 0.02
# A counterexample rejects only the candidates within this squared distance.
_MAX_REJECTION_DISTANCE = 2.0
# The number of positive exemplars from five marks. The weights are fitted to at most that many.
_MAX_FITTED_POSITIVE_COUNT = 40


class VerifierVariant(NamedTuple):
    """The evidence that is available. Each variant has its own weights.

    Attributes:
        has_exemplars: Whether there are positive exemplars. Profiles of format 2 have none.
        has_network: Whether the `objects` network ran during teaching, and on this frame.
    """

    has_exemplars: bool
    has_network: bool

    @property
    def name(self) -> str:
        """The key of the variant's weights in `load_target_parameters`."""
        source = "exemplars" if self.has_exemplars else "statistics"
        return f"{source}_with_network" if self.has_network else source


class Evidence(NamedTuple):
    """The measurements of one candidate.

    Attributes:
        variant: Selects the weights of `values`.
        values: The inputs of the logistic regression. The last is a constant 1.
        is_rejected: Whether the candidate is not the target, whatever `values` are.
    """

    variant: VerifierVariant
    values: list[float]
    is_rejected: bool


class ExemplarModel(NamedTuple):
    """A kernel ridge regression on descriptors, with output 1 on the target and 0 elsewhere.

    Attributes:
        scales: The factor on each value of a descriptor.
        exemplars: The scaled descriptors, one per row: the positives first, and the
            counterexamples last.
        squared_norms: Those of `exemplars`.
        coefficients: The weight of each exemplar's similarity.
        positive_count: The number of exemplars of the target.
        counterexample_count: The number of exemplars that the user has declared not to be it.
    """

    scales: Float32Array
    exemplars: Float32Array
    squared_norms: Float32Array
    coefficients: Float32Array
    positive_count: int
    counterexample_count: int

    def compare_descriptor(self, descriptor: Float32Array) -> tuple[list[float], bool]:
        """Return the evidence values of `descriptor`, and whether a counterexample rejects it.

        A counterexample does so if it is nearer than every positive exemplar.
        """
        scaled = descriptor * self.scales
        distances = self.squared_norms - 2 * (self.exemplars @ scaled) + scaled @ scaled
        positive_distance = float(distances[: self.positive_count].min(initial=np.inf))
        counterexample_distances = distances[len(distances) - self.counterexample_count :]
        rejection_distance = min(positive_distance, _MAX_REJECTION_DISTANCE)
        is_rejected = bool(counterexample_distances.min(initial=np.inf) < rejection_distance)
        if not self.positive_count:
            return [], is_rejected
        difference = self.exemplars[distances[: self.positive_count].argmin()] - scaled
        block_distances = np.add.reduceat(difference * difference, HISTOGRAM_BOUNDS)
        values = [
            float(self.coefficients @ np.exp(-KERNEL_GAMMA * distances)),
            *np.log(block_distances + _DISTANCE_OFFSET).tolist(),
            math.log(min(self.positive_count, _MAX_FITTED_POSITIVE_COUNT)),
        ]
        return values, is_rejected


class StageModel(NamedTuple):
    """The concatenated activations of the network's stages, on the background and on the target.

    Attributes:
        background_mean: Their mean on the background.
        whitening: The matrix that makes their covariance on the background the identity.
        target_direction: The unit vector from `background_mean` to the target's mean, whitened.
    """

    background_mean: Float32Array
    whitening: Float32Array
    target_direction: Float32Array

    def compute_cosine(self, activations: Float32Array) -> float:
        """Return the cosine between the whitened `activations` and `target_direction`."""
        whitened = self.whitening @ (activations - self.background_mean)
        return float(whitened @ self.target_direction) / (math.sqrt(whitened @ whitened) or 1)


@dataclass(frozen=True)
class TargetVerifier:
    """Scores the peak of a likeness map.

    Attributes:
        classifier: The classifier that computes the map.
        colour_amplitudes: The square root of the target's normalized colour histogram.
        stage_model: None if the target was taught without the network.
        exemplar_model: Ignores the stages. None if there are no exemplars.
        network_exemplar_model: Uses the stages too. None if no exemplar has them.
    """

    classifier: AppearanceClassifier
    colour_amplitudes: Float32Array
    stage_model: StageModel | None
    exemplar_model: ExemplarModel | None
    network_exemplar_model: ExemplarModel | None

    def score_frame(self, frame: PreprocessedFrame, likeness_map: FloatMap) -> float:
        """Return a score within `MAX_SCORE` of 0 that is positive if the target is in `frame`.

        `likeness_map` is the cue's map of that frame alone, with 0 in the ignored areas.
        """
        evidence = self.measure_evidence(frame, likeness_map)
        if evidence.is_rejected:
            return -MAX_SCORE
        score = float(load_target_parameters()[evidence.variant.name] @ evidence.values)
        return min(max(score, -MAX_SCORE), MAX_SCORE)

    def measure_evidence(self, frame: PreprocessedFrame, likeness_map: FloatMap) -> Evidence:
        """Measure the candidate at the peak of `likeness_map`, which is the map of `frame`."""
        likeness, x, y = find_peak(likeness_map, frame.size)
        box = self.classifier.get_prior_window(frame.size, x, y)
        blob = estimate_blob_box(likeness_map, frame.size, x, y)
        size_error = abs(math.log(blob.width / box.width)) + abs(math.log(blob.height / box.height))
        clutter = math.log(cv2.mean(likeness_map)[0] + _MEAN_LIKENESS_OFFSET)
        values = [min(likeness, 1), clutter, size_error, self._compare_colours(frame, box)]

        descriptor, activations = describe_candidate(frame, box)
        values.append(_measure_distance_from_noise(descriptor))
        stage_model, exemplar_model = self._select_models(frame)
        if stage_model:
            values.append(stage_model.compute_cosine(activations))
        exemplar_values: list[float] = []
        is_rejected = False
        if exemplar_model:
            exemplar_values, is_rejected = exemplar_model.compare_descriptor(descriptor)
        variant = VerifierVariant(bool(exemplar_values), stage_model is not None)
        is_rejected = is_rejected or likeness < _MIN_LIKENESS
        return Evidence(variant, [*values, *exemplar_values, 1], is_rejected)

    def _select_models(
        self, frame: PreprocessedFrame
    ) -> tuple[StageModel | None, ExemplarModel | None]:
        """Return the models that use the network if `frame` has stages and they are complete."""
        is_complete = self.network_exemplar_model or not self.exemplar_model
        if frame.stages and self.stage_model and is_complete:
            return self.stage_model, self.network_exemplar_model
        return None, self.exemplar_model

    def _compare_colours(self, frame: PreprocessedFrame, box: Window) -> float:
        """Return the Bhattacharyya coefficient of the colours at `box` with those of the target."""
        sigma_fraction = MARK_SIGMA_BOX_FRACTION if self.classifier.has_box_marks else 0
        min_sigma = MARK_SIGMA_CELLS * 2 * frame.cell_side  # A map cell is two grid cells wide.
        window = box.scale(sigma_fraction, min_sigma).scale(_COLOUR_WINDOW_SIGMAS)
        bins = compute_colour_bins(window.sample_colours(frame, _COLOUR_SAMPLE_SIDE)).ravel()
        # Each sample contributes its part of sqrt(histogram), which avoids a pass over all bins.
        bin_weights = np.bincount(bins, _COLOUR_SAMPLE_WEIGHTS)[bins]
        return float(_COLOUR_SAMPLE_WEIGHTS @ (self.colour_amplitudes[bins] / np.sqrt(bin_weights)))


def _measure_distance_from_noise(descriptor: Float32Array) -> float:
    """Return the log squared distance from the histograms of `descriptor` to those of noise.

    Noise has blobs of every grey level and size, so it offers a rough match to any plain target.
    """
    differences = load_target_parameters()["noise"] - descriptor[: STAGE_SLICE.start]
    distance = float(np.einsum("ij,ij->i", differences, differences).min())
    return math.log(distance + _DISTANCE_OFFSET)
