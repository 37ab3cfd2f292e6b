"""The contour of a connected region of a map, with sub-cell precision."""

from foveate.kernels.grid import Float32Array
from foveate.kernels.jit.decorators import device_function, inline_function


@inline_function
def _is_above(values: Float32Array, x: int, y: int, threshold: float) -> bool:
    """Return whether the cell (`x`, `y`) is within the map `values`, and above `threshold`."""
    row_count, column_count = values.shape
    return 0 <= x < column_count and 0 <= y < row_count and values[y, x] > threshold


@device_function
def trace_contour(
    values: Float32Array, threshold: float, seed: tuple[int, int], points: Float32Array
) -> int:
    """Write the outer contour of a 4-connected region, clockwise, and return its point count.

    There is a point on each side of a cell that faces outward, where the interpolated map equals
    `threshold`, or where the map ends. The map's corners are points too.

    Args:
        values: The map.
        threshold: The value that the region's cells exceed.
        seed: The (x, y) of one of those cells.
        points: Shape (2 * cells + 6, 2): receives the (x, y) points, in cells.
    """
    x, y = seed
    while True:
        while _is_above(values, x, y - 1, threshold):
            y -= 1
        point_count, turn_count, top_x, top_y = _follow_boundary(values, threshold, x, y, points)
        if turn_count > 0:
            return point_count
        # That was a hole's boundary. The search continues above the hole.
        x = top_x
        y = top_y


@device_function
def _follow_boundary(
    values: Float32Array, threshold: float, start_x: int, start_y: int, points: Float32Array
) -> tuple[int, int, int, int]:
    """Write the `points` of the boundary along the upper side of the cell (`start_x`, `start_y`).

    Returns:
        The point count, the number of clockwise quarter turns, which is -4 around a hole, and the
        x and y of the highest cell on the boundary.
    """
    row_count, column_count = values.shape
    x = top_x = start_x
    y = top_y = start_y
    normal_x = 0
    normal_y = -1
    point_count = 0
    turn_count = 0
    while True:
        is_at_edge = not (0 <= x + normal_x < column_count and 0 <= y + normal_y < row_count)
        offset = 0.5
        if not is_at_edge:
            outer_value = values[y + normal_y, x + normal_x]
            offset = (values[y, x] - threshold) / (values[y, x] - outer_value)
        points[point_count, 0] = x + offset * normal_x
        points[point_count, 1] = y + offset * normal_y
        point_count += 1

        step_x = -normal_y
        step_y = normal_x
        if not _is_above(values, x + step_x, y + step_y, threshold):
            if is_at_edge and not (0 <= x + step_x < column_count and 0 <= y + step_y < row_count):
                points[point_count, 0] = x + (normal_x + step_x) / 2
                points[point_count, 1] = y + (normal_y + step_y) / 2
                point_count += 1
            normal_x = step_x
            normal_y = step_y
            turn_count += 1
        elif _is_above(values, x + step_x + normal_x, y + step_y + normal_y, threshold):
            x += step_x + normal_x
            y += step_y + normal_y
            normal_x = -step_x
            normal_y = -step_y
            turn_count -= 1
        else:
            x += step_x
            y += step_y
        if y < top_y:
            top_x = x
            top_y = y
        if x == start_x and y == start_y and normal_y == -1:
            return point_count, turn_count, top_x, top_y
