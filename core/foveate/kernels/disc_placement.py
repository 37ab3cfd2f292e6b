"""Searches for the position of a disc next to a ring, away from obstacles and image detail."""

import math

from numpy import complex128, int32
from numpy.typing import NDArray

from foveate.frame import Image
from foveate.kernels.grid import Float64Array
from foveate.kernels.jit.decorators import inline_function, monomorphic_kernel

#: The x and y of the centre, and the radius.
type Circle = tuple[float, float, float]

# The cost per grey level of mean image gradient under a disc, and the limit of that gradient.
_GRADIENT_COST = 0.04
_MAX_GRADIENT = 35.0


@monomorphic_kernel
def find_cheapest_offset(
    ring: Circle,
    radius: float,
    offsets: NDArray[complex128],
    offset_costs: Float64Array,
    obstacles: Float64Array,
    gradient_integral: NDArray[int32],
    canvas_size: tuple[int, int],
) -> tuple[int, float, float]:
    """Return the index of the cheapest offset for a disc next to `ring`, and that disc's x and y.

    Args:
        ring: As for `compute_disc_centre`, as are `radius` and `canvas_size`.
        offsets: Shape (n,): the candidate offsets.
        offset_costs: Shape (n,): the cost of each candidate on an empty canvas.
        obstacles: Shape (m, 6): boxes with rounded corners, as the centre's x and y, half the width
            and half the height without the rounding, the corner radius, and the cost of a full
            overlap.
        gradient_integral: The canvas's `integrate_gradient`. Its cost keeps the disc off detail
            that is no obstacle, such as the face around a ring on an eye.
    """
    best_index = 0
    best_cost = math.inf
    for index in range(len(offsets)):
        cost = offset_costs[index]
        if cost >= best_cost:
            continue
        x, y = _compute_centre(ring, radius, offsets[index], canvas_size)
        cost += _compute_gradient_cost(gradient_integral, x, y, radius, canvas_size)
        if cost >= best_cost:
            continue
        cost += _compute_overlap_cost(obstacles, x, y, radius)
        if cost < best_cost:
            best_index = index
            best_cost = cost
    x, y = _compute_centre(ring, radius, offsets[best_index], canvas_size)
    return best_index, x, y


@monomorphic_kernel
def compute_disc_centre(
    ring: Circle, radius: float, offset: complex, canvas_size: tuple[int, int]
) -> tuple[float, float]:
    """Return the centre (x, y) of a disc of `radius` next to `ring`.

    The phase of `offset` is the direction from the ring's centre. At magnitude 1 the disc touches
    the ring, and each further 1 moves it away by `radius`. The disc stays within `canvas_size`.
    """
    return _compute_centre(ring, radius, offset, canvas_size)


@monomorphic_kernel
def integrate_gradient(pixels: Image, stride: int, integral: NDArray[int32]) -> None:
    """Write the integral image of the morphological gradient of `pixels[::stride, ::stride, 1]`.

    The gradient is the range of 3 x 3 samples. `integral` has one more row and column than there
    are samples; the first of each must be 0.
    """
    row_count = integral.shape[0] - 1
    column_count = integral.shape[1] - 1
    for row in range(row_count):
        ys = max(row - 1, 0) * stride, row * stride, min(row + 1, row_count - 1) * stride
        left = _find_extrema(pixels, ys, 0)
        middle = left
        row_sum = 0
        for column in range(column_count):
            right = _find_extrema(pixels, ys, min(column + 1, column_count - 1) * stride)
            row_sum += max(left[1], middle[1], right[1]) - min(left[0], middle[0], right[0])
            integral[row + 1, column + 1] = integral[row, column + 1] + row_sum
            left = middle
            middle = right


@inline_function
def _find_extrema(pixels: Image, ys: tuple[int, int, int], x: int) -> tuple[int, int]:
    """Return the minimum and maximum green of the three pixels in rows `ys` of column `x`."""
    top = int(pixels[ys[0], x, 1])
    middle = int(pixels[ys[1], x, 1])
    bottom = int(pixels[ys[2], x, 1])
    return min(top, middle, bottom), max(top, middle, bottom)


@inline_function
def _compute_centre(
    ring: Circle, radius: float, offset: complex, canvas_size: tuple[int, int]
) -> tuple[float, float]:
    """Return what `compute_disc_centre` does, for compiled callers."""
    ring_x, ring_y, ring_radius = ring
    width, height = canvas_size
    scale = ring_radius / math.sqrt(offset.real**2 + offset.imag**2) + radius
    x = min(max(ring_x + scale * offset.real, radius), width - radius)
    y = min(max(ring_y + scale * offset.imag, radius), height - radius)
    return x, y


@inline_function
def _compute_overlap_cost(obstacles: Float64Array, x: float, y: float, radius: float) -> float:
    """Return the cost of the overlaps of a disc at (`x`, `y`) with `obstacles`.

    It grows with the square root of the penetration depth, so that even a slight overlap counts.
    """
    cost = 0.0
    for obstacle in obstacles:
        distance_x = max(abs(x - obstacle[0]) - obstacle[2], 0.0)
        distance_y = max(abs(y - obstacle[1]) - obstacle[3], 0.0)
        squared_distance = distance_x**2 + distance_y**2
        contact_distance = radius + obstacle[4]
        if squared_distance < contact_distance**2:
            depth = max(contact_distance - math.sqrt(squared_distance), 0.0)
            cost += obstacle[5] * math.sqrt(min(depth / (2 * radius), 1.0))
    return cost


@inline_function
def _compute_gradient_cost(
    integral: NDArray[int32], x: float, y: float, radius: float, canvas_size: tuple[int, int]
) -> float:
    """Return the cost of the mean gradient in the square around a disc at (`x`, `y`)."""
    top, bottom = _find_sample_range(y, radius, canvas_size[1], integral.shape[0] - 1)
    left, right = _find_sample_range(x, radius, canvas_size[0], integral.shape[1] - 1)
    total = integral[bottom, right] - integral[top, right]
    total -= integral[bottom, left] - integral[top, left]
    return float(_GRADIENT_COST * min(total / ((bottom - top) * (right - left)), _MAX_GRADIENT))


@inline_function
def _find_sample_range(
    centre: float, radius: float, length: int, sample_count: int
) -> tuple[int, int]:
    """Return the range of the samples within `radius` of `centre`, on an axis of `length` pixels.

    It is never empty.
    """
    samples_per_pixel = sample_count / length
    index = min(max(int(centre * samples_per_pixel), 0), sample_count - 1)
    extent = int(radius * samples_per_pixel)
    return max(index - extent, 0), min(index + extent + 1, sample_count)
