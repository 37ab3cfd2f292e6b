"""Train the target's own box regressor (`likeness.box`) from a box mark."""

import math

import numpy as np

from foveate.kernels.grid import Float32Array
from foveate.model.cues.likeness.box import (
    GENERIC_INPUT_COUNT,
    GENERIC_MAPS,
    TARGET_MAPS,
    TARGET_REGRESSOR_SHAPE,
    compute_layout,
    perturb_box,
)
from foveate.model.cues.likeness.classifier import AppearanceClassifier, BoxRegressor
from foveate.model.cues.likeness.features import FloatMap
from foveate.model.inputs import PreprocessedFrame
from foveate.model.window import Window

#: The number of values of `measure_box_statistic`.
BOX_STATISTIC_LENGTH = math.prod(TARGET_REGRESSOR_SHAPE) + GENERIC_INPUT_COUNT + 1

# The number of randomly shifted and resized boxes that one mark's regressor is fitted to.
_PERTURBATION_COUNT = 60
# The ridge penalty per such box.
_RIDGE = 0.02
# Compensates for the ridge, and for later views that match the marked one only in part.
_GAIN = 1.5


def measure_box_statistic(
    classifier: AppearanceClassifier, frame: PreprocessedFrame, likeness_map: FloatMap, box: Window
) -> Float32Array:
    """Return the flattened `BoxRegressor` of one marked `box` in `frame`, followed by a count of 1.

    Its weights are the ridge regression that restores the box from random perturbations.
    `classifier` and `likeness_map` are as for `compute_layout`.
    """
    # Each box has other perturbations, and the same box always has the same.
    rng = np.random.default_rng([round(abs(value)) for value in box])
    boxes, corrections = perturb_box(box, _PERTURBATION_COUNT, rng)
    layouts = (compute_layout(classifier, frame, likeness_map, perturbed) for perturbed in boxes)
    inputs = np.array([np.append(layout[TARGET_MAPS], 1) for layout in layouts])
    # The dual form, since there are fewer samples than inputs.
    gram = inputs @ inputs.T + _RIDGE * len(inputs) * np.eye(len(inputs))
    weights = _GAIN * inputs.T @ np.linalg.solve(gram, corrections)
    reference_inputs = compute_layout(classifier, frame, likeness_map, box)[GENERIC_MAPS]
    return np.concatenate([weights, reference_inputs, [1]], axis=None, dtype=np.float32)


def average_box_statistic(sums: Float32Array) -> BoxRegressor:
    """Return the mean regressor of `sums`, a sum of results of `measure_box_statistic`."""
    weights, reference_inputs = np.split(sums[:-1] / sums[-1], [math.prod(TARGET_REGRESSOR_SHAPE)])
    return BoxRegressor(weights.reshape(TARGET_REGRESSOR_SHAPE), reference_inputs)
