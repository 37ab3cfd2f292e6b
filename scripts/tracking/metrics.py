"""Identity and box metrics for multi-object tracking.

Ground truth is one array per frame with rows (id, left, top, width, height). A tracker's output
has the same columns, followed by the x and y of its tracked point.
"""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from lap import lapjv

from foveate.kernels.grid import BoolArray, Float64Array

OUTPUT_COLUMN_COUNT = 7
_MIN_BOX_IOU = 0.5  # MOTChallenge's threshold
# Costs of the per-frame matching. A distance in box sizes is below 1.
_NEW_PAIR_COST = 10.0
_NO_MATCH_COST = 1000.0


class TrackingScores(NamedTuple):
    """The scores of one sequence. A track matches an object whose box contains its point.

    Attributes:
        idf1: The F1 score of the best one-to-one mapping of track ids to object ids.
        switch_rate: Changes of an object's track id, per second for which it is matched.
        box_iou: The mean intersection over union of the matched boxes.
        box_idf1: The standard IDF1, in which a match needs an IoU of 0.5 instead.
    """

    idf1: float
    switch_rate: float
    box_iou: float
    box_idf1: float


def compute_iou_matrix(boxes: Float64Array, other_boxes: Float64Array) -> Float64Array:
    """Return the IoU of each of `boxes` (rows) with each of `other_boxes` (columns).

    Both have rows of (left, top, width, height).
    """
    starts = np.maximum(boxes[:, None, :2], other_boxes[:, :2])
    ends = np.minimum(
        boxes[:, None, :2] + boxes[:, None, 2:], other_boxes[:, :2] + other_boxes[:, 2:]
    )
    intersections = (ends - starts).clip(0).prod(axis=2)
    area_sums = boxes[:, None, 2:].prod(axis=2) + other_boxes[:, 2:].prod(axis=1)
    return np.asarray(intersections / (area_sums - intersections))


def match_pairs(costs: Float64Array, is_allowed: BoolArray) -> list[tuple[int, int]]:
    """Return the (row, column) pairs, among those that `is_allowed`, of least total `costs`."""
    if not is_allowed.any():
        return []
    _, columns, _ = lapjv(np.where(is_allowed, costs, _NO_MATCH_COST), extend_cost=True)
    return [
        (row, column)
        for row, column in enumerate(columns)
        if column >= 0 and is_allowed[row, column]
    ]


def score_tracks(
    ground_truth: Sequence[Float64Array], outputs: Sequence[Float64Array], frame_rate: float
) -> TrackingScores:
    """Score a tracker's `outputs` against `ground_truth`, at `frame_rate` frames per second."""
    point_overlaps: Counter[tuple[float, float]] = Counter()
    box_overlaps: Counter[tuple[float, float]] = Counter()
    track_by_object: dict[float, float] = {}
    matched_ious = []
    switch_count = 0
    for objects, tracks in zip(ground_truth, outputs, strict=True):
        ious = compute_iou_matrix(objects[:, 1:5], tracks[:, 1:5])
        # From -0.5 to 0.5 within a box. A point at (0, 0) is the centre of the first pixel.
        offsets = (tracks[:, 5:] + 0.5 - objects[:, None, 1:3]) / objects[:, None, 3:5] - 0.5
        is_contained = np.abs(offsets).max(axis=2, initial=0) <= 0.5
        for overlaps, mask in [
            (point_overlaps, is_contained),
            (box_overlaps, ious >= _MIN_BOX_IOU),
        ]:
            rows, columns = mask.nonzero()
            overlaps.update(zip(objects[rows, 0], tracks[columns, 0], strict=True))

        # As in CLEAR MOT, an object keeps its previous track for as long as that matches.
        previous_ids = np.array([track_by_object.get(key, 0) for key in objects[:, 0]])
        is_new_pair = previous_ids[:, None] != tracks[:, 0]
        costs = np.linalg.norm(offsets, axis=2) + np.where(is_new_pair, _NEW_PAIR_COST, 0)
        for row, column in match_pairs(costs, is_contained):
            if previous_ids[row] and is_new_pair[row, column]:
                switch_count += 1
            track_by_object[objects[row, 0]] = tracks[column, 0]
            matched_ious.append(ious[row, column])

    row_count = sum(map(len, ground_truth)) + sum(map(len, outputs))
    match_count = max(len(matched_ious), 1)
    return TrackingScores(
        idf1=2 * _count_identity_matches(point_overlaps) / row_count,
        switch_rate=switch_count * frame_rate / match_count,
        box_iou=float(sum(matched_ious)) / match_count,
        box_idf1=2 * _count_identity_matches(box_overlaps) / row_count,
    )


def _count_identity_matches(overlaps: Counter[tuple[float, float]]) -> float:
    """Return the largest total of `overlaps` that a one-to-one mapping of their ids achieves."""
    object_ids = sorted({object_id for object_id, _ in overlaps})
    track_ids = sorted({track_id for _, track_id in overlaps})
    counts = np.array([[overlaps[row, column] for column in track_ids] for row in object_ids])
    pairs = match_pairs(-counts.astype(float), np.ones(counts.shape, bool))
    return float(sum(counts[pair] for pair in pairs))
