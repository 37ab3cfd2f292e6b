"""Tests of the plots: the background analysis, zoom, events, the loop range and live rewind."""

import threading
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest
from PyQt5.QtCore import QPoint, Qt
from PyQt5.QtTest import QTest

from foveate import Attention, open_source
from foveate.media import ArraySource
from foveate_app.player.analysis.source_analysis import SourceAnalysis
from foveate_app.player.playback.source_factory import SourceFactory
from foveate_app.window.bars.timeline import fraction_to_x
from foveate_app.window.panels.time_ruler import choose_time_ticks
from scripts.support.mjpeg_server import MjpegServer
from scripts.support.window_driver import wait_until, wait_until_idle
from tests.app.window.helpers import (
    RED_DISC,
    get_displayed_index,
    record_rendered_frames,
    wait_for_chart,
)

CUT_INDICES = (30, 60)


@pytest.fixture
def shots_user(open_window):
    """Return a user at frame 0 of three textured shots. The first and last have a red disc."""
    rng = np.random.default_rng(3)
    images = []
    for shot_index, tint in enumerate([(150, 90, 40), (60, 170, 170), (40, 110, 40)]):
        texture = cv2.resize(rng.integers(0, 80, (9, 16, 1), np.uint8), (320, 180))
        image = texture[..., None] + np.array(tint, np.uint8)
        if shot_index != 1:
            cv2.circle(image, RED_DISC, 14, (30, 30, 230), -1)
        images += [image] * 30
    user = open_window(SourceFactory("shots", lambda: ArraySource(images)))
    user.pause_at(0)
    return user


def get_table_frame_count(user):
    statistics = user.rendered_frame.statistics
    return statistics.compute_contribution_tables(user.player.playback.loop_range)[0]


def test_plots_are_complete_without_playback_and_click_on_them_seeks(user):
    chart = wait_for_chart(user, lambda data: not np.isnan(data.series.overall).any())
    y = chart.layout.saliency.center().y()
    assert "chromaticity" in chart.format_tooltip(chart.time_to_x(7.0), y)
    point = QPoint(round(chart.time_to_x(4.82)), y)
    QTest.mouseClick(user.window.panels.plots, Qt.LeftButton, pos=point)
    assert user.rendered_frame.frame.index == 120


def test_plots_align_with_slider(user):
    chart = wait_for_chart(user)
    slider = user.window.transport.timeline
    for fraction in (0, 1):
        plot_point = QPoint(round(chart.time_to_x(8 * fraction)), 0)
        slider_point = QPoint(round(fraction_to_x(slider, fraction)), 0)
        assert (
            user.window.panels.plots.mapToGlobal(plot_point).x()
            == slider.mapToGlobal(slider_point).x()
        )


def test_model_change_replaces_every_value_of_plots(user, clip_path):
    user.trigger_command("normalization instantaneous")
    sample = user.rendered_frame.analysis.series.sample_intervals(np.arange(201) / 25)
    attention = Attention(normalization="instantaneous")
    with open_source(clip_path) as source:
        expected = [attention.process(frame).overall for frame in source]
    assert sample.overall == pytest.approx(expected)


def test_wheel_zooms_around_pointer_and_plots_follow_displayed_frame(user):
    timeline = user.player.timeline
    chart = wait_for_chart(user)
    point = QPoint(round(chart.time_to_x(6.0)), 40)
    user.turn_wheel(user.window.panels.plots, point, 4)
    chart = wait_for_chart(user, lambda data: np.ptp(data.span) < 2)
    assert chart.x_to_time(point.x()) == pytest.approx(6.0, abs=0.02)
    user.pause_at(25)
    start_time, end_time = timeline.visible_span
    assert start_time < 1.0 < end_time < 3
    user.press_keys(*["Shift+Z"] * 5)
    assert timeline.visible_span == (0, 8)


@pytest.mark.parametrize(
    ("span", "expected_labels"),
    [
        ((0.95, 1.45), ["0:01.0", "0:01.2", "0:01.4"]),
        ((50, 75), ["0:50", "1:00", "1:10"]),
        ((0, 3600), ["0:00", "30:00", "60:00"]),
    ],
)
def test_time_ticks_are_round_times(span, expected_labels):
    assert [label for _time, label in choose_time_ticks(*span, width=250)] == expected_labels


def test_keys_seek_to_cuts_and_report_when_there_is_none(shots_user):
    visited_indices = []
    for key in ("U", "U", "U", "Shift+U"):
        shots_user.press_keys(key)
        visited_indices.append(shots_user.rendered_frame.frame.index)
    assert visited_indices == [30, 60, 60, 30]
    assert shots_user.window.status_bar.currentMessage() == "No later cut"
    chart = wait_for_chart(shots_user, lambda data: len(data.cut_times) == 2)
    assert chart.data.cut_times == pytest.approx(np.array(CUT_INDICES) / 25)


def test_key_seeks_to_peak_of_saliency(open_window):
    images = [np.full((90, 160, 3), 100, np.uint8) for _ in range(80)]
    for index, image in enumerate(images):
        cv2.circle(image, (80, 45), 9, (250 - 5 * min(abs(index - 47), 25),) * 3, -1)
    user = open_window(SourceFactory("pulse", lambda: ArraySource(images)))
    user.pause_at(0)
    user.press_keys("J")
    assert user.rendered_frame.frame.index == 47


