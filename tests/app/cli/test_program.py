"""The `foveate` program: help, the default command, usage errors and start-up imports."""

import subprocess
import sys

import pytest

from foveate import CUES, media
from foveate.settings import BUILT_IN_CUES
from foveate_app import window
from foveate_app.cli.program import COMMANDS
from foveate_app.player.project.launch_options import LaunchOptions
from tests.support.cli_runner import run_foveate
from tests.support.synthetic_video import make_scene_images, write_video


@pytest.fixture
def window_launches(monkeypatch):
    """The arguments of each call of `launch_window`, which is replaced by a stub."""
    calls = []

    def record_launch(*arguments):
        calls.append(arguments)
        return 0

    monkeypatch.setattr(window, "get_display_error", lambda: None)
    monkeypatch.setattr(window, "launch_window", record_launch)
    return calls


@pytest.mark.parametrize(
    "arguments",
    [
        ["--help"],
        ["analyze", "--help"],
        ["learn", "--help"],
        ["calibrate", "--help"],
        ["evaluate", "--help"],
    ],
)
def test_help_imports_no_heavy_library(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "foveate_app", *arguments]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported_modules = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "click" in imported_modules
    assert not imported_modules & {"numpy", "cv2", "av", "numba", "PyQt5", "rich"}
    assert "--normalization" in result.stdout


@pytest.mark.parametrize("name", COMMANDS)
def test_listed_command_has_help(name):
    assert name in run_foveate("--help").stdout
    assert "Usage:" in run_foveate(name, "--help").stdout


@pytest.mark.parametrize(
    ("arguments", "source", "top"),
    [
        ([], None, 6),
        (["--top", 3], None, 3),
        (["0"], "0", 6),
        (["--top", 3, "a.mp4"], "a.mp4", 3),
        (["a.mp4", "--top=3"], "a.mp4", 3),
    ],
)
def test_non_command_argument_opens_window(window_launches, arguments, source, top):
    run_foveate(*arguments)
    assert [(spec, attention.settings.top) for spec, attention, *_ in window_launches] == [
        (source, top)
    ]


def test_window_receives_options_that_override_session(window_launches):
    run_foveate("a.mp4", "--top", 3, "--fresh")
    assert window_launches[0][-1] == LaunchOptions({"top": 3}, is_fresh=True)


def test_project_does_not_start_with_last_profile(window_launches, monkeypatch):
    monkeypatch.setattr(window, "get_last_profile", lambda: "gaze")
    run_foveate("a.foveate")
    assert window_launches[0][1].profile_name == window.DEFAULT_PROFILE


def test_options_override_only_named_profile_settings(window_launches):
    run_foveate(
        "--profile", "paper", "--normalization", "Instantaneous", "--ignore", "1, 2, 30, 40"
    )
    settings = window_launches[0][1].settings
    assert (settings.normalization, settings.contrast) == ("instantaneous", "difference")
    assert settings.ignore == ((1, 2, 30, 40),)


def test_missing_display_prints_message_and_summary(monkeypatch, tmp_path):
    monkeypatch.setattr(window, "get_display_error", lambda: "There is no display.")
    result = run_foveate(
        write_video(tmp_path / "a.mp4", make_scene_images(5)), "--cues", "intensity"
    )
    assert result.stderr.count("\n") == 1
    assert "no display" in result.stderr
    assert "5 frames" in result.stdout
    assert "100.0%" in result.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["analyse", "a.mp4"], "Did you mean 'analyze'"),
        (["--top", 3, "analyze", "a.mp4"], "after the command"),
        (["a.mp4", "b.mp4"], "one source"),
        (["--bogus"], "No such option"),
        (["--cues", "smell"], "no cue 'smell'"),
        (["--ignore", "1,2,3"], "four numbers"),
        (["analyze"], "Missing argument"),
        (["analyze", "a.mp4", "--start", "nan"], "not a time"),
        (["analyze", "a.mp4", "--start", "1:00", "--end", "59"], "after --start"),
        (["analyze", "a.mp4", "--every", 0], "--every"),
        (["analyze", "a.mp4", "--region", "goal=1,2"], "NAME=x,y"),
        (["analyze", "0", "--size", "big"], "1280x720"),
        (["cameras", "rtsp://me:s3cret@camera/a"], "rtsp://camera/..."),
    ],
)
def test_usage_error_exits_with_2_and_names_cause(window_launches, arguments, message):
    result = run_foveate(*arguments, expected_status=2)
    assert window_launches == []
    assert message in result.stderr


def test_cameras_lists_number_and_name(monkeypatch):
    monkeypatch.setattr(media, "list_cameras", lambda: [media.CameraInfo(2, "BRIO")])
    assert run_foveate("cameras").stdout == "2  BRIO\n"
    monkeypatch.setattr(media, "list_cameras", list)
    assert "No camera" in run_foveate("cameras").stdout


def test_built_in_cue_names_match_registry():
    assert tuple(CUES) == BUILT_IN_CUES


def test_missing_pyqt5_prints_message_and_summary(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "PyQt5", None)
    result = run_foveate(write_video(tmp_path / "clip.mp4", make_scene_images(3)))
    assert "The window needs PyQt5" in " ".join(result.stderr.split())
    assert "clip.mp4" in result.stdout


@pytest.mark.parametrize("command", ["analyze", "learn", "calibrate"])
def test_command_runs_without_pyqt5(command, tmp_path):
    clip = write_video(tmp_path / "clip.mp4", make_scene_images(20))
    options = [] if command == "analyze" else ["-o", tmp_path / "profile.json"]
    script = "import sys; sys.modules['PyQt5'] = None; from foveate_app.cli import main; main()"
    process = subprocess.run(
        [sys.executable, "-c", script, command, clip, *options], capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr
