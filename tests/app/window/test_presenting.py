"""Tests of presentation features (captions, the gauge, the tour) and of the saved preferences."""

import math
import time

import numpy as np
import pytest
from PyQt5.QtCore import QRectF
from PyQt5.QtGui import QPainter, QPixmap

from foveate import Attention
from foveate.overlay.layers.gauge import compute_gauge_fraction
from foveate_app.cli.show import _create_initial_model
from foveate_app.window.commands.tour import TOUR_STEPS
from foveate_app.window.preferences import Preferences
from foveate_app.window.widgets.theme import get_cue_colour
from scripts.support.window_driver import wait_until, wait_until_idle
from tests.app.window.helpers import GREEN_DISC


def advance_tour_to(user, title):
    """Start the tour, advance to the step with `title`, and return its rendered frame."""
    user.press_keys("P")
    while user.window.tour_bar.title_label.text() != title:
        wait_until_idle(user.window)
        user.press_keys("P")
    return user.rendered_frame


@pytest.mark.parametrize(
    ("key", "title_prefix"),
    [("N", "Instantaneous"), ("A", "Unsupervised"), ("V", "Heat"), ("C", "Long"), ("T", "Teach")],
)
def test_mode_key_shows_caption_in_full_screen(user, key, title_prefix):
    user.press_keys("F")
    wait_until_idle(user.window)
    # The event loop does not run after this key, so the caption cannot time out.
    user.press_keys(key)
    video = user.window.video
    assert video.caption.title.startswith(title_prefix)
    assert video.caption.text
    image_with_caption = video.grab().toImage()
    video.caption.clear()
    assert video.grab().toImage() != image_with_caption


def test_caption_avoids_drawn_spots(user):
    video = user.window.video
    user.pause_at(10)
    video.caption.show_text("Title", "An explanation of about the usual length, in a single line.")
    video.grab()
    marker_rects = video.get_marker_rects()
    spot = user.rendered_frame.get_spots()[0]
    spot_point = video.get_viewports()[0].to_screen_point(spot.x, spot.y)
    assert any(rect.contains(spot_point) for rect in marker_rects)
    assert not video.caption.rect.isEmpty()
    assert not any(rect.intersects(video.caption.rect) for rect in marker_rects)


def test_caption_moves_away_from_marker_and_stays_there(user):
    video = user.window.video
    caption = video.caption
    pixmap = QPixmap(video.size())

    def paint_caption(marker_rects):
        with QPainter(pixmap) as painter:
            caption.paint(painter, marker_rects)
        return caption.rect

    caption.show_text("Title", "An explanation.")
    marker_rect = QRectF(paint_caption([]))
    time.sleep(1)  # No event runs, so the caption cannot time out.
    moved_rect = paint_caption([marker_rect])
    time.sleep(1)
    assert not moved_rect.intersects(marker_rect)
    assert paint_caption([]) == moved_rect


def test_caption_disappears_after_timeout(user):
    user.press_keys("M")
    assert user.window.video.caption.title
    wait_until(lambda: not user.window.video.caption.title)


def test_dark_noise_empties_gauge_only_with_long_term_normalization():
    dark_images = np.random.default_rng(0).normal(8, 2, (8, 480, 640, 3)).clip(0).astype(np.uint8)

    def compute_gauge_fractions(normalization):
        attention = Attention("live", normalization=normalization)
        return [compute_gauge_fraction(attention.process(image)) for image in dark_images]

    assert max(compute_gauge_fractions("long-term")) < 0.05
    assert min(compute_gauge_fractions("instantaneous")) > 0.4


def test_tour_key_visits_every_step_and_restores_window(user):
    window = user.window
    user.press_keys("V")
    window.docks.raise_panel(window.panels.maps)
    for step in TOUR_STEPS:
        user.press_keys("P")
        expected_pane_count = 2 if step.compared_setting else 1
        assert len(user.rendered_frame.panes) == expected_pane_count
        assert window.tour_bar.title_label.text() == step.title
        assert user.model.profile_name == step.profile
        assert user.player.sources.frame_reader.source_factory.camera is None
        assert not window.panels.maps.isVisible()
    assert window.tour_bar.camera_button.isVisible()
    user.press_keys("P")
    assert user.rendered_frame.render_options.view == "heat"
    assert user.model.profile_name == "classic"
    assert not window.tour_bar.isVisible()
    wait_until(lambda: not window.panels.maps.visibleRegion().isEmpty())


def test_tour_faint_disc_stays_faint_only_with_long_term_normalization(user):
    panes = advance_tour_to(user, "Faint objects should stay faint").panes
    long_term_ratio, instantaneous_ratio = (
        pane.result.spots[1].saliency / pane.result.overall for pane in panes
    )
    assert long_term_ratio < 0.3
    assert instantaneous_ratio > 0.7


