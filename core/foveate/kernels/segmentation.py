"""The features of a window's cells, which the perceptrons of `model.segmentation` read.

All planes are contiguous, and their width is a multiple of `FLOAT_LANE_COUNT`.
"""

import numpy as np

from foveate.kernels.grid import Float32Array
from foveate.kernels.jit.decorators import device_function, inline_function
from foveate.kernels.peaks import compute_min_max_mean
from foveate.kernels.simd.float32 import (
    FLOAT_LANE_COUNT,
    FloatVector,
    broadcast_scalar,
    compute_square_root,
    load_scalar,
    load_vector,
    make_column_indices,
    maximum,
    minimum,
    reduce_max,
    reduce_sum,
    round_down,
    store_scalar,
    store_vector,
    where,
)

#: The planes of the features. The prior is a cell's foreground probability before this pass.
(
    PRIOR,
    SPOT_DISTANCE,  # in spot radii
    BOX_DISTANCE,  # from the centre of the prior's box, in its half sizes
    FRAME_CENTRE_DISTANCE,  # in frame sizes
    SALIENCY,  # relative to that of the spot
    MOTION,
    RELATIVE_MOTION,  # to that of the spot
    INTENSITY,
    CHROMA,
    COLOUR_DISTANCE,  # from the spot's colour
    BACKGROUND_BARRIER,  # the barrier distance from the background seeds, in colour
    SPOT_BARRIER,  # that from the spot's seeds
    RELATIVE_BARRIER,  # `BACKGROUND_BARRIER` relative to its value at the spot
    BARRIER_RATIO,  # `SPOT_BARRIER` over the sum of both
    BACKGROUND_SALIENCY_BARRIER,
    SPOT_SALIENCY_BARRIER,
    # Means over the cells of the same colour bin.
    BIN_PRIOR,
    BIN_CONTRAST,  # of `RELATIVE_BARRIER` times `SALIENCY`
    BIN_BACKGROUND,  # of the background seeds
    CELL_FEATURE_COUNT,
) = range(20)
#: The planes of a window's image are three of colour, and then the saliency.
SALIENCY_CHANNEL = 3
#: The planes of the seeds.
BACKGROUND_SEEDS = 0
SPOT_SEEDS = 1
#: The bins per colour channel. They divide the range of that channel in the window.
BINS_PER_CHANNEL = 6
#: The shape of the scratch space of `write_bin_features`.
BIN_SUMS_SHAPE = (BINS_PER_CHANNEL**3, 4)

# A colour difference that noise alone can cause. It regularizes the ratios of differences.
_NOISE_LEVEL = 0.02
# A border cell with less than this fraction of the spot's saliency is background.
_MAX_BACKGROUND_SALIENCY = 0.5
# The radius of the disc that is assumed to be foreground, in spot radii.
_SEED_RADIUS = 0.5
# If that disc holds no cell, the seeds are the cells within this multiple of the smallest distance.
# Four cells tie in a window that is centred on the spot, and rounding must not choose among them.
_TIE_TOLERANCE = 1.001
# The barrier distance from the background is capped at this multiple of that of the spot.
_MAX_RELATIVE_BARRIER = 2.0
# A value of the motion cue's map that noise can cause.
_MOTION_NOISE_LEVEL = 0.02
# The smallest divisor of the saliency.
_MIN_SALIENCY = 1e-20


@device_function
def write_lattice_distances(
    origin: tuple[float, float],
    step: tuple[float, float],
    centre: tuple[float, float],
    unit: tuple[float, float],
    distances: Float32Array,
) -> None:
    """Write the distance of each point of a lattice from `centre`. All pairs are (x, y).

    Args:
        origin: The first point.
        step: The distance between points.
        centre: The point from which distances are measured.
        unit: The length along each axis that counts as 1.
        distances: The output.
    """
    row_count, column_count = distances.shape
    for x in range(0, column_count, FLOAT_LANE_COUNT):
        x_offsets = (make_column_indices(x) * step[0] + (origin[0] - centre[0])) / unit[0]
        for y in range(row_count):
            y_offset = (y * step[1] + origin[1] - centre[1]) * (1 / unit[1])
            store_vector(distances, y, x, compute_square_root(x_offsets * x_offsets + y_offset**2))


@device_function
def compute_weighted_mean(plane: Float32Array, weights: Float32Array) -> float:
    """Return the mean of `plane` under `weights`, which are not all 0."""
    sums = broadcast_scalar(0)
    weight_sums = broadcast_scalar(0)
    for x in range(0, plane.size, FLOAT_LANE_COUNT):
        sums += load_vector(plane, 0, x) * load_vector(weights, 0, x)
        weight_sums += load_vector(weights, 0, x)
    return reduce_sum(sums) / reduce_sum(weight_sums)


