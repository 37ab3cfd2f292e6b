"""Data sets with one table for each participant."""

import json

import pytest

from foveate.errors import TableError
from foveate.evaluation import read_dataset
from tests.support.cli_runner import read_csv_rows, run_foveate
from tests.support.gaze_datasets import write_gaze_dataset

TABLES = {
    "ann.csv": "image,x,y\na.png,50,30\nb.png,150,70\n",
    "bo.csv": "Y;X;Image\n31;52;A\n9;9;A\n",
}


@pytest.fixture
def table_paths(tmp_path):
    write_gaze_dataset(tmp_path)
    for name, text in TABLES.items():
        (tmp_path / name).write_text(text)
    return [tmp_path / name for name in TABLES]


def test_tables_score_as_one_table_with_viewer_column(table_paths, tmp_path):
    (tmp_path / "fixations.csv").write_text(
        "subject,image,x,y\nann,a,50,30\nann,b,150,70\nbo,a,52,31\nbo,a,9,9\n"
    )
    expected = json.loads(run_foveate("evaluate", tmp_path, "--json", "--ceiling").stdout)
    options = ["--json", "--ceiling", "--samples", tmp_path / "samples.csv"]
    actual = json.loads(run_foveate("evaluate", *table_paths, *options).stdout)
    assert actual["scores"] == expected["scores"]
    rows = [(row["viewer"], row["line"]) for row in read_csv_rows(tmp_path / "samples.csv")]
    assert rows[:3] == [("ann.csv", "2"), ("bo.csv", "2"), ("bo.csv", "3")]


def test_tables_of_one_name_are_different_viewers(table_paths, tmp_path):
    directories = [tmp_path / "p1", tmp_path / "p2"]
    for directory, path in zip(directories, table_paths, strict=True):
        directory.mkdir()
        path.rename(directory / "fixations.csv")
    with pytest.raises(TableError, match="--stimuli"):
        read_dataset(directories)
    fixations = read_dataset(directories, stimuli=tmp_path / "stimuli").stimuli[0].fixations
    assert set(fixations.viewers) == {"p1/fixations.csv", "p2/fixations.csv"}


def test_repeated_table_is_rejected(table_paths):
    with pytest.raises(TableError, match=r"ann\.csv is listed twice"):
        read_dataset([*table_paths, table_paths[0]])


def test_output_cannot_replace_any_table(table_paths):
    options = ["--scores", table_paths[1], "--overwrite"]
    result = run_foveate("evaluate", *table_paths, *options, expected_status=1)
    assert "also an input" in result.output
