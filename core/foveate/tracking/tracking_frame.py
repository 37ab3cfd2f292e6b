"""The inputs that all tracking kernels share, and conversions between pixels and pyramid cells."""

from typing import NamedTuple

from foveate.kernels.grid import Float32Array, Int64Array
from foveate.kernels.jit.decorators import device_function, inline_function
from foveate.kernels.patches import sample_patch
from foveate.kernels.pyramid import get_level_bounds

MAX_LEVEL_INDEX = 3  # A coarser level is smaller than a template.


class TrackingFrame(NamedTuple):
    """One frame, as the tracking kernels see it. A 2-D vector is the complex number x + iy.

    Attributes:
        pyramids: The pyramids of intensity and the two opponencies.
        levels: Their layout.
        size: The frame's width and height in pixels.
        cell_size: The width and height in pixels of a cell of the first level.
        diagonal: The length of the frame's diagonal in pixels.
        duration: Seconds since the previous frame.
        global_shift: The dominant displacement since then, in pixels.
    """

    pyramids: Float32Array
    levels: Int64Array
    size: complex
    cell_size: complex
    diagonal: float
    duration: float
    global_shift: complex


@inline_function
def get_cell_size(frame: TrackingFrame, level_index: int) -> complex:
    """Return the width and height in pixels of a cell of level `level_index` of `frame`."""
    factor = 1 << level_index
    return complex(frame.cell_size.real * factor, frame.cell_size.imag * factor)


@inline_function
def convert_to_cells(position: complex, cell_size: complex) -> complex:
    """Convert `position` from frame pixels to cells that measure `cell_size` pixels."""
    x = (position.real + 0.5) / cell_size.real - 0.5
    y = (position.imag + 0.5) / cell_size.imag - 0.5
    return complex(x, y)


@inline_function
def convert_to_pixels(position: complex, cell_size: complex) -> complex:
    """Convert `position` from cells that measure `cell_size` pixels to frame pixels."""
    x = (position.real + 0.5) * cell_size.real - 0.5
    y = (position.imag + 0.5) * cell_size.imag - 0.5
    return complex(x, y)


@inline_function
def is_inside_frame(position: complex, frame: TrackingFrame) -> bool:
    """Return whether `position`, in pixels, lies within `frame`."""
    is_inside_x = -0.5 <= position.real <= frame.size.real - 0.5
    return is_inside_x and -0.5 <= position.imag <= frame.size.imag - 0.5


@device_function
def select_level(half_size: complex, max_cell_count: float, cell_size: complex) -> int:
    """Return the finest level at which `half_size` pixels span at most `max_cell_count` cells.

    `cell_size` is that of the first level.
    """
    cell_count = max(half_size.real / cell_size.real, half_size.imag / cell_size.imag)
    for level_index in range(MAX_LEVEL_INDEX):
        if cell_count <= max_cell_count * (1 << level_index):
            return level_index
    return MAX_LEVEL_INDEX


@inline_function
def sample_at_pixel(
    pyramids: Float32Array,
    frame: TrackingFrame,
    level_index: int,
    position: complex,
    patch: Float32Array,
) -> None:
    """Fill `patch` around the pixel `position`, from level `level_index` of `pyramids`.

    `pyramids` have the layout of those of `frame`.
    """
    centre = convert_to_cells(position, get_cell_size(frame, level_index))
    sample_patch(pyramids, get_level_bounds(frame.levels, level_index), centre, patch)
