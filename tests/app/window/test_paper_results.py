"""Outputs for a paper: Tables 1 to 3, their side in Compare, snapshot sizes and track files."""

import csv

import numpy as np
import pytest
from PyQt5.QtWidgets import QApplication

from foveate import Attention, open_source, overlay
from foveate.media import read_image
from foveate.statistics import Summary
from foveate.statistics.published import get_published_tables
from foveate_app.window.panels.side_label import SideLabel
from scripts.support.window_driver import wait_until_idle
from scripts.support.window_user import respond_to_dialog
from tests.app.window.helpers import WHITE_DISC
from tests.support.cli_runner import run_foveate
from tests.support.synthetic_video import write_video

LEFT_SIDE = "Left side: long-term normalization"
RIGHT_SIDE = "Right side: instantaneous normalization"


@pytest.fixture
def drawn_captions(monkeypatch):
    """A list that receives the text of each caption that is drawn into an image."""
    captions = []
    draw_caption = overlay.draw_caption

    def record_and_draw(pixels, caption):
        captions.append(caption)
        draw_caption(pixels, caption)

    monkeypatch.setattr(overlay, "draw_caption", record_and_draw)
    return captions


def run_export(user, command_name, *responses):
    with user.expect_dialogs(*responses):
        user.trigger_command(command_name)
    wait_until_idle(user.window)


@pytest.mark.parametrize("width", [4, 801, 1280])
def test_snapshot_of_comparison_has_typed_width_and_captions(user, tmp_path, drawn_captions, width):
    user.press_keys("C")
    wait_until_idle(user.window)
    run_export(user, "sized snapshot", str(width), tmp_path / "both.png")
    assert read_image(tmp_path / "both.png").shape[:2] == (round(width // 2 * 180 / 320), width)
    assert drawn_captions == [LEFT_SIDE, RIGHT_SIDE]


def test_snapshot_of_one_pane_has_no_caption(user, tmp_path, drawn_captions):
    run_export(user, "sized snapshot", "800", tmp_path / "one.png")
    assert read_image(tmp_path / "one.png").shape[:2] == (450, 800)
    assert drawn_captions == []


def test_every_panel_names_its_side_only_during_comparison(user):
    labels = user.window.findChildren(SideLabel)
    assert len(labels) == len(user.window.docks.dock_by_panel)
    user.press_keys("C")
    wait_until_idle(user.window)
    assert {(label.text(), label.isHidden()) for label in labels} == {(LEFT_SIDE, False)}
    user.click_pixel(*WHITE_DISC, pane=1)
    assert any(RIGHT_SIDE in label.text() and LEFT_SIDE in label.text() for label in labels)
    user.trigger_command("copy values")
    assert QApplication.clipboard().text().endswith("\tright\n")
    user.press_keys("C")
    wait_until_idle(user.window)
    assert all(label.isHidden() for label in labels)


def test_exports_of_comparison_name_left_side(user, tmp_path):
    def accept_suggested_name(dialog):
        suggested_names.append(dialog.selectedFiles()[0])
        respond_to_dialog(dialog, tmp_path / "left.mp4")

    suggested_names = []
    user.player.playback.set_loop_range(10, 12)
    run_export(user, "export overlay", "Loop", tmp_path / "plain.mp4")
    user.press_keys("C")
    wait_until_idle(user.window)
    run_export(user, "export overlay", "Loop", accept_suggested_name)
    assert suggested_names[0].endswith("discs-overlay-left.mp4")
    with open_source(tmp_path / "plain.mp4") as plain, open_source(tmp_path / "left.mp4") as left:
        difference = np.abs(plain.frame_at(0).image.astype(int) - left.frame_at(0).image)
    assert difference[:25].mean() > 5 * difference[25:].mean()
    run_export(user, "export report", "Loop", tmp_path / "report.html")
    assert LEFT_SIDE in (tmp_path / "report.html").read_text()
    run_export(user, "export plots", tmp_path / "plots.svg")
    assert LEFT_SIDE in (tmp_path / "plots.svg").read_text()


def test_tables_have_one_row_per_clip_over_its_loop_range(user, clip_path, disc_images, tmp_path):
    other_path = write_video(tmp_path / "=grey.mp4", [image[100:] for image in disc_images[:9]])
    user.player.playback.set_loop_range(20, 39)
    user.window.open_commands.open_location(other_path)
    wait_until_idle(user.window)
    user.pause_at(0)
    user.trigger_command("tables")
    dialog = user.window.tables_dialog
    with user.expect_dialogs(tmp_path / "tables.csv"):
        dialog.save_button.click()
    with (tmp_path / "tables.csv").open() as file:
        rows = list(csv.DictReader(file))
    expected_names = ["discs.mp4", "'=grey.mp4", "football", "indoor", "traffic"]
    assert [row["clip"] for row in rows] == expected_names
    assert [row["frames"] for row in rows] == ["20", "9", "250", "250", "250"]
    assert (rows[0]["first_frame"], rows[0]["last_frame"]) == ("20", "39")
    assert (rows[3]["model"], rows[3]["orientation_percent"]) == ("published", "89.5")

    summary = Summary()
    with open_source(clip_path) as source:
        for frame in source.frames(20, 40):
            summary.add(Attention().look(frame))
    colours = summary.contributions("chromaticity")
    expected_values = {
        "chromaticity_percent": 100 * summary.contributions()["chromaticity"].share,
        "intensity_mean": summary.contributions()["intensity"].mean,
        "red-green_percent": 100 * (colours["red"].share + colours["green"].share),
    }
    values = {name: float(rows[0][name]) for name in expected_values}
    assert values == pytest.approx(expected_values, rel=1e-3)

    dialog.copy_button.click()
    copied_lines = QApplication.clipboard().text().splitlines()
    assert list(csv.DictReader(copied_lines, delimiter="\t")) == rows
    dialog.table.selectRow(1)
    assert not dialog.remove_button.isEnabled()
    dialog.table.selectRow(0)
    dialog.remove_button.click()
    assert dialog.table.item(0, 0).text() == "=grey.mp4"


def test_published_percentages_agree_with_published_means():
    for tables in get_published_tables().values():
        for table in tables.values():
            total = sum(contribution.mean for contribution in table.values())
            for contribution in table.values():
                assert contribution.mean / total == pytest.approx(contribution.share, abs=0.005)


def test_mot_and_box_exports_equal_those_of_analyze(user, clip_path, tmp_path):
    run_export(user, "export mot", tmp_path / "window.txt")
    run_export(user, "export boxes", tmp_path / "window.csv")
    options = ["--mot", tmp_path / "cli.txt", "--spots", tmp_path / "cli.csv", "--boxes"]
    run_foveate("analyze", clip_path, *options)
    assert (tmp_path / "window.txt").read_text() == (tmp_path / "cli.txt").read_text() != ""
    assert (tmp_path / "window.csv").read_text() == (tmp_path / "cli.csv").read_text()
    with (tmp_path / "window.csv").open() as file:
        assert "bbox_width" in next(csv.reader(file))


def test_mot_export_of_two_files_replaces_no_unconfirmed_file(user, tmp_path, disc_images):
    run_export(user, "compare source", write_video(tmp_path / "b.mp4", disc_images[:5]))
    (tmp_path / "tracks-b.txt").write_text("earlier work")
    run_export(user, "export mot", tmp_path / "tracks.txt")
    assert "tracks-b.txt exists" in user.error_message
    assert (tmp_path / "tracks-b.txt").read_text() == "earlier work"
