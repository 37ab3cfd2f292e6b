"""The image kernels outside the saliency equations, each against a naive reference."""

from itertools import product

import cv2
import numba
import numpy as np
import pytest

from foveate.kernels.contrast import compute_contrast_maps
from foveate.kernels.grid import allocate_pyramids, build_grid, get_level
from foveate.kernels.jit.decorators import kernel
from foveate.kernels.masking import detect_letterbox
from foveate.kernels.motion.affine_warp import compute_warp_residual, fit_affine_warp
from foveate.kernels.motion.global_shift import estimate_global_shift
from foveate.kernels.peaks import (
    MERGE_THRESHOLD,
    REGION_THRESHOLD,
    allocate_region_map,
    compute_min_max_mean,
    find_local_maxima,
    grow_peak_region,
    measure_peak_and_prominence,
    reset_region_map,
)
from foveate.kernels.pyramid import (
    build_pyramids,
    get_level_bounds,
    pad_pyramid_edges,
)
from foveate.model.cue_parameters import load_default_parameters
from foveate.model.cues.likeness.features import compute_colour_bins, compute_texture_bands
from foveate.model.exclusion import ExclusionMask
from foveate.tracking.shot_detection import CUT_AREA_THRESHOLD, CoarseFrame
from tests.support import reference_model

GRID = build_grid(108, 192)
parametrize_seed = pytest.mark.parametrize("seed", range(6))


def make_smooth_noise(seed, shape, sigma):
    """Return float32 noise of `shape`, blurred by `sigma` cells and scaled to 0..1."""
    noise = np.random.default_rng(seed).random(shape, np.float32)
    return cv2.normalize(cv2.GaussianBlur(noise, (0, 0), sigma), None, 0, 1, cv2.NORM_MINMAX)


def build_feature_pyramids(intensity):
    """Return the three feature pyramids of a grey image on `GRID`."""
    pyramids = allocate_pyramids(3, GRID.levels)
    get_level(pyramids[0], GRID.levels[0])[:] = intensity
    build_pyramids(pyramids, GRID.levels)
    return pyramids


def estimate_plane_shift(current, previous):
    """Return the result of `estimate_global_shift` for two grey images on `GRID`."""
    pyramids = [build_feature_pyramids(plane) for plane in (current, previous)]
    return estimate_global_shift(*pyramids, pyramids[0][0], pyramids[1][0], GRID.levels[:4])


# Device functions can be called only from compiled code, hence these three wrappers.
@numba.njit
def measure_level(pyramid, levels, level_index, peak_map):
    level = get_level_bounds(levels, level_index)
    minimum, maximum, mean = compute_min_max_mean(pyramid, level)
    peak_sum, peak_count = find_local_maxima(pyramid, level, 0.05 * maximum, peak_map)
    return minimum, maximum, mean, peak_sum, peak_count


@numba.njit
def measure_prominence(pyramid, levels):
    return measure_peak_and_prominence(pyramid, get_level_bounds(levels, 0), 0.0)[2]


@numba.njit
def measure_peak_region(pyramid, level, x, y, region_map, queue):
    reset_region_map(pyramid, level, region_map)
    return grow_peak_region(pyramid, x, y, region_map, queue)


@parametrize_seed
def test_range_and_local_maxima_with_ties_match_reference_at_every_level(seed):
    rng = np.random.default_rng(seed)
    levels = GRID.map_levels
    pyramid, peak_map = allocate_pyramids(2, levels)
    for level_index, level in enumerate(levels):
        plane = get_level(pyramid, level)
        plane[:] = rng.integers(1, 6, plane.shape)
        pad_pyramid_edges(pyramid[None], levels)
        peaks = reference_model.find_local_maxima(plane)
        expected = (plane.min(), plane.max(), plane.mean(), peaks.sum(), len(peaks))
        assert measure_level(pyramid, levels, level_index, peak_map) == pytest.approx(expected)


@parametrize_seed
def test_total_prominence_equals_components_minus_holes_over_all_thresholds(seed):
    step_count = 20
    quantized = np.rint(make_smooth_noise(seed, (54, 96), 3) ** 3 * step_count)
    pyramids = allocate_pyramids(1, GRID.map_levels)
    get_level(pyramids[0], GRID.map_levels[0])[:] = np.sqrt(quantized / step_count)
    pad_pyramid_edges(pyramids, GRID.map_levels)
    expected = 0
    for threshold in range(step_count):
        foreground = np.pad(quantized > threshold, 1).view(np.uint8)
        # OpenCV counts label 0 too, and the outer background is not a hole.
        component_count = cv2.connectedComponents(foreground, connectivity=4)[0] - 1
        hole_count = cv2.connectedComponents(1 - foreground, connectivity=8)[0] - 2
        expected += (component_count - hole_count) / step_count

    assert measure_prominence(pyramids[0], GRID.map_levels) == pytest.approx(expected, abs=1e-3)


