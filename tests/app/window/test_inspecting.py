"""Tests of the inspection tools: viewers' gaze and its NSS, zoom, going to a frame and copying."""

import shlex

import cv2
import numpy as np
import pytest
from PyQt5.QtCore import QPoint, QPointF, Qt
from PyQt5.QtGui import QWheelEvent
from PyQt5.QtTest import QTest
from PyQt5.QtWidgets import QApplication, QTabBar

from foveate import Attention
from foveate.evaluation import Model, evaluate, read_dataset
from foveate_app.player.inference.controller import PREPARE_CUES_JOB_TITLE
from foveate_app.window.video.gaze.painting import get_viewer_colour
from scripts.support.window_driver import wait_until, wait_until_idle
from tests.app.window.helpers import (
    BACKGROUND_POINT,
    WHITE_DISC,
    convert_to_bgra,
    drop_files,
    grab_video_view,
    write_gaze_table,
)
from tests.support.synthetic_video import write_image_sequence


def grab_bgr_image(user):
    return convert_to_bgra(grab_video_view(user))[..., :3]


def compute_centroid(mask):
    """Return the centroid (x, y) of the true pixels of `mask`."""
    return np.argwhere(mask).mean(axis=0)[::-1]


def find_fixation_pixels(image, viewer_index):
    """Return a mask of the pixels of the BGR `image` that have the colour of `viewer_index`."""
    return (image == get_viewer_colour(viewer_index).getRgb()[2::-1]).all(axis=2)


@pytest.fixture
def gaze_user(user, clip_path, tmp_path):
    """Return `user`, with the clip's gaze table open and its NSS computed."""
    drop_files(user, write_gaze_table(tmp_path / "gaze.csv", clip_path))
    wait_until(lambda: len(user.window.nss_series.frame_indices))
    return user


@pytest.mark.parametrize("mirror", [False, True])
@pytest.mark.parametrize("zoom_factor", [1, 1.7, 5, 32])
def test_fixation_marker_is_centred_on_its_pixel_at_any_zoom(
    open_window, tmp_path, zoom_factor, mirror
):
    image = np.zeros((60, 100, 3), np.uint8)
    image[41, 73] = 255
    cv2.imwrite(str(tmp_path / "pixel.png"), image)
    (tmp_path / "gaze.csv").write_text("x,y\n73,41\n")
    user = open_window(tmp_path / "pixel.png")
    user.player.display.update_render_options(mirror=mirror, clean=True)
    wait_until_idle(user.window)
    user.window.video.zoom_by(zoom_factor, QPointF(user.to_widget_point(73, 41)))
    bright_mask = grab_bgr_image(user)[..., 1] > 128
    drop_files(user, tmp_path / "gaze.csv")
    wait_until(lambda: user.window.gaze_state.source_fixations)
    # The tolerance is 3% of the magnified pixel's width, which exceeds 100 at the largest zoom.
    tolerance = max(1, 0.03 * np.sqrt(bright_mask.sum()))
    marker_centre = compute_centroid(find_fixation_pixels(grab_bgr_image(user), 0))
    assert marker_centre == pytest.approx(compute_centroid(bright_mask), abs=tolerance)


def test_wheel_zooms_around_pointer_and_drag_pans(user):
    video = user.window.video
    pointer = user.to_widget_point(150, 80)
    initial_width = video.get_viewports()[0].image_rect.width()
    frame_point = video.get_viewports()[0].to_frame_point(QPointF(pointer))
    pixel_delta = QPoint()
    angle_delta = QPoint(0, 480)
    wheel_event = QWheelEvent(
        pointer,
        pointer,
        pixel_delta,
        angle_delta,
        Qt.NoButton,
        Qt.NoModifier,
        Qt.NoScrollPhase,
        False,
    )
    QApplication.sendEvent(video, wheel_event)
    zoomed_viewport = video.get_viewports()[0]
    assert zoomed_viewport.image_rect.width() == 4 * initial_width
    assert zoomed_viewport.to_frame_point(QPointF(pointer)) == pytest.approx(frame_point, abs=0.1)

    point_before_drag = user.to_widget_point(150, 80)
    user.drag_mouse(video, pointer, pointer + QPoint(40, -30))
    assert user.to_widget_point(150, 80) - point_before_drag == QPoint(40, -30)
    assert user.window.annotations.selection is None
    user.click_pixel(150, 80, Qt.ShiftModifier)
    assert user.window.annotations.selection.x == pytest.approx(150, abs=0.2)

    user.press_keys("0")
    assert video.get_viewports()[0].image_rect.width() == initial_width


