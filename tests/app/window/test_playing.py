"""Tests of playback: pausing, stepping, seeking, looping, the timeline and the plots."""

import threading
from unittest.mock import Mock

import numpy as np
import pytest
from PyQt5.QtCore import QPoint, Qt, QTimer
from PyQt5.QtTest import QTest

from foveate import Attention, open_source
from foveate.media import ArraySource
from foveate_app.player.background.throttle import Throttle
from foveate_app.player.playback.source_factory import SourceFactory
from foveate_app.window.bars.timeline import fraction_to_x
from scripts.support.window_driver import is_settled, run_event_loop, wait_until, wait_until_idle
from tests.app.window.helpers import get_displayed_index, record_rendered_frames
from tests.support.synthetic_video import truncate_file, write_video

# How long a paused window is observed: three periods of the slowest timer, the frame rate's.
IDLE_OBSERVATION_SECONDS = 3


def get_timeline_point(user, fraction):
    """Return the point of the timeline widget at `fraction` (0 to 1) of the source's length."""
    return QPoint(round(fraction_to_x(user.window.transport.timeline, fraction)), 10)


def wait_for_deferred_updates(user):
    """Wait until the throttled calls, panel tasks and repaints for the current frame have run."""
    window = user.window
    throttles = [*window.findChildren(Throttle), user.player.analyser.findChild(Throttle)]
    timers = [throttle.findChild(QTimer) for throttle in throttles]
    wait_until(lambda: is_settled(window) and not any(timer.isActive() for timer in timers))
    # The panel worker delivers results in order, so this one follows all earlier ones.
    receiver = Mock()
    user.player.panel_worker.submit_task(lambda: None, receiver)
    wait_until(lambda: receiver.called)
    run_event_loop(0)


def test_file_plays_on_opening_and_space_pauses_it(open_window, clip_path):
    user = open_window(clip_path)
    wait_until(lambda: get_displayed_index(user) > 3)
    wait_until(lambda: "frames/s" in user.window.status_bar.frame_rate_label.text())
    user.press_keys("Space")
    paused_index = user.rendered_frame.frame.index
    run_event_loop(0.15)
    assert user.rendered_frame.frame.index == paused_index
    user.click_button("play")
    wait_until(lambda: get_displayed_index(user) != paused_index)


@pytest.mark.parametrize(
    ("keys", "expected_index"),
    [
        ([".", ".", "."], 13),
        ([","], 9),
        (["Right"], 135),
        (["Right", "Left"], 10),
        (["Home"], 0),
        (["Right", "Right", "."], 199),
        (["Left", ","], 0),
    ],
)
def test_step_and_seek_keys_reach_expected_frame(user, keys, expected_index):
    user.press_keys(*keys)
    assert user.rendered_frame.frame.index == expected_index
    timecode_label = user.window.transport.timecode_label
    wait_until(lambda: timecode_label.text().endswith(f"frame {expected_index}"))


def test_stepping_pauses_playback(open_window, clip_path):
    user = open_window(clip_path)
    user.press_keys(".")
    assert not user.player.playback.is_playing


def test_keys_and_combo_box_change_speed(user):
    speed_combo_box = user.window.transport.speed_combo_box
    user.press_keys("]", "]")
    assert user.player.playback.playhead.speed == 2
    assert speed_combo_box.currentText() == "2x"
    user.press_keys(*["["] * 9)
    assert user.player.playback.playhead.speed == 0.125
    QTest.keyClick(speed_combo_box, Qt.Key_Down)
    assert user.player.playback.playhead.speed == 0.25


def test_playback_stays_inside_loop_range(user):
    user.press_keys("I", ".", ".", "O")
    assert user.rendered_frame.frame.index == 12
    rendered_frames = record_rendered_frames(user)
    user.press_keys("Space")
    wait_until(lambda: len(rendered_frames) > 7)
    assert {rendered.frame.index for rendered in rendered_frames} <= {10, 11, 12}
    user.click_button("loop all")
    assert user.player.playback.playhead.loop_range == (0, 199)


def test_playback_without_repeat_stops_at_last_frame(user):
    user.click_button("repeat")
    user.pause_at(196)
    user.press_keys("Space")
    wait_until(lambda: not user.player.playback.is_playing)
    assert user.rendered_frame.frame.index == 199


def test_timeline_drag_seeks_and_shift_drag_sets_loop_range(user):
    timeline = user.window.transport.timeline
    user.drag_mouse(timeline, get_timeline_point(user, 0.1), get_timeline_point(user, 0.5025))
    assert user.rendered_frame.frame.index == 100
    drag_start = get_timeline_point(user, 0.7525)
    drag_end = get_timeline_point(user, 0.2525)
    user.drag_mouse(timeline, drag_start, drag_end, modifiers=Qt.ShiftModifier)
    assert user.player.playback.playhead.loop_range == (50, 150)


