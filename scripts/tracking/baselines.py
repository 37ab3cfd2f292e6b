"""The baselines: background subtraction with SORT for objects, and KLT for landmarks."""

from collections.abc import Sequence

import cv2
import numpy as np

from foveate.frame import Image
from foveate.kernels.grid import Float64Array
from scripts.tracking.landmarks import LANDMARK_COUNT, Landmarks
from scripts.tracking.metrics import OUTPUT_COLUMN_COUNT, compute_iou_matrix, match_pairs

_FOREGROUND_LABEL = 255  # MOG2 labels shadows with a lower value.
_OPENING_KERNEL = np.ones((3, 3), np.uint8)
_CLOSING_KERNEL = np.ones((7, 7), np.uint8)
_MIN_BLOB_AREA = 150  # pixels
_MIN_ASSOCIATION_IOU = 0.2
_MIN_HIT_COUNT = 3
_MAX_MISSED_SECONDS = 0.5

_CORNER_QUALITY = 0.05  # of the best corner's
_MIN_CORNER_DISTANCE = 20  # pixels
_MAX_ROUND_TRIP_ERROR = 1.0  # pixels


class _BoxFilter:
    """A constant-velocity Kalman filter on a box's left, top, width and height."""

    def __init__(self, track_id: int, box: Float64Array) -> None:
        self.track_id = track_id
        self.hit_count = 1
        self.miss_count = 0
        self.kalman = cv2.KalmanFilter(6, 4, 0, cv2.CV_64F)
        self.kalman.transitionMatrix = np.eye(6) + np.eye(6, k=4)
        self.kalman.measurementMatrix = np.eye(4, 6)
        self.kalman.measurementNoiseCov = 10 * np.eye(4)
        self.kalman.errorCovPost = np.diag([10.0, 10, 10, 10, 1000, 1000])
        self.kalman.statePost = np.append(box, [0.0, 0.0])[:, None]


def track_with_mog2_sort(frames: Sequence[Image], frame_rate: float) -> list[Float64Array]:
    """Return the rows that `score_tracks` takes, for `frames` at `frame_rate` per second."""
    subtractor = cv2.createBackgroundSubtractorMOG2()
    filters: list[_BoxFilter] = []
    next_id = 1
    outputs = []
    for frame in frames:
        mask = (subtractor.apply(frame) == _FOREGROUND_LABEL).view(np.uint8)
        mask = cv2.morphologyEx(mask, cv2.MORPH_OPEN, _OPENING_KERNEL)
        mask = cv2.morphologyEx(mask, cv2.MORPH_CLOSE, _CLOSING_KERNEL)
        blobs = cv2.connectedComponentsWithStats(mask)[2][1:]
        boxes = blobs[blobs[:, cv2.CC_STAT_AREA] >= _MIN_BLOB_AREA, :4].astype(float)

        predictions = np.reshape([track.kalman.predict()[:4] for track in filters], (-1, 4))
        ious = compute_iou_matrix(predictions, boxes)
        matches = dict(match_pairs(-ious, ious >= _MIN_ASSOCIATION_IOU))
        rows = []
        for index, track in enumerate(filters):
            if index not in matches:
                track.miss_count += 1
                continue
            box = track.kalman.correct(boxes[matches[index]][:, None])[:4, 0]
            track.hit_count += 1
            track.miss_count = 0
            if track.hit_count >= _MIN_HIT_COUNT:
                rows.append([track.track_id, *box, *(box[:2] + box[2:] / 2 - 0.5)])
        outputs.append(np.reshape(rows, (-1, OUTPUT_COLUMN_COUNT)))

        max_miss_count = _MAX_MISSED_SECONDS * frame_rate
        filters = [track for track in filters if track.miss_count <= max_miss_count]
        for box in np.delete(boxes, list(matches.values()), axis=0):
            filters.append(_BoxFilter(next_id, box))
            next_id += 1
    return outputs


def track_with_klt(frames: Sequence[Image]) -> list[Landmarks]:
    """Follow corners through `frames` by pyramidal Lucas-Kanade, and replace the lost ones."""
    outputs = []
    landmarks: Landmarks = {}
    next_id = 1
    images = [cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY) for frame in frames]
    for previous, image in zip([images[0], *images], images, strict=False):
        if landmarks:
            points = np.array(list(landmarks.values()), np.float32)
            moved, status, _ = cv2.calcOpticalFlowPyrLK(previous, image, points, points.copy())
            returned, _, _ = cv2.calcOpticalFlowPyrLK(image, previous, moved, moved.copy())
            errors = np.linalg.norm(returned - points, axis=1)
            is_valid = (status[:, 0] > 0) & (errors < _MAX_ROUND_TRIP_ERROR)
            landmarks = {
                key: (float(x), float(y))
                for key, (x, y), valid in zip(landmarks, moved, is_valid, strict=True)
                if valid
            }
        if missing_count := LANDMARK_COUNT - len(landmarks):
            mask = np.ones_like(image)
            for x, y in landmarks.values():
                cv2.circle(mask, (round(x), round(y)), _MIN_CORNER_DISTANCE, 0, cv2.FILLED)
            corners = cv2.goodFeaturesToTrack(
                image, missing_count, _CORNER_QUALITY, _MIN_CORNER_DISTANCE, mask=mask
            )
            for x, y in [] if corners is None else corners.reshape(-1, 2):
                landmarks[next_id] = (float(x), float(y))
                next_id += 1
        outputs.append(dict(landmarks))
    return outputs
