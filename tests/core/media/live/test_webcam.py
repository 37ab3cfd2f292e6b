"""Cameras through the real OpenCV and its V4L2 backend, with a simulated device.

The device library must be preloaded, so `test_device_tests_pass_in_subprocess` runs the class
`TestWithDevice` in a new process.
"""

import json
import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import cv2
import numpy as np
import pytest

from foveate import open_source
from foveate.errors import SourceError
from foveate.media import CameraInfo, list_cameras
from foveate.media.live import base, camera
from scripts.support.waiting import wait_until
from tests import webcam
from tests.support.synthetic_video import compute_mean_absolute_error, make_scene_image
from tests.webcam import Webcam

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs V4L2 and LD_PRELOAD")

HD = (1280, 720)


@pytest.fixture
def device_environment(tmp_path):
    """The environment of a process that sees only the simulated cameras in `tmp_path`."""
    return os.environ | webcam.prepare_device_environment(
        webcam.build_device_library(tmp_path), tmp_path
    )


@pytest.fixture
def run_python(device_environment):
    def run_command(*arguments):
        command = [sys.executable, *arguments]
        return subprocess.run(
            command, env=device_environment, capture_output=True, text=True, timeout=300
        )

    return run_command


def test_device_tests_pass_in_subprocess(run_python):
    result = run_python("-m", "pytest", f"{__file__}::TestWithDevice")
    assert result.returncode == 0, result.stdout + result.stderr


def test_analyze_reads_camera_by_name(run_python, device_environment, tmp_path):
    device = Webcam(3, directory=tmp_path)
    assert run_python("-m", "foveate_app", "cameras").stdout == "3  Desk camera\n"
    table_path = tmp_path / "frames.csv"
    arguments = ["analyze", "camera:desk", "--size=1280x720", f"--frames={table_path}", "--json"]
    command = [sys.executable, "-m", "foveate_app", *arguments]
    with subprocess.Popen(command, env=device_environment, stdout=subprocess.PIPE) as process:
        try:
            wait_until(lambda: table_path.exists() or process.poll() is not None, 300)
        finally:
            process.terminate()
        assert json.load(process.stdout)["frames"] > 0
    assert (process.returncode, device.streamed_modes) == (0, ["MJPG 1280x720 30"])


# The finalizer prolongs the interpreter's exit, so that a capture thread would return during it.
EXIT_SCRIPT = """
import time
from foveate import open_source
from foveate.media.live import camera
from tests.webcam import Webcam

class SlowFinalizer:
    def __del__(self, sleep=time.sleep):
        sleep(1.5)

slow_finalizer = SlowFinalizer()
device = Webcam()
device.inject_fault("slow_stop")
source = open_source(0)
"""


@pytest.mark.parametrize(
    "final_statement", ["", "source.close()", "camera._RELEASE_TIMEOUT_SECONDS = 0; source.close()"]
)
def test_interpreter_exits_cleanly_while_camera_stops(run_python, final_statement):
    result = run_python("-c", EXIT_SCRIPT + final_statement)
    assert (result.returncode, result.stderr) == (0, "")


def read_newer_frame(source, index_step=2):
    frames = iter(source)
    return next(source.frames(start=next(frames).index + index_step))


