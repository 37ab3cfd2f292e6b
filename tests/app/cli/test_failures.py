"""Failures of one source, of standard output and of text encoding, and interruption."""

import os
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

from foveate import Attention, evaluation
from foveate.media import write_image
from tests.support.cli_runner import read_csv_column, run_analyze
from tests.support.gaze_datasets import write_gaze_dataset
from tests.support.markers import require_posix
from tests.support.synthetic_images import make_ellipse_image

#: "café" in Latin-1, as Python decodes it from a file name or an argument.
LATIN_1_NAME = "caf\udce9"


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_image("wide.png", np.tile(make_ellipse_image()[:40], (1, 60, 1))[:, :17_000])
    write_image("small.png", make_ellipse_image())


@pytest.mark.parametrize("overlay", ["out.webp", "out.mp4"])
def test_image_too_large_for_overlay_format_does_not_end_batch(overlay):
    options = ["--jobs", 1, "--overlay", overlay, "--frames", "frames.csv"]
    result = run_analyze("wide.png", "small.png", *options, expected_status=1)
    assert "1 of 2 sources" in result.stderr
    assert "small.png" in read_csv_column("frames.csv", "source")
    assert [path.name for path in Path().glob("out*")] == [overlay.replace(".", "-small.")]


@pytest.mark.parametrize("error_type", [MemoryError, RuntimeError])
def test_exception_in_one_source_does_not_end_batch(monkeypatch, error_type):
    process = Attention.process

    def process_unless_wide(self, frame, *arguments, **options):
        if getattr(frame, "size", None) == (17_000, 40):
            raise error_type
        return process(self, frame, *arguments, **options)

    monkeypatch.setattr(Attention, "process", process_unless_wide)
    Path("frames.csv").write_text("previous run")
    options = ["--jobs", 1, "--frames", "frames.csv", "--overwrite"]
    result = run_analyze("wide.png", "small.png", *options, expected_status=1)
    assert "wide.png" in result.stderr
    assert read_csv_column("frames.csv", "source") == ["small.png"]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="the system has no /dev/full")
@pytest.mark.parametrize("arguments", [["--help"], ["analyze", "small.png", "--json"]])
def test_full_disk_under_standard_output_gives_one_error_line(arguments):
    with Path("/dev/full").open("w") as device:
        command = [sys.executable, "-m", "foveate_app", *arguments]
        process = subprocess.run(command, stdout=device, stderr=subprocess.PIPE, text=True)
    assert process.stderr == "Error: standard output: No space left on device\n"
    assert process.returncode == 1


@pytest.mark.skipif(sys.platform != "linux", reason="file names must be Unicode")
@pytest.mark.parametrize("suffix", [".csv", ".jsonl"])
def test_non_utf8_text_is_escaped_in_every_output(suffix):
    name = LATIN_1_NAME
    write_gaze_dataset(Path(name), "x,y\n50,30\n")
    image = Path(name, "stimuli", "a.png").rename(f"{name}.png")
    commands = [
        f"analyze {image} --region {name}=1,1,40,40 --title {name} --report r.html "
        f"--frames f{suffix} --overlay o.png --ignore {image}",
        f"calibrate small.png --ignore {image} -o {name}.json",
        f"evaluate {name} {Path(name, 'fixations.csv').copy(f'{name}.csv')} --stimuli {image} "
        f"--samples s{suffix} --scores t{suffix} --plot p.svg --draw d --profile {name}.json",
    ]
    for command in commands:
        subprocess.run([sys.executable, "-m", "foveate_app", *command.split()], check=True)
    for output in ("r.html", f"f{suffix}", f"s{suffix}", f"t{suffix}", "p.svg"):
        assert "udce9" in Path(output).read_text("utf-8")


@require_posix("signals")
def test_interrupt_stops_evaluation_within_video(tmp_path):
    rows = "".join(f"clip,{40 * index},20,20\n" for index in range(20))
    write_gaze_dataset(tmp_path, f"video,t_ms,x,y\n{rows}", with_clip=True)
    frame_indices = []

    class InterruptingPredictor(evaluation.Centre):
        @contextmanager
        def watching(self, stimulus):
            def predict_frame(sample):
                if not frame_indices:
                    os.kill(os.getpid(), signal.SIGINT)
                frame_indices.append(sample.frame.index)
                threading.Event().wait(0.2)

            yield predict_frame

    with pytest.raises(KeyboardInterrupt):
        evaluation.evaluate(evaluation.read_dataset(tmp_path), {"": InterruptingPredictor()})
    assert len(frame_indices) < 20
