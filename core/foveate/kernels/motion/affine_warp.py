"""The affine warp between consecutive frames, by a robust least-squares fit from a global shift.

On 48x27 cells, `cv2.findTransformECC` takes more than 6 times as long.

The coordinates u and v are 0 at the image's centre, and u spans -1..1 over its width. v has the
same unit.
"""

import math

import numpy as np

from foveate.kernels.grid import Float32Array, Float64Array
from foveate.kernels.jit.decorators import device_function, inline_function, kernel
from foveate.kernels.simd.float32 import (
    FLOAT_LANE_COUNT,
    broadcast_scalar,
    load_vector,
    make_column_indices,
    reduce_sum,
    sample_bilinear,
    store_vector,
    where,
)

#: The indices of a warp's parameters: the coefficients of (1, u, v) in the x displacement and in
#: the y displacement, in cells, and those of (intensity, 1) in the change of intensity.
SHIFT_X = 0
SLOPE_XU = 1
SLOPE_XV = 2
SHIFT_Y = 3
SLOPE_YU = 4
SLOPE_YV = 5
_INTENSITY_GAIN = 6
_INTENSITY_OFFSET = 7
#: The number of leading parameters that describe the displacement.
GEOMETRY_PARAMETER_COUNT = 6
#: The number of all parameters. A row of the normal equations fits in the narrowest vector.
PARAMETER_COUNT = 8

_MIN_ROW_COUNT = 3  # for a vertical gradient
_ITERATION_COUNT = 3
_CONVERGED_STEP = 0.005  # in cells; a smaller step ends the iteration
_ROBUST_SCALE = 0.7  # of the Geman-McClure weights, in mean absolute residuals
_MIN_ROBUST_SCALE = 1e-4  # an intensity; added to that scale, which is 0 for identical images
# Added to the diagonal of the normal equations, so that a parameter which the image does not
# constrain stays near its initial value.
_DAMPING = np.array([2e-4, 2e-3, 2e-3, 2e-4, 2e-3, 2e-3, 2e-4, 2e-4])
_DIAGONAL_GAIN = 1.0001  # keeps the pivots positive despite rounding, if the image has only stripes
_ENTRIES_PER_PASS = 4  # of `_sum_weighted_products`
# Rows of the per-cell samples, after the Jacobian's.
_RESIDUAL_ROW = PARAMETER_COUNT
_WEIGHT_ROW = PARAMETER_COUNT + 1


def fit_affine_warp(
    current: Float32Array, previous: Float32Array, dx: float, dy: float
) -> Float64Array:
    """Refine a shift by iteratively reweighted least squares, which ignores moving objects.

    Args:
        current: An intensity image, whose width is a multiple of `FLOAT_LANE_COUNT`.
        previous: The earlier image, of the same shape.
        dx: The initial horizontal shift from `previous` to `current`, in cells.
        dy: The initial vertical shift.

    Returns:
        The eight parameters that map a position in `current` to its position in `previous`.
    """
    parameters = np.zeros(PARAMETER_COUNT)
    parameters[SHIFT_X] = -dx
    parameters[SHIFT_Y] = -dy
    if len(current) >= _MIN_ROW_COUNT:
        residuals = np.empty(current.shape, np.float32)
        samples = np.empty((_WEIGHT_ROW + 1, current.size), np.float32)
        equations = np.zeros((PARAMETER_COUNT + 1, FLOAT_LANE_COUNT), np.float32)
        _refine_affine_warp(current, previous, parameters, residuals, samples, equations)
    return parameters


@device_function
def compute_warp_residual(
    current: Float32Array,
    previous: Float32Array,
    parameters: Float64Array,
    scale: float,
    residuals: Float32Array,
) -> float:
    """Compute the difference between an image and the warped earlier image.

    Args:
        current: An intensity image of at least two rows, as for `fit_affine_warp`.
        previous: The earlier image, of the same shape.
        parameters: The result of `fit_affine_warp`.
        scale: The size of these images relative to those that were fitted.
        residuals: Receives the differences, and 0 at the border and outside the overlap.

    Returns:
        The mean absolute residual.
    """
    height, width = current.shape
    sums = broadcast_scalar(0)
    cell_size = 2 / width  # in units of u and v
    for y in range(height):
        v = (y - (height - 1) / 2) * cell_size
        # The outermost cells are excluded, because they average fewer pixels than the others.
        column_limit = width - 1 if 0 < y < height - 1 else 0
        for x in range(0, width, FLOAT_LANE_COUNT):
            columns = make_column_indices(x)
            u = (columns - (width - 1) / 2) * cell_size
            row_shift_x = scale * (parameters[SHIFT_X] + parameters[SLOPE_XV] * v)
            row_shift_y = scale * (parameters[SHIFT_Y] + parameters[SLOPE_YV] * v)
            xs = columns + u * (scale * parameters[SLOPE_XU]) + row_shift_x
            ys = u * (scale * parameters[SLOPE_YU]) + (y + row_shift_y)
            is_inside_previous = (xs >= 1) & (ys >= 1) & (xs <= width - 2) & (ys <= height - 2)
            is_valid = is_inside_previous & (columns > 0) & (columns < column_limit)
            warped = sample_bilinear(previous, where(is_valid, ys, 0), where(is_valid, xs, 0))
            gain = 1 - parameters[_INTENSITY_GAIN]
            compensated = load_vector(current, y, x) * gain - parameters[_INTENSITY_OFFSET]
            residual = where(is_valid, compensated - warped, 0)
            store_vector(residuals, y, x, residual)
            sums += abs(residual)
    return reduce_sum(sums) / current.size


