"""One pass of segmentation: it samples a window, classifies its cells, and traces their contour."""

import math
from typing import NamedTuple

import numpy as np

from foveate.kernels.barrier_distance import (
    CHANNEL_COUNT,
    allocate_barrier_buffers,
    write_barrier_distances,
)
from foveate.kernels.contours import trace_contour
from foveate.kernels.grid import Float32Array, UInt16Array, allocate_aligned_zeros
from foveate.kernels.jit.decorators import device_function, kernel
from foveate.kernels.peaks import compute_min_max_mean
from foveate.kernels.perceptron import TILE_CELL_COUNT, apply_perceptron, blur_map
from foveate.kernels.segmentation import (
    BACKGROUND_SEEDS,
    BIN_SUMS_SHAPE,
    BOX_DISTANCE,
    CELL_FEATURE_COUNT,
    FRAME_CENTRE_DISTANCE,
    MOTION,
    PRIOR,
    SALIENCY_CHANNEL,
    SPOT_DISTANCE,
    SPOT_SEEDS,
    compute_weighted_mean,
    write_bin_features,
    write_contrast_features,
    write_lattice_distances,
    write_motion_features,
    write_seeds,
)
from foveate.kernels.simd.float32 import (
    FLOAT_LANE_COUNT,
    compute_square_root,
    load_vector,
    store_vector,
)
from foveate.kernels.window import sample_bgr_window, sample_map_window
from foveate.model.window import BGR_TO_OPPONENT

#: The number of cells along each side of a window.
WINDOW_SIDE = 32
HIDDEN_UNIT_COUNT = 24
# The features that `_write_window_features` appends to the means.
_CONTEXT_FEATURE_COUNT = 10
#: The features that all cells of a window share. The last one is a constant 1.
WINDOW_FEATURE_COUNT = 2 * CELL_FEATURE_COUNT + _CONTEXT_FEATURE_COUNT
#: The shape of one classifier's weights, in the layout of `apply_perceptron`.
WEIGHTS_SHAPE = (HIDDEN_UNIT_COUNT, CELL_FEATURE_COUNT + WINDOW_FEATURE_COUNT + 1)

# The weights of intensity and the two opponencies in colour distances are 1, 2 and 2.
_BGR_TO_WEIGHTED_OPPONENT = np.array([[1], [2], [2]], np.float32) * BGR_TO_OPPONENT
_SMOOTHING_SIGMA_CELLS = 0.6
# The threshold is at least this far below the spot's logit, so that no region is empty.
_MIN_LOGIT_MARGIN = 0.5

#: (x, y)
type Pair = tuple[float, float]
#: The origin and the step of a window's cells, as `Window.compute_lattice` returns them.
type Lattice = tuple[Pair, Pair]


class SpotInputs(NamedTuple):
    """A spot and its frame.

    Attributes:
        cells: The cells of the frame's `DownsampledImage`.
        to_bgr: Its colour matrix.
        saliency: The frame's saliency map.
        motion: The motion cue's map. It covers the frame at any resolution.
        frame_size: The frame's (width, height) in pixels.
        position: The spot's (x, y) in frame pixels.
        radius: The spot's radius in frame pixels.
    """

    cells: UInt16Array
    to_bgr: Float32Array
    saliency: Float32Array
    motion: Float32Array
    frame_size: Pair
    position: Pair
    radius: float


class Prior(NamedTuple):
    """What is known of the object before a pass.

    Attributes:
        probabilities: A map of the foreground probability, which is positive everywhere.
        lattice: The positions of its cells, in frame pixels.
        centre: The centre of the object's box, in frame pixels.
        size: The box's (width, height) in frame pixels.
        evidence: For the box of a moving track, its evidence of motion from -1 to 1. Otherwise 0.
    """

    probabilities: Float32Array
    lattice: Lattice
    centre: Pair
    size: Pair
    evidence: float


class WindowBuffers(NamedTuple):
    """The results of `classify_window`, followed by its scratch space.

    Attributes:
        cell_features: Shape (CELL_FEATURE_COUNT, WINDOW_SIDE, WINDOW_SIDE).
        window_features: Shape (WINDOW_FEATURE_COUNT,).
        probabilities: Each cell's foreground probability.
        contour: Rows of (x, y) in frame pixels.
    """

    cell_features: Float32Array
    window_features: Float32Array
    probabilities: Float32Array
    contour: Float32Array
    planes: Float32Array
    seeds: Float32Array
    paths: Float32Array
    barriers: Float32Array
    scratch_maps: Float32Array
    bin_sums: Float32Array
    biases: Float32Array
    tile: Float32Array


