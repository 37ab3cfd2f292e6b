"""Tests that a track has one id on screen and in exports, and of selecting and listing tracks."""

import json
import random
import threading
import time
from collections import defaultdict
from xml.etree import ElementTree

import numpy as np
import pytest
from PyQt5.QtCore import QPoint, Qt
from PyQt5.QtTest import QTest

from foveate import Attention, open_source
from foveate.processing import process_source
from foveate_app.player.analysis.source_analysis import SourceAnalysis
from foveate_app.player.analysis.track_ids import is_provisional
from foveate_app.player.playback.source_factory import SourceFactory
from scripts.support.window_driver import wait_until, wait_until_idle
from tests.app.window.helpers import (
    RED_DISC,
    WHITE_DISC,
    get_displayed_index,
    get_red_disc_x,
    record_rendered_frames,
    wait_for_chart,
)


def export_labels(user, path, *dialog_responses):
    """Export the spots table to `path`, and return the (id, persistent) of its rows by frame."""
    with user.expect_dialogs(*dialog_responses, path):
        user.trigger_command("export spots")
    wait_until_idle(user.window)
    labels_by_frame = defaultdict(list)
    for row in map(json.loads, path.read_text().splitlines()):
        labels_by_frame[row["frame"]].append((row["track_id"], row["persistent"]))
    return labels_by_frame


def get_labels(spots):
    return [(spot.track_id, spot.persistent) for spot in spots]


def test_ids_and_flags_equal_export_at_50_frames_reached_by_play_step_and_seek(
    open_window, tmp_path
):
    user = open_window(SourceFactory.from_demo_clip(), attention=Attention("live"))
    rng = random.Random(27)
    user.pause_at(123)
    expected_labels = export_labels(user, tmp_path / "spots.jsonl")
    rendered_frames = record_rendered_frames(user)

    def play_briefly():
        start_index = get_displayed_index(user)
        user.press_keys("Space")
        wait_until(lambda: abs(get_displayed_index(user) - start_index) > 4)
        user.press_keys("Space")

    actions = (
        play_briefly,
        lambda: user.press_keys(rng.choice(".,")),
        lambda: user.pause_at(rng.randrange(300)),
    )
    for iteration in range(50):
        actions[iteration % len(actions)]()
        rendered_frame = user.rendered_frame
        assert get_labels(rendered_frame.get_spots()) == expected_labels[rendered_frame.frame.index]

    playing_frames = [
        rendered
        for rendered in rendered_frames
        if rendered.render_options.steady and rendered.has_complete_history
    ]
    assert playing_frames
    for rendered in playing_frames:
        frame_labels = expected_labels[rendered.frame.index]
        assert get_labels(rendered.result.spots) == frame_labels
        # Smoothing may keep a spot on screen for a moment after it has left the table.
        flag_by_id = dict(frame_labels)
        for spot in rendered.get_spots():
            assert spot.persistent == flag_by_id.get(spot.track_id, spot.persistent)


def test_ids_equal_export_after_model_change_while_paused(user, tmp_path):
    user.pause_at(150)
    user.trigger_command("normalization instantaneous")
    labels = get_labels(user.rendered_frame.get_spots())
    assert labels == export_labels(user, tmp_path / "spots.jsonl")[150]
    assert labels[0][1]


@pytest.mark.parametrize("is_analysed", [True, False])
def test_loop_range_export_has_ids_of_whole_file(user, tmp_path, is_analysed):
    whole_file_labels = export_labels(user, tmp_path / "whole.jsonl")
    if not is_analysed:
        analysis = user.rendered_frame.analysis
        analysis.tracks = SourceAnalysis(None, analysis.model_version).tracks
    user.player.playback.set_loop_range(120, 140)
    labels = export_labels(user, tmp_path / "range.jsonl", "Loop")
    assert labels == {index: whole_file_labels[index] for index in range(120, 141)}


def test_selection_gets_its_id_when_analysis_reaches_paused_frame(user, monkeypatch):
    may_analyse = threading.Event()
    add_result = SourceAnalysis.add_background_result

    def add_result_when_allowed(*arguments):
        may_analyse.wait()
        add_result(*arguments)

    monkeypatch.setattr(SourceAnalysis, "add_background_result", add_result_when_allowed)
    user.trigger_command("normalization instantaneous")
    user.player.playback.seek_frame(50)
    wait_until(lambda: get_displayed_index(user) == 50)
    user.click_pixel(get_red_disc_x(50), RED_DISC[1])
    provisional_id = user.window.annotations.selection.track_id
    may_analyse.set()
    assert is_provisional(provisional_id)
    wait_until_idle(user.window)
    assert user.player.selected_track.history.positions[0] == pytest.approx((60, 60), abs=4)


