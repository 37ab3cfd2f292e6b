"""Landmarks on a synthetic pan over a photograph, whose exact geometry is known."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from foveate import Attention
from foveate.frame import Image
from foveate.kernels.grid import Float64Array
from scripts.support.synthetic_scenes import add_noise

#: By track id, the (x, y) of one frame's landmarks.
type Landmarks = dict[int, tuple[float, float]]

LANDMARK_COUNT = 10
FRAME_RATE = 25
#: The view rests for this many frames at the start and at the end.
REST_FRAME_COUNT = 30
_SWEEP_FRAME_COUNT = 100
_VIEW_SIZE = (480, 360)
_SCENE_SIZE = (1200, 900)
_PAN_DISTANCE = 600  # pixels; more than the view's width
_SHAKE_SIGMA = 0.7  # pixels
# The view returns with these changes.
_ROLL_DEGREES = 8
_ZOOM = 0.12
_GAIN_LOSS = 0.2
_MAX_POSITION_ERROR = 16  # pixels, for a returned id to be on its point


class Pan(NamedTuple):
    """The `frames` of a pan, and for each the 3x3 matrix from the scene's pixels to its pixels."""

    frames: list[Image]
    matrices: list[Float64Array]


class LandmarkScores(NamedTuple):
    """The measurements on one pan.

    Attributes:
        drifts: In pixels: each landmark's distance from its physical point one second later.
        return_errors: The same for each landmark of the first view, in the last frame. It is NaN
            if the id is not reported there.
    """

    drifts: list[float]
    return_errors: list[float]

    @property
    def regained_fraction(self) -> float:
        """The fraction of the first view's ids that are on their points in the last frame."""
        return float(np.mean(np.less_equal(self.return_errors, _MAX_POSITION_ERROR)))

    @property
    def wrong_fraction(self) -> float:
        """The fraction of those ids that are on another point."""
        return float(np.mean(np.greater(self.return_errors, _MAX_POSITION_ERROR)))


def render_pan(image: Image, seed: int) -> Pan:
    """Pan over `image` until the first view is gone, and back. `seed` varies the camera shake."""
    rng = np.random.default_rng(seed)
    scene = cv2.resize(image, _SCENE_SIZE)
    phases = np.pad(np.linspace(0, 2 * np.pi, _SWEEP_FRAME_COUNT), REST_FRAME_COUNT, "edge")
    pan = Pan([], [])
    for index, phase in enumerate(phases):
        excursion = np.sin(phase / 2) ** 2
        change = 1 - excursion if phase > np.pi else 0
        centre = np.divide(_SCENE_SIZE, 2) + rng.normal(0, _SHAKE_SIGMA, 2)
        centre[0] += _PAN_DISTANCE * (excursion - 0.5)
        matrix = cv2.getRotationMatrix2D(centre, _ROLL_DEGREES * change, 1 + _ZOOM * change)
        matrix[:, 2] += np.divide(_VIEW_SIZE, 2) - centre
        view = cv2.warpAffine(scene, matrix, _VIEW_SIZE)
        view = cv2.convertScaleAbs(view, alpha=1 - _GAIN_LOSS * change)
        pan.frames.append(add_noise(view, 2, index))
        pan.matrices.append(np.vstack([matrix, [0, 0, 1]]))
    return pan


def track_landmarks(attention: Attention, frames: Sequence[Image]) -> list[Landmarks]:
    """Return the positions of the tracks of the persistent spots of `attention` in `frames`."""
    outputs = []
    for index, frame in enumerate(frames):
        result = attention.process(frame, index / FRAME_RATE)
        track_ids = [spot.track_id for spot in result.spots if spot.persistent and spot.track_id]
        outputs.append({track_id: result.tracks[track_id].position for track_id in track_ids})
    return outputs


def score_landmarks(pan: Pan, outputs: Sequence[Landmarks]) -> LandmarkScores:
    """Compare a tracker's `outputs` with the geometry of `pan`."""

    def measure_errors(start: int, end: int) -> list[float]:
        """Return the error in frame `end` of each landmark of frame `start` that is in view."""
        matrix = pan.matrices[end] @ np.linalg.inv(pan.matrices[start])
        errors = []
        for track_id, position in outputs[start].items():
            expected = (matrix @ (*position, 1))[:2]
            if (expected >= 0).all() and (expected < _VIEW_SIZE).all():
                errors.append(float(np.linalg.norm(expected - outputs[end].get(track_id, np.nan))))
        return errors

    drifts = [
        error
        for start in range(FRAME_RATE, len(outputs) - FRAME_RATE)
        for error in measure_errors(start, start + FRAME_RATE)
        if not np.isnan(error)
    ]
    return LandmarkScores(drifts, measure_errors(REST_FRAME_COUNT - 1, -1))
