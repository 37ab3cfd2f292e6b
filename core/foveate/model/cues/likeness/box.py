"""Fit the taught target's box by cascaded linear regression (the supervised descent method).

The layout of a box is a set of coarse maps of it and its surround: colours, edges and scores. A
regressor maps a layout to a correction of that box. The generic one aligns a box with edges,
likeness and the target's colours. Box marks train a second one, which aligns it with the target's
own structure.
"""

import math

import numpy as np

from foveate.kernels.grid import Float32Array, Float64Array
from foveate.model.cues.likeness.classifier import AppearanceClassifier, estimate_blob_box
from foveate.model.cues.likeness.features import FloatMap, compute_colour_bins
from foveate.model.cues.likeness.parameters import load_target_parameters
from foveate.model.inputs import PreprocessedFrame
from foveate.model.window import Window
lazy from foveate.kernels.descriptors import write_layout

#: The shape of a layout: (maps, block rows, block columns). See `descriptors.write_layout`.
LAYOUT_SHAPE = (10, 8, 8)
#: The maps of a layout that each regressor reads.
TARGET_MAPS = slice(0, 8)
GENERIC_MAPS = slice(7, 10)
#: The shape of the target's regressor: (inputs and a bias, the four values of a correction).
TARGET_REGRESSOR_SHAPE = (TARGET_MAPS.stop * math.prod(LAYOUT_SHAPE[1:]) + 1, 4)
#: The number of inputs of the generic regressor, without its bias.
GENERIC_INPUT_COUNT = (GENERIC_MAPS.stop - GENERIC_MAPS.start) * math.prod(LAYOUT_SHAPE[1:])

# A layout covers this multiple of the box, with this many samples along each side.
_CONTEXT_FACTOR = 1.8
_SAMPLE_SIDE = 24
# The weight of the likeness blob's log size against the taught one, by the type of the marks.
_BLOB_WEIGHT_FOR_BOXES = 0.1
_BLOB_WEIGHT_FOR_POINTS = 0.5
_ITERATION_COUNT = 4
# After each iteration, the log size moves this fraction of the way back to its initial value.
_SIZE_DAMPING = 0.15
# The standard deviations of the training errors: of each value of a correction, and of an
# additional error that the log width and the log height share.
_JITTER_SIGMA = 0.15
_SCALE_JITTER_SIGMA = 0.2


def estimate_target_box(
    classifier: AppearanceClassifier,
    frame: PreprocessedFrame,
    likeness_map: FloatMap,
    position: tuple[float, float],
) -> Window:
    """Return the box of the target of `classifier` at `position`, clipped to `frame`.

    `position` is (x, y) in frame pixels, and `likeness_map` is the cue's map of `frame`.
    """
    blob = estimate_blob_box(likeness_map, frame.size, *position)
    prior = classifier.get_prior_window(frame.size, *position)
    blob_weight = _BLOB_WEIGHT_FOR_BOXES if classifier.has_box_marks else _BLOB_WEIGHT_FOR_POINTS
    # The generic regressor alone cannot tell how tight the box should be, so it only centres it.
    damping = _SIZE_DAMPING if classifier.box_regressor else 1
    initial_box = Window(
        (prior.x + blob.x) / 2,
        (prior.y + blob.y) / 2,
        prior.width * (blob.width / prior.width) ** blob_weight,
        prior.height * (blob.height / prior.height) ** blob_weight,
    )
    box = initial_box
    for _ in range(_ITERATION_COUNT):
        layout = compute_layout(classifier, frame, likeness_map, box)
        correction = _predict_correction(classifier, layout)
        shift_x, shift_y, log_width, log_height = np.clip(correction, -1, 1).tolist()
        width = box.width * math.exp(log_width)
        height = box.height * math.exp(log_height)
        box = Window(
            box.x + shift_x * box.width,
            box.y + shift_y * box.height,
            width * (initial_box.width / width) ** damping,
            height * (initial_box.height / height) ** damping,
        )
    return box.clip(frame.size)


def compute_layout(
    classifier: AppearanceClassifier, frame: PreprocessedFrame, likeness_map: FloatMap, box: Window
) -> Float32Array:
    """Return the layout of `box` in `frame`, of `LAYOUT_SHAPE`.

    Its score maps are `likeness_map` and the colour score of `classifier`.
    """
    side = _SAMPLE_SIDE + 2  # Gradients need a border of one sample.
    window = box.scale(_CONTEXT_FACTOR * side / _SAMPLE_SIDE)
    # Intensity, red-green, blue-yellow, likeness and colour score.
    planes = np.empty((5, side, side), np.float32)
    planes[:3] = window.sample_colours(frame, side)
    planes[3] = window.sample_map(likeness_map, frame.size, side)
    planes[4] = np.sqrt(classifier.colour_table.take(compute_colour_bins(planes[:3])))
    layout = np.zeros(LAYOUT_SHAPE, np.float32)
    write_layout(planes, layout)
    return layout


def perturb_box(
    box: Window, count: int, rng: np.random.Generator
) -> tuple[list[Window], Float64Array]:
    """Return `count` boxes near `box`, drawn by `rng`, and the correction that restores each.

    A correction is a row of (x shift / width, y shift / height, log width ratio, log height ratio).
    """
    corrections = rng.normal(0, _JITTER_SIGMA, (count, 4))
    corrections[:, 2:] += rng.normal(0, _SCALE_JITTER_SIGMA, (count, 1))
    sizes = (box.width, box.height) * np.exp(-corrections[:, 2:])
    centres = (box.x, box.y) - corrections[:, :2] * sizes
    return list(map(Window._make, np.hstack([centres, sizes]).tolist())), corrections


def _predict_correction(classifier: AppearanceClassifier, layout: Float32Array) -> Float32Array:
    """Return the mean correction of the regressors, for a box with `layout`."""
    generic_weights = load_target_parameters()["box"]
    generic_inputs = layout[GENERIC_MAPS].ravel()
    regressor = classifier.box_regressor
    if regressor is None:
        return np.asarray(generic_inputs @ generic_weights[:-1] + generic_weights[-1])
    # Boxes are tight on some targets and loose on others, so the marked ones set the origin.
    generic_correction = (generic_inputs - regressor.reference_inputs) @ generic_weights[:-1]
    correction = layout[TARGET_MAPS].ravel() @ regressor.weights[:-1] + regressor.weights[-1]
    return np.asarray((generic_correction + correction) / 2)