@kernel
def _refine_affine_warp(
    current: Float32Array,
    previous: Float32Array,
    parameters: Float64Array,
    residuals: Float32Array,
    samples: Float32Array,
    equations: Float32Array,
) -> None:
    """Update `parameters` in place by Gauss-Newton steps. The last three arrays are scratch space.

    `samples` has a column for each cell: its row of the Jacobian, its residual and its weight.
    `equations` has the matrix of the normal equations, and their right-hand side as the last row.
    """
    height, width = current.shape
    sample_count = (height - 2) * width
    for _ in range(_ITERATION_COUNT):
        mean_residual = compute_warp_residual(current, previous, parameters, 1.0, residuals)
        robust_scale = _ROBUST_SCALE * mean_residual + _MIN_ROBUST_SCALE
        for y in range(1, height - 1):
            for x in range(0, width, FLOAT_LANE_COUNT):
                u = (make_column_indices(x) * 2 + (1 - width)) / width
                v = (2 * y + 1 - height) / width
                gradient_x = (load_vector(current, y, x + 1) - load_vector(current, y, x - 1)) * 0.5
                gradient_y = (load_vector(current, y + 1, x) - load_vector(current, y - 1, x)) * 0.5
                residual = load_vector(residuals, y, x)
                denominator = 1 + residual * residual / robust_scale**2
                # Invalid cells have a residual of exactly 0.
                weight = where(abs(residual) > 0, 1 / (denominator * denominator), 0)
                sample = (
                    gradient_x,
                    gradient_x * u,
                    gradient_x * v,
                    gradient_y,
                    gradient_y * u,
                    gradient_y * v,
                    load_vector(current, y, x),
                    broadcast_scalar(1),
                    residual,
                    weight,
                )
                for row, values in enumerate(sample):
                    store_vector(samples, row, (y - 1) * width + x, values)
        for row in range(_RESIDUAL_ROW + 1):
            for first_column in range(0, min(row + 1, PARAMETER_COUNT), _ENTRIES_PER_PASS):
                entries = _sum_weighted_products(samples, sample_count, row, first_column)
                for offset, entry in enumerate(entries):
                    equations[row, first_column + offset] = entry
                    if row < PARAMETER_COUNT:
                        equations[first_column + offset, row] = entry
        _solve_normal_equations(equations)
        max_step = 0.0
        for index in range(PARAMETER_COUNT):
            step = equations[PARAMETER_COUNT, index]
            if math.isfinite(step):
                parameters[index] += step
                max_step = max(max_step, abs(step))
        if max_step < _CONVERGED_STEP:
            break


@inline_function
def _sum_weighted_products(
    samples: Float32Array, sample_count: int, row: int, first_column: int
) -> tuple[float, float, float, float]:
    """Return four entries of `row` of the normal equations. Their sums run in parallel."""
    first = broadcast_scalar(0)
    second = first
    third = first
    fourth = first
    for x in range(0, sample_count, FLOAT_LANE_COUNT):
        weighted = load_vector(samples, row, x) * load_vector(samples, _WEIGHT_ROW, x)
        first += weighted * load_vector(samples, first_column, x)
        second += weighted * load_vector(samples, first_column + 1, x)
        third += weighted * load_vector(samples, first_column + 2, x)
        fourth += weighted * load_vector(samples, first_column + 3, x)
    return reduce_sum(first), reduce_sum(second), reduce_sum(third), reduce_sum(fourth)


@device_function
def _solve_normal_equations(equations: Float32Array) -> None:
    """Damp and solve by Gauss-Jordan elimination. The last row becomes the solution."""
    solution = equations[PARAMETER_COUNT]
    for index in range(PARAMETER_COUNT):
        equations[index, index] = equations[index, index] * _DIAGONAL_GAIN + _DAMPING[index]
    for pivot in range(PARAMETER_COUNT):
        solution[pivot] /= equations[pivot, pivot]
        pivot_row = load_vector(equations, pivot, 0) / equations[pivot, pivot]
        store_vector(equations, pivot, 0, pivot_row)
        for row in range(PARAMETER_COUNT):
            if row != pivot:
                factor = equations[row, pivot]
                solution[row] -= factor * solution[pivot]
                store_vector(equations, row, 0, load_vector(equations, row, 0) - pivot_row * factor)
