"""Collect the verifier's exemplars from taught frames, bound their number, and fit to them.

An exemplar is a descriptor (`likeness.descriptor`): histograms and mean activations, from which no
image can be recovered.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foveate.adaptation.marks import ValidatedMark
from foveate.kernels.grid import Float32Array
from foveate.model.cues.likeness.classifier import AppearanceClassifier, find_peak
from foveate.model.cues.likeness.descriptor import (
    BLOCK_LENGTHS,
    DESCRIPTOR_LENGTH,
    STAGE_SLICE,
    describe_candidate,
)
from foveate.model.cues.likeness.features import FloatMap
from foveate.model.cues.likeness.verifier import KERNEL_GAMMA, ExemplarModel
from foveate.model.inputs import PreprocessedFrame
from foveate.model.window import Window

#: Exemplars have the precision that a profile stores, so that saving changes no result.
EXEMPLAR_DTYPE = np.dtype("<f2")
#: The maximum number of exemplars in each field of `Exemplars`. They take 350 kB of a profile.
MAX_EXEMPLAR_COUNTS = {"positives": 96, "background": 112, "counterexamples": 32}

# The variations of a positive mark: (x shift / width, y shift / height, scale).
_AUGMENTATIONS = (
    (0, 0, 1),
    (0, 0, 0.7),
    (0, 0, 1.4),
    (-0.2, 0, 1),
    (0.2, 0, 1),
    (0, -0.2, 1),
    (0, 0.2, 1),
)
# A frame contributes this many peaks of its likeness map, and a lattice of this many points a side.
_PEAK_COUNT = 9
_LATTICE_SIDE = 3
# In a frame without the target, this many of the highest peaks are counterexamples.
_COUNTEREXAMPLE_PEAK_COUNT = 3
# Peaks are at least this fraction of the target's size apart, and this many map cells.
_PEAK_SPACING_FRACTION = 0.75
_MIN_PEAK_SPACING_CELLS = 3
# A point is on a mark within this fraction of the target's size, or this many grid cells.
_MARK_TOLERANCE_FRACTION = 0.6
_MIN_MARK_TOLERANCE_CELLS = 4.5

# The weight of each block of a descriptor in squared distances, without and with the network.
_BLOCK_WEIGHTS = (2, 1, 2, 0, 0, 0, 0)
_NETWORK_BLOCK_WEIGHTS = (2, 0.3, 2, 0.5, 0.5, 0.5, 0.5)
# The ridge penalty of the kernel regression, where the similarity of equal descriptors is 1.
_RIDGE = 0.1
# A background exemplar within this squared distance of a positive is an unmarked instance.
_MIN_BACKGROUND_DISTANCE = 0.3
_NO_EXEMPLARS = np.empty((0, DESCRIPTOR_LENGTH), EXEMPLAR_DTYPE)


class Exemplars(NamedTuple):
    """Descriptors, one per row. The field names are keys of the profile format.

    Attributes:
        positives: Those of the target.
        background: Those of other positions in the taught frames.
        counterexamples: Those of `NotThis` marks, and of the best matches in negative examples.
    """

    positives: NDArray[Any] = _NO_EXEMPLARS
    background: NDArray[Any] = _NO_EXEMPLARS
    counterexamples: NDArray[Any] = _NO_EXEMPLARS

    def merge(self, other: Exemplars) -> Exemplars:
        """Return these and `other`, without the most redundant beyond `MAX_EXEMPLAR_COUNTS`."""
        return Exemplars._make(
            _remove_redundant_rows(np.vstack([rows, new_rows]), MAX_EXEMPLAR_COUNTS[name])
            for name, rows, new_rows in zip(self._fields, self, other, strict=True)
        )


def collect_exemplars(
    classifier: AppearanceClassifier,
    frame: PreprocessedFrame,
    likeness_map: FloatMap,
    marks: Sequence[ValidatedMark],
    earlier_marks: Sequence[ValidatedMark],
) -> Exemplars:
    """Return the exemplars of one taught frame.

    Args:
        classifier: The classifier that has been trained on the frame.
        frame: The frame.
        likeness_map: Its likeness under `classifier`.
        marks: Its new marks. If there are none, it is a negative example.
        earlier_marks: The marks that were taught on the same image before.
    """

    def get_box(x: float, y: float) -> Window:
        return classifier.get_prior_window(frame.size, x, y)

    def is_on_target(box: Window, candidate_marks: Sequence[ValidatedMark]) -> bool:
        max_offset = box.scale(
            _MARK_TOLERANCE_FRACTION, _MIN_MARK_TOLERANCE_CELLS * frame.cell_side
        )
        return any(
            mark.is_positive
            and abs(box.x - mark.x) < max_offset.width
            and abs(box.y - mark.y) < max_offset.height
            for mark in candidate_marks
        )

    peaks = _find_peak_boxes(classifier, likeness_map, frame.size)
    positives = [peak for peak in peaks if is_on_target(peak, marks)]
    counterexamples = []
    for mark in marks:
        box = get_box(mark.x, mark.y)
        if mark.is_positive:
            positives += [
                get_box(box.x + shift_x * box.width, box.y + shift_y * box.height).scale(scale)
                for shift_x, shift_y, scale in _AUGMENTATIONS
            ]
        else:
            counterexamples.append(box)

    # A frame with only `NotThis` marks may contain the target, so it has no known background.
    background = []
    all_marks = (*marks, *earlier_marks)
    if positives or not marks:
        fractions = (np.arange(_LATTICE_SIDE) + 0.5) / _LATTICE_SIDE
        width, height = frame.size
        lattice = [get_box(x * width, y * height) for x in fractions for y in fractions]
        background = [box for box in peaks + lattice if not is_on_target(box, all_marks)]
    if not marks:
        counterexamples = background[:_COUNTEREXAMPLE_PEAK_COUNT]
        background = background[_COUNTEREXAMPLE_PEAK_COUNT:]
    return Exemplars(
        positives=_describe_boxes(frame, positives),
        background=_describe_boxes(frame, background),
        counterexamples=_describe_boxes(frame, counterexamples),
    )


def fit_exemplar_model(exemplars: Exemplars, *, use_network: bool) -> ExemplarModel | None:
    """Fit the kernel ridge regression to `exemplars`.

    With `use_network`, only those that have stages count. Returns None if there are none, or if
    that excludes all positives.
    """
    block_weights = _NETWORK_BLOCK_WEIGHTS if use_network else _BLOCK_WEIGHTS
    scales = np.sqrt(np.repeat(block_weights, BLOCK_LENGTHS), dtype=np.float32)
    usable = exemplars
    if use_network:
        usable = Exemplars._make(rows[rows[:, STAGE_SLICE].any(axis=1)] for rows in exemplars)
    positives, background, counterexamples = (scales * rows for rows in usable)
    nearest_distances = _compute_distances(background, positives).min(axis=1, initial=np.inf)
    background = background[nearest_distances > _MIN_BACKGROUND_DISTANCE]
    rows = np.vstack([positives, background, counterexamples])
    if not len(rows) or (len(exemplars.positives) and not len(positives)):
        return None
    similarities = np.exp(-KERNEL_GAMMA * _compute_distances(rows, rows))
    labels = np.arange(len(rows)) < len(positives)
    coefficients = np.linalg.solve(similarities + _RIDGE * np.eye(len(rows)), labels)
    return ExemplarModel(
        scales=scales,
        exemplars=rows,
        squared_norms=np.square(rows).sum(axis=1),
        coefficients=coefficients.astype(np.float32),
        positive_count=len(positives),
        counterexample_count=len(counterexamples),
    )


def _describe_boxes(frame: PreprocessedFrame, boxes: Sequence[Window]) -> NDArray[Any]:
    """Return the descriptor of each of `boxes` in `frame`: shape (boxes, `DESCRIPTOR_LENGTH`)."""
    descriptors = [describe_candidate(frame, box)[0] for box in boxes]
    return np.array(descriptors, EXEMPLAR_DTYPE).reshape(-1, DESCRIPTOR_LENGTH)


def _find_peak_boxes(
    classifier: AppearanceClassifier, likeness_map: FloatMap, frame_size: tuple[int, int]
) -> list[Window]:
    """Return a box of the target's size at each of the highest separate peaks, highest first."""
    remaining = likeness_map.copy()
    cell_side = frame_size[0] / likeness_map.shape[1]
    rows = np.arange(likeness_map.shape[0])[:, None]
    columns = np.arange(likeness_map.shape[1])
    boxes = []
    for _ in range(_PEAK_COUNT):
        _, x, y = find_peak(remaining, frame_size)
        box = classifier.get_prior_window(frame_size, x, y)
        boxes.append(box)
        spacing = box.scale(_PEAK_SPACING_FRACTION, _MIN_PEAK_SPACING_CELLS * cell_side)
        is_near_x = abs((columns + 0.5) * cell_side - x) <= spacing.width
        is_near_y = abs((rows + 0.5) * frame_size[1] / len(remaining) - y) <= spacing.height
        remaining[is_near_x & is_near_y] = -1
    return boxes


def _compute_distances(first: Float32Array, second: Float32Array) -> Float32Array:
    """Return the squared distance from each row of `first` to each row of `second`."""
    squared_norms = np.add.outer(np.square(first).sum(axis=1), np.square(second).sum(axis=1))
    return np.asarray(squared_norms - 2 * (first @ second.T))


def _remove_redundant_rows(rows: NDArray[Any], max_count: int) -> NDArray[Any]:
    """Remove the earlier row of the nearest pair of `rows`, until `max_count` remain."""
    if len(rows) <= max_count:
        return rows
    values = rows.astype(np.float32)
    distances = _compute_distances(values, values)
    distances[np.tril_indices(len(rows))] = np.inf
    keep_mask = np.ones(len(rows), bool)
    for _ in range(len(rows) - max_count):
        index = int(distances.argmin()) // len(rows)
        keep_mask[index] = False
        distances[index] = np.inf
        distances[:, index] = np.inf
    return rows[keep_mask]
