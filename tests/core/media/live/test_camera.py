"""Cameras with a fake `cv2.VideoCapture`, for cases that test_webcam.py cannot simulate."""

import re
import sys
import threading
import time
from pathlib import Path
from unittest.mock import Mock

import cv2
import pytest
from click.testing import CliRunner

from foveate import open_source
from foveate.errors import SourceError
from foveate.media import ArraySource, CameraInfo
from foveate.media.live import base, camera
from foveate_app.cli.program import program
from scripts.support.waiting import wait_until
from tests.support.synthetic_video import make_scene_image

BRIO = CameraInfo(2, "Logitech BRIO")
BUILT_IN = CameraInfo(0, "Built-in camera")


class FakeCameraSystem:
    """The connected cameras, and a factory of fake captures for them."""

    def __init__(self):
        self.cameras = [BUILT_IN, BRIO]
        self.busy_numbers = set()
        self.captures = []
        self.retrieve = lambda read_count: (True, make_scene_image(read_count))

    def open_capture(self, number, backend):
        self.captures.append(FakeCapture(self, number))
        return self.captures[-1]


class FakeCapture:
    """The methods of `cv2.VideoCapture` that `CameraSource` calls."""

    def __init__(self, camera_system, number):
        self.camera_system = camera_system
        self.number = number
        self.opening_thread = threading.current_thread()
        self.properties = []
        self.read_count = 0
        self.is_released = False

    def isOpened(self):
        is_connected = any(info.number == self.number for info in self.camera_system.cameras)
        return is_connected and self.number not in self.camera_system.busy_numbers

    def set(self, name, value):
        assert threading.current_thread() is self.opening_thread, "COM is not set up on this thread"
        self.properties.append((name, value))

    def grab(self):
        time.sleep(0.005)
        self.read_count += 1
        return self.isOpened()

    def retrieve(self):
        return self.camera_system.retrieve(self.read_count)

    def release(self):
        self.is_released = True


@pytest.fixture(autouse=True)
def camera_system(monkeypatch):
    camera_system = FakeCameraSystem()
    monkeypatch.setattr(cv2, "VideoCapture", camera_system.open_capture)
    monkeypatch.setattr(camera, "list_cameras", lambda: list(camera_system.cameras))
    monkeypatch.setattr(camera, "_NEEDS_PERMISSION_PROMPT", False)
    monkeypatch.setattr(camera, "_READ_RETRY_INTERVAL_SECONDS", 0.0)
    monkeypatch.setattr(base, "RETRY_INTERVAL_SECONDS", 0.02)
    yield camera_system
    wait_until(lambda: all(capture.is_released for capture in camera_system.captures))


def test_slow_reader_gets_newest_frame(camera_system):
    with open_source(0) as source:
        frames = iter(source)
        first = next(frames)
        wait_until(lambda: camera_system.captures[0].read_count > first.index + 10)
        newest = next(frames)
    assert newest.index >= first.index + 9
    assert newest.time - first.time == pytest.approx(newest.arrival_time - first.arrival_time)
    assert (source.live, source.frame_count, source.size) == (True, None, (96, 64))


def test_directshow_format_is_set_last_on_opening_thread(camera_system, monkeypatch):
    monkeypatch.setattr(camera, "_BACKEND", cv2.CAP_DSHOW)
    with open_source("camera:brio", size=(1280, 720), rate=60) as source:
        assert source.name == "Logitech BRIO"
    assert camera_system.captures[0].number == 2
    assert camera_system.captures[0].properties == [
        (cv2.CAP_PROP_FRAME_WIDTH, 1280),
        (cv2.CAP_PROP_FRAME_HEIGHT, 720),
        (cv2.CAP_PROP_FPS, 60),
        (cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG")),
    ]


def test_failed_directshow_retrieve_gives_no_frame(camera_system, monkeypatch):
    monkeypatch.setattr(camera, "_BACKEND", cv2.CAP_DSHOW)
    camera_system.retrieve = lambda read_count: (False, make_scene_image(read_count))
    with pytest.raises(SourceError, match=r"gives no frames\. Another program may have it"):
        open_source(0)


def test_grey_frames_are_converted_to_bgr(camera_system):
    camera_system.retrieve = lambda read_count: (True, make_scene_image()[..., 1].copy())
    with open_source(0) as source:
        assert (next(iter(source)).image == make_scene_image()[..., [1, 1, 1]]).all()


def test_connect_timeout_restarts_for_every_property(monkeypatch):
    clock = Mock(return_value=0.0)
    remaining_seconds = []

    def set_slowly(*_):
        clock.return_value += 600
        remaining_seconds.append(camera._source_by_number[0]._connect_deadline - clock())

    monkeypatch.setattr(camera.CameraSource, "_connect_timeout_seconds", 1000.0)
    monkeypatch.setattr(base, "time", Mock(perf_counter=clock))
    monkeypatch.setattr(FakeCapture, "set", set_slowly)
    open_source(0, size=(1280, 720), rate=60).close()
    assert remaining_seconds == [400] * 4


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("5", r"no camera 5: the cameras are 0 \(Built-in camera\), 2"),
        (200, "no camera 200"),
        ("camera:nikon", "no camera 'nikon'"),
        ("camera:i", "Several cameras match"),
        ("2", "Logitech BRIO is busy"),
    ],
)
def test_absent_or_busy_camera_error_names_cause(camera_system, spec, message):
    camera_system.busy_numbers.add(2)
    with pytest.raises(SourceError, match=message):
        open_source(spec)


