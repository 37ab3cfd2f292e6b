"""The motion cue under a translating camera, flicker and duplicated frames."""

from itertools import product

import cv2
import numpy as np
import pytest

from foveate import Attention, open_source
from foveate.media import VideoWriter
from foveate.stimuli import RED
from foveate.tracking.motion_estimation import estimate_motion
from scripts.support.synthetic_scenes import add_noise, draw_discs, make_texture_image
from scripts.trials.motion import (
    FRAME_RATE,
    SETTLING_FRAME_COUNT,
    Flicker,
    TunnelClip,
    apply_flicker,
    duplicate_frames,
    measure_motion_share,
    measure_scenery_fraction,
    process_images,
    render_tunnel_clip,
)
from tests.support.synthetic_images import make_ellipse_image

parametrize_flicker = pytest.mark.parametrize(
    "flicker",
    [
        Flicker(0.05, 0, 0.37),
        Flicker(0.25, 0, 0.45),
        Flicker(0.02, 1.5, 0.2),
        Flicker(0.1, 4, 0.02),
        Flicker(0.1, 9, 0.5),
        Flicker(0.3, 2, 0.3),
        Flicker(0.1, 3, 0.3, axis=1),
    ],
    ids=str,
)


def get_motion_shares(results):
    return np.array([result.spots[0].shares["motion"] for result in results])


def encode_clip(path, images):
    with VideoWriter(path, FRAME_RATE) as writer:
        for index, image in enumerate(images):
            writer.write(image, index / FRAME_RATE)
    return path


@pytest.mark.parametrize("camera_speed", [0, 2, 5, 10, -5])
def test_translating_camera_puts_few_spots_on_scenery(camera_speed):
    clips = [render_tunnel_clip(seed, camera_speed, 30) for seed in (20, 21, 22)]
    assert np.mean([measure_scenery_fraction(clip) for clip in clips]) < 0.2


def test_scoreboard_fixed_in_panning_frame_has_no_motion_unless_camera_follows_it():
    panorama = make_texture_image((700, 360))
    images = [panorama[:, 3 * index :][:, :640].copy() for index in range(8)]
    for image, (left, top) in product(images, [(260, 160), (20, 290)]):
        image[top : top + 44, left : left + 120] = 0
        cv2.putText(image, "2 : 1", (left + 16, top + 34), 0, 1.1, (255, 255, 255), 3)
    response = process_images(images)[-1]._preprocessed_frame.cue_maps["motion"]
    assert response[26:29, 42:54].mean() > 0.3
    assert response[45:48, 6:18].mean() < 0.05


@parametrize_flicker
@pytest.mark.parametrize("sigma", [0, 4])
def test_flicker_creates_no_motion_or_cut(flicker, sigma):
    images = apply_flicker([make_ellipse_image()] * 16, flicker)
    results = process_images([add_noise(image, sigma, seed) for seed, image in enumerate(images)])
    assert measure_motion_share(results) < 0.05
    assert not any(result.restarted for result in results[1:])


@parametrize_flicker
@pytest.mark.parametrize("sway", [0, 10])
def test_flicker_preserves_motion(flicker, sway):
    clip = render_tunnel_clip(30, 0, 20, sway)
    flickering_clip = TunnelClip(apply_flicker(clip.images, flicker), clip.disc_positions)
    expected_share = measure_motion_share(process_images(clip.images))
    assert measure_motion_share(process_images(flickering_clip.images)) > 0.8 * expected_share
    # The stronger the flicker, the more of the grey disc's faint change is attributed to it.
    assert measure_scenery_fraction(flickering_clip) < 0.05 + flicker.amplitude


def test_edges_of_tall_object_are_not_taken_for_bands():
    images = [make_texture_image((640, 360)) for _ in range(6)]
    for index, image in enumerate(images):
        image[40:320, 200 + 5 * index : 260 + 5 * index] = 30
    assert process_images(images)[-1].spots[0].shares["motion"] > 0.3


@pytest.mark.parametrize("is_encoded", [False, True])
@pytest.mark.parametrize("ratio", [1.25, 2, 2.5, 6, 10, 15])
def test_duplicated_frames_have_motion_throughout(ratio, is_encoded, tmp_path):
    images = duplicate_frames(render_tunnel_clip(31, 0, 46).images, ratio)
    if is_encoded:
        with open_source(encode_clip(tmp_path / "clip.mp4", images)) as source:
            images = [frame.image for frame in source]
    first_index = max(int(ratio), SETTLING_FRAME_COUNT)
    assert get_motion_shares(process_images(images)[first_index:]).min() > 0.3


@pytest.mark.parametrize("ratio", [2, 5, 12])
def test_duplicated_noise_is_not_motion(ratio):
    images = [add_noise(make_ellipse_image(), 6, seed) for seed in range(26)]
    assert get_motion_shares(process_images(duplicate_frames(images, ratio))).max() < 0.05


@pytest.mark.parametrize("ratio", [2, 8])
def test_motion_ends_within_600_ms_after_object_stops_in_duplicated_frames(ratio):
    images = duplicate_frames(render_tunnel_clip(32, 0, 25).images, ratio)
    shares = get_motion_shares(process_images(images + images[-1:] * FRAME_RATE)[24:])
    assert shares[0] > 0.3
    assert not shares[round(0.6 * FRAME_RATE) :].any()


@pytest.mark.parametrize("ratio", [3, 15])
def test_seek_among_duplicated_flickering_frames_is_exact(ratio, tmp_path):
    images = apply_flicker(render_tunnel_clip(33, 1, 48).images, Flicker(0.05, 2, 0.3))
    attention = Attention("live")
    with open_source(encode_clip(tmp_path / "clip.mp4", duplicate_frames(images, ratio))) as source:
        expected = [attention.process(frame) for frame in source]
        for index in (44, 29, 30, 31, 47):
            attention.restart(source.lead_in(index))
            result = attention.process(source.frame_at(index))
            np.testing.assert_array_equal(result.saliency, expected[index].saliency)


@pytest.mark.parametrize("shape", [(1, 1), (2, 900), (9, 2000), (30, 1500), (900, 3), (50, 50)])
def test_motion_is_finite_at_extreme_aspect_ratios(shape):
    rng = np.random.default_rng(0)
    image = rng.integers(0, 256, (*shape, 3), np.uint8)
    results = process_images([np.roll(image, index, axis=1) for index in range(4)])
    assert all(np.isfinite(result.saliency).all() for result in results)


def test_motion_field_has_flow_of_object_relative_to_panning_background(monkeypatch):
    motion_fields = []

    def record_motion(differences):
        motion_fields.append(estimate_motion(differences))
        return motion_fields[-1]

    monkeypatch.setattr("foveate.tracking.frame_history.estimate_motion", record_motion)
    panorama = make_texture_image((700, 360))
    images = [
        draw_discs(panorama[:, 4 * index :][:, :640], [(320, 160 + 3 * index, RED)])
        for index in range(6)
    ]
    process_images(images)
    flow = motion_fields[-1].flow
    pixels_per_cell = 640 / 96
    assert flow[:, 12, 24] * pixels_per_cell == pytest.approx((4, 3), abs=1.2)
    assert np.median(abs(flow)) * pixels_per_cell < 0.3
