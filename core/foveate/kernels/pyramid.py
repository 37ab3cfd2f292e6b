"""Pyramid operations, from which all scale maps are built: 2x resampling and band-pass filtering.

Both filters are centred between cells ([1, 3, 3, 1] to downsample, bilinear to upsample), so no
level is shifted relative to the frame. Borders are replicated. `grid` describes the memory layout;
functions here expect the row padding of their inputs to be filled, and fill that of their outputs.
"""

from foveate.kernels.grid import (
    CACHE_LINE_FLOATS,
    SCALE_COUNT,
    Float32Array,
    Int64Array,
    LevelBounds,
)
from foveate.kernels.jit.decorators import (
    device_function,
    inline_function,
    kernel,
    monomorphic_kernel,
)
from foveate.kernels.simd.float32 import (
    FLOAT_LANE_COUNT,
    FloatVector,
    broadcast_scalar,
    interleave_high,
    interleave_low,
    load_scalar,
    load_vector,
    make_column_indices,
    maximum,
    minimum,
    select_even_lanes,
    select_odd_lanes,
    shift_in_next_lane,
    shift_in_previous_lane,
    store_vector,
    where,
)
from foveate.kernels.simd.memory import prefetch_element

# Rectifications of a value v, applied before downsampling.
RECTIFY_NONE = 0
RECTIFY_POSITIVE = 1  # max(v, 0)
RECTIFY_NEGATIVE = 2  # max(-v, 0)
RECTIFY_MAGNITUDE = 3  # |v|

# The sums of the filters' integer weights, in two dimensions.
UPSAMPLING_GAIN = 16
_DOWNSAMPLING_GAIN = 64

#: The four source rows under the downsampling filter, from top to bottom.
type FilterRows = tuple[int, int, int, int]
#: Two consecutive vectors of one row.
type VectorPair = tuple[FloatVector, FloatVector]


@inline_function
def get_level_bounds(levels: Int64Array, index: int) -> LevelBounds:
    """Return (top row, height, width) from row `index` of the level table `levels`, (n, 3)."""
    return levels[index, 0], levels[index, 1], levels[index, 2]


@inline_function
def pad_row_edges(plane: Float32Array, y: int, width: int) -> None:
    """Replicate both ends of row `y` of `plane`, which has `width` cells, into its padding."""
    store_vector(plane, y, width, load_scalar(plane, y, width - 1))
    store_vector(plane, y, -FLOAT_LANE_COUNT, load_scalar(plane, y, 0))


@inline_function
def pad_level_edges(plane: Float32Array, level: LevelBounds) -> None:
    """Apply `pad_row_edges` to each row of `level` of `plane`."""
    top, height, width = level
    for y in range(top, top + height):
        pad_row_edges(plane, y, width)


@inline_function
def _load_rectified(source: Float32Array, y: int, x: int, rectification: int) -> FloatVector:
    """Load and rectify a vector. `RECTIFY_NEGATIVE` leaves the negation to the caller."""
    values = load_vector(source, y, x)
    if rectification == RECTIFY_POSITIVE:
        return maximum(values, 0)
    if rectification == RECTIFY_NEGATIVE:
        return minimum(values, 0)
    if rectification == RECTIFY_MAGNITUDE:
        return abs(values)
    return values


@inline_function
def _filter_vertically(
    source: Float32Array, rows: FilterRows, x: int, rectification: int
) -> FloatVector:
    outer = _load_rectified(source, rows[0], x, rectification)
    outer += _load_rectified(source, rows[3], x, rectification)
    inner = _load_rectified(source, rows[1], x, rectification)
    inner += _load_rectified(source, rows[2], x, rectification)
    return outer + inner * 3


@inline_function
def _filter_columns(
    source: Float32Array, rows: FilterRows, x: int, rectification: int
) -> VectorPair:
    """Filter two vectors of columns from `x` on vertically. Return the even and the odd ones."""
    left = _filter_vertically(source, rows, x, rectification)
    right = _filter_vertically(source, rows, x + FLOAT_LANE_COUNT, rectification)
    return select_even_lanes(left, right), select_odd_lanes(left, right)


