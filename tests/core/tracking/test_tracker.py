"""Tracking through `Attention.process`: identity, persistence, smoothing and shot boundaries."""

import cv2
import numpy as np
import pytest

from foveate import Attention
from foveate.stimuli import BLUE, GREEN, RED, YELLOW
from scripts.support.synthetic_scenes import add_noise, draw_discs, make_uniform_image, process_clip
from scripts.trials.tracking import TRACKING_SCENARIOS, has_stable_track_ids, run_tracking_scenario
from tests.support.synthetic_images import find_spots_near, get_spot_positions, make_ellipse_image

# The intensity gain of consecutive frames.
ILLUMINATION_CHANGES = {
    "flash": [1, 1.4, 1],
    "strong flash": [1, 2.2, 1.5, 1],
    "white-out": [1, 100, 100, 1],
    "step up": [0.6, 1, 1],
    "step down": [1, 0.45, 0.45],
    "dip to black": [1, 0.7, 0.4, 0.1, 0, 0.1, 0.4, 0.7, 1],
}


def make_disc_image(discs):
    """Return a uniform image with `discs`, each given as (x, y, colour)."""
    return draw_discs(make_uniform_image(), discs)


def process_moving_disc(attention, frame_count, frame_rate=25):
    """Return the results for a disc that moves to the right at 150 pixels per second."""
    results = []
    for index in range(frame_count):
        image = make_disc_image([(50 + 150 * index / frame_rate, 100, RED)])
        results.append(attention.process(image, time=index / frame_rate))
    return results


@pytest.mark.parametrize("scenario", TRACKING_SCENARIOS)
@pytest.mark.parametrize("seed", range(3))
def test_discs_have_single_spots_with_stable_track_ids(scenario, seed):
    frames = run_tracking_scenario(TRACKING_SCENARIOS[scenario], seed)
    assert has_stable_track_ids(frames)
    assert not any(result.restarted for result, _ in frames[1:])


@pytest.mark.parametrize("frame_rate", [15, 25, 60])
def test_track_of_moving_disc_has_expected_persistence_age_velocity_and_trail(frame_rate):
    results = process_moving_disc(Attention(), 2 * frame_rate, frame_rate)
    confirmation_time = next(result.time for result in results if result.spots[0].persistent)
    last_result = results[-1]
    track = last_result.tracks[last_result.spots[0].track_id]

    assert confirmation_time == pytest.approx(0.5, abs=0.06)
    assert track.age == pytest.approx(last_result.time)
    assert track.velocity == pytest.approx((150, 0), abs=15)
    assert (np.diff(track.trail[:, 0]) > 0).all()
    assert track.trail[-1] == pytest.approx(get_spot_positions(last_result.spots)[0], abs=3)


def test_persistence_setting_delays_confirmation():
    results = process_moving_disc(Attention(persistence=1.2), 40)
    assert [result.spots[0].persistent for result in results[27:31]] == [False, False, True, True]


@pytest.mark.parametrize("frames_per_layout", [1, 2])
def test_spots_at_random_positions_never_become_persistent(frames_per_layout):
    attention = Attention(top=20)
    rng = np.random.default_rng(0)
    colours = (RED, GREEN, BLUE, YELLOW) * 2
    for _ in range(150):
        discs = [(*rng.uniform(20, (620, 340)), colour) for colour in colours]
        for _ in range(frames_per_layout):
            result = attention.process(draw_discs(make_uniform_image(), discs, 12))
            assert not any(spot.persistent for spot in result.spots)


def test_track_keeps_id_while_outside_top_spots():
    attention = Attention(top=1)
    track_ids = []
    for has_distractor in [False] * 5 + [True] * 40 + [False] * 5:
        discs = [(100, 100, (110, 150, 110))]
        if has_distractor:
            discs.append((400, 200, RED))
        track_ids.append(attention.process(make_disc_image(discs)).spots[0].track_id)
    assert track_ids[0] == track_ids[-1] != track_ids[20]


@pytest.mark.parametrize("discontinuity", ["restart", "earlier time", "new size", "cut"])
def test_tracks_end_at_discontinuity(discontinuity):
    attention = Attention()
    image = make_ellipse_image()
    for _ in range(20):
        previous_result = attention.process(image)
    time = None
    match discontinuity:
        case "restart":
            attention.restart()
        case "earlier time":
            time = 0.1
        case "new size":
            image = image[:-8]
        case "cut":
            image = make_ellipse_image(seed=1)

    result = attention.process(image, time=time)

    assert result.restarted
    assert not previous_result.tracks.keys() & result.tracks.keys()


def test_track_survives_skipped_frames_and_changed_settings():
    attention = Attention()
    track_id = process_moving_disc(attention, 20)[-1].spots[0].track_id
    attention.configure(normalization="instantaneous", cues="intensity,chromaticity", detail="high")

    result = attention.process(make_disc_image([(50 + 6 * 24, 100, RED)]), time=24 / 25)

    assert result.spots[0].track_id == track_id
    assert result.spots[0].persistent


