"""Tracks of static points: drift, their end, and the ids that they regain."""

import math
import pickle

import cv2
import numpy as np
import pytest

from foveate import Attention
from foveate.statistics import TrackLog
from foveate.stimuli import BLUE, GREEN, RED
from foveate.tracking.landmarks import MAX_LANDMARK_COUNT
from scripts.support.synthetic_scenes import add_noise, draw_discs, make_uniform_image
from scripts.tracking.landmarks import (
    REST_FRAME_COUNT,
    LandmarkScores,
    render_pan,
    score_landmarks,
    track_landmarks,
)
from tests.support.synthetic_images import make_ellipse_image


def test_landmarks_stay_on_their_points_and_regain_ids_after_pan(shared_data):
    scores = LandmarkScores([], [])
    has_original_id = []
    for seed, path in enumerate(sorted((shared_data / "corpus").iterdir())[::150]):
        pan = render_pan(cv2.imread(str(path)), seed)
        outputs = track_landmarks(Attention(top=10), pan.frames)
        drifts, return_errors = score_landmarks(pan, outputs)
        # Whether a point attracts a spot again is up to the saliency model, not the tracker.
        matrix = pan.matrices[-1] @ np.linalg.inv(pan.matrices[REST_FRAME_COUNT - 1])
        for track_id, position in outputs[REST_FRAME_COUNT - 1].items():
            expected = (matrix @ (*position, 1))[:2]
            nearby_ids = [key for key, xy in outputs[-1].items() if math.dist(xy, expected) < 16]
            if nearby_ids:
                has_original_id.append(track_id in nearby_ids)
        scores.drifts.extend(drifts)
        scores.return_errors.extend(return_errors)
    assert np.percentile(scores.drifts, 90) < 3
    assert np.mean(has_original_id) >= 0.75
    assert scores.wrong_fraction <= 0.05


def test_photograph_under_pan_has_no_moving_track_and_one_record_per_id(shared_data):
    attention = Attention()
    track_log = TrackLog()
    records = []
    image = cv2.imread(str(min((shared_data / "corpus").iterdir())))
    for frame in render_pan(image, 0).frames:
        result = attention.process(frame)
        assert not any(track.moving for track in result.tracks.values() if track.persistent)
        records += track_log.add(result)
    track_ids = [record.track_id for record in records + track_log.end_active_tracks()]
    assert len(track_ids) == len(set(track_ids))


def test_landmarks_regain_ids_after_cut_back_to_earlier_shot():
    attention = Attention()
    last_results = []
    for seed in (0, 1, 0):
        image = make_ellipse_image(seed=seed)
        results = [attention.process(add_noise(image, 2, index)) for index in range(25)]
        last_results.append(results[-1])
    first_ids, other_ids, returned_ids = (
        [spot.track_id for spot in result.spots] for result in last_results
    )
    assert returned_ids == first_ids
    assert not set(first_ids) & set(other_ids)


@pytest.mark.parametrize("spacing", [110, 170])
def test_id_does_not_pass_between_identical_objects(spacing):
    attention = Attention(top=10)
    disc_indices_by_id = {}
    for offset in range(0, 1500, 8):
        discs = [(x - offset, 180, RED) for x in range(0, 2200, spacing)]
        result = attention.process(draw_discs(make_uniform_image(), discs))
        for spot in result.spots:
            disc_index = round((spot.x + offset) / spacing)
            assert disc_indices_by_id.setdefault(spot.track_id, disc_index) == disc_index


def test_landmark_memory_is_bounded():
    attention = Attention(persistence=0.1)
    state_sizes = []
    id_counts = []
    for seed in range(45):
        image = make_ellipse_image(seed=seed)
        result = [attention.process(image) for _ in range(9)][-1]
        state_sizes.append(len(pickle.dumps(attention)))
        id_counts.append(len(result.resumable_track_ids))
    assert id_counts[0] < id_counts[-5] == id_counts[-1]
    assert max(state_sizes) < 1.05 * state_sizes[0]


def test_full_memory_reuses_freed_record_before_evicting_a_landmark():
    attention = Attention(persistence=0.1)
    for seed in range(45):
        image = make_ellipse_image(seed=seed)
        for _ in range(9):
            attention.process(image)

    def move_red_disc(background, x_positions):
        images = (draw_discs(background, [(x, 100, RED)]) for x in x_positions)
        return [attention.process(image) for image in images][-1]

    # The green discs show that the camera is fixed.
    background = draw_discs(make_uniform_image(), [(x, 290, GREEN) for x in (80, 240, 400)])
    # After these four seconds, only landmarks have resumable ids.
    assert len(move_red_disc(background, [100] * 100).resumable_track_ids) == MAX_LANDMARK_COUNT
    # The red disc's record is freed when it starts to move.
    stored_ids = move_red_disc(background, range(100, 220, 4)).resumable_track_ids
    assert len(stored_ids) == MAX_LANDMARK_COUNT - 1
    # Unlike a disc, a cross cannot be re-identified as one of the ellipses.
    cv2.drawMarker(background, (560, 200), BLUE, cv2.MARKER_TILTED_CROSS, 30, 6)
    assert move_red_disc(background, range(220, 340, 4)).resumable_track_ids > stored_ids
