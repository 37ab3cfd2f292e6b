"""The difference of two frames, after compensation for camera motion and illumination.

Frames are intensity planes of the saliency map's size, with values in 0..1. Their width is a
multiple of twice `FLOAT_LANE_COUNT`.
"""

import math

from foveate.kernels.grid import Float32Array, Float64Array
from foveate.kernels.jit.decorators import (
    device_function,
    inline_function,
    monomorphic_kernel,
)
from foveate.kernels.motion.affine_warp import (
    GEOMETRY_PARAMETER_COUNT,
    SHIFT_X,
    SHIFT_Y,
    compute_warp_residual,
)
from foveate.kernels.motion.illumination import remove_illumination_change
from foveate.kernels.motion.median import estimate_median_magnitude
from foveate.kernels.simd.float32 import (
    FLOAT_LANE_COUNT,
    FloatVector,
    broadcast_scalar,
    load_vector,
    make_column_indices,
    make_tail_mask,
    maximum,
    minimum,
    reduce_max,
    reduce_sum,
    select_even_lanes,
    select_odd_lanes,
    store_vector,
    where,
)
from foveate.kernels.simd.memory import prefetch_element

#: The warp is fitted to planes that are this many times smaller, and moments have that size too.
FLOW_DOWNSAMPLING = 2
#: The indices of the moments, which are local means of these terms. (Ix, Iy) is the gradient, and
#: e is the compensated difference.
GRADIENT_XX = 0  # Ix Ix
GRADIENT_XY = 1  # Ix Iy
GRADIENT_YY = 2  # Iy Iy
TARGET_X = 3  # -Ix e
TARGET_Y = 4  # -Iy e
POWER = 5  # e e
UNWARPED_POWER = 6  # the same without the warp
MEAN_CHANGE = 7  # the part of |e| that no registration error explains
MOMENT_COUNT = 8
#: The number of planes in the `scratch` of `compute_frame_difference`.
DIFFERENCE_SCRATCH_COUNT = 4
#: Half of an 8-bit level.
QUANTIZATION_ERROR = 0.002

# A smaller warp, in cells, changes even a sharp edge by little more than the quantization error.
_MIN_WARP_CELLS = 0.02
# The camera is moving if the warp explains enough of the 16 blocks along the frame's border. A
# single moving object covers fewer of them.
_BLOCK_COLUMN_COUNT = 6
_BLOCK_ROW_COUNT = 4
_MIN_EXPLAINED_BLOCKS = 6
# A block is explained if its mean residual plus the margin is below this fraction of its change.
_MAX_RESIDUAL_FRACTION = 0.75
_RESIDUAL_MARGIN = 1e-4
# The assumed registration error: a fraction of the warp's magnitude, up to a limit in cells.
_WARP_ERROR_FRACTION = 0.5
_MAX_WARP_ERROR_CELLS = 0.15
_MEDIAN_ROW_STEP = 5  # About 1,000 cells are enough to measure the noise.
_PREFETCH_ROW_COUNT = 8  # The differences of earlier frames have left the cache.

# The frame, its difference with and without the warp, and its change.
type _MomentInputs = tuple[Float32Array, Float32Array, Float32Array, Float32Array]


@device_function
def _match_interpolation_blur(
    image: Float32Array, shift_x: float, shift_y: float, blurred: Float32Array
) -> None:
    """Blur `image` as much as a bilinear shift in cells would, so that sharp edges still cancel.

    The outermost cells of `blurred` are undefined, and its first and last row are not written.
    """
    height, width = image.shape
    fraction_x = shift_x - math.floor(shift_x)
    fraction_y = shift_y - math.floor(shift_y)
    outer_x = fraction_x * (1 - fraction_x) / 2
    outer_y = fraction_y * (1 - fraction_y) / 2
    for y in range(1, height - 1):
        for x in range(0, width, FLOAT_LANE_COUNT):
            horizontal = load_vector(image, y, x - 1) + load_vector(image, y, x + 1)
            vertical = load_vector(image, y - 1, x) + load_vector(image, y + 1, x)
            centre = load_vector(image, y, x) * (1 - 2 * outer_x - 2 * outer_y)
            store_vector(blurred, y, x, centre + horizontal * outer_x + vertical * outer_y)


