"""Tests of two sources side by side, of their regions, and of the exported audio."""

from dataclasses import replace

import cv2
import pytest
from PyQt5.QtCore import Qt
from PyQt5.QtTest import QTest

from foveate import Attention
from foveate.export import read_regions
from scripts.support.window_driver import wait_until_idle
from tests.support.av_sync_clip import measure_audio_lags, write_av_sync_clip
from tests.support.cli_runner import run_analyze
from tests.support.design_versions import BUTTON_BOX, LOGO_BOX, make_advert_images, make_page_image
from tests.support.parsed_page import ParsedPage
from tests.support.synthetic_video import write_video

# The column of the regions table that holds a region's time range.
TIME_RANGE_COLUMN = 4


def compare_with_source(user, second_path):
    """Open `second_path` in the second pane, and pause at frame 0."""
    with user.expect_dialogs(second_path):
        user.trigger_command("compare source")
    assert len(user.rendered_frame.panes) == 2
    user.pause_at(0)


def drag_region(user, start, end, pane=0):
    """Drag from frame point `start` to `end` in the pane with index `pane`. Return all regions."""
    user.drag_mouse(
        user.window.video, user.to_widget_point(*start, pane), user.to_widget_point(*end, pane)
    )
    return user.rendered_frame.render_options.regions


def list_comparable_texts(page):
    """Return the texts of the report `page`, without its track ids and its command line.

    The window's track ids continue from those of playback, and it has no command line.
    """
    end_index = page.texts.index("To repeat this run")
    return [text for text in page.texts[:end_index] if not text.startswith("#")]


@pytest.mark.parametrize("suffix", [".png", ".mp4"])
def test_report_of_two_sources_matches_cli_report(open_window, tmp_path, suffix):
    is_video = suffix == ".mp4"
    paths = [tmp_path / f"a{suffix}", tmp_path / f"b{suffix}"]
    for path, bold in zip(paths, (False, True), strict=True):
        if is_video:
            write_video(path, make_advert_images(bold=bold))
        else:
            cv2.imwrite(str(path), make_page_image(bold=bold))
    user = open_window(paths[0], attention=Attention("live"))
    compare_with_source(user, paths[1])
    x, y, width, height = LOGO_BOX if is_video else BUTTON_BOX
    user.press_keys("G")
    drag_region(user, (x, y), (x + width, y + height))
    panel = user.show_panel(user.window.panels.regions)
    panel.refresh_contents()
    QTest.keyClicks(panel.report_title_edit, "Bolder?")
    if is_video:
        for row_index in range(2):
            panel.table.topLevelItem(row_index).setText(TIME_RANGE_COLUMN, "1,2-")
            wait_until_idle(user.window)
            assert user.player.regions.active_regions[row_index].start == 1.2
    regions_path = tmp_path / "regions.csv"
    with user.expect_dialogs(regions_path, tmp_path / "window.html"):
        user.click_button("save regions")
        user.click_button("export report")
    wait_until_idle(user.window)

    options = ("--profile", "live", "--regions", regions_path, "--title", "Bolder?")
    run_analyze(*paths, *options, "--report", tmp_path / "terminal.html")
    window_page = ParsedPage(tmp_path / "window.html")
    cli_page = ParsedPage(tmp_path / "terminal.html")
    assert list_comparable_texts(window_page) == list_comparable_texts(cli_page)
    assert any(text.endswith("points more.") for text in window_page.texts)


def test_sources_with_different_frame_rates_and_sizes_stay_synchronized(
    open_window, clip_path, disc_images, tmp_path
):
    portrait_images = [cv2.resize(image, (90, 160)) for image in disc_images[:20]]
    times = [frame_index / 10 for frame_index in range(20)]
    second_path = write_video(tmp_path / "tall.mp4", portrait_images, times=times)
    user = open_window(clip_path)
    compare_with_source(user, second_path)
    for first_index, expected_second_index in ((25, 10), (26, 10), (5, 2), (150, 19)):
        pane = user.pause_at(first_index).panes[1]
        assert pane.frame.index == expected_second_index
        assert pane.result.overall == pytest.approx(Attention().look(pane.frame).overall)
    image_rect = user.window.video.get_viewports()[1].image_rect
    assert image_rect.width() / image_rect.height() == pytest.approx(90 / 160, abs=0.01)
    with user.expect_dialogs(tmp_path / "both.png"):
        user.trigger_command("snapshot")
    user.press_keys("C")
    assert len(user.rendered_frame.panes) == 1
    assert cv2.imread(str(tmp_path / "both.png")).shape[:2] == (180, 640)


