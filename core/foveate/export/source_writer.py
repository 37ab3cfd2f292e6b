"""Passes the frames of one source to all outputs, on that source's thread."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from foveate.errors import OutputError
from foveate.export.images import OverlayWriter, write_maps
from foveate.export.outputs import Outputs
from foveate.export.report.accumulator import ReportAccumulator
from foveate.export.tables import build_frame_row, build_mot_rows, build_track_row
from foveate.frame import Frame
from foveate.io.table_writer import TableRow, TableWriter
from foveate.result import Result
from foveate.spot_table import build_spot_rows
from foveate.statistics import Summary, TrackLog, TrackRecord

# Buffered rows are flushed at this count, or, for a live source, at this interval.
_BATCH_ROW_COUNT = 512
_LIVE_BATCH_SECONDS = 0.25


class SourceWriter:
    """The writer of one source. `Export.source` creates it.

    Args:
        source_index: The source's index in the export, which orders the rows of the tables.
        source_name: The value of the "source" column.
        stem: The file stem of the source's maps.
        is_still: Whether the source is a single image.
        is_live: Whether rows must reach the disk while the source runs.
        outputs: The export's configuration, with the regions of this source only.
        cue_names: The cues that the tables have columns for.
        region_names: The regions of all sources, which the frames table has columns for.
        tables: The table writers by table name. All sources share them, except for "mot".
        overlay_writer: The source's overlay writer, if any.
        accumulator: Collects the source's data for the report, if the report shows it.

    Attributes:
        summary: The statistics of the frames written so far.
    """

    def __init__(
        self,
        source_index: int,
        source_name: str,
        *,
        stem: str,
        is_still: bool,
        is_live: bool,
        outputs: Outputs,
        cue_names: Sequence[str],
        region_names: Sequence[str],
        tables: Mapping[str, TableWriter],
        overlay_writer: OverlayWriter | None,
        accumulator: ReportAccumulator | None,
    ) -> None:
        self.summary = Summary(outputs.regions)
        self._source_index = source_index
        self._source_name = source_name
        self._stem = stem
        self._is_still = is_still
        self._is_live = is_live
        self._outputs = outputs
        self._cue_names = cue_names
        self._region_names = region_names
        self._tables = tables
        self._overlay_writer = overlay_writer
        self._accumulator = accumulator
        self._next_flush_time = 0.0
        self._track_log = TrackLog() if accumulator or "tracks" in tables else None
        self._pending_rows: dict[str, list[TableRow]] = {table_name: [] for table_name in tables}

    def write(self, frame: Frame, result: Result) -> None:
        """Write `frame`, the source's next frame, and its `result` to all outputs.

        Raises:
            OutputError: If a file cannot be written, or `result` has a cue without a column.
        """
        if self._tables:
            self._validate_cues(result)
        if self._overlay_writer:
            self._overlay_writer.write(frame, result)
        if self._outputs.maps is not None:
            map_directory = Path(self._outputs.maps)
            write_maps(map_directory, self._stem, self._is_still, self._outputs.map_format, result)
        self.summary.add(result)
        if self._accumulator:
            self._accumulator.add(frame, result, self.summary.regions)
        if self._track_log:
            self._add_ended_tracks(self._track_log.add(result))
        self._add_frame_rows(frame, result)
        if not self._is_live:
            self._flush_rows(min_row_count=_BATCH_ROW_COUNT)
        elif time.monotonic() >= self._next_flush_time:
            self._next_flush_time = time.monotonic() + _LIVE_BATCH_SECONDS
            self._flush_rows(min_row_count=0)

    def flush_remaining_rows(self) -> None:
        """End the active tracks, and pass all buffered rows to the tables."""
        if self._track_log:
            self._add_ended_tracks(self._track_log.end_active_tracks())
        # Even an empty batch updates a live table: it removes the provisional rows.
        has_live_rows = self._is_live and self.summary.frame_count > 0
        self._flush_rows(min_row_count=0 if has_live_rows else 1)

    def _validate_cues(self, result: Result) -> None:
        new_cue_names = set(result.settings.cues) - set(self._cue_names)
        if new_cue_names:
            raise OutputError(
                f"The tables have no column for {min(new_cue_names)}, "
                "because that cue was disabled when the export started"
            )

    def _add_frame_rows(self, frame: Frame, result: Result) -> None:
        file_name = str(frame.path) if frame.path else None
        if "spots" in self._pending_rows:
            self._pending_rows["spots"].extend(
                build_spot_rows(
                    self._source_name, file_name, result, self._cue_names, boxes=self._outputs.boxes
                )
            )
        if "mot" in self._pending_rows:
            self._pending_rows["mot"].extend(build_mot_rows(result))
        if "frames" in self._pending_rows:
            row = build_frame_row(
                self._source_name,
                file_name,
                result,
                self._cue_names,
                self._region_names,
                self.summary.regions,
            )
            self._pending_rows["frames"].append(row)

    def _add_ended_tracks(self, tracks: Sequence[TrackRecord]) -> None:
        if "tracks" in self._pending_rows:
            self._pending_rows["tracks"] += self._build_track_rows(tracks)
        if self._accumulator:
            self._accumulator.add_tracks(tracks)

    def _flush_rows(self, min_row_count: int) -> None:
        """Pass the buffered rows to each table that has at least `min_row_count` of them."""
        errors = []
        for table_name, rows in list(self._pending_rows.items()):
            if len(rows) < min_row_count:
                continue
            self._pending_rows[table_name] = []
            table = self._tables[table_name]
            try:
                if self._is_live:
                    provisional_rows = self._build_provisional_rows(table_name)
                    table.add_live_rows(self._source_index, rows, provisional_rows)
                else:
                    table.add_rows(self._source_index, rows)
            except OutputError as error:
                # Later rows would follow a gap, so this table gets none. The others may have space.
                del self._pending_rows[table_name]
                errors.append(error)
        if errors:
            raise errors[0]

    def _build_provisional_rows(self, table_name: str) -> list[TableRow]:
        """Return the rows of the active tracks, which may last hours and must survive a crash."""
        if table_name == "tracks" and self._track_log:
            return self._build_track_rows(self._track_log.active_tracks)
        return []

    def _build_track_rows(self, tracks: Sequence[TrackRecord]) -> list[TableRow]:
        return [build_track_row(self._source_name, track, self._cue_names) for track in tracks]
