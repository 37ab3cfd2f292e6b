"""`foveate evaluate`: predictors, summaries, output output_options and usage errors."""

import csv
import json
import os
from xml.etree import ElementTree

import cv2
import pytest

from tests.support.cli_runner import run_foveate
from tests.support.gaze_datasets import DISC_CENTRES, DISC_FIXATIONS_CSV, write_gaze_dataset
from tests.support.synthetic_video import make_scene_images, write_image_sequence

# A file name with XML markup characters. Windows does not allow "<".
MARKUP_NAME = "a<b&.tsv" if os.name == "posix" else "a&b.tsv"


@pytest.fixture(autouse=True)
def dataset(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_gaze_dataset(tmp_path / "set")


def test_compares_settings_saved_maps_and_baseline():
    run_foveate("analyze", "set/stimuli", "--maps", "maps")
    comparison = "normalization=instantaneous centre-prior=True blur=0.02"
    result = run_foveate(
        "evaluate", "set", "--compare", comparison, "--maps", "maps/saliency", "--json"
    )
    record = json.loads(result.stdout, parse_constant=pytest.fail)
    assert list(record["scores"]) == [
        "classic",
        comparison,
        "maps in maps/saliency",
        "centre baseline",
    ]
    assert record["settings"][comparison]["centre_prior"] is True
    classic, variant, saved, centre = (metrics["nss"] for metrics in record["scores"].values())
    assert classic["value"] > variant["value"] > 3 > centre["value"]
    assert saved["difference"]["value"] == pytest.approx(0, abs=1e-6)
    assert centre["difference"]["high"] < 0


def test_summary_counts_dropped_fixations(tmp_path):
    write_gaze_dataset(tmp_path / "set", DISC_FIXATIONS_CSV + "a.png,bo,2,999,5\n")
    result = run_foveate("evaluate", "set")
    for expected in ("8 fixations on 2 stimuli", "Left out 1 of 9", "shuffled AUC", "from classic"):
        assert expected in result.stdout


def test_custom_gaze_table_is_drawn_and_plotted(tmp_path):
    (tmp_path / MARKUP_NAME).write_text("Media\tGaze X\tGaze Y\na\t701\t141\n")
    columns = ("--column", "image=Media", "--column", "x=Gaze X", "--column", "y=Gaze Y")
    stimulus_options = ("--stimuli", "set/stimuli", "--rectangle", "400,0,400,200")
    run_foveate(
        "evaluate", MARKUP_NAME, *columns, *stimulus_options, "--draw", "out", "--plot", "s.svg"
    )
    assert cv2.imread("out/a.png")[DISC_CENTRES["b.png"][::-1]].tolist() == [255, 255, 80]
    texts = list(ElementTree.parse("s.svg").getroot().itertext())
    assert any(text.endswith(MARKUP_NAME) for text in texts)
    # Without viewer or index columns, the first fixation of a trial is unknown.
    assert "all" in texts
    assert "first 1" not in texts


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["nowhere"], 1, "There is no data set nowhere"),
        (["set", "--stimuli", "nowhere"], 1, "There is no directory nowhere"),
        (["set", "--maps", "nowhere"], 1, "no directory of maps"),
        (["set", "--column", "x=Gaze X"], 1, "no column 'Gaze X'"),
        (["set", "--samples", "set/fixations.csv", "--overwrite"], 1, "also an input"),
        (["set", "--draw", "set/stimuli", "--overwrite"], 1, "holds the input"),
        (["set", "--plot", "s.png"], 2, "must end in .svg"),
        (["set", "--compare", "instantaneous"], 2, "NAME=VALUE"),
        (["set", "--compare", "normalisation=instantaneous"], 2, "did you mean"),
        (["set", "--rectangle", "full"], 2, "four numbers"),
        (["set", "--blur", "nan"], 2, "blur"),
        (["set", "--cues", "depth"], 2, "evaluate has no depth to give"),
        (["set", "--compare", "cues=depth"], 2, "evaluate has no depth to give"),
        (["set", "--plot", "s.svg", "--metric", "emd"], 2, "no metric"),
        (["set", "--onset", "soon"], 2, "The onset is"),
    ],
)
def test_invalid_arguments_error_names_cause(arguments, status, message):
    result = run_foveate("evaluate", *arguments, expected_status=status)
    assert message in result.stderr


def test_draw_never_replaces_mask(tmp_path):
    (mask,) = write_image_sequence(tmp_path / "out", make_scene_images(1), "a.png")
    result = run_foveate(
        "evaluate", "set", "--ignore", str(mask), "--draw", "out", "--overwrite", expected_status=1
    )
    assert "holds the input" in result.stderr


def test_undefined_scores_are_null(tmp_path):
    write_gaze_dataset(tmp_path / "set", "image,x,y\na.png,50,30\n")
    record = json.loads(run_foveate("evaluate", "set", "--json").stdout, parse_constant=pytest.fail)
    scores = record["scores"]["classic"]
    assert (scores["sauc"]["by_stimulus"], scores["nss"]["low"]) == ({"a.png": None}, None)


def test_scores_table_and_plot_match_requested_metrics(tmp_path):
    output_options = ("--scores", "s.csv", "--plot", "s.svg", "--metric", "NSS", "--metric", "kl")
    record = json.loads(
        run_foveate("evaluate", "set", "--ceiling", "--json", *output_options).stdout
    )["scores"]
    rows = list(csv.DictReader((tmp_path / "s.csv").read_text().splitlines()))
    assert len(rows) == 3 * 11 * 3
    for row in rows:
        scores = record[row["model"]][row["metric"]]
        value = scores["by_stimulus"].get(row["stimulus"], scores["value"])
        assert row["value"] == ("" if value is None else str(value))
    texts = set(ElementTree.parse("s.svg").getroot().itertext())
    assert {"NSS", "KL (lower is better)", "AUC", "all"} & texts == {"NSS", "KL (lower is better)"}
    assert "nan" not in (tmp_path / "s.svg").read_text().replace("font-", "")
