"""The motion cue and the `live` profile."""

import cv2
import numpy as np
import pytest

from foveate import Attention, open_source
from foveate.io.assets import get_asset_path
from foveate.media import VideoWriter
from foveate.stimuli import POP_OUTS, RED
from scripts.support.synthetic_scenes import add_noise, draw_discs, make_texture_image, process_clip
from scripts.trials import pop_out, webcam
from tests.support.synthetic_images import find_spots_near, make_ellipse_image

LIVE_CUES = "intensity,chromaticity,orientation,motion"


def get_peak_motion(result):
    return result.maps()["motion"].max()


@pytest.mark.parametrize("seed", range(10))
def test_moving_dot_among_static_dots_is_first_spot(seed):
    rng = np.random.default_rng(seed)
    grid = np.stack(np.meshgrid(range(70, 600, 100), range(60, 330, 80)), axis=-1).reshape(-1, 2)
    positions = grid + rng.integers(-15, 16, grid.shape)
    moving_index = rng.integers(len(grid))
    velocity = rng.choice((-4, -2, 2, 4), 2)
    attention = Attention(cues=LIVE_CUES)
    for _ in range(4):
        positions[moving_index] += velocity
        image = np.full((360, 640, 3), 60, np.uint8)
        for position in positions.tolist():
            cv2.circle(image, position, 8, (230, 230, 230), cv2.FILLED, cv2.LINE_AA)
        spot = attention.process(image).spots[0]
    assert (spot.x, spot.y) == pytest.approx(positions[moving_index], abs=12)


@pytest.mark.parametrize(
    ("shift_x", "shift_y"), [(1, 1), (2, 0), (7, 3), (-20, 0), (0, 11), (10, 10)]
)
def test_camera_pan_is_not_motion(shift_x, shift_y):
    rng = np.random.default_rng(0)
    panorama = np.full((560, 840, 3), 120, np.uint8)
    discs = rng.integers(0, (840, 560, 40, 255, 255, 255), (150, 6)).tolist()
    for x, y, radius, *colour in discs:
        cv2.circle(panorama, (x, y), radius, colour, cv2.FILLED, cv2.LINE_AA)
    previous = panorama[100:460, 100:740]
    panned = panorama[100 + shift_y : 460 + shift_y, 100 + shift_x : 740 + shift_x]
    panned_with_ball = cv2.circle(panned.copy(), (320, 180), 10, (255, 255, 255), cv2.FILLED)

    pan_result = Attention(cues=LIVE_CUES).look(panned, previous)
    ball_result = Attention(cues=LIVE_CUES).look(panned_with_ball, previous)

    assert get_peak_motion(pan_result) < 0.1 * min(get_peak_motion(ball_result), pan_result.overall)


def test_live_equals_classic_on_static_image():
    attention = Attention("live")
    image = make_ellipse_image()
    expected = Attention().look(image).saliency
    for _ in range(3):
        np.testing.assert_allclose(attention.process(image).saliency, expected, rtol=1e-5)


@pytest.mark.parametrize(("size", "sigma"), [((320, 240), 8), ((640, 480), 5), ((1280, 720), 12)])
def test_sensor_noise_is_not_motion(size, sigma):
    attention = Attention("live")
    image = make_ellipse_image(size)
    results = [attention.process(add_noise(image, sigma, seed)) for seed in range(20)]
    assert max(map(get_peak_motion, results)) < 0.2 * Attention().look(image).overall


def test_slow_zoom_and_exposure_drift_are_not_motion():
    attention = Attention("live")
    image = make_ellipse_image()
    static_saliency = Attention().look(image).overall
    for index in range(8):
        transform = cv2.getRotationMatrix2D((320, 180), 0.2 * index, 1.05 + 0.006 * index)
        zoomed = cv2.warpAffine(image, transform, (640, 360))
        frame = cv2.convertScaleAbs(zoomed, alpha=1 - 0.015 * index)
        assert get_peak_motion(attention.process(frame)) < 0.2 * static_saliency


