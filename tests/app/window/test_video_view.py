"""Tests of the video view and of the panels that explain it: views, clicks, maps and regions."""

import numpy as np
import pytest
from PyQt5.QtCore import QPoint, Qt
from PyQt5.QtTest import QTest
from PyQt5.QtWidgets import QLabel, QLineEdit

from foveate import CUES, Attention
from foveate.media import ArraySource
from foveate.overlay import VIEWS
from foveate.statistics import compute_frame_shares
from foveate_app.player.playback.source_factory import SourceFactory
from foveate_app.window.panels.explanation import format_mean
from scripts.support.window_driver import wait_until, wait_until_idle
from tests.app.window.helpers import (
    BACKGROUND_LEVEL,
    RED_DISC,
    WHITE_DISC,
    convert_to_bgra,
    get_red_disc_x,
    grab_video_view,
    record_rendered_frames,
)


def get_chart_shares(chart):
    """Return the shares of the bars of `chart` by name. Headings have no share."""
    return {bar.name: bar.share for bar in chart.bars if bar.share is not None}


def get_intensity_weights(user):
    """Return the weight of the intensity cue in each pane."""
    return [pane.result.weights.cues["intensity"] for pane in user.rendered_frame.panes]


def test_view_key_cycles_through_all_views_with_distinct_pixels(user):
    pixels_by_view = {}
    for _ in VIEWS:
        user.press_keys("V")
        view = user.rendered_frame.render_options.view
        pixels_by_view[view] = convert_to_bgra(grab_video_view(user)).tobytes()
    assert len(set(pixels_by_view.values())) == len(VIEWS)
    user.trigger_command("view heat")
    assert user.rendered_frame.render_options.view == "heat"


def test_video_view_paints_rendered_image_exactly(user):
    screenshot = convert_to_bgra(grab_video_view(user))
    rect = user.window.video.get_viewports()[0].image_rect.toRect()
    painted_image = screenshot[rect.top() : rect.bottom() + 1, rect.left() : rect.right() + 1]
    assert np.array_equal(painted_image, user.rendered_frame.panes[0].image)


def test_large_markers_cover_more_pixels(user):
    def count_foreground_values():
        image = user.rendered_frame.panes[0].image[..., :3].astype(int)
        return (np.abs(image - BACKGROUND_LEVEL) > 30).sum()

    initial_count = count_foreground_values()
    user.press_keys("L")
    assert count_foreground_values() > 1.2 * initial_count


def test_overlay_matches_displayed_frame_through_seeks_and_setting_changes(open_window, clip_path):
    user = open_window(clip_path)
    rendered_frames = record_rendered_frames(user)
    for key in ["Right", "N", "Left", "C", "Home", "N", "V", "Right"]:
        user.press_keys(key)
        min_count = len(rendered_frames) + 2
        wait_until(lambda min_count=min_count: len(rendered_frames) >= min_count)
    for rendered_frame in rendered_frames:
        frame_index = rendered_frame.frame.index
        for pane in rendered_frame.panes:
            assert pane.result.index == frame_index
            red_spot = max(
                pane.result.spots, key=lambda spot: spot.feature_shares["red"] * spot.saliency
            )
            assert red_spot.x == pytest.approx(get_red_disc_x(frame_index), abs=13)


@pytest.mark.parametrize("mirror", [False, True])
@pytest.mark.parametrize("pane_count", [1, 2])
def test_click_selects_frame_pixel_painted_under_pointer(open_window, mirror, pane_count):
    # Each pixel's blue value is 4 times its x, and its green value is 4 times its y.
    columns, rows = np.meshgrid(range(60), range(40))
    ramp_image = np.dstack([4 * columns, 4 * rows, np.zeros_like(rows)]).astype(np.uint8)
    factory = SourceFactory("ramp", lambda: ArraySource([ramp_image]), mirror=mirror)
    user = open_window(factory, attention=Attention(top=1))
    if pane_count == 2:
        user.press_keys("C")
    for window_size in ((900, 620), (1367, 769), (1001, 1100)):
        user.window.resize(*window_size)
        user.press_keys("Esc")
        screenshot = convert_to_bgra(grab_video_view(user))
        rect = user.window.video.get_viewports()[-1].image_rect
        errors = []
        for x_fraction, y_fraction in np.random.default_rng(0).uniform(0.05, 0.85, (25, 2)):
            x = int(rect.x() + x_fraction * rect.width())
            y = int(rect.y() + y_fraction * rect.height())
            QTest.mouseClick(user.window.video, Qt.LeftButton, Qt.ShiftModifier, QPoint(x, y))
            selection = user.window.annotations.selection
            assert selection.pane_index == pane_count - 1
            painted_point = screenshot[y, x, :2] / 4
            errors.append(np.abs(painted_point - (selection.x, selection.y)).max())
        # A few clicks hit the overlay's markers, which hide the ramp.
        assert np.percentile(errors, 80) < 0.3


