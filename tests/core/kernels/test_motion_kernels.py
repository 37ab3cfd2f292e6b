"""The kernels of the motion cue, each against its reference in `reference_motion`."""

from itertools import pairwise

import numpy as np
import pytest

from foveate.kernels.grid import allocate_pyramids, build_grid, get_level
from foveate.kernels.jit.decorators import kernel
from foveate.kernels.motion.difference import (
    DIFFERENCE_SCRATCH_COUNT,
    MOMENT_COUNT,
    accumulate_difference,
    compute_frame_difference,
)
from foveate.kernels.motion.expansion import fit_focus_of_expansion
from foveate.kernels.motion.flow import FLOW_SCRATCH_COUNT, compute_motion_response
from foveate.kernels.motion.illumination import GAIN_ROW_COUNT, remove_illumination_change
from foveate.kernels.motion.median import estimate_median_magnitude
from foveate.kernels.pyramid import build_pyramids
from foveate.tracking.motion_estimation import compare_frames
from foveate.tracking.shot_detection import CoarseFrame, classify_transition
from scripts.trials.motion import Flicker, apply_flicker, render_tunnel_clip
from tests.support import reference_motion

GRID = build_grid(108, 192)
FLICKERS = [Flicker(0, 0, 0), Flicker(0.1, 0, 0.3), Flicker(0.2, 3, 0.3), Flicker(0.1, 2, 0.3, 1)]


def make_coarse_frames(camera_speed, sway, flicker=FLICKERS[0], frame_count=2):
    """Return the `CoarseFrame` of each image of a tunnel clip that has a nearly white corner."""
    images = render_tunnel_clip(7, camera_speed, frame_count, sway).images
    frames = []
    for image in images:
        image[:30, :90] = image[:30, :90] // 4 + 200
    for image in apply_flicker(images, flicker):
        pyramids = allocate_pyramids(3, GRID.levels)
        blocks = image.reshape(GRID.height, 2, GRID.width, 2, 3)
        get_level(pyramids[0], GRID.levels[0])[:] = blocks.mean(axis=(1, 3, 4)) / 255
        build_pyramids(pyramids, GRID.levels)
        frames.append(CoarseFrame.from_pyramids(pyramids, GRID))
    return frames


def allocate_nans(*shape):
    """Return a buffer that shows in the result if a kernel reads it before writing it."""
    return np.full(shape, np.nan, np.float32)


