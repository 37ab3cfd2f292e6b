"""`foveate analyze`: outputs, time ranges, batches, failures and interruptions."""

import json
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path
lazy import resource

import numpy as np
import pytest

from foveate import Attention, open_source
from foveate.media.live import base
from foveate_app.cli.support.batch import BatchRunner
from scripts.support.mjpeg_server import MjpegServer
from scripts.support.waiting import wait_until
from tests.support.cli_runner import read_csv_column, read_csv_rows, run_analyze
from tests.support.markers import require_posix
from tests.support.synthetic_video import (
    make_scene_image,
    make_scene_images,
    truncate_file,
    write_image_sequence,
    write_video,
)

FRAME_SIZE = (192, 128)
CUE_NAMES = ("intensity", "chromaticity", "orientation")


def list_file_names():
    return sorted(path.name for path in Path().iterdir())


@pytest.fixture(autouse=True)
def clip(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_video(
        Path("clip.mp4"), make_scene_images(25, FRAME_SIZE), muxer={"movflags": "+faststart"}
    )


@pytest.fixture
def call_at_frame(monkeypatch):
    """A function that schedules one call of `callback`, for when the model reaches a frame."""

    def schedule_callback(frame_index, callback):
        original_process = Attention.process
        pending_callbacks = [callback]

        def process_frame(self, frame):
            if frame.index >= frame_index and pending_callbacks:
                pending_callbacks.pop()()
            return original_process(self, frame)

        monkeypatch.setattr(Attention, "process", process_frame)

    return schedule_callback


@pytest.fixture
def send_signal(monkeypatch):
    """A function that raises a real signal, and returns once the batch is stopping."""
    batches = []
    original_run_jobs = BatchRunner.run_jobs

    def run_jobs(self, *arguments):
        batches.append(self)
        original_run_jobs(self, *arguments)

    monkeypatch.setattr(BatchRunner, "run_jobs", run_jobs)

    def raise_signal(signal_number=signal.SIGINT):
        signal.raise_signal(signal_number)
        wait_until(lambda: batches[0]._is_stopping)

    return raise_signal


def test_football_clip_is_fully_read_with_chromaticity_leading(shared_data):
    result = run_analyze(shared_data / "video/football_red_white.mp4", "--spots", "s.csv", "--json")
    summary = json.loads(result.stdout)
    assert summary["frames"] == len(set(read_csv_column("s.csv", "frame"))) == 630
    assert max(CUE_NAMES, key=lambda cue: summary["cues"][cue]["share"]) == "chromaticity"
    share_sums = [sum(float(row[cue]) for cue in CUE_NAMES) for row in read_csv_rows("s.csv")]
    assert share_sums == pytest.approx([1] * len(share_sums), abs=1e-3)


def test_exif_orientations_give_same_spots(shared_data):
    ignore_digit = "--ignore=820,480,160,220"  # Each image shows a different digit.
    run_analyze(
        shared_data / "formats/exif", "--folders=separate", "--spots=s.csv", "--top=3", ignore_digit
    )
    positions = np.array([[row["x"], row["y"]] for row in read_csv_rows("s.csv")], float).reshape(
        5, 3, 2
    )
    assert np.abs(positions - positions[0]).max() < 2


@pytest.mark.parametrize("name", ["cuts_bikes.mp4", "traffic_dashcam.mp4"])
def test_yuv_frame_saliency_matches_bgr_image(shared_data, name):
    attention = Attention()
    with open_source(shared_data / "video" / name) as source:
        for frame in source.frames(every=40):
            yuv_saliency = attention.look(frame).saliency
            bgr_saliency = attention.look(frame.image).saliency
            assert np.corrcoef(yuv_saliency.ravel(), bgr_saliency.ravel())[0, 1] > 0.995
            assert np.abs(yuv_saliency - bgr_saliency).mean() < 0.04 * bgr_saliency.max()
            # swscale's fast conversion is about one level too dark, which competition amplifies.
            assert yuv_saliency.max() == pytest.approx(bgr_saliency.max(), rel=0.2)


def test_summary_lists_frames_speed_and_cues(clip):
    text = run_analyze(clip, "--region", "[bold]top=0,0,192,64").stdout
    for expected in ("clip.mp4: 25 frames", "frames a second", *CUE_NAMES, "[bold]top", "50.0%"):
        assert expected in text


def test_all_outputs_are_written_and_listed(clip):
    names = ["s.jsonl", "t.csv", "f.csv", "o.mp4", "maps", "r.html"]
    flags = ["--spots", "--tracks", "--frames", "--overlay", "--maps", "--report"]
    result = run_analyze(clip, *(item for pair in zip(flags, names, strict=True) for item in pair))
    assert list_file_names() == sorted([*names, "clip.mp4"])
    assert all(f"Wrote {name}\n" in result.stdout for name in names)
    assert "foveate analyze clip.mp4 --spots s.jsonl" in Path("r.html").read_text("utf-8")


def test_time_range_keeps_source_indices_and_times(clip):
    outputs = "--frames", "f.csv", "--overlay", "o.mp4"
    run_analyze(clip, "--start", "0:00.2", "--end", 0.8, "--every", 5, *outputs)
    assert read_csv_column("f.csv", "frame") == ["5", "10", "15"]
    with open_source("o.mp4") as overlay:
        assert [*overlay.times, overlay.duration] == pytest.approx([0, 0.2, 0.4, 0.6])
    assert "lasts 1.00 s" in run_analyze(clip, "--start", 5, expected_status=1).stderr


def test_motion_at_range_start_matches_full_run(clip):
    run_analyze(clip, "--cues", "motion", "--frames", "whole.csv")
    run_analyze(clip, "--cues", "motion", "--frames", "part.csv", "--start", 0.4)
    assert read_csv_column("part.csv", "overall") == read_csv_column("whole.csv", "overall")[10:]
    assert float(read_csv_column("part.csv", "overall")[0]) > 0


def test_parallel_run_matches_serial_and_single_source_runs(clip):
    photos = [make_scene_image(9 * seed, FRAME_SIZE, seed) for seed in range(8)]
    write_image_sequence(Path("photos"), photos)
    second_clip = write_video(Path("second.mp4"), make_scene_images(30, FRAME_SIZE, seed=1))
    table_names = ("spots", "tracks", "frames")
    runs = {
        "serial": [clip, "photos", second_clip, "--jobs", 1],
        "single": [second_clip],
        "parallel": [clip, "photos", second_clip, "--jobs", 4],
    }
    for run_name, arguments in runs.items():
        outputs = [f"--{table}={run_name}-{table}.csv" for table in table_names]
        result = run_analyze(*arguments, "--adaptation", "unsupervised", *outputs)
    assert "photos: read as 8 separate sources" in result.stdout
    for table in table_names:
        parallel_path = Path(f"parallel-{table}.csv")
        assert Path(f"serial-{table}.csv").read_bytes() == parallel_path.read_bytes()
        second_rows = [row for row in read_csv_rows(parallel_path) if row["source"] == "second.mp4"]
        assert read_csv_rows(f"single-{table}.csv") == second_rows


def test_directory_of_frames_is_one_source_by_default():
    write_image_sequence(Path("frames"), make_scene_images(4, FRAME_SIZE))
    assert "one sequence" in run_analyze("frames", "--rate", 2, "--frames", "f.csv").stdout
    assert list(map(float, read_csv_column("f.csv", "time"))) == [0, 0.5, 1, 1.5]
    summary = json.loads(run_analyze("frames", "--folders", "separate", "--json").stdout)
    assert len(summary["sources"]) == 4


@pytest.mark.parametrize(
    ("source", "message"), [("absent.mp4", "no file or directory absent.mp4"), (97, "no camera 97")]
)
def test_missing_source_prints_one_line_and_writes_nothing(source, message):
    result = run_analyze(source, "--spots", "s.csv", expected_status=1)
    assert message in result.stderr
    assert result.stderr.count("\n") == 1
    assert list_file_names() == ["clip.mp4"]


def test_unreadable_source_does_not_stop_batch(clip):
    Path("bad.mp4").write_text("junk")
    result = run_analyze("bad.mp4", clip, "--frames", "f.csv", "--json", expected_status=1)
    bad_source, good_source = json.loads(result.stdout)["sources"]
    assert bad_source["problem"] in result.stderr
    assert (good_source["problem"], good_source["frames"], len(read_csv_rows("f.csv"))) == (
        None,
        25,
        25,
    )


def test_truncated_video_reports_frame_count(clip):
    result = run_analyze(truncate_file(clip, 0.85), "--frames", "f.csv", expected_status=1)
    assert f"breaks off after {len(read_csv_rows('f.csv'))} frames" in result.stderr


def test_oversized_video_is_rejected():
    Path("huge.y4m").write_text("YUV4MPEG2 W9000 H9000 F25:1 C420\nFRAME\n")
    assert "too large" in run_analyze("huge.y4m", expected_status=1).stderr


def test_overwrite_never_replaces_input(clip):
    mask, photo = write_image_sequence(
        Path("in"), [np.zeros((8, 8, 3), np.uint8), make_scene_image()]
    )
    Attention().save_profile("profile.jsonl")
    arguments_by_input = {
        clip: [clip, "--overlay"],
        mask: [photo, "--ignore", mask, "--overlay"],
        Path("profile.jsonl"): [clip, "--profile", "profile.jsonl", "--spots"],
    }
    for path, arguments in arguments_by_input.items():
        original_content = path.read_bytes()
        assert (
            "also an input"
            in run_analyze(*arguments, path, "--overwrite", expected_status=1).stderr
        )
        assert path.read_bytes() == original_content


def test_existing_output_requires_overwrite(clip):
    Path("f.csv").write_text("older")
    assert "--overwrite" in run_analyze(clip, "--frames", "f.csv", expected_status=1).stderr
    assert Path("f.csv").read_text("utf-8") == "older"
    run_analyze(clip, "--frames", "f.csv", "--overwrite")
    assert len(read_csv_rows("f.csv")) == 25


@pytest.mark.parametrize("option", ["--spots=no/s.csv", "--report=no/r.html", "--maps=clip.mp4/m"])
def test_unwritable_output_fails_before_processing(clip, call_at_frame, option):
    processed = []
    call_at_frame(0, lambda: processed.append(True))
    assert "Cannot write" in run_analyze(clip, option, expected_status=1).stderr
    assert not processed


def test_sigint_writes_partial_files_and_keeps_existing_ones(clip, call_at_frame, send_signal):
    Path("s.csv").write_text("older")
    call_at_frame(9, send_signal)
    outputs = "--frames=f.csv", "--overlay=o.mp4", "--spots=s.csv", "--overwrite"
    result = run_analyze(clip, *outputs, expected_status=1)
    with open_source("o.mp4") as overlay:
        assert len(list(overlay)) == len(read_csv_rows("f.csv")) == 10
    assert Path("s.csv").read_text("utf-8") == "older"
    assert list_file_names() == ["clip.mp4", "f.csv", "o.mp4", "s.csv"]
    for line in ("Wrote f.csv in part", "Wrote o.mp4 in part", "Did not write s.csv"):
        assert line in result.stdout


@pytest.mark.parametrize("option", ["--overlay=o.mp4", "--spots=s.csv", "--report=r.html"])
@require_posix("a limit on file size")
def test_full_disk_leaves_no_corrupt_file(clip, call_at_frame, option):
    """A limit on file size makes a write fail as a full disk does."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    call_at_frame(0, lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2000, limits[1])))
    try:
        result = run_analyze(clip, option, expected_status=1)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    name = option.split("=")[1]
    assert f"Cannot write {name}" in result.stderr
    if f"Wrote {name} in part" in result.stdout:
        assert Path(name).read_text("utf-8").startswith("source,frame")
        assert all(None not in row.values() for row in read_csv_rows(name))
        Path(name).unlink()
    else:
        assert f"Did not write {name}" in result.stdout
    assert list_file_names() == ["clip.mp4"]


def test_stream_is_analysed_through_stall_and_drop_until_sigint(
    monkeypatch, caplog, call_at_frame, send_signal
):
    monkeypatch.setattr(base, "STALL_TIMEOUT_SECONDS", 0.3)
    monkeypatch.setattr(base, "RETRY_INTERVAL_SECONDS", 0.05)

    def inject_faults():
        try:
            for inject_fault, keyword in ((server.stall, "stalled"), (server.drop, "retrying")):
                caplog.clear()
                inject_fault()
                wait_until(lambda keyword=keyword: keyword in caplog.text)
                server.resume()
                wait_until(lambda: "has recovered" in caplog.text)
        finally:
            send_signal()

    with MjpegServer(make_scene_images(9, FRAME_SIZE), frame_rate=60) as server:
        call_at_frame(0, threading.Thread(target=inject_faults).start)
        url = server.url.replace("://", "://me:s3cret@")
        result = run_analyze(url, "--frames", "f.csv", "--report", "r.html")
    assert all(keyword in result.stderr for keyword in ("stalled", "retrying", "has recovered"))
    assert np.diff(np.array(read_csv_column("f.csv", "time"), float)).max() > 0.3
    assert "Wrote f.csv\n" in result.stdout
    assert "s3cret" not in result.output
    assert "s3cret" not in Path("f.csv").read_text("utf-8")
    assert "s3cret" not in Path("r.html").read_text("utf-8")


def test_dropped_stream_ends_at_end_time(call_at_frame):
    with MjpegServer(make_scene_images(9, FRAME_SIZE)) as server:
        call_at_frame(0, server.drop)
        assert "retrying" in run_analyze(server.url, "--end", 3).stderr


@require_posix("a pseudo-terminal")
def test_terminal_shows_progress_with_remaining_time(clip):
    master_fd, slave_fd = os.openpty()
    command = [sys.executable, "-m", "foveate_app", "analyze", clip, "--json"]
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "100"}
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=slave_fd, env=environment
    ) as process:
        terminal_output = b""
        while b"Analysing" not in terminal_output and process.poll() is None:
            terminal_output += os.read(master_fd, 65536)
        assert json.load(process.stdout)["frames"] == 25
    os.close(master_fd)
    os.close(slave_fd)
    assert b"left" in terminal_output


@pytest.fixture
def sighup_handler():
    """Install a SIGHUP handler, so that the signal is not ignored even under nohup."""
    previous_handler = signal.signal(
        signal.SIGHUP, lambda *_: pytest.fail("analyze did not handle SIGHUP")
    )
    yield
    signal.signal(signal.SIGHUP, previous_handler)


@require_posix("SIGHUP")
@pytest.mark.usefixtures("sighup_handler")
def test_sighup_keeps_written_rows(clip, call_at_frame, send_signal):
    call_at_frame(9, lambda: send_signal(signal.SIGHUP))
    run_analyze(clip, "--frames=f.csv", expected_status=1)
    assert len(read_csv_rows("f.csv")) == 10


@require_posix("SIGHUP")
@pytest.mark.usefixtures("sighup_handler")
def test_sighup_marks_stream_output_as_partial(call_at_frame, send_signal):
    Path("f.csv").write_text("older")
    with MjpegServer(make_scene_images(9, FRAME_SIZE), frame_rate=60) as server:
        call_at_frame(9, lambda: send_signal(signal.SIGHUP))
        result = run_analyze(server.url, "--frames=f.csv", "--overwrite", expected_status=1)
    assert "Wrote f.partial.csv in part" in result.stdout
    assert Path("f.csv").read_text("utf-8") == "older"
    assert int(read_csv_rows("f.partial.csv")[-1]["frame"]) >= 9


def test_every_does_not_change_motion(clip):
    run_analyze(clip, "--cues=intensity,motion", "--spots=all.csv")
    run_analyze(clip, "--cues=intensity,motion", "--spots=some.csv", "--every=10")
    assert read_csv_rows("some.csv") == [
        row for row in read_csv_rows("all.csv") if int(row["frame"]) % 10 == 0
    ]