@device_function
def _compute_masked_max(plane: Float32Array, mask: Float32Array) -> float:
    """Return the maximum of `plane` where `mask` is 1 and not 0. It is at least 0."""
    maxima = broadcast_scalar(0)
    for x in range(0, plane.size, FLOAT_LANE_COUNT):
        maxima = maximum(maxima, load_vector(plane, 0, x) * load_vector(mask, 0, x))
    return reduce_max(maxima)


@device_function
def write_seeds(saliency: Float32Array, spot_distances: Float32Array, seeds: Float32Array) -> float:
    """Select the background's and the spot's seeds in a window, and normalize its saliency.

    Args:
        saliency: Shape (rows, columns). It is divided by the result, and capped at 1.
        spot_distances: Each cell's distance from the spot, in spot radii.
        seeds: Shape (2, rows, columns): receives 1 at each seed, and else 0. The background is the
            window's border, except where that is salient, since the frame may crop the object.
            Neither set is empty.

    Returns:
        The maximum of `saliency` over the spot's seeds.
    """
    row_count, column_count = saliency.shape
    min_distance, _, _ = compute_min_max_mean(spot_distances, (0, row_count, column_count))
    seed_radius = max(min_distance * _TIE_TOLERANCE, _SEED_RADIUS)
    for x in range(0, saliency.size, FLOAT_LANE_COUNT):
        is_seed = load_vector(spot_distances, 0, x) <= seed_radius
        store_vector(seeds[SPOT_SEEDS], 0, x, where(is_seed, 1, 0))
    peak = max(_compute_masked_max(saliency, seeds[SPOT_SEEDS]), _MIN_SALIENCY)
    background_counts = broadcast_scalar(0)
    for x in range(0, column_count, FLOAT_LANE_COUNT):
        columns = make_column_indices(x)
        side_border = where((columns > 0) & (columns < column_count - 1), 0, 1)
        for y in range(row_count):
            values = minimum(maximum(load_vector(saliency, y, x) / peak, 0), 1)
            border = side_border if 0 < y < row_count - 1 else broadcast_scalar(1)
            background = where(values < _MAX_BACKGROUND_SALIENCY, border, 0)
            store_vector(saliency, y, x, values)
            store_vector(seeds[BACKGROUND_SEEDS], y, x, background)
            background_counts += background
    if reduce_sum(background_counts) == 0:
        for x in range(0, column_count, FLOAT_LANE_COUNT):
            store_vector(seeds[BACKGROUND_SEEDS], 0, x, 1)
    return peak


@inline_function
def _sum_colour_channels(planes: Float32Array, x: int) -> FloatVector:
    return (
        load_vector(planes[0], 0, x) + load_vector(planes[1], 0, x) + load_vector(planes[2], 0, x)
    )


@inline_function
def _store_square_root(plane: Float32Array, x: int, values: FloatVector) -> None:
    store_vector(plane, 0, x, compute_square_root(values))


@device_function
def write_contrast_features(
    planes: Float32Array, spot_seeds: Float32Array, barriers: Float32Array, features: Float32Array
) -> None:
    """Write the features of colour, saliency and barrier distance, most as square roots.

    Args:
        planes: Shape (4, rows, columns): intensity, two opponencies, and the normalized saliency.
        spot_seeds: The spot's seeds from `write_seeds`.
        barriers: Shape (2, 4, rows, columns): the barrier distances of `planes` from the seeds.
        features: Shape (CELL_FEATURE_COUNT, rows, columns): the output.
    """
    background_barriers = barriers[BACKGROUND_SEEDS]
    spot_barriers = barriers[SPOT_SEEDS]
    seed_colour = (
        compute_weighted_mean(planes[0], spot_seeds),
        compute_weighted_mean(planes[1], spot_seeds),
        compute_weighted_mean(planes[2], spot_seeds),
    )
    for x in range(0, spot_seeds.size, FLOAT_LANE_COUNT):
        distances = abs(load_vector(planes[0], 0, x) - seed_colour[0])
        distances += abs(load_vector(planes[1], 0, x) - seed_colour[1])
        distances += abs(load_vector(planes[2], 0, x) - seed_colour[2])
        _store_square_root(features[COLOUR_DISTANCE], x, distances)
        chroma = abs(load_vector(planes[1], 0, x)) + abs(load_vector(planes[2], 0, x))
        _store_square_root(features[CHROMA], x, chroma)
        store_vector(features[INTENSITY], 0, x, load_vector(planes[0], 0, x))
        _store_square_root(features[SALIENCY], x, load_vector(planes[SALIENCY_CHANNEL], 0, x))
        from_background = load_vector(background_barriers[SALIENCY_CHANNEL], 0, x)
        from_spot = load_vector(spot_barriers[SALIENCY_CHANNEL], 0, x)
        _store_square_root(features[BACKGROUND_SALIENCY_BARRIER], x, from_background)
        _store_square_root(features[SPOT_SALIENCY_BARRIER], x, from_spot)
        store_vector(
            features[BACKGROUND_BARRIER], 0, x, _sum_colour_channels(background_barriers, x)
        )
    seed_barrier = compute_weighted_mean(features[BACKGROUND_BARRIER], spot_seeds) + _NOISE_LEVEL
    for x in range(0, spot_seeds.size, FLOAT_LANE_COUNT):
        from_background = load_vector(features[BACKGROUND_BARRIER], 0, x)
        from_spot = _sum_colour_channels(spot_barriers, x)
        relative_barrier = minimum(from_background / seed_barrier, _MAX_RELATIVE_BARRIER)
        barrier_ratio = from_spot / (from_spot + from_background + _NOISE_LEVEL)
        _store_square_root(features[BACKGROUND_BARRIER], x, from_background)
        _store_square_root(features[SPOT_BARRIER], x, from_spot)
        store_vector(features[RELATIVE_BARRIER], 0, x, relative_barrier)
        store_vector(features[BARRIER_RATIO], 0, x, barrier_ratio)


