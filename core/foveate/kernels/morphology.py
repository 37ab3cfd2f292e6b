"""Greyscale closing by a 3x3 square. `cv2.morphologyEx` spends most of its time on set-up."""

from foveate.kernels.grid import Float32Array
from foveate.kernels.jit.decorators import device_function, monomorphic_kernel
from foveate.kernels.pyramid import pad_row_edges
from foveate.kernels.simd.float32 import FLOAT_LANE_COUNT, load_vector, maximum, store_vector


@device_function
def _dilate_and_negate(source: Float32Array, scratch: Float32Array, target: Float32Array) -> None:
    """Write minus the 3x3 maximum of `source` to `target`, which may be `source`."""
    height, width = source.shape
    for y in range(height):
        above = max(y - 1, 0)
        below = min(y + 1, height - 1)
        for x in range(0, width, FLOAT_LANE_COUNT):
            outer = maximum(load_vector(source, above, x), load_vector(source, below, x))
            store_vector(scratch, y, x, maximum(outer, load_vector(source, y, x)))
        pad_row_edges(scratch, y, width)
    for y in range(height):
        for x in range(0, width, FLOAT_LANE_COUNT):
            outer = maximum(load_vector(scratch, y, x - 1), load_vector(scratch, y, x + 1))
            store_vector(target, y, x, 0 - maximum(outer, load_vector(scratch, y, x)))


@monomorphic_kernel
def apply_closing(values: Float32Array, scratch: Float32Array, closed: Float32Array) -> None:
    """Dilate and then erode a map, with replicated borders.

    Args:
        values: The map, whose width is a multiple of `FLOAT_LANE_COUNT`.
        scratch: A pyramid of at least that size, with padded rows as in `grid.py`.
        closed: Receives the result, in the shape of `values`.
    """
    _dilate_and_negate(values, scratch, closed)
    # An erosion is the negated dilation of the negated map.
    _dilate_and_negate(closed, scratch, closed)
