"""Tests of changing the model: settings, teaching, profiles, ignored areas and downloads."""

import math
import threading
from unittest.mock import Mock

import msgspec
import numpy as np
import pytest
from PyQt5.QtCore import Qt
from PyQt5.QtGui import QColor
from PyQt5.QtTest import QTest
from PyQt5.QtWidgets import QComboBox

from foveate import Attention, NotThis, Settings, open_source
from foveate.errors import DownloadError
from foveate.media import write_image
from foveate.overlay.layers import target_status
from foveate_app.window.widgets.theme import ACCENT_COLOUR, ALERT_COLOUR
from scripts.support.window_driver import wait_until, wait_until_idle
from tests.app.window.helpers import GREEN_DISC, RED_DISC, get_displayed_index, grab_video_view


def has_spot_on_red_disc(user):
    spots = user.rendered_frame.result.spots
    return any(math.dist((spot.x, spot.y), RED_DISC) < 20 for spot in spots)


def is_taught(user):
    """Return whether chromaticity has most of the weight, as it does after `teach_green_disc`."""
    return user.rendered_frame.result.weights.cues["chromaticity"] > 0.5


def teach_green_disc(user):
    user.press_keys("T")
    user.click_pixel(*GREEN_DISC)
    user.press_keys("T")
    assert is_taught(user)


def get_displayed_marks(user):
    """Return the marks that were taught on the displayed frame."""
    return [entry.mark for entry in user.teaching.get_frame_marks(user.rendered_frame)]


def grab_colour_at(user, frame_point):
    """Return the QColor that the video view paints at `frame_point` (x, y)."""
    return grab_video_view(user).pixelColor(user.to_widget_point(*frame_point))


@pytest.fixture
def download_failure(monkeypatch):
    """Stall the download of the `objects` network at 40%. Setting the returned event fails it."""
    original_prepare = Attention.prepare
    failure_event = threading.Event()

    def prepare_with_stalled_download(attention, progress=None):
        if "objects" not in attention.settings.cues:
            return original_prepare(attention, progress)
        while True:
            # The callback raises if the user has cancelled the download.
            progress(4, 10)
            if failure_event.wait(0.01):
                raise DownloadError("You are offline.")

    monkeypatch.setattr(Attention, "prepare", prepare_with_stalled_download)
    return failure_event


def test_keys_and_buttons_switch_normalization_and_adaptation(user):
    user.press_keys("N", "A", "A")
    settings = user.rendered_frame.result.settings
    assert settings.normalization == "instantaneous"
    assert settings.adaptation == "robust"
    assert user.window.action_registry["adaptation robust"].isChecked()
    user.click_button("normalization long-term")
    user.click_button("adaptation off")
    assert user.rendered_frame.result.settings == Settings()


def test_setting_change_while_paused_recomputes_frame_without_adapting(user):
    user.click_button("adaptation unsupervised")
    initial = user.rendered_frame
    for _ in range(5):
        user.press_keys("N")
        assert user.rendered_frame.frame is initial.frame
    assert user.model.weights.cues == initial.result.weights.cues
    expected = Attention(normalization="instantaneous").look(initial.frame)
    assert np.array_equal(user.rendered_frame.result.saliency, expected.saliency)


def test_every_setting_has_control(user):
    panel = user.window.panels.settings
    # Other tests in this module cover the controls of these settings.
    covered_names = {"normalization", "adaptation", "ignore", "cues"}
    QTest.mouseClick(panel.advanced_button, Qt.LeftButton)
    assert panel.advanced_form.isVisible()
    for control in (
        *panel.advanced_form.controls.values(),
        panel.spot_count_spin_box,
        panel.centre_prior_check_box,
        user.window.panels.learning.freeze_check_box,
    ):
        old_values = msgspec.structs.asdict(user.rendered_frame.result.settings)
        if hasattr(control, "click"):
            control.click()
        elif isinstance(control, QComboBox):
            QTest.keyClick(control, Qt.Key_Down)
        else:
            QTest.keyClick(control, Qt.Key_Up)
        new_values = msgspec.structs.asdict(user.rendered_frame.result.settings)
        (changed_name,) = (name for name in new_values if new_values[name] != old_values[name])
        covered_names.add(changed_name)
    assert covered_names == set(Settings.__struct_fields__)


def test_advanced_setting_labels_have_tooltips_of_their_controls(user):
    form = user.window.panels.settings.advanced_form
    for control in form.controls.values():
        assert form.layout().labelForField(control).toolTip() == control.toolTip() != ""


