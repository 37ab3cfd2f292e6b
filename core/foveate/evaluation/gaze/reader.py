"""Reading a gaze table: convert units, merge sample rows, number fixations.

A trial is one viewer on one stimulus.
"""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from foveate.errors import TableError
from foveate.evaluation.gaze.column_reader import read_gaze_columns
from foveate.evaluation.gaze.fixations import Fixations, factorize_names
from foveate.evaluation.gaze.sample_merging import merge_sample_rows
from foveate.evaluation.gaze.table_format import (
    GAZE_COLUMNS,
    SECONDS_PER_TIME_UNIT,
    GazeTableFormat,
    MissingParameterError,
)
from foveate.evaluation.gaze.vendors import VendorFormat, is_default_stimulus_name, parse_time_unit
from foveate.evaluation.metrics import FloatArray
from foveate.io.table_reader import Table, casefold_name

#: Plausible median durations: from under one sample of the fastest eye tracker, to far above any
#: ordinary fixation.
_MIN_MEDIAN_DURATION_SECONDS = 0.0004
_MAX_MEDIAN_DURATION_SECONDS = 30
#: Timestamps count as rounded if over this fraction of the fixations repeat the previous one's.
_MAX_REPEATED_TIME_FRACTION = 0.5


@dataclass(frozen=True, slots=True)
class GazeTable:
    """The fixations of a table, in its own coordinates and clock, with times in seconds."""

    path: Path
    vendor_format: VendorFormat
    #: Sorted by stimulus, and then by line number.
    fixations: Fixations
    #: The rows of `fixations` for each name in the column `image` or `video`. A table without
    #: that column has the single key None.
    rows_by_stimulus: dict[str | None, slice]
    #: The number of rows before merging. It exceeds the fixations if each sample has a row.
    row_count: int
    #: The length in seconds of the unit of the table's timestamps.
    seconds_per_unit: float

    @property
    def unnamed_rows(self) -> slice | None:
        """All rows if the table has one stimulus and no file name for it; otherwise None."""
        name, rows = next(iter(self.rows_by_stimulus.items()))
        is_only_stimulus = len(self.rows_by_stimulus) == 1
        return rows if is_only_stimulus and is_default_stimulus_name(name) else None


def read_gaze_table(
    path: Path, table_format: GazeTableFormat, default_viewer: str = ""
) -> GazeTable:
    """Read the table at `path`, as `table_format` and any detected vendor format describe it.

    If the table names no viewer, all rows belong to `default_viewer`.

    Raises:
        MissingParameterError: `table_format` must state a unit.
        TableError: The table is unreadable or invalid.
    """
    table, vendor = read_gaze_columns(path, table_format.columns)
    row_stimuli = _read_stimulus_names(table, vendor, table_format)
    seconds_per_unit = _resolve_time_unit(table, vendor, table_format)
    rows = _parse_rows(table, vendor, table_format, row_stimuli, seconds_per_unit)
    if default_viewer and not any(rows.viewers):
        rows.viewers[:] = default_viewer
    if vendor.fixation_pattern and "event_type" in table:
        is_fixation = _find_fixation_rows(table, vendor, row_stimuli)
        rows = rows[is_fixation]
        if row_stimuli:
            row_stimuli = np.array(row_stimuli, object)[is_fixation].tolist()

    row_count = len(rows)
    stimulus_names, stimulus_indices = factorize_names(row_stimuli or [""] * row_count)
    # A trial id encodes (stimulus index, viewer index), so sorting by it groups by stimulus first.
    # A viewer index is below `row_count`, so integer division recovers the stimulus index.
    trial_ids = stimulus_indices * row_count + rows.compute_viewer_indices()
    trial_order = np.argsort(trial_ids, kind="stable")
    fixations, trial_ids = merge_sample_rows(
        rows[trial_order],
        trial_ids[trial_order],
        has_fixation_ids=vendor.is_vendor_column("index", table.column_names.get("index", "")),
        has_running_estimate=vendor.has_running_estimate,
    )
    _check_times(path, fixations, vendor, table_format)
    if row_stimuli is None:
        _check_single_trial(path, fixations, trial_ids, vendor)
    fixations = replace(fixations, ordinals=_compute_ordinals(fixations, trial_ids))

    stimulus_indices = trial_ids // row_count
    boundaries = np.searchsorted(stimulus_indices, np.arange(len(stimulus_names) + 1)).tolist()
    rows_by_stimulus = {
        name if row_stimuli else None: slice(boundaries[index], boundaries[index + 1])
        for index, name in enumerate(stimulus_names)
    }
    # `lexsort` sorts by its last key first: by stimulus, and then by line number.
    fixations = fixations[np.lexsort((fixations.line_numbers, stimulus_indices))]
    return GazeTable(path, vendor, fixations, rows_by_stimulus, row_count, seconds_per_unit)