@pytest.mark.parametrize("zoom_factor", [1.4, 32])
def test_gauge_keeps_its_size_and_position_at_any_zoom(open_window, tmp_path, zoom_factor):
    image = np.full((360, 640, 3), 110, np.uint8)
    cv2.circle(image, (600, 320), 20, (30, 30, 230), -1)
    cv2.imwrite(str(tmp_path / "disc.png"), image)
    user = open_window(tmp_path / "disc.png")

    def grab_pane_corners(gauge):
        user.player.display.update_render_options(clean=True, gauge=gauge)
        screenshot = grab_bgr_image(user)
        corners = []
        for viewport in user.window.video.get_viewports():
            rect = viewport.visible_rect.toRect()
            # Skip the 40 rows of the pane's title, which overlaps a zoomed image.
            corners.append(screenshot[rect.top() :, rect.left() :][40:160, :160])
        return np.array(corners, int)

    user.trigger_command("compare")
    user.window.video.caption.clear()
    unzoomed_corners = grab_pane_corners(gauge=True)
    user.window.video.zoom_by(zoom_factor)
    assert np.abs(grab_pane_corners(gauge=True) - unzoomed_corners).max() <= 2
    assert np.abs(grab_pane_corners(gauge=False) - unzoomed_corners).max() > 100


def test_nss_series_matches_evaluate_and_seeks_to_lowest_score(gaze_user, clip_path, tmp_path):
    window = gaze_user.window
    dataset = read_dataset(tmp_path / "gaze.csv", stimuli=clip_path)
    scores = evaluate(dataset, {"": Model(Attention())}, every=1)
    assert window.nss_series.scores.mean() == pytest.approx(scores.mean("", "nss").value, rel=1e-3)
    gaze_user.press_keys("D")
    assert 50 <= gaze_user.rendered_frame.frame.index < 55
    gaze_user.press_keys("D")
    assert not 45 <= gaze_user.rendered_frame.frame.index < 60
    plot_x = round(window.nss_plot.frame_indices_to_x(np.array([52]))[0])
    QTest.mouseClick(window.nss_plot, Qt.LeftButton, pos=QPoint(plot_x, 5))
    assert 50 <= gaze_user.rendered_frame.frame.index < 55

    # An offset of one second moves the fixations by 25 frames.
    window.panels.viewers.time_offset_spin_box.setValue(1)
    gaze_user.pause_at(0)
    gaze_user.press_keys("D")
    assert 75 <= gaze_user.rendered_frame.frame.index < 80
    assert window.panels.viewers.cli_options_label.text() == "--profile=classic --time-offset=1"


def test_tab_titles_fit_when_viewers_panel_is_present(gaze_user):
    gaze_user.show_panel(gaze_user.window.panels.maps)
    (tab_bar,) = (bar for bar in gaze_user.window.findChildren(QTabBar) if bar.isVisible())
    assert tab_bar.count() == 6
    assert tab_bar.width() >= tab_bar.sizeHint().width()


def test_nss_series_is_recomputed_when_settings_change(gaze_user):
    nss_series = gaze_user.window.nss_series
    initial_mean = nss_series.scores.mean()
    gaze_user.model.update_settings(cues=["chromaticity"])
    wait_until(lambda: len(nss_series.scores) and nss_series.scores.mean() != initial_mean)
    # The viewers fixate the white disc, which has no chromatic contrast.
    assert nss_series.scores.mean() < 0.5 < initial_mean


