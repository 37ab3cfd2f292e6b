"""Merging the rows of tables that have one row per gaze sample."""

import numpy as np
import pytest

from foveate.evaluation import GazeTableFormat, read_dataset
from foveate.evaluation.gaze.reader import read_gaze_table
from tests.support.gaze_datasets import write_gaze_dataset

# x, y, start and duration. The last two have equal durations, and adjoin in space and time.
FIXATIONS = [(100, 400, 0, 200), (700, 90, 240, 120), (300, 300, 400, 160), (304, 300, 560, 160)]
ALL_COLUMNS = "subject index t_ms duration_ms"
# A table's columns besides the stimulus, x and y, and how its sample rows are written:
#   start: the time is the fixation's start, not the sample's
#   drift: x jitters by a pixel
#   grow: the duration is the time elapsed in the fixation
#   period: the duration is the sampling interval
#   count: the index numbers samples, not fixations
TABLE_VARIANTS = [
    (ALL_COLUMNS, ""),
    (ALL_COLUMNS, "start"),
    (ALL_COLUMNS, "drift"),
    (ALL_COLUMNS, "drift start grow"),
    (ALL_COLUMNS, "drift grow"),
    (ALL_COLUMNS, "count"),
    (ALL_COLUMNS, "period"),
    ("t_ms duration_ms", ""),
    ("t_ms duration_ms", "drift"),
    ("subject t_ms duration_ms", "start grow"),
    ("subject t_ms", ""),
    ("subject index", ""),
    ("subject index duration_ms", "drift"),
    ("subject duration_ms", ""),
    ("subject", ""),
]


def write_and_read_fixations(path, header, rows):
    path.write_text("\n".join(",".join(map(str, row)) for row in [header, *rows]))
    return read_gaze_table(path, GazeTableFormat()).fixations


@pytest.mark.parametrize(("columns", "variant"), TABLE_VARIANTS)
@pytest.mark.parametrize("interval_ms", [2, 20])
def test_sample_rows_merge_into_original_fixations(tmp_path, columns, variant, interval_ms):
    columns = ["video", "x", "y", *columns.split()]
    rows = []
    viewers = ["ann", "bo"] if "subject" in columns else [""]
    for index, (x, y, start, duration) in enumerate(FIXATIONS):
        for sample_index, time in enumerate(range(start, start + duration, interval_ms)):
            elapsed_ms = time - start + interval_ms
            jitter = (-1) ** sample_index if "drift" in variant else 0
            stated_duration = duration
            if "grow" in variant:
                stated_duration = elapsed_ms
            elif "period" in variant:
                stated_duration = interval_ms
            row = {
                "video": "clip",
                "x": x + jitter,
                "y": y,
                "index": time if "count" in variant else index,
                "t_ms": start if "start" in variant else time,
                "duration_ms": stated_duration,
            }
            rows += [[(row | {"subject": viewer})[name] for name in columns] for viewer in viewers]
    fixations = write_and_read_fixations(tmp_path / "t.csv", columns, rows)
    expected = np.repeat(FIXATIONS, len(viewers), axis=0)
    np.testing.assert_allclose(fixations.points, expected[:, :2])
    if "t_ms" in columns:
        np.testing.assert_allclose(
            np.c_[fixations.times, fixations.durations], expected[:, 2:] / 1000
        )
    if "subject" in columns:
        assert fixations.ordinals.tolist() == [0, 0, 1, 1, 2, 2, 3, 3]


@pytest.mark.parametrize(
    ("header", "rows"),
    [
        ("subject t_ms duration_ms", [(50, 50, "ann", 300 * index, 300) for index in range(6)]),
        ("subject index duration_ms", [(50, 50, "ann", index, 300) for index in range(6)]),
        ("subject t_ms duration_ms", [(50, 50, index, 0, 300) for index in range(6)]),
        ("index t_ms duration_ms", [(50 + index, 50, 0, 0, 300) for index in range(6)]),
        ("subject index t_ms", [(500 + index, 50, "ann", 1, 4 * index) for index in range(6)]),
        ("t_ms duration_ms", [(500 + index, 50, 4 * index, 4) for index in range(6)]),
        ("subject duration_ms", [(max(index, 1) * 50, 50, "ann", 300) for index in range(6)]),
    ],
    ids=[
        "consecutive",
        "indexed",
        "viewers",
        "unnamed viewers",
        "raw gaze",
        "with periods",
        "coincidence",
    ],
)
def test_distinct_fixations_with_similar_rows_are_not_merged(tmp_path, header, rows):
    header = ["video", "x", "y", *header.split()]
    assert (
        len(write_and_read_fixations(tmp_path / "t.csv", header, [("clip", *row) for row in rows]))
        == 6
    )


def test_merging_is_reported_and_saccades_are_dropped(tmp_path):
    rows = [
        f"clip,9,9,{time},90" if time < 90 else f"clip,,,{time},30" for time in range(0, 120, 10)
    ]
    table = "\n".join(["video,x,y,t_ms,duration_ms", *rows])
    dataset = read_dataset(write_gaze_dataset(tmp_path, table, with_clip=True))
    assert (dataset.fixation_count, dataset.dropped_counts) == (1, {"blank": 1})
    assert "12 rows make 2" in dataset.notes[0]