def test_cue_mixer_sets_weights_and_toggles_cues(user):
    mixer = user.window.panels.settings.cue_mixer
    QTest.keyClick(mixer.sliders["intensity"], Qt.Key_End)
    assert user.rendered_frame.result.weights.cues["intensity"] == pytest.approx(0.99)
    user.press_keys("R")
    for cue_name in ("motion", "intensity", "chromaticity", "orientation"):
        mixer.check_boxes[cue_name].click()
        wait_until_idle(user.window)
    assert user.rendered_frame.result.settings.cues == ("motion",)
    assert not mixer.check_boxes["motion"].isEnabled()
    # The player keeps the previous frame, so the motion cue works while paused.
    assert user.rendered_frame.result.spots[0].y == pytest.approx(RED_DISC[1], abs=12)


def test_adaptation_changes_plotted_weights_until_reset(user):
    weight_plot = user.show_panel(user.window.panels.learning).weight_plot
    user.press_keys("A", "Space")

    def has_plotted_weight_changed():
        _, weights = weight_plot.curves["chromaticity"].getData()
        return len(weights) > 1 and np.ptp(weights) > 0.03

    def is_displayed_weight_reset():
        cue_weights = user.player.display.rendered_frame.result.weights.cues
        return cue_weights["intensity"] == pytest.approx(1 / 3)

    wait_until(has_plotted_weight_changed)
    user.press_keys("A", "A", "R")
    wait_until_idle(user.window)
    wait_until(is_displayed_weight_reset)


def test_click_teaches_same_weights_as_library_and_undo_restores_them(user):
    assert not is_taught(user)
    initial_weights = user.model.weights.features
    teach_green_disc(user)
    (mark,) = get_displayed_marks(user)
    assert mark == pytest.approx(GREEN_DISC, abs=0.5)
    reference = Attention()
    reference.teach([(user.rendered_frame.frame, [mark])])
    assert user.rendered_frame.result.weights.features == pytest.approx(reference.weights.features)
    user.press_keys("Ctrl+Z")
    assert user.rendered_frame.result.weights.features == initial_weights
    assert not user.teaching.has_unsaved_teaching


def test_marks_are_painted_only_on_their_frame_until_undone(user):
    points = (GREEN_DISC, RED_DISC)

    def find_marked_points():
        return [point for point in points if grab_colour_at(user, point) == QColor(ACCENT_COLOUR)]

    user.press_keys("T")
    for point in points:
        user.click_pixel(*point)
    user.press_keys("Esc")
    assert find_marked_points() == [GREEN_DISC, RED_DISC]
    assert user.window.annotations.selection is None
    user.press_keys(".")
    assert find_marked_points() == []
    user.press_keys(",", "Ctrl+Z")
    assert find_marked_points() == [GREEN_DISC]


def test_clicks_on_one_frame_are_taught_as_one_example(user):
    user.press_keys("T")
    for point in (GREEN_DISC, RED_DISC):
        user.click_pixel(*point)
    rendered_frame = user.rendered_frame
    reference = Attention()
    reference.teach([(rendered_frame.frame, get_displayed_marks(user))])
    assert rendered_frame.result.weights.features == pytest.approx(reference.weights.features)


def test_teaching_keeps_adaptation_mode_and_adaptation_keeps_teaching(user):
    user.press_keys("A")
    teach_green_disc(user)
    assert user.rendered_frame.result.settings.adaptation == "unsupervised"
    with user.expect_dialogs():
        user.press_keys("A")
    user.press_keys("Space")
    wait_until(lambda: get_displayed_index(user) > 60)
    top_spot = user.pause_at(60).result.spots[0]
    assert math.dist((top_spot.x, top_spot.y), GREEN_DISC) < 20
    assert user.teaching.mark_count == 1


@pytest.mark.parametrize("mirror", [False, True])
def test_drag_adds_box_mark_and_right_click_adds_negative_mark(user, mirror):
    if mirror:
        user.press_keys("M")
    user.press_keys("T")
    wait_until_idle(user.window)
    user.drag_pixels((225, 115), (255, 145))
    QTest.mouseClick(user.window.video, Qt.RightButton, pos=user.to_widget_point(*RED_DISC))
    box_mark, negative_mark = get_displayed_marks(user)
    assert box_mark == pytest.approx((225, 115, 30, 30), abs=1)
    assert isinstance(negative_mark, NotThis)
    assert negative_mark[:2] == pytest.approx(RED_DISC, abs=0.5)
    assert grab_colour_at(user, RED_DISC).name() == ALERT_COLOUR
    user.press_keys("Ctrl+Z")
    assert grab_colour_at(user, RED_DISC).name() != ALERT_COLOUR
    assert get_displayed_marks(user) == [box_mark]