def test_plots_show_mark_and_target_and_key_seeks_to_its_appearance(shots_user):
    shots_user.teaching.teach_mark(shots_user.pause_at(10), RED_DISC)
    wait_until_idle(shots_user.window)
    chart = wait_for_chart(shots_user, lambda data: data.series.is_in_view[-1])
    assert chart.data.mark_times == pytest.approx([0.4])
    assert "target in view" not in chart.format_tooltip(chart.time_to_x(1.8), 30)
    shots_user.press_keys("Y")
    # The decision is filtered over about 0.2 s.
    assert 60 <= shots_user.rendered_frame.frame.index <= 65


def test_tables_follow_loop_range(user):
    panel = user.show_panel(user.window.panels.explanation)
    user.player.playback.set_loop_range(20, 69)
    expected_title = "All spots of the loop range, in 50 frames"
    wait_until(lambda: panel.statistics_title_label.text() == expected_title)
    user.click_button("loop all")
    assert get_table_frame_count(user) == 200


def test_scan_covers_loop_range_without_adapting(user, clip_path):
    user.trigger_command("adaptation unsupervised")
    initial_weights = user.rendered_frame.result.weights.cues
    user.player.playback.set_loop_range(150, 199)
    user.click_button("scan")
    analysis = user.rendered_frame.analysis
    assert analysis.series.build_summary().frame_count == 50
    assert "frozen weights" in analysis.description
    assert user.model.weights.cues == initial_weights
    with open_source(clip_path) as source:
        generic_result = Attention().look(source.frame_at(199))
    sample = analysis.series.sample_intervals(np.array([7.96, 8.0]))
    assert sample.overall == pytest.approx([generic_result.overall])


def test_scan_restarts_cancelled_analysis(user, monkeypatch):
    may_continue = threading.Event()
    with monkeypatch.context() as patch:
        patch.setattr(SourceAnalysis, "add_background_result", lambda *_: may_continue.wait())
        user.trigger_command("normalization instantaneous")
        wait_until(lambda: user.player.jobs.running_jobs)
        user.window.status_bar.cancel_button.click()
        may_continue.set()
        assert get_table_frame_count(user) == 1
    user.click_button("scan")
    assert get_table_frame_count(user) == 200


def test_exported_plots_have_axes_with_units_and_literal_source_name(
    open_window, disc_images, tmp_path
):
    name = "$x^2$ <b>&amp; 動画"
    user = open_window(SourceFactory(name, lambda: ArraySource(disc_images[:40], name=name)))
    user.pause_at(0)
    for file_name in ("plots.svg", "plots.pdf"):
        with user.expect_dialogs(tmp_path / file_name):
            user.trigger_command("export plots")
        wait_until_idle(user.window)
    texts = set(ElementTree.parse(tmp_path / "plots.svg").getroot().itertext())
    assert {name, "Time (s)", "Cue share (%)", "(arbitrary units)", "chromaticity"} <= texts
    assert (tmp_path / "plots.pdf").read_bytes().startswith(b"%PDF")


def test_figure_with_other_suffix_is_reported_and_not_written(user, tmp_path):
    with user.expect_dialogs(tmp_path / "plots.png"):
        user.trigger_command("export plots")
    assert ".svg or .pdf" in user.error_message
    assert not (tmp_path / "plots.png").exists()


def test_paused_stream_steps_back_through_displayed_results(open_window, disc_images):
    with MjpegServer(disc_images) as server:
        user = open_window(server.url, attention=Attention("live"))
        played_frames = record_rendered_frames(user)
        wait_until(lambda: len(played_frames) > 30)
        user.press_keys("Space")
        indices = [user.rendered_frame.frame.index]
        played_spots = {played.frame.index: played.result.spots for played in played_frames}
        rewound_spots = {}
        for _ in range(10):
            user.press_keys(",")
            indices.append(user.rendered_frame.frame.index)
            rewound_spots[indices[-1]] = user.rendered_frame.result.spots
        assert all(np.diff(indices) < 0)
        # The display may have skipped a frame that the model processed.
        common_indices = rewound_spots.keys() & played_spots.keys()
        assert common_indices
        assert all(rewound_spots[index] == played_spots[index] for index in common_indices)

        user.trigger_command("normalization instantaneous")
        assert user.rendered_frame.frame.index == indices[-1]
        user.press_keys(".")
        assert user.rendered_frame.frame.index == indices[-2]
        user.press_keys("Space")
        wait_until(lambda: get_displayed_index(user) > indices[0])
        wait_for_chart(user, lambda data: len(data.model_change_times) == 1)


def test_stream_cannot_be_rewound_while_recording(open_window, disc_images, tmp_path):
    with MjpegServer(disc_images) as server:
        user = open_window(server.url)
        user.player.recording.start_recording(tmp_path / "live.mp4", with_overlay=False)
        user.press_keys(",")
        user.drag_mouse(user.window.transport.timeline, QPoint(10, 10))
        assert user.player.playback.is_playing