def test_fixations_can_be_filtered_shifted_and_explained(gaze_user):
    panel = gaze_user.window.panels.viewers
    gaze_user.pause_at(52)
    assert find_fixation_pixels(grab_bgr_image(gaze_user), 1).any()
    panel.viewer_list.item(1).setCheckState(Qt.Unchecked)
    assert not find_fixation_pixels(grab_bgr_image(gaze_user), 1).any()
    left_spin_box = panel.rectangle_spin_boxes[0]
    left_spin_box.setValue(left_spin_box.value() + 20)
    gaze_user.click_pixel(BACKGROUND_POINT[0] - 20 + 1, BACKGROUND_POINT[1])
    title_label = gaze_user.window.panels.explanation.point_title_label
    wait_until(lambda: title_label.text().startswith("Viewer ann at 260, 30"))
    gaze_user.pause_at(90)
    wait_until(lambda: title_label.text().startswith("The point at 260, 30"))


def test_gaze_pane_appears_on_screen_in_snapshot_and_in_clipboard(gaze_user, tmp_path):
    gaze_user.pause_at(52)
    gaze_user.press_keys("B")
    marker_x, _ = compute_centroid(find_fixation_pixels(grab_bgr_image(gaze_user), 0))
    assert marker_x > gaze_user.window.video.width() / 2

    snapshot_path = tmp_path / "large.png"
    with gaze_user.expect_dialogs("2560", snapshot_path):
        gaze_user.trigger_command("sized snapshot")
    wait_until(snapshot_path.exists)
    snapshot = cv2.imread(str(snapshot_path))
    assert snapshot.shape == (720, 2560, 3)
    marker_centre = compute_centroid(find_fixation_pixels(snapshot, 0))
    assert marker_centre == pytest.approx((1280 + 4 * 280 + 1.5, 121.5), abs=0.5)

    gaze_user.trigger_command("gaze heat")
    gaze_user.trigger_command("copy")
    copied_image = convert_to_bgra(QApplication.clipboard().image())[..., :3]
    assert copied_image.shape == (180, 640, 3)
    assert copied_image[30, 320 + 280].min() > 200 > copied_image[30, 280].max()


def test_gaze_table_without_screen_size_prompts_until_valid(open_window, clip_path, tmp_path):
    table_path = tmp_path / "report.xls"
    table_path.write_text("CURRENT_FIX_START\tCURRENT_FIX_X\tCURRENT_FIX_Y\n500\t480\t810\n")
    user = open_window(None)
    drop_files(user, table_path)
    assert "Open a video" in user.error_message
    with user.expect_dialogs("wide", "1920 x 1080"):
        drop_files(user, table_path, clip_path)
    wait_until(lambda: user.window.gaze_state.source_fixations)
    fixations = user.window.gaze_state.source_fixations.visible_fixations
    assert fixations.points.tolist() == [[0.25, 0.75]]


def test_gaze_table_opens_stimulus_that_it_names(open_window, clip_path):
    user = open_window(None)
    table_path = write_gaze_table(clip_path.with_name("gaze.csv"), clip_path)
    user.window.open_commands.open_location(table_path)
    wait_until(lambda: user.window.gaze_state.source_fixations)
    assert user.player.sources.frame_reader.title == clip_path.name


@pytest.mark.parametrize(
    ("text", "expected_index"), [("120", 120), ("2s", 50), ("0:01,2", 30), ("999", 199)]
)
def test_go_to_seeks_to_frame_index_or_time(user, text, expected_index):
    with user.expect_dialogs(text):
        user.trigger_command("go to")
    assert user.rendered_frame.frame.index == expected_index


def test_copy_numbers_writes_spot_values_to_clipboard(user):
    spot = user.rendered_frame.get_spots()[0]
    user.trigger_command("copy values")
    header, row = (line.split("\t") for line in QApplication.clipboard().text().splitlines())
    copied_values = dict(zip(header, map(float, row), strict=True))
    expected = {"frame": 10, "time": 0.4, "x": spot.x, "y": spot.y, "saliency": spot.saliency}
    assert copied_values == pytest.approx(expected | spot.shares)


