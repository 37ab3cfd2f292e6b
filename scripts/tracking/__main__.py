"""Rewrite the tables of objects and landmarks in docs/tracking.md."""

from collections.abc import Callable, Iterable, Sequence

import click
import numpy as np

from foveate import Attention
from foveate.frame import Image
from scripts.support.datasets import list_data_files, read_dataset_image
from scripts.support.doc_tables import format_markdown_table, update_doc_sections
from scripts.tracking import landmarks
from scripts.tracking.baselines import track_with_klt, track_with_mog2_sort
from scripts.tracking.metrics import score_tracks
from scripts.tracking.objects import (
    AnnotatedClip,
    read_sequence,
    render_test_clips,
    track_with_foveate,
)

_PHOTOGRAPH_STEP = 30  # One photograph of the corpus in this many is panned over.
_OBJECT_TRACKERS = (track_with_foveate, track_with_mog2_sort)


def score_clips(clips: Iterable[AnnotatedClip]) -> np.ndarray:
    """Return the mean scores on `clips`, with a row for each tracker."""
    scores = [
        [
            score_tracks(ground_truth, tracker(frames, frame_rate), frame_rate)
            for tracker in _OBJECT_TRACKERS
        ]
        for frames, ground_truth, frame_rate in clips
    ]
    return np.asarray(np.mean(scores, axis=0))


def build_objects_section() -> str:
    """Tabulate foveate and the baseline on each annotated sequence, and on pasted objects."""
    scores = {
        path.name: score_clips([read_sequence(path.name)]) for path in list_data_files("tracks")
    }
    scores["**Mean of the sequences**"] = np.mean(list(scores.values()), axis=0)
    scores["Pasted objects, fixed camera"] = score_clips(render_test_clips(is_panning=False))
    scores["Pasted objects, panning camera"] = score_clips(render_test_clips(is_panning=True))
    rows = [
        [name, *(f"{value:.2f} ({peer_value:.2f})" for value, peer_value in table.T)]
        for name, table in scores.items()
    ]
    header = ("`live` (MOG2 with SORT)", "IDF1", "Id switches per second", "Box IoU", "Box IDF1")
    return format_markdown_table(header, rows)


def build_landmarks_section() -> str:
    """Tabulate drift and regained ids, pooled over pans across photographs."""
    top = landmarks.LANDMARK_COUNT
    trackers: dict[str, Callable[[Sequence[Image]], list[landmarks.Landmarks]]] = {
        "`classic`": lambda frames: landmarks.track_landmarks(Attention(top=top), frames),
        "`classic` with `robust`": lambda frames: landmarks.track_landmarks(
            Attention(top=top, adaptation="robust"), frames
        ),
        "KLT": track_with_klt,
    }
    totals = {name: landmarks.LandmarkScores([], []) for name in trackers}
    for seed, path in enumerate(list_data_files("corpus")[::_PHOTOGRAPH_STEP]):
        pan = landmarks.render_pan(read_dataset_image(path), seed)
        for name, tracker in trackers.items():
            scores = landmarks.score_landmarks(pan, tracker(pan.frames))
            totals[name].drifts.extend(scores.drifts)
            totals[name].return_errors.extend(scores.return_errors)
    rows = [
        (
            name,
            *(f"{drift:.1f} px" for drift in np.percentile(scores.drifts, [50, 90])),
            f"{scores.regained_fraction:.0%}",
            f"{scores.wrong_fraction:.1%}",
        )
        for name, scores in totals.items()
    ]
    header = ("", "Median drift", "90th percentile", "Ids regained", "Ids on a wrong point")
    return format_markdown_table(header, rows)


@click.command(help=__doc__)
def main() -> None:
    """Score the objects and the landmarks, and update the page."""
    update_doc_sections(
        "tracking.md", {"objects": build_objects_section(), "landmarks": build_landmarks_section()}
    )


if __name__ == "__main__":
    main()