def test_tour_flashes_distract_unsupervised_but_not_robust_adaptation(user):
    advance_tour_to(user, "Learning from what lasts")
    # Restart, so that the result does not depend on how many frames have already played.
    user.pause_at(0)
    user.model.reset_weights()
    for _ in range(100):
        user.player.playback.step_frames(1)
        wait_until_idle(user.window)
    robust_spot, unsupervised_spot = (pane.result.spots[0] for pane in user.rendered_frame.panes)
    disc_centre = (0.72 * 800, 0.22 * 600)
    assert math.dist((robust_spot.x, robust_spot.y), disc_centre) < 40
    assert math.dist((unsupervised_spot.x, unsupervised_spot.y), disc_centre) >= 40


def test_opening_another_source_ends_tour(user, clip_path):
    advance_tour_to(user, "Teach it with a click")
    assert user.window.annotations.active_tool == "teach"
    assert not user.player.playback.is_playing
    user.window.open_commands.open_location(clip_path)
    wait_until_idle(user.window)
    assert user.window.tour.step_index is None
    assert user.window.annotations.active_tool == "inspect"


def test_quitting_during_tour_saves_profile_view_and_mark_scale_of_user(
    open_window, clip_path, tmp_path
):
    user = open_window(clip_path, preferences=Preferences(tmp_path / "window.ini"))
    user.trigger_command("profile paper")
    user.press_keys("V", "L")
    wait_until_idle(user.window)
    user.press_keys("P", "Ctrl+Q")
    preferences = Preferences(tmp_path / "window.ini")
    render_options = open_window(clip_path, preferences=preferences).rendered_frame.render_options
    assert preferences.profile == "paper"
    assert render_options.view == "heat"
    assert render_options.mark_scale == 1.7


@pytest.mark.parametrize(
    ("saved_profile", "options", "expected_profile"),
    [
        ("", {}, "live"),
        ("paper", {"top": 3}, "paper"),
        ("paper", {"profile": "classic"}, "classic"),
        ("gone.json", {}, "live"),
    ],
)
def test_initial_profile_prefers_option_to_preferences_to_default(
    qapp, monkeypatch, tmp_path, saved_profile, options, expected_profile
):
    preferences = Preferences(tmp_path / "window.ini")
    preferences.save_values({"profile": saved_profile, "view": "glow", "mark_scale": "huge"})
    monkeypatch.setattr(Preferences, "from_user_config", lambda: preferences)
    attention = _create_initial_model(options, None, is_project=False)
    assert attention.profile_name == expected_profile
    # The saved view and mark scale are invalid, so their defaults apply.
    assert preferences.get_overlay_style() == ("spots", 1)


def test_next_command_clears_error_banner(user, tmp_path):
    user.window.open_commands.open_location(tmp_path / "absent.mp4")
    assert "absent.mp4" in user.error_message
    user.press_keys("N")
    assert not user.window.banner.isVisible()


def test_cue_mixer_label_shows_share_instead_of_weight(user):
    mixer = user.window.panels.settings.cue_mixer
    spots = user.rendered_frame.result.spots
    expected_share = np.average(
        [spot.shares["chromaticity"] for spot in spots], weights=[spot.saliency for spot in spots]
    )
    # The share must differ from the cue's weight of 1/3 for the test to distinguish them.
    assert abs(expected_share - 1 / 3) > 0.05
    wait_until(lambda: mixer.share_labels["chromaticity"].text() == f"{expected_share:.0%}")


def test_colour_features_are_drawn_in_matching_hues(qapp):
    hues = [get_cue_colour(name).hue() for name in ("red", "yellow", "green", "blue")]
    assert hues == pytest.approx([0, 60, 120, 240], abs=15)


def test_end_tour_restores_model_without_areas_of_closed_source(user):
    user.teaching.teach_mark(user.rendered_frame, GREEN_DISC)
    user.press_keys("A", "N")
    user.model.set_cue_weight("intensity", 0.6)
    user.model.update_settings(top=2, frozen=True)
    wait_until_idle(user.window)
    expected_profile = user.model.state.profile
    user.window.annotations.add_ignored_area((280, 10, 30, 30))
    with user.expect_dialogs("Discard"):
        user.trigger_command("tour")
    wait_until_idle(user.window)
    assert user.model.settings.adaptation == "off"
    user.press_keys("Esc")
    wait_until_idle(user.window)
    assert user.model.state.profile == expected_profile
    assert (user.teaching.mark_count, user.teaching.has_unsaved_teaching) == (1, True)