def test_moving_resizing_and_deleting_region_affect_only_its_source(
    open_window, clip_path, disc_images, tmp_path
):
    second_path = write_video(tmp_path / "b.mp4", disc_images[:5])
    user = open_window(clip_path)
    compare_with_source(user, second_path)
    user.press_keys("G")
    initial_left_region, _ = drag_region(user, (40, 30), (110, 90))
    _, moved_region = drag_region(user, (70, 60), (170, 80), pane=1)
    assert moved_region.rectangle == pytest.approx((140, 50, 70, 60), abs=2)
    left_region, resized_region = drag_region(user, (210, 110), (250, 120), pane=1)
    assert left_region == initial_left_region
    assert resized_region.rectangle == pytest.approx((140, 50, 110, 70), abs=2)
    QTest.mouseClick(user.window.video, Qt.RightButton, pos=user.to_widget_point(70, 60))
    assert user.rendered_frame.render_options.regions == (resized_region,)


def test_unsaved_regions_survive_source_switch_and_prompt_before_discard(
    user, clip_path, disc_images, tmp_path
):
    user.press_keys("G")
    (region,) = drag_region(user, (40, 30), (110, 90))
    user.window.open_commands.open_location(write_video(tmp_path / "b.mp4", disc_images[:5]))
    assert user.rendered_frame.render_options.regions == ()
    user.window.open_commands.open_location(clip_path)
    assert user.rendered_frame.render_options.regions == (region,)
    regions_path = tmp_path / "regions.csv"
    with user.expect_dialogs("Save", regions_path, regions_path):
        user.trigger_command("open regions")
    assert read_regions(regions_path) == [replace(region, source=clip_path.name)]
    assert user.rendered_frame.render_options.regions == (region,)


def test_quitting_prompts_for_regions_of_source_without_session(user):
    user.trigger_command("demo")
    user.pause_at(0)
    user.press_keys("G")
    drag_region(user, (40, 30), (110, 90))
    with user.expect_dialogs("Save", None):
        user.window.close()
    assert user.window.isVisible()


def test_exported_overlay_has_synchronized_audio(open_window, tmp_path):
    user = open_window(write_av_sync_clip(tmp_path / "a.mp4", 60))
    output_path = tmp_path / "overlay.mp4"
    with user.expect_dialogs(output_path):
        user.trigger_command("export overlay")
    wait_until_idle(user.window)
    assert measure_audio_lags(output_path) == pytest.approx([0, 0], abs=0.01)


def test_ignored_area_persists_until_left_source_changes(user, disc_images, tmp_path):
    second_path = write_video(tmp_path / "b.mp4", disc_images[:5])
    user.press_keys("X")
    user.drag_pixels((40, 30), (110, 90))
    (area,) = user.rendered_frame.result.settings.ignore
    compare_with_source(user, second_path)
    assert user.rendered_frame.result.settings.ignore == (area,)
    user.press_keys("C")
    assert len(user.rendered_frame.panes) == 1
    assert user.rendered_frame.result.settings.ignore == (area,)
    user.window.open_commands.open_location(second_path)
    assert user.rendered_frame.result.settings.ignore == ()


def test_quitting_does_not_prompt_for_copies_of_session_regions(user, disc_images, tmp_path):
    user.player.regions.add_region((40, 30, 70, 60))
    compare_with_source(user, write_video(tmp_path / "b.mp4", disc_images[:5]))
    user.player.regions.add_region((140, 30, 70, 60))
    with user.expect_dialogs():
        user.window.close()
    assert not user.window.isVisible()


def test_quitting_prompts_for_edited_region_of_comparison_source(user, disc_images, tmp_path):
    compare_with_source(user, write_video(tmp_path / "b.mp4", disc_images[:5]))
    user.press_keys("G")
    drag_region(user, (40, 30), (110, 90))
    drag_region(user, (70, 60), (170, 80), pane=1)
    with user.expect_dialogs(None):
        user.window.close()
    assert user.window.isVisible()
