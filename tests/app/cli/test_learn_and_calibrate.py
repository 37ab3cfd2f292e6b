"""`foveate learn` and `foveate calibrate`."""

import json
from pathlib import Path

import pytest

from foveate import Attention
from foveate.stimuli import GREEN, RED
from scripts.support.synthetic_scenes import draw_discs, make_uniform_image
from tests.support.cli_runner import run_foveate
from tests.support.synthetic_images import find_spots_near, make_ellipse_image
from tests.support.synthetic_video import truncate_file, write_image_sequence, write_video

PALE_GREEN = (110, 165, 110)


def run_and_get_output(*arguments, expected_status=0):
    """Run the program, and return its standard output and standard error together."""
    return run_foveate(*arguments, expected_status=expected_status).output


def make_disc_image(index):
    return draw_discs(
        make_uniform_image(), [(100 + 4 * index, 100, RED), (400, 200 + 2 * index, PALE_GREEN)]
    )


@pytest.fixture(autouse=True)
def clip(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_video(Path("clip.mp4"), [make_disc_image(index) for index in range(25)])


@pytest.mark.parametrize(
    ("source", "marks"),
    [
        ("clip.mp4", "frame,x,y\n0,400,200\n20,400,240\n"),
        ("clip.mp4", "Time;X;Y\n0,0;400;200\n0,8;400;240\n"),
        ("clip.mp4", "source,frame,x,y\nC:\\clips\\CLIP.mp4,0,400,200\nclip.mp4,20,400,240\n"),
        ("frames", "image,x,y\nframe0.png,400,200\nframes/frame2.png,400,204\n"),
    ],
)
def test_learn_from_marks_finds_target(source, marks):
    write_image_sequence(Path("frames"), [make_disc_image(index) for index in range(3)])
    Path("marks.csv").write_text(marks)

    output = run_and_get_output("learn", source, "--marks", "marks.csv", "-o", "green.json")

    assert "Of 2 marks, the first spot hits 0% before, 100% after" in output
    assert find_spots_near(Attention("green.json").look(make_disc_image(10)).spots[:1], 400, 220)


@pytest.mark.parametrize(
    ("marks", "message"),
    [
        ("frame,x,y\n25,1,1", "line 2: frame is 25, and clip.mp4 ends at 24"),
        ("time,x,y\n40,1,1", "clip.mp4 lasts 1.00 s"),
        ("frame,x,y\n0,1,1\n0,700,1", "line 3: The point (700, 1) is not on the 640x360"),
        ("image,x,y\nother.png,1,1", "other.png is not among the sources"),
        ("image,x,y\nclip.mp4,1,1", "is a video"),
        ("source,frame,x,y\nday1/clip,0,1,1\nday2/clip,0,1,1", "line 3: day1/clip and day2/clip"),
    ],
)
def test_unmatched_mark_error_names_cause(marks, message):
    Path("marks.csv").write_text(marks)
    assert message in run_and_get_output(
        "learn", "clip.mp4", "--marks", "marks.csv", "-o", "out.json", expected_status=1
    )
    assert not Path("out.json").exists()


@pytest.mark.parametrize("mode", ["unsupervised", "robust"])
def test_source_order_does_not_change_weights(mode):
    write_video(Path("other.mp4"), [draw_discs(make_ellipse_image(), [(300, 200, GREEN)])] * 20)

    output = run_and_get_output("learn", "clip.mp4", "other.mp4", "--mode", mode, "-o", "one.json")
    run_and_get_output("learn", "other.mp4", "clip.mp4", "--mode", mode, "-o", "two.json")

    weights = Attention("one.json").weights
    reversed_weights = Attention("two.json").weights
    assert weights.values == pytest.approx(reversed_weights.values, abs=1e-9)
    assert weights.cues["chromaticity"] > 0.5
    assert f"0.333   {weights.cues['chromaticity']:.3f}" in output


def test_robust_learning_on_separate_images_suggests_unsupervised():
    write_image_sequence(
        Path("photos"), [make_ellipse_image(seed=seed) for seed in range(2)], "{}a.png"
    )
    output = run_and_get_output(
        "learn", "photos", "--folders", "separate", "-o", "out.json", expected_status=1
    )
    assert "--mode unsupervised" in output


def test_supervised_mode_requires_marks():
    assert "--marks" in run_and_get_output(
        "learn", "clip.mp4", "--mode", "supervised", "-o", "o.json", expected_status=2
    )


@pytest.mark.parametrize("command", ["learn", "calibrate"])
def test_existing_file_or_input_is_not_replaced(command):
    Path("mine.json").write_text("existing")
    assert "--overwrite" in run_and_get_output(
        command, "clip.mp4", "-o", "mine.json", expected_status=1
    )
    assert "also an input" in run_and_get_output(
        command, "clip.mp4", "-o", "clip.mp4", "--overwrite", expected_status=1
    )
    assert Path("mine.json").read_text() == "existing"


@pytest.mark.parametrize("command", [["learn", "--mode=unsupervised"], ["calibrate"]])
def test_damaged_source_is_used_reported_once_and_exits_with_1(command):
    truncate_file(write_video(Path("cut.mkv"), [make_disc_image(index) for index in range(25)]))
    output = run_and_get_output(*command, "cut.mkv", "-o", "out.json", expected_status=1)
    assert output.count("cut.mkv breaks off") == 1
    assert Path("out.json").exists()


def test_every_does_not_change_motion_calibration():
    for every in "1", "10":
        run_and_get_output(
            "calibrate", "clip.mp4", "--cues=motion", "--every", every, "-o", f"{every}.json"
        )
    assert Attention("10.json").calibration == Attention("1.json").calibration != {"motion": 1}


def test_calibrate_on_greyscale_keeps_chromaticity_factor():
    write_image_sequence(Path("grey"), [make_ellipse_image(seed=seed)[..., 0] for seed in range(3)])

    output = run_and_get_output("calibrate", "grey", "-o", "grey.json")

    factors = json.loads(Path("grey.json").read_text())["calibration"]
    assert "almost no chromaticity" in output
    assert factors["chromaticity"] == 1
    assert factors["intensity"] != 1


def test_built_in_averages_match_corpus(shared_data):
    run_and_get_output("calibrate", str(shared_data / "corpus"), "-o", "corpus.json")
    assert list(Attention("corpus.json").calibration.values()) == pytest.approx([1] * 3, abs=0.01)


@pytest.mark.parametrize("row", ["0,384,184,32,32,", "0,400,200,,,"])
def test_learn_from_boxes_and_negative_marks_finds_target(row):
    Path("marks.csv").write_text(
        f"frame,x,y,box_width,box_height,not_this\n{row}\n0,100,100,,,yes\n"
    )
    run_and_get_output("learn", "clip.mp4", "--marks", "marks.csv", "-o", "green.json")
    assert find_spots_near(Attention("green.json").look(make_disc_image(10)).spots[:1], 400, 220)


def test_learn_reads_row_without_position_as_negative_example():
    Path("marks.csv").write_text("frame,x,y,not_this\n0,400,200,\n5,,,yes\n")
    run_and_get_output("learn", "clip.mp4", "--marks", "marks.csv", "-o", "p.json")
    profile = json.loads(Path("p.json").read_text())
    assert profile["marks"] == 1
    assert profile["exemplars"]["counterexamples"]


def test_only_negative_marks_write_no_profile():
    Path("marks.csv").write_text("frame,x,y,not_this\n0,100,100,yes\n")
    assert "not_this" in run_and_get_output(
        "learn", "clip.mp4", "--marks", "marks.csv", "-o", "p.json", expected_status=1
    )
    assert not Path("p.json").exists()


@pytest.mark.parametrize(
    "command",
    [
        ["analyze", "clip.mp4"],
        ["evaluate", "set"],
        ["learn", "clip.mp4", "-o", "p.json"],
        ["calibrate", "clip.mp4", "-o", "p.json"],
    ],
)
def test_untaught_likeness_cue_is_rejected(command):
    assert "must be taught first" in run_and_get_output(
        *command, "--cues", "intensity,likeness", expected_status=2
    )


def test_likeness_saved_as_disabled_can_be_enabled():
    Path("marks.csv").write_text("frame,x,y\n0,400,200\n")
    run_and_get_output(
        "learn", "clip.mp4", "--marks", "marks.csv", "--cues", "intensity,likeness", "-o", "p.json"
    )
    attention = Attention("p.json")
    attention.configure(cues=["intensity"])
    attention.save_profile("p.json")
    assert "likeness" in run_and_get_output(
        "analyze", "clip.mp4", "--profile", "p.json", "--cues", "likeness"
    )
