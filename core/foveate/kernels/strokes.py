"""Anti-aliased circles and polylines with a dark border, drawn in place from their distance fields.

`pixels` is BGR or BGRA, of shape (height, width, channels); an alpha of 255 stays 255. All
lengths are in pixels, and integer coordinates are pixel centres. Shapes are clipped to the image.
"""

import math

from foveate.frame import Image
from foveate.kernels.alpha_blend import composite_vectors
from foveate.kernels.grid import Float64Array
from foveate.kernels.jit.decorators import inline_function, monomorphic_kernel
from foveate.kernels.simd.float32 import (
    FLOAT_LANE_COUNT,
    FloatVector,
    clip_to_unit_range,
    compute_square_root,
    make_column_indices,
    maximum,
    minimum,
    round_down,
    where,
)

# Half of the line's width, the width of the border on each side, and the line's BGR colour.
type Pen = tuple[float, float, tuple[int, int, int]]
# The x and y of a segment's start and of its vector, and the reciprocal of its squared length.
type _Segment = tuple[float, float, float, float, float]

# The border's opacity next to the line. It falls linearly to 0 at the border's outer edge.
_BORDER_OPACITY = 0.8
# The fraction of each period of a dashed circle that is drawn.
_DASH_DUTY_CYCLE = 0.55
# For t from 0 to 1, atan(t) / (pi / 4) is t * (1 + this * (1 - t)), within 0.005.
_ARCTANGENT_COEFFICIENT = 0.348
# Squared distances that differ by less, in square pixels, are equal. It exceeds the rounding error.
_SQUARED_DISTANCE_TOLERANCE = 1e-3
# Keeps a divisor above 0.
_EPSILON = 1e-12


@monomorphic_kernel
def draw_circle(
    pixels: Image,
    centre_x: float,
    centre_y: float,
    radius: float,
    pen: Pen,
    dashes_per_octant: int,
    opacity: float,
) -> None:
    """Draw on `pixels` the circle of `radius` around (`centre_x`, `centre_y`) with `pen`.

    It is solid if `dashes_per_octant` is 0. `opacity` is from 0 to 1.
    """
    height, width, _ = pixels.shape
    extent = _get_pen_extent(pen)
    outer_radius = radius + extent
    inner_radius = max(radius - extent, 0.0)
    dash_period = math.pi / 4 * radius / max(dashes_per_octant, 1)
    top, bottom = _clip_range(centre_y - outer_radius, centre_y + outer_radius, height)
    for y in range(top, bottom):
        offset_y = abs(y - centre_y)
        outer_x = math.sqrt(max(outer_radius**2 - offset_y**2, 0.0))
        inner_x = math.sqrt(max(inner_radius**2 - offset_y**2, 0.0))
        for side in range(2):
            span_start = centre_x + inner_x if side else centre_x - outer_x
            left, right = _clip_range(span_start, span_start + outer_x - inner_x, width)
            for x in range(left, right, FLOAT_LANE_COUNT):
                offset_x = abs(make_column_indices(x - centre_x))
                distance = abs(compute_square_root(offset_x * offset_x + offset_y**2) - radius)
                if dashes_per_octant:
                    angle = _compute_octant_fraction(offset_x, offset_y)
                    phase = dashes_per_octant * angle
                    gap = abs(phase - round_down(phase + 0.5)) - _DASH_DUTY_CYCLE / 2
                    distance = maximum(distance, gap * dash_period + pen[0])
                # The lanes past this span may belong to the other one.
                distance = where(make_column_indices(x) < right, distance, math.inf)
                _composite_stroke(pixels, y, x, distance, pen, opacity)


