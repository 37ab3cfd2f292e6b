"""Reading users' CSV tables, as people type them and as spreadsheets export them.

The reader finds the header and the field separator, and skips comments, repeated headers and
totals. Its errors give the line number.
"""

import csv
import logging
import math
import re
import unicodedata
from array import array
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress, islice
from pathlib import Path
from typing import NamedTuple, TextIO

import numpy as np
from numpy.typing import NDArray

from foveate.errors import TableError
from foveate.io.locale_numbers import UNAMBIGUOUS_NUMBER_PATTERN, parse_number_candidates
from foveate.io.paths import PathLike
from foveate.io.timecode import parse_timecode
from foveate.io.total_rows import TotalRowDetector

logger = logging.getLogger("foveate")

#: Takes a header's fields. Returns the header's name for each column that it knows, or None.
type HeaderRecognizer = Callable[[list[str]], Mapping[str, str] | None]

MAX_FILE_BYTES = 500_000_000
MAX_ROWS = 5_000_000
MAX_LINES_ABOVE_HEADER = 100
#: A file with a longer line is rejected as not being a table.
_MAX_LINE_BYTES = 1_000_000
#: The number of rows in each block of a packed column.
_BLOCK_ROWS = 20_000

_FIELD_SEPARATORS = ",;\t|"
_MISSING_VALUE_TOKENS = frozenset({"", "-", ".", "na", "n/a", "#n/a", "nan", "null", "none"})
_COMMENT_PATTERN = re.compile(r"#(\s|$)|```")
#: In a table, a timecode ends in two digits of seconds: 1:5 and 1:75 are probably typing errors.
_TIMECODE_SECONDS_PATTERN = re.compile(r":[0-5]\d([.,]\d+)?$", re.ASCII)


@dataclass(frozen=True)
class Table:
    """The requested columns of a file. `column in table` tests for one, and `len` counts rows."""

    path: Path
    #: The field separator.
    separator: str
    #: The line, from 1, on which each row starts.
    line_numbers: NDArray[np.intp]
    #: All fields of the header.
    header: list[str]
    #: The file's name for each requested column that it has.
    column_names: dict[str, str]
    #: Each column as blocks of NUL-separated fields. One str a field takes ten times the memory.
    _blocks: dict[str, list[bytes]]
    #: For each row in the blocks, whether it is data and not a total.
    _is_data: NDArray[np.bool_]

    def __contains__(self, column: str) -> bool:
        return column in self._blocks

    def __len__(self) -> int:
        return len(self.line_numbers)

    def make_row_error(self, row_index: int, message: str) -> TableError:
        """Return an error that prefixes `message` with the file and the line of `row_index`."""
        return TableError(f"{self.path}, line {self.line_numbers[row_index]}: {message}")

    def has_values(self, column: str) -> bool:
        """Return whether the file has `column`, with a value in at least one row."""
        return any(
            text.lower() not in _MISSING_VALUE_TOKENS
            for fields in self._iter_field_blocks(column)
            for text in set(fields)
        )

    def get_strings(self, column: str) -> list[str]:
        """Return the field of `column` in each row; empty strings if the file lacks the column."""
        if column not in self:
            return [""] * len(self)
        interned: dict[str, str] = {}
        return [
            interned.setdefault(text, text)
            for fields in self._iter_field_blocks(column)
            for text in fields
        ]

    def parse_numbers(self, column: str, *, allow_timecode: bool = False) -> NDArray[np.float64]:
        """Return the value of `column` in each row, with NaN where it is missing.

        With `allow_timecode`, 1:05.5 is read as 65.5.

        Raises:
            TableError: A field is not a number, or its decimal separator is ambiguous.
        """
        values = np.full(len(self), np.nan)
        start = 0
        for fields in self._iter_field_blocks(column):
            value_by_text = dict.fromkeys(fields, math.nan)
            for text in value_by_text:
                try:
                    value_by_text[text] = self._parse_number(text, allow_timecode)
                except ValueError as error:
                    message = f"{self.column_names[column]} is {text[:40]!r}, which {error}"
                    raise self.make_row_error(start + fields.index(text), message) from None
            values[start : start + len(fields)] = [value_by_text[text] for text in fields]
            start += len(fields)
        return values

    def _iter_field_blocks(self, column: str) -> Iterator[list[str]]:
        """Yield the fields of the data rows of `column`, one block at a time."""
        for block_index, block in enumerate(self._blocks.get(column, ())):
            start = block_index * _BLOCK_ROWS
            is_data = self._is_data[start : start + _BLOCK_ROWS]
            yield list(compress(block.decode().split("\0"), is_data.tolist()))

    def _parse_number(self, text: str, allow_timecode: bool) -> float:
        """Return the value of `text`, or raise ValueError with a clause that follows "which"."""
        if UNAMBIGUOUS_NUMBER_PATTERN.fullmatch(text):
            return float(text.replace(",", "."))
        if text.lower() in _MISSING_VALUE_TOKENS:
            return math.nan
        if allow_timecode and _TIMECODE_SECONDS_PATTERN.search(text):
            try:
                return parse_timecode(text)
            except ValueError:
                raise ValueError("is not a number") from None
        candidates = parse_number_candidates(text)
        if not candidates or not all(map(math.isfinite, candidates.values())):
            raise ValueError("is not a number")
        if len(set(candidates.values())) == 1:
            return candidates.popitem()[1]
        if self._decimal_separator is None:
            smaller, larger = sorted(candidates.values(), key=abs)
            raise ValueError(
                f"may mean {smaller:g} or {larger:g}; "
                f"write {text}0 for the first or {larger:g} for the second"
            )
        return candidates[self._decimal_separator]

    @cached_property
    def _decimal_separator(self) -> str | None:
        """The decimal separator of the unambiguous numbers, or None if they use neither or both."""
        has_commas = any(b"," in block for blocks in self._blocks.values() for block in blocks)
        if self.separator == "," and not has_commas:
            return "."
        separators: set[str] = set()
        for column in self._blocks:
            for fields in self._iter_field_blocks(column):
                for text in set(fields):
                    candidates = {} if text.isdigit() else parse_number_candidates(text)
                    if len(candidates) == 1:
                        separators.update(candidates)
        return separators.pop() if len(separators) == 1 else None