@pytest.mark.parametrize("frame_rate", [15, 30, 60])
def test_motion_persists_for_200_ms_after_object_stops(frame_rate):
    attention = Attention("live")
    background = make_texture_image((640, 360))
    motion_by_time = {}
    # The disc stops at time 0.
    for index in range(-frame_rate // 2, frame_rate // 2):
        time = index / frame_rate
        image = draw_discs(background, [(300 + 120 * min(index, 0) / frame_rate, 100, RED)])
        motion_by_time[time] = get_peak_motion(attention.process(image, time=1 + time))
    static_saliency = Attention().look(image).overall
    assert all(
        motion > static_saliency for time, motion in motion_by_time.items() if 0 <= time < 0.19
    )
    assert not any(motion for time, motion in motion_by_time.items() if time >= 0.2)


def test_shot_cut_gives_no_motion_and_clears_history():
    attention = Attention("live")
    first_shot = make_ellipse_image()
    second_shot = make_ellipse_image(seed=1)
    for x in range(100, 130, 6):
        result = attention.process(draw_discs(make_ellipse_image(), [(x, 100, RED)]))
    assert get_peak_motion(result) > 0
    assert not any(get_peak_motion(attention.process(second_shot)) for _ in range(2))
    assert not get_peak_motion(attention.look(second_shot, first_shot))


@pytest.mark.parametrize("frame_rate", [10, 25, 240])
def test_restart_and_look_with_lead_in_match_sequential_processing(frame_rate, tmp_path):
    path = tmp_path / "clip.mp4"
    with VideoWriter(path, frame_rate) as writer:
        for index in range(40):
            background = make_ellipse_image(seed=index // 32)
            writer.write(draw_discs(background, [(50 + 9 * index, 100, RED)]), index / frame_rate)
    attention = Attention("live")
    with open_source(path) as source:
        expected = [attention.process(frame) for frame in source]
        for index in (39, 1, 30, 33, 0, 4):
            lead_in = source.lead_in(index)
            frame = source.frame_at(index)
            attention.restart(lead_in)
            for result in (attention.look(frame, lead_in), attention.process(frame)):
                np.testing.assert_array_equal(result.saliency, expected[index].saliency)
    assert find_spots_near(expected[30].spots[:1], 50 + 9 * 30, 100, 60)


def test_live_finds_person_in_webcam_clips(shared_data):
    assert webcam.measure_person_hit_rate(Attention("live")) >= 0.9


@pytest.mark.usefixtures("objects_network")
def test_live_with_objects_finds_faces_and_ball_with_stable_spots(shared_data):
    attention = Attention("live", cues=f"{LIVE_CUES},objects")
    assert webcam.measure_face_and_ball_rate(attention) >= 0.95
    assert webcam.measure_jump_rate(attention) <= 0.5


@pytest.mark.usefixtures("objects_network")
@pytest.mark.parametrize("stimulus_name", POP_OUTS)
def test_live_with_objects_preserves_pop_out(stimulus_name):
    cues = f"{LIVE_CUES},objects"
    assert pop_out.count_pop_out_hits(POP_OUTS[stimulus_name], 20, "live", cues=cues) >= 19


@pytest.mark.parametrize("brightness_change", [-60, 60])
def test_local_illumination_change_is_not_motion(brightness_change):
    previous = make_ellipse_image() // 3 + 85
    illumination_mask = cv2.circle(np.zeros((360, 640)), (200, 180), 130, 1, cv2.FILLED)
    current = (previous + brightness_change * illumination_mask[..., None]).astype(np.uint8)
    assert not get_peak_motion(Attention("live").look(current, previous))


def test_first_spot_in_demo_video_is_moving():
    results = process_clip(Attention("live"), get_asset_path("demo.mp4"))[1:]
    assert np.mean([result.spots[0].shares["motion"] > 0.1 for result in results]) > 0.98