@monomorphic_kernel
def draw_polyline(
    pixels: Image, points: Float64Array, pen: Pen, start_opacity: float, end_opacity: float
) -> None:
    """Draw on `pixels` the open polyline through `points`, of shape (n, 2), with `pen`.

    The segments' opacity runs linearly from `start_opacity` to `end_opacity`, each from 0 to 1.
    """
    height, width, _ = pixels.shape
    extent = _get_pen_extent(pen)
    last_index = len(points) - 2
    for index in range(last_index + 1):
        opacity = start_opacity + (end_opacity - start_opacity) * index / max(last_index, 1)
        segment = _load_segment(points, index)
        previous_segment = _load_segment(points, max(index - 1, 0))
        next_segment = _load_segment(points, min(index + 1, last_index))
        start_x, start_y, delta_x, delta_y, _ = segment
        left, right = _clip_range(
            start_x + min(delta_x, 0.0) - extent, start_x + max(delta_x, 0.0) + extent, width
        )
        top, bottom = _clip_range(
            start_y + min(delta_y, 0.0) - extent, start_y + max(delta_y, 0.0) + extent, height
        )
        for y in range(top, bottom):
            for x in range(left, right, FLOAT_LANE_COUNT):
                squared_distance = _compute_squared_distance(segment, x, y)
                distance = compute_square_root(squared_distance)
                # Only the nearest segment draws, or the first of two, so no pixel is blended twice.
                next_excess = _compute_squared_distance(next_segment, x, y) - squared_distance
                distance = where(next_excess >= -_SQUARED_DISTANCE_TOLERANCE, distance, math.inf)
                if index > 0:
                    excess = _compute_squared_distance(previous_segment, x, y) - squared_distance
                    distance = where(excess > _SQUARED_DISTANCE_TOLERANCE, distance, math.inf)
                _composite_stroke(pixels, y, x, distance, pen, opacity)


@inline_function
def _get_pen_extent(pen: Pen) -> float:
    """Return the distance from the centre line beyond which `pen` changes no pixel."""
    half_width, border_width, _ = pen
    return half_width + border_width + 0.5


@inline_function
def _clip_range(start: float, stop: float, size: int) -> tuple[int, int]:
    """Return the range of the integers from `start` to before `stop`, within 0 to `size`."""
    return math.ceil(min(max(start, 0.0), size)), math.ceil(min(max(stop, 0.0), size))


@inline_function
def _compute_octant_fraction(offset_x: FloatVector, offset_y: float) -> FloatVector:
    """Return the angle between a non-negative offset and the nearer axis, in eighths of a turn."""
    tangent = minimum(offset_x, offset_y) / maximum(offset_x, max(offset_y, _EPSILON))
    return tangent * (1 + _ARCTANGENT_COEFFICIENT * (1 - tangent))


@inline_function
def _load_segment(points: Float64Array, index: int) -> _Segment:
    """Return the segment from `points[index]` to the next point."""
    delta_x = points[index + 1, 0] - points[index, 0]
    delta_y = points[index + 1, 1] - points[index, 1]
    inverse_squared_length = 1 / (delta_x**2 + delta_y**2 + _EPSILON)
    return points[index, 0], points[index, 1], delta_x, delta_y, inverse_squared_length


@inline_function
def _compute_squared_distance(segment: _Segment, x: int, y: int) -> FloatVector:
    """Return the squared distances to `segment` from the pixels that start at (`x`, `y`)."""
    start_x, start_y, delta_x, delta_y, inverse_squared_length = segment
    offset_x = make_column_indices(x - start_x)
    offset_y = y - start_y
    projection = (offset_x * delta_x + offset_y * delta_y) * inverse_squared_length
    fraction = clip_to_unit_range(projection)
    distance_x = offset_x - fraction * delta_x
    distance_y = offset_y - fraction * delta_y
    return distance_x * distance_x + distance_y * distance_y


@inline_function
def _composite_stroke(
    pixels: Image, y: int, x: int, distance: FloatVector, pen: Pen, opacity: float
) -> None:
    """Blend the pixels that start at (`x`, `y`), each at its `distance` from the centre line."""
    half_width, border_width, (blue, green, red) = pen
    coverage = clip_to_unit_range(half_width + 0.5 - distance)
    # Unlike a division, the reciprocal moves out of the caller's loop.
    border_depth = (_get_pen_extent(pen) - distance) * (1 / border_width)
    border = _BORDER_OPACITY * clip_to_unit_range(border_depth)
    alpha = 255 * (coverage + border * (1 - coverage))
    source = blue * coverage, green * coverage, red * coverage, alpha
    composite_vectors(pixels, y, x, source, opacity)
