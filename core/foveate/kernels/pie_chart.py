"""Colours the slices of a pie chart, and blends it over an image."""

import math

from foveate.frame import Image
from foveate.kernels.alpha_blend import composite_vectors
from foveate.kernels.grid import Float32Array
from foveate.kernels.jit.decorators import inline_function, monomorphic_kernel
from foveate.kernels.simd.float32 import (
    FLOAT_LANE_COUNT,
    FloatVector,
    broadcast_scalar,
    clip_to_unit_range,
    compute_square_root,
    load_vector,
    make_column_indices,
    minimum,
    where,
)
from foveate.kernels.simd.pixels import load_pixels

#: The radii between which the slices lie, and the width of the separators between them, in pixels.
type SliceGeometry = tuple[float, float, float]


@monomorphic_kernel
def composite_pie_chart(
    pixels: Image,
    left: int,
    top: int,
    disc: Image,
    angles: Float32Array,
    geometry: SliceGeometry,
    slices: Float32Array,
    opacity: float,
) -> None:
    """Blend a white disc with coloured slices over an image, clipped to that image.

    Args:
        pixels: A BGR or BGRA image of shape (height, width, channels).
        left: The column at which `disc` starts; `top` is the row. Both may be outside.
        disc: A square sprite of premultiplied BGRA. It is opaque white where the slices lie, and
            transparent outside its inscribed circle.
        angles: The angle of each pixel of `disc` in turns. Rows are padded by `MAX_LANE_COUNT`.
        geometry: The area of the slices, around the centre of `disc`.
        slices: Shape (slice count, 4), by angle: each slice's blue, green and red, and its positive
            share. White separates them, if there are several.
        opacity: The pie chart's opacity, from 0 to 1.
    """
    height, width, _ = pixels.shape
    side_length = len(disc)
    centre = (side_length - 1) / 2
    inner_radius, outer_radius, separator_width = geometry
    total_share = 0.0
    for index in range(len(slices)):
        total_share += slices[index, 3]

    for row in range(max(-top, 0), min(side_length, height - top)):
        squared_offset_y = (row - centre) ** 2
        inset = int(side_length / 2 - math.sqrt(side_length**2 / 4 - squared_offset_y))
        stop = min(side_length - inset, width - left)
        for column in range(max(inset, -left), stop, FLOAT_LANE_COUNT):
            offset_x = make_column_indices(column - centre)
            distance = compute_square_root(offset_x * offset_x + squared_offset_y)
            depth = minimum(outer_radius - distance, distance - inner_radius)
            coverage = clip_to_unit_range(depth + 0.5)
            angle = load_vector(angles, row, column) * total_share
            slice_blue, slice_green, slice_red, margin = _find_slices(slices, angle)
            if len(slices) > 1:
                arc_length = margin * distance * (2 * math.pi / total_share)
                coverage = coverage * clip_to_unit_range(arc_length + (0.5 - separator_width / 2))
            blue, green, red, alpha = load_pixels(disc, row, column)
            blue += coverage * (slice_blue - 255)
            green += coverage * (slice_green - 255)
            red += coverage * (slice_red - 255)
            composite_vectors(pixels, top + row, left + column, (blue, green, red, alpha), opacity)


@inline_function
def _find_slices(
    slices: Float32Array, angle: FloatVector
) -> tuple[FloatVector, FloatVector, FloatVector, FloatVector]:
    """Return the blue, green and red of the slice at each `angle`, and the angle to its nearer end.

    Angles have the unit of the shares.
    """
    blue = broadcast_scalar(0)
    green = blue
    red = blue
    margin = angle
    angle_in_slice = angle
    for index in range(len(slices)):
        is_past_start = angle_in_slice >= 0
        blue = where(is_past_start, slices[index, 0], blue)
        green = where(is_past_start, slices[index, 1], green)
        red = where(is_past_start, slices[index, 2], red)
        angle_in_slice = angle_in_slice - slices[index, 3]
        margin = minimum(margin, abs(angle_in_slice))
    return blue, green, red, margin
