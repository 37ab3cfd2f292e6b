"""Per-cell appearance features, from intensity and two opponencies: colour bins, texture bands."""

import numpy as np

from foveate.kernels.grid import Float32Array, UInt16Array
from foveate.kernels.jit.decorators import inline_function, kernel

# An opponency v is companded to gain * v / (|v| + knee), which stays just inside -0.5..0.5.
_COMPANDING_GAIN = np.float32(0.599)
_COMPANDING_KNEE = np.float32(0.1)
# The (dy, dx) of each second derivative.
_DERIVATIVE_DIRECTIONS = ((0, 1), (1, 0), (1, 1), (1, -1))
# Indices into the `bands` of `compute_texture_bands`.
_FIRST_POSITIVE_BAND = 4
_FIRST_NEGATIVE_BAND = 7


@inline_function
def compand_opponency(opponency: np.float32) -> np.float32:
    """Map `opponency` to 0..1. The slope is highest near grey, where natural colours are dense."""
    return _COMPANDING_GAIN * opponency / (abs(opponency) + _COMPANDING_KNEE) + np.float32(0.5)


@inline_function
def _quantize_opponency(opponency: np.float32, bin_count: int) -> np.int32:
    return np.int32(compand_opponency(opponency) * np.float32(bin_count))


@kernel
def compute_colour_bins(
    planes: Float32Array, intensity_bin_count: int, opponency_bin_count: int, bins: UInt16Array
) -> None:
    """Quantize the colour of each cell to a flat index into a 3-D histogram.

    Args:
        planes: Shape (3, cells): intensity in 0..1, and two opponencies in -0.5..0.5.
        intensity_bin_count: The length of the histogram's first axis.
        opponency_bin_count: The length of its second and third axes.
        bins: Shape (cells,): receives the indices.
    """
    intensity_scale = np.float32(intensity_bin_count - 0.001)  # White falls in the last bin.
    for cell in range(len(bins)):
        intensity_bin = np.int32(planes[0, cell] * intensity_scale)
        first_bin = _quantize_opponency(planes[1, cell], opponency_bin_count)
        second_bin = _quantize_opponency(planes[2, cell], opponency_bin_count)
        row_index = intensity_bin * opponency_bin_count + first_bin
        bins[cell] = row_index * opponency_bin_count + second_bin


@kernel
def compute_texture_bands(
    planes: Float32Array,
    padded_intensity: Float32Array,
    surrounds: Float32Array,
    bands: Float32Array,
) -> None:
    """Compute ten texture bands, each the square root of a filter response's magnitude.

    Args:
        planes: Shape (3, height, width): intensity and two opponencies.
        padded_intensity: The first plane with a border of one cell.
        surrounds: The local mean of `planes`, of the same shape.
        bands: Shape (10, height, width). Receives the second derivative of intensity in four
            directions, then each plane's positive contrast with its surround, then its negative.
    """
    height, width = planes.shape[1:]
    zero = np.float32(0)
    for y in range(height):
        for band, (dy, dx) in enumerate(_DERIVATIVE_DIRECTIONS):
            backward = padded_intensity[y + 1 - dy, 1 - dx :]
            forward = padded_intensity[y + 1 + dy, 1 + dx :]
            centre = planes[0, y]
            output = bands[band, y]
            for x in range(width):
                output[x] = np.sqrt(abs(backward[x] + forward[x] - centre[x] - centre[x]))
        for channel in range(3):
            centre = planes[channel, y]
            surround = surrounds[channel, y]
            positive = bands[_FIRST_POSITIVE_BAND + channel, y]
            negative = bands[_FIRST_NEGATIVE_BAND + channel, y]
            for x in range(width):
                contrast = centre[x] - surround[x]
                response = np.sqrt(abs(contrast))
                positive[x] = response if contrast > 0 else zero
                negative[x] = zero if contrast > 0 else response
