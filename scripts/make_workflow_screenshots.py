"""Make docs/images/tables.jpg and resumed.jpg, from the public clips."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

import click
from PyQt5.QtWidgets import QWidget

from foveate import Attention, NotThis
from foveate.statistics.published import PUBLISHED_FRAME_COUNT
from foveate_app.player.playback.source_factory import SourceFactory
from foveate_app.window.preferences import Preferences
from scripts.reproduce_papers import CLIPS
from scripts.support.datasets import DATA_DIRECTORY
from scripts.support.doc_tables import IMAGES_DIRECTORY
from scripts.support.window_driver import open_window, run_event_loop, wait_until_idle
from scripts.support.window_user import SimulatedUser

WINDOW_SIZE = (1280, 820)  # (width, height) in pixels
JPEG_QUALITY = 90
# Long enough for the throttled panels to refresh.
REFRESH_SECONDS = 1.0
EXPERIMENT_CLIP_NAMES = ("football, past the scoreboard", "indoor", "traffic")
TAUGHT_FILE_NAME = "traffic_dashcam.mp4"
# (frame index, mark), in frame pixels.
MARKS = ((20, (410, 302, 32, 23)), (60, (410, 302, 32, 23)), (60, NotThis(120, 320)))
REGION = (620, 280, 320, 130)
LOOP_RANGE = (10, 150)


def save_screenshot(widget: QWidget, file_name: str) -> None:
    """Write the image of `widget` to `file_name` in docs/images."""
    run_event_loop(REFRESH_SECONDS)
    widget.grab().save(str(IMAGES_DIRECTORY / file_name), quality=JPEG_QUALITY)


def write_tables_screenshot() -> None:
    """Repeat the experiment of Hügli and Bur on three clips, and write tables.jpg."""
    with open_window(None, WINDOW_SIZE, Attention("paper")) as window:
        user = SimulatedUser(window)
        for clip_name in EXPERIMENT_CLIP_NAMES:
            clip = CLIPS[clip_name]
            window.open_commands.open_location(DATA_DIRECTORY / "video" / clip.file_name)
            wait_until_idle(window)
            last_index = clip.start_frame + PUBLISHED_FRAME_COUNT - 1
            user.player.playback.set_loop_range(clip.start_frame, last_index)
            user.pause_at(clip.start_frame)
        user.trigger_command("tables")
        assert window.tables_dialog is not None
        save_screenshot(window.tables_dialog, "tables.jpg")


def write_resumed_screenshot() -> None:
    """Teach on a clip, quit, open it in a new window, and write resumed.jpg."""
    factory = SourceFactory.from_spec(str(DATA_DIRECTORY / "video" / TAUGHT_FILE_NAME))
    with TemporaryDirectory() as directory:
        preferences = Preferences(Path(directory, "window.ini"))
        with open_window(factory, WINDOW_SIZE, Attention("live"), preferences) as window:
            user = SimulatedUser(window)
            user.player.regions.add_region(REGION)
            user.player.playback.set_loop_range(*LOOP_RANGE)
            for frame_index, mark in MARKS:
                user.teaching.teach_mark(user.pause_at(frame_index), mark)
            user.show_panel(window.panels.learning)
        with open_window(factory, WINDOW_SIZE, Attention("live"), preferences) as window:
            window.setGeometry(0, 0, *WINDOW_SIZE)
            save_screenshot(window, "resumed.jpg")


@click.command(help=__doc__)
def main() -> None:
    """Write both images."""
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    write_tables_screenshot()
    write_resumed_screenshot()


if __name__ == "__main__":
    main()
