"""Tests of opening sources: files, directories, drops, network streams and cameras."""

import shutil
import threading
import time

import cv2
import numpy as np
import pytest
from PyQt5.QtCore import Qt
from PyQt5.QtWidgets import QLabel

from foveate import Attention, media
from foveate.media.live import base, camera
from foveate.stimuli import GALLERY
from foveate_app.player.playback.source_factory import SourceFactory
from foveate_app.window.preferences import Preferences
from scripts.support.mjpeg_server import MjpegServer
from scripts.support.window_driver import run_event_loop, wait_until, wait_until_idle
from tests.app.window.helpers import drop_files, get_displayed_index, record_rendered_frames
from tests.support.markers import require_posix
from tests.support.synthetic_video import write_image_sequence


class FakeCameras:
    """Two cameras that replace the system's. Each allows one open capture at a time.

    Attributes:
        images: Every capture returns the first of these.
        opened_indices: The camera index of each attempt to open one, in order.
        busy_indices: The indices of the cameras that are in use.
        properties: The values that any capture was given, by OpenCV property id.
        may_open: Opening a camera blocks while this event is clear.
    """

    def __init__(self, images):
        self.images = images
        self.opened_indices = []
        self.busy_indices = set()
        self.properties = {}
        self.may_open = threading.Event()
        self.may_open.set()

    def list_cameras(self):
        return [media.CameraInfo(0, "Lid"), media.CameraInfo(2, "Desk <cam>")]

    def open_capture(self, camera_index, backend):
        self.opened_indices.append(camera_index)
        self.may_open.wait()
        return FakeCapture(self, camera_index)


class FakeCapture:
    """The subset of `cv2.VideoCapture` that the camera source calls."""

    def __init__(self, cameras, camera_index):
        self.cameras = cameras
        self.camera_index = camera_index
        self.has_acquired_camera = camera_index not in cameras.busy_indices
        cameras.busy_indices.add(camera_index)

    def isOpened(self):
        return self.has_acquired_camera

    def set(self, property_id, value):
        self.cameras.properties[property_id] = value

    def grab(self):
        time.sleep(0.02)
        return True

    def retrieve(self):
        return True, self.cameras.images[0]

    def release(self):
        if self.has_acquired_camera:
            self.cameras.busy_indices.remove(self.camera_index)


@pytest.fixture
def cameras(monkeypatch, disc_images):
    cameras = FakeCameras(disc_images)
    monkeypatch.setattr(cv2, "VideoCapture", cameras.open_capture)
    monkeypatch.setattr(camera, "list_cameras", cameras.list_cameras)
    monkeypatch.setattr(media, "list_cameras", cameras.list_cameras)
    return cameras


def list_recent_actions(user):
    """Return the recent sources' menu actions, without the final separator and clear action."""
    menu = user.window.open_commands.recent_menu
    menu.aboutToShow.emit()
    return menu.actions()[:-2]


def test_demo_clip_opens_with_six_spots(open_window):
    user = open_window(SourceFactory.from_demo_clip())
    assert len(user.rendered_frame.result.spots) == 6


def test_file_and_directory_open_through_dialogs(user, tmp_path, disc_images):
    first_path = write_image_sequence(tmp_path / "frames", disc_images[:5])[0]
    with user.expect_dialogs(first_path):
        user.press_keys("Ctrl+O")
    assert np.array_equal(user.rendered_frame.frame.image, disc_images[0])
    with user.expect_dialogs(first_path.parent):
        user.trigger_command("open directory")
    wait_until_idle(user.window)
    assert np.array_equal(user.pause_at(4).frame.image, disc_images[4])


def test_dropped_profile_is_loaded(user, tmp_path):
    Attention(top=2).save_profile(tmp_path / "two.json")
    drop_files(user, tmp_path / "two.json")
    wait_until(lambda: user.rendered_frame.result.settings.top == 2)
    assert user.rendered_frame.frame.index == 10