def _read_stimulus_names(
    table: Table, vendor: VendorFormat, table_format: GazeTableFormat
) -> list[str] | None:
    """Return each row's stimulus name, or None. A column that the user named takes priority."""
    for column in (*table_format.columns, *GAZE_COLUMNS):
        if column in ("image", "video") and table.has_values(column):
            return table.get_strings(column)
    if "trial" in vendor.columns and len(set(table.get_strings("trial"))) > 1:
        raise TableError(
            f"{table.path} has several trials; name the column of their stimuli with "
            "--column image=NAME"
        )
    return None


def _resolve_time_unit(table: Table, vendor: VendorFormat, table_format: GazeTableFormat) -> float:
    """Return the seconds per unit of the timestamps."""
    unit = table_format.time_unit or _get_stated_unit(table, "t_ms") or vendor.time_unit
    if not unit:
        raise MissingParameterError(
            "time_unit",
            f"{table.path} does not say whether its timestamps are ms or microseconds",
            "add --time-unit ms or --time-unit us",
        )
    return SECONDS_PER_TIME_UNIT[unit]


def _resolve_duration_unit(
    table: Table, vendor: VendorFormat, table_format: GazeTableFormat
) -> float:
    """Return the seconds per unit of the durations."""
    unit = (
        table_format.duration_unit
        or _get_stated_unit(table, "duration_ms")
        or vendor.duration_unit
        or table_format.time_unit
        or "ms"
    )
    return SECONDS_PER_TIME_UNIT[unit]


def _get_stated_unit(table: Table, column: str) -> str | None:
    """Return the unit in the table's name for `column`.

    The standard names, such as t_ms, state none, because they are used with any unit.
    """
    name = table.column_names.get(column, column)
    is_standard_name = casefold_name(name).replace(" ", "_") == column
    return None if is_standard_name else parse_time_unit(name)


def _parse_rows(
    table: Table,
    vendor: VendorFormat,
    table_format: GazeTableFormat,
    row_stimuli: list[str] | None,
    seconds_per_unit: float,
) -> Fixations:
    """Return every row, with times in seconds and the table's column `index` as `ordinals`."""
    times = table.parse_numbers("t_ms") * seconds_per_unit
    seconds_per_duration_unit = _resolve_duration_unit(table, vendor, table_format)
    durations = table.parse_numbers("duration_ms") * seconds_per_duration_unit
    if "onset_ms" in table:
        onset_unit = _get_stated_unit(table, "onset_ms")
        seconds_per_onset_unit = (
            SECONDS_PER_TIME_UNIT[onset_unit] if onset_unit else seconds_per_unit
        )
        times -= table.parse_numbers("onset_ms") * seconds_per_onset_unit
    elif vendor.time_origin == "first row" and table_format.onset is None:
        times -= times[_find_onset_rows(table, row_stimuli)]
    if (durations < 0).any():
        raise table.make_row_error(int(np.argmax(durations < 0)), "the duration is below 0")
    has_frames = vendor.time_origin == "frames"
    return Fixations(
        points=np.column_stack([table.parse_numbers("x"), table.parse_numbers("y")]),
        viewers=np.array(table.get_strings("subject"), object),
        ordinals=table.parse_numbers("index"),
        times=times,
        durations=durations,
        line_numbers=table.line_numbers,
        frame_indices=table.parse_numbers("frame") if has_frames else np.full(len(table), np.nan),
    )


def _find_fixation_rows(
    table: Table, vendor: VendorFormat, row_stimuli: list[str] | None
) -> NDArray[np.bool_]:
    """Return a mask of the rows that the vendor classifies as fixations on a stimulus."""
    event_types, type_indices = factorize_names(table.get_strings("event_type"))
    pattern = re.compile(vendor.fixation_pattern, re.IGNORECASE)
    is_fixation_type = np.array([bool(pattern.fullmatch(name)) for name in event_types])
    is_fixation = is_fixation_type[type_indices]
    if row_stimuli:  # A calibration has fixations too, but no stimulus.
        is_fixation &= np.array(row_stimuli, object).astype(bool)
    if not is_fixation.any():
        raise TableError(f"{table.path} has no row of a fixation on a stimulus")
    return is_fixation


