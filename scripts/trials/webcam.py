"""Accuracy and stability of spots, on ten clips of people signing in front of a fixed camera.

A spot is a peak of the saliency map. `Result.spots` is sorted by descending saliency, so the first
spot is the strongest. docs/data.md describes the clips.
"""

from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from foveate import Attention, Frame, Result, Spot, open_source
from foveate.stimuli import RED
from scripts.support.datasets import DATA_DIRECTORY


class PersonAnnotation(NamedTuple):
    """Where the person is throughout a clip, in pixels of its 640x480 frames."""

    left: int  # The minimum x of the person, including the arms.
    right: int  # The maximum x.
    face_centre: tuple[int, int]  # (x, y), from the top left corner.


# By clip name. Model-labelled: a language model estimated them, not the model under test.
PERSON_ANNOTATIONS = {
    "again": PersonAnnotation(140, 480, (320, 100)),
    "book": PersonAnnotation(195, 445, (300, 135)),
    "eat": PersonAnnotation(165, 445, (298, 120)),
    "hungry": PersonAnnotation(180, 450, (315, 55)),
    "milk": PersonAnnotation(160, 445, (312, 65)),
    "no": PersonAnnotation(110, 470, (290, 100)),
    "school": PersonAnnotation(175, 445, (300, 130)),
    "sorry": PersonAnnotation(190, 460, (325, 75)),
    "thanks": PersonAnnotation(180, 455, (315, 75)),
    "want": PersonAnnotation(115, 465, (300, 90)),
}
FACE_RADIUS = 60  # pixels
BALL_CENTRE = (95, 70)  # (x, y) in pixels
BALL_RADIUS = 22  # pixels
JUMP_DISTANCE_FRACTION = 0.1  # of the frame's width


def get_clip_path(clip_name: str) -> Path:
    """Return the video file of `clip_name`, a key of `PERSON_ANNOTATIONS`."""
    return DATA_DIRECTORY / "webcam" / f"{clip_name}.mkv"


def _process_clips(
    attention: Attention, *, with_ball: bool = False
) -> Iterator[tuple[PersonAnnotation, list[Result]]]:
    """Yield each clip's annotation and results. `with_ball` adds a red ball to every frame."""
    for clip_name, annotation in PERSON_ANNOTATIONS.items():
        attention.restart()
        with open_source(get_clip_path(clip_name)) as source:
            frames = (_add_ball(frame) if with_ball else frame for frame in source)
            yield annotation, [attention.process(frame) for frame in frames]


def _add_ball(frame: Frame) -> Frame:
    image = frame.image.copy()
    cv2.circle(image, BALL_CENTRE, BALL_RADIUS, RED, cv2.FILLED, cv2.LINE_AA)
    return Frame(image, frame.index, frame.time)


def _compute_distance(spot: Spot, position: tuple[float, float]) -> float:
    return float(np.hypot(spot.x - position[0], spot.y - position[1]))


def measure_person_hit_rate(attention: Attention) -> float:
    """Return the fraction of the first three spots of `attention` that are in the person's box.

    The box extends from the top of the face to the bottom of the frame.
    """
    hits = []
    for person, results in _process_clips(attention):
        top = person.face_centre[1] - FACE_RADIUS
        for result in results:
            for spot in result.spots[:3]:
                hits.append(person.left < spot.x < person.right and spot.y > top)
    return float(np.mean(hits))


def measure_overall_variation(attention: Attention) -> float:
    """Return the 95th percentile of the relative change in `overall` per frame of `attention`.

    `Result.overall` is the maximum of the saliency map. A change of 0.1 is 10%.
    """
    changes = [
        abs(current.overall / previous.overall - 1)
        for _, results in _process_clips(attention)
        for previous, current in pairwise(results)
    ]
    return float(np.percentile(changes, 95))


def measure_face_and_ball_rate(attention: Attention) -> float:
    """Return the fraction of frames in which `attention` finds the face and a pasted red ball.

    Both must be among the first four spots.
    """
    hits = []
    for person, results in _process_clips(attention, with_ball=True):
        for result in results:
            spots = result.spots[:4]
            has_face = any(
                _compute_distance(spot, person.face_centre) < FACE_RADIUS for spot in spots
            )
            has_ball = any(_compute_distance(spot, BALL_CENTRE) < BALL_RADIUS for spot in spots)
            hits.append(has_face and has_ball)
    return float(np.mean(hits))


def measure_jump_rate(attention: Attention) -> float:
    """Return the jumps per second of the first spot of `attention`, with a pasted red ball.

    A jump is a move of more than `JUMP_DISTANCE_FRACTION` of the width between two frames.
    """
    jump_count = 0
    total_seconds = 0.0
    for _, results in _process_clips(attention, with_ball=True):
        jump_distance = JUMP_DISTANCE_FRACTION * results[0].size[0]
        for previous, current in pairwise(result.spots[0] for result in results):
            if _compute_distance(previous, (current.x, current.y)) > jump_distance:
                jump_count += 1
        total_seconds += results[-1].time
    return jump_count / total_seconds
