"""Commands that export the plots and the selected track's history as SVG or PDF."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from foveate_app.player.inspection.figures import (
    FIGURE_SUFFIXES,
    write_plots_figure,
    write_track_figure,
)
from foveate_app.player.player import Player
from foveate_app.window.dialogs.prompts import Dialogs


class FigureCommands:
    """Asks through `dialogs` for a path, then writes what `player` displays in the background."""

    def __init__(self, player: Player, dialogs: Dialogs) -> None:
        self._player = player
        self._dialogs = dialogs

    def export_plots(self) -> None:
        """Export the plots over their visible time span."""
        player = self._player
        rendered_frame = player.display.rendered_frame
        if rendered_frame is None:
            return
        write_figure = partial(
            write_plots_figure,
            analysis=rendered_frame.analysis,
            time_span=player.timeline.visible_span,
            marked_frames=player.teaching.list_marked_frames(),
        )
        self._start_export("Export the plots", "plots", write_figure)

    def export_track(self) -> None:
        """Export the history of the selected track."""
        analysis = self._player.analyser.analysis
        history = self._player.selected_track.history
        if analysis and history:
            write_figure = partial(write_track_figure, analysis=analysis, history=history)
            self._start_export("Export the track", f"track-{history.track_id}", write_figure)

    def _start_export(
        self, title: str, name_suffix: str, write_figure: Callable[[Path, str], None]
    ) -> None:
        """Prompt for a path, then call `write_figure` with it and with the source's name."""
        reader = self._player.sources.frame_reader
        rendered_frame = self._player.display.rendered_frame
        if reader is None or rendered_frame is None:
            return
        source_name = reader.title
        if side := rendered_frame.describe_side():
            source_name += f" ({side})"
            name_suffix += "-left"
        path = self._dialogs.ask_output_path(title, name_suffix, FIGURE_SUFFIXES)
        if path is None:
            return

        def write_file(_job: object) -> str:
            write_figure(path, source_name)
            return f"Saved {path}"

        self._player.jobs.start_job(
            "Saving a figure",
            write_file,
            self._player.notifier.status_message.emit,
            writes_file=True,
        )