def allocate_window_buffers() -> WindowBuffers:
    """Return the buffers for one thread."""

    def allocate_planes(*counts: int) -> Float32Array:
        return allocate_aligned_zeros((*counts, WINDOW_SIDE, WINDOW_SIDE), np.float32)

    return WindowBuffers(
        cell_features=allocate_planes(CELL_FEATURE_COUNT),
        window_features=np.zeros(WINDOW_FEATURE_COUNT, np.float32),
        probabilities=allocate_planes(),
        contour=np.zeros((2 * WINDOW_SIDE**2 + 6, 2), np.float32),
        planes=allocate_planes(CHANNEL_COUNT),
        seeds=allocate_planes(2),
        paths=allocate_barrier_buffers(WINDOW_SIDE, WINDOW_SIDE),
        barriers=allocate_planes(2, CHANNEL_COUNT),
        scratch_maps=allocate_planes(2),
        bin_sums=np.zeros(BIN_SUMS_SHAPE, np.float32),
        biases=np.zeros(HIDDEN_UNIT_COUNT, np.float32),
        tile=allocate_aligned_zeros((CELL_FEATURE_COUNT, TILE_CELL_COUNT), np.float32),
    )


@kernel
def classify_window(
    spot: SpotInputs, prior: Prior, lattice: Lattice, weights: Float32Array, buffers: WindowBuffers
) -> tuple[int, Pair, Pair]:
    """Segment the object at `spot` within a window.

    Args:
        spot: The spot and its frame.
        prior: The estimate to refine. Its probabilities may be those of `buffers`.
        lattice: The positions of the window's cells, in frame pixels.
        weights: The classifier, of `WEIGHTS_SHAPE`.
        buffers: Receives the results.

    Returns:
        The number of points in `buffers.contour`, and their minimum and maximum (x, y).
    """
    _sample_window(spot, prior, lattice, buffers)
    spot_saliency = _write_cell_features(spot, prior, lattice, buffers)
    _write_window_features(spot, prior, lattice, spot_saliency, buffers)

    raw_logits = buffers.scratch_maps[0]
    logits = buffers.scratch_maps[1]
    apply_perceptron(
        weights,
        buffers.cell_features,
        buffers.window_features,
        buffers.biases,
        buffers.tile,
        raw_logits,
    )
    blur_map(raw_logits, _SMOOTHING_SIGMA_CELLS, logits)
    for x in range(0, logits.size, FLOAT_LANE_COUNT):
        # An algebraic sigmoid, with the logistic function's slope at 0.
        values = load_vector(logits, 0, x)
        sigmoid = values / compute_square_root(values * values + 4) * 0.5 + 0.5
        store_vector(buffers.probabilities, 0, x, sigmoid)

    seed, seed_logit = _find_best_seed(logits, buffers.seeds[SPOT_SEEDS])
    threshold = min(seed_logit - _MIN_LOGIT_MARGIN, 0.0)
    point_count = trace_contour(logits, threshold, seed, buffers.contour)
    left, right = _convert_to_pixels(buffers.contour[:point_count, 0], lattice, spot.frame_size, 0)
    top, bottom = _convert_to_pixels(buffers.contour[:point_count, 1], lattice, spot.frame_size, 1)
    return point_count, (left, top), (right, bottom)


@device_function
def _locate_in_map(lattice: Lattice, map_lattice: Lattice) -> Lattice:
    """Return `lattice` in the cells of `map_lattice`. Both are in frame pixels."""
    (x, y), (step_x, step_y) = lattice
    (map_x, map_y), (cell_width, cell_height) = map_lattice
    origin = ((x - map_x) / cell_width, (y - map_y) / cell_height)
    return origin, (step_x / cell_width, step_y / cell_height)


@device_function
def _locate_in_image(lattice: Lattice, frame_size: Pair, shape: tuple[int, ...]) -> Lattice:
    """Return `lattice` in the cells of an image of `shape` that covers a frame of `frame_size`."""
    step = (frame_size[0] / shape[1], frame_size[1] / shape[0])
    return _locate_in_map(lattice, (((step[0] - 1) / 2, (step[1] - 1) / 2), step))


@device_function
def _sample_window(
    spot: SpotInputs, prior: Prior, lattice: Lattice, buffers: WindowBuffers
) -> None:
    """Write `buffers.planes`, and the features `MOTION` and `PRIOR`, at the points of `lattice`."""
    planes = buffers.planes
    origin, step = _locate_in_image(lattice, spot.frame_size, spot.cells.shape[:2])
    sample_bgr_window(spot.cells, spot.to_bgr, origin, step, planes)
    for x in range(0, WINDOW_SIDE**2, FLOAT_LANE_COUNT):
        blue = load_vector(planes[0], 0, x)
        green = load_vector(planes[1], 0, x)
        red = load_vector(planes[2], 0, x)
        for channel in range(SALIENCY_CHANNEL):
            row = _BGR_TO_WEIGHTED_OPPONENT[channel]
            store_vector(planes[channel], 0, x, blue * row[0] + green * row[1] + red * row[2])
    origin, step = _locate_in_image(lattice, spot.frame_size, spot.saliency.shape)
    sample_map_window(spot.saliency, origin, step, planes[SALIENCY_CHANNEL])
    origin, step = _locate_in_image(lattice, spot.frame_size, spot.motion.shape)
    sample_map_window(spot.motion, origin, step, buffers.cell_features[MOTION])
    origin, step = _locate_in_map(lattice, prior.lattice)
    sample_map_window(prior.probabilities, origin, step, buffers.cell_features[PRIOR])