def test_maps_panel_lists_every_map_with_share_and_click_toggles_enlargement(user):
    maps_panel = user.show_panel(user.window.panels.maps)
    wait_until(lambda: maps_panel.thumbnails)
    result = user.rendered_frame.result
    thumbnails = {thumbnail.name: thumbnail for thumbnail in maps_panel.thumbnails}
    assert set(thumbnails) == {"saliency", *result.maps()}
    assert thumbnails["chromaticity"].share == compute_frame_shares(result)["chromaticity"]
    feature_share_sum = thumbnails["bright"].share + thumbnails["dark"].share
    assert feature_share_sum == pytest.approx(thumbnails["intensity"].share)

    click_point = maps_panel.get_thumbnail_rect(thumbnails["red"]).center().toPoint()
    QTest.mouseClick(maps_panel, Qt.LeftButton, pos=click_point)
    # The last 80 rows contain the legend.
    brightness = user.rendered_frame.panes[0].image[:-80, :, :3].sum(axis=2)
    row, column = np.unravel_index(brightness.argmax(), brightness.shape)
    scale = 320 / brightness.shape[1]
    assert (column * scale, row * scale) == pytest.approx(RED_DISC, abs=12)
    QTest.mouseClick(maps_panel, Qt.LeftButton, pos=click_point)
    assert user.rendered_frame.render_options.map_name is None


def test_explanation_panel_shows_shares_of_clicked_spot_and_contribution_tables(user):
    panel = user.window.panels.explanation
    title_label = panel.point_title_label
    for point, expected_cue, feature in (
        (RED_DISC, "chromaticity", "red"),
        (WHITE_DISC, "intensity", "bright"),
    ):
        user.click_pixel(*point)
        selection = user.window.annotations.selection
        position_text = f"at {selection.x:.0f}, {selection.y:.0f}"
        wait_until(lambda text=position_text: text in title_label.text())
        explanation = user.rendered_frame.result.explain(selection.x, selection.y)
        assert title_label.text().startswith("Spot")
        expected_shares = {**explanation.cues, **explanation.features}
        assert get_chart_shares(panel.point_chart) == pytest.approx(expected_shares)
        assert max(explanation.cues, key=explanation.cues.get) == expected_cue
        feature_bar = next(bar for bar in panel.point_chart.bars if bar.name == feature)
        assert feature_bar.scales == explanation.scales[feature]
    wait_until(lambda: panel.statistics_chart.bars)
    heading_prefixes = [bar.name[:7] for bar in panel.statistics_chart.bars if bar.share is None]
    assert heading_prefixes == ["Table 1", "Table 2", "Table 3"]
    user.click_pixel(200, 30, Qt.ShiftModifier)
    wait_until(lambda: title_label.text().startswith("The point at 200, 30"))


def test_selection_follows_moving_spot(user):
    user.click_pixel(*RED_DISC)
    for _ in range(15):
        user.press_keys(".")
        wait_until_idle(user.window)
    assert user.window.annotations.selection.x == pytest.approx(85, abs=5)


def test_comparison_defaults_to_normalization_and_commands_change_second_pane(user):
    user.press_keys("C")
    left_pane, right_pane = user.rendered_frame.panes
    assert left_pane.caption == "long-term normalization"
    assert right_pane.caption == "instantaneous normalization"
    expected_settings = left_pane.result.settings.replace_options(normalization="instantaneous")
    assert right_pane.result.settings == expected_settings
    user.model.set_cue_weight("intensity", 0.8)
    assert get_intensity_weights(user) == pytest.approx([0.8, 0.8])
    user.click_button("Adapted against generic")
    assert get_intensity_weights(user) == pytest.approx([0.8, 1 / 3])
    user.trigger_command("Against competition: none")
    assert user.rendered_frame.panes[1].caption == "no competition"
    user.trigger_command("Against the paper profile")
    assert user.rendered_frame.panes[1].result.settings == Attention(profile="paper").settings
    user.press_keys("C")
    assert len(user.rendered_frame.panes) == 1


def test_regions_table_shows_current_share_and_keeps_markup_in_names(user):
    user.click_button("region")
    user.drag_pixels((40, 30), (110, 90))
    table = user.window.panels.regions.table
    (region,) = user.rendered_frame.render_options.regions
    assert region.rectangle == pytest.approx((40, 30, 70, 60), abs=1)

    def is_current_share_displayed():
        share = region.compute_saliency_share(user.rendered_frame.result)
        return table.topLevelItem(0).text(1) == f"{share:.1%}"

    wait_until(is_current_share_displayed)
    share_with_disc = region.compute_saliency_share(user.rendered_frame.result)
    # By frame 95, the red disc has left the region.
    assert region.compute_saliency_share(user.pause_at(95).result) < share_with_disc / 2
    wait_until(is_current_share_displayed)

    table.itemDoubleClicked.emit(table.topLevelItem(0), 0)
    name_editor = table.findChild(QLineEdit)
    QTest.keyClicks(name_editor, "<b>a & n</b>")
    QTest.keyClick(name_editor, Qt.Key_Return)
    wait_until(lambda: user.player.display.render_options.regions[0].name == "<b>a & n</b>")
    QTest.mouseClick(user.window.panels.regions.remove_button, Qt.LeftButton)
    assert user.rendered_frame.render_options.regions == ()


def test_help_dialog_lists_shortcuts_and_every_cue(user):
    user.press_keys("?")
    dialog = user.window.help_dialog
    assert dialog.isVisible()
    shortcuts_html = "".join(label.text() for label in dialog.shortcut_labels)
    for key in ["Space", "Left", "Right", "Home", *",.[]NAVCTRSF?"]:
        assert f">{key}</b>" in shortcuts_html
    dialog_text = " ".join(label.text() for label in dialog.findChildren(QLabel))
    assert all(cue.description in dialog_text for cue in CUES.values())
    assert "dashed ring" in dialog_text


def test_format_mean_rounds_small_mean_to_zero_unless_all_are_small():
    assert [format_mean(mean, 0.62) for mean in (0.62, 5.8e-5)] == ["0.620", "0.000"]
    assert format_mean(5.8e-5, 1e-4) == "5.8e-05"
