"""Reading a gaze data set: matching stimuli, aligning fixations, and reporting dropped ones."""

import numpy as np
import pytest

from foveate import FoveateError
from foveate.errors import SettingsError, TableError
from foveate.evaluation import GazeTableFormat, read_dataset
from tests.support.fault_injection import generate_mutations
from tests.support.gaze_datasets import DISC_FIXATIONS_CSV, write_gaze_dataset


@pytest.fixture
def load_dataset(tmp_path):
    def write_and_read(table, **format_options):
        directory = write_gaze_dataset(tmp_path, table, with_clip="clip" in table)
        return read_dataset(directory, table_format=GazeTableFormat(**format_options))

    return write_and_read


def get_rows_by_frame(dataset, every=1):
    samples = dataset.stimuli[0].iter_frame_samples(every)
    return {frame.index: rows.tolist() for frame, rows in samples if len(rows)}


def test_dropped_fixations_are_counted_and_reported(load_dataset):
    dataset = load_dataset(
        "image,x,y\na.png,0,0\na.png,199,99\na.png,201,5\na.png,5,-1\na.png,,\ngone.jpg,5,5"
    )
    assert dataset.fixation_count == 2
    assert dataset.dropped_counts == {"off": 2, "blank": 1, "missing": 1}
    notes = "\n".join(dataset.notes)
    assert "stimuli: gone.jpg" in notes
    assert "Without fixations, so left out: b.png" in notes
    assert "Left out 2 of 6 fixations: they are off the image; if x and y" in notes


def test_unreadable_stimulus_is_reported_and_others_are_kept(tmp_path):
    (write_gaze_dataset(tmp_path) / "stimuli" / "a.png").write_bytes(b"not an image")
    dataset = read_dataset(tmp_path)
    assert (dataset.fixation_count, dataset.dropped_counts) == (4, {"missing": 4})
    assert "a.png" in dataset.notes[0]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("image,x\na.png,1\n", "no column 'y'"),
        ("x,y\n1,2\n", "no column 'image' or 'video'"),
        ("image,x,y\ngone.png,5,5\n", "no fixation that can be scored.\nNot in .*gone.png"),
        ("image,x,y\na.png,0.5,0.25\n", "add --rectangle 0,0,1,1"),
        ("image,x,y\na.png,5,5\nA,6,6\n", "both 'a.png' and 'A'"),
        ("image,x,y,duration_ms\na.png,5,5,-1\n", "line 2: the duration"),
        ("video,x,y\nclip.mp4,5,5\n", "need a column 't_ms'"),
        ("video,x,y,t_ms\nclip.mp4,5,5,0.1\nclip.mp4,5,5,0.7\n", "add --time-unit s"),
        ("video,x,y,t_ms\nclip.mp4,5,5,90000\n", "check --time-unit and --time-offset"),
    ],
)
def test_invalid_table_raises_descriptive_error(load_dataset, table, message):
    with pytest.raises(TableError, match=message):
        load_dataset(table)


@pytest.mark.parametrize("name", ["A.PNG", "a", r"C:\study\a.png", "/study/a.png"])
def test_stimulus_name_matches_regardless_of_case_suffix_and_directory(load_dataset, name):
    path = load_dataset(f"image,x,y\n{name},5,5\n").stimuli[0].path
    assert path == path.with_name("a.png")  # On Windows this ignores letter case.


@pytest.mark.parametrize(
    ("position", "format_options"),
    [
        ("49.5,74.5", {}),
        ("200,350", {"rectangle": (100, 200, 400, 200)}),
        ("250,625", {"rectangle": (0, 0, 1000, 1000), "fit": True}),
        ("0.25,0.75", {"rectangle": (0, 0, 1, 1)}),
    ],
)
def test_coordinate_systems_map_to_same_point(load_dataset, position, format_options):
    dataset = load_dataset(f"image,x,y\na.png,{position}\n", **format_options)
    assert dataset.stimuli[0].fixations.points.tolist() == [[0.25, 0.75]]


@pytest.mark.parametrize(
    ("column", "expected_ordinals"),
    [("index", [1, 0, 2]), ("t_ms", [1, 0, 2]), ("other", [0, 0, 2])],
)
def test_ordinals_are_assigned_per_viewer_before_dropping(load_dataset, column, expected_ordinals):
    rows = "a,ann,12,5,5\na,Ann,11,999,5\na,bo,70,5,5\na,ann,13,5,5\n"
    dataset = load_dataset(f"image,subject,{column},x,y\n{rows}")
    assert dataset.stimuli[0].fixations.ordinals.tolist() == expected_ordinals


def test_video_frame_has_fixations_active_at_its_time(load_dataset):
    rows = "clip.mp4,5,5,0,80\nclip.mp4,5,5,70,140\nclip.mp4,5,5,410,\nclip.mp4,5,5,800,50\n"
    dataset = load_dataset(f"video,x,y,t_ms,duration_ms\n{rows}")
    assert get_rows_by_frame(dataset) == {0: [0], 1: [0], 2: [1], 3: [1], 4: [1], 5: [1], 10: [2]}
    assert get_rows_by_frame(dataset, every=5) == {0: [0], 5: [1], 10: [2]}
    assert dataset.dropped_counts == {"late": 1}


def test_custom_columns_onset_and_units_are_applied(load_dataset):
    dataset = load_dataset(
        "Media\tGaze X\tGaze Y\tStart\tLength\tShown\nclip\t5\t5\t100,5\t0,08\t100\n",
        columns={
            "video": "Media",
            "x": "Gaze X",
            "y": "Gaze Y",
            "t_ms": "Start",
            "duration_ms": "Length",
            "onset_ms": "Shown",
        },
        time_unit="s",
        time_offset=-0.3,
    )
    assert get_rows_by_frame(dataset) == {5: [0], 6: [0]}


@pytest.mark.parametrize(
    "format_options",
    [{"columns": {"z": "Z"}}, {"rectangle": (0, 0, 0, 1)}, {"fit": True}, {"time_offset": np.nan}],
)
def test_invalid_table_format_is_rejected(format_options):
    with pytest.raises(SettingsError):
        GazeTableFormat(**format_options)


@pytest.mark.filterwarnings("error")
def test_corrupt_table_gives_valid_fixations_or_foveate_error(tmp_path):
    table = write_gaze_dataset(tmp_path) / "fixations.csv"
    points = []
    error_count = 0
    for data in generate_mutations(DISC_FIXATIONS_CSV, 600):
        table.write_bytes(data)
        try:
            points += [stimulus.fixations.points for stimulus in read_dataset(table).stimuli]
        except FoveateError:
            error_count += 1
    assert min(error_count, len(points)) > 50
    assert (np.abs(np.concatenate(points) - 0.5) <= 0.505).all()
