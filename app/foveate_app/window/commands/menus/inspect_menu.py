"""The commands of the Inspect menu."""

from collections.abc import Callable
from functools import partial

from foveate_app.player.gaze.nss_series import NssSeries
from foveate_app.player.gaze.table_state import GazeTableState
from foveate_app.player.playback.controller import PlaybackController
from foveate_app.player.rendering.display import DisplayController
from foveate_app.window.commands.inspect import InspectCommands
from foveate_app.window.video.view import VideoView
from foveate_app.window.video.viewport import MAX_ZOOM_FACTOR, ZOOM_STEP_RATIO
from foveate_app.window.widgets.actions import Command, MenuSpec


def build_inspect_menu(
    playback: PlaybackController,
    display: DisplayController,
    inspect_commands: InspectCommands,
    gaze_state: GazeTableState,
    nss_series: NssSeries,
    video: VideoView,
    show_tables: Callable[[], None],
) -> MenuSpec:
    """Return the Inspect menu, which controls the gaze overlay, zoom and the clipboard.

    Args:
        playback: Tells whether the source has a timeline.
        display: Tells whether a frame is displayed.
        inspect_commands: Handles the commands that use a dialog or the clipboard.
        gaze_state: Holds the gaze table and the style in which it is drawn.
        nss_series: Seeks to the frames where the model predicts the gaze worst.
        video: Zooms.
        show_tables: Opens the dialog with Tables 1 to 3.
    """
    # Enabled while a frame is displayed.
    create_frame_command = partial(Command, is_enabled=lambda: display.rendered_frame)
    # Enabled while the open gaze table has fixations for the source.
    create_gaze_command = partial(Command, is_enabled=lambda: gaze_state.source_fixations)

    def create_gaze_mode_command(mode: str, title: str, button_text: str) -> Command:
        return create_gaze_command(
            f"gaze {mode}",
            title,
            partial(gaze_state.update_style, mode=mode),
            button_text=button_text,
            is_checked=lambda: gaze_state.style.mode == mode,
        )

    return MenuSpec(
        "&Inspect",
        Command(
            "tables",
            "Tables 1 to 3 of all clips…",
            show_tables,
            button_text="Compare clips, copy or save…",
        ),
        None,
        Command("open gaze", "Open fixations…", inspect_commands.prompt_open_gaze_table),
        create_gaze_mode_command("dots", "Viewers as dots", "Dots"),
        create_gaze_mode_command("heat", "Viewers as a heat map", "Heat"),
        create_gaze_command(
            "gaze beside",
            "Viewers beside the model",
            lambda: gaze_state.update_style(side_by_side=not gaze_state.style.side_by_side),
            shortcut="B",
            button_text="Beside",
            is_checked=lambda: gaze_state.style.side_by_side,
        ),
        Command(
            "worst",
            "Go to the worst moment",
            nss_series.seek_next_minimum,
            shortcut="D",
            button_text="Worst moment",
            is_enabled=lambda: len(nss_series.frame_indices),
        ),
        Command(
            "close gaze",
            "Close the fixations",
            gaze_state.close_table,
            button_text="Close",
            is_enabled=lambda: gaze_state.table,
        ),
        None,
        create_frame_command(
            "zoom in", "Zoom in", lambda: video.zoom_by(ZOOM_STEP_RATIO), shortcut="+"
        ),
        create_frame_command(
            "zoom out", "Zoom out", lambda: video.zoom_by(1 / ZOOM_STEP_RATIO), shortcut="-"
        ),
        create_frame_command(
            "zoom fit", "Fit", lambda: video.zoom_by(1 / MAX_ZOOM_FACTOR), shortcut="0"
        ),
        Command(
            "go to",
            "Go to a frame or time…",
            inspect_commands.prompt_seek,
            shortcut="Ctrl+G",
            is_enabled=lambda: playback.playhead,
        ),
        None,
        create_frame_command(
            "copy", "Copy the image", inspect_commands.copy_image, shortcut="Ctrl+C"
        ),
        create_frame_command(
            "copy values",
            "Copy the spot's values",
            inspect_commands.copy_point_values,
            shortcut="Ctrl+Shift+C",
        ),
        create_frame_command(
            "sized snapshot",
            "Save a snapshot at a size…",
            lambda: inspect_commands.save_snapshot(ask_size=True),
            shortcut="Shift+S",
        ),
    )
