"""Stability of track ids, on three moving discs with occlusion, crossing and camera motion."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from foveate import Attention, Result
from foveate.stimuli import BLUE, GREEN, RED
from scripts.support.synthetic_scenes import (
    SCENE_SIZE,
    Disc,
    add_noise,
    draw_discs,
    make_texture_image,
    make_uniform_image,
)

# For each frame, the model's result and the discs that were visible.
type TrackingRun = list[tuple[Result, list[Disc]]]

FRAME_COUNT = 70
DISC_COUNT = 3
DISC_RADIUS = 16  # pixels
DISC_SPEED = 6  # pixels per frame

# The background extends this many pixels beyond each side of the centred view.
_MARGIN_X = 200
_MARGIN_Y = 10
_MAX_SHAKE = 4  # pixels
_HIT_RADIUS = 2 * DISC_RADIUS
_MIN_ISOLATED_DISTANCE = 4 * DISC_RADIUS  # Nearer discs may share a spot.


@dataclass(frozen=True)
class TrackingScenario:
    """The conditions of one synthetic clip."""

    occluded_frames: range = range(0)  # the frames in which the red disc is not drawn
    is_crossing: bool = False  # whether the red and green discs pass through each other
    pan_speed: int = 0  # pixels per frame, back and forth; a panning camera also shakes
    is_textured: bool = False  # whether the background has texture


TRACKING_SCENARIOS = {
    "moving": TrackingScenario(),
    "hidden for five frames": TrackingScenario(occluded_frames=range(30, 35)),
    "crossing": TrackingScenario(is_crossing=True),
    "panning and shaking, textured background": TrackingScenario(pan_speed=20, is_textured=True),
    "panning and shaking, plain background": TrackingScenario(pan_speed=20),
}


def run_tracking_scenario(scenario: TrackingScenario, seed: int) -> TrackingRun:
    """Render and process `scenario`. `seed` varies the texture, the shake and the discs' start."""
    rng = np.random.default_rng(seed)
    attention = Attention()
    width, height = SCENE_SIZE
    background_size = (width + 2 * _MARGIN_X, height + 2 * _MARGIN_Y)
    if scenario.is_textured:
        background = make_texture_image(background_size, seed)
    else:
        background = make_uniform_image(size=background_size)
    # The vertical offset in pixels that keeps the red and the green disc apart.
    separation = 0 if scenario.is_crossing else 90

    run: TrackingRun = []
    for index in range(FRAME_COUNT):
        left = _MARGIN_X
        top = _MARGIN_Y
        if scenario.pan_speed:
            shake_x, shake_y = rng.integers(-_MAX_SHAKE, _MAX_SHAKE + 1, 2)
            triangle_wave = abs(index % 16 - 8) - 4  # from -4 to 4, with a period of 16 frames
            left += scenario.pan_speed * triangle_wave + shake_x
            top += shake_y
        distance = DISC_SPEED * index + seed
        world_discs: list[Disc] = [
            (310 + distance, 150 - separation, RED),
            (730 - distance, 154 + separation / 2, GREEN),
            (320 + distance, 310, BLUE),
        ]
        if index in scenario.occluded_frames:
            del world_discs[0]
        discs = [(x - left, y - top, colour) for x, y, colour in world_discs]
        image = draw_discs(background[top : top + height, left : left + width], discs, DISC_RADIUS)
        run.append((attention.process(add_noise(image, 2, index)), discs))
    return run


def has_stable_track_ids(run: TrackingRun) -> bool:
    """Return whether each disc of `run` has exactly one spot, and one track id of its own.

    A disc is checked only in the frames in which it is clear of the others.
    """
    track_ids_by_colour = defaultdict(set)
    for result, discs in run:
        for x, y, colour in discs:
            is_near_other_disc = any(
                np.hypot(x - other_x, y - other_y) < _MIN_ISOLATED_DISTANCE
                for other_x, other_y, other_colour in discs
                if other_colour != colour
            )
            if is_near_other_disc:
                continue
            hits = [spot for spot in result.spots if np.hypot(spot.x - x, spot.y - y) < _HIT_RADIUS]
            if len(hits) != 1:
                return False
            track_ids_by_colour[colour].add(hits[0].track_id)
    id_sets = track_ids_by_colour.values()
    return all(len(ids) == 1 for ids in id_sets) and len(set.union(*id_sets)) == DISC_COUNT
