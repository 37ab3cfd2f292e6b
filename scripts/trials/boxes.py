"""Rewrite the table of docs/model.md that scores `Result.box` against annotated boxes."""

from collections.abc import Iterable, Iterator
from itertools import chain

import click
import numpy as np

from foveate import Attention, Result
from foveate.kernels.grid import Float64Array
from scripts.support.datasets import DATA_DIRECTORY, list_data_files
from scripts.support.doc_tables import format_markdown_table, update_doc_sections
from scripts.tracking.metrics import compute_iou_matrix
from scripts.tracking.objects import (
    TRAINING_SEQUENCE_NAMES,
    AnnotatedClip,
    read_sequence,
    render_test_clips,
)
from scripts.trials.targets import read_targets

_FRAME_STEP = 3  # One frame in this many is scored.
_METHODS = ("`live`", "`classic`", "`classic`, with `look`")


def score_boxes(result: Result, true_boxes: Float64Array) -> Iterator[tuple[float, bool, bool]]:
    """Score the box of each spot of `result` within a row (x, y, width, height) of `true_boxes`.

    It is compared with the best match among those rows. Yields their IoU, and whether its area is
    over twice and under half the true one.
    """
    for spot in result.spots:
        offsets = (spot.x + 0.5, spot.y + 0.5) - true_boxes[:, :2]
        candidates = true_boxes[((offsets >= 0) & (offsets <= true_boxes[:, 2:])).all(axis=1)]
        if len(candidates):
            box = np.array(result.box(spot), float)
            ious = compute_iou_matrix(box[None], candidates)[0]
            area_ratio = box[2:].prod() / candidates[ious.argmax(), 2:].prod()
            yield ious.max(), area_ratio > 2, area_ratio < 0.5


def score_clip(clip: AnnotatedClip) -> Float64Array:
    """Return the means of `score_boxes` on `clip`: a row for each method, NaN if no spot counts."""
    live = Attention("live")
    classic = Attention("classic")
    scores: list[list[tuple[float, bool, bool]]] = [[] for _ in _METHODS]
    for index, frame in enumerate(clip.frames):
        results = [model.process(frame, index / clip.frame_rate) for model in (live, classic)]
        if index % _FRAME_STEP == 0:
            for method_scores, result in zip(scores, [*results, classic.look(frame)], strict=True):
                method_scores.extend(score_boxes(result, clip.ground_truth[index][:, 1:]))
    return np.array([np.mean(rows or [(np.nan,) * 3], axis=0) for rows in scores])


def read_target_clips(split: str) -> Iterator[AnnotatedClip]:
    """Yield the clips of the `targets` data set's `split`, without its sets of photographs."""
    for target in read_targets(DATA_DIRECTORY / "targets" / split):
        if target.frame_rate:
            boxes = [
                target.boxes.get(index, np.empty((0, 4))) for index in range(len(target.images))
            ]
            ground_truth = [np.insert(rows, 0, 1, axis=1) for rows in boxes]
            yield AnnotatedClip(target.images, ground_truth, target.frame_rate)


def build_boxes_section() -> str:
    """Tabulate the mean over the clips of each data set, for each method."""
    names = [path.name for path in list_data_files("tracks")]
    held_out_names = [name for name in names if name not in TRAINING_SEQUENCE_NAMES]
    datasets: dict[str, Iterable[AnnotatedClip]] = {
        "Crowds, fitted": map(read_sequence, TRAINING_SEQUENCE_NAMES),
        "Crowds, held out": map(read_sequence, held_out_names),
        "The clips of `targets/test`": read_target_clips("test"),
        "Pasted objects": chain(*(render_test_clips(is_panning=flag) for flag in (False, True))),
    }
    rows = []
    for name, clips in datasets.items():
        means = np.nanmean(list(map(score_clip, clips)), axis=0)
        rows.append(
            [name, *(f"{iou:.2f} ({large:.0%}, {small:.0%})" for iou, large, small in means)]
        )
    return format_markdown_table(("Box IoU (too large, too small)", *_METHODS), rows)


@click.command(help=__doc__)
def main() -> None:
    """Score the boxes, and update the page."""
    update_doc_sections("model.md", {"boxes": build_boxes_section()})


if __name__ == "__main__":
    main()
