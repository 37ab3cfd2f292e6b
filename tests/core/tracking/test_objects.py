"""Tracks of moving objects: identity, coasting, `position`, `box` and `moving`."""

import pickle

import cv2
import numpy as np
import pytest

from foveate import Attention
from foveate.stimuli import BLUE, GREEN, RED, YELLOW
from scripts.support.synthetic_scenes import (
    add_noise,
    draw_discs,
    make_texture_image,
    make_uniform_image,
)
from scripts.tracking.metrics import compute_iou_matrix
from tests.support.synthetic_images import find_spots_near

BACKGROUND = make_texture_image((900, 360), seed=3)


def draw_two_colour_box(image, box):
    """Return a copy of `image` with a box whose ends are red and blue."""
    left, top, width, height = box
    image = image.copy()
    patch = image[top : top + height, left : left + width]
    if height > width:
        patch = patch.swapaxes(0, 1)
    patch[:] = 40
    patch[:, : min(width, height)] = RED
    patch[:, -min(width, height) :] = BLUE
    return image


def process_images(attention, images):
    return [attention.process(add_noise(image, 2, index)) for index, image in enumerate(images)]


def get_moving_tracks(result):
    return [track for track in result.tracks.values() if track.moving and track.persistent]


@pytest.mark.parametrize("profile", ["classic", "live"])
@pytest.mark.parametrize("size", [(110, 30), (30, 110)])
@pytest.mark.parametrize("pan_speed", [0, 3])
def test_elongated_object_has_one_track_whose_box_fits(profile, size, pan_speed):
    boxes = [(100 + 3 * index, 60 + 2 * index, *size) for index in range(60)]
    images = [
        draw_two_colour_box(BACKGROUND[:, pan_speed * index :][:, :640], box)
        for index, box in enumerate(boxes)
    ]

    result = process_images(Attention(profile), images)[-1]

    (track,) = get_moving_tracks(result)
    assert compute_iou_matrix(np.array([track.box]), np.array(boxes[-1:])) > 0.6
    left, top, width, height = boxes[-1]
    assert {
        spot.track_id
        for spot in result.spots
        if left <= spot.x <= left + width and top <= spot.y <= top + height
    } == {track.id}
    assert [spot.track_id for spot in result.steady_spots].count(track.id) == 1


@pytest.mark.parametrize("profile", ["classic", "live"])
def test_object_keeps_id_when_it_starts_stops_and_turns(profile):
    steps = [(0, 0)] * 20 + [(5, 0)] * 20 + [(0, 0)] * 40 + [(0, 6)] * 15 + [(-7, -3)] * 20
    positions = np.cumsum(steps, axis=0) + np.array([200, 100])
    images = [draw_discs(BACKGROUND[:, :640], [(x, y, GREEN)], 20) for x, y in positions]

    results = process_images(Attention(profile), images)

    (track_id,) = {result.spots[0].track_id for result in results}
    tracks = [result.tracks[track_id] for result in results]
    assert not any(track.moving for track in tracks[:20])
    assert all(track.moving for track in tracks[30:])
    assert np.abs(np.array([track.position for track in tracks]) - positions).max() < 12


@pytest.mark.parametrize("profile", ["classic", "live"])
@pytest.mark.parametrize("hidden_frame_count", [15, 45])
def test_hidden_object_coasts_and_resumes_its_id(profile, hidden_frame_count):
    hidden_indices = range(30, 30 + hidden_frame_count)
    images = [
        draw_discs(
            make_uniform_image(), [] if index in hidden_indices else [(50 + 5 * index, 99, RED)]
        )
        for index in range(90)
    ]

    results = process_images(Attention(profile), images)

    track_id = results[29].spots[0].track_id
    assert results[44].tracks[track_id].position == pytest.approx((50 + 5 * 44, 99), abs=12)
    assert results[-1].spots[0].track_id == track_id


