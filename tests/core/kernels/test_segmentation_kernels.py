"""The kernels that segment a window, against naive references."""

from itertools import product

import cv2
import numpy as np
import pytest

from foveate.kernels import barrier_distance, contours, perceptron, segmentation
from foveate.kernels.jit.decorators import kernel

write_barrier_distances = kernel(barrier_distance.write_barrier_distances)
trace_contour = kernel(contours.trace_contour)
apply_perceptron = kernel(perceptron.apply_perceptron)
blur_map = kernel(perceptron.blur_map)
compute_weighted_mean = kernel(segmentation.compute_weighted_mean)
write_bin_features = kernel(segmentation.write_bin_features)
write_contrast_features = kernel(segmentation.write_contrast_features)
write_lattice_distances = kernel(segmentation.write_lattice_distances)
write_motion_features = kernel(segmentation.write_motion_features)
write_seeds = kernel(segmentation.write_seeds)

SHAPE = (12, 16)


@pytest.fixture(params=range(3))
def rng(request):
    return np.random.default_rng(request.param)


def make_planes(rng, *counts):
    """Return random planes of `SHAPE`, from 0 to 1."""
    return rng.random((*counts, *SHAPE), np.float32)


def make_seeds(rng):
    return (make_planes(rng) < 0.1).astype(np.float32)


def make_smooth_map(rng, sigma):
    """Return a random map of `SHAPE` from 0 to 1, blurred by `sigma` cells."""
    values = cv2.GaussianBlur(make_planes(rng), (0, 0), sigma)
    return (values - values.min()) / np.ptp(values)


def compute_exact_barrier_distances(plane, is_seed):
    distances = np.ones_like(plane)
    for low, high in product(np.unique(plane), repeat=2):
        is_in_range = (low <= plane) & (plane <= high)
        labels = cv2.connectedComponents(is_in_range.view(np.uint8), connectivity=4)[1]
        is_reached = is_in_range & np.isin(labels, labels[is_seed & is_in_range])
        distances[is_reached] = np.minimum(distances[is_reached], high - low)
    return distances


def compute_contour(values, threshold, seed):
    points = np.empty((2 * values.size + 6, 2), np.float32)
    return points[: trace_contour(values, threshold, seed, points)]


def test_barrier_distances_are_tight_upper_bounds_of_exact_distances(rng):
    planes = np.rint([8 * make_smooth_map(rng, 1.5) for _ in range(4)]) / 8
    seeds = np.ones((2, *SHAPE), np.float32)
    seeds[0, 1:-1, 1:-1] = 0
    seeds[1] = make_seeds(rng)
    distances = np.empty((2, *planes.shape), np.float32)
    buffers = barrier_distance.allocate_barrier_buffers(*SHAPE)

    write_barrier_distances(planes, seeds, buffers, distances)

    exact = [
        [compute_exact_barrier_distances(plane, mask) for plane in planes] for mask in seeds > 0
    ]
    assert (distances >= exact).all()
    assert (distances - exact).mean() < 0.01


@pytest.mark.parametrize("saliency_offset", [0, 5], ids=["plain border", "salient border"])
def test_seeds_match_reference(rng, saliency_offset):
    saliency = make_planes(rng) + saliency_offset
    spot_distances = np.hypot(*np.indices(SHAPE, np.float32) - 4.2) / rng.uniform(1, 5)
    foreground = spot_distances <= 0.5
    expected_peak = saliency[foreground].max()
    expected_saliency = np.minimum(saliency / expected_peak, 1)
    background = expected_saliency < 0.5
    background[1:-1, 1:-1] = False
    if not background.any():
        background[0] = True
    seeds = np.empty((2, *SHAPE), np.float32)

    assert write_seeds(saliency, spot_distances, seeds) == expected_peak

    np.testing.assert_allclose(saliency, expected_saliency, rtol=1e-5)
    np.testing.assert_array_equal(seeds, [background, foreground])


def test_cells_that_tie_for_nearest_are_all_seeds(rng):
    rounding_errors = rng.normal(0, 1e-6, SHAPE).astype(np.float32)
    spot_distances = np.hypot(*np.indices(SHAPE, np.float32) - 4.5) + rounding_errors
    seeds = np.empty((2, *SHAPE), np.float32)
    write_seeds(make_planes(rng), spot_distances, seeds)
    assert np.argwhere(seeds[segmentation.SPOT_SEEDS]).tolist() == [[4, 4], [4, 5], [5, 4], [5, 5]]


def test_contrast_features_match_reference(rng):
    planes = make_planes(rng, 4)
    planes[1:3] -= 0.5
    seeds = make_seeds(rng)
    barriers = make_planes(rng, 2, 4)
    features = make_planes(rng, segmentation.CELL_FEATURE_COUNT)
    expected = features.copy()

    write_contrast_features(planes, seeds, barriers, features)

    from_background, from_spot = barriers[:, :3].sum(axis=1)
    seed_barrier = from_background[seeds > 0].mean() + 0.02
    seed_colour = planes[:3, seeds > 0].mean(axis=1)[:, None, None]
    expected[segmentation.SALIENCY] = np.sqrt(planes[3])
    expected[segmentation.INTENSITY] = planes[0]
    expected[segmentation.CHROMA] = np.sqrt(abs(planes[1:3]).sum(axis=0))
    expected[segmentation.COLOUR_DISTANCE] = np.sqrt(abs(planes[:3] - seed_colour).sum(axis=0))
    expected[segmentation.BACKGROUND_BARRIER] = np.sqrt(from_background)
    expected[segmentation.SPOT_BARRIER] = np.sqrt(from_spot)
    expected[segmentation.RELATIVE_BARRIER] = np.minimum(from_background / seed_barrier, 2)
    expected[segmentation.BARRIER_RATIO] = from_spot / (from_spot + from_background + 0.02)
    expected[segmentation.BACKGROUND_SALIENCY_BARRIER] = np.sqrt(barriers[0, 3])
    expected[segmentation.SPOT_SALIENCY_BARRIER] = np.sqrt(barriers[1, 3])
    np.testing.assert_allclose(features, expected, atol=1e-5)