@device_function
def _write_cell_features(
    spot: SpotInputs, prior: Prior, lattice: Lattice, buffers: WindowBuffers
) -> float:
    """Complete `buffers.cell_features` after `_sample_window`, and return the spot's saliency."""
    features = buffers.cell_features
    planes = buffers.planes
    seeds = buffers.seeds
    origin, step = lattice
    radii = (spot.radius, spot.radius)
    half_size = (prior.size[0] / 2, prior.size[1] / 2)
    frame_centre = (spot.frame_size[0] / 2, spot.frame_size[1] / 2)
    write_lattice_distances(origin, step, spot.position, radii, features[SPOT_DISTANCE])
    write_lattice_distances(origin, step, prior.centre, half_size, features[BOX_DISTANCE])
    write_lattice_distances(
        origin, step, frame_centre, spot.frame_size, features[FRAME_CENTRE_DISTANCE]
    )
    spot_saliency = write_seeds(planes[SALIENCY_CHANNEL], features[SPOT_DISTANCE], seeds)
    for feature in (SPOT_DISTANCE, BOX_DISTANCE):
        plane = features[feature]
        for x in range(0, plane.size, FLOAT_LANE_COUNT):
            store_vector(plane, 0, x, compute_square_root(load_vector(plane, 0, x)))
    write_barrier_distances(planes, seeds, buffers.paths, buffers.barriers)
    write_contrast_features(planes, seeds[SPOT_SEEDS], buffers.barriers, features)
    bins = buffers.scratch_maps[0]
    write_bin_features(planes, seeds[BACKGROUND_SEEDS], bins, buffers.bin_sums, features)
    write_motion_features(seeds[SPOT_SEEDS], features)
    return spot_saliency


@device_function
def _write_window_features(
    spot: SpotInputs, prior: Prior, lattice: Lattice, spot_saliency: float, buffers: WindowBuffers
) -> None:
    """Write each cell feature's mean, its mean under the prior, and then the spot's context.

    No feature distinguishes x from y, so the classifier prefers no orientation.
    """
    features = buffers.cell_features
    output = buffers.window_features
    for index in range(len(features)):
        output[index] = compute_min_max_mean(features[index], (0, WINDOW_SIDE, WINDOW_SIDE))[2]
        output[len(features) + index] = compute_weighted_mean(features[index], features[PRIOR])

    width, height = spot.frame_size
    _, (step_x, step_y) = lattice
    row_count, column_count = spot.saliency.shape
    _, peak, mean = compute_min_max_mean(spot.saliency, (0, row_count, column_count))
    peak = max(peak, spot_saliency)
    context = (
        math.log(spot.radius**2 / (width * height)),
        math.log(step_x * step_y * WINDOW_SIDE**2 / (width * height)),
        math.log(prior.size[0] * prior.size[1] / spot.radius**2),
        abs(math.log(step_x / step_y)),
        abs(math.log(prior.size[0] / prior.size[1])),
        math.hypot(spot.position[0] / width - 0.5, spot.position[1] / height - 0.5),
        # An object is likely to be small if its spot is weak, or is one among many.
        float(spot_saliency / peak),
        math.sqrt(max(mean / peak, 0.0)),
        prior.evidence,
        1.0,
    )
    for index in range(len(context)):
        output[2 * len(features) + index] = context[index]


@device_function
def _find_best_seed(logits: Float32Array, seeds: Float32Array) -> tuple[tuple[int, int], float]:
    """Return the (x, y) and the logit of the cell of `seeds` that has the highest of `logits`."""
    best_seed = (0, 0)
    best_logit = -math.inf
    for y in range(len(logits)):
        for x in range(logits.shape[1]):
            if seeds[y, x] > 0 and logits[y, x] > best_logit:
                best_seed = (x, y)
                best_logit = logits[y, x]
    return best_seed, best_logit


@device_function
def _convert_to_pixels(
    coordinates: Float32Array, lattice: Lattice, frame_size: Pair, axis: int
) -> Pair:
    """Convert a contour's `coordinates` along `axis` from cells to pixels; return their range.

    The contour shrinks by one pixel, from the object's edge to the centres of its outermost pixels.
    """
    origin, step = lattice
    low = math.inf
    high = -math.inf
    for coordinate in coordinates:
        low = min(low, coordinate)
        high = max(high, coordinate)
    length = max((high - low) * step[axis] - 1, 0.0)
    centre = origin[axis] + (low + high) / 2 * step[axis]
    start = max(centre - length / 2, 0.0)
    for index in range(len(coordinates)):
        position = start + length * (coordinates[index] - low) / (high - low)
        coordinates[index] = min(position, frame_size[axis] - 1)
    return start, start + length
