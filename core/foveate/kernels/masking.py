"""Keeps invalid cells out of the maps: letterbox detection, and inpainting of masked cells."""

from foveate.kernels.grid import (
    SCALE_COUNT,
    BoolArray,
    Float32Array,
    Grid,
    Int64Array,
    allocate_pyramids,
    get_level,
)
from foveate.kernels.jit.decorators import device_function, kernel, monomorphic_kernel
from foveate.kernels.pyramid import (
    UPSAMPLING_GAIN,
    build_pyramids,
    downsample_2x,
    get_level_bounds,
    get_upsampling_rows,
    pad_row_edges,
    upsample_vector_2x,
)
from foveate.kernels.simd.float32 import FLOAT_LANE_COUNT, load_vector, store_vector

_BLACK_LEVEL = 0.08  # intensity in 0..1: video black plus noise
# Fractions of the image's height or width. A portrait clip in a landscape frame has bars of 0.34.
_MAX_BAR_THICKNESS = 0.38
_MIN_AVERAGING_THICKNESS = 0.15  # A thinner bar may hold as much content as one this thick.
# Fractions of non-black cells.
_MAX_NONBLACK_BEFORE_EDGE = 0.1  # in the last line of a bar
_MIN_NONBLACK_AFTER_EDGE = 0.6  # in the first line of the image
_MAX_NONBLACK_IN_BAR = 0.3  # in a whole bar, which may hold a logo or subtitles
_MIN_NONBLACK_IN_IMAGE = 0.5  # between bars that hold such content
_EDGE_WIDTH = 2  # lines; one line may belong partly to the bar, so an edge is tested across it
_IMAGE_SAMPLING_STEP = 4  # lines


@monomorphic_kernel
def detect_letterbox(intensity: Float32Array, height: int, width: int) -> tuple[int, int]:
    """Find symmetric black bars in the first `height` rows and `width` columns of `intensity`.

    Returns:
        The rows to exclude at the top and at the bottom, and the columns at each side.
    """
    image = intensity[:height, :width]
    return _measure_bar_thickness(image), _measure_bar_thickness(image.T)


@device_function
def _measure_bar_thickness(lines: Float32Array) -> int:
    """Return the thickness of the bars at both ends of the first axis, or 0.

    Bars come in pairs and end at a mostly non-black line, unlike the background of an object.
    """
    line_count = len(lines)
    last_line = line_count - 1
    thickness = 0
    # Sums of the lines' non-black fractions.
    top_total = 0.0
    bottom_total = 0.0
    for line in range(int(_MAX_BAR_THICKNESS * line_count) + 1):
        top = _compute_nonblack_fraction(lines, line)
        bottom = _compute_nonblack_fraction(lines, last_line - line)
        top_total += top
        bottom_total += bottom
        averaged_line_count = max(line + 1, _MIN_AVERAGING_THICKNESS * line_count)
        if max(top_total, bottom_total) > _MAX_NONBLACK_IN_BAR * averaged_line_count:
            break
        is_top_black = top < _MAX_NONBLACK_BEFORE_EDGE
        is_bottom_black = bottom < _MAX_NONBLACK_BEFORE_EDGE
        if not (is_top_black or is_bottom_black):
            continue
        inner_line = line + _EDGE_WIDTH
        inner_top = _compute_nonblack_fraction(lines, inner_line)
        inner_bottom = _compute_nonblack_fraction(lines, last_line - inner_line)
        is_top_edge = is_top_black and inner_top > _MIN_NONBLACK_AFTER_EDGE
        is_bottom_edge = is_bottom_black and inner_bottom > _MIN_NONBLACK_AFTER_EDGE
        if not (is_top_edge or is_bottom_edge):
            continue
        # Bars with content must enclose a mostly non-black image, unlike objects on black.
        are_bars_empty = top_total + bottom_total == 0
        if are_bars_empty or (
            max(top, bottom) < _MIN_NONBLACK_AFTER_EDGE and _is_mostly_nonblack(lines, inner_line)
        ):
            thickness = inner_line
    return thickness


@device_function
def _is_mostly_nonblack(lines: Float32Array, bar_thickness: int) -> bool:
    excess = 0.0
    for line in range(bar_thickness, len(lines) - bar_thickness, _IMAGE_SAMPLING_STEP):
        excess += _compute_nonblack_fraction(lines, line) - _MIN_NONBLACK_IN_IMAGE
    return excess > 0


@device_function
def _compute_nonblack_fraction(lines: Float32Array, line: int) -> float:
    nonblack_count = 0
    for index in range(lines.shape[1]):
        if lines[line, index] > _BLACK_LEVEL:
            nonblack_count += 1
    return float(nonblack_count / lines.shape[1])


def build_validity_pyramid(grid: Grid, missing_mask: BoolArray) -> Float32Array:
    """Return a pyramid on `grid` of the fraction of each cell that is not in `missing_mask`."""
    pyramids = allocate_pyramids(1, grid.levels)
    get_level(pyramids, grid.levels[0])[:] = ~missing_mask
    build_pyramids(pyramids, grid.levels)
    validity: Float32Array = pyramids[0]
    return validity


@kernel
def inpaint_pyramid(pyramids: Float32Array, validity: Float32Array, levels: Int64Array) -> None:
    """Fill masked cells with a smooth blend of their surroundings, by push-pull interpolation.

    Args:
        pyramids: Shape (pyramids, rows, columns), laid out as in `grid.py`. The first level of
            each is the input, and all levels are overwritten.
        validity: The result of `build_validity_pyramid`.
        levels: Shape (7, 3): the (top row, height, width) of each level of both.
    """
    for index in range(len(pyramids)):
        pyramid = pyramids[index]
        # Downsample the values, weighted by their validity.
        for y in range(levels[0, 1]):
            for x in range(0, levels[0, 2], FLOAT_LANE_COUNT):
                weighted = load_vector(pyramid, y, x) * load_vector(validity, y, x)
                store_vector(pyramid, y, x, weighted)
        for level_index in range(SCALE_COUNT):
            level = get_level_bounds(levels, level_index)
            downsample_2x(pyramid, level, pyramid, get_level_bounds(levels, level_index + 1))
        # Normalize the coarsest level.
        top, height, width = get_level_bounds(levels, SCALE_COUNT)
        for y in range(top, top + height):
            for x in range(width):
                pyramid[y, x] /= max(validity[y, x], 1e-9)
            pad_row_edges(pyramid, y, width)
        # Complete each cell from the next coarser level.
        for level_index in range(SCALE_COUNT - 1, -1, -1):
            top, height, width = get_level_bounds(levels, level_index)
            coarse_level = get_level_bounds(levels, level_index + 1)
            for y in range(top, top + height):
                near_row, far_row = get_upsampling_rows(coarse_level, y - top)
                for start in range(0, width, 2 * FLOAT_LANE_COUNT):
                    upsampled = upsample_vector_2x(pyramid, near_row, far_row, start >> 1)
                    for half in range(2):
                        x = start + half * FLOAT_LANE_COUNT
                        weight = (1 - load_vector(validity, y, x)) * (1 / UPSAMPLING_GAIN)
                        filled = load_vector(pyramid, y, x) + upsampled[half] * weight
                        store_vector(pyramid, y, x, filled)
                pad_row_edges(pyramid, y, width)
