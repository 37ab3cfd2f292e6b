"""The translation between consecutive frames, by a coarse-to-fine search on their coarse levels.

On 48x27 cells, `cv2.phaseCorrelate` takes more than 4 times as long.
"""

import numpy as np

from foveate.kernels.grid import Float32Array, Int64Array, LevelBounds
from foveate.kernels.jit.decorators import (
    device_function,
    inline_function,
    monomorphic_kernel,
)
from foveate.kernels.motion.illumination import normalize_line_means
from foveate.kernels.peaks import compute_min_max_mean
from foveate.kernels.pyramid import get_level_bounds, pad_row_edges
from foveate.kernels.simd.float32 import (
    FLOAT_LANE_COUNT,
    FloatVector,
    broadcast_scalar,
    load_vector,
    make_tail_mask,
    reduce_sum,
    store_vector,
    where,
)

#: The first pyramid level that `copy_coarse_levels` copies for all features.
FIRST_COARSE_LEVEL = 2
_SEARCH_RADIUS = 4  # cells of the coarsest level
# Of equally good shifts, as in a blank or striped image, the smallest wins: a shift's error, plus
# an offset, is multiplied by 1 + its L1 length in cells / this length.
_TIE_BREAK_LENGTH = 500
_TIE_BREAK_ERROR_OFFSET = 1e-4
# Deflickering also removes real horizontal and vertical edges, so it is used only if it reduces the
# error to less than this fraction.
_MAX_DEFLICKERED_ERROR_FRACTION = 0.7
_MIN_FLICKER_ERROR = 0.005  # relative to the mean; weaker bands do not disturb the registration
_MIN_ERROR_SLOPE = 1e-7  # per cell; a flatter error is rounding, and has no vertex
_MEAN_OFFSET = 1e-3  # added to a mean intensity before the division by it
# A cell has changed if its error exceeds the noise level plus this fraction of the contrast.
_CHANGE_CONTRAST_FRACTION = 0.35
_NOISE_LEVEL = 0.02  # in feature units; intensity spans 0..1


@monomorphic_kernel
def copy_coarse_levels(
    pyramids: Float32Array,
    levels: Int64Array,
    intensity: Float32Array,
    coarse_pyramids: Float32Array,
    deflickered: Float32Array,
    coarse_levels: Int64Array,
) -> None:
    """Copy the levels that are needed to register the next frame with this one.

    Args:
        pyramids: The feature pyramids, intensity first.
        levels: The layout of `pyramids`.
        intensity: Receives level 1 of the first pyramid, without padding.
        coarse_pyramids: Receives the levels of each pyramid from `FIRST_COARSE_LEVEL` on.
        deflickered: Receives those levels of intensity after `normalize_line_means`.
        coarse_levels: The layout of `coarse_pyramids` and `deflickered`.
    """
    for y in range(len(intensity)):
        for x in range(0, intensity.shape[1], FLOAT_LANE_COUNT):
            store_vector(intensity, y, x, load_vector(pyramids[0], levels[1, 0] + y, x))
    for index in range(len(coarse_pyramids)):
        source = pyramids[index]
        target = coarse_pyramids[index]
        for level_index in range(len(coarse_levels)):
            source_top = levels[FIRST_COARSE_LEVEL + level_index, 0]
            top, height, width = get_level_bounds(coarse_levels, level_index)
            for y in range(height):
                for x in range(0, width, FLOAT_LANE_COUNT):
                    store_vector(target, top + y, x, load_vector(source, source_top + y, x))
                pad_row_edges(target, top + y, width)
    for level_index in range(len(coarse_levels)):
        level = get_level_bounds(coarse_levels, level_index)
        normalize_line_means(coarse_pyramids[0], level, deflickered)


@inline_function
def _load_replicated(plane: Float32Array, level: LevelBounds, y: int, x: int) -> FloatVector:
    """Load a vector at any position relative to `level`, with replicated borders."""
    top, height, width = level
    row = top + min(max(y, 0), height - 1)
    return load_vector(plane, row, min(max(x, -FLOAT_LANE_COUNT), width))


