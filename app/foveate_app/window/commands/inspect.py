"""Commands that inspect a frame: open a gaze table, seek, and save or copy an image or values."""

import re

from PyQt5.QtGui import QGuiApplication

from foveate.errors import SettingsError
from foveate.io.output_suffixes import OUTPUT_IMAGE_SUFFIXES
from foveate.io.timecode import parse_timecode
from foveate.media import write_image
from foveate_app.player.background.jobs import JobManager
from foveate_app.player.gaze.table_state import GAZE_TABLE_SUFFIXES, GazeTableState
from foveate_app.player.notifier import Notifier
from foveate_app.player.playback.controller import PlaybackController
from foveate_app.player.rendering.display import DisplayController
from foveate_app.player.rendering.renderer import SIDE_NAMES
from foveate_app.window.dialogs.prompts import Dialogs
from foveate_app.window.video.annotations import AnnotationState
from foveate_app.window.video.selection import explain_selection
from foveate_app.window.video.snapshot import count_snapshot_panes, render_snapshot
from foveate_app.window.widgets.images import as_qimage

# Limits the memory of a snapshot at a typed size.
MAX_SNAPSHOT_SIDE_PIXELS = 8192
# The size dialog proposes this multiple of the frame's width.
_DEFAULT_SNAPSHOT_SCALE = 2
# An error message quotes at most this many characters of the user's input.
_MAX_QUOTED_CHARACTERS = 40


class InspectCommands:
    """Handles the Inspect menu's dialogs, snapshots and clipboard commands."""

    def __init__(
        self,
        playback: PlaybackController,
        display: DisplayController,
        notifier: Notifier,
        jobs: JobManager,
        dialogs: Dialogs,
        annotations: AnnotationState,
        gaze_state: GazeTableState,
    ) -> None:
        """Store the collaborators.

        Args:
            playback: Seeks.
            display: Provides the displayed frame.
            notifier: Reports each outcome.
            jobs: Saves a snapshot in the background.
            dialogs: Prompts the user.
            annotations: Provides the selected point.
            gaze_state: Loads a gaze table, and provides the fixations that a snapshot shows.
        """
        self._playback = playback
        self._display = display
        self._notifier = notifier
        self._jobs = jobs
        self._dialogs = dialogs
        self._annotations = annotations
        self._gaze_state = gaze_state

    def prompt_open_gaze_table(self) -> None:
        """Prompt for a table of fixations, and load it."""
        if path := self._dialogs.ask_open_path("Open fixations", "Tables", GAZE_TABLE_SUFFIXES):
            self._gaze_state.load_table(path)

    def prompt_seek(self) -> None:
        """Prompt for a position, and pause there. A bare integer is a frame index, not a time.

        Raises:
            SettingsError: The input is neither a frame index nor a timecode.
        """
        text = self._dialogs.ask_text(
            "Go to", "A frame, such as 120, or a time, such as 4.8s or 1:05:"
        )
        if not text or not self._playback.playhead:
            return
        try:
            # A frame index is also a valid timecode, so this validates both forms.
            seconds = parse_timecode(text)
        except ValueError:
            raise SettingsError(
                f"{text[:_MAX_QUOTED_CHARACTERS]!r} is not a frame or a time"
            ) from None
        self._playback.set_playing(False)
        if text.isdigit():
            self._playback.seek_frame(int(text))
        else:
            self._playback.seek_time(seconds)

    def save_snapshot(self, *, ask_size: bool = False) -> None:
        """Save the frame that is displayed now, although playback continues behind the dialogs.

        Each pane has the frame's size. With `ask_size`, the user types the whole image's width.
        """
        rendered_frame = self._display.rendered_frame
        if rendered_frame is None:
            return
        frame = rendered_frame.frame
        fixations = self._gaze_state.source_fixations
        gaze_style = self._gaze_state.style
        width = None
        if ask_size:
            pane_count = count_snapshot_panes(rendered_frame, fixations, gaze_style)
            width = self._ask_snapshot_width(frame.size, pane_count)
            if width is None:
                return
        path = self._dialogs.ask_output_path(
            "Save a snapshot", str(frame.index), OUTPUT_IMAGE_SUFFIXES
        )
        if path is None:
            return

        def write_snapshot(_job: object) -> str:
            write_image(path, render_snapshot(rendered_frame, fixations, gaze_style, width))
            return f"Saved {path}"

        self._jobs.start_job(
            "Saving a snapshot",
            write_snapshot,
            self._notifier.status_message.emit,
            writes_file=True,
        )

    def copy_image(self) -> None:
        """Copy the displayed frame with its overlay to the clipboard, at the frame's size."""
        rendered_frame = self._display.rendered_frame
        if rendered_frame is None:
            return
        image = render_snapshot(
            rendered_frame,
            self._gaze_state.source_fixations,
            self._gaze_state.style,
        )
        QGuiApplication.clipboard().setImage(as_qimage(image).copy())
        self._notifier.status_message.emit("Copied the image")

    def copy_point_values(self) -> None:
        """Copy the position, saliency and cue shares of the selection, or else of the top spot.

        The clipboard receives a tab-separated header and one row, for a spreadsheet.
        """
        rendered_frame = self._display.rendered_frame
        if rendered_frame is None:
            return
        explained_point = explain_selection(rendered_frame, self._annotations.selection)
        if explained_point is None:
            self._notifier.status_message.emit(
                "Nothing stands out in this frame. Click a point first"
            )
            return
        point, explanation = explained_point
        frame = rendered_frame.frame
        value_by_column = {
            "time": frame.time,
            "x": point.x,
            "y": point.y,
            "saliency": explanation.saliency,
            **explanation.cues,
        }
        fields = [f"{value:.7g}" for value in value_by_column.values()]
        header = "\t".join(["frame", *value_by_column])
        row = "\t".join([str(frame.index), *fields])
        if len(rendered_frame.panes) > 1:
            header += "\tside"
            row += f"\t{SIDE_NAMES[point.pane_index].lower()}"
        QGuiApplication.clipboard().setText(f"{header}\n{row}\n")
        self._notifier.status_message.emit("Copied the values")

    def _ask_snapshot_width(self, frame_size: tuple[int, int], pane_count: int) -> int | None:
        """Return the width of `pane_count` panes of `frame_size`, scaled, or None if cancelled."""
        frame_width, frame_height = frame_size
        full_width = pane_count * frame_width
        max_width = MAX_SNAPSHOT_SIDE_PIXELS * full_width // max(full_width, frame_height)
        default_width = min(_DEFAULT_SNAPSHOT_SCALE * full_width, max_width)
        prompt = f"The image's width in pixels, up to {max_width}:"
        text = self._dialogs.ask_text("Snapshot size", prompt, str(default_width))
        if not text:
            return None
        if not re.fullmatch(r"[0-9]{1,5}", text) or not pane_count <= int(text) <= max_width:
            raise SettingsError(
                f"The width is an integer from {pane_count} up to {max_width}, "
                f"not {text[:_MAX_QUOTED_CHARACTERS]!r}"
            )
        return int(text)