class _Header(NamedTuple):
    line_number: int
    separator: str
    fields: list[str]
    #: The column names that `recognize_header` supplied.
    recognized_names: Mapping[str, str]


def read_table(
    path: PathLike,
    required: Sequence[str],
    optional: Sequence[str] = (),
    *,
    column_aliases: Mapping[str, str] | None = None,
    recognize_header: HeaderRecognizer = lambda header: None,
    has_totals: bool = True,
) -> Table:
    """Read some columns of a UTF-8 table. Column names match regardless of case and spacing.

    Args:
        path: The file, or a pipe.
        required: The columns that it must have.
        optional: Further columns to read if it has them.
        column_aliases: The file's names for some of the columns, which it must then have.
        recognize_header: Supplies more aliases for a header. `column_aliases` override them.
        has_totals: Whether to detect and skip a spreadsheet's summary rows.

    Raises:
        TableError: The file is unreadable, too large, malformed or empty, or lacks a column.
    """
    path = Path(path)
    aliases = column_aliases or {}
    column_names = {column: aliases.get(column, column) for column in (*required, *optional)}
    required_names = list(dict.fromkeys(column_names[column] for column in (*required, *aliases)))
    line_numbers = array("q")
    total_detector = TotalRowDetector()
    try:
        _check_file_size(path)
        with path.open(encoding="utf-8-sig", newline="") as file:
            header = _find_header(path, file, required_names, recognize_header)
            column_names |= {**header.recognized_names, **aliases}
            column_indices = _find_column_indices(path, header.fields, column_names)
            packer = _ColumnPacker(path, column_indices, column_names)
            for line_number, fields in _iter_rows(path, file, header):
                if has_totals:
                    total_detector.add_row(len(line_numbers), fields)
                line_numbers.append(line_number)
                packer.add_row(fields)
                if len(line_numbers) % _BLOCK_ROWS == 0:
                    packer.pack_block()
            packer.pack_block()
    except UnicodeDecodeError:
        raise TableError(f"{path} is not UTF-8 text; save it as 'CSV UTF-8'") from None
    except OSError as error:
        raise TableError(f"Cannot read {path}: {error.strerror}") from None

    is_data = np.ones(len(line_numbers), bool)
    if total_indices := total_detector.get_total_row_indices():
        is_data[total_indices] = False
        log_skipped_totals(path, [line_numbers[index] for index in total_indices])
    if not is_data.any():
        raise TableError(f"{path} has no rows under its header")
    return Table(
        path=path,
        separator=header.separator,
        line_numbers=np.array(line_numbers, np.intp)[is_data],
        header=header.fields,
        column_names={column: header.fields[index] for column, index in column_indices.items()},
        _blocks=packer.blocks,
        _is_data=is_data,
    )


def log_skipped_totals(path: Path, line_numbers: Sequence[int]) -> None:
    """Warn that the summary rows at `line_numbers` of the table at `path` are not read."""
    others = f" and {len(line_numbers) - 1} more" if len(line_numbers) > 1 else ""
    logger.warning("%s: skipped the totals on line %d%s", path, line_numbers[0], others)


def casefold_name(name: str) -> str:
    """Return `name` case-folded and Unicode-normalized, for comparison with other names."""
    return unicodedata.normalize("NFKC", name).casefold()


