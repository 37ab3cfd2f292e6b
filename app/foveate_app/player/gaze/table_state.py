"""The open gaze table, and its alignment to the current source."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PyQt5.QtCore import QObject, pyqtSignal

from foveate import FoveateError
from foveate.evaluation import GazeTableFormat
from foveate.evaluation.gaze.alignment import StimulusInfo, align_fixations, check_coordinate_units
from foveate.evaluation.gaze.reader import GazeTable, read_gaze_table
from foveate.evaluation.gaze.table_format import MissingParameterError
from foveate.evaluation.stimulus_files import StimulusFiles
from foveate.io.path_matching import FileLookup, have_conflicting_directories
from foveate.media.spec import is_url
from foveate_app.player.background.jobs import BackgroundJob, JobManager
from foveate_app.player.background.threads import ThreadManager
from foveate_app.player.gaze.source_fixations import GazeStyle, SourceFixations
from foveate_app.player.playback.source_factory import SourceFactory
from foveate_app.player.playback.source_manager import SourceManager

GAZE_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xls")
READ_GAZE_JOB_TITLE = "Reading the fixations"

# Asks the user for a missing parameter. Returns the completed format, or None if cancelled.
type ParameterPrompt = Callable[[MissingParameterError, GazeTableFormat], GazeTableFormat | None]


class _LoadedTable(NamedTuple):
    """A table that was read, and the file of its first stimulus, if that was located."""

    table: GazeTable
    first_stimulus_path: Path | None


class _TableBackup(NamedTuple):
    """The attributes of `GazeTableState` to restore if a new table cannot be aligned."""

    table: GazeTable
    table_format: GazeTableFormat
    hidden_viewers: frozenset[str]
    default_source_address: str | None


class GazeTableState(QObject):
    """Holds a gaze table across changes of source, and selects the rows that name the source.

    Attributes:
        table: The open table, or None.
        source_fixations: The current source's fixations, or None if the table has none for it.
        table_format: How the table's coordinates and times map to the source.
        style: How the fixations are displayed.

    Signals:
        changed: An attribute changed.
        table_opened: A table was loaded.
        table_closed: The table was closed.
    """

    changed = pyqtSignal()
    table_opened = pyqtSignal()
    table_closed = pyqtSignal()

    def __init__(
        self,
        sources: SourceManager,
        jobs: JobManager,
        threads: ThreadManager,
        ask_parameter: ParameterPrompt,
    ) -> None:
        """Start with no table.

        Args:
            sources: Provides the current source, and opens a table's stimulus.
            jobs: Reads tables in the background.
            threads: Reports errors, and defers dialogs.
            ask_parameter: Asks the user for a parameter that the table does not specify.
        """
        super().__init__()
        self.table: GazeTable | None = None
        self.source_fixations: SourceFixations | None = None
        self.table_format = GazeTableFormat()
        self.style = GazeStyle()
        self._sources = sources
        self._jobs = jobs
        self._threads = threads
        self._ask_parameter = ask_parameter
        self._hidden_viewers = frozenset[str]()
        # The source to which a table without a stimulus column applies.
        self._default_source_address: str | None = None
        # The previous table, until the new one has been aligned.
        self._backup: _TableBackup | None = None
        sources.source_changed.connect(self._reset_for_source)

    def load_table(self, path: Path, table_format: GazeTableFormat | None = None) -> None:
        """Read the table at `path` in the background, with `table_format` or the default format.

        If the table does not apply to the current source, its first stimulus is opened.
        """
        table_format = table_format or GazeTableFormat()

        def read_table(_job: BackgroundJob) -> _LoadedTable | MissingParameterError:
            try:
                table = read_gaze_table(path, table_format)
                check_coordinate_units(table, table_format)
            except MissingParameterError as error:
                return error
            return _LoadedTable(table, _find_first_stimulus(table))

        def finish_or_retry(outcome: _LoadedTable | MissingParameterError) -> None:
            if isinstance(outcome, MissingParameterError):
                self._ask_and_reload(path, outcome, table_format)
            else:
                self._set_table(outcome, table_format)

        self._jobs.cancel_jobs(READ_GAZE_JOB_TITLE)
        self._jobs.start_job(READ_GAZE_JOB_TITLE, read_table, finish_or_retry)

    def close_table(self) -> None:
        """Discard the table and its fixations. The style is retained."""
        self.table = None
        self.source_fixations = None
        self._backup = None
        self.changed.emit()
        self.table_closed.emit()

    def update_style(self, **changes: Any) -> None:
        """Replace the `GazeStyle` fields named in `changes`."""
        self.style = self.style._replace(**changes)
        self.changed.emit()

    def set_hidden_viewers(self, viewer_names: frozenset[str]) -> None:
        """Hide the fixations of `viewer_names`, and display those of all other viewers."""
        self._hidden_viewers = viewer_names
        if self.source_fixations:
            self.source_fixations = replace(self.source_fixations, hidden_viewers=viewer_names)
        self.changed.emit()

    def update_table_format(self, **changes: Any) -> None:
        """Replace the `GazeTableFormat` fields named in `changes`, and align the table again.

        The file is not read again, so fields that affect parsing have no effect.
        """
        self.table_format = replace(self.table_format, **changes)
        self._align_to_source()

    def _ask_and_reload(
        self, path: Path, error: MissingParameterError, table_format: GazeTableFormat
    ) -> None:
        if completed_format := self._ask_parameter(error, table_format):
            self.load_table(path, completed_format)

    def _set_table(self, loaded_table: _LoadedTable, table_format: GazeTableFormat) -> None:
        table, first_stimulus_path = loaded_table
        factory = self._sources.source_factory
        if factory is None or not _applies_to_source(table, factory):
            if first_stimulus_path is None:
                self._threads.report_error(
                    f"Open a video or image that {table.path} refers to, and then the table again."
                )
                return
            factory = SourceFactory.from_spec(str(first_stimulus_path))
            self._sources.open_source(factory)
        if self.table:
            self._backup = _TableBackup(
                self.table, self.table_format, self._hidden_viewers, self._default_source_address
            )
        self.table = table
        self.table_format = table_format
        self._hidden_viewers = frozenset()
        self._default_source_address = factory.address
        self.table_opened.emit()
        self._align_to_source()

    def _reset_for_source(self) -> None:
        self.source_fixations = None
        if self.table:
            # Deferred, so that it cannot delay the source switch that is in progress.
            self._threads.post_to_gui(self._align_to_source)

    def _align_to_source(self) -> None:
        """Recompute `source_fixations` from the table and the current source."""
        self.source_fixations = None
        if table := self.table:
            try:
                self.source_fixations = self._build_source_fixations(table)
            except MissingParameterError as error:
                self._threads.post_to_gui(self._handle_missing_parameter, table, error)
            except FoveateError as error:
                self._threads.report_error(str(error))
        if self.source_fixations:
            self._backup = None
        self.changed.emit()

    def _handle_missing_parameter(self, table: GazeTable, error: MissingParameterError) -> None:
        """Restore the previous table, which stays if the user cancels, and then ask the user."""
        if table is not self.table:
            return
        incomplete_format = self.table_format
        if backup := self._backup:
            self._backup = None
            self.table = backup.table
            self.table_format = backup.table_format
            self._hidden_viewers = backup.hidden_viewers
            self._default_source_address = backup.default_source_address
            self._align_to_source()
        else:
            self.close_table()
        self._ask_and_reload(table.path, error, incomplete_format)

    def _build_source_fixations(self, table: GazeTable) -> SourceFixations | None:
        """Return the fixations of `table` on the current source, or None if it has no rows."""
        reader = self._sources.frame_reader
        if reader is None or reader.source.live or not reader.source_factory.address:
            return None
        address = reader.source_factory.address
        rows = None
        if address == self._default_source_address:
            rows = table.unnamed_rows
        rows = rows or _find_source_rows(table, address)
        if rows is None:
            return None

        stimulus_info = StimulusInfo.from_source(reader.source)
        all_fixations = table.fixations[rows]
        aligned_fixations = align_fixations(table, rows, stimulus_info, self.table_format)
        all_viewer_indices = all_fixations.compute_viewer_indices()
        _, first_row_by_viewer = np.unique(all_viewer_indices, return_index=True)
        # Alignment drops fixations, so the remaining ones are located by their line numbers.
        aligned_rows = np.searchsorted(
            all_fixations.line_numbers, aligned_fixations.fixations.line_numbers
        )
        return SourceFixations(
            stimulus_info=stimulus_info,
            aligned_fixations=aligned_fixations,
            viewer_names=tuple(all_fixations.viewers[first_row_by_viewer]),
            viewer_indices=all_viewer_indices[aligned_rows],
            hidden_viewers=self._hidden_viewers,
        )


def _applies_to_source(table: GazeTable, factory: SourceFactory) -> bool:
    """Return whether `table` has rows for `factory`. Rows with no stimulus suit any local file."""
    if factory.address is None or factory.camera is not None:
        return False
    if table.unnamed_rows:
        return not is_url(factory.address)
    return _find_source_rows(table, factory.address) is not None


def _find_source_rows(table: GazeTable, address: str) -> slice | None:
    """Return the rows of `table` for the stimulus file `address`, or None if absent or ambiguous.

    Of stimuli with the same name in several directories, the one in the file's directory is used.
    """
    lookup = FileLookup([Path(address)])
    names = [name for name in table.rows_by_stimulus if name and lookup.resolve(name)]
    if len(names) > 1:
        names = [name for name in names if not have_conflicting_directories(name, address)]
    return table.rows_by_stimulus[names[0]] if len(names) == 1 else None


def _find_first_stimulus(table: GazeTable) -> Path | None:
    """Return the first stimulus file: in stimuli/, as for `evaluate`, or else next to the table."""
    with suppress(FoveateError):
        stimulus_files = StimulusFiles(table.path.with_name("stimuli"))
        return next(iter(stimulus_files.match_names(table).values()), None)
    candidate_paths = (table.path.parent / name for name in table.rows_by_stimulus if name)
    with suppress(OSError):
        return next((path for path in candidate_paths if path.is_file()), None)
    return None