def test_compilation_shows_message_and_playback_starts_at_frame_0(
    open_window, clip_path, monkeypatch
):
    compilation_finished = threading.Event()
    monkeypatch.setattr(Attention, "prepare", lambda *_: compilation_finished.wait())
    user = open_window(None)
    rendered_frames = record_rendered_frames(user)
    user.window.open_commands.open_location(clip_path)
    wait_until(lambda: user.player.sources.frame_reader)
    user.press_keys("N")
    run_event_loop(0.2)
    message = user.window.video.message
    compilation_finished.set()
    assert "compiles" in message
    assert user.rendered_frame.result.settings.normalization == "instantaneous"
    assert rendered_frames[0].frame.index == 0


def test_dropped_file_opens_and_recent_menu_reopens_previous_source(
    user, tmp_path, disc_images, clip_path
):
    (image_path,) = write_image_sequence(tmp_path, disc_images[:1], "é & ü {}.png")
    drop_files(user, image_path)
    wait_until_idle(user.window)
    assert user.window.windowTitle() == "é & ü 0.png - foveate"
    image_action, clip_action = list_recent_actions(user)
    assert image_action.text().endswith("é && ü 0.png")
    clip_action.trigger()
    wait_until_idle(user.window)
    assert user.player.sources.frame_reader.source.paths == (clip_path,)


def test_every_gallery_stimulus_opens_from_menu(user):
    for title in GALLERY:
        user.trigger_command(title)
        assert user.rendered_frame.result.spots
        assert user.window.windowTitle().startswith(title)
        # An export opens the source again, and must get an identical image.
        reopened_source = user.player.sources.frame_reader.source_factory.open()
        assert np.array_equal(reopened_source.frame_at(0).image, user.rendered_frame.frame.image)


@require_posix("< in a file's name")
def test_invalid_file_shows_plain_text_error_and_keeps_current_source(user, tmp_path):
    invalid_path = tmp_path / "<h1>notes.mp4"
    invalid_path.write_text("not a video")
    user.window.open_commands.open_location(invalid_path)
    assert "<h1>notes.mp4" in user.error_message
    assert user.window.banner.message_label.textFormat() == Qt.PlainText
    assert user.rendered_frame.frame.index == 10
    user.window.banner.dismiss_button.click()
    assert not user.window.banner.isVisible()


@require_posix("< in a file's name")
def test_labels_show_file_name_as_plain_text(user, tmp_path, clip_path):
    user.window.open_commands.open_location(shutil.copy(clip_path, tmp_path / "<i>x.mp4"))
    labels = [label for label in user.window.findChildren(QLabel) if "<i>x" in label.text()]
    assert labels
    assert all(label.textFormat() == Qt.PlainText for label in labels)


def test_rapid_source_switches_end_on_last_source(user, clip_path):
    for title in GALLERY:
        user.window.open_commands.open_location(clip_path)
        user.trigger_command(title)
    assert user.rendered_frame.statistics is user.player.sources.frame_reader.statistics
    assert user.player.sources.frame_reader.source.name == title


def test_url_password_is_neither_displayed_nor_saved(open_window, disc_images, tmp_path):
    preferences_path = tmp_path / "window.ini"
    user = open_window(None, preferences=Preferences(preferences_path))
    with MjpegServer(disc_images[:3]) as server:
        with user.expect_dialogs(server.url.replace("://", "://ann:hunter2@")):
            user.press_keys("Ctrl+U")
        texts_while_opening = [user.window.status_bar.hint_label.text(), user.window.video.message]
        wait_until_idle(user.window)
        texts_with_url = [user.window.windowTitle()]
        texts_with_url += [action.text() for action in list_recent_actions(user)]
        server.drop()
        texts_with_url.append(user.error_message)
        user.window.force_close()
    texts_with_url.append(preferences_path.read_text())
    assert all("127.0.0.1" in text for text in texts_with_url)
    assert "hunter2" not in "".join(texts_while_opening + texts_with_url)