@device_function
def _count_explained_blocks(difference: Float32Array, residual: Float32Array) -> int:
    """Count the border blocks in which the warp's `residual` is well below `difference`."""
    height, width = difference.shape
    explained_count = 0
    for block_row in range(_BLOCK_ROW_COUNT):
        top = block_row * height // _BLOCK_ROW_COUNT
        bottom = (block_row + 1) * height // _BLOCK_ROW_COUNT
        for block_column in range(_BLOCK_COLUMN_COUNT):
            if 0 < block_row < _BLOCK_ROW_COUNT - 1 and 0 < block_column < _BLOCK_COLUMN_COUNT - 1:
                continue
            left = block_column * width // _BLOCK_COLUMN_COUNT
            right = (block_column + 1) * width // _BLOCK_COLUMN_COUNT
            excess = broadcast_scalar(0)
            for x in range(left - left % FLOAT_LANE_COUNT, right, FLOAT_LANE_COUNT):
                is_in_block = make_tail_mask(x, right) - make_tail_mask(x, left)
                for y in range(top, bottom):
                    limit = abs(load_vector(difference, y, x)) * _MAX_RESIDUAL_FRACTION
                    magnitude = abs(load_vector(residual, y, x)) + _RESIDUAL_MARGIN
                    excess += (magnitude - limit) * is_in_block
            if reduce_sum(excess) < 0:
                explained_count += 1
    return explained_count


@device_function
def _write_change(
    image: Float32Array, residual: Float32Array, warp_error: float, change: Float32Array
) -> None:
    """Write |`residual`|, minus what quantization and `warp_error` cells can leave at an edge."""
    height, width = image.shape
    for y in range(height):
        for x in range(0, width, FLOAT_LANE_COUNT):
            magnitude = abs(load_vector(residual, y, x)) - QUANTIZATION_ERROR
            # A warp's residual is 0 in the outermost cells, so their neighbours do not matter.
            if warp_error > 0 and 0 < y < height - 1:
                highest = load_vector(image, y, x)
                lowest = highest
                for neighbour_y, neighbour_x in ((y - 1, x), (y + 1, x), (y, x - 1), (y, x + 1)):
                    neighbour = load_vector(image, neighbour_y, neighbour_x)
                    highest = maximum(highest, neighbour)
                    lowest = minimum(lowest, neighbour)
                magnitude = magnitude - (highest - lowest) * warp_error
            store_vector(change, y, x, maximum(magnitude, 0))


@inline_function
def _compute_products(planes: _MomentInputs, y: int, x: int) -> tuple[FloatVector, ...]:
    """Return the `MOMENT_COUNT` products at (`x`, `y`). The outermost cells have no gradient."""
    image, residual, difference, change = planes
    height, width = image.shape
    columns = make_column_indices(x)
    column_limit = width - 1 if 0 < y < height - 1 else 0
    scale = where((columns > 0) & (columns < column_limit), 0.5, 0)
    row = min(max(y, 1), height - 2)
    gradient_x = (load_vector(image, row, x + 1) - load_vector(image, row, x - 1)) * scale
    gradient_y = (load_vector(image, row + 1, x) - load_vector(image, row - 1, x)) * scale
    decrease = 0 - load_vector(residual, y, x)
    unwarped = load_vector(difference, y, x)
    return (
        gradient_x * gradient_x,
        gradient_x * gradient_y,
        gradient_y * gradient_y,
        gradient_x * decrease,
        gradient_y * decrease,
        decrease * decrease,
        unwarped * unwarped,
        load_vector(change, y, x),
    )


@inline_function
def _store_block_means(
    plane: Float32Array, y: int, x: int, left: FloatVector, right: FloatVector
) -> None:
    """Store the means of 2x2 blocks, from two consecutive vectors that each sum two rows."""
    store_vector(plane, y, x, (select_even_lanes(left, right) + select_odd_lanes(left, right)) / 4)


@device_function
def _write_moments(planes: _MomentInputs, moments: Float32Array) -> None:
    """Write the mean of each product over each 2x2 block of cells to `moments`."""
    _, row_count, column_count = moments.shape
    for y in range(row_count):
        top = 2 * y
        bottom = min(top + 1, len(planes[0]) - 1)
        for x in range(0, column_count, FLOAT_LANE_COUNT):
            left = 2 * x
            right = left + FLOAT_LANE_COUNT
            top_left = _compute_products(planes, top, left)
            top_right = _compute_products(planes, top, right)
            bottom_left = _compute_products(planes, bottom, left)
            bottom_right = _compute_products(planes, bottom, right)
            for index in range(MOMENT_COUNT):
                left_sums = top_left[index] + bottom_left[index]
                right_sums = top_right[index] + bottom_right[index]
                _store_block_means(moments[index], y, x, left_sums, right_sums)


