"""Commands that export a file source or record a live one. The library does the writing."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from foveate.export import Outputs
from foveate.io.output_suffixes import OUTPUT_VIDEO_SUFFIXES, TABLE_SUFFIXES
from foveate_app.player.analysis.regions import RegionStore
from foveate_app.player.notifier import Notifier
from foveate_app.player.playback.controller import PlaybackController
from foveate_app.player.playback.source_manager import SourceManager
from foveate_app.player.rendering.display import DisplayController
from foveate_app.player.rendering.recorder import RecordingController
from foveate_app.player.tasks.export import export_sources
from foveate_app.player.tasks.runner import SourceTaskRunner, TimeSpan
from foveate_app.window.dialogs.prompts import Dialogs

_WHOLE_FILE_SPAN = (0.0, None)
_MOT_SUFFIXES = (".txt",)


class ExportCommands:
    """Asks for the time span and the output path, then starts an export or a recording."""

    def __init__(
        self,
        sources: SourceManager,
        playback: PlaybackController,
        display: DisplayController,
        recording: RecordingController,
        notifier: Notifier,
        task_runner: SourceTaskRunner,
        regions: RegionStore,
        dialogs: Dialogs,
    ) -> None:
        """Store the collaborators.

        Args:
            sources: Tells whether the source is live.
            playback: Provides the loop range.
            display: Provides the render options that an export reproduces.
            recording: Records a live source.
            notifier: Reports a finished export.
            task_runner: Runs an export in the background.
            regions: Provides the report's title.
            dialogs: Prompts the user.
        """
        self._sources = sources
        self._playback = playback
        self._display = display
        self._recording = recording
        self._notifier = notifier
        self._task_runner = task_runner
        self._regions = regions
        self._dialogs = dialogs

    def export_spots(self) -> None:
        """Export the table of each frame's spots, the peaks of its saliency map."""
        self._start_export("spots", TABLE_SUFFIXES, lambda path: Outputs(spots=path))

    def export_spots_with_boxes(self) -> None:
        """Export the table of spots, with the columns of each spot's bounding box."""
        self._start_export("spots", TABLE_SUFFIXES, lambda path: Outputs(spots=path, boxes=True))

    def export_mot_tracks(self) -> None:
        """Export the persistent tracks in MOTChallenge's format, one file for each source."""
        self._start_export("tracks", _MOT_SUFFIXES, lambda path: Outputs(mot=path))

    def export_overlay(self) -> None:
        """Export a video with the overlay, drawn with the current render options."""
        render_options = self._display.render_options
        styled_outputs = Outputs(
            view=render_options.view,
            mark_scale=render_options.mark_scale,
            mirror=render_options.mirror,
            regions=render_options.regions,
            opacity=render_options.opacity,
            clean=render_options.clean,
            ids=render_options.ids,
            caption=self._describe_left_side(),
        )
        self._start_export(
            "overlay",
            OUTPUT_VIDEO_SUFFIXES,
            lambda path: replace(styled_outputs, overlay=path),
            covers_both_sources=False,
        )

    def export_report(self) -> None:
        """Export the HTML report, with the current regions and title."""
        regions = self._display.render_options.regions
        title = self._regions.report_title
        if len(self._regions.source_ids) == 1 and (side := self._describe_left_side()):
            title = f"{title} ({side})" if title else side
        self._start_export(
            "report", (".html",), lambda path: Outputs(report=path, regions=regions, title=title)
        )

    def toggle_recording(self) -> None:
        """Stop the running recording, or prompt for the content and path of a new one."""
        if self._recording.recorder:
            self._recording.stop_recording()
            return
        if not self._sources.is_live:
            self._notifier.status_message.emit(
                "Recording needs a camera or a stream. For a file, export the overlay video."
            )
            return
        choice_index = self._dialogs.ask_choice(
            "What should be recorded?", ["With the overlay", "Video only"]
        )
        if choice_index is None:
            return
        timestamp = time.strftime("%Y%m%d-%H%M%S")
        if path := self._dialogs.ask_output_path("Record", timestamp, OUTPUT_VIDEO_SUFFIXES):
            self._recording.start_recording(path, with_overlay=choice_index == 0)

    def _describe_left_side(self) -> str:
        rendered_frame = self._display.rendered_frame
        return rendered_frame.describe_side() if rendered_frame else ""

    def _ask_time_span(self) -> TimeSpan | None:
        """Return the span to export, or None if cancelled. Prompts only if a loop range is set."""
        playhead = self._playback.playhead
        if playhead is None or not playhead.has_loop_range:
            return _WHOLE_FILE_SPAN
        choice_index = self._dialogs.ask_choice(
            "Export which frames?", ["Loop range", "Whole file"]
        )
        if choice_index is None:
            return None
        return playhead.loop_time_span if choice_index == 0 else _WHOLE_FILE_SPAN

    def _start_export(
        self,
        output_name: str,
        suffixes: Sequence[str],
        build_outputs: Callable[[Path], Outputs],
        *,
        covers_both_sources: bool = True,
    ) -> None:
        """Prompt for a time span and a path, then write `build_outputs(path)` in the background.

        During a comparison, the dialog and the suggested name say that the output is of the left
        side, unless two files are compared and it `covers_both_sources`.
        """
        title = f"Export the {output_name}"
        name_suffix = output_name
        side = self._describe_left_side()
        if side and not (covers_both_sources and len(self._regions.source_ids) > 1):
            title += f" ({side})"
            name_suffix += "-left"
        time_span = self._ask_time_span()
        if time_span is None:
            return
        path = self._dialogs.ask_output_path(title, name_suffix, suffixes)
        if path is None:
            return
        outputs = build_outputs(path)
        # The file dialog has confirmed the replacement of `path`, but not of the files that are
        # named after it for each of two sources.
        has_derived_paths = outputs.mot is not None and len(self._regions.source_ids) > 1
        outputs = replace(outputs, overwrite=not has_derived_paths)
        self._task_runner.start_task(
            f"Exporting the {output_name}",
            partial(export_sources, outputs=outputs, time_span=time_span),
            self._notifier.status_message.emit,
            writes_file=True,
        )