@parametrize_seed
def test_reconstruction_nearly_converges_in_two_scan_pairs(seed):
    plane = make_smooth_noise(seed, (27, 48), 2)
    approximate = reference_model.compute_surroundedness(plane, scan_pair_count=2)
    converged = reference_model.compute_surroundedness(plane, scan_pair_count=12)
    assert (approximate - converged).mean() < 0.001  # of the plane's range


@parametrize_seed
def test_peak_region_mask_centroid_and_radius_match_reference(seed):
    plane = make_smooth_noise(seed, (54, 96), 2.5) ** 2
    y, x = map(int, np.unravel_index(plane.argmax(), plane.shape))
    labels = cv2.connectedComponents((plane > MERGE_THRESHOLD).view(np.uint8), connectivity=4)[1]
    region = labels == labels[y, x]
    for _, (dy, dx) in product(range(60), ((0, 1), (0, -1), (1, 0), (-1, 0))):
        neighbour_values = reference_model.shift_plane(plane * region, dy, dx, 0)
        region |= (plane > REGION_THRESHOLD) & (plane <= neighbour_values)
    weights = plane[region] - REGION_THRESHOLD
    expected_centroid = np.average(np.argwhere(region)[:, ::-1], axis=0, weights=weights)
    expected_area = np.minimum(weights / 0.1, 1).sum()
    pyramid = allocate_pyramids(1, GRID.map_levels)[0]
    level = (0, *plane.shape)
    get_level(pyramid, level)[:] = plane
    region_map = allocate_region_map(*plane.shape)
    queue = np.zeros((1, plane.size + 1), np.int64)

    centroid_x, centroid_y, radius = measure_peak_region(pyramid, level, x, y, region_map, queue)

    np.testing.assert_array_equal(get_level(region_map, level) < 0, region)
    assert [centroid_x, centroid_y] == pytest.approx(expected_centroid, abs=1e-3)
    assert np.pi * radius**2 == pytest.approx(expected_area, rel=1e-4)


