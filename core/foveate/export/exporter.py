"""`Export` owns the outputs of one run: it validates them, opens them and finalizes them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import TracebackType
from typing import Self

from foveate.attention import Attention
from foveate.errors import OutputError
from foveate.export.images import OverlayWriter
from foveate.export.outputs import Outcome, Outputs, make_unique_stems
from foveate.export.region_table import group_regions_by_source
from foveate.export.report.accumulator import ReportAccumulator
from foveate.export.report.page import MAX_DETAILED_SOURCES, ReportSource, ReportWriter
from foveate.export.source_writer import SourceWriter
from foveate.export.tables import MOT_COLUMNS, build_column_names
from foveate.io.path_matching import shorten_source_names
from foveate.io.paths import PathLike, escape_surrogates
from foveate.io.table_writer import TableWriter
from foveate.io.write_errors import is_storage_failure
from foveate.statistics import RegionComparison, Summary, compare_regions
lazy from foveate.media import AudioTrack


class Export:
    """A context manager that writes the outputs of one or more sources.

    Sources may be written on separate threads, in any order. The tables and the video of a live
    source are written to disk as they grow, and are always kept.

    Args:
        outputs: The files to write.
        names: The name of each source.
        attention: The model in the state in which each source starts.
        inputs: The files that no output may replace.
        command: The command line that the report shows.
        keep_partial: Whether an interrupted run leaves valid partial files. A partial file never
            replaces an existing one.

    Attributes:
        summaries: The summary of each source that has been opened, by index in `names`.

    Raises:
        FoveateError: If an option or a path of `outputs` is invalid. Nothing is written.

    Examples:
        >>> from pathlib import Path
        >>> from foveate import Attention, Frame, stimuli
        >>> from foveate.export import Outputs
        >>> attention = Attention()
        >>> frame = Frame(stimuli.two_discs())
        >>> with Export(Outputs(spots="spots.csv"), ["discs"], attention) as export:
        ...     with export.source(0, still=True) as writer:
        ...         writer.write(frame, attention.process(frame))
        >>> Path("spots.csv").read_text().split(",")[:6]
        ['source', 'frame', 'time', 'rank', 'x', 'y']
    """

    def __init__(
        self,
        outputs: Outputs,
        names: Sequence[str],
        attention: Attention,
        *,
        inputs: Iterable[PathLike] = (),
        command: str = "",
        keep_partial: bool = True,
    ) -> None:
        self.summaries: dict[int, Summary] = {}
        self._outputs = outputs
        self._input_paths = list(inputs)
        self._keep_partial = keep_partial
        self._source_names = [escape_surrogates(name) for name in names]
        self._stems = make_unique_stems(self._source_names)
        self._cue_names = attention.settings.cues
        self._regions_by_source = group_regions_by_source(outputs.regions, names)
        self._region_names = list(
            dict.fromkeys(region.name for regions in self._regions_by_source for region in regions)
        )
        outputs.validate_options(self._stems, self._input_paths)
        self._overlay_paths = outputs.build_overlay_paths(self._stems)
        self._mot_paths = outputs.build_mot_paths(self._stems)
        self._report = None if outputs.report is None else ReportWriter(outputs, attention, command)
        self._accumulators: dict[int, ReportAccumulator] = {}
        self._tables: dict[str, TableWriter] = {}
        # The outcomes of the outputs that all sources share: the tables, the report and the maps.
        self._shared_outcomes: list[Outcome] = []
        self._overlay_outcomes: dict[int, Outcome] = {}
        self._mot_outcomes: dict[int, Outcome] = {}
        self._is_interrupted = False

    @property
    def summary(self) -> Summary:
        """The total of all sources."""
        source_count = len(self._source_names)
        return Summary.from_summaries(self._get_summary(index) for index in range(source_count))

    @property
    def comparison(self) -> list[RegionComparison]:
        """For each region name, its saliency share in each source."""
        short_names = shorten_source_names(self._source_names)
        return compare_regions(
            (name, self._get_summary(index)) for index, name in enumerate(short_names)
        )

    @property
    def outcomes(self) -> list[Outcome]:
        """The state of each output after the `with` block has exited, even by an exception."""
        overlay_outcomes = [outcome for _, outcome in sorted(self._overlay_outcomes.items())]
        mot_outcomes = [outcome for _, outcome in sorted(self._mot_outcomes.items())]
        return self._shared_outcomes + mot_outcomes + overlay_outcomes

    def mark_interrupted(self) -> None:
        """Mark the outputs as partial. Call this before the `source` blocks exit."""
        self._is_interrupted = True

    @contextmanager
    def source(
        self,
        number: int = 0,
        *,
        still: bool = False,
        rate: float | None = None,
        live: bool = False,
        sound: AudioTrack | None = None,
    ) -> Iterator[SourceWriter]:
        """Open the writer of one source, as a context manager.

        If the source fails, its frames so far are kept and the other sources continue.

        Args:
            number: The source's index in `names`.
            still: Whether the source is a single image.
            rate: The frame rate of the overlay video, in frames per second, if it is known.
            live: Whether the source is a camera or a stream.
            sound: The source's audio track, `Source.sound`, to copy into the overlay video.
        """
        outputs = replace(self._outputs, regions=self._regions_by_source[number])
        overlay_writer = None
        if self._overlay_paths:
            overlay_writer = OverlayWriter(
                self._overlay_paths[number],
                outputs,
                self._input_paths,
                is_still=still,
                is_live=live,
                frame_rate=rate,
                audio_track=sound,
            )
        accumulator = None
        if self._report and number < MAX_DETAILED_SOURCES:
            accumulator = ReportAccumulator(outputs, source_count=len(self._source_names))
            self._accumulators[number] = accumulator
        tables = self._tables
        if self._mot_paths:
            mot_table = TableWriter(self._mot_paths[number], MOT_COLUMNS, has_header=False)
            tables = tables | {"mot": mot_table}
        writer = SourceWriter(
            number,
            self._source_names[number],
            stem=self._stems[number],
            is_still=still,
            is_live=live,
            outputs=outputs,
            cue_names=self._cue_names,
            region_names=self._region_names,
            tables=tables,
            overlay_writer=overlay_writer,
            accumulator=accumulator,
        )
        self.summaries[number] = writer.summary
        is_complete = False
        try:
            try:
                yield writer
                is_complete = True
            finally:
                is_complete = is_complete and not self._is_interrupted
                self._close_source(number, writer, overlay_writer, tables.get("mot"), is_complete)
        except BaseException as error:
            # Any other exception concerns this source alone.
            if is_storage_failure(error) or not isinstance(error, Exception):
                self.mark_interrupted()
            raise

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            for table_name, path in self._outputs.table_paths.items():
                column_names = build_column_names(
                    table_name, self._cue_names, self._region_names, boxes=self._outputs.boxes
                )
                table = TableWriter(path, column_names)
                self._tables[table_name] = stack.enter_context(closing(table))
            self._table_stack = stack.pop_all()
        return self

    def __exit__(
        self,
        error_type: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if error is not None:
            self.mark_interrupted()
        is_complete = not self._is_interrupted
        has_frames = any(summary.frame_count for summary in self.summaries.values())
        save_errors: list[OutputError] = []

        def try_save(save: Callable[[], None]) -> bool:
            """Defer an error, because the other files may still fit or be on another disk."""
            try:
                save()
            except OutputError as save_error:
                save_errors.append(save_error)
                return False
            return True

        outcomes = self._shared_outcomes
        outcomes.clear()
        with self._table_stack:
            for table in self._tables.values():
                is_saved = False
                if self._can_save_table(table, has_frames, is_complete):
                    is_saved = try_save(partial(table.save_table, is_complete=is_complete))
                outcomes.append(_build_table_outcome(table, is_saved, is_complete))
        if self._report:
            is_saved = False
            if has_frames and self._can_save(self._report.path, is_complete):
                is_saved = try_save(partial(self._save_report, self._report))
            outcomes.append(Outcome.from_write_status(self._report.path, is_saved, is_complete))
        if self._outputs.maps is not None:
            map_directory = Path(self._outputs.maps)
            outcomes.append(Outcome.from_write_status(map_directory, has_frames, is_complete))
        if save_errors and error is None:
            raise save_errors[0]

    def _get_summary(self, source_index: int) -> Summary:
        """Return a source's summary, or an empty one if it was never opened."""
        return self.summaries.get(source_index) or Summary(self._regions_by_source[source_index])

    def _save_report(self, report: ReportWriter) -> None:
        sources = [
            ReportSource(name, self._get_summary(index), self._accumulators.get(index))
            for index, name in enumerate(shorten_source_names(self._source_names))
        ]
        report.save_report(sources, self.summary, self.comparison, self._is_interrupted)

    def _close_source(
        self,
        source_index: int,
        writer: SourceWriter,
        overlay_writer: OverlayWriter | None,
        mot_table: TableWriter | None,
        is_complete: bool,
    ) -> None:
        """Flush the rows of one source and close its files. An error in one step stops no other."""
        with ExitStack() as stack:
            if overlay_writer:
                stack.callback(self._close_overlay, source_index, overlay_writer, is_complete)
            if mot_table is not None:
                stack.callback(self._close_mot_table, source_index, mot_table, is_complete)
            writer.flush_remaining_rows()

    def _close_overlay(self, source_index: int, writer: OverlayWriter, is_complete: bool) -> None:
        try:
            writer.close(is_complete=is_complete, can_save=self._can_save(writer.path, is_complete))
        finally:
            self._overlay_outcomes[source_index] = writer.outcome

    def _close_mot_table(self, source_index: int, table: TableWriter, is_complete: bool) -> None:
        has_frames = self.summaries[source_index].frame_count > 0
        is_saved = False
        try:
            if self._can_save_table(table, has_frames, is_complete):
                table.save_table(is_complete=is_complete)
                is_saved = True
        finally:
            self._mot_outcomes[source_index] = _build_table_outcome(table, is_saved, is_complete)
            table.close()

    def _can_save_table(self, table: TableWriter, has_frames: bool, is_complete: bool) -> bool:
        """Return whether to save `table`. A live one is on disk already, so it always is."""
        return table.live_path is not None or (
            has_frames and self._can_save(table.path, is_complete)
        )

    def _can_save(self, path: Path, is_complete: bool) -> bool:
        """Return whether to write `path`. A partial output never replaces an existing file."""
        return is_complete or (self._keep_partial and not path.is_file())


def _build_table_outcome(table: TableWriter, is_saved: bool, is_complete: bool) -> Outcome:
    """Return the state of `table`. The rows of live sources are on disk even if saving failed."""
    is_written = is_saved or table.live_path is not None
    path = table.live_path or table.path
    return Outcome.from_write_status(path, is_written, is_saved and is_complete)