@device_function
def _compute_shift_error(
    current: Float32Array, previous: Float32Array, level: LevelBounds, dx: int, dy: int
) -> float:
    """Return the mean absolute difference of `current` and `previous` shifted by (`dx`, `dy`)."""
    return _compute_bounded_error(current, previous, level, dx, dy, np.inf)


@inline_function
def _compute_bounded_error(
    current: Float32Array,
    previous: Float32Array,
    level: LevelBounds,
    dx: int,
    dy: int,
    max_error: float,
) -> float:
    """Do as `_compute_shift_error`, but stop at a partial result that exceeds `max_error`."""
    top, height, width = level
    cell_count = height * width
    total = 0.0
    for x in range(0, width, FLOAT_LANE_COUNT):
        column_sums = broadcast_scalar(0)
        for y in range(height):
            shifted = _load_replicated(previous, level, y - dy, x - dx)
            column_sums += abs(load_vector(current, top + y, x) - shifted)
        total += reduce_sum(column_sums * make_tail_mask(x, width))
        if total > max_error * cell_count:
            break
    return total / cell_count


@inline_function
def _compute_tie_break_factor(dx: int, dy: int) -> float:
    return 1 + (abs(dx) + abs(dy)) / _TIE_BREAK_LENGTH


@device_function
def _search_integer_shift(
    current: Float32Array,
    previous: Float32Array,
    level: LevelBounds,
    initial_dx: int,
    initial_dy: int,
    radius: int,
) -> tuple[int, int]:
    """Return the best shift within `radius` cells of (`initial_dx`, `initial_dy`) in `level`."""
    # The initial shift is usually the best, so its cost rejects most others early.
    best_shift = (initial_dx, initial_dy)
    error = _compute_shift_error(current, previous, level, initial_dx, initial_dy)
    best_cost = (error + _TIE_BREAK_ERROR_OFFSET) * _compute_tie_break_factor(
        initial_dx, initial_dy
    )
    for dy in range(initial_dy - radius, initial_dy + radius + 1):
        for dx in range(initial_dx - radius, initial_dx + radius + 1):
            error = _compute_bounded_error(current, previous, level, dx, dy, best_cost)
            cost = (error + _TIE_BREAK_ERROR_OFFSET) * _compute_tie_break_factor(dx, dy)
            if cost < best_cost:
                best_cost = cost
                best_shift = (dx, dy)
    return best_shift


@device_function
def _estimate_subcell_offset(
    current: Float32Array,
    previous: Float32Array,
    level: LevelBounds,
    shift: tuple[int, int],
    step_x: int,
    step_y: int,
) -> float:
    """Fit a V to the errors at `shift` and one step to either side; return its vertex in steps."""
    dx, dy = shift
    backward_error = _compute_shift_error(current, previous, level, dx - step_x, dy - step_y)
    forward_error = _compute_shift_error(current, previous, level, dx + step_x, dy + step_y)
    centre_error = _compute_shift_error(current, previous, level, dx, dy)
    slope = max(backward_error, forward_error) - centre_error
    if slope > _MIN_ERROR_SLOPE:
        return min(max((backward_error - forward_error) / (2 * slope), -0.5), 0.5)
    return 0.0


@device_function
def _compute_mean_absolute_deviation(plane: Float32Array, level: LevelBounds) -> float:
    top, height, width = level
    _, _, mean = compute_min_max_mean(plane, level)
    sums = broadcast_scalar(0)
    for x in range(0, width, FLOAT_LANE_COUNT):
        for y in range(top, top + height):
            sums += abs(load_vector(plane, y, x) - mean) * make_tail_mask(x, width)
    return reduce_sum(sums) / (height * width)


@device_function
def _compute_changed_fraction(
    current: Float32Array, previous: Float32Array, level: LevelBounds, dx: int, dy: int
) -> float:
    """Return the fraction of cells in which two stacks of features differ after a shift."""
    top, height, width = level
    contrast = 0.0
    for feature in range(len(current)):
        current_contrast = _compute_mean_absolute_deviation(current[feature], level)
        previous_contrast = _compute_mean_absolute_deviation(previous[feature], level)
        contrast += (current_contrast + previous_contrast) / 2
    threshold = _NOISE_LEVEL + _CHANGE_CONTRAST_FRACTION * contrast
    counts = broadcast_scalar(0)
    for y in range(height):
        for x in range(0, width, FLOAT_LANE_COUNT):
            errors = broadcast_scalar(0)
            for feature in range(len(current)):
                shifted = _load_replicated(previous[feature], level, y - dy, x - dx)
                errors += abs(load_vector(current[feature], top + y, x) - shifted)
            counts += where(errors > threshold, make_tail_mask(x, width), 0)
    return reduce_sum(counts) / (height * width)