@pytest.mark.parametrize("scale", [1e-4, 0.01, 3])
@pytest.mark.parametrize("row_step", [1, 5])
def test_median_magnitude_matches_numpy(scale, row_step):
    plane = np.random.default_rng(0).normal(0, scale, (54, 128)).astype(np.float32)
    expected = np.median(abs(plane[row_step // 2 :: row_step, :96]))
    assert kernel(estimate_median_magnitude)(plane, 96, row_step) == pytest.approx(
        expected, rel=0.012
    )


def test_deflickered_levels_match_reference():
    frame = make_coarse_frames(0, 0, FLICKERS[2])[0]
    for level in frame.levels:
        expected = reference_motion.normalize_line_means(get_level(frame.pyramids[0], level))
        np.testing.assert_allclose(get_level(frame.deflickered, level), expected, rtol=1e-5)


@pytest.mark.parametrize("flicker", FLICKERS)
def test_illumination_removal_matches_reference(flicker):
    previous, current = (frame.intensity for frame in make_coarse_frames(0, 0, flicker))
    difference = current - previous
    expected = reference_motion.remove_illumination_change(current, difference)
    errors = allocate_nans(*current.shape)

    area = kernel(remove_illumination_change)(
        current, difference, errors, allocate_nans(GAIN_ROW_COUNT, 96)
    )

    np.testing.assert_allclose(difference, expected[0], atol=1e-4)
    np.testing.assert_allclose(errors, expected[1], atol=1e-4)
    assert area == pytest.approx(expected[2], abs=1e-3)
    assert (area > 0) == (flicker.amplitude > 0)


@pytest.mark.parametrize("flicker", FLICKERS)
@pytest.mark.parametrize("sway", [0, 15])
def test_frame_difference_matches_reference(flicker, sway):
    previous, current = (frame.intensity for frame in make_coarse_frames(0, sway, flicker))
    warp = np.array([-0.39, 0.01, 0, 0.01, 0, 0.02, 0, 0])  # near the first step of the sway
    expected = reference_motion.compute_frame_difference(current, previous, warp)
    change = allocate_nans(54, 96)
    moments = allocate_nans(MOMENT_COUNT, 27, 48)
    scratch = allocate_nans(DIFFERENCE_SCRATCH_COUNT, 54, 96)

    is_moving, median_change, peak_change, _ = compute_frame_difference(
        current, previous, warp, change, moments, scratch, allocate_nans(GAIN_ROW_COUNT, 96)
    )

    assert is_moving == expected[2] == (sway > 0)
    np.testing.assert_allclose(change, expected[0], atol=1e-4)
    for moment, expected_moment in zip(moments, expected[1], strict=True):
        np.testing.assert_allclose(moment, expected_moment, atol=1e-3 * abs(expected_moment).max())
    assert (median_change, peak_change) == pytest.approx(expected[3:], rel=0.02)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("sign", [1, -1])
def test_focus_of_expansion_matches_reference_despite_outliers(seed, sign):
    rng = np.random.default_rng(seed)
    true_focus = rng.uniform(-0.3, 0.3, 2)
    flow = sign * (np.stack(reference_motion.get_positions((27, 48))) - true_focus[:, None, None])
    flow[:, :8, :16] = rng.normal(size=(2, 8, 16))
    directions = flow / np.hypot(*flow)
    weights = rng.random((2, 27, 48))
    expected_focus, expected_support = reference_motion.fit_focus_of_expansion(directions, *weights)

    *focus, support = kernel(fit_focus_of_expansion)(np.float32([*directions, *weights]), 48)

    assert focus == pytest.approx(expected_focus, abs=1e-4)
    assert focus == pytest.approx(true_focus, abs=0.01)
    assert support == pytest.approx(expected_support, rel=1e-3)
    assert np.sign(support) == sign


@pytest.mark.parametrize(("camera_speed", "sway"), [(0, 0), (0, 15), (5, 0), (-5, 0)])
def test_motion_response_matches_reference(camera_speed, sway):
    frames = make_coarse_frames(camera_speed, sway, frame_count=4)
    differences = [
        compare_frames(current, previous, classify_transition(current, previous))
        for previous, current in pairwise(frames)
    ]
    change = sum(difference.change for difference in differences)
    moment_sums = sum(difference.moments for difference in differences)
    warps = [difference.warp for difference in differences if difference.warp is not None]
    statistics = (-2 * sum(warps, np.zeros(8)) / 3, len(warps) / 3, 0.001)
    noise_floor = 0.003
    expected_change = np.maximum(change / 3 - noise_floor, 0)
    expected_response, expected_flow, translation = reference_motion.compute_motion_response(
        expected_change, moment_sums / 3, *statistics
    )
    flow = allocate_nans(2, 27, 48)
    response = allocate_nans(54, 96)
    scratch = allocate_nans(FLOW_SCRATCH_COUNT, 27, 96)

    compute_motion_response(
        change, moment_sums, 3, *statistics, noise_floor, flow, response, scratch
    )

    assert (translation > 0) == (camera_speed != 0)
    np.testing.assert_allclose(change, expected_change, atol=1e-6)
    np.testing.assert_allclose(flow, expected_flow, atol=1e-3)
    np.testing.assert_allclose(response, expected_response, atol=0.01)


def test_accumulated_difference_equals_numpy_sums():
    rng = np.random.default_rng(0)
    change, change_sum = rng.random((2, 27, 96), np.float32)
    moments, moment_sums = rng.random((2, MOMENT_COUNT, 14, 48), np.float32)
    expected_change = change_sum + change
    expected_moments = moment_sums + moments

    accumulate_difference(change, moments, change_sum, moment_sums)

    np.testing.assert_array_equal(change_sum, expected_change)
    np.testing.assert_array_equal(moment_sums, expected_moments)
