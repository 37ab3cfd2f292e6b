"""Tables 1 to 3 of Hügli and Bur for each clip that has been open, beside the published values."""

from collections.abc import Sequence
from typing import NamedTuple

from foveate.export import shorten_source_names
from foveate.io.table_writer import TableRow
from foveate.statistics.published import (
    PUBLISHED_FRAME_COUNT,
    TABLE_KEYS,
    PaperTables,
    build_paper_tables,
    get_published_tables,
)
from foveate_app.player.playback.controller import PlaybackController
from foveate_app.player.playback.source_manager import SourceManager

PUBLISHED_MODEL_NAME = "published"
# A column of values: the key of its table in `PaperTables`, and the name of a cue or a feature.
type ColumnKey = tuple[str | None, str]


class ClipRow(NamedTuple):
    """One clip's row in all three tables.

    Attributes:
        name: The clip's name.
        model: A description of the model, or `PUBLISHED_MODEL_NAME`.
        frame_range: The first and last frame index that were to be measured, or None if unknown.
        frame_count: The number of frames that have been measured.
        tables: The contributions over those frames.
        source_id: The `SourceFactory.source_id` of the clip, or None for a published row.
    """

    name: str
    model: str
    frame_range: tuple[int, int] | None
    frame_count: int
    tables: PaperTables
    source_id: str | None = None


class ClipTables:
    """Keeps each clip's row as it was when the clip closed. The open clip's row is current."""

    def __init__(self, sources: SourceManager, playback: PlaybackController) -> None:
        """Follow the current one of `sources`, over the loop range of `playback`."""
        self._sources = sources
        self._playback = playback
        self._row_by_source_id: dict[str, ClipRow] = {}
        sources.source_closing.connect(self._update_open_row)

    def list_rows(self) -> list[ClipRow]:
        """Return the clips' rows, in the order of their first opening, and the published rows."""
        self._update_open_row()
        names = shorten_source_names(list(self._row_by_source_id))
        rows = [
            row._replace(name=name)
            for row, name in zip(self._row_by_source_id.values(), names, strict=True)
        ]
        return rows + [
            ClipRow(name, PUBLISHED_MODEL_NAME, None, PUBLISHED_FRAME_COUNT, tables)
            for name, tables in get_published_tables().items()
        ]

    def can_remove_row(self, row: ClipRow) -> bool:
        """Return whether `row` is that of a closed clip."""
        reader = self._sources.frame_reader
        return row.source_id not in (None, reader.source_ids[0] if reader else None)

    def remove_row(self, row: ClipRow) -> None:
        """Remove `row`, until its clip is open again."""
        self._row_by_source_id.pop(row.source_id or "", None)

    def _update_open_row(self) -> None:
        reader = self._sources.frame_reader
        if reader is None:
            return
        playhead = self._playback.playhead
        frame_range = playhead.loop_range if playhead else None
        analysis = reader.statistics.analysis
        summary = analysis.series.build_summary(frame_range)
        source_id = reader.source_ids[0]
        self._row_by_source_id[source_id] = ClipRow(
            source_id,
            analysis.description,
            frame_range,
            summary.frame_count,
            build_paper_tables(summary) if summary.frame_count else {},
            source_id,
        )


def list_columns(rows: Sequence[ClipRow]) -> list[ColumnKey]:
    """Return the columns that any of `rows` has a contribution in, starting with the paper's."""
    columns: dict[ColumnKey, None] = {}
    for table_key in TABLE_KEYS:
        for row in reversed(rows):  # The published rows are last.
            for name, contribution in row.tables.get(table_key, {}).items():
                if contribution.share > 0:
                    columns[table_key, name] = None
    return list(columns)


def build_export_table(rows: Sequence[ClipRow]) -> list[TableRow]:
    """Return a header, then each of `rows` with its percentages and then its means."""
    columns = list_columns(rows)
    header = ["clip", "model", "first_frame", "last_frame", "frames"]
    header += [f"{name}_{quantity}" for quantity in ("percent", "mean") for _, name in columns]
    table: list[TableRow] = [header]
    for row in rows:
        values = [row.tables.get(table_key, {}).get(name) for table_key, name in columns]
        percentages = [round(100 * value.share, 2) if value else None for value in values]
        means = [float(f"{value.mean:.4g}") if value else None for value in values]
        frame_range = row.frame_range or (None, None)
        table.append([row.name, row.model, *frame_range, row.frame_count, *percentages, *means])
    return table
