"""Tests of sources with depth: opening the depth, and when the depth cue is on."""

import math
import random
from typing import NamedTuple

import pytest

from foveate import Attention
from foveate_app.player.playback.source_factory import SourceFactory
from scripts.support.window_driver import run_event_loop, wait_until_idle
from tests.app.window.helpers import read_top_spot_rows
from tests.support.depth_clips import get_depth_disc_position, write_depth_disc_clip


class DepthCueState(NamedTuple):
    is_on: bool
    is_check_box_enabled: bool


CUE_ACTIVE = DepthCueState(is_on=True, is_check_box_enabled=True)
CUE_UNAVAILABLE = DepthCueState(is_on=False, is_check_box_enabled=False)


@pytest.fixture
def depth_clip_paths(tmp_path):
    return write_depth_disc_clip(tmp_path)


@pytest.fixture
def colour_path(depth_clip_paths):
    return depth_clip_paths[0]


@pytest.fixture
def depth_directory(depth_clip_paths):
    return depth_clip_paths[1]


@pytest.fixture
def depth_factory(colour_path, depth_directory):
    return SourceFactory.from_spec(str(colour_path)).with_depth(str(depth_directory))


@pytest.fixture
def depth_user(open_window, depth_factory):
    """Yield the user of a paused window with depth. Fail the test if it reports an error."""
    user = open_window(depth_factory)
    error_messages = []
    user.player.threads.error_reported.connect(error_messages.append)
    user.pause_at(3)
    yield user
    assert error_messages == []


def get_depth_cue_state(user):
    """Return the depth cue's state, after asserting that its check box matches the model."""
    is_on = "depth" in user.rendered_frame.result.settings.cues
    check_box = user.window.panels.settings.cue_mixer.check_boxes["depth"]
    assert check_box.isChecked() == is_on
    return DepthCueState(is_on, check_box.isEnabled())


def test_opening_depth_enables_cue_and_keeps_regions(open_window, colour_path, depth_directory):
    user = open_window(colour_path)
    assert get_depth_cue_state(user) == CUE_UNAVAILABLE
    user.player.regions.add_region((10, 10, 50, 50))
    with user.expect_dialogs(depth_directory):
        user.trigger_command("open depth directory")
    assert get_depth_cue_state(user) == CUE_ACTIVE
    for frame_index in (15, 2):
        spot = user.pause_at(frame_index).result.spots[0]
        assert math.dist((spot.x, spot.y), get_depth_disc_position(frame_index)) < 4
    assert len(user.player.regions.active_regions) == 1
    assert not user.window.banner.isVisible()


def test_depth_applies_to_source_that_was_open_before_dialog(
    open_window, colour_path, depth_directory, clip_path
):
    user = open_window(colour_path)
    with user.expect_dialogs(user.make_delayed_response(clip_path, depth_directory)):
        user.trigger_command("open depth directory")
    assert get_depth_cue_state(user) == CUE_ACTIVE


def test_depth_with_wrong_frame_count_is_rejected(open_window, colour_path, depth_directory):
    user = open_window(colour_path)
    with user.expect_dialogs(depth_directory / "0.png"):
        user.trigger_command("open depth")
    assert "has 20 frames" in user.error_message
    assert get_depth_cue_state(user) == CUE_UNAVAILABLE


@pytest.mark.parametrize("cues", [["depth"], ["intensity", "depth"]])
def test_source_without_depth_disables_cue_even_if_profile_has_it(
    depth_user, clip_path, tmp_path, cues
):
    profile_path = tmp_path / "near.json"
    Attention(cues=cues).save_profile(profile_path)
    depth_user.model.load_profile(profile_path)
    depth_user.press_keys("C")
    assert depth_user.rendered_frame.result.settings.cues == tuple(cues)
    depth_user.window.open_commands.open_location(clip_path)
    assert get_depth_cue_state(depth_user) == CUE_UNAVAILABLE
    depth_user.model.load_profile(profile_path)
    assert get_depth_cue_state(depth_user) == CUE_UNAVAILABLE
    assert "The depth cue is off" in depth_user.window.status_bar.currentMessage()


def test_profile_loaded_before_depth_keeps_its_depth_weight(
    open_window, colour_path, depth_directory, tmp_path
):
    profile_path = tmp_path / "near.json"
    attention = Attention(cues=["intensity", "depth"])
    attention.set_weights(cues={"depth": 0.9})
    attention.save_profile(profile_path)
    user = open_window(colour_path)
    user.model.load_profile(profile_path)
    assert get_depth_cue_state(user) == CUE_UNAVAILABLE
    with user.expect_dialogs(depth_directory):
        user.trigger_command("open depth directory")
    assert user.rendered_frame.result.weights.cues["depth"] == pytest.approx(0.9)


def test_export_scan_and_calibration_use_depth(depth_user, tmp_path):
    with depth_user.expect_dialogs(tmp_path / "spots.csv"):
        depth_user.trigger_command("export spots")
    depth_user.trigger_command("scan")
    frame_count, tables = depth_user.rendered_frame.statistics.compute_contribution_tables()
    assert frame_count == 20
    assert next(iter(tables.values()))["depth"].share > 0.9
    exported_x = [float(row["x"]) for row in read_top_spot_rows(tmp_path / "spots.csv")]
    expected_x = [get_depth_disc_position(frame_index)[0] for frame_index in range(20)]
    assert exported_x == pytest.approx(expected_x, abs=4)
    depth_user.trigger_command("calibrate")
    wait_until_idle(depth_user.window)
    assert depth_user.player.model_worker.state.calibration["depth"] != 1


def test_snapshot_refuses_to_overwrite_depth_image(
    open_window, depth_factory, depth_directory, monkeypatch
):
    user = open_window(depth_factory)
    monkeypatch.setattr(user.window.dialogs, "ask_save_path", lambda *_: depth_directory / "4.png")
    user.press_keys("S")
    assert "also an input" in user.error_message


def test_teaching_with_depth_fails_until_marks_without_depth_are_reset(
    open_window, colour_path, depth_directory
):
    user = open_window(colour_path)
    user.teaching.teach_mark(user.pause_at(0), (60, 90))
    with user.expect_dialogs(depth_directory):
        user.trigger_command("open depth directory")
    user.teaching.teach_mark(user.rendered_frame, (60, 90))
    assert "Earlier marks have no depth" in user.error_message
    user.model.reset_weights()
    user.teaching.teach_mark(user.pause_at(0), get_depth_disc_position(0))
    assert user.rendered_frame.result.weights.cues["depth"] > 0.25


def test_switching_sources_at_random_times_reports_no_error(depth_user, clip_path):
    rng = random.Random(2)
    sources = depth_user.player.sources
    depth_factory = sources.frame_reader.source_factory
    for _ in range(60):
        clip_factory = SourceFactory.from_spec(str(clip_path))
        sources.open_source(rng.choice([depth_factory, depth_factory.colour_factory, clip_factory]))
        run_event_loop(rng.uniform(0, 0.05))
        depth_user.window.panels.settings.cue_mixer.check_boxes["depth"].click()
    sources.open_source(depth_factory)
    assert get_depth_cue_state(depth_user) == CUE_ACTIVE