@device_function
def write_bin_features(
    planes: Float32Array,
    background_seeds: Float32Array,
    bins: Float32Array,
    bin_sums: Float32Array,
    features: Float32Array,
) -> None:
    """Write `BIN_PRIOR`, `BIN_CONTRAST` and the square root of `BIN_BACKGROUND`.

    Args:
        planes: As for `write_contrast_features`.
        background_seeds: The background seeds from `write_seeds`.
        bins: Shape (rows, columns): scratch space for each cell's colour bin.
        bin_sums: Scratch space of `BIN_SUMS_SHAPE`.
        features: The output, which has `PRIOR` and the results of `write_contrast_features`.
    """
    for x in range(0, bins.size, FLOAT_LANE_COUNT):
        store_vector(bins, 0, x, 0)
        contrast = minimum(load_vector(features[RELATIVE_BARRIER], 0, x), 1)
        store_vector(features[BIN_CONTRAST], 0, x, contrast * load_vector(features[SALIENCY], 0, x))
    for channel in range(SALIENCY_CHANNEL):
        low, high, _ = compute_min_max_mean(planes[channel], (0, len(bins), bins.shape[1]))
        bin_scale = BINS_PER_CHANNEL / (high - low + _NOISE_LEVEL)
        for x in range(0, bins.size, FLOAT_LANE_COUNT):
            channel_bins = round_down((load_vector(planes[channel], 0, x) - low) * bin_scale)
            store_vector(bins, 0, x, load_vector(bins, 0, x) * BINS_PER_CHANNEL + channel_bins)

    for x in range(0, bin_sums.size, FLOAT_LANE_COUNT):
        store_vector(bin_sums, 0, x, 0)
    one = np.float32(1)
    counts = bin_sums[:, 0]
    prior_sums = bin_sums[:, 1]
    contrast_sums = bin_sums[:, 2]
    background_sums = bin_sums[:, 3]
    for cell in range(bins.size):
        colour_bin = np.uint32(load_scalar(bins, 0, cell))
        counts[colour_bin] += one
        prior_sums[colour_bin] += load_scalar(features[PRIOR], 0, cell)
        contrast_sums[colour_bin] += load_scalar(features[BIN_CONTRAST], 0, cell)
        background_sums[colour_bin] += load_scalar(background_seeds, 0, cell)
    for index in range(len(counts)):
        scale = one / max(counts[index], one)
        prior_sums[index] *= scale
        contrast_sums[index] *= scale
        background_sums[index] = np.sqrt(background_sums[index] * scale)
    for cell in range(bins.size):
        colour_bin = np.uint32(load_scalar(bins, 0, cell))
        store_scalar(features[BIN_PRIOR], 0, cell, prior_sums[colour_bin])
        store_scalar(features[BIN_CONTRAST], 0, cell, contrast_sums[colour_bin])
        store_scalar(features[BIN_BACKGROUND], 0, cell, background_sums[colour_bin])


@device_function
def write_motion_features(spot_seeds: Float32Array, features: Float32Array) -> None:
    """Write `RELATIVE_MOTION` to `features`, and replace their `MOTION` by its square root.

    `spot_seeds` are from `write_seeds`.
    """
    spot_motion = _compute_masked_max(features[MOTION], spot_seeds) + _MOTION_NOISE_LEVEL
    for x in range(0, spot_seeds.size, FLOAT_LANE_COUNT):
        values = load_vector(features[MOTION], 0, x)
        _store_square_root(features[MOTION], x, abs(values))
        store_vector(features[RELATIVE_MOTION], 0, x, minimum(values / spot_motion, 1))