def test_object_that_leaves_frame_does_not_pass_its_id_to_one_that_enters():
    xs = [*range(440, 700, 6), *range(700, 500, -6)]
    images = [
        draw_discs(
            make_uniform_image(), [(100, 300, BLUE), (x, 100, RED if index < 44 else YELLOW)]
        )
        for index, x in enumerate(xs)
    ]
    results = process_images(Attention(), images)
    leaving_id = find_spots_near(results[20].spots, xs[20], 100)[0].track_id
    assert leaving_id not in results[-1].tracks


def test_result_and_model_with_tracks_survive_pickling():
    images = [draw_two_colour_box(BACKGROUND, (4 * index, 99, 110, 30)) for index in range(40)]
    attention = Attention("live")
    result = process_images(attention, images[:30])[-1]
    assert get_moving_tracks(result)

    restored_attention, restored_result = pickle.loads(pickle.dumps((attention, result)))

    def describe_tracks(result):
        return [(track.id, track.position, track.box) for track in result.tracks.values()]

    assert describe_tracks(restored_result) == describe_tracks(result)
    for image in images[30:]:
        expected = describe_tracks(attention.process(image))
        assert describe_tracks(restored_attention.process(image)) == expected


@pytest.mark.parametrize("size", [(8, 8), (700, 9), (9, 700), (200, 150)])
def test_boxes_stay_within_frame_of_any_shape_at_any_time_step(size):
    rng = np.random.default_rng(size[0])
    attention = Attention("live")
    scene = cv2.resize(rng.integers(0, 256, (12, 12, 3), np.uint8), size)
    for index, time in enumerate(np.cumsum(rng.choice([0, 0.04, 0.04, 0.04, 0.3, 50], 30))):
        for track in attention.process(np.roll(scene, index, axis=1), time).tracks.values():
            left, top, width, height = track.box
            assert np.isfinite([*track.position, *track.velocity]).all()
            assert 0 <= left < left + width <= size[0]
            assert 0 <= top < top + height <= size[1]


@pytest.mark.parametrize("absent_frame_count", [10, 150])
def test_taught_target_regains_id_anywhere_and_no_other_object_takes_it(absent_frame_count):
    empty_scene = draw_discs(make_uniform_image(), [(330, 120, BLUE)])
    first_scene = draw_discs(empty_scene, [(250, 100, GREEN)])
    last_scene = draw_discs(empty_scene, [(590, 310, GREEN)])
    attention = Attention()
    attention.teach([(first_scene, [(250, 100)])])
    images = [first_scene] * 20 + [empty_scene] * absent_frame_count + [last_scene] * 10

    results = process_images(attention, images)

    target_id = results[19].spots[0].track_id
    assert {result.spots[0].track_id for result in [*results[:21], *results[-10:]]} == {target_id}
    assert results[-1].tracks[target_id].position == pytest.approx((590, 310), abs=8)
    for result in results[20:]:
        assert find_spots_near(result.spots, 330, 120)[0].track_id != target_id


@pytest.mark.parametrize(
    "discard_target",
    [
        Attention.reset_weights,
        Attention.undo_teaching,
        lambda attention: attention.configure(profile="classic"),
    ],
    ids=["reset", "undo", "profile"],
)
def test_new_taught_target_does_not_take_id_of_discarded_one(discard_target):
    empty_scene = draw_discs(make_uniform_image(), [(330, 120, BLUE)])
    first_scene = draw_discs(empty_scene, [(250, 100, GREEN)])
    last_scene = draw_discs(empty_scene, [(590, 310, (40, 40, 220))])
    attention = Attention()
    attention.teach([(first_scene, [(250, 100)])])
    results = [attention.process(image) for image in [first_scene] * 20 + [empty_scene] * 20]
    first_target_id = results[19].target.track_id

    discard_target(attention)
    attention.teach([(last_scene, [(590, 310)])])
    results = [attention.process(last_scene) for _ in range(10)]

    assert results[-1].target.track_id != first_target_id


def test_ids_count_from_one_for_new_source():
    attention = Attention()
    image = draw_discs(make_uniform_image(), [(250, 100, GREEN)])
    attention.process(image)
    attention.restart()
    assert attention.process(image).spots[0].track_id > 1
    attention.restart(new_source=True)
    assert attention.process(image).spots[0].track_id == 1