@device_function
def _replace_zeros(errors: Float32Array, unwarped_errors: Float32Array) -> None:
    """Fill the cells of `errors` outside the warp's overlap, which would lower the median."""
    height, width = errors.shape
    for y in range(height):
        for x in range(0, width, FLOAT_LANE_COUNT):
            error = load_vector(errors, y, x)
            replacement = load_vector(unwarped_errors, y, x)
            store_vector(errors, y, x, where(abs(error) > 0, error, replacement))


@monomorphic_kernel
def compute_frame_difference(
    current: Float32Array,
    previous: Float32Array,
    warp: Float64Array,
    change: Float32Array,
    moments: Float32Array,
    scratch: Float32Array,
    gains: Float32Array,
) -> tuple[bool, float, float, float]:
    """Measure what changed in the scene between two frames.

    Args:
        current: A frame, with at least three rows.
        previous: The frame before it.
        warp: The result of `fit_affine_warp` for both, with a change of intensity of 0.
        change: Receives the magnitude of the compensated difference.
        moments: Receives `MOMENT_COUNT` planes of half the size, rounded up.
        scratch: `DIFFERENCE_SCRATCH_COUNT` planes of the frames' shape.
        gains: The scratch space of `remove_illumination_change`.

    Returns:
        Whether the camera moved, so that `warp` was applied; the median magnitude of the
        compensated difference, which measures the noise; the largest magnitude of the difference
        without the warp; and the result of `remove_illumination_change`.
    """
    height, width = current.shape
    difference = scratch[0]
    unwarped_errors = scratch[1]
    for y in range(height):
        for x in range(0, width, FLOAT_LANE_COUNT):
            store_vector(difference, y, x, load_vector(current, y, x) - load_vector(previous, y, x))
    compensated_area = remove_illumination_change(current, difference, unwarped_errors, gains)
    peaks = broadcast_scalar(0)
    for y in range(height):
        for x in range(0, width, FLOAT_LANE_COUNT):
            peaks = maximum(abs(load_vector(difference, y, x)), peaks)

    squared_magnitude = 0.0
    for index in range(GEOMETRY_PARAMETER_COUNT):
        squared_magnitude += warp[index] * warp[index]
    warp_magnitude = FLOW_DOWNSAMPLING * math.sqrt(squared_magnitude)
    residual = difference
    errors = unwarped_errors
    warp_error = 0.0
    if warp_magnitude > _MIN_WARP_CELLS:
        warp_residual = scratch[2]
        blurred = scratch[3]
        shift_x = FLOW_DOWNSAMPLING * warp[SHIFT_X]
        shift_y = FLOW_DOWNSAMPLING * warp[SHIFT_Y]
        _match_interpolation_blur(current, shift_x, shift_y, blurred)
        compute_warp_residual(blurred, previous, warp, float(FLOW_DOWNSAMPLING), warp_residual)
        warp_errors = blurred
        warp_compensated_area = remove_illumination_change(
            current, warp_residual, warp_errors, gains
        )
        if _count_explained_blocks(errors, warp_errors) >= _MIN_EXPLAINED_BLOCKS:
            residual = warp_residual
            errors = warp_errors
            compensated_area = warp_compensated_area
            warp_error = min(_WARP_ERROR_FRACTION * warp_magnitude, _MAX_WARP_ERROR_CELLS)

    _write_change(current, residual, warp_error, change)
    _write_moments((current, errors, unwarped_errors, change), moments)
    if warp_error > 0:
        _replace_zeros(errors, unwarped_errors)
    median_change = estimate_median_magnitude(errors, width, min(_MEDIAN_ROW_STEP, height))
    return warp_error > 0, median_change, reduce_max(peaks), compensated_area


@monomorphic_kernel
def accumulate_difference(
    change: Float32Array, moments: Float32Array, change_sum: Float32Array, moment_sums: Float32Array
) -> None:
    """Add the outputs `change` and `moments` of `compute_frame_difference` to their sums."""
    _add_plane(change, change_sum)
    for index in range(MOMENT_COUNT):
        _add_plane(moments[index], moment_sums[index])


@inline_function
def _add_plane(plane: Float32Array, total: Float32Array) -> None:
    height, width = plane.shape
    for y in range(height):
        for x in range(0, width, FLOAT_LANE_COUNT):
            prefetch_element(plane, y + _PREFETCH_ROW_COUNT, x)
            store_vector(total, y, x, load_vector(total, y, x) + load_vector(plane, y, x))
