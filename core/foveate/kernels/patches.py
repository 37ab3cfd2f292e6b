"""Sampling, comparison and Lucas-Kanade alignment of small square patches of the feature pyramids.

A patch has shape (4, n, n): three features, and then the weight of each sample, which is 0 outside
the image. A 2-D vector is the complex number x + iy, in cells of the patch's pyramid level.

`cv2.calcOpticalFlowPyrLK` would need 8-bit pyramids of its own, and has neither a per-point window
nor a stored template.
"""

import math
from typing import NamedTuple

import numpy as np

from foveate.kernels.grid import FEATURE_COUNT, Float32Array, LevelBounds
from foveate.kernels.jit.decorators import device_function, inline_function
from foveate.kernels.simd.arithmetic import blend_vectors
from foveate.kernels.simd.float32 import (
    FLOAT_LANE_COUNT,
    FloatVector,
    broadcast_scalar,
    load_vector,
    make_column_indices,
    maximum,
    minimum,
    reduce_sum,
    sample_bilinear,
    store_vector,
    where,
)

#: The index of a patch's weights.
WEIGHT_PLANE = FEATURE_COUNT
#: The side of a template in cells. Any patch's side is a multiple of `FLOAT_LANE_COUNT`.
TEMPLATE_SIZE = 16
TEMPLATE_SHAPE = (FEATURE_COUNT + 1, TEMPLATE_SIZE, TEMPLATE_SIZE)
#: In cells. The outermost samples have no gradient, so the window must be 0 there.
MAX_WINDOW_RADIUS = (TEMPLATE_SIZE - 1) / 2

# Added to each variance, so that a uniform patch correlates with nothing. Intensity spans 0..1.
_NOISE_VARIANCE = 2e-5
# Added to divisors that are 0 for a patch outside the image.
_WEIGHT_EPSILON = 1e-6
_TRACE_EPSILON = 1e-9
# The fraction of the Hessian's trace that is added to its diagonal, against steps along an edge.
_DAMPING = 0.02
# A sample that equals the background keeps this fraction of its weight, and one that differs by
# about this much, summed over the features, keeps all of it.
_BACKGROUND_WEIGHT = 0.11
_FOREGROUND_DIFFERENCE = 0.082
_MAX_ITERATION_COUNT = 5
# In cells.
_DIFFERENCE_SPAN = 2.0  # between the two samples of a central difference
_MAX_STEP = 1.5
_CONVERGED_STEP = 0.1
_SEARCH_OFFSETS = 3 * np.exp(2j * np.pi * np.arange(8) / 8)  # on a circle around the start


@inline_function
def _interpolate_plane(plane: Float32Array, y: int, x: int, fraction: float) -> FloatVector:
    return blend_vectors(load_vector(plane, y, x), load_vector(plane, y, x + 1), fraction)


@inline_function
def _interpolate_row(
    pyramids: Float32Array, y: int, x: int, fraction: float
) -> tuple[FloatVector, FloatVector, FloatVector]:
    """Return each feature in row `y` of `pyramids`, from column `x` + `fraction` on."""
    return (
        _interpolate_plane(pyramids[0], y, x, fraction),
        _interpolate_plane(pyramids[1], y, x, fraction),
        _interpolate_plane(pyramids[2], y, x, fraction),
    )


@device_function
def sample_patch(
    pyramids: Float32Array, level: LevelBounds, centre: complex, patch: Float32Array
) -> None:
    """Fill `patch` by bilinear interpolation around `centre` in `level` of the three `pyramids`.

    The weight is 1 where a sample and its neighbours lie within the level, and 0 elsewhere.
    """
    top, height, width = level
    size = patch.shape[1]
    left = centre.real - (size - 1) / 2
    upper = centre.imag - (size - 1) / 2
    first_column = math.floor(left)
    first_row = math.floor(upper)
    fraction_x = left - first_column
    fraction_y = upper - first_row
    first_valid_y = math.ceil(2 - upper)
    last_valid_y = math.floor(height - 2 - upper)
    zeros = broadcast_scalar(0)
    for x in range(0, size, FLOAT_LANE_COUNT):
        # Loads to the left of row 0 would precede the array, so row 0 is never read.
        column = min(max(first_column + x, -FLOAT_LANE_COUNT), width)
        row = top + max(min(first_row, height - 1), 1)
        above = _interpolate_row(pyramids, row, column, fraction_x)
        for y in range(size):
            row = top + max(min(first_row + y + 1, height - 1), 1)
            below = _interpolate_row(pyramids, row, column, fraction_x)
            store_vector(patch[0], y, x, blend_vectors(above[0], below[0], fraction_y))
            store_vector(patch[1], y, x, blend_vectors(above[1], below[1], fraction_y))
            store_vector(patch[2], y, x, blend_vectors(above[2], below[2], fraction_y))
            above = below
        columns = make_column_indices(x) + left
        column_weights = where((columns >= 1) & (columns <= width - 2), 1, 0)
        for y in range(size):
            is_inside = first_valid_y <= y <= last_valid_y
            store_vector(patch[WEIGHT_PLANE], y, x, column_weights if is_inside else zeros)