def _find_onset_rows(table: Table, row_stimuli: list[str] | None) -> NDArray[np.intp]:
    """Return, for each row, the index of the row at which its stimulus appeared.

    That is a StimulusStart event, or a change of stimulus, viewer or recording.
    """
    row_indices = np.arange(len(table))
    stimulus_rows = row_indices
    if row_stimuli:
        stimulus_rows = np.flatnonzero(np.array(row_stimuli, object).astype(bool))
    event_names, event_indices = factorize_names(table.get_strings("event"))
    is_onset = np.array([name.endswith("StimulusStart") for name in event_names])[event_indices]
    for labels in (row_stimuli, table.get_strings("subject"), table.get_strings("recording")):
        if labels:
            _, label_indices = factorize_names(labels)
            is_onset[stimulus_rows] |= np.diff(label_indices[stimulus_rows], prepend=-1) != 0
    return np.maximum.accumulate(np.where(is_onset, row_indices, 0))


def _check_times(
    path: Path, fixations: Fixations, vendor: VendorFormat, table_format: GazeTableFormat
) -> None:
    """Raise TableError if the timestamps were rounded, or the durations are implausible."""
    is_repeated_time = np.diff(fixations.times) == 0
    if vendor.name and len(fixations) > 2 and is_repeated_time.mean() > _MAX_REPEATED_TIME_FRACTION:
        raise TableError(
            f"Most fixations of {path} start at the same time, as when a spreadsheet has rounded "
            "long numbers; use the eye tracker's original file"
        )
    durations = fixations.durations[fixations.durations > 0]
    if not len(durations) or table_format.duration_unit:
        return
    median_duration = np.median(durations)
    if not _MIN_MEDIAN_DURATION_SECONDS <= median_duration <= _MAX_MEDIAN_DURATION_SECONDS:
        raise MissingParameterError(
            "duration_unit",
            f"The fixations of {path} would last about {median_duration:.3g} s each",
            "name their unit with --duration-unit",
        )


def _check_single_trial(
    path: Path, fixations: Fixations, trial_ids: NDArray[np.intp], vendor: VendorFormat
) -> None:
    """Raise TableError if a vendor's clock restarts for a viewer, as it does with each trial."""
    if not vendor.name or vendor.time_origin not in ("stimulus", "first row"):
        return
    # The middle of a fixation is compared, since rounding can make its end overlap the next.
    middle_times = fixations.times + np.nan_to_num(fixations.durations) / 2
    is_restart = (fixations.times[1:] < middle_times[:-1]) & (np.diff(trial_ids) == 0)
    if is_restart.any():
        line_number = fixations.line_numbers[1:][is_restart].min()
        raise TableError(
            f"{path}, line {line_number}: the time restarts, so the table has several trials; name "
            "the column of their stimuli with --column image=NAME, or that of their viewers with "
            "--column subject=NAME"
        )


def _compute_ordinals(fixations: Fixations, trial_ids: NDArray[np.intp]) -> FloatArray:
    """Return each fixation's dense rank within its trial, from 0. `trial_ids` is sorted.

    Ranks follow the column `index`, which may start at any number. Without it they follow the
    times or else the line numbers if viewers are named, and are otherwise NaN.
    """
    sort_keys = fixations.ordinals
    if np.isnan(sort_keys).all() and any(fixations.viewers):
        has_times = not np.isnan(fixations.times).all()
        sort_keys = fixations.times if has_times else fixations.line_numbers.astype(float)
    order = np.lexsort((sort_keys, trial_ids))
    sorted_keys = sort_keys[order]
    # The rank increases at each change of key, and is then made relative to its trial's first row.
    ranks = np.cumsum(sorted_keys != np.roll(sorted_keys, 1))
    trial_starts = np.searchsorted(trial_ids, trial_ids)
    ordinals = np.empty(len(fixations))
    ordinals[order] = ranks - ranks[trial_starts]
    return np.where(np.isnan(sort_keys), np.nan, ordinals)