def test_likeness_check_box_is_enabled_only_while_model_is_taught(user):
    check_box = user.window.panels.settings.cue_mixer.check_boxes["likeness"]
    assert not check_box.isEnabled()
    teach_green_disc(user)
    check_box.click()
    assert user.rendered_frame.result.likeness is None
    assert check_box.isEnabled()
    user.press_keys("Ctrl+Z")
    wait_until_idle(user.window)
    assert not check_box.isEnabled()


def test_label_appears_when_taught_target_is_not_in_view(user, monkeypatch):
    render_label = Mock(wraps=target_status._render_message)
    monkeypatch.setattr(target_status, "_render_message", render_label)
    teach_green_disc(user)
    render_label.assert_not_called()
    user.trigger_command("Turned by 90 degrees")
    wait_until_idle(user.window)
    render_label.assert_called()


def test_taught_weights_survive_toggling_cues_and_features(user):
    teach_green_disc(user)
    taught_weights = user.rendered_frame.result.weights
    panel = user.window.panels.settings
    for cue_name in ("chromaticity", "intensity", "chromaticity", "intensity"):
        panel.cue_mixer.check_boxes[cue_name].click()
        wait_until_idle(user.window)
    assert user.rendered_frame.result.weights.cues == pytest.approx(taught_weights.cues)
    for key in (Qt.Key_Down, Qt.Key_Up):
        QTest.keyClick(panel.advanced_form.controls["Opposite colours"], key)
        wait_until_idle(user.window)
    assert user.rendered_frame.result.weights.features == pytest.approx(taught_weights.features)


def test_reset_also_resets_weights_of_disabled_cue(user):
    teach_green_disc(user)
    check_box = user.window.panels.settings.cue_mixer.check_boxes["chromaticity"]
    check_box.click()
    with user.expect_dialogs("Discard"):
        user.press_keys("R")
    check_box.click()
    default_weights = Attention().weights.features
    assert user.rendered_frame.result.weights.features == pytest.approx(default_weights)


@pytest.mark.usefixtures("download_failure")
def test_teaching_cancels_pending_profile_download(user):
    user.click_button("profile gaze")
    wait_until(lambda: user.window.status_bar.progress_bar.value() == 40)
    user.press_keys("T")
    user.click_pixel(*GREEN_DISC)
    wait_until(lambda: not user.player.jobs.running_jobs)
    assert is_taught(user)


def test_saved_profile_restores_taught_weights_and_is_named(user, tmp_path):
    teach_green_disc(user)
    with user.expect_dialogs(tmp_path / "green"):
        user.press_keys("Ctrl+S")
    profile_path = tmp_path / "green.json"
    taught_weights = user.rendered_frame.result.weights.features
    assert Attention(profile=profile_path).weights.features == pytest.approx(taught_weights)
    user.press_keys("R")
    assert not is_taught(user)
    with user.expect_dialogs(profile_path):
        user.trigger_command("load profile")
    assert is_taught(user)
    assert user.window.panels.settings.profile_label.text() == "Profile: green.json"
    assert user.window.status_bar.currentMessage().endswith("green.json")
    user.trigger_command("Against the paper profile")
    captions = [pane.caption for pane in user.rendered_frame.panes]
    assert captions == ["green.json profile", "paper profile"]


def test_mark_added_during_profile_save_counts_as_unsaved(user, tmp_path):
    rendered_frame = user.rendered_frame
    user.model.save_profile(tmp_path / "before.json")
    user.teaching.teach_mark(rendered_frame, GREEN_DISC)
    assert is_taught(user)
    assert user.teaching.has_unsaved_teaching


def test_corrupt_profile_is_named_in_error_and_teaching_is_kept(user, tmp_path):
    teach_green_disc(user)
    (tmp_path / "bad.json").write_text("{")
    with user.expect_dialogs(tmp_path / "bad.json", "Discard"):
        user.trigger_command("load profile")
    assert "bad.json" in user.error_message
    assert is_taught(user)
    assert user.teaching.has_unsaved_teaching


@pytest.mark.parametrize("command_name", ["reset", "profile paper", "tour", "quit"])
def test_discarding_unsaved_teaching_requires_confirmation(user, command_name, tmp_path):
    if command_name == "quit":
        # Quitting loses a mark only if its source has no session, as with a camera.
        user.window.sessions.close_session()
    teach_green_disc(user)
    taught_settings = user.model.settings
    # Cancel the confirmation, and then the file dialog that follows it.
    for responses in ([None], ["Save", None]):
        with user.expect_dialogs(*responses):
            user.trigger_command(command_name)
        assert is_taught(user)
        assert user.window.isVisible()
        assert user.model.settings == taught_settings
    profile_path = tmp_path / "saved.json"
    with user.expect_dialogs("Save", profile_path):
        user.trigger_command(command_name)
    wait_until(lambda: not user.window.isVisible() or not user.teaching.mark_count)
    assert Attention(profile=profile_path).weights.cues["chromaticity"] > 0.5


