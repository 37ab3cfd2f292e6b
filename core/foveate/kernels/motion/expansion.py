"""The focus of expansion of a flow field.

When a camera moves forward, all static scenery flows away from one point, at a speed that depends
on its distance. When it moves backward, scenery flows toward that point.

Positions are relative to the frame's centre, and span -1..1 over its width.
"""

from foveate.kernels.grid import Float32Array
from foveate.kernels.jit.decorators import device_function, inline_function
from foveate.kernels.simd.float32 import (
    FLOAT_LANE_COUNT,
    FloatVector,
    broadcast_scalar,
    compute_square_root,
    load_vector,
    make_column_indices,
    reduce_sum,
    where,
)

#: Indices of the planes that `fit_focus_of_expansion` reads: the unit vector of the flow, the
#: weight of a cell in the fit, and its weight in the support.
DIRECTION_X_PLANE = 0
DIRECTION_Y_PLANE = 1
FIT_WEIGHT_PLANE = 2
SUPPORT_WEIGHT_PLANE = 3

_ITERATION_COUNT = 4  # of the reweighted fit
_ROBUST_SCALE = 0.05  # of the Geman-McClure weights, as 1 - |cosine|
_DAMPING = 1e-3  # added to the diagonal of the normal equations
_DIAGONAL_GAIN = 1.0001  # keeps the determinant positive despite rounding, if all flow is parallel
_MIN_RADIAL_COSINE = 0.9  # A flow within 26 degrees of the ray supports the focus.
_EPSILON = 1e-12


@inline_function
def compute_norm(x: FloatVector, y: FloatVector) -> FloatVector:
    """Return the length of the vectors (`x`, `y`). It is never 0, so it can be a divisor."""
    return compute_square_root(x * x + y * y + _EPSILON)


@inline_function
def get_cell_positions(height: int, width: int, y: int, x: int) -> tuple[FloatVector, FloatVector]:
    """Return the positions of the cells from column `x` of row `y`, in `height` x `width` cells."""
    position_x = (make_column_indices(x) * 2 + (1 - width)) * (1 / width)
    return position_x, broadcast_scalar((2 * y + 1 - height) / width)


@inline_function
def _compute_radial_cosine(
    planes: Float32Array, width: int, y: int, x: int, focus_x: float, focus_y: float
) -> FloatVector:
    """Return the cosine between the flow from cell (`x`, `y`) on and the rays from the focus."""
    position_x, position_y = get_cell_positions(planes.shape[1], width, y, x)
    ray_x = position_x - focus_x
    ray_y = position_y - focus_y
    projection = load_vector(planes[DIRECTION_X_PLANE], y, x) * ray_x
    projection += load_vector(planes[DIRECTION_Y_PLANE], y, x) * ray_y
    return projection / compute_norm(ray_x, ray_y)


@device_function
def fit_focus_of_expansion(planes: Float32Array, width: int) -> tuple[float, float, float]:
    """Find the point nearest to the lines of flow, by iteratively reweighted least squares.

    Args:
        planes: The four planes that the `_PLANE` constants index.
        width: The number of their columns that hold cells; a multiple of `FLOAT_LANE_COUNT`.

    Returns:
        The position x and y of the focus, and its support: the total support weight of the cells
        that flow away from it, or minus that of the cells that flow toward it if that is larger.
    """
    height = planes.shape[1]
    focus_x = 0.0
    focus_y = 0.0
    for iteration in range(_ITERATION_COUNT):
        sums_xx = broadcast_scalar(0)
        sums_xy = broadcast_scalar(0)
        sums_yy = broadcast_scalar(0)
        targets_x = broadcast_scalar(0)
        targets_y = broadcast_scalar(0)
        for y in range(height):
            for x in range(0, width, FLOAT_LANE_COUNT):
                weight = load_vector(planes[FIT_WEIGHT_PLANE], y, x)
                if iteration > 0:
                    cosine = _compute_radial_cosine(planes, width, y, x, focus_x, focus_y)
                    denominator = 1 + (1 - abs(cosine)) * (1 / _ROBUST_SCALE)
                    weight = weight / (denominator * denominator)
                # A cell's line of flow is the set of points p with normal . p = distance.
                normal_x = load_vector(planes[DIRECTION_Y_PLANE], y, x)
                normal_y = 0 - load_vector(planes[DIRECTION_X_PLANE], y, x)
                position_x, position_y = get_cell_positions(height, width, y, x)
                distance = normal_x * position_x + normal_y * position_y
                sums_xx += weight * normal_x * normal_x
                sums_xy += weight * normal_x * normal_y
                sums_yy += weight * normal_y * normal_y
                targets_x += weight * normal_x * distance
                targets_y += weight * normal_y * distance
        xx = reduce_sum(sums_xx) * _DIAGONAL_GAIN + _DAMPING
        xy = float(reduce_sum(sums_xy))
        yy = reduce_sum(sums_yy) * _DIAGONAL_GAIN + _DAMPING
        determinant = xx * yy - xy * xy
        focus_x = (yy * reduce_sum(targets_x) - xy * reduce_sum(targets_y)) / determinant
        focus_y = (xx * reduce_sum(targets_y) - xy * reduce_sum(targets_x)) / determinant

    outward_sums = broadcast_scalar(0)
    inward_sums = broadcast_scalar(0)
    for y in range(height):
        for x in range(0, width, FLOAT_LANE_COUNT):
            cosine = _compute_radial_cosine(planes, width, y, x, focus_x, focus_y)
            weight = load_vector(planes[SUPPORT_WEIGHT_PLANE], y, x)
            outward_sums += where(cosine > _MIN_RADIAL_COSINE, weight, 0)
            inward_sums += where(cosine < -_MIN_RADIAL_COSINE, weight, 0)
    outward = reduce_sum(outward_sums)
    inward = reduce_sum(inward_sums)
    return focus_x, focus_y, outward if outward >= inward else -inward