def test_unplugged_camera_is_reopened_under_new_number(camera_system):
    with open_source(2) as source:
        statuses = []
        source.on_status = statuses.append
        camera_system.cameras = [BUILT_IN]
        wait_until(lambda: statuses)
        camera_system.cameras = [BUILT_IN, CameraInfo(2, "Bedroom"), CameraInfo(4, BRIO.name)]
        wait_until(lambda: source.status is None)
    assert (statuses[0], statuses[-1]) == ("Logitech BRIO is unplugged; retrying", None)
    assert [capture.number for capture in camera_system.captures] == [2, 4]


def test_same_model_camera_with_reused_number_is_not_opened(camera_system, monkeypatch):
    camera_system.cameras = [CameraInfo(0, BRIO.name), CameraInfo(1, BRIO.name)]
    with open_source(0) as source:
        camera_system.cameras = camera_system.cameras[:1]
        camera_system.busy_numbers = {0}
        wait_until(lambda: source.status)
        camera_system.busy_numbers = set()
        list_cameras = Mock(return_value=camera_system.cameras)
        monkeypatch.setattr(camera, "list_cameras", list_cameras)
        wait_until(lambda: list_cameras.call_count > 3)
        assert source.status == "Logitech BRIO is unplugged; retrying"
    assert len(camera_system.captures) == 1


def test_close_unblocks_waiting_reader(camera_system):
    source = open_source(0)
    camera_system.cameras = []
    reader = threading.Thread(target=lambda: list(source))
    reader.start()
    wait_until(lambda: source.status)
    source.close()
    reader.join(10)
    assert not reader.is_alive()


def test_live_source_cannot_seek():
    with open_source(0) as source, pytest.raises(SourceError, match="live"):
        source.frame_at(0)


@pytest.mark.parametrize("method", ["frames", "between"])
@pytest.mark.parametrize(
    "open_test_source", [lambda: open_source(0), lambda: ArraySource([make_scene_image()])]
)
def test_zero_frame_step_is_rejected(open_test_source, method):
    with open_test_source() as source, pytest.raises(SourceError, match="every must be 1 or more"):
        next(getattr(source, method)(every=0))


def test_macos_analyze_first_opens_only_requested_camera_on_main_thread(camera_system, monkeypatch):
    monkeypatch.setattr(camera, "_NEEDS_PERMISSION_PROMPT", True)
    result = CliRunner().invoke(program, ["analyze", "camera:brio", "camera:nikon", "--end=0.2"])
    assert "no camera 'nikon'" in result.stderr
    assert [capture.number for capture in camera_system.captures] == [2, 2]
    assert camera_system.captures[0].opening_thread is threading.main_thread()


def test_documented_picamera2_example_prints_spots(monkeypatch, capsys):
    documentation = (Path(__file__).parents[4] / "docs/cameras.md").read_text("utf-8")
    picamera2 = Mock()
    picamera2.Picamera2().capture_array.side_effect = [
        make_scene_image(size=(1280, 720)),
        KeyboardInterrupt,
    ]
    monkeypatch.setitem(sys.modules, "picamera2", picamera2)
    with pytest.raises(KeyboardInterrupt):
        exec(re.search(r"```py\n(.*?)```", documentation, re.S)[1], {})
    assert "Spot(" in capsys.readouterr().out