class TestWithDevice:
    __test__ = "WEBCAMS" in os.environ

    @pytest.fixture(autouse=True)
    def remove_cameras_afterwards(self, monkeypatch):
        monkeypatch.setattr(base, "RETRY_INTERVAL_SECONDS", 0.05)
        yield
        directory = Path(os.environ["WEBCAMS"])
        for node in directory.glob("dev/*"):
            node.unlink()
        wait_until(
            lambda: all(thread.name != "foveate-capture" for thread in threading.enumerate())
        )
        for state_directory in directory.glob("video*"):
            shutil.rmtree(state_directory)

    def test_listing_does_not_start_cameras(self):
        devices = [Webcam(2, "Lid"), Webcam(0)]
        assert list_cameras() == [CameraInfo(0, "Desk camera"), CameraInfo(2, "Lid")]
        assert [device.streamed_modes for device in devices] == [[], []]

    @pytest.mark.parametrize(
        ("size", "rate", "mode"),
        [
            (None, None, "YUYV 640x480 30"),
            (HD, None, "MJPG 1280x720 30"),
            (HD, 30, "MJPG 1280x720 30"),
            ((1920, 1080), None, "MJPG 1920x1080 30"),
            ((1920, 1080), 30, "MJPG 1920x1080 30"),
            ((1920, 1080), 15, "MJPG 1920x1080 15"),
            ((1200, 700), 60, "MJPG 1280x720 30"),
            (None, 15, "MJPG 640x480 15"),
        ],
    )
    def test_nearest_mode_is_streamed(self, size, rate, mode):
        device = Webcam()
        with open_source(0, size=size, rate=rate) as source:
            frame = read_newer_frame(source)
        assert device.streamed_modes == [mode]
        assert "{}x{}".format(*frame.size) in mode
        expected = cv2.resize(make_scene_image(), frame.size)
        assert compute_mean_absolute_error(frame.image, expected) < 2

    def test_camera_without_mjpeg_streams_uncompressed_mode(self):
        device = Webcam(modes=webcam.UNCOMPRESSED_MODES)
        with open_source(0, size=HD, rate=30) as source:
            assert source.size == HD
        assert device.streamed_modes == ["YUYV 1280x720 10"]

    def test_empty_frames_are_skipped(self):
        device = Webcam()
        statuses = []
        with open_source(0, size=HD) as source:
            source.on_status = statuses.append
            for _ in range(6):  # More than the buffer count, to detect leaked buffers.
                device.inject_fault("empty_frame")
                wait_until(lambda: not device.has_fault("empty_frame"))
                assert read_newer_frame(source).size == HD
        assert (statuses, len(device.streamed_modes)) == ([], 1)

    def test_slowly_stopping_camera_is_released_after_close(self):
        Webcam().inject_fault("slow_stop")
        open_source(0).close()
        assert cv2.VideoCapture(0, cv2.CAP_V4L2).isOpened()

    def test_opening_waits_while_another_thread_closes(self):
        Webcam().inject_fault("slow_stop")
        first = open_source(0)
        threading.Thread(target=first.close).start()
        wait_until(lambda: first.closed)
        with open_source(0, size=HD) as second:
            assert second.size == HD

    def test_camera_in_use_is_reported_as_busy(self):
        Webcam()
        with open_source(0) as first:
            with pytest.raises(SourceError, match="Desk camera is busy"):
                open_source(0)
            assert read_newer_frame(first)

    def test_unplugged_camera_is_reopened_in_same_mode(self):
        device = Webcam()
        statuses = []
        with open_source(0, size=HD) as source:
            source.on_status = statuses.append
            device.unplug()
            wait_until(lambda: statuses)
            other_device = Webcam(0, "Bedroom")
            replugged_device = Webcam(2)
            wait_until(lambda: source.status is None)
            assert read_newer_frame(source).size == HD
        assert statuses == ["Desk camera is unplugged; retrying", None]
        assert other_device.streamed_modes == []
        assert replugged_device.streamed_modes == ["MJPG 1280x720 30"]

    def test_camera_that_cannot_stream_is_not_reported_as_busy(self):
        Webcam(name="unicam").inject_fault("start_fails")
        with pytest.raises(SourceError, match=r"unicam opens, but gives no frames.*Picamera2"):
            open_source(0)

    def test_blocked_read_is_reported_before_it_returns(self, monkeypatch):
        monkeypatch.setattr(camera.CameraSource, "_connect_timeout_seconds", 3.0)
        Webcam().stop_frames()
        with pytest.raises(SourceError, match="opens, but gives no frames"):
            open_source(0)
        assert any(thread.name == "foveate-capture" for thread in threading.enumerate())

    def test_camera_without_new_frames_is_reported_as_stalled(self, monkeypatch):
        monkeypatch.setattr(base, "STALL_TIMEOUT_SECONDS", 0.3)
        device = Webcam()
        with open_source(0) as source:
            threading.Thread(target=list, args=(source,)).start()
            device.stop_frames()
            wait_until(lambda: source.status == "Desk camera has stalled; waiting")
            device.set_image(make_scene_image())
            wait_until(lambda: source.status is None)

    def test_black_frames_set_status_and_dark_scene_clears_it(self, monkeypatch):
        monkeypatch.setattr(camera, "_BLACK_SECONDS", 0.1)
        device = Webcam()
        device.set_image(np.random.default_rng(0).integers(0, 8, (48, 64, 3), np.uint8))
        with open_source(0) as source:
            wait_until(lambda: "only black frames" in (source.status or ""))
            assert read_newer_frame(source)
            device.set_image(
                cv2.circle(np.zeros((480, 640, 3), np.uint8), (48, 48), 3, (0, 0, 200), -1)
            )
            wait_until(lambda: source.status is None)
            read_newer_frame(source, 10)
            assert source.status is None
