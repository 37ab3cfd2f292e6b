"""Changes of illumination between two frames: exposure, mains flicker and rolling bands.

A rolling shutter exposes each row at another phase of a flickering lamp, so each row has its own
gain. In a video from a camera held upright, each column has. No band count or drift is assumed.

Intensities span 0..1, and the width of a plane is a multiple of `FLOAT_LANE_COUNT`.
"""

from foveate.kernels.grid import Float32Array, LevelBounds
from foveate.kernels.jit.decorators import device_function, inline_function
from foveate.kernels.pyramid import pad_row_edges
from foveate.kernels.simd.float32 import (
    FLOAT_LANE_COUNT,
    FloatVector,
    broadcast_scalar,
    load_scalar,
    load_vector,
    make_column_indices,
    make_tail_mask,
    maximum,
    minimum,
    reduce_max,
    reduce_sum,
    store_vector,
    where,
)

# Added to a line's mean before the division by it, so that the noise of a black line stays small.
_LINE_MEAN_OFFSET = 0.05
_NORMALIZED_MEAN = 0.5

# The scale of the Cauchy weights in each iteration of a fit, as an intensity. The first is nearly
# least squares, and the last is one 8-bit level.
_ROBUST_SCALES = (0.2, 0.015, 0.004)
# A model replaces a simpler one if it explains this much more of the frame's area. The edges of a
# tall object look like column gains, but they cover less.
_MIN_AREA_GAIN = 0.08
# Any change from 0 to this multiple of the predicted one is attributed to illumination. Clipped
# highlights and areas in daylight change less than predicted, and those near the lamp more.
_MAX_PREDICTION_MULTIPLE = 1.25
# A cell's weight in a fit falls to 0 between these intensities, since it may be clipped.
_CLIPPING_RANGE = (0.8, 0.95)
_MIN_CELL_WEIGHT = 0.01  # so that a white frame can still be fitted
# A narrow band's gain varies within a cell, which may be brighter at its top or its bottom. That
# changes the cell's gain by up to this fraction of the difference between the adjacent rows.
_IN_CELL_GAIN_FRACTION = 0.15
_DAMPING = 1e-4  # added to the diagonal of the normal equations

# The rows of the `gains` array. A row's gain has a slope, because a lamp lights a scene unevenly.
_ROW_GAINS = 0
_ROW_SLOPES = 1
_ROW_TOLERANCES = 2
_COLUMN_GAINS = 3
_COLUMN_TOLERANCES = 4
#: The number of rows in the `gains` of `remove_illumination_change`.
GAIN_ROW_COUNT = 5

type _LineSums = tuple[FloatVector, FloatVector, FloatVector, FloatVector, FloatVector]


@device_function
def normalize_line_means(source: Float32Array, level: LevelBounds, target: Float32Array) -> None:
    """Copy `level` of `source` to `target`, and divide each row and then each column by its mean.

    The result hardly depends on the gains of rows and columns, so frames can be registered by it.
    """
    top, height, width = level
    for y in range(top, top + height):
        sums = broadcast_scalar(0)
        for x in range(0, width, FLOAT_LANE_COUNT):
            sums += load_vector(source, y, x) * make_tail_mask(x, width)
        row_scale = 1 / (abs(reduce_sum(sums)) / width + _LINE_MEAN_OFFSET)
        for x in range(0, width, FLOAT_LANE_COUNT):
            store_vector(target, y, x, load_vector(source, y, x) * row_scale)
    for x in range(0, width, FLOAT_LANE_COUNT):
        sums = broadcast_scalar(0)
        for y in range(top, top + height):
            sums += load_vector(target, y, x)
        column_scales = _NORMALIZED_MEAN / (abs(sums) / height + _LINE_MEAN_OFFSET)
        for y in range(top, top + height):
            store_vector(target, y, x, load_vector(target, y, x) * column_scales)
    for y in range(top, top + height):
        pad_row_edges(target, y, width)