@pytest.mark.parametrize("is_switched_on_at_start", [False, True])
def test_adaptive_playback_from_start_equals_export_despite_slow_model(
    open_window, clip_path, tmp_path, monkeypatch, is_switched_on_at_start
):
    user = open_window(clip_path, attention=Attention("live", adaptation="off"))
    user.pause_at(0 if is_switched_on_at_start else 30)
    user.trigger_command("adaptation unsupervised")
    if not is_switched_on_at_start:
        user.press_keys("Home")
    wait_until_idle(user.window)
    with open_source(clip_path) as source:
        attention = Attention("live", adaptation="unsupervised")
        expected = [result for _frame, result in process_source(attention, source, end=2.0)]
    original_process = Attention.process

    def process_slowly(attention, frame):
        time.sleep(0.2 if frame.index == 20 else 0)
        return original_process(attention, frame)

    monkeypatch.setattr(Attention, "process", process_slowly)
    user.player.playback.set_loop_range(0, 49)
    user.trigger_command("repeat")
    user.player.playback.set_speed(4.0)
    user.press_keys("Space")
    wait_until(lambda: not user.player.playback.is_playing)
    assert user.rendered_frame.result.spots == expected[49].spots
    export_labels(user, tmp_path / "spots.jsonl", "Loop")
    last_row = json.loads((tmp_path / "spots.jsonl").read_text().splitlines()[-1])
    assert last_row["saliency"] == pytest.approx(expected[49].spots[-1].saliency, rel=1e-4)
    user.press_keys(",")
    assert get_labels(user.rendered_frame.get_spots())[0] == get_labels(expected[48].spots)[0]


def test_selected_track_survives_steps_seeks_and_model_change(user):
    selected_track = user.player.selected_track
    user.click_pixel(*RED_DISC)
    track_id = selected_track.track_id
    assert selected_track.history.frame_indices[0] == 0
    for frame_index in (9, 90, 30):
        user.pause_at(frame_index)
        selection = user.window.annotations.selection
        assert selection.track_id == selected_track.track_id == track_id
        assert selection.x == pytest.approx(get_red_disc_x(frame_index), abs=4)
    title_label = user.window.panels.explanation.track_title_label
    wait_until(lambda: title_label.text().startswith(f"Track #{track_id}: 0:00.00 to "))

    user.trigger_command("normalization instantaneous")
    wait_until_idle(user.window)
    assert selected_track.history.positions[30] == pytest.approx((90, 60), abs=4)
    user.press_keys("Esc")
    assert selected_track.history is None


def test_track_stays_selected_in_frame_without_its_spot(user):
    # The red disc jumps back at frame 100, where its track ends.
    user.click_pixel(*RED_DISC)
    track_id = user.player.selected_track.track_id
    absent_index = next(
        index
        for index in range(200)
        if index not in user.player.selected_track.history.frame_indices
    )
    user.pause_at(absent_index)
    title_label = user.window.panels.explanation.point_title_label
    wait_until(lambda: title_label.text().startswith(f"No spot of #{track_id}"))
    user.pause_at(20)
    assert user.window.annotations.selection.x == pytest.approx(get_red_disc_x(20), abs=4)


def test_click_on_bar_selects_its_track_and_plots_its_values(user):
    chart = wait_for_chart(user, lambda data: not np.isnan(data.series.overall).any())
    bar_y = chart.layout.tracks.top() + 1.5 * chart.lane_height
    point = QPoint(round(chart.time_to_x(3.02)), round(bar_y))
    track_id = chart.find_track(point.x(), point.y())
    QTest.mouseClick(user.window.panels.plots, Qt.LeftButton, pos=point)
    spot = next(spot for spot in user.rendered_frame.get_spots() if spot.track_id == track_id)
    selection = user.window.annotations.selection
    assert (selection.x, selection.y, selection.track_id) == (spot.x, spot.y, track_id)
    chart = wait_for_chart(user, lambda data: data.track_id == track_id)
    assert f"#{track_id}: saliency {spot.saliency:.3g}" in chart.format_tooltip(point.x(), 30)


def test_track_list_sorts_and_click_pauses_on_track(user):
    user.press_keys("Shift+T")
    track_list = user.window.panels.explanation.track_list
    model = track_list.table_model
    wait_until(lambda: len(model.entries) >= 3)
    track_list.sortByColumn(3, Qt.AscendingOrder)
    saliencies = [entry.mean_saliency for entry in model.entries]
    assert saliencies == sorted(saliencies)
    assert not model.index(0, 0).data(Qt.DecorationRole).pixmap(32).isNull()
    for row in range(3):
        user.player.playback.set_playing(True)
        point = track_list.visualRect(model.index(row, 1)).center()
        QTest.mouseClick(track_list.viewport(), Qt.LeftButton, pos=point)
        spots = user.rendered_frame.get_spots()
        assert not user.player.playback.is_playing
        assert (
            user.window.annotations.selection.find_spot(spots).track_id
            == model.entries[row].track_id
        )
        assert [index.row() for index in track_list.selectionModel().selectedRows()] == [row]


def test_track_history_exports_with_axes_and_units(user, tmp_path):
    assert not user.window.action_registry["export track"].isEnabled()
    user.click_pixel(*WHITE_DISC)
    for file_name in ("track.svg", "track.pdf"):
        with user.expect_dialogs(tmp_path / file_name):
            user.click_button("export track")
        wait_until_idle(user.window)
    texts = set(ElementTree.parse(tmp_path / "track.svg").getroot().itertext())
    title = f"Track {user.player.selected_track.track_id} of discs.mp4"
    assert {title, "Time (s)", "Position (pixels)", "Cue share (%)"} <= texts
    assert (tmp_path / "track.pdf").read_bytes().startswith(b"%PDF")
