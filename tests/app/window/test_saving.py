"""Tests of the window's outputs: snapshots, tables, reports, overlay videos and recordings."""

import shlex
import threading
import time
from dataclasses import replace

import numpy as np
import pytest
from PyQt5.QtWidgets import QLabel

from foveate import Attention, open_source
from foveate.media import read_image
from foveate.statistics import Region
from scripts.support.mjpeg_server import MjpegServer
from scripts.support.window_driver import wait_until, wait_until_idle
from tests.app.window.helpers import count_threads, read_top_spot_rows
from tests.support.synthetic_video import compute_mean_absolute_error, write_image_sequence


@pytest.fixture
def halfway_reached(monkeypatch):
    """Delay each frame from index 100 on by 0.2 s. Return an event that the first of them sets."""
    original_process = Attention.process
    event = threading.Event()

    def process_second_half_slowly(attention, frame):
        if frame.index >= 100:
            event.set()
            time.sleep(0.2)
        return original_process(attention, frame)

    monkeypatch.setattr(Attention, "process", process_second_half_slowly)
    return event


def test_snapshot_saves_current_view_at_frame_size(user, tmp_path):
    user.press_keys("V", "M")
    rendered_frame = user.rendered_frame
    with user.expect_dialogs(tmp_path / "still"):
        user.press_keys("S")
    wait_until_idle(user.window)
    expected_image = rendered_frame.result.draw(
        rendered_frame.frame.image, "heat", mirror=True, steady=False
    )
    assert compute_mean_absolute_error(read_image(tmp_path / "still.png"), expected_image) < 1


def test_snapshot_refuses_to_overwrite_source(open_window, tmp_path, disc_images, monkeypatch):
    (path,) = write_image_sequence(tmp_path, disc_images[:1])
    original_bytes = path.read_bytes()
    user = open_window(path)
    monkeypatch.setattr(user.window.dialogs, "ask_save_path", lambda *_: path)
    user.press_keys("S")
    assert "also an input" in user.error_message
    assert path.read_bytes() == original_bytes


@pytest.mark.parametrize(
    ("range_button", "expected_indices"), [("Loop", range(10, 21)), ("Whole", range(200))]
)
def test_spots_export_covers_selected_range_with_current_settings(
    user, tmp_path, clip_path, range_button, expected_indices
):
    user.press_keys("N")
    user.player.playback.set_loop_range(10, 20)
    with user.expect_dialogs(range_button, tmp_path / "spots.csv"):
        user.trigger_command("export spots")
    wait_until_idle(user.window)
    rows = read_top_spot_rows(tmp_path / "spots.csv")
    assert [int(row["frame"]) for row in rows] == list(expected_indices)
    with open_source(clip_path) as source:
        last_frame = source.frame_at(expected_indices[-1])
        expected_spot = Attention(normalization="instantaneous").look(last_frame).spots[0]
    assert float(rows[-1]["saliency"]) == pytest.approx(expected_spot.saliency, rel=1e-3)


def test_dragged_region_appears_in_cli_options_and_report(user, tmp_path):
    user.click_button("region")
    user.drag_pixels((40, 30), (110, 90))
    (region,) = user.rendered_frame.render_options.regions
    profile_option, option, value = shlex.split(user.window.panels.regions.cli_options_label.text())
    assert profile_option == "--profile=classic"
    assert option == "--region"
    assert Region.from_string(value) == replace(region, source=None)
    with user.expect_dialogs(tmp_path / "report"):
        user.click_button("export report")
    wait_until_idle(user.window)
    assert region.name in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_overlay_export_uses_current_view(user, tmp_path):
    user.trigger_command("view saliency")
    user.player.playback.set_loop_range(10, 19)
    with user.expect_dialogs("Loop", tmp_path / "map.mp4"):
        user.trigger_command("export overlay")
    rendered_frame = user.rendered_frame
    expected_image = rendered_frame.result.draw(rendered_frame.frame.image, "saliency")
    with open_source(tmp_path / "map.mp4") as video:
        assert video.frame_count == 10
        assert compute_mean_absolute_error(video.frame_at(0).image, expected_image) < 5


@pytest.mark.parametrize("stop_method", ["cancel", "close"])
def test_interrupted_export_leaves_no_file(user, tmp_path, halfway_reached, stop_method):
    status_bar = user.window.status_bar
    with user.expect_dialogs(tmp_path / "overlay.mp4"):
        user.trigger_command("export overlay")
    wait_until(lambda: halfway_reached.is_set() and status_bar.progress_bar.value() >= 50)
    if stop_method == "cancel":
        status_bar.cancel_button.click()
        wait_until_idle(user.window)
    else:
        user.press_keys("Ctrl+Q")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("content_button", "expects_overlay", "stop_method"),
    [("With", True, "button"), ("Video", False, "close"), ("Video", False, "switch")],
)
def test_recording_is_shown_in_title_and_has_real_duration_and_selected_content(
    open_window, disc_images, tmp_path, content_button, expects_overlay, stop_method
):
    path = tmp_path / "recording.mp4"
    with MjpegServer(disc_images[:1], frame_rate=10) as server:
        user = open_window(server.url)
        assert user.player.recording.recorder is None
        with user.expect_dialogs(content_button, path):
            user.click_button("record")
        recorder = user.player.recording.recorder
        assert user.window.windowTitle().startswith("● Recording")
        wait_until(lambda: recorder.duration_seconds > 0.6)
        if stop_method == "button":
            user.click_button("record")
        elif stop_method == "close":
            user.window.close()
        else:
            user.trigger_command("demo")
        wait_until(lambda: count_threads("foveate recorder") == 0)
        if stop_method != "close":
            assert "Recording" not in user.window.windowTitle()
    with open_source(path) as video:
        assert video.times[-1] == pytest.approx(recorder.duration_seconds, abs=0.002)
        difference = np.abs(video.frame_at(1).image.astype(int) - disc_images[0])
    has_overlay = (difference > 80).sum() > 300
    assert has_overlay == expects_overlay


def test_spots_export_opens_no_dialog_for_live_stream(open_window, disc_images):
    with MjpegServer(disc_images[:1]) as server:
        user = open_window(server.url)
        wait_until_idle(user.window)
        with user.expect_dialogs():
            user.window.action_registry["export spots"].trigger()


def test_record_shortcut_on_file_reports_that_it_needs_live_source(user):
    with user.expect_dialogs():
        user.press_keys("Ctrl+R")
    assert "camera or a stream" in user.window.status_bar.currentMessage()
    assert not user.window.action_registry["record"].isChecked()


def test_regions_panel_states_that_report_can_cover_loop_range(user):
    labels = user.window.panels.regions.findChildren(QLabel)
    assert any("the loop range or the whole file" in label.text() for label in labels)