class _ColumnPacker:
    """Accumulates rows into the packed columns of a Table."""

    def __init__(
        self, path: Path, column_indices: dict[str, int], column_names: dict[str, str]
    ) -> None:
        self.blocks: dict[str, list[bytes]] = {column: [] for column in column_indices}
        self._path = path
        self._column_indices = column_indices
        self._column_names = column_names
        self._pending: dict[int, list[str]] = {index: [] for index in column_indices.values()}

    def add_row(self, fields: list[str]) -> None:
        """Buffer the requested `fields` of a row. A short row is padded with empty ones."""
        for index, pending_fields in self._pending.items():
            pending_fields.append(fields[index] if index < len(fields) else "")

    def pack_block(self) -> None:
        """Move the buffered rows into a new block of each column."""
        for column, index in self._column_indices.items():
            fields = self._pending[index]
            block = "\0".join(fields).encode()
            separator_count = max(len(fields) - 1, 0)
            if block.count(0) > separator_count:
                name = self._column_names[column]
                raise TableError(f"{self._path} is damaged: {name!r} holds zero bytes")
            self.blocks[column].append(block)
        for fields in self._pending.values():
            fields.clear()


def _check_file_size(path: Path) -> None:
    """Raise TableError if the file has too many bytes or lines, or too long a line."""
    if path.stat().st_size > MAX_FILE_BYTES:
        raise TableError(f"{path} is over {MAX_FILE_BYTES // 10**6} MB; split it")
    if not path.is_file():  # A pipe can be read only once.
        return
    line_count = 0
    with path.open("rb") as file:
        while chunk := file.read(_MAX_LINE_BYTES):
            newline_count = max(chunk.count(b"\n"), chunk.count(b"\r"))
            if not newline_count and len(chunk) == _MAX_LINE_BYTES:
                raise TableError(f"{path} is not a table: it has a line of over a megabyte")
            line_count += newline_count
    if line_count > MAX_ROWS + MAX_LINES_ABOVE_HEADER:
        raise TableError(f"{path} has over {MAX_ROWS:,} rows; split it")


def _normalize_column_name(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", casefold_name(name).strip())


def _trim_fields(row: list[str]) -> list[str]:
    """Return the fields of `row` stripped of whitespace, without trailing empty ones."""
    fields = [field.strip() for field in row]
    while fields and not fields[-1]:
        fields.pop()
    return fields


def _find_header(
    path: Path, file: TextIO, required_names: list[str], recognize_header: HeaderRecognizer
) -> _Header:
    """Read up to the first line that has all `required_names` under some field separator."""
    # The closest candidate is kept for the error message.
    # Its score is (required columns found, field count), compared in that order.
    best_score = (-1, 0)
    best_fields: list[str] = []
    best_missing = required_names
    for line_number, line in enumerate(islice(file, MAX_LINES_ABOVE_HEADER + 1), 1):
        line = line[: csv.field_size_limit() - 1].lstrip("#")
        for separator in _FIELD_SEPARATORS:
            reader = csv.reader([line], delimiter=separator, skipinitialspace=True)
            fields = _trim_fields(next(reader))
            keys = set(map(_normalize_column_name, fields))
            missing = [name for name in required_names if _normalize_column_name(name) not in keys]
            recognized_names = recognize_header(fields) or {}
            missing = [name for name in missing if name not in recognized_names]
            if not missing:
                return _Header(line_number, separator, fields, recognized_names)
            score = (len(required_names) - len(missing), len(fields))
            if fields and score > best_score:
                best_score = score
                best_fields = fields
                best_missing = missing
    if not best_fields:
        raise TableError(f"{path} is empty")
    raise TableError(
        f"{path} has no column {' or '.join(map(repr, best_missing))}. Its header seems to be "
        f"{', '.join(best_fields)[:300]!r}; columns are separated by commas, semicolons or tabs"
    )


def _find_column_indices(
    path: Path, header_fields: list[str], column_names: dict[str, str]
) -> dict[str, int]:
    """Return the index in `header_fields` of each column of `column_names` that is present."""
    keys = list(map(_normalize_column_name, header_fields))
    column_indices = {}
    for column, name in column_names.items():
        key = _normalize_column_name(name)
        if keys.count(key) > 1:
            raise TableError(f"{path} has more than one column {name!r}; rename the others")
        if key in keys:
            column_indices[column] = keys.index(key)
    return column_indices


def _iter_rows(path: Path, file: TextIO, header: _Header) -> Iterator[tuple[int, list[str]]]:
    """Yield the first line number and the fields of each row, skipping blanks and comments."""
    reader = csv.reader(file, delimiter=header.separator, skipinitialspace=True, strict=True)
    line_number = header.line_number + 1
    try:
        for fields in map(_trim_fields, reader):
            if len(fields) > len(header.fields):
                raise TableError(
                    f"{path}, line {line_number}: {len(fields)} values under {len(header.fields)} "
                    f"columns; put quotes around any value that holds {header.separator!r}"
                )
            if fields and not _COMMENT_PATTERN.match(fields[0]):
                # Concatenated files repeat their header, possibly with a byte order mark.
                is_header = [fields[0].lstrip("\ufeff"), *fields[1:]] == header.fields
                if not is_header:
                    yield line_number, fields
            line_number = header.line_number + reader.line_num + 1
    except csv.Error as error:
        raise TableError(f"{path}, line {line_number}: a quote is out of place ({error})") from None
