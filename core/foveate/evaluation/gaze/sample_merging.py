"""Merging the rows of tables that repeat each fixation once for every gaze sample.

A run is the consecutive rows of one fixation, and a trial is one viewer on one stimulus. Missing
values are NaN, so `~(a > b)` is written where a missing value must count as true.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from foveate.evaluation.gaze.fixations import Fixations
from foveate.evaluation.metrics import FloatArray

#: The slowest eye trackers take 20 samples a second, and no two fixations start that close.
_MAX_SAMPLE_INTERVAL_SECONDS = 0.051
#: How far gaze drifts between two samples, as a fraction of the largest coordinates.
_MAX_DRIFT_FRACTION = 0.05
#: The percentile of the absolute coordinates that stands for the largest ones.
_COORDINATE_SCALE_PERCENTILE = 95
#: A stated duration cannot describe a whole run that lasts this many times as long.
_MAX_RUN_DURATION_RATIO = 1.5
#: Absorbs rounding error when times are compared with durations.
_TIME_TOLERANCE_SECONDS = 1e-6


def merge_sample_rows(
    rows: Fixations,
    trial_ids: NDArray[np.intp],
    *,
    has_fixation_ids: bool,
    has_running_estimate: bool,
) -> tuple[Fixations, NDArray[np.intp]]:
    """Return one row per fixation, at the mean position of its samples, and each one's trial id.

    Args:
        rows: The table's rows, with its column `index` as `ordinals`.
        trial_ids: Each row's trial, in ascending order.
        has_fixation_ids: Whether `ordinals` is known to identify fixations. Otherwise the runs
            are inferred from positions, times and durations.
        has_running_estimate: Whether to take the last position of each run instead of the mean.
    """
    if has_fixation_ids:
        is_same_fixation = (np.diff(trial_ids) == 0) & (np.diff(rows.ordinals) == 0)
        is_continuation = np.append(False, is_same_fixation)
    else:
        is_continuation = _infer_continuations(rows, trial_ids)
    if not is_continuation.any():
        return rows, trial_ids

    run_starts = np.flatnonzero(~is_continuation | _find_run_splits(rows, is_continuation))
    row_counts = np.diff(run_starts, append=len(rows))
    start_times, time_spans = _compute_time_spans(rows.times, run_starts)
    stated_durations = np.fmax.reduceat(rows.durations, run_starts)
    # The measured duration is used where the rows state none, or only that of one sample.
    # The time span of n samples is n - 1 intervals, and their duration is n intervals.
    measured_durations = time_spans * row_counts / np.maximum(row_counts - 1, 1)
    is_stated_plausible = stated_durations > measured_durations / _MAX_RUN_DURATION_RATIO
    use_measured = (time_spans > 0) & ~is_stated_plausible
    durations = np.where(use_measured, measured_durations, stated_durations)
    if has_fixation_ids:  # A fixation may have started before its stimulus appeared.
        durations = np.where(time_spans > 0, np.fmin(durations, measured_durations), durations)

    has_coordinate = ~np.isnan(rows.points)
    if has_running_estimate:
        valid_indices = np.where(has_coordinate.all(axis=1), np.arange(len(rows)), -1)
        is_last_valid = np.isin(
            np.arange(len(rows)), np.maximum.reduceat(valid_indices, run_starts)
        )
        has_coordinate &= is_last_valid[:, None]
    coordinate_sums = np.add.reduceat(np.where(has_coordinate, rows.points, 0), run_starts)
    coordinate_counts = np.add.reduceat(has_coordinate, run_starts, dtype=float)
    points = coordinate_sums / np.where(coordinate_counts, coordinate_counts, np.nan)
    merged = replace(rows[run_starts], points=points, times=start_times, durations=durations)
    return merged, trial_ids[run_starts]


def _infer_continuations(rows: Fixations, trial_ids: NDArray[np.intp]) -> NDArray[np.bool_]:
    """Return whether each row continues the fixation of the previous row.

    In a trial of samples, at least half of the rows do. In any other, a match is a coincidence.
    """
    _, trial_indices = np.unique(trial_ids, return_inverse=True)
    is_continuation = np.append(False, _match_consecutive_rows(rows, trial_indices))
    has_position = ~np.isnan(rows.points[:, 0])
    continuation_counts = np.bincount(trial_indices, is_continuation & has_position)
    is_sample_trial = 2 * continuation_counts >= np.bincount(trial_indices, has_position)
    is_continuation &= is_sample_trial[trial_indices]
    return is_continuation


def _match_consecutive_rows(rows: Fixations, trial_indices: NDArray[np.intp]) -> NDArray[np.bool_]:
    """Return whether each pair of consecutive rows looks like one fixation, shape (n - 1,)."""
    previous = rows[:-1]
    current = rows[1:]

    distances = np.abs(current.points - previous.points).max(axis=1)
    magnitudes = np.abs(previous.points[~np.isnan(previous.points)])
    coordinate_scale = (
        np.percentile(magnitudes, _COORDINATE_SCALE_PERCENTILE) if len(magnitudes) else 0
    )
    is_near = ~(distances > _MAX_DRIFT_FRACTION * coordinate_scale)
    are_both_blank = (np.isnan(previous.points) & np.isnan(current.points)).all(axis=1)
    is_same_position = (distances == 0) | are_both_blank

    intervals = np.abs(current.times - previous.times)
    duration_changes = current.durations - previous.durations
    is_untimed = np.isnan(intervals)
    is_within_one_sample = intervals <= _MAX_SAMPLE_INTERVAL_SECONDS
    is_next_sample = (intervals > 0) & is_within_one_sample
    is_same_duration = (duration_changes == 0) & (previous.durations > 0)
    is_overlapping = is_same_duration & (intervals < previous.durations - _TIME_TOLERANCE_SECONDS)

    # Different unnamed viewers may share an index, so that needs a named viewer.
    has_viewer = previous.viewers.astype(bool)
    is_same_index = previous.ordinals == current.ordinals
    is_same_id = is_same_index & has_viewer
    trial_row_counts = np.bincount(trial_indices)[trial_indices[1:]]
    has_second_of_samples = trial_row_counts >= 1 / _MAX_SAMPLE_INTERVAL_SECONDS

    # A sample row holds the fixation's position, the gaze that drifts around it, or the
    # fixation's duration so far.
    is_untimed_repeat = is_untimed & (is_same_duration | is_same_id | has_second_of_samples)
    is_repeat = is_same_position & (is_overlapping | is_next_sample | is_untimed_repeat)
    is_drift = is_near & is_overlapping & is_next_sample
    is_drift |= is_same_id & is_same_duration & (is_overlapping | is_untimed)
    is_one_sample_longer = (duration_changes > 0) & (
        duration_changes <= _MAX_SAMPLE_INTERVAL_SECONDS
    )
    is_growth = is_near & is_within_one_sample & is_one_sample_longer
    is_match = (trial_indices[:-1] == trial_indices[1:]) & (is_repeat | is_drift | is_growth)

    # The index may number either fixations or samples. If it numbers fixations, it separates them.
    if (is_match & is_same_index).any() or is_untimed.all():
        is_match &= ~(np.abs(current.ordinals - previous.ordinals) > 0)
    return np.asarray(is_match)


def _find_run_splits(rows: Fixations, is_continuation: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Return the rows that start a new fixation, in runs far longer than their stated duration."""
    run_starts = np.flatnonzero(~is_continuation)
    run_indices = np.cumsum(~is_continuation) - 1
    start_times, time_spans = _compute_time_spans(rows.times, run_starts)
    stated_durations = np.fmax.reduceat(rows.durations, run_starts)
    is_fixation_duration = stated_durations > _MAX_SAMPLE_INTERVAL_SECONDS
    is_too_long = is_fixation_duration & (time_spans > _MAX_RUN_DURATION_RATIO * stated_durations)
    split_intervals = np.where(is_too_long, stated_durations, np.nan)
    elapsed_times = rows.times - start_times[run_indices] + _TIME_TOLERANCE_SECONDS
    completed_counts = np.floor(elapsed_times / split_intervals[run_indices])
    return np.asarray(np.diff(completed_counts, prepend=0) > 0)


def _compute_time_spans(
    times: FloatArray, run_starts: NDArray[np.intp]
) -> tuple[FloatArray, FloatArray]:
    """Return each run's earliest time, and the seconds from that to its latest time."""
    start_times = np.fmin.reduceat(times, run_starts)
    return start_times, np.fmax.reduceat(times, run_starts) - start_times