@device_function
def apply_window(template: Float32Array, radius_x: float, radius_y: float) -> None:
    """Multiply the weights of `template` by a parabola that is 0 at `radius_x` and `radius_y`.

    Both are in cells, and are limited to `MAX_WINDOW_RADIUS`.
    """
    weights = template[WEIGHT_PLANE]
    for x in range(0, TEMPLATE_SIZE, FLOAT_LANE_COUNT):
        u = (make_column_indices(x) - MAX_WINDOW_RADIUS) / min(radius_x, MAX_WINDOW_RADIUS)
        column_weights = maximum(1 - u * u, 0)
        for y in range(TEMPLATE_SIZE):
            v = (y - MAX_WINDOW_RADIUS) / min(radius_y, MAX_WINDOW_RADIUS)
            window = column_weights * max(1 - v * v, 0.0)
            store_vector(weights, y, x, load_vector(weights, y, x) * window)


@inline_function
def load_difference(patch: Float32Array, other: Float32Array, y: int, x: int) -> FloatVector:
    """Return the absolute difference of `patch` and `other`, summed over the features.

    The vector starts at row `y` and column `x`.
    """
    difference = broadcast_scalar(0)
    for feature in range(FEATURE_COUNT):
        difference += abs(load_vector(patch[feature], y, x) - load_vector(other[feature], y, x))
    return difference


@device_function
def suppress_background(template: Float32Array, background: Float32Array) -> None:
    """Lower the weights of `template` where it equals the patch `background`."""
    weights = template[WEIGHT_PLANE]
    for y in range(TEMPLATE_SIZE):
        for x in range(0, TEMPLATE_SIZE, FLOAT_LANE_COUNT):
            difference = load_difference(template, background, y, x)
            factor = minimum(difference / _FOREGROUND_DIFFERENCE + _BACKGROUND_WEIGHT, 1)
            store_vector(weights, y, x, load_vector(weights, y, x) * factor)


@device_function
def warp_template(template: Float32Array, factor: complex, warped: Float32Array) -> None:
    """Scale and rotate `template` into `warped`, whose offset u is read at `factor` times u."""
    last_index = TEMPLATE_SIZE - 1
    for y in range(TEMPLATE_SIZE):
        v = y - MAX_WINDOW_RADIUS
        for x in range(0, TEMPLATE_SIZE, FLOAT_LANE_COUNT):
            u = make_column_indices(x) - MAX_WINDOW_RADIUS
            xs = u * factor.real + (MAX_WINDOW_RADIUS - v * factor.imag)
            ys = u * factor.imag + (MAX_WINDOW_RADIUS + v * factor.real)
            is_inside = (xs >= 0) & (ys >= 0) & (xs < last_index) & (ys < last_index)
            xs = where(is_inside, xs, 0)
            ys = where(is_inside, ys, 0)
            for plane in range(len(template)):
                store_vector(warped[plane], y, x, sample_bilinear(template[plane], ys, xs))


@inline_function
def _load_central_differences(
    plane: Float32Array, y: int, x: int
) -> tuple[FloatVector, FloatVector]:
    """Return the gradient of `plane` along x and y, times `_DIFFERENCE_SPAN`."""
    difference_x = load_vector(plane, y, x + 1) - load_vector(plane, y, x - 1)
    difference_y = load_vector(plane, y + 1, x) - load_vector(plane, y - 1, x)
    return difference_x, difference_y


