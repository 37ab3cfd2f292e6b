"""A seeded fuzz test of the window during playback. pytest-qt fails it on any exception."""

import itertools
import random

import pytest
from PyQt5.QtCore import QPoint, QPointF, Qt
from PyQt5.QtTest import QTest
from PyQt5.QtWidgets import QApplication, QFileDialog, QInputDialog

from foveate import Attention, media, open_source
from foveate.errors import DownloadError
from foveate_app.player.project.reader import read_project
from scripts.support.mjpeg_server import MjpegServer
from scripts.support.window_driver import run_event_loop, wait_until, wait_until_idle
from scripts.support.window_user import handle_dialogs, respond_to_dialog
from tests.app.window.helpers import write_gaze_table
from tests.support.synthetic_video import write_image_sequence

ACTION_COUNT = 2000
SEED = 4


@pytest.fixture
def offline_without_cameras(monkeypatch):
    """Make the download of the `objects` network fail, and list no cameras."""
    original_prepare = Attention.prepare

    def prepare_offline(attention, progress=None):
        if "objects" in attention.settings.cues:
            raise DownloadError("You are offline.")
        original_prepare(attention, progress)

    monkeypatch.setattr(Attention, "prepare", prepare_offline)
    monkeypatch.setattr(media, "list_cameras", list)


def build_weighted_actions(user, rng, locations, gaze_table_path):
    """Return a dict from each action, a function without arguments, to its relative frequency.

    Args:
        user: Operates the window.
        rng: Selects each action's target when the action runs.
        locations: The paths and URLs to open as sources.
        gaze_table_path: The gaze table to open.
    """
    window = user.window
    panels = window.panels
    commands = [
        command
        for command in window.action_registry.commands
        if command.name not in ("quit", "camera")
    ]
    shortcuts = [
        command.shortcut
        for command in commands
        if command.shortcut
        and not command.shortcut.startswith("Ctrl")
        and not command.shortcut.endswith("S")
    ]
    controls = [
        *panels.settings.advanced_form.controls.values(),
        *panels.settings.cue_mixer.sliders.values(),
        panels.settings.spot_count_spin_box,
        panels.viewers.time_offset_spin_box,
        *panels.viewers.rectangle_spin_boxes,
    ]
    drag_widgets = [window.video] * 3 + [
        window.transport.timeline,
        panels.plots,
        panels.plots,
        panels.explanation.track_list.viewport(),
        panels.maps,
        window.nss_plot,
    ]
    cue_check_boxes = list(panels.settings.cue_mixer.check_boxes.values())
    viewer_buttons = [panels.viewers.select_all_button, panels.viewers.select_none_button]
    dock_by_panel = window.docks.dock_by_panel

    def choose_point(widget):
        """Return a random point in `widget`, or up to 5 pixels outside it."""
        x = rng.randrange(-5, widget.width() + 5)
        y = rng.randrange(-5, widget.height() + 5)
        return QPoint(x, y)

    def drag_randomly():
        widget = rng.choice(drag_widgets)
        modifiers = rng.choice([Qt.NoModifier, Qt.NoModifier, Qt.ShiftModifier])
        user.drag_mouse(widget, choose_point(widget), choose_point(widget), modifiers=modifiers)

    def turn_wheel_on_plots():
        position = choose_point(panels.plots)
        modifiers = rng.choice([Qt.NoModifier, Qt.ShiftModifier])
        user.turn_wheel(panels.plots, position, rng.randrange(-6, 7), modifiers)

    def sort_tracks():
        order = rng.choice([Qt.AscendingOrder, Qt.DescendingOrder])
        panels.explanation.track_list.sortByColumn(rng.randrange(4), order)

    def delete_random_mark():
        mark_list = panels.learning.mark_list
        mark_list.update_rows()
        mark_list.setCurrentRow(rng.randrange(-1, mark_list.count()))
        panels.learning.delete_button.click()

    def operate_tables_dialog():
        window.action_registry["tables"].trigger()
        dialog = window.tables_dialog
        dialog.table.selectRow(rng.randrange(dialog.table.rowCount()))
        rng.choice([dialog.remove_button, dialog.copy_button, dialog.save_button]).click()

    def teach_random_mark():
        if rendered_frame := user.player.display.rendered_frame:
            width, height = rendered_frame.frame.size
            user.teaching.teach_mark(rendered_frame, (rng.randrange(width), rng.randrange(height)))

    def open_random_project():
        project_paths = sorted(gaze_table_path.parent.glob("saved/file*.foveate"))
        window.open_commands.open_location(rng.choice([None, *project_paths]))

    return {
        teach_random_mark: 2,
        delete_random_mark: 2,
        operate_tables_dialog: 1,
        open_random_project: 2,
        window.action_registry["save project"].trigger: 1,
        turn_wheel_on_plots: 4,
        sort_tracks: 1,
        lambda: QTest.mouseDClick(panels.plots, Qt.LeftButton, pos=choose_point(panels.plots)): 2,
        lambda: user.player.selected_track.seek_track(rng.randrange(1, 5)): 3,
        lambda: user.press_keys(rng.choice(shortcuts)): 30,
        lambda: window.action_registry[rng.choice(commands).name].trigger(): 20,
        drag_randomly: 20,
        lambda: QTest.mouseClick(window.video, Qt.RightButton, pos=choose_point(window.video)): 3,
        lambda: QTest.keyClick(rng.choice(controls), rng.choice([Qt.Key_Up, Qt.Key_Down])): 8,
        lambda: rng.choice(cue_check_boxes).click(): 3,
        lambda: window.docks.raise_panel(rng.choice(list(dock_by_panel))): 4,
        lambda: rng.choice(list(dock_by_panel.values())).toggleViewAction().trigger(): 1,
        lambda: window.resize(rng.randrange(600, 1200), rng.randrange(400, 800)): 2,
        lambda: window.open_commands.open_location(rng.choice(locations)): 4,
        lambda: user.player.playback.set_playing(True): 6,
        window.status_bar.cancel_button.click: 2,
        lambda: window.open_commands.open_location(gaze_table_path): 2,
        lambda: rng.choice(viewer_buttons).click(): 1,
        lambda: window.video.zoom_by(rng.uniform(0.3, 4), QPointF(choose_point(window.video))): 3,
        lambda: window.tool_bar.opacity_slider.setValue(rng.randrange(101)): 1,
        window.tour_bar.next_button.click: 1,
        window.action_registry["compare source"].trigger: 3,
        window.action_registry["region"].trigger: 3,
        panels.regions.remove_button.click: 1,
    }


