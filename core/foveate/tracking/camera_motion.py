"""Estimates how the background moves between two keyframes, from a sparse grid of patches.

Unlike the global shift of `shot_detection`, it includes zoom and roll, is accurate to a fraction
of a pixel, and is not misled by a single object on a uniform background.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foveate.kernels.grid import Float32Array
from foveate.kernels.jit.decorators import device_function, inline_function
from foveate.kernels.patches import (
    MAX_WINDOW_RADIUS,
    align_template,
    apply_window,
    correlate_patches,
    search_template,
)
from foveate.kernels.pyramid import get_level_bounds
from foveate.tracking.arithmetic import (
    EPSILON,
    compute_cosine,
    compute_norm,
    compute_squared_norm,
    multiply_complex,
    scale_vector,
)
from foveate.tracking.tracking_frame import (
    TrackingFrame,
    convert_to_cells,
    convert_to_pixels,
    get_cell_size,
    sample_at_pixel,
)

_COLUMN_COUNT = 6
_ROW_COUNT = 4
# The columns of the complex scratch buffer, which has a row for each patch.
_POSITION = 0
_DISPLACEMENT = 1
_WEIGHT = 2
#: The shape of that buffer.
FLOW_SHAPE = (_COLUMN_COUNT * _ROW_COUNT, 3)
_LEVEL_INDEX = 1
_MIN_CORRELATION = 0.75
# A uniform patch counts as this fraction of a patch that did not move.
_UNIFORM_PATCH_WEIGHT = 0.25
# The scale of the Cauchy weights, in frame diagonals, shrinks by this factor in each iteration.
_INITIAL_SCALE = 0.05
_SCALE_DECAY = 0.55
_ITERATION_COUNT = 8
_MIN_WEIGHT_SUM = 1e-12  # a divisor, far below the weight of one outlier
_DAMPING = 1  # square pixels; added to the positions' variance, which is 0 for a single patch
_MIN_RESIDUAL = 1e-4  # diagonals; bounds the logarithm
# The camera is moving if a corner of the frame can be displaced by more than this, in diagonals.
_MAX_STATIC_DISPLACEMENT = 0.001


class CameraMotion(NamedTuple):
    """A similarity transform: the background at pixel p moves by `shift` + `deformation` * p.

    Attributes:
        shift: In pixels.
        deformation: The relative zoom + i * the roll in radians.
        parallax: The typical distance in pixels by which the background deviates from that.
        expansion: The mean cosine between the patches' motion and the rays from the frame's
            centre: near 1 while the camera advances, and near -1 while it retreats.
        is_moving: Whether the motion exceeds the noise of the estimate.
    """

    shift: complex
    deformation: complex
    parallax: float
    expansion: float
    is_moving: bool


@inline_function
def compute_background_flow(camera: CameraMotion, position: complex) -> complex:
    """Return the displacement that `camera` gives the background at `position`, in pixels."""
    return camera.shift + multiply_complex(camera.deformation, position)


@device_function
def estimate_camera_motion(
    keyframe: Float32Array,
    frame: TrackingFrame,
    expected_shift: complex,
    patches: Float32Array,
    flow: NDArray[np.complex128],
) -> CameraMotion:
    """Return the background's motion from the pyramids `keyframe` to `frame`.

    `expected_shift` is an initial estimate in pixels. `patches` (two templates) and `flow` (of
    `FLOW_SHAPE`) are scratch buffers.
    """
    for index in range(len(flow)):
        x = (index % _COLUMN_COUNT + 0.5) / _COLUMN_COUNT * frame.size.real
        y = (index // _COLUMN_COUNT + 0.5) / _ROW_COUNT * frame.size.imag
        position = complex(x, y)
        displacement, weight = _measure_flow(keyframe, frame, position, expected_shift, patches)
        flow[index, _POSITION] = position
        flow[index, _DISPLACEMENT] = displacement
        flow[index, _WEIGHT] = weight

    shift = 0j
    deformation = 0j
    scale = _INITIAL_SCALE * frame.diagonal
    for _ in range(_ITERATION_COUNT):
        shift, deformation = _refit_similarity(flow, shift, deformation, scale)
        scale *= _SCALE_DECAY

    # The geometric mean of the residuals is hardly affected by a few moving objects.
    log_sum = 0.0
    cosine_sum = 0.0
    centre = scale_vector(frame.size, 0.5)
    centre_shift = shift + multiply_complex(deformation, centre)
    weight_sum = EPSILON
    for index in range(len(flow)):
        position = flow[index, _POSITION]
        displacement = flow[index, _DISPLACEMENT]
        residual = displacement - shift - multiply_complex(deformation, position)
        weight = flow[index, _WEIGHT].real
        log_sum += weight * math.log(compute_norm(residual) + _MIN_RESIDUAL * frame.diagonal)
        cosine_sum += weight * compute_cosine(displacement - centre_shift, position - centre)
        weight_sum += weight
    max_displacement = compute_norm(centre_shift) / frame.diagonal + compute_norm(deformation) / 2
    is_moving = max_displacement > _MAX_STATIC_DISPLACEMENT
    parallax = math.exp(log_sum / weight_sum)
    return CameraMotion(shift, deformation, parallax, cosine_sum / weight_sum, is_moving)


@device_function
def _measure_flow(
    keyframe: Float32Array,
    frame: TrackingFrame,
    position: complex,
    expected_shift: complex,
    patches: Float32Array,
) -> tuple[complex, float]:
    """Return the displacement of the patch of `keyframe` at `position`, and its weight."""
    template = patches[0]
    sample_at_pixel(keyframe, frame, _LEVEL_INDEX, position, template)
    apply_window(template, MAX_WINDOW_RADIUS, MAX_WINDOW_RADIUS)
    level = get_level_bounds(frame.levels, _LEVEL_INDEX)
    cell_size = get_cell_size(frame, _LEVEL_INDEX)
    start = convert_to_cells(position + expected_shift, cell_size)
    correlation, centre = align_template(template, frame.pyramids, level, start, patches[1])
    if correlation < _MIN_CORRELATION:
        autocorrelation = correlate_patches(template, template)
        if autocorrelation < _MIN_CORRELATION:
            return 0j, _UNIFORM_PATCH_WEIGHT
        correlation, centre = search_template(template, frame.pyramids, level, start, patches[1])
    weight = 1.0 if correlation >= _MIN_CORRELATION else 0.0
    return convert_to_pixels(centre, cell_size) - position, weight


@device_function
def _refit_similarity(
    flow: NDArray[np.complex128], shift: complex, deformation: complex, scale: float
) -> tuple[complex, complex]:
    """Fit `flow` by least squares, with Cauchy weights of `scale` pixels on its residuals."""
    weight_sum = _MIN_WEIGHT_SUM
    position_sum = 0j
    displacement_sum = 0j
    squared_position_sum = 0.0
    product_sum = 0j
    for index in range(len(flow)):
        position = flow[index, _POSITION]
        displacement = flow[index, _DISPLACEMENT]
        residual = displacement - shift - multiply_complex(deformation, position)
        weight = flow[index, _WEIGHT].real / (1 + compute_squared_norm(residual) / scale**2)
        weight_sum += weight
        position_sum += scale_vector(position, weight)
        displacement_sum += scale_vector(displacement, weight)
        squared_position_sum += weight * compute_squared_norm(position)
        product_sum += scale_vector(multiply_complex(position.conjugate(), displacement), weight)
    mean_position = scale_vector(position_sum, 1 / weight_sum)
    covariance = product_sum - multiply_complex(mean_position.conjugate(), displacement_sum)
    variance = squared_position_sum - weight_sum * compute_squared_norm(mean_position)
    deformation = scale_vector(covariance, 1 / (variance + _DAMPING))
    mean_displacement = scale_vector(displacement_sum, 1 / weight_sum)
    return mean_displacement - multiply_complex(deformation, mean_position), deformation
