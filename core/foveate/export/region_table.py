"""Reads and writes tables of regions, and assigns each region to its sources."""

import logging
import math
from collections.abc import Iterable, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np

from foveate.errors import SettingsError, format_name_list
from foveate.io.path_matching import AmbiguousNameError, FileLookup
from foveate.io.paths import PathLike
from foveate.io.table_reader import casefold_name, log_skipped_totals, read_table
from foveate.io.table_writer import unescape_formula, write_csv
from foveate.io.total_rows import ends_with_sum, find_summary_rows
from foveate.statistics.regions import Region, validate_unique_names

logger = logging.getLogger("foveate")

#: A longer table is refused, since each region is measured in every frame.
MAX_REGIONS = 10_000
_RECTANGLE_COLUMNS = ("x", "y", "width", "height")
_OPTIONAL_COLUMNS = ("source", "start", "end")


def read_regions(path: PathLike) -> list[Region]:
    """Return the regions of the table at `path`, in row order.

    Names that differ only in letter case all get the first spelling, so that they are compared.

    Raises:
        TableError: If the table cannot be read, or a row is invalid. The message names the line.
    """
    # A shop's page may have a region named "Total", so the label alone does not mark a summary.
    table = read_table(path, ("name", *_RECTANGLE_COLUMNS), _OPTIONAL_COLUMNS, has_totals=False)
    if len(table) > MAX_REGIONS:
        raise table.make_row_error(
            MAX_REGIONS, f"there are over {MAX_REGIONS:,} regions; split the table"
        )
    names = [unescape_formula(field) for field in table.get_strings("name")]
    sources = [unescape_formula(field) for field in table.get_strings("source")]
    columns = [table.parse_numbers(column_name).tolist() for column_name in _RECTANGLE_COLUMNS]
    start_times = table.parse_numbers("start", allow_timecode=True).tolist()
    end_times = table.parse_numbers("end", allow_timecode=True).tolist()
    labels = [name or source for name, source in zip(names, sources, strict=True)]
    summary_rows = find_summary_rows(labels, np.column_stack(columns))
    if len(summary_rows) == len(table):
        summary_rows = []  # There is nothing to summarize, so the rows are incomplete regions.
    if summary_rows:
        log_skipped_totals(table.path, table.line_numbers[summary_rows].tolist())
    elif all(map(ends_with_sum, columns)):
        raise table.make_row_error(
            -1, "x, y, width and height are the sums of the rows above; delete this row of totals"
        )
    first_spellings: dict[str, str] = {}  # By case-folded name.
    regions = []
    for row, rectangle in enumerate(zip(*columns, strict=True)):
        if row in summary_rows:
            continue
        for column_name, value in zip(_RECTANGLE_COLUMNS, rectangle, strict=True):
            if math.isnan(value):
                raise table.make_row_error(row, f"{column_name} has no value")
        x, y, width, height = rectangle
        if 0 < min(width, height) < 1 and max(rectangle) <= 1:
            raise table.make_row_error(
                row,
                f"x, y, width and height {rectangle} look like fractions of the image; give pixels",
            )
        name = first_spellings.setdefault(casefold_name(names[row]), names[row])
        start = 0.0 if math.isnan(start_times[row]) else start_times[row]
        end = None if math.isnan(end_times[row]) else end_times[row]
        try:
            regions.append(Region(name, x, y, width, height, sources[row] or None, start, end))
        except SettingsError as error:
            raise table.make_row_error(row, str(error)) from None
    return regions


def write_regions(path: PathLike, regions: Iterable[Region]) -> None:
    """Write `regions` to `path` as a CSV table that `read_regions` reads back exactly."""
    rows: list[Sequence[Any]] = [("source", "name", *_RECTANGLE_COLUMNS, "start", "end")]
    for region in regions:
        values = (*region.rectangle, region.start, region.end)
        rows.append((region.source, region.name, *map(_to_unambiguous_decimal, values)))
    write_csv(path, rows)


def group_regions_by_source(
    regions: Sequence[Region], source_names: Sequence[str]
) -> list[list[Region]]:
    """Return the list of `regions` that apply to each of `source_names`.

    A region of another source is omitted, with a warning.

    Raises:
        SettingsError: If a region's source is ambiguous, no region applies to any source, or two
            regions of one source have the same name.
    """
    paths = [Path(name) for name in source_names]
    lookup = FileLookup(paths)
    region_sources = dict.fromkeys(region.source for region in regions if region.source)
    resolved_paths = {source: _resolve_source(lookup, source) for source in region_sources}
    regions_by_path: dict[Path, list[Region]] = {path: [] for path in paths}
    for region in regions:
        if not region.source:
            for source_regions in regions_by_path.values():
                source_regions.append(region)
        elif path := resolved_paths[region.source]:
            regions_by_path[path].append(region)
    unmatched_sources = [source for source, path in resolved_paths.items() if path is None]
    if unmatched_sources:
        name_list = format_name_list(unmatched_sources)
        if not any(regions_by_path.values()):
            raise SettingsError(f"The regions belong to {name_list}, and to none of these sources")
        logger.warning("Left out the regions of %s, which is not among the sources", name_list)
    for source_regions in regions_by_path.values():
        validate_unique_names(source_regions)
    return [regions_by_path[path] for path in paths]


def _resolve_source(lookup: FileLookup, source: str) -> Path | None:
    try:
        return lookup.resolve(source, match_directories=True)
    except AmbiguousNameError as error:
        raise SettingsError(f"A region's source {error}") from None


def _to_unambiguous_decimal(value: float | None) -> Decimal | None:
    """Return `value` exactly, but never with three decimals: 2.125 could be read as 2125."""
    if value is None:
        return None
    exact = Decimal(str(value))
    return Decimal(f"{exact}0") if exact.as_tuple().exponent == -3 else exact