@pytest.mark.usefixtures("offline_without_cameras")
def test_random_actions_cause_no_exception_hang_or_leak(
    open_window, clip_path, disc_images, tmp_path
):
    rng = random.Random(SEED)
    cropped_images = [image[:90, :70] for image in disc_images[:6]]
    image_paths = write_image_sequence(tmp_path / "frames", cropped_images)
    gaze_table_path = write_gaze_table(tmp_path / "gaze.csv", clip_path)
    output_directory = tmp_path / "saved"
    output_directory.mkdir()
    output_counter = itertools.count()
    user = open_window(clip_path, size=(1000, 640))
    window = user.window

    def respond_randomly(dialog):
        if isinstance(dialog, QInputDialog):
            text = server.url if "URL" in dialog.windowTitle() else rng.choice(["90", "200"])
            respond_to_dialog(dialog, text)
        elif not isinstance(dialog, QFileDialog):
            rng.choice(dialog.buttons()).click()
        elif dialog.acceptMode() == QFileDialog.AcceptSave:
            output_path = output_directory / f"file{next(output_counter)}"
            respond_to_dialog(dialog, rng.choice([None, output_path]))
        elif dialog.fileMode() == QFileDialog.Directory:
            respond_to_dialog(dialog, image_paths[0].parent)
        else:
            # The patterns exclude hidden temporary files, which may be renamed at any moment.
            saved_paths = sorted(
                [*output_directory.glob("file*.json"), *output_directory.glob("file*.csv")]
            )
            input_paths = [clip_path, image_paths[0], gaze_table_path, *saved_paths]
            respond_to_dialog(dialog, rng.choice(input_paths))

    frame_counter = itertools.count()
    error_messages = set()
    user.player.threads.error_reported.connect(error_messages.add)
    user.player.display.rendered_frame_changed.connect(lambda: next(frame_counter))
    with MjpegServer(disc_images[:5]) as server, handle_dialogs(respond_randomly):
        locations = [clip_path, clip_path, clip_path, server.url, tmp_path / "absent"]
        weight_by_action = build_weighted_actions(user, rng, locations, gaze_table_path)
        actions = rng.choices(list(weight_by_action), weight_by_action.values(), k=ACTION_COUNT)
        for action_index, action in enumerate(actions):
            # Which dialogs open depends on timing. Reseeding keeps their responses from
            # changing later actions.
            rng.seed(SEED * ACTION_COUNT + action_index)
            action()
            QApplication.processEvents()
            # Bound the model's request queue, even on a loaded machine.
            if action_index % 20 == 0:
                wait_until(lambda: not user.model.is_busy)
                run_event_loop(0.01)
        window.tour.end_tour()
        window.open_commands.open_location(clip_path)
        wait_until_idle(window)
    assert user.pause_at(7).frame.index == 7
    assert next(frame_counter) > 100

    # Only invalid choices may fail, such as an image as a profile or a video as a mask.
    expected_substrings = (
        "offline",
        "No camera was found",
        str(tmp_path),
        clip_path.name,
        gaze_table_path.name,
        "The regions belong",
    )
    unexpected_messages = [
        message
        for message in error_messages
        if not any(substring in message for substring in expected_substrings)
    ]
    assert unexpected_messages == []

    # No temporary file remains, and every saved project, video and image is complete.
    window.force_close()
    assert not list(output_directory.glob(".*"))
    project_paths = list(output_directory.glob("*.foveate"))
    assert project_paths
    for path in [*project_paths, *window.preferences.session_directory.rglob("*.foveate")]:
        assert read_project(path).source.path.exists()
    for path in [*output_directory.glob("*.mp4"), *output_directory.glob("*.png")]:
        with open_source(path) as source:
            assert len(list(source)) == source.frame_count
            assert source.problem is None