@parametrize_seed
def test_affine_warp_is_recovered_despite_moving_object(seed):
    rng = np.random.default_rng(seed)
    previous = make_smooth_noise(seed, (27, 48), 2)
    geometry = np.add(rng.uniform(-0.5, 0.5, 6), (2, 0, 0, -1, 0, 0))
    true_parameters = np.append(geometry, (0.1, 0.02))
    ys, xs = np.indices(previous.shape)
    basis = np.stack([np.ones(previous.shape), (xs - 23.5) / 24, (ys - 13) / 24], axis=-1)
    map_x = np.float32(xs + basis @ geometry[:3])
    map_y = np.float32(ys + basis @ geometry[3:])
    warped = cv2.remap(previous, map_x, map_y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    current = (warped + 0.02) / 0.9
    moving_object = np.s_[10:16, 20:26]
    current[moving_object] += 0.3
    expected_residuals = np.zeros_like(current)
    expected_residuals[moving_object] = 0.27
    residuals = np.empty_like(current)

    kernel(compute_warp_residual)(current, previous, true_parameters, 1.0, residuals)

    np.testing.assert_allclose(residuals, expected_residuals, atol=0.005)
    assert fit_affine_warp(current, previous, -2, 1) == pytest.approx(true_parameters, abs=0.08)


@parametrize_seed
def test_coarse_frame_holds_coarse_pyramid_levels(seed):
    plane = make_smooth_noise(seed, (108, 192), 2)
    expected_levels = reference_model.build_pyramid(plane, 3)

    frame = CoarseFrame.from_pyramids(build_feature_pyramids(plane), GRID)

    np.testing.assert_allclose(frame.intensity, expected_levels[1], atol=1e-6)
    for level, expected in zip(frame.levels, expected_levels[2:], strict=True):
        np.testing.assert_allclose(get_level(frame.pyramids[0], level), expected, atol=1e-6)


@parametrize_seed
def test_global_shift_matches_exhaustive_search(seed):
    background = make_smooth_noise(seed, (168, 252), 4)
    true_dx, true_dy = np.random.default_rng(seed).integers(-20, 21, 2)
    previous = background[30:138, 30:222]
    current = background[30 - true_dy : 138 - true_dy, 30 - true_dx : 222 - true_dx]
    padded = np.pad(previous, 24, "edge")
    error_by_shift = {
        (x, y): abs(current - padded[24 - y : 132 - y, 24 - x : 216 - x]).mean()
        for x, y in product(range(-24, 25), repeat=2)
    }

    dx, dy, changed_fraction, *_ = estimate_plane_shift(current, previous)

    assert (dx, dy) == pytest.approx(min(error_by_shift, key=error_by_shift.get), abs=0.25)
    assert changed_fraction < CUT_AREA_THRESHOLD


@parametrize_seed
def test_changed_fraction_counts_cells_above_contrast_threshold(seed):
    previous = make_smooth_noise(seed, (108, 192), 4)
    current = previous.copy()
    current[:, :64] = 1 - current[:, :64]
    deviations = [abs(plane - plane.mean()).mean() for plane in (current, previous)]
    threshold = 0.02 + 0.35 * np.mean(deviations)
    expected = np.mean(abs(current - previous) > threshold)

    _, _, changed_fraction, *_ = estimate_plane_shift(current, previous)

    assert changed_fraction == pytest.approx(expected, abs=0.005)


@parametrize_seed
def test_letterbox_is_thinner_black_margin_plus_one_line(seed):
    top, bottom, left, right = np.random.default_rng(seed).integers(1, 15, 4)
    plane = np.zeros((108, 192), np.float32)
    plane[top:-bottom, left:-right] = 0.5
    assert detect_letterbox(plane, 108, 192) == (min(top, bottom) + 1, min(left, right) + 1)


def test_letterbox_with_overlays_and_shadows_matches_reference():
    rng = np.random.default_rng(0)
    # A subtitle, a logo and a shadow: the intensity, and the maximum height and width.
    rectangles = [(1, 12, 90), (1, 12, 30), (0, 100, 190)]
    letterboxes = []
    for _ in range(300):
        plane = np.float32(rng.uniform(0, 0.07, (108, 192)))
        top, left = rng.integers(0, (45, 80)) * (rng.random(2) < 0.6)
        plane[top : 108 - top, left : 192 - left] = 0.5
        for intensity, max_height, max_width in rectangles[: rng.integers(4)]:
            y, x = rng.integers((108, 192)) // (1 if intensity else 4)
            plane[y : y + rng.integers(max_height), x : x + rng.integers(max_width)] = intensity
        expected_rows = reference_model.measure_letterbox_rows(plane)
        expected_columns = reference_model.measure_letterbox_rows(plane.T)

        letterbox = detect_letterbox(plane, 108, 192)

        assert letterbox == (expected_rows, expected_columns)
        letterboxes.append(letterbox)
    # The inputs cover both outcomes.
    assert 0.2 < np.mean(np.array(letterboxes) > 0) < 0.8


def test_objects_on_black_background_give_no_letterbox():
    plane = np.zeros((108, 192), np.float32)
    plane[4:8, 20:26] = 1
    plane[25:31, 20:170] = 1
    plane[60:66, 90:96] = 1
    assert detect_letterbox(plane, 108, 192) == (0, 0)


@parametrize_seed
def test_colour_bins_and_texture_bands_match_reference(seed):
    """Saved profiles hold statistics of these features, so their definitions must not change."""
    planes = np.random.default_rng(seed).random((3, 27 + seed, 48 - seed), np.float32)
    planes[:, 0, :2] = (0, 1)
    planes[1:] -= 0.5
    expected_bins = reference_model.compute_colour_bins(planes.astype(float))
    expected_bands = reference_model.compute_texture_bands(planes.astype(float))

    np.testing.assert_array_equal(compute_colour_bins(planes), expected_bins)
    bands = next(compute_texture_bands(planes))
    np.testing.assert_allclose(bands**2, expected_bands**2, atol=1e-6)


@parametrize_seed
@pytest.mark.parametrize("letterbox", [(0, 0), (13, 0), (0, 30)])
def test_surroundedness_treats_excluded_cells_as_border(seed, letterbox):
    levels = GRID.map_levels
    parameters = load_default_parameters()["intensity"]
    plane = make_smooth_noise(seed, (54, 96), 3)
    y, x = np.random.default_rng(seed).integers(10, 70, 2)
    ignored = np.zeros((108, 192), bool)
    ignored[y : y + 25, x : x + 61] = True
    exclusion = ExclusionMask(GRID, ignored, letterbox)
    sources = allocate_pyramids(1, levels)
    get_level(sources, levels[0])[:] = plane
    pad_pyramid_edges(sources, levels)
    values = allocate_pyramids(2, levels[1:2])
    reconstructions = allocate_pyramids(2, levels[1:2])
    maps = allocate_pyramids(2, levels)
    detail_gain = parameters.detail

    compute_contrast_maps(
        sources, 0, True, detail_gain, exclusion.border_map, values, reconstructions, maps, levels
    )

    excluded = exclusion.grid_mask.reshape(27, 4, 48, 4).any(axis=(1, 3))
    for pyramid, sign in zip(maps, (1, -1), strict=True):
        signed_plane = sign * plane.astype(float)
        expected_maps = reference_model.compute_all_sides_maps(signed_plane, parameters, excluded)
        for level, expected in zip(levels, expected_maps, strict=True):
            np.testing.assert_allclose(get_level(pyramid, level), expected, atol=1e-5)
