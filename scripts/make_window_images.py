"""Make docs/images/window.jpg, track.jpg, demo.webp and tour.jpg from the demo clip."""

import os

import click
from PIL import Image
from PyQt5.QtGui import QPixmap

from foveate import Attention
from foveate_app.player.playback.source_factory import SourceFactory
from foveate_app.window.main_window import MainWindow
from scripts.support.doc_tables import IMAGES_DIRECTORY
from scripts.support.window_driver import open_window, run_event_loop, wait_until, wait_until_idle

# Sizes are (width, height) in pixels.
WINDOW_SIZE = (1280, 820)
FULL_SCREEN_SIZE = (1280, 720)
MAX_ANIMATION_SIZE = (640, 640)
SCREENSHOT_FRAME_INDEX = 110
# Trails and smoothed spots appear only during playback, which starts this many frames earlier.
LEAD_IN_FRAME_COUNT = 15
ANIMATION_FRAME_COUNT_BY_VIEW = {"spots": 22, "heat": 10, "spotlight": 10}
ANIMATION_FRAME_MILLISECONDS = 100
# Longer than the panels' refresh intervals.
PANEL_REFRESH_SECONDS = 1.5


def _wait_for_next_frame(window: MainWindow) -> None:
    display = window.player.display
    previous = display.rendered_frame
    assert previous is not None
    wait_until(
        lambda: display.rendered_frame and display.rendered_frame.frame is not previous.frame
    )


def _convert_pixmap(pixmap: QPixmap) -> Image.Image:
    image = pixmap.toImage()
    data = image.constBits().asstring(image.sizeInBytes())
    return Image.frombytes("RGB", (image.width(), image.height()), data, "raw", "BGRX")


def _save_screenshot(window: MainWindow, file_name: str) -> None:
    image = _convert_pixmap(window.grab())
    image.save(IMAGES_DIRECTORY / file_name, quality=88, subsampling=0, optimize=True)


def write_window_screenshot(window: MainWindow) -> None:
    """Play the clip in `window` to `SCREENSHOT_FRAME_INDEX`, and write window.jpg."""
    playback = window.player.playback
    playback.set_playing(False)
    playback.seek_frame(SCREENSHOT_FRAME_INDEX - LEAD_IN_FRAME_COUNT)
    wait_until_idle(window)
    window.status_bar.clearMessage()
    playback.set_playing(True)
    for _ in range(LEAD_IN_FRAME_COUNT):
        _wait_for_next_frame(window)
    _save_screenshot(window, "window.jpg")


def write_track_screenshot(window: MainWindow) -> None:
    """Select the track of the strongest spot at `SCREENSHOT_FRAME_INDEX`, and write track.jpg."""
    player = window.player
    player.display.update_render_options(view="spots")
    player.playback.pause_at_frame(SCREENSHOT_FRAME_INDEX)
    wait_until_idle(window)
    assert player.display.rendered_frame is not None
    player.selected_track.select_track(player.display.rendered_frame.get_spots()[0].track_id)
    window.docks.raise_panel(window.panels.explanation)
    run_event_loop(PANEL_REFRESH_SECONDS)
    _save_screenshot(window, "track.jpg")
    window.annotations.set_selection(None)
    player.playback.set_playing(True)


def write_demo_animation(window: MainWindow) -> None:
    """Capture the video in each view while `window` plays, and write demo.webp."""
    images = []
    for view, frame_count in ANIMATION_FRAME_COUNT_BY_VIEW.items():
        window.player.display.update_render_options(view=view)
        for _ in range(frame_count):
            _wait_for_next_frame(window)
            video_rect = window.video.get_viewports()[0].image_rect.toRect()
            image = _convert_pixmap(window.video.grab(video_rect))
            image.thumbnail(MAX_ANIMATION_SIZE, Image.Resampling.LANCZOS)
            images.append(image)
    images[0].save(
        IMAGES_DIRECTORY / "demo.webp",
        save_all=True,
        append_images=images[1:],
        duration=ANIMATION_FRAME_MILLISECONDS,
        quality=50,
    )


def write_tour_screenshot(window: MainWindow) -> None:
    """Advance the tour in a full-screen `window` until the gauge shows, and write tour.jpg."""
    window.docks.toggle_full_screen()
    wait_until_idle(window)
    window.setFixedSize(*FULL_SCREEN_SIZE)
    while not window.player.display.render_options.gauge:
        window.action_registry["tour"].trigger()
        wait_until_idle(window)
    run_event_loop(5)
    _save_screenshot(window, "tour.jpg")


@click.command(help=__doc__)
def main() -> None:
    """Write all four images."""
    os.environ["QT_QPA_PLATFORM"] = "offscreen"  # Qt draws the same without a display.
    IMAGES_DIRECTORY.mkdir(exist_ok=True)
    with open_window(SourceFactory.from_demo_clip(), WINDOW_SIZE, Attention("live")) as window:
        write_window_screenshot(window)
        write_demo_animation(window)
        write_track_screenshot(window)
        write_tour_screenshot(window)


if __name__ == "__main__":
    main()