def test_cancelling_second_gaze_table_keeps_first(gaze_user, tmp_path):
    gaze_state = gaze_user.window.gaze_state
    second_path = tmp_path / "neon.csv"
    second_path.write_text(
        "section id,recording id,fixation id,start timestamp [ns],end timestamp [ns],"
        "duration [ms],fixation x [px],fixation y [px]\n"
        "s,r,1,1700000000000000000,1700000000200000000,200,90,135\n"
    )
    first_table = gaze_state.table
    with gaze_user.expect_dialogs(None):
        drop_files(gaze_user, second_path)
    assert gaze_state.table is first_table
    assert gaze_state.source_fixations.viewer_names == ("ann", "bo")


def test_two_dropped_files_are_compared_and_three_are_rejected(user, tmp_path, disc_images):
    paths = write_image_sequence(tmp_path, disc_images[:3])
    drop_files(user, *paths[:2])
    assert [pane.caption for pane in user.rendered_frame.panes] == [path.name for path in paths[:2]]
    drop_files(user, *paths)
    assert "two to compare" in user.error_message


def test_selected_spot_stays_selected_after_backward_step(user):
    user.pause_at(20)
    user.click_pixel(*WHITE_DISC)
    spots = user.pause_at(19).get_spots(0)
    spot = user.window.annotations.selection.find_spot(spots)
    assert (spot.x, spot.y) == pytest.approx(WHITE_DISC, abs=4)


def test_escape_moves_focus_from_report_title_to_video(user):
    title_edit = user.show_panel(user.window.panels.regions).report_title_edit
    QApplication.setActiveWindow(user.window)
    title_edit.setFocus()
    assert title_edit.hasFocus()
    user.press_keys("Esc")
    assert user.window.video.hasFocus()


def test_download_progress_appears_as_caption_in_full_screen(user):
    user.press_keys("F")
    job = user.player.jobs.create_job(PREPARE_CUES_JOB_TITLE)
    job.report_progress(4, 10)
    wait_until(lambda: user.window.video.caption.text == "40%")
    user.player.jobs.cancel_jobs(PREPARE_CUES_JOB_TITLE)


@pytest.mark.parametrize(
    "edit_model",
    [
        lambda user: user.teaching.teach_mark(user.rendered_frame, WHITE_DISC),
        lambda user: user.model.set_cue_weight("intensity", 0.6),
        lambda user: user.model.add_ignored_area((280, 10, 30, 30)),
    ],
    ids=["mark", "weight", "setting"],
)
def test_cli_options_name_a_profile_only_if_it_equals_the_model(gaze_user, tmp_path, edit_model):
    panels = gaze_user.window.panels
    gaze_user.player.regions.add_region((40, 30, 70, 60))

    def assert_labels_start_with(expected_prefix):
        wait_until_idle(gaze_user.window)
        for panel in (panels.viewers, panels.regions):
            assert panel.cli_options_label.text().startswith(expected_prefix)

    assert_labels_start_with("--profile=classic")
    edit_model(gaze_user)
    assert_labels_start_with("Save the profile")
    profile_path = tmp_path / "edited.json"
    gaze_user.model.save_profile(profile_path)
    assert_labels_start_with(shlex.quote(f"--profile={profile_path}"))
    gaze_user.model.update_settings(ignore=[])
    gaze_user.model.load_profile("classic")
    assert_labels_start_with("--profile=classic")
    gaze_user.model.load_profile(profile_path)
    assert_labels_start_with(shlex.quote(f"--profile={profile_path}"))


def test_cli_options_state_that_evaluate_scores_hidden_viewers(gaze_user):
    gaze_user.window.gaze_state.set_hidden_viewers(frozenset({"ann"}))
    assert "hidden viewers" in gaze_user.window.panels.viewers.cli_options_label.text()