def test_bin_features_match_reference(rng):
    planes = make_planes(rng, 4)
    seeds = make_seeds(rng)
    features = 2 * make_planes(rng, segmentation.CELL_FEATURE_COUNT)
    expected = features.copy().reshape(len(features), -1)
    bin_sums = np.ones(segmentation.BIN_SUMS_SHAPE, np.float32)

    write_bin_features(planes, seeds, make_planes(rng), bin_sums, features)

    colours = planes[:3].reshape(3, -1).T
    fractions = (colours - colours.min(axis=0)) / (np.ptp(colours, axis=0) + 0.02)
    bins = (segmentation.BINS_PER_CHANNEL * fractions).astype(int)
    has_same_bin = (bins[:, None] == bins).all(axis=2)
    bin_average = has_same_bin / has_same_bin.sum(axis=1, keepdims=True)
    contrast = np.minimum(expected[segmentation.RELATIVE_BARRIER], 1)
    expected[segmentation.BIN_PRIOR] = bin_average @ expected[segmentation.PRIOR]
    expected[segmentation.BIN_CONTRAST] = bin_average @ (contrast * expected[segmentation.SALIENCY])
    expected[segmentation.BIN_BACKGROUND] = np.sqrt(bin_average @ seeds.ravel())
    np.testing.assert_allclose(features.reshape(expected.shape), expected, atol=1e-5)


def test_motion_features_match_reference(rng):
    seeds = make_seeds(rng)
    features = make_planes(rng, segmentation.CELL_FEATURE_COUNT)
    features[segmentation.MOTION] *= 2 - seeds
    expected = features.copy()

    write_motion_features(seeds, features)

    motion = expected[segmentation.MOTION]
    expected[segmentation.RELATIVE_MOTION] = np.minimum(
        motion / (motion[seeds > 0].max() + 0.02), 1
    )
    expected[segmentation.MOTION] = np.sqrt(motion)
    np.testing.assert_allclose(features, expected, atol=1e-6)


def test_lattice_distances_match_reference(rng):
    origin, step, centre, unit = map(tuple, rng.uniform(1, 9, (4, 2)))
    distances = np.empty((5, 32), np.float32)
    write_lattice_distances(origin, step, centre, unit, distances)
    points = np.dstack(np.meshgrid(np.arange(32), np.arange(5))) * step + origin
    expected = np.linalg.norm((points - centre) / unit, axis=2)
    np.testing.assert_allclose(distances, expected, atol=1e-4)


def test_weighted_mean_matches_numpy(rng):
    plane, weights = make_planes(rng, 2)
    expected = np.average(plane, weights=weights)
    assert compute_weighted_mean(plane, weights) == pytest.approx(expected, rel=1e-5)


def test_perceptron_matches_reference(rng):
    cell_features = make_planes(rng, 5)
    shared_features = rng.standard_normal(3, np.float32)
    weights = rng.standard_normal((6, 9), np.float32)
    scratch = (np.empty(6, np.float32), np.empty((5, perceptron.TILE_CELL_COUNT), np.float32))
    logits = np.empty(SHAPE, np.float32)

    apply_perceptron(weights, cell_features, shared_features, *scratch, logits)

    hidden = cell_features.transpose(1, 2, 0) @ weights[:, :5].T + weights[:, 5:8] @ shared_features
    np.testing.assert_allclose(logits, np.maximum(hidden, 0) @ weights[:, 8], atol=1e-4)


def test_blur_matches_opencv(rng):
    values = rng.random((32, 32), np.float32)
    blurred = np.empty_like(values)
    blur_map(values, 0.6, blurred)
    np.testing.assert_allclose(blurred, cv2.GaussianBlur(values, (3, 3), 0.6), atol=1e-6)


@pytest.mark.parametrize("threshold", [0.15, 0.3, 0.6])
def test_contour_encloses_region_of_any_seed_and_its_holes(rng, threshold):
    values = make_planes(rng)
    labels = cv2.connectedComponents((values > threshold).view(np.uint8), connectivity=4)[1]
    for y, x in np.argwhere(labels).tolist():
        contour = compute_contour(values, threshold, (x, y))

        is_outside = np.pad(labels != labels[y, x], 1, constant_values=True).view(np.uint8)
        outside_labels = cv2.connectedComponents(is_outside, connectivity=8)[1]
        expected = outside_labels[1:-1, 1:-1] != outside_labels[0, 0]
        sides = [cv2.pointPolygonTest(contour, cell[::-1], False) for cell in np.ndindex(SHAPE)]
        np.testing.assert_array_equal(np.reshape(sides, SHAPE) > 0, expected)


def test_contour_of_cone_is_circle(rng):
    centre = rng.uniform(5, 6, 2).astype(np.float32)
    rows, columns = np.indices(SHAPE, np.float32)
    contour = compute_contour(-np.hypot(columns - centre[0], rows - centre[1]), -4.0, (5, 5))
    np.testing.assert_allclose(np.linalg.norm(contour - centre, axis=1), 4, atol=0.05)


def test_contour_of_full_map_includes_its_corners():
    contour = compute_contour(np.ones(SHAPE, np.float32), 0.0, (3, 3))
    assert cv2.contourArea(contour) == np.prod(SHAPE)
