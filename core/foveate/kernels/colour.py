"""Colour conversion of a downsampled image: to BGR planes, or to intensity and two opponencies."""

import numpy as np

from foveate.kernels.grid import (
    CELL_CHANNEL_COUNT,
    INTENSITY_WEIGHTS,
    DownsampledImage,
    Float32Array,
    UInt16Array,
)
from foveate.kernels.jit.decorators import inline_function, kernel, monomorphic_kernel
from foveate.kernels.simd.float32 import (
    FLOAT_LANE_COUNT,
    FloatVector,
    load_vector,
    maximum,
    minimum,
    store_vector,
    where,
)
from foveate.kernels.simd.uint16 import load_channels

#: The three colour channels of several cells.
type Channels = tuple[FloatVector, FloatVector, FloatVector]


def convert_to_bgr_planes(image: DownsampledImage) -> Float32Array:
    """Return `image`, at least 16 cells wide, as BGR in 0..1 of shape (3, height, width)."""
    height, width = image.cells.shape[:2]
    planes = np.empty((3, height, width), np.float32)
    _write_bgr_planes(image.cells, image.to_bgr, planes)
    return planes


@inline_function
def _apply_matrix_row(channels: Channels, to_bgr: Float32Array, row: int) -> FloatVector:
    result = channels[0] * to_bgr[row, 0] + to_bgr[row, 3]
    result += channels[1] * to_bgr[row, 1]
    result += channels[2] * to_bgr[row, 2]
    return minimum(maximum(result, 0), 1)


@inline_function
def convert_channels(channels: Channels, to_bgr: Float32Array) -> Channels:
    """Return blue, green and red in 0..1, for `channels` of cells with the matrix `to_bgr`."""
    blue = _apply_matrix_row(channels, to_bgr, 0)
    green = _apply_matrix_row(channels, to_bgr, 1)
    red = _apply_matrix_row(channels, to_bgr, 2)
    return blue, green, red


@inline_function
def _load_bgr(cells: UInt16Array, to_bgr: Float32Array, y: int, x: int) -> Channels:
    return convert_channels(load_channels(cells, y, CELL_CHANNEL_COUNT * x), to_bgr)


@kernel
def _write_bgr_planes(cells: UInt16Array, to_bgr: Float32Array, planes: Float32Array) -> None:
    width = planes.shape[2]
    for y in range(len(cells)):
        for start in range(0, width, FLOAT_LANE_COUNT):
            # These rows have no padding, so the last vector overlaps the previous one.
            x = min(start, width - FLOAT_LANE_COUNT)
            blue, green, red = _load_bgr(cells, to_bgr, y, x)
            store_vector(planes[0], y, x, blue)
            store_vector(planes[1], y, x, green)
            store_vector(planes[2], y, x, red)


@monomorphic_kernel
def compute_opponencies(
    cells: UInt16Array,
    to_bgr: Float32Array,
    damping: float,
    min_intensity: float,
    pyramids: Float32Array,
) -> None:
    """Compute the intensity I and the opponencies R - G and B - Y of [N] 2.1 (docs/papers.md).

    Args:
        cells: Shape (height, width, 4): the cells of a `DownsampledImage`.
        to_bgr: Shape (3, 4): its colour matrix.
        damping: The opponencies are divided by I + `damping`.
        min_intensity: Where I is below this value in 0..1, they are 0.
        pyramids: Shape (3, rows, columns), laid out as in `grid.py`. Their first levels receive
            I, R - G and B - Y.
    """
    blue_weight, green_weight, red_weight = INTENSITY_WEIGHTS
    intensity_plane = pyramids[0]
    red_green_plane = pyramids[1]
    blue_yellow_plane = pyramids[2]
    for y in range(len(cells)):
        for x in range(0, cells.shape[1], FLOAT_LANE_COUNT):
            blue, green, red = _load_bgr(cells, to_bgr, y, x)
            intensity = red * red_weight + green * green_weight + blue * blue_weight
            store_vector(intensity_plane, y, x, intensity)
            store_vector(red_green_plane, y, x, red - green)
            yellow = (red + green) * 0.5
            store_vector(blue_yellow_plane, y, x, blue - yellow)
        # In one loop, the chain of dependent instructions is too long for iterations to overlap.
        for x in range(0, cells.shape[1], FLOAT_LANE_COUNT):
            intensity = load_vector(intensity_plane, y, x)
            scale = where(intensity >= min_intensity, 1 / (intensity + damping), 0)
            store_vector(red_green_plane, y, x, load_vector(red_green_plane, y, x) * scale)
            store_vector(blue_yellow_plane, y, x, load_vector(blue_yellow_plane, y, x) * scale)