@device_function
def _write_cell_weights(
    image: Float32Array, difference: Float32Array, cell_weights: Float32Array
) -> None:
    """Write 1 to `cell_weights` where neither frame can be clipped, and less where one can."""
    height, width = image.shape
    start, end = _CLIPPING_RANGE
    for y in range(height):
        for x in range(0, width, FLOAT_LANE_COUNT):
            brighter = load_vector(image, y, x) - minimum(load_vector(difference, y, x), 0)
            weight = (end - brighter) * (1 / (end - start))
            store_vector(cell_weights, y, x, minimum(maximum(weight, _MIN_CELL_WEIGHT), 1))


@inline_function
def _compute_inlier_weight(
    cell_weights: Float32Array, y: int, x: int, error: FloatVector, scale: float
) -> FloatVector:
    return load_vector(cell_weights, y, x) * (scale * scale) / (error * error + scale * scale)


@inline_function
def _get_row_positions(x: int, width: int) -> FloatVector:
    """Return the positions of the cells from column `x`, in -1..1 over `width`."""
    return make_column_indices(x) * (2 / width) - 1


@device_function
def _measure_unchanged_area(
    difference: Float32Array, cell_weights: Float32Array
) -> tuple[float, float]:
    """Return the sums of the inlier weights and of `cell_weights`, over the even rows."""
    height, width = difference.shape
    inlier_sums = broadcast_scalar(0)
    cell_sums = broadcast_scalar(0)
    for y in range(0, height, 2):
        for x in range(0, width, FLOAT_LANE_COUNT):
            change = load_vector(difference, y, x)
            inlier_sums += _compute_inlier_weight(cell_weights, y, x, change, _ROBUST_SCALES[-1])
            cell_sums += load_vector(cell_weights, y, x)
    return float(reduce_sum(inlier_sums)), float(reduce_sum(cell_sums))


@inline_function
def _accumulate_line_fit(
    sums: _LineSums,
    weight: FloatVector,
    base: FloatVector,
    factor: FloatVector,
    target: FloatVector,
) -> _LineSums:
    """Add to the `sums` of a fit of `target` = (intercept + slope * `factor`) * `base`."""
    square = weight * base * base
    product = weight * base * target
    return (
        sums[0] + square,
        sums[1] + square * factor,
        sums[2] + square * factor * factor,
        sums[3] + product,
        sums[4] + product * factor,
    )


@inline_function
def _solve_line_fit(sums: _LineSums) -> tuple[float, float]:
    """Return the intercept and the slope for the `sums` of `_accumulate_line_fit`."""
    total = reduce_sum(sums[0]) + _DAMPING
    mean_factor = reduce_sum(sums[1]) / total
    mean_target = reduce_sum(sums[3]) / total
    variance = reduce_sum(sums[2]) / total - mean_factor * mean_factor
    covariance = reduce_sum(sums[4]) / total - mean_factor * mean_target
    slope = covariance / (abs(variance) + _DAMPING)
    return mean_target - slope * mean_factor, slope


@device_function
def _fit_exposure(
    image: Float32Array, difference: Float32Array, cell_weights: Float32Array
) -> tuple[float, float, float]:
    """Fit `difference` = gain * `image` + offset to the even rows.

    Returns the gain, the offset, and the sum of the last iteration's inlier weights.
    """
    height, width = image.shape
    zeros = broadcast_scalar(0)
    sums = (zeros, zeros, zeros, zeros, zeros)
    gain = 0.0
    offset = 0.0
    for scale in _ROBUST_SCALES:
        sums = (zeros, zeros, zeros, zeros, zeros)
        for y in range(0, height, 2):
            for x in range(0, width, FLOAT_LANE_COUNT):
                intensity = load_vector(image, y, x)
                change = load_vector(difference, y, x)
                error = change - intensity * gain - offset
                weight = _compute_inlier_weight(cell_weights, y, x, error, scale)
                sums = _accumulate_line_fit(sums, weight, broadcast_scalar(1), intensity, change)
        offset, gain = _solve_line_fit(sums)
    return gain, offset, reduce_sum(sums[0])