@device_function
def _search_shift(
    current: Float32Array, previous: Float32Array, levels: Int64Array
) -> tuple[int, int]:
    """Search two pyramids from coarse to fine. Return the shift in cells of the first level."""
    coarsest_index = len(levels) - 1
    dx = 0
    dy = 0
    for level_index in range(coarsest_index, -1, -1):
        level = get_level_bounds(levels, level_index)
        radius = _SEARCH_RADIUS if level_index == coarsest_index else 1
        dx, dy = _search_integer_shift(current, previous, level, 2 * dx, 2 * dy, radius)
    return dx, dy


@device_function
def _compute_relative_error(
    current: Float32Array, previous: Float32Array, level: LevelBounds, shift: tuple[int, int]
) -> float:
    """Return the mean absolute difference at `shift`, with each plane divided by its mean."""
    top, height, width = level
    dx, dy = shift
    current_scale = 1 / (compute_min_max_mean(current, level)[2] + _MEAN_OFFSET)
    previous_scale = 1 / (compute_min_max_mean(previous, level)[2] + _MEAN_OFFSET)
    sums = broadcast_scalar(0)
    for y in range(height):
        for x in range(0, width, FLOAT_LANE_COUNT):
            shifted = _load_replicated(previous, level, y - dy, x - dx) * previous_scale
            error = abs(load_vector(current, top + y, x) * current_scale - shifted)
            sums += error * make_tail_mask(x, width)
    return reduce_sum(sums) / (height * width)


@monomorphic_kernel
def estimate_global_shift(
    current: Float32Array,
    previous: Float32Array,
    current_deflickered: Float32Array,
    previous_deflickered: Float32Array,
    levels: Int64Array,
) -> tuple[float, float, float, float, bool]:
    """Estimate the translation between two frames by a coarse-to-fine search on intensity.

    Args:
        current: A frame's feature pyramids, intensity first.
        previous: Those of the earlier frame.
        current_deflickered: The frame's intensity pyramid after `normalize_line_means`.
        previous_deflickered: That of the earlier frame.
        levels: The layout of all pyramids.

    Returns:
        The shift dx and dy from `previous` to `current`, in cells of the first level; the fraction
        of cells that still differ after it; the increase in mean intensity; and whether the shift
        is that of the deflickered pyramids, because they match much better.
    """
    current_plane = current[0]
    previous_plane = previous[0]
    level = get_level_bounds(levels, 0)
    _, _, current_mean = compute_min_max_mean(current_plane, level)
    _, _, previous_mean = compute_min_max_mean(previous_plane, level)
    shift = _search_shift(current_plane, previous_plane, levels)
    error = _compute_relative_error(current_plane, previous_plane, level, shift)
    is_flickering = False
    if error > _MIN_FLICKER_ERROR:
        deflickered_shift = _search_shift(current_deflickered, previous_deflickered, levels)
        deflickered_error = _compute_relative_error(
            current_deflickered, previous_deflickered, level, deflickered_shift
        )
        if deflickered_error < _MAX_DEFLICKERED_ERROR_FRACTION * error:
            is_flickering = True
            shift = deflickered_shift
            current_plane = current_deflickered
            previous_plane = previous_deflickered
    dx, dy = shift
    changed_fraction = _compute_changed_fraction(current, previous, level, dx, dy)
    x_offset = _estimate_subcell_offset(current_plane, previous_plane, level, shift, 1, 0)
    y_offset = _estimate_subcell_offset(current_plane, previous_plane, level, shift, 0, 1)
    intensity_change = current_mean - previous_mean
    return dx + x_offset, dy + y_offset, changed_fraction, intensity_change, is_flickering
