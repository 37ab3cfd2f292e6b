"""Tests of race conditions: work for one source is in progress when the next source opens."""

import threading

from PyQt5.QtCore import Qt
from PyQt5.QtTest import QTest

from foveate_app.player.inference.worker import ModelWorker
from foveate_app.player.playback.frame_reader import FrameReader, LiveFrameReader
from foveate_app.player.playback.source_factory import SourceFactory
from scripts.support import waiting
from scripts.support.mjpeg_server import MjpegServer
from scripts.support.window_driver import DEFAULT_TIMEOUT_SECONDS, wait_until, wait_until_idle
from tests.app.window.helpers import count_threads, read_top_spot_rows
from tests.support.synthetic_video import write_image_sequence, write_video


def test_late_frame_of_previous_source_does_not_replace_current_frame(
    open_window, clip_path, monkeypatch
):
    original_submit_frame = ModelWorker.submit_frame
    is_blocked = threading.Event()
    may_submit = threading.Event()

    def submit_frame_150_late(model_worker, packet):
        if packet.frame.index == 150:
            is_blocked.set()
            may_submit.wait()
        original_submit_frame(model_worker, packet)

    monkeypatch.setattr(ModelWorker, "submit_frame", submit_frame_150_late)
    user = open_window(clip_path)
    user.player.playback.seek_frame(150)
    wait_until(is_blocked.is_set)
    user.trigger_command("Red among green")
    wait_until_idle(user.window)
    may_submit.set()
    wait_until(lambda: count_threads("foveate reader") == 1)
    user.press_keys("N")
    assert user.rendered_frame.result.settings.normalization == "instantaneous"


def test_stream_closed_before_first_frame_reports_no_error(user, disc_images, monkeypatch):
    original_run = LiveFrameReader.run
    error_messages = []

    def run_after_source_closes(reader, *arguments):
        # This is the reader's thread, so it must not run the Qt event loop.
        waiting.wait_until(lambda: reader.source.closed, DEFAULT_TIMEOUT_SECONDS)
        original_run(reader, *arguments)

    monkeypatch.setattr(LiveFrameReader, "run", run_after_source_closes)
    user.player.threads.error_reported.connect(error_messages.append)
    with MjpegServer(disc_images[:1]) as server:
        user.window.open_commands.open_location(server.url)
        wait_until(lambda: user.player.sources.is_live)
        user.trigger_command("demo")
        wait_until_idle(user.window)
        wait_until(lambda: count_threads("foveate reader") == 1)
    wait_until_idle(user.window)
    assert error_messages == []


def test_export_keeps_source_and_ignored_areas_if_source_changes_during_dialog(
    user, disc_images, tmp_path
):
    (image_path,) = write_image_sequence(tmp_path, disc_images[:1])
    user.press_keys("X")
    user.drag_pixels((2, 20), (200, 100))
    with user.expect_dialogs(user.make_delayed_response(image_path, tmp_path / "spots.csv")):
        user.trigger_command("export spots")
    wait_until_idle(user.window)
    assert user.player.sources.frame_reader.source.paths == (image_path,)
    rows = read_top_spot_rows(tmp_path / "spots.csv")
    assert len(rows) == 200
    assert min(float(row["y"]) for row in rows) > 100


def test_recording_does_not_start_if_stream_changes_during_dialog(
    open_window, disc_images, tmp_path
):
    with (
        MjpegServer(disc_images[:1]) as first_server,
        MjpegServer(disc_images[:1]) as second_server,
    ):
        user = open_window(first_server.url)
        path_response = user.make_delayed_response(second_server.url, tmp_path / "recording.mp4")
        with user.expect_dialogs("Video", path_response):
            user.trigger_command("record")
        wait_until_idle(user.window)
        assert user.player.recording.recorder is None


def test_closing_comparison_does_not_cancel_pending_source(
    user, disc_images, tmp_path, monkeypatch
):
    second_path = write_video(tmp_path / "b.mp4", disc_images[:5])
    user.player.comparison.open_comparison_source(SourceFactory.from_spec(str(second_path)))
    assert len(user.rendered_frame.panes) == 2
    original_from_factory = FrameReader.from_factory
    may_open = threading.Event()

    def open_reader_when_allowed(source_factory):
        may_open.wait()
        return original_from_factory(source_factory)

    monkeypatch.setattr(FrameReader, "from_factory", open_reader_when_allowed)
    user.trigger_command("Red among green")
    user.press_keys("C")
    may_open.set()
    assert len(user.rendered_frame.panes) == 1
    assert user.player.sources.frame_reader.title == "Red among green"


def test_source_switch_cancels_drag_in_progress(user):
    user.press_keys("T")
    point = user.to_widget_point(70, 20)
    QTest.mousePress(user.window.video, Qt.LeftButton, pos=point)
    user.trigger_command("demo")
    wait_until_idle(user.window)
    QTest.mouseRelease(user.window.video, Qt.LeftButton, pos=point)
    wait_until_idle(user.window)
    assert user.teaching.mark_count == 0
