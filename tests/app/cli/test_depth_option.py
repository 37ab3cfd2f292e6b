"""The `--depth` option of each command."""

import math
from pathlib import Path

import pytest

from foveate import Attention
from tests.support.cli_runner import read_csv_rows, run_foveate
from tests.support.depth_clips import get_depth_disc_position, write_depth_disc_clip


def run_command_line(command_line, expected_status=0):
    return run_foveate(*command_line.split(), expected_status=expected_status).output


@pytest.fixture(autouse=True)
def depth_clip(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_depth_disc_clip(Path())


def test_analyze_finds_depth_disc_in_selected_frames():
    run_command_line(
        "analyze plain.mp4 --depth depth --start 0.2 --every 4 --top 1 --spots spots.csv"
    )
    rows = read_csv_rows("spots.csv")
    assert [int(row["frame"]) for row in rows] == [5, 9, 13, 17]
    for row in rows:
        position = (float(row["x"]), float(row["y"]))
        assert math.dist(position, get_depth_disc_position(int(row["frame"]))) < 4


@pytest.mark.parametrize("command", ["analyze --overlay", "calibrate -o", "learn -o"])
def test_overwrite_never_replaces_depth_file(command):
    original_content = Path("depth/3.png").read_bytes()
    output = run_command_line(
        f"{command} depth/3.png plain.mp4 --depth depth --overwrite", expected_status=1
    )
    assert "also an input" in output
    assert Path("depth/3.png").read_bytes() == original_content


@pytest.mark.parametrize("command", ["", "analyze", "calibrate -o p.json", "learn -o p.json"])
def test_depth_cue_without_source_error_names_option(command):
    Attention(cues=["depth"]).save_profile("near.json")
    assert "--cues has depth" in run_command_line(
        f"{command} plain.mp4 --cues intensity,depth", expected_status=2
    )
    assert "add --depth SOURCE" in run_command_line(
        f"{command} plain.mp4 --profile near.json", expected_status=2
    )


def test_learn_and_calibrate_read_depth():
    Path("marks.csv").write_text("frame,x,y\n4,{},{}\n".format(*get_depth_disc_position(4)))
    for index, mode_options in enumerate(["--marks marks.csv", "--mode unsupervised"]):
        run_command_line(f"learn plain.mp4 --depth depth {mode_options} -o {index}.json")
        weights = Attention(f"{index}.json").weights.cues
        assert max(weights, key=weights.get) == "depth"
    run_command_line("calibrate plain.mp4 --depth depth -o calibrated.json")
    assert Attention("calibrated.json").calibration["depth"] != 1


def test_summary_without_display_includes_depth(monkeypatch):
    monkeypatch.setattr("foveate_app.window.get_display_error", lambda: "No display")
    assert "depth " in run_command_line("plain.mp4 --depth depth")
    assert "needs the SOURCE" in run_command_line("--depth depth", expected_status=2)
