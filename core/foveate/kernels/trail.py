"""Resamples the positions of a track to the points of the polyline that shows its trail."""

import math

from foveate.kernels.grid import Float32Array, Float64Array
from foveate.kernels.jit.decorators import inline_function, monomorphic_kernel

#: The scale along x and y, and then the offset along x and y.
type Transform = tuple[float, float, float, float]

# Keeps a divisor above 0.
_MIN_DISTANCE_PIXELS = 1e-12


@monomorphic_kernel
def resample_trail(
    trail: Float32Array,
    transform: Transform,
    circle: tuple[float, float, float],
    max_length: float,
    points: Float64Array,
) -> bool:
    """Write equally spaced, smoothed points along the newest part of a trail outside a circle.

    Args:
        trail: Positions of shape (n, 2), oldest first.
        transform: Converts those positions to the pixels of the other parameters.
        circle: The centre's x and y, and the radius.
        max_length: The largest arc length to cover.
        points: The output, of shape (at least 2, 2). It starts on the circle.

    Returns:
        Whether `points` was written, which needs a position outside the circle.
    """
    centre_x, centre_y, radius = circle
    next_index = len(trail) - 1
    while next_index >= 0:
        if _compute_offset(trail, next_index, transform, centre_x, centre_y)[2] > radius:
            break
        next_index -= 1
    if next_index < 0:
        return False

    delta_x, delta_y, distance = _compute_offset(trail, next_index, transform, centre_x, centre_y)
    x = centre_x + delta_x * radius / distance
    y = centre_y + delta_y * radius / distance
    length = distance - radius
    for index in range(next_index):
        step_x = (trail[index + 1, 0] - trail[index, 0]) * transform[0]
        step_y = (trail[index + 1, 1] - trail[index, 1]) * transform[1]
        length += math.sqrt(step_x**2 + step_y**2)
    spacing = min(length, max_length) / (len(points) - 1)

    for index in range(len(points)):
        points[index, 0] = x
        points[index, 1] = y
        remaining = spacing
        while remaining > 0 and next_index >= 0:
            delta_x, delta_y, distance = _compute_offset(trail, next_index, transform, x, y)
            fraction = min(remaining / max(distance, _MIN_DISTANCE_PIXELS), 1.0)
            x += fraction * delta_x
            y += fraction * delta_y
            if distance <= remaining:
                next_index -= 1
            remaining -= distance
    _smooth_points(points)
    return True


@inline_function
def _compute_offset(
    trail: Float32Array, index: int, transform: Transform, x: float, y: float
) -> tuple[float, float, float]:
    """Return the vector from (`x`, `y`) to the transformed `trail[index]`, and its length."""
    scale_x, scale_y, offset_x, offset_y = transform
    delta_x = trail[index, 0] * scale_x + offset_x - x
    delta_y = trail[index, 1] * scale_y + offset_y - y
    return delta_x, delta_y, math.sqrt(delta_x**2 + delta_y**2)


@inline_function
def _smooth_points(points: Float64Array) -> None:
    """Apply a binomial filter in place to all but the first and last of `points`."""
    for axis in range(2):
        previous = points[0, axis]
        for index in range(1, len(points) - 1):
            current = points[index, axis]
            points[index, axis] = (previous + 2 * current + points[index + 1, axis]) / 4
            previous = current
