"""Iterative competition (Itti and Koch 1999), which [N] 3.2 refers to (see docs/papers.md).

A map is scaled to 0..1 and then repeatedly filtered with a difference of Gaussians and rectified.
An isolated peak grows, and many similar peaks suppress each other. The map's scale is restored
afterwards, so that long-term normalization still reflects its contrast.
"""

from foveate.kernels.grid import Float32Array, Int64Array, LevelBounds
from foveate.kernels.jit.decorators import device_function
from foveate.kernels.pyramid import (
    add_upsampled_level,
    downsample_2x,
    get_level_bounds,
    pad_row_edges,
)
from foveate.kernels.simd.float32 import FLOAT_LANE_COUNT, load_vector, maximum, store_vector

_ITERATION_COUNT = 5
# Each Gaussian is approximated by a pyramid level, with a blur of about 2% and 20% of the frame.
_EXCITATION_LEVEL = 2
_INHIBITION_LEVEL = 5
# The gains of the two Gaussians, c_ex² and c_inh² in Itti and Koch's notation.
_EXCITATION_GAIN = 0.5**2
_INHIBITION_GAIN = 1.5**2
# Subtracted in each iteration, as a fraction of the map's initial range.
_CONSTANT_INHIBITION = 0.02


@device_function
def apply_iterative_competition(
    pyramid: Float32Array,
    levels: Int64Array,
    level_index: int,
    minimum_value: float,
    value_range: float,
    scratch: Float32Array,
) -> None:
    """Apply iterative competition to one level of a pyramid, in place.

    Args:
        pyramid: Shape (rows, columns), with all levels packed as `kernels/grid.py` describes.
        levels: Shape (n, 3): the (top row, height, width) of each level of both pyramids.
        level_index: The row of `levels` that locates the map.
        minimum_value: The value that is scaled to 0.
        value_range: The map's maximum minus `minimum_value`. It must be positive.
        scratch: A pyramid of the same shape, which is overwritten.
    """
    bounds = get_level_bounds(levels, level_index)
    _scale_and_rectify(pyramid, bounds, 1 / value_range, -minimum_value / value_range, scratch)
    for _ in range(_ITERATION_COUNT):
        _run_iteration(scratch, levels, level_index)
    _scale_and_rectify(scratch, bounds, value_range, minimum_value, pyramid)


@device_function
def _run_iteration(pyramid: Float32Array, levels: Int64Array, map_level_index: int) -> None:
    """Update the map M at `map_level_index` of `pyramid` once, overwriting the coarser levels.

    M = max(M + _EXCITATION_GAIN * E - _INHIBITION_GAIN * I - _CONSTANT_INHIBITION, 0), where E and
    I are M downsampled to `_EXCITATION_LEVEL` and `_INHIBITION_LEVEL`, and upsampled again.
    """
    for index in range(map_level_index, _INHIBITION_LEVEL):
        fine_level = get_level_bounds(levels, index)
        coarse_level = get_level_bounds(levels, index + 1)
        downsample_2x(pyramid, fine_level, pyramid, coarse_level)

    # From coarse to fine: fine = fine_gain * fine + coarse_gain * upsample(coarse). A level that
    # is neither M nor E has a gain of 0, and only passes the sum on.
    for index in range(_INHIBITION_LEVEL - 1, map_level_index - 1, -1):
        fine_gain = 1.0 if index == map_level_index else 0.0
        if index == max(map_level_index, _EXCITATION_LEVEL):
            fine_gain += _EXCITATION_GAIN
        coarse_gain = -_INHIBITION_GAIN if index + 1 == _INHIBITION_LEVEL else 1.0
        fine_level = get_level_bounds(levels, index)
        coarse_level = get_level_bounds(levels, index + 1)
        add_upsampled_level(
            pyramid, fine_level, fine_gain, pyramid, coarse_level, coarse_gain, pyramid
        )

    # A map at the inhibition level is its own surround, so it is suppressed entirely.
    gain = 1.0 if map_level_index < _INHIBITION_LEVEL else 0.0
    bounds = get_level_bounds(levels, map_level_index)
    _scale_and_rectify(pyramid, bounds, gain, -_CONSTANT_INHIBITION, pyramid)


@device_function
def _scale_and_rectify(
    source: Float32Array, bounds: LevelBounds, gain: float, offset: float, output: Float32Array
) -> None:
    """Write max(`source` * `gain` + `offset`, 0) to `output`, within `bounds`."""
    top, height, width = bounds
    for y in range(top, top + height):
        for x in range(0, width, FLOAT_LANE_COUNT):
            store_vector(output, y, x, maximum(load_vector(source, y, x) * gain + offset, 0))
        pad_row_edges(output, y, width)