@inline_function
def downsample_row_2x(
    source: Float32Array,
    rows: FilterRows,
    rectification: int,
    target: Float32Array,
    y: int,
    width: int,
) -> None:
    """Compute `width` cells of row `y` of `target` from four `rows` of `source`.

    `rectification` is one of the `RECTIFY_` constants.
    """
    sign = -1 if rectification == RECTIFY_NEGATIVE else 1
    scale = broadcast_scalar(sign / _DOWNSAMPLING_GAIN)
    even, odd = _filter_columns(source, rows, 0, rectification)
    # The outer taps of the horizontal filter are replicated at the ends of the row.
    first_tap = where(make_column_indices(0) > 0, shift_in_previous_lane(odd, odd), even)
    x = 0
    while x + FLOAT_LANE_COUNT < width:
        next_x = x + FLOAT_LANE_COUNT
        next_even, next_odd = _filter_columns(source, rows, 2 * next_x, rectification)
        last_tap = shift_in_next_lane(even, next_even)
        store_vector(target, y, x, (first_tap + last_tap + (even + odd) * 3) * scale)
        first_tap = shift_in_previous_lane(odd, next_odd)
        even = next_even
        odd = next_odd
        x = next_x
    last_tap = where(make_column_indices(x) < width - 1, shift_in_next_lane(even, even), odd)
    store_vector(target, y, x, (first_tap + last_tap + (even + odd) * 3) * scale)
    pad_row_edges(target, y, width)


@inline_function
def _rectify_and_downsample(
    source: Float32Array,
    fine_level: LevelBounds,
    rectification: int,
    target: Float32Array,
    coarse_level: LevelBounds,
) -> None:
    top, height, _ = fine_level
    coarse_top, coarse_height, coarse_width = coarse_level
    last_row = top + height - 1
    for y in range(coarse_height):
        row = top + 2 * y
        rows = (max(row - 1, top), row, min(row + 1, last_row), min(row + 2, last_row))
        downsample_row_2x(source, rows, rectification, target, coarse_top + y, coarse_width)


@device_function
def downsample_2x(
    source: Float32Array, fine_level: LevelBounds, target: Float32Array, coarse_level: LevelBounds
) -> None:
    """Downsample `fine_level` of `source` into `coarse_level` of `target`."""
    _rectify_and_downsample(source, fine_level, RECTIFY_NONE, target, coarse_level)


@inline_function
def _upsample_columns(
    left: FloatVector, centre: FloatVector, right: FloatVector, gain: float
) -> VectorPair:
    """Return 4 `gain` times the fine cells of the coarse cells `centre`.

    `left` and `right` are the neighbours of those.
    """
    weighted_centre = centre * (3 * gain)
    even = left * gain + weighted_centre
    odd = right * gain + weighted_centre
    return interleave_low(even, odd), interleave_high(even, odd)


@inline_function
def _upsample_row(source: Float32Array, y: int, x: int, gain: float) -> VectorPair:
    """Apply `_upsample_columns` to row `y` of `source` from column `x` on."""
    left = load_vector(source, y, x - 1)
    return _upsample_columns(left, load_vector(source, y, x), load_vector(source, y, x + 1), gain)


@inline_function
def upsample_vector_2x(source: Float32Array, near_row: int, far_row: int, x: int) -> VectorPair:
    """Interpolate between `near_row` and `far_row` of `source`, from coarse column `x` on.

    Returns:
        The fine cells, multiplied by `UPSAMPLING_GAIN`.
    """
    left = load_vector(source, near_row, x - 1) * 3 + load_vector(source, far_row, x - 1)
    centre = load_vector(source, near_row, x) * 3 + load_vector(source, far_row, x)
    right = load_vector(source, near_row, x + 1) * 3 + load_vector(source, far_row, x + 1)
    return _upsample_columns(left, centre, right, 1.0)


@inline_function
def get_upsampling_rows(coarse_level: LevelBounds, y: int) -> tuple[int, int]:
    """Return the nearest and second nearest rows of `coarse_level` to row `y` of the finer one."""
    top, height, _ = coarse_level
    near_row = y // 2
    # The row above for an even `y`, and the row below for an odd one.
    far_row = min(max(near_row + 2 * (y & 1) - 1, 0), height - 1)
    return top + near_row, top + far_row