def test_tracks_end_at_cuts_of_real_clip(shared_data):
    results = process_clip(Attention(), shared_data / "video" / "cuts_bikes.mp4")
    cut_indices = [30, 76, 137, 187, 242]
    for index in cut_indices:
        assert not results[index - 1].tracks.keys() & results[index].tracks.keys()
    assert [result.index for result in results if result.restarted] == [0, *cut_indices]


@pytest.mark.parametrize("seed", range(6))
def test_steady_spots_of_static_noisy_image_do_not_flicker(seed):
    attention = Attention()
    image = make_ellipse_image(seed=seed)
    results = [attention.process(add_noise(image, 5, index)) for index in range(100)]
    spots_by_frame = [result.steady_spots for result in results[25:]]

    rankings = {
        tuple((spot.track_id, spot.persistent) for spot in spots) for spots in spots_by_frame
    }
    assert len(rankings) == 1
    assert np.ptp([get_spot_positions(spots) for spots in spots_by_frame], axis=0).max() < 0.5
    shares = [[list(spot.shares.values()) for spot in spots] for spots in spots_by_frame]
    assert np.abs(np.diff(shares, axis=0)).max() < 0.01


def test_steady_spots_are_exactly_the_displayed_tracks_as_objects_come_and_go():
    rng = np.random.default_rng(3)
    discs = [(80 + 110 * index, 100 + 40 * index, RED) for index in range(5)]
    attention = Attention(top=20)
    hidden_track_count = 0
    for _ in range(12):
        image = make_disc_image([disc for disc in discs if rng.random() < 0.6])
        for _ in range(4):
            result = attention.process(image)
            tracks = result._analysis.tracking.tracks
            steady_ids = [spot.track_id for spot in result.steady_spots if spot.track_id]
            assert steady_ids == tracks["id"][tracks["is_displayed"]].tolist()
            hidden_track_count += len(tracks) - len(steady_ids)
    assert hidden_track_count > 0


def test_steady_spot_disappears_with_its_object():
    attention = Attention()
    for _ in range(20):
        attention.process(make_disc_image([(100, 100, RED), (400, 200, BLUE)]))
    for _ in range(5):
        result = attention.process(make_disc_image([(400, 200, BLUE)]))
        assert not find_spots_near(result.steady_spots, 100, 100)


@pytest.mark.parametrize("frame_rate", [0.5, 1, 3])
def test_age_and_velocity_are_correct_at_low_frame_rates(frame_rate):
    attention = Attention()
    for index in range(12):
        image = make_disc_image([(50 + 12 * index, 100, RED)])
        result = attention.process(image, time=index / frame_rate)
    track = result.tracks[result.spots[0].track_id]
    assert track.age == pytest.approx(11 / frame_rate)
    assert track.velocity == pytest.approx((12 * frame_rate, 0), abs=1.5 * frame_rate)


@pytest.mark.parametrize("profile", ["classic", "live"])
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("change", ILLUMINATION_CHANGES)
def test_illumination_change_is_not_detected_as_cut(change, seed, profile):
    attention = Attention(profile)
    gains = ILLUMINATION_CHANGES[change]
    image = draw_discs(make_ellipse_image(seed=seed) // 2 + 50, [(320, 180, RED)], 24)

    results = [
        attention.process(add_noise(cv2.convertScaleAbs(image, alpha=gain), 2, index))
        for index, gain in enumerate([gains[0]] * 20 + gains + [gains[-1]] * 3)
    ]

    assert not any(result.restarted for result in results[1:])
    initial_spot = find_spots_near(results[19].spots, 320, 180)[0]
    final_spot = find_spots_near(results[-1].spots, 320, 180)[0]
    assert initial_spot.track_id == final_spot.track_id


@pytest.mark.parametrize("grey_level", [0, 255])
def test_cut_across_blank_frames_is_detected(grey_level):
    attention = Attention()
    images = [make_ellipse_image()] * 3 + [make_uniform_image(grey_level)] * 2
    images.append(make_ellipse_image(seed=1))
    restarts = [index for index, image in enumerate(images) if attention.process(image).restarted]
    assert restarts == [0, 5]


def test_shot_detection_separates_cuts_from_flashes_on_photographs(shared_data):
    attention = Attention()
    restarts_at_cuts = []
    restarts_at_flashes = []
    for path in sorted((shared_data / "corpus").iterdir())[::3]:
        image = cv2.resize(cv2.imread(str(path)), (480, 320))
        restarts_at_cuts.append(attention.process(image).restarted)
        for gain in (1.8, 1, 0.5, 1):
            result = attention.process(cv2.convertScaleAbs(image, alpha=gain))
            restarts_at_flashes.append(result.restarted)
    assert np.mean(restarts_at_cuts) >= 0.97
    assert np.mean(restarts_at_flashes) <= 0.01
