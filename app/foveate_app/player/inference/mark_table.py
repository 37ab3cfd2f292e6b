"""Writes the marks as the table that `foveate learn --marks` reads."""

from collections.abc import Sequence
from pathlib import Path

from foveate.export import shorten_source_names
from foveate.io.table_writer import TableRow, write_csv
from foveate_app.player.inference.marks import MarkRecord
from foveate_app.player.playback.file_reference import FileReference

_TABLE_HEADER = ("source", "frame", "x", "y", "box_width", "box_height", "not_this")
# Not three, since a reader cannot tell 2.125 from 2125 with a thousands separator.
_TABLE_DECIMAL_COUNT = 2


def write_mark_table(path: Path, records: Sequence[MarkRecord]) -> int:
    """Write those `records` that are on files to `path`, as `foveate learn --marks` reads them.

    Returns the number of rows. Raises `OutputError` if the file cannot be written.
    """
    marked_files = [
        (str(record.source.path), record)
        for record in records
        if isinstance(record.source, FileReference)
    ]
    addresses = list(dict.fromkeys(address for address, _ in marked_files))
    name_by_address = dict(zip(addresses, shorten_source_names(addresses), strict=True))
    rows: list[TableRow] = [_TABLE_HEADER]
    for address, record in marked_files:
        coordinates = [round(value, _TABLE_DECIMAL_COUNT) for value in record.coordinates]
        # A point has no size, and a negative example no position either.
        x, y, width, height = (*coordinates, None, None, None, None)[:4]
        not_this = "yes" if record.is_negative else ""
        rows.append((name_by_address[address], record.frame_index, x, y, width, height, not_this))
    write_csv(path, rows)
    return len(marked_files)