@pytest.mark.parametrize(
    ("failure_method", "expected_text"), [("stall", "stalled"), ("drop", "retrying")]
)
def test_failing_stream_shows_warning_and_recovers(
    open_window, disc_images, monkeypatch, failure_method, expected_text
):
    monkeypatch.setattr(base, "STALL_TIMEOUT_SECONDS", 0.3)
    with MjpegServer(disc_images[:3]) as server:
        user = open_window(server.url)
        getattr(server, failure_method)()
        wait_until(lambda: expected_text in user.error_message)
        user.press_keys("N")
        last_index = user.rendered_frame.frame.index
        server.resume()
        wait_until(lambda: get_displayed_index(user) > last_index + 2)
        wait_until(lambda: not user.window.banner.isVisible())


def test_camera_opens_only_on_request_and_is_released_on_switch(cameras, user):
    assert cameras.opened_indices == []
    user.click_button("camera")
    wait_until(lambda: user.player.sources.is_live)
    assert user.rendered_frame.result.spots
    assert cameras.opened_indices == [0]
    user.trigger_command("demo")
    wait_until(lambda: not cameras.busy_indices)


def test_camera_dialog_applies_name_size_frame_rate_and_mirror(cameras, user):
    def fill_in_dialog(dialog):
        dialog.camera_combo_box.setCurrentText("Desk <cam>")
        dialog.size_combo_box.setCurrentText("1280 x 720")
        dialog.rate_combo_box.setCurrentText("60 frames a second")
        dialog.mirror_check_box.click()
        dialog.accept()

    # In the second iteration, the window itself is using the camera.
    for expected_mirror in (True, False):
        with user.expect_dialogs(fill_in_dialog):
            user.trigger_command("choose camera")
        assert user.rendered_frame.render_options.mirror == expected_mirror
    assert cameras.opened_indices == [2, 2]
    assert cameras.properties[cv2.CAP_PROP_FRAME_WIDTH] == 1280
    assert cameras.properties[cv2.CAP_PROP_FPS] == 60


def test_camera_opened_by_name_requests_access_and_can_be_reopened(cameras, user, monkeypatch):
    access_requests = []
    monkeypatch.setattr(
        "foveate_app.player.playback.source_manager._request_camera_access_once",
        access_requests.append,
    )
    for _ in range(2):
        user.window.open_commands.open_location("camera:desk")
        wait_until_idle(user.window)
    assert access_requests == ["camera:desk"] * 2
    assert cameras.opened_indices == [2, 2]
    assert not user.window.banner.isVisible()


def test_directory_named_0_opens_instead_of_camera(
    cameras, user, disc_images, tmp_path, monkeypatch
):
    write_image_sequence(tmp_path / "0", disc_images[:5])
    monkeypatch.chdir(tmp_path)
    user.window.open_commands.open_location("0")
    wait_until_idle(user.window)
    assert user.player.sources.frame_reader.source.frame_count == 5
    assert cameras.opened_indices == []


def test_busy_camera_does_not_block_window_and_is_named_in_error(cameras, user):
    cameras.busy_indices.add(0)
    cameras.may_open.clear()
    user.click_button("camera")
    wait_until(lambda: cameras.opened_indices)
    user.press_keys(".")
    wait_until(lambda: get_displayed_index(user) == 11)
    cameras.may_open.set()
    assert user.error_message.startswith("Lid is busy")


def test_camera_warning_lasts_while_frames_are_black(cameras, user, disc_images, monkeypatch):
    monkeypatch.setattr(camera, "_BLACK_SECONDS", 0.1)
    cameras.images = [np.zeros_like(disc_images[0])]
    user.click_button("camera")
    assert "Lid gives only black frames" in user.error_message
    cameras.images = disc_images
    wait_until(lambda: not user.window.banner.isVisible())


def test_unexpected_error_while_opening_keeps_current_source(user):
    def fail_to_open():
        raise RuntimeError("driver fault")

    sources = user.player.sources
    reader = sources.frame_reader
    messages = []
    user.player.threads.error_reported.connect(messages.append)
    sources.open_source(SourceFactory("broken.mp4", fail_to_open))
    wait_until(lambda: sources.pending_factory is None, 10)
    assert sources.frame_reader is reader
    assert messages == ["Cannot open broken.mp4: RuntimeError('driver fault')"]