@device_function
def add_upsampled_level(
    fine_source: Float32Array,
    fine_level: LevelBounds,
    fine_gain: float,
    coarse_source: Float32Array,
    coarse_level: LevelBounds,
    coarse_gain: float,
    target: Float32Array,
) -> None:
    """Write a weighted sum of two adjacent levels to `fine_level` of `target`.

    The sum is `fine_gain` times `fine_level` of `fine_source`, plus `coarse_gain` times the
    upsampled `coarse_level` of `coarse_source`. `target` may be either source.
    """
    top, height, width = fine_level
    coarse_top, coarse_height, _ = coarse_level
    coarse_weight = coarse_gain / UPSAMPLING_GAIN
    for x in range(0, width, 2 * FLOAT_LANE_COUNT):
        above = near = _upsample_row(coarse_source, coarse_top, x >> 1, coarse_weight)
        for y in range(coarse_height):
            row_below = coarse_top + min(y + 1, coarse_height - 1)
            below = _upsample_row(coarse_source, row_below, x >> 1, coarse_weight)
            row = top + 2 * y
            _add_to_row(fine_source, row, x, fine_gain, near, above, target)
            if 2 * y + 1 < height:
                _add_to_row(fine_source, row + 1, x, fine_gain, near, below, target)
            above = near
            near = below
    pad_level_edges(target, fine_level)


@inline_function
def _add_to_row(
    source: Float32Array,
    y: int,
    x: int,
    gain: float,
    near: VectorPair,
    far: VectorPair,
    target: Float32Array,
) -> None:
    """Write `gain` * `source` + 3 * `near` + `far` to row `y` of `target`, from column `x` on."""
    prefetch_element(source, y, x + CACHE_LINE_FLOATS)
    prefetch_element(target, y, x + CACHE_LINE_FLOATS)
    next_x = x + FLOAT_LANE_COUNT
    store_vector(target, y, x, near[0] * 3 + (load_vector(source, y, x) * gain + far[0]))
    store_vector(target, y, next_x, near[1] * 3 + (load_vector(source, y, next_x) * gain + far[1]))


@monomorphic_kernel
def build_pyramids(pyramids: Float32Array, levels: Int64Array) -> None:
    """Fill each of `pyramids`, whose layout is `levels`, by downsampling its first level."""
    for index in range(len(pyramids)):
        pyramid = pyramids[index]
        for level_index in range(SCALE_COUNT):
            level = get_level_bounds(levels, level_index)
            downsample_2x(pyramid, level, pyramid, get_level_bounds(levels, level_index + 1))


@monomorphic_kernel
def apply_band_pass(pyramid: Float32Array, levels: Int64Array, bands: Float32Array) -> None:
    """Write to `bands` each level of `pyramid` minus the next coarser one: F * DoG_k of [N] eq. 1.

    Both have the layout `levels`, whose last level has no band. DoG is a difference of Gaussians,
    and docs/papers.md cites [N].
    """
    for level_index in range(len(levels) - 1):
        fine_level = get_level_bounds(levels, level_index)
        coarse_level = get_level_bounds(levels, level_index + 1)
        add_upsampled_level(pyramid, fine_level, 1.0, pyramid, coarse_level, -1.0, bands)


@monomorphic_kernel
def rectify_bands(
    bands: Float32Array,
    levels: Int64Array,
    split_by_sign: bool,
    maps: Float32Array,
    map_levels: Int64Array,
) -> None:
    """Compute the scale maps of [N] eq. 1: each band, rectified and downsampled 2x.

    Args:
        bands: The result of `apply_band_pass`.
        levels: The layout of `bands`.
        split_by_sign: Whether the first pyramid receives the positive part, not the magnitude.
        maps: One or two pyramids. The second receives the negative part.
        map_levels: The layout of `maps`.
    """
    for level_index in range(SCALE_COUNT):
        band_level = get_level_bounds(levels, level_index)
        map_level = get_level_bounds(map_levels, level_index)
        if split_by_sign:
            _rectify_and_downsample(bands, band_level, RECTIFY_POSITIVE, maps[0], map_level)
        else:
            _rectify_and_downsample(bands, band_level, RECTIFY_MAGNITUDE, maps[0], map_level)
        if len(maps) > 1:
            _rectify_and_downsample(bands, band_level, RECTIFY_NEGATIVE, maps[1], map_level)


@kernel
def pad_pyramid_edges(pyramids: Float32Array, levels: Int64Array) -> None:
    """Fill the row padding in the `levels` of `pyramids`, after other code has written them."""
    for index in range(len(pyramids)):
        for level_index in range(len(levels)):
            pad_level_edges(pyramids[index], get_level_bounds(levels, level_index))
