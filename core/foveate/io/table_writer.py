"""Writing a CSV or JSON Lines table to which several sources add rows concurrently."""

import csv
import io
import re
import tempfile
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from itertools import batched
from pathlib import Path
from typing import BinaryIO, NamedTuple

import msgspec

from foveate.errors import OutputError
from foveate.io.append_file import DurableAppendFile
from foveate.io.atomic import atomic_write, is_device, write_at_offset
from foveate.io.paths import PathLike, escape_surrogates
from foveate.io.write_errors import wrap_write_errors

type TableRow = Sequence[str | int | float | bool | None]

#: These two bound the memory that encoding or copying one batch takes.
_MAX_BATCH_ROWS = 10_000
_MAX_BATCH_BYTES = 1_000_000
#: Where a spreadsheet would evaluate a formula. In many locales a semicolon starts a new field.
_FORMULA_PATTERN = re.compile(r'(^|[;\t\r\n])(?=[ "]*[=+\-@])')
_ESCAPED_FORMULA_PATTERN = re.compile(_FORMULA_PATTERN.pattern.replace("(?=", "'(?="))


class _Batch(NamedTuple):
    """The byte range of some complete rows of one source. Batches sort into output order."""

    source_index: int
    offset: int
    length: int
    #: Whether the range is in the live file instead of the spool.
    is_live: bool


class TableWriter:
    """A thread-safe writer whose table is ordered by source, whichever source finishes first.

    Rows are spooled to an anonymous file, so memory use is constant and a killed process leaves no
    file behind. Rows of live sources cannot be produced again, so they go directly to a visible
    table. Write failures raise OutputError.

    Args:
        path: The output. It is JSON Lines if its suffix is .jsonl, and otherwise CSV.
        columns: The column names, in the order of each row's values.
        has_header: Whether a CSV file starts with those names.
    """

    def __init__(self, path: Path, columns: Sequence[str], *, has_header: bool = True) -> None:
        self.path = path
        self._columns = [escape_surrogates(column) for column in columns]
        self._is_json = path.suffix.lower() == ".jsonl"
        self._header = encode_csv([columns]) if has_header and not self._is_json else b""
        self._lock = threading.Lock()
        self._batches: list[_Batch] = []
        self._live_file = DurableAppendFile(path)
        self._provisional_rows: dict[int, bytes] = {}
        self._device: BinaryIO | None = None
        with wrap_write_errors(path):
            self._is_device = is_device(path)
            # The system's temporary directory is often in RAM, so prefer the output's disk.
            directory = None if self._is_device else path.resolve().parent
            self._spool = tempfile.TemporaryFile(dir=directory, buffering=0)  # noqa: SIM115

    @property
    def live_path(self) -> Path | None:
        """The file with the rows of live sources, even if the table is never saved, or None."""
        if self._device:
            return self.path
        return self._live_file.path if self._live_file.has_data else None

    def add_rows(self, source_index: int, rows: Iterable[TableRow]) -> None:
        """Spool the next `rows` of the source at `source_index`."""
        for batch_rows in batched(rows, _MAX_BATCH_ROWS, strict=False):
            data = self._encode_rows(batch_rows)
            with self._lock, wrap_write_errors(self.path):
                offset = self._spool.tell()
                write_at_offset(self._spool, offset, data)
                self._batches.append(_Batch(source_index, offset, len(data), is_live=False))

    def add_live_rows(
        self, source_index: int, rows: Sequence[TableRow], provisional_rows: Sequence[TableRow]
    ) -> None:
        """Write the next `rows` of the live source at `source_index` immediately.

        `provisional_rows` stay at the end of the file until that source's next call replaces them.
        """
        data = self._encode_rows(rows)
        with self._lock, wrap_write_errors(self.path):
            if self._is_device:
                self._write_to_device(data)
                return
            trailers = self._provisional_rows | {source_index: self._encode_rows(provisional_rows)}
            header = b"" if self._live_file.size else self._header
            self._live_file.append_chunk(header + data, b"".join(trailers.values()))
            self._provisional_rows = trailers
            last = self._batches[-1] if self._batches else None
            if last and last.source_index == source_index and last.length < _MAX_BATCH_BYTES:
                self._batches[-1] = last._replace(length=last.length + len(data))
            elif data:
                offset = self._live_file.size - len(data)
                self._batches.append(_Batch(source_index, offset, len(data), is_live=True))

    def save_table(self, *, is_complete: bool = True) -> None:
        """Write all rows in source order.

        Unless `is_complete`, a table with live rows does not replace an existing file, and stays
        at `live_path`.
        """
        with self._lock, wrap_write_errors(self.path):
            if self._is_device:
                self._write_to_device(b"")  # An empty table still has its header.
                for data in self._read_sorted_batches():
                    self._write_to_device(data)
                return
            self._live_file.close()
            live_path = self.live_path
            live_batches = sorted(batch for batch in self._batches if batch.is_live)
            is_live_file_final = live_path is not None and self._batches == live_batches
            if not is_live_file_final:
                with (
                    atomic_write(live_path or self.path) as temporary_path,
                    temporary_path.open("wb") as file,
                ):
                    file.write(self._header)
                    file.writelines(self._read_sorted_batches())
            if live_path and is_complete:
                self._live_file.commit_rename()

    def close(self) -> None:
        """Release the files. Errors are ignored: they were reported, or the table is discarded."""
        for file in (self._spool, self._live_file, self._device):
            with suppress(OSError, OutputError):
                if file:
                    file.close()

    def _read_sorted_batches(self) -> Iterator[bytes]:
        with ExitStack() as stack:
            live_file = None
            if self._live_file.has_data:
                live_file = stack.enter_context(self._live_file.path.open("rb"))
            for batch in sorted(self._batches):
                file = live_file if live_file and batch.is_live else self._spool
                file.seek(batch.offset)
                yield file.read(batch.length)

    def _write_to_device(self, data: bytes) -> None:
        """Write to a device or a pipe. It cannot seek, so live rows stay in order of arrival."""
        if self._device is None:
            self._device = self.path.open("wb")
            self._device.write(self._header)
        self._device.write(data)
        self._device.flush()

    def _encode_rows(self, rows: Sequence[TableRow]) -> bytes:
        if not self._is_json:
            return encode_csv(rows)
        records = [
            {
                column: escape_surrogates(value) if isinstance(value, str) else value
                for column, value in zip(self._columns, row, strict=True)
            }
            for row in rows
        ]
        return msgspec.json.Encoder().encode_lines(records)


def encode_csv(rows: Iterable[TableRow], delimiter: str = ",") -> bytes:
    """Return `rows` as UTF-8 CSV, with fields separated by `delimiter`.

    Any text that looks like a formula gets an apostrophe before it.
    """
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(
        [_FORMULA_PATTERN.sub(r"\1'", value) if isinstance(value, str) else value for value in row]
        for row in rows
    )
    return text.getvalue().encode(errors="backslashreplace")


def write_csv(path: PathLike, rows: Iterable[TableRow]) -> None:
    """Write `rows` to `path` as CSV, atomically. Raise `OutputError` if that fails."""
    with atomic_write(path) as temporary_path:
        temporary_path.write_bytes(encode_csv(rows))


def unescape_formula(field: str) -> str:
    """Return `field` without the apostrophes that `encode_csv` added."""
    return _ESCAPED_FORMULA_PATTERN.sub(r"\1", field)