@inline_function
def _load_row_gains(gains: Float32Array, y: int, x: int, width: int) -> FloatVector:
    slope = load_scalar(gains, _ROW_SLOPES, y)
    return _get_row_positions(x, width) * slope + load_scalar(gains, _ROW_GAINS, y)


@device_function
def _fit_row_gains(
    image: Float32Array, difference: Float32Array, cell_weights: Float32Array, gains: Float32Array
) -> float:
    """Fit each row's gain and slope. Return the sum of the last inlier weights in the even rows."""
    height, width = image.shape
    zeros = broadcast_scalar(0)
    weight_sums = zeros
    for y in range(height):
        gains[_ROW_GAINS, y] = 0
        gains[_ROW_SLOPES, y] = 0
    for scale in _ROBUST_SCALES:
        weight_sums = zeros
        for y in range(height):
            sums = (zeros, zeros, zeros, zeros, zeros)
            for x in range(0, width, FLOAT_LANE_COUNT):
                intensity = load_vector(image, y, x)
                change = load_vector(difference, y, x)
                error = change - intensity * _load_row_gains(gains, y, x, width)
                weight = _compute_inlier_weight(cell_weights, y, x, error, scale)
                positions = _get_row_positions(x, width)
                sums = _accumulate_line_fit(sums, weight, intensity, positions, change)
                if y % 2 == 0:
                    weight_sums += weight
            gains[_ROW_GAINS, y], gains[_ROW_SLOPES, y] = _solve_line_fit(sums)
    return reduce_sum(weight_sums)


@device_function
def _estimate_row_tolerances(cell_weights: Float32Array, gains: Float32Array) -> None:
    """Write the uncertainty of each row's gain, from its neighbours and from its clipped cells.

    A clipped row says nothing about its gain, which may be as large as that of any other row.
    """
    height, width = cell_weights.shape
    max_gain = 0.0
    for y in range(height):
        weight_sums = broadcast_scalar(0)
        for x in range(0, width, FLOAT_LANE_COUNT):
            weight_sums += load_vector(cell_weights, y, x)
        unclipped_fraction = reduce_sum(weight_sums) / width
        gain_magnitude = abs(gains[_ROW_GAINS, y]) + abs(gains[_ROW_SLOPES, y])
        max_gain = max(max_gain, gain_magnitude * unclipped_fraction)
        gains[_ROW_TOLERANCES, y] = 1 - unclipped_fraction
    for y in range(height):
        step = gains[_ROW_GAINS, min(y + 1, height - 1)] - gains[_ROW_GAINS, max(y - 1, 0)]
        clipping_tolerance = gains[_ROW_TOLERANCES, y] * max_gain
        gains[_ROW_TOLERANCES, y] = clipping_tolerance + abs(step) * _IN_CELL_GAIN_FRACTION


@device_function
def _fit_column_gains(
    image: Float32Array, difference: Float32Array, cell_weights: Float32Array, gains: Float32Array
) -> float:
    """Fit each column's gain to the even rows. Return the sum of the last inlier weights."""
    height, width = image.shape
    weight_sums = broadcast_scalar(0)
    for x in range(0, width, FLOAT_LANE_COUNT):
        store_vector(gains, _COLUMN_GAINS, x, 0)
    for scale in _ROBUST_SCALES:
        weight_sums = broadcast_scalar(0)
        for x in range(0, width, FLOAT_LANE_COUNT):
            column_gains = load_vector(gains, _COLUMN_GAINS, x)
            squares = broadcast_scalar(0)
            products = broadcast_scalar(0)
            for y in range(0, height, 2):
                intensity = load_vector(image, y, x)
                change = load_vector(difference, y, x)
                error = change - intensity * column_gains
                weight = _compute_inlier_weight(cell_weights, y, x, error, scale)
                weight_sums += weight
                squares += weight * intensity * intensity
                products += weight * intensity * change
            store_vector(gains, _COLUMN_GAINS, x, products / (squares + _DAMPING))
    return reduce_sum(weight_sums)