@device_function
def compute_isotropy(template: Float32Array) -> float:
    """Return how well `template` fixes a point: 0 if it is uniform or an edge, and 1 for a blob.

    It is 4 det / trace² of the weighted structure tensor, with the noise added to the trace.
    """
    xx = xy = yy = weight_sum = broadcast_scalar(0)
    for feature in range(FEATURE_COUNT):
        for y in range(1, TEMPLATE_SIZE - 1):
            for x in range(0, TEMPLATE_SIZE, FLOAT_LANE_COUNT):
                weight = load_vector(template[WEIGHT_PLANE], y, x)
                difference_x, difference_y = _load_central_differences(template[feature], y, x)
                weight_sum += weight
                xx += weight * difference_x * difference_x
                xy += weight * difference_x * difference_y
                yy += weight * difference_y * difference_y
    trace = reduce_sum(xx + yy + weight_sum * (_NOISE_VARIANCE * _DIFFERENCE_SPAN**2))
    trace += _TRACE_EPSILON
    determinant: float = reduce_sum(xx) * reduce_sum(yy) - reduce_sum(xy) ** 2
    return 4 * determinant / trace**2


class _Comparison(NamedTuple):
    """How a template relates to a patch: template = `gain` * patch + `offsets`[feature] + error."""

    correlation: float
    gain: float
    offsets: tuple[float, float, float]
    noise_energy: float  # the noise variance times the sum of the weights


@inline_function
def _load_weights(template: Float32Array, patch: Float32Array, y: int, x: int) -> FloatVector:
    return load_vector(template[WEIGHT_PLANE], y, x) * load_vector(patch[WEIGHT_PLANE], y, x)


@inline_function
def _compare_patches(template: Float32Array, patch: Float32Array) -> _Comparison:
    """Compare `template` with `patch`, regardless of a common gain and of each feature's offset."""
    # Weighted sums of the template t and the patch p, for each feature, and of their products.
    weight_sum = t0_sum = t1_sum = t2_sum = p0_sum = p1_sum = p2_sum = broadcast_scalar(0)
    tt = tp = pp = broadcast_scalar(0)
    for x in range(0, TEMPLATE_SIZE, FLOAT_LANE_COUNT):
        for y in range(1, TEMPLATE_SIZE - 1):
            weight = _load_weights(template, patch, y, x)
            weight_sum += weight
            t0, t1, t2 = _load_features(template, y, x)
            p0, p1, p2 = _load_features(patch, y, x)
            t0_sum += weight * t0
            t1_sum += weight * t1
            t2_sum += weight * t2
            p0_sum += weight * p0
            p1_sum += weight * p1
            p2_sum += weight * p2
            tt += weight * (t0 * t0 + t1 * t1 + t2 * t2)
            tp += weight * (t0 * p0 + t1 * p1 + t2 * p2)
            pp += weight * (p0 * p0 + p1 * p1 + p2 * p2)
    total_weight = reduce_sum(weight_sum) + _WEIGHT_EPSILON
    t0_mean = reduce_sum(t0_sum) / total_weight
    t1_mean = reduce_sum(t1_sum) / total_weight
    t2_mean = reduce_sum(t2_sum) / total_weight
    p0_mean = reduce_sum(p0_sum) / total_weight
    p1_mean = reduce_sum(p1_sum) / total_weight
    p2_mean = reduce_sum(p2_sum) / total_weight
    template_energy = reduce_sum(tt - t0_sum * t0_mean - t1_sum * t1_mean - t2_sum * t2_mean)
    patch_energy = reduce_sum(pp - p0_sum * p0_mean - p1_sum * p1_mean - p2_sum * p2_mean)
    covariance = reduce_sum(tp - t0_sum * p0_mean - t1_sum * p1_mean - t2_sum * p2_mean)

    noise_energy = _NOISE_VARIANCE * total_weight
    template_norm = math.sqrt(max(template_energy, 0.0) + noise_energy)
    patch_norm = math.sqrt(max(patch_energy, 0.0) + noise_energy)
    gain = template_norm / patch_norm
    offsets = (t0_mean - gain * p0_mean, t1_mean - gain * p1_mean, t2_mean - gain * p2_mean)
    return _Comparison(covariance / (template_norm * patch_norm), gain, offsets, noise_energy)


