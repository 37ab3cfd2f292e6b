"""The descriptor of a candidate for the taught target. Profiles store it, so it must not change."""

import math
from collections.abc import Sequence

import numpy as np

from foveate.kernels.grid import Float32Array
from foveate.model.inputs import PreprocessedFrame
from foveate.model.network_output import StageFeatureMap
from foveate.model.window import Window
lazy from foveate.kernels.descriptors import accumulate_histograms

#: The number of channels of each stage of the network.
STAGE_CHANNEL_COUNTS = (24, 40, 48, 96)
#: The sigma, in stage cells, that approximates the blur of interpolating between those cells.
STAGE_BLUR_CELLS = 0.4

_COLOUR_SHAPE = (5, 7, 7)
_ORIENTATION_SHAPE = (3, 3, 8)
_MAGNITUDE_SHAPE = (2, 8)
#: The length of each block of a descriptor: colour, orientation and gradient magnitude histograms,
#: then the network's stages. A block has unit length, or is 0 if it is undefined.
BLOCK_LENGTHS = (
    *map(math.prod, (_COLOUR_SHAPE, _ORIENTATION_SHAPE, _MAGNITUDE_SHAPE)),
    *STAGE_CHANNEL_COUNTS,
)
DESCRIPTOR_LENGTH = sum(BLOCK_LENGTHS)
#: The indices of the stages' blocks.
STAGE_SLICE = slice(DESCRIPTOR_LENGTH - sum(STAGE_CHANNEL_COUNTS), None)

# The histograms cover this multiple of the target's box, with this many samples along each side.
_CONTEXT_FACTOR = 1.5
_SAMPLE_SIDE = 24
# The minimum side of that window, in grid cells.
_MIN_WINDOW_CELLS = 8
# The stages are averaged under a Gaussian whose sigma is this fraction of the box's size.
_STAGE_SIGMA_FRACTION = 0.2
# A block with a much smaller norm, such as the orientations of a uniform area, stays near 0.
_NORM_EPSILON = 1e-3
_BLOCK_STARTS = np.cumsum((0, *BLOCK_LENGTHS[:-1]))
#: The first index of each of the three histograms, and that of the stages.
HISTOGRAM_BOUNDS = _BLOCK_STARTS[:4]


def describe_candidate(frame: PreprocessedFrame, box: Window) -> tuple[Float32Array, Float32Array]:
    """Return the descriptor of `box` in `frame`, and its concatenated mean stage activations.

    The activations, and their blocks of the descriptor, are 0 if `frame` has no stages.
    """
    side = _SAMPLE_SIDE + 2  # Gradients need a border of one sample.
    window = box.scale(_CONTEXT_FACTOR * side / _SAMPLE_SIDE, _MIN_WINDOW_CELLS * frame.cell_side)
    values = np.zeros(DESCRIPTOR_LENGTH, np.float32)
    _, orientation_start, magnitude_start, stage_start = HISTOGRAM_BOUNDS.tolist()
    orientations = values[orientation_start:magnitude_start]
    accumulate_histograms(
        window.sample_colours(frame, side),
        values[:orientation_start].reshape(_COLOUR_SHAPE),
        orientations.reshape(_ORIENTATION_SHAPE),
        values[magnitude_start:stage_start].reshape(_MAGNITUDE_SHAPE),
    )
    np.sqrt(values[:stage_start], out=values[:stage_start])
    orientations -= orientations.sum() / len(orientations)
    if frame.stages:
        values[STAGE_SLICE] = _average_stages(frame.stages, box)
    norms = np.sqrt(np.add.reduceat(values * values, _BLOCK_STARTS)) + np.float32(_NORM_EPSILON)
    return values / norms.repeat(BLOCK_LENGTHS), values[STAGE_SLICE]


def _average_stages(stages: Sequence[StageFeatureMap], box: Window) -> Float32Array:
    means = []
    for stage in stages:
        xs, ys = stage.compute_cell_coordinates()
        column_weights = _compute_gaussian_weights(xs - box.x, box.width, stage.spacing[0])
        row_weights = _compute_gaussian_weights(ys - box.y, box.height, stage.spacing[1])
        cell_weights = (row_weights[:, None] * column_weights).ravel()
        means.append(stage.values.reshape(len(stage.values), -1) @ cell_weights)
    return np.concatenate(means)


def _compute_gaussian_weights(offsets: np.ndarray, length: float, spacing: float) -> Float32Array:
    """Return weights with sum 1 for cells at `offsets` from a box of `length`, all in pixels."""
    sigma = math.hypot(_STAGE_SIGMA_FRACTION * length, STAGE_BLUR_CELLS * spacing)
    weights = np.exp(-0.5 * (offsets / sigma) ** 2)
    return np.asarray(weights / weights.sum(), np.float32)
