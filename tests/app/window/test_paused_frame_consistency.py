"""Tests that a paused frame's results do not depend on how playback reached it."""

import json
import random
import time

import numpy as np
import pytest

from foveate import Attention
from foveate_app.player.playback.source_factory import SourceFactory
from scripts.support.window_driver import run_event_loop, wait_until, wait_until_idle
from tests.app.window.helpers import get_displayed_index


def test_paused_frame_matches_exported_table_after_play_step_and_seek(
    open_window, tmp_path, monkeypatch
):
    user = open_window(SourceFactory.from_demo_clip(), attention=Attention("live"))
    display = user.player.display
    rng = random.Random(16)
    user.pause_at(0)
    table_path = tmp_path / "spots.jsonl"
    with user.expect_dialogs(table_path):
        user.trigger_command("export spots")
    wait_until_idle(user.window)
    exported_rows = [json.loads(line) for line in table_path.read_text().splitlines()]
    original_process = Attention.process

    def process_with_random_delay(attention, frame):
        """Delay a fifth of the frames during playback, so that the player drops some."""
        if user.player.playback.is_playing and rng.random() < 0.2:
            time.sleep(0.2)
        return original_process(attention, frame)

    def play_briefly():
        user.player.playback.set_speed(rng.choice([1.0, 4.0]))
        start_index = get_displayed_index(user)
        user.press_keys("Space")
        wait_until(lambda: abs(get_displayed_index(user) - start_index) > 2)
        run_event_loop(rng.uniform(0, 0.1))
        user.press_keys("Space")

    def step_randomly():
        user.press_keys(rng.choice(".,"))

    def seek_randomly():
        user.pause_at(rng.randrange(300))

    monkeypatch.setattr(Attention, "process", process_with_random_delay)
    complete_history_flags = []
    display.rendered_frame_changed.connect(
        lambda: complete_history_flags.append(display.rendered_frame.has_complete_history)
    )
    explanation_panel = user.show_panel(user.window.panels.explanation)
    actions = (play_briefly, step_randomly, seek_randomly)
    for iteration in range(50):
        actions[iteration % len(actions)]()
        rendered_frame = user.rendered_frame
        spots = rendered_frame.get_spots()
        rows = [row for row in exported_rows if row["frame"] == rendered_frame.frame.index]
        assert len(rows) == len(spots) > 0
        for spot, row in zip(spots, rows, strict=True):
            assert (spot.x, spot.y) == pytest.approx((row["x"], row["y"]), abs=0.051)
            assert spot.saliency == pytest.approx(row["saliency"], rel=1e-4)
            assert spot.shares == pytest.approx({cue: row[cue] for cue in spot.shares}, abs=1e-4)
    # The delays did cause dropped frames.
    assert not all(complete_history_flags)
    expected_suffix = f"{spots[0].saliency:.3g}"
    wait_until(lambda: explanation_panel.point_title_label.text().endswith(expected_suffix))


def test_paused_frame_has_same_pixels_after_seeking_and_stepping(open_window, clip_path):
    user = open_window(clip_path, attention=Attention("live"))
    image_after_seek = user.pause_at(30).panes[0].image
    user.pause_at(5)
    for _ in range(25):
        user.press_keys(".")
        frame_after_steps = user.rendered_frame
    assert frame_after_steps.result.spots[0].persistent
    assert np.array_equal(frame_after_steps.panes[0].image, image_after_seek)