@inline_function
def _load_features(
    patch: Float32Array, y: int, x: int
) -> tuple[FloatVector, FloatVector, FloatVector]:
    return load_vector(patch[0], y, x), load_vector(patch[1], y, x), load_vector(patch[2], y, x)


@inline_function
def _compute_step(template: Float32Array, patch: Float32Array, comparison: _Comparison) -> complex:
    """Return the Gauss-Newton step in cells that moves the centre of `patch` to the best match."""
    # Weighted sums of the products of the template's differences x and y, and of the error e.
    xx = xy = yy = xe = ye = broadcast_scalar(0)
    for feature in range(FEATURE_COUNT):
        plane = template[feature]
        offset = comparison.offsets[feature]
        for x in range(0, TEMPLATE_SIZE, FLOAT_LANE_COUNT):
            for y in range(1, TEMPLATE_SIZE - 1):
                weight = _load_weights(template, patch, y, x)
                prediction = load_vector(patch[feature], y, x) * comparison.gain + offset
                error = load_vector(plane, y, x) - prediction
                difference_x, difference_y = _load_central_differences(plane, y, x)
                xx += weight * difference_x * difference_x
                xy += weight * difference_x * difference_y
                yy += weight * difference_y * difference_y
                xe += weight * difference_x * error
                ye += weight * difference_y * error

    error_x = reduce_sum(xe) / _DIFFERENCE_SPAN
    error_y = reduce_sum(ye) / _DIFFERENCE_SPAN
    hessian_xx = reduce_sum(xx) / _DIFFERENCE_SPAN**2
    hessian_xy = reduce_sum(xy) / _DIFFERENCE_SPAN**2
    hessian_yy = reduce_sum(yy) / _DIFFERENCE_SPAN**2
    damping = _DAMPING * (hessian_xx + hessian_yy) + comparison.noise_energy
    hessian_xx += damping
    hessian_yy += damping
    determinant = hessian_xx * hessian_yy - hessian_xy * hessian_xy
    step_x = (hessian_yy * error_x - hessian_xy * error_y) / determinant
    step_y = (hessian_xx * error_y - hessian_xy * error_x) / determinant
    return complex(step_x, step_y)


@device_function
def correlate_patches(template: Float32Array, patch: Float32Array) -> float:
    """Return the weighted correlation of `template` and `patch`, from -1 to 1.

    It ignores a common gain and each feature's offset.
    """
    return _compare_patches(template, patch).correlation


@device_function
def align_template(
    template: Float32Array,
    pyramids: Float32Array,
    level: LevelBounds,
    start: complex,
    scratch: Float32Array,
) -> tuple[float, complex]:
    """Move `template` from the centre `start` to the nearest match in `level` of `pyramids`.

    `scratch` has the template's shape. Returns the correlation at the match, and its centre.
    """
    best_correlation = -1.0
    best_centre = start
    centre = start
    for _ in range(_MAX_ITERATION_COUNT):
        sample_patch(pyramids, level, centre, scratch)
        comparison = _compare_patches(template, scratch)
        correlation = comparison.correlation
        step = _compute_step(template, scratch, comparison)
        step_length = math.sqrt(step.real**2 + step.imag**2)
        if step_length < _CONVERGED_STEP:
            return correlation, centre + step
        if correlation > best_correlation:
            best_correlation = correlation
            best_centre = centre
        fraction = min(_MAX_STEP / step_length, 1.0)
        centre += complex(fraction * step.real, fraction * step.imag)
    return best_correlation, best_centre


@device_function
def search_template(
    template: Float32Array,
    pyramids: Float32Array,
    level: LevelBounds,
    start: complex,
    scratch: Float32Array,
) -> tuple[float, complex]:
    """Do as `align_template`, from the best of eight centres around `start`.

    With the same `template`, `pyramids`, `level` and `scratch`, this reaches about 5 cells
    instead of 2.
    """
    best_correlation = -1.0
    best_centre = start
    for index in range(len(_SEARCH_OFFSETS)):
        centre = start + _SEARCH_OFFSETS[index]
        sample_patch(pyramids, level, centre, scratch)
        correlation = correlate_patches(template, scratch)
        if correlation > best_correlation:
            best_correlation = correlation
            best_centre = centre
    return align_template(template, pyramids, level, best_centre, scratch)