@device_function
def _estimate_column_tolerances(cell_weights: Float32Array, gains: Float32Array) -> None:
    """Write the uncertainty of each column's gain from its clipped cells, as for a row."""
    height, width = cell_weights.shape
    max_gains = broadcast_scalar(0)
    for x in range(0, width, FLOAT_LANE_COUNT):
        weight_sums = broadcast_scalar(0)
        for y in range(height):
            weight_sums += load_vector(cell_weights, y, x)
        unclipped_fractions = weight_sums / height
        gain_magnitudes = abs(load_vector(gains, _COLUMN_GAINS, x))
        max_gains = maximum(gain_magnitudes * unclipped_fractions, max_gains)
        store_vector(gains, _COLUMN_TOLERANCES, x, 1 - unclipped_fractions)
    for x in range(0, width, FLOAT_LANE_COUNT):
        clipped_fractions = load_vector(gains, _COLUMN_TOLERANCES, x)
        store_vector(gains, _COLUMN_TOLERANCES, x, clipped_fractions * reduce_max(max_gains))


@device_function
def remove_illumination_change(
    image: Float32Array, difference: Float32Array, errors: Float32Array, gains: Float32Array
) -> float:
    """Remove from `difference`, in place, what a change of illumination explains.

    The models are no change, a global gain and offset, a gain for each row, and one for each
    column. Each is fitted by iteratively reweighted least squares, which ignores moving objects.

    Args:
        image: The current frame's intensity.
        difference: `image` minus the previous frame. Its magnitude never increases.
        errors: Receives the original `difference` minus the prediction, which keeps all the noise.
            It is 0 where `difference` is 0, as in a clipped cell or outside a warp's overlap.
        gains: Scratch space of shape (`GAIN_ROW_COUNT`, the larger side of `image`).

    Returns:
        The fraction of the area that the selected model explains beyond that of no change.
    """
    height, width = image.shape
    cell_weights = errors  # They are last read before the errors are written.
    _write_cell_weights(image, difference, cell_weights)
    unchanged_area, total_area = _measure_unchanged_area(difference, cell_weights)
    min_area_gain = _MIN_AREA_GAIN * total_area
    explained_area = unchanged_area
    gain = 0.0
    offset = 0.0
    has_row_gains = False
    has_column_gains = False
    if explained_area + min_area_gain < total_area:
        exposure_gain, exposure_offset, area = _fit_exposure(image, difference, cell_weights)
        if area > explained_area + min_area_gain:
            explained_area = area
            gain = exposure_gain
            offset = exposure_offset
    if explained_area + min_area_gain < total_area:
        row_area = _fit_row_gains(image, difference, cell_weights, gains)
        column_area = _fit_column_gains(image, difference, cell_weights, gains)
        if max(row_area, column_area) > explained_area + min_area_gain:
            explained_area = max(row_area, column_area)
            has_row_gains = row_area >= column_area
            has_column_gains = not has_row_gains
            offset = 0.0
            _estimate_row_tolerances(cell_weights, gains)
            _estimate_column_tolerances(cell_weights, gains)

    for y in range(height):
        for x in range(0, width, FLOAT_LANE_COUNT):
            cell_gains = broadcast_scalar(gain)
            tolerance = broadcast_scalar(0)
            if has_column_gains:
                cell_gains = load_vector(gains, _COLUMN_GAINS, x)
                tolerance = load_vector(gains, _COLUMN_TOLERANCES, x)
            elif has_row_gains:
                cell_gains = _load_row_gains(gains, y, x, width)
                tolerance = broadcast_scalar(gains[_ROW_TOLERANCES, y])
            intensity = load_vector(image, y, x)
            prediction = intensity * cell_gains + offset
            limit = prediction * _MAX_PREDICTION_MULTIPLE
            lower = minimum(limit - intensity * tolerance, 0)
            upper = maximum(limit + intensity * tolerance, 0)
            change = load_vector(difference, y, x)
            store_vector(errors, y, x, where(abs(change) > 0, change - prediction, 0))
            store_vector(difference, y, x, change - minimum(maximum(change, lower), upper))
    return (explained_area - unchanged_area) / total_area