def test_calibration_matches_library(user, clip_path):
    uncalibrated_overall = user.rendered_frame.result.overall
    user.click_button("calibrate")
    reference = Attention()
    with open_source(clip_path) as source:
        reference.calibrate(source)
    expected_overall = reference.look(user.rendered_frame.frame).overall
    assert user.rendered_frame.result.overall == pytest.approx(expected_overall)
    assert user.rendered_frame.result.overall != uncalibrated_overall


@pytest.mark.parametrize("mirror", [False, True])
def test_dragged_area_is_ignored_until_cleared(user, mirror):
    if mirror:
        user.press_keys("M")
    user.press_keys("X")
    assert has_spot_on_red_disc(user)
    user.drag_pixels((110, 90), (30, 25))
    assert user.rendered_frame.result.settings.ignore[0] == pytest.approx((30, 25, 80, 65), abs=1)
    assert not has_spot_on_red_disc(user)
    user.click_button("ignore nothing")
    assert has_spot_on_red_disc(user)


def test_opening_another_source_clears_ignored_areas_and_regions(user):
    for tool_key in ("X", "G"):
        user.press_keys(tool_key)
        user.drag_pixels((30, 25), (110, 90))
    user.trigger_command("demo")
    assert user.rendered_frame.result.settings.ignore == ()
    assert user.rendered_frame.render_options.regions == ()


def test_invalid_mask_is_rejected_and_valid_mask_suppresses_spot(user, tmp_path):
    (tmp_path / "bad.png").write_text("no picture")
    with user.expect_dialogs(tmp_path / "bad.png"):
        user.trigger_command("ignore mask")
    assert "bad.png" in user.error_message
    assert user.rendered_frame.result.settings.ignore == ()
    mask = np.zeros((180, 320, 3), np.uint8)
    mask[20:100, 30:120] = 255
    write_image(tmp_path / "mask.png", mask)
    with user.expect_dialogs(tmp_path / "mask.png"):
        user.trigger_command("ignore mask")
    assert not has_spot_on_red_disc(user)


def test_download_does_not_block_stepping_and_failure_keeps_profile(user, download_failure):
    user.click_button("profile gaze")
    wait_until(lambda: user.window.status_bar.progress_bar.value() == 40)
    user.press_keys(".")
    wait_until(lambda: get_displayed_index(user) == 11)
    download_failure.set()
    assert user.error_message == "You are offline."
    assert user.rendered_frame.result.settings == Settings()
    assert user.window.action_registry["profile classic"].isChecked()


def test_comparison_waiting_for_download_does_not_replace_later_comparison(user, monkeypatch):
    download_finished = threading.Event()
    monkeypatch.setattr(Attention, "prepare", lambda *_: download_finished.wait())
    user.trigger_command("Against the gaze profile")
    wait_until(lambda: user.player.jobs.running_jobs)
    user.trigger_command("Adapted against generic")
    download_finished.set()
    assert user.rendered_frame.panes[1].caption == "generic weights"


@pytest.mark.usefixtures("download_failure")
def test_cancelling_download_leaves_objects_cue_off(user):
    check_box = user.window.panels.settings.cue_mixer.check_boxes["objects"]
    check_box.click()
    wait_until(user.window.status_bar.cancel_button.isVisible)
    user.window.status_bar.cancel_button.click()
    assert user.rendered_frame.result.settings == Settings()
    assert not check_box.isChecked()


def test_starting_offline_with_gaze_profile_falls_back_to_classic_with_error(
    open_window, clip_path, download_failure
):
    download_failure.set()
    user = open_window(clip_path, attention=Attention(profile="gaze"))
    assert user.rendered_frame.result.settings == Settings()
    assert user.error_message.startswith("You are offline.")


@pytest.mark.usefixtures("objects_network")
def test_gaze_profile_button_enables_motion_objects_and_centre_prior(user):
    user.click_button("profile gaze")
    assert {"motion", "objects"} < set(user.rendered_frame.result.spots[0].shares)
    check_box = user.window.panels.settings.centre_prior_check_box
    assert check_box.isChecked()
    check_box.click()
    assert not user.rendered_frame.result.settings.centre_prior


def test_shortcuts_work_while_spin_box_has_focus(user):
    spin_box = user.window.panels.settings.spot_count_spin_box
    # With no keys, this only activates the window.
    user.press_keys()
    spin_box.setFocus()
    spin_box.selectAll()
    QTest.keyClicks(spin_box, "2n")
    QTest.keyClick(spin_box, Qt.Key_Return)
    assert user.rendered_frame.result.settings == Settings(top=2, normalization="instantaneous")