def test_timeline_drag_skips_stale_seeks(user, monkeypatch):
    source = user.player.sources.frame_reader.source
    original_frame_at = source.frame_at
    requested_indices = []
    may_read = threading.Event()

    def read_frame_when_allowed(frame_index):
        requested_indices.append(frame_index)
        may_read.wait()
        return original_frame_at(frame_index)

    monkeypatch.setattr(source, "frame_at", read_frame_when_allowed)
    timeline = user.window.transport.timeline
    user.drag_mouse(timeline, get_timeline_point(user, 0.2025))
    wait_until(lambda: requested_indices)
    points = [get_timeline_point(user, fraction) for fraction in np.linspace(0.2, 0.9025, 100)]
    user.drag_mouse(timeline, *points)
    may_read.set()
    assert user.rendered_frame.frame.index == 180
    # Each seek also reads a lead-in of 14 frames, the history of the motion cue.
    assert requested_indices == [*range(26, 41), *range(166, 181)]


def test_slow_model_receives_latest_frame_without_backlog(user, monkeypatch):
    original_process = Attention.process
    processed_indices = []
    may_process = threading.Event()

    def process_when_allowed(attention, frame):
        processed_indices.append(frame.index)
        may_process.wait()
        return original_process(attention, frame)

    monkeypatch.setattr(Attention, "process", process_when_allowed)
    user.press_keys("Space")
    wait_until(lambda: processed_indices)
    wait_until(lambda: user.player.playback.playhead.position > processed_indices[0] + 10)
    user.press_keys("Space")
    may_process.set()
    last_index = user.rendered_frame.frame.index
    # One frame is queued for the model, and the reader may have decoded one more.
    assert processed_indices[1:] in ([last_index], [last_index - 1, last_index])


def test_paused_window_does_not_process_repaint_or_compute_panels(user, monkeypatch):
    wait_for_deferred_updates(user)
    events = []
    # The model thread renders every frame that it processes.
    user.player.display.rendered_frame_changed.connect(lambda: events.append("rendered frame"))
    user.window.video.painted.connect(lambda: events.append("repaint"))
    monkeypatch.setattr(
        user.player.panel_worker, "submit_task", lambda *_: events.append("panel task")
    )
    run_event_loop(IDLE_OBSERVATION_SECONDS)
    assert events == []

    # Each kind of event is recorded when there is work to do.
    user.press_keys(".", "Z")
    wait_until(lambda: set(events) == {"rendered frame", "repaint", "panel task"})


def test_truncated_file_plays_readable_frames_and_shows_warning(open_window, tmp_path, disc_images):
    path = write_video(tmp_path / "cut.mp4", disc_images, muxer={"movflags": "+faststart"})
    user = open_window(truncate_file(path))
    assert 50 < user.pause_at(199).frame.index < 199
    assert "breaks off" in user.error_message


def test_still_image_hides_transport_and_plots_until_video_opens(
    open_window, disc_images, clip_path
):
    user = open_window(SourceFactory("still", lambda: ArraySource(disc_images[:1])))
    widgets = (user.window.transport, user.window.panels.plots)
    user.press_keys("F", "F")
    assert [widget.isVisible() for widget in widgets] == [False, False]
    user.window.open_commands.open_location(clip_path)
    wait_until_idle(user.window)
    assert [widget.isVisible() for widget in widgets] == [True, True]


def test_still_image_ignores_playback_keys(open_window, disc_images):
    user = open_window(SourceFactory("still", lambda: ArraySource(disc_images[:1])))
    user.press_keys("Space", ".", "Right")
    assert not user.player.playback.is_playing
    assert user.rendered_frame.result.spots


def test_stepping_shows_same_frames_as_sequential_read_in_every_format(open_window, shared_data):
    video_directory = shared_data / "formats" / "video"
    paths = [path for path in sorted(video_directory.iterdir()) if "audio" not in path.name]
    assert len(paths) == 13
    user = open_window(None, size=(700, 500))
    for path in paths:
        with open_source(path) as source:
            last_index = source.frame_count - 1
            middle_index = last_index // 2
            visited_indices = {
                *range(4),
                *range(middle_index - 1, middle_index + 2),
                *range(last_index - 2, last_index + 1),
            }
            expected_images = {
                frame.index: frame.image for frame in source if frame.index in visited_indices
            }
        user.window.open_commands.open_location(path)
        wait_until_idle(user.window)
        for start_index, keys in ((last_index, ",,."), (middle_index, ",.."), (0, "..,,")):
            index = user.pause_at(start_index).frame.index
            for key in keys:
                user.press_keys(key)
                step = 1 if key == "." else -1
                index = min(max(index + step, 0), last_index)
                rendered_frame = user.rendered_frame
                image = rendered_frame.frame.image
                assert rendered_frame.frame.index == rendered_frame.result.index == index, path.name
                assert np.array_equal(image, expected_images[index]), (path.name, index)
