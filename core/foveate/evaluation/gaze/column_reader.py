"""Reading the columns of a gaze table under the names that its vendor or the user gave them."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

from foveate.errors import TableError
from foveate.evaluation.gaze.table_format import GAZE_COLUMNS
from foveate.evaluation.gaze.unsupported_formats import describe_unsupported_format
from foveate.evaluation.gaze.vendors import (
    GENERIC_FORMAT,
    VendorFormat,
    detect_vendor_format,
    find_missing_vendor_column,
)
from foveate.io.table_reader import Table, casefold_name, read_table

#: The columns of a table of regions, which has x and y too and so could be opened by mistake.
_REQUIRED_REGION_COLUMNS = {"name", "x", "y", "width", "height"}
_ALL_REGION_COLUMNS = _REQUIRED_REGION_COLUMNS | {"source", "start", "end"}
#: The columns for which an export can have several alternatives, some of them empty.
_COLUMNS_WITH_ALTERNATIVES = ("x", "y", "video")


def read_gaze_columns(path: Path, user_columns: Mapping[str, str]) -> tuple[Table, VendorFormat]:
    """Return the table at `path` and its format. `user_columns` is `GazeTableFormat.columns`.

    Raises:
        TableError: The file is unreadable, has an unsupported format, or lacks a column.
    """
    try:
        table, vendor = _read_filled_columns(path, user_columns)
    except TableError:
        if "x" not in user_columns and (message := describe_unsupported_format(path)):
            raise TableError(message) from None
        raise
    if _REQUIRED_REGION_COLUMNS <= set(map(casefold_name, table.header)) <= _ALL_REGION_COLUMNS:
        raise TableError(
            f"{path} is a table of regions, not of fixations; "
            "use File > Open regions, or analyze --regions"
        )
    if "onset_ms" in table:
        vendor = replace(vendor, time_origin="stimulus")
    elif vendor.time_origin == "frames" and "frame" not in table:
        vendor = replace(vendor, time_origin="unknown")
    return table, vendor


def _read_filled_columns(path: Path, user_columns: Mapping[str, str]) -> tuple[Table, VendorFormat]:
    """Read the table. If a vendor's column is empty and has an alternative, read that instead."""
    empty_names: set[str] = set()
    while True:
        table = _read_columns(path, user_columns, empty_names)
        vendor, column_names = _match_header(table.header, user_columns, empty_names)
        empty_names.update(
            column_names[column]
            for column in _COLUMNS_WITH_ALTERNATIVES
            if column in column_names and not table.has_values(column)
        )
        _, alternative_names = _match_header(table.header, user_columns, empty_names)
        if alternative_names.items() <= column_names.items():
            break
    if not table.has_values("x"):
        raise TableError(f"{path} has no value in its column {table.column_names['x']!r}")
    return table, vendor


def _read_columns(
    path: Path, user_columns: Mapping[str, str], empty_names: Collection[str]
) -> Table:
    """Read the table once. No column of the vendor is taken from `empty_names`."""

    def recognize_header(header: list[str]) -> dict[str, str]:
        vendor, column_names = _match_header(header, user_columns, empty_names)
        has_x = "x" in user_columns or "x" in map(casefold_name, header)
        near_match = vendor is GENERIC_FORMAT and not has_x and find_missing_vendor_column(header)
        if near_match:
            vendor_name, column_name = near_match
            raise TableError(
                f"{path} seems to be from {vendor_name}, but has no column {column_name!r}"
            )
        return column_names

    return read_table(
        path,
        ("x", "y"),
        GAZE_COLUMNS,
        column_aliases=user_columns,
        recognize_header=recognize_header,
    )


def _match_header(
    header: list[str], user_columns: Mapping[str, str], empty_names: Collection[str]
) -> tuple[VendorFormat, dict[str, str]]:
    """Return the format of `header`, and its name for each column that the user did not name."""
    filled_header = [name for name in header if name not in empty_names]
    vendor = detect_vendor_format(filled_header, user_columns)
    column_names = vendor.find_columns(filled_header)
    return vendor, {
        column: name for column, name in column_names.items() if column not in user_columns
    }
