"""Turns a video's timestamps into strictly increasing frame times.

Timestamps can repeat, restart or be corrupt. An outlier gets a time between its neighbours, and
changes no other time. After a discontinuity, the times continue from the previous frame.
"""

import math
from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

# A longer run of frames that leaves the clock and returns to it counts as two discontinuities.
_MAX_OUTLIER_FRAMES = 1000
# Frames are outliers only if they fit between their neighbours at this fraction of the median
# interval. A clock that steps back by one frame leaves a fraction of one half.
_MIN_OUTLIER_SPACING = 0.6
# A forward jump is also longer than this many median intervals, so a time-lapse has none.
_MIN_JUMP_INTERVALS = 10
# Intervals within this fraction of the median are regular. That covers timestamps in milliseconds.
_MAX_JITTER_FRACTION = 0.25
# Times are equal to this many decimal places of a second. It is far above their rounding error.
_TIME_DECIMALS = 6
_MIN_INTERVAL_SECONDS = 10.0**-_TIME_DECIMALS


class ClockSpan(NamedTuple):
    """The frames whose times differ from their timestamps by one offset. All are in seconds.

    Attributes:
        offset: A frame's time minus its timestamp.
        start_time: The time of the first of these frames.
        end_time: The time of the last one.
    """

    offset: float
    start_time: float
    end_time: float


def find_discontinuities(timestamps: NDArray[np.float64], max_gap: float) -> NDArray[np.bool_]:
    """Return, for each interval between `timestamps`, whether it is invalid.

    That is an interval that is not positive, or a jump of more than `max_gap`. Both arguments are
    in seconds.
    """
    intervals = np.diff(timestamps)
    jump_threshold = max(max_gap, _MIN_JUMP_INTERVALS * _compute_median_interval(timestamps, 0.0))
    return (intervals < _MIN_INTERVAL_SECONDS) | (intervals > jump_threshold)


def find_irregular_intervals(timestamps: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Return, for each interval between `timestamps`, whether it differs from the median one."""
    median_interval = _compute_median_interval(timestamps, 0.0)
    return np.abs(np.diff(timestamps) - median_interval) > _MAX_JITTER_FRACTION * median_interval


def compute_frame_times(
    timestamps: NDArray[np.float64], nominal_interval: float, max_gap: float = math.inf
) -> NDArray[np.float64]:
    """Return a strictly increasing time for each frame, in seconds from the first.

    Args:
        timestamps: The timestamp of each frame in seconds, in display order.
        nominal_interval: The seconds between frames, used if too few timestamps increase.
        max_gap: The longest interval in seconds that is a pause and not a discontinuity.
    """
    if not find_discontinuities(timestamps, max_gap).any():
        return timestamps - timestamps[:1]
    interval = _compute_median_interval(timestamps, nominal_interval)
    times = timestamps.tolist()
    # The times from this index up to `index` increase.
    run_start = 0
    for index in range(1, len(times)):
        if times[index] - times[index - 1] >= _MIN_INTERVAL_SECONDS:
            continue
        outliers = _find_late_outliers(times, run_start, index, interval)
        outliers = outliers or _find_early_outliers(times, index, interval)
        if not outliers:
            run_start = index
            continue
        previous_time = times[outliers.start - 1]
        spacing = min(interval, (times[outliers.stop] - previous_time) / (len(outliers) + 1))
        for step_count, outlier_index in enumerate(outliers, 1):
            times[outlier_index] = previous_time + step_count * spacing

    intervals = np.diff(times)
    intervals[find_discontinuities(np.array(times), max_gap)] = interval
    return np.concatenate([[0.0], np.cumsum(intervals)])


def find_clock_spans(
    timestamps: NDArray[np.float64], times: NDArray[np.float64]
) -> list[ClockSpan]:
    """Return the offsets from `timestamps` to the frame `times`, in order of their first use.

    An offset that no two consecutive frames share is an outlier's, and is omitted unless there is
    no other.
    """
    offsets = np.round(times - timestamps, _TIME_DECIMALS)
    shared_indices = np.flatnonzero(np.diff(offsets) == 0)
    if not len(shared_indices):
        return [ClockSpan(float(offset), 0.0, float(times[-1])) for offset in offsets[:1]]
    spans = []
    for offset in dict.fromkeys(offsets[shared_indices].tolist()):
        indices = shared_indices[offsets[shared_indices] == offset]
        spans.append(ClockSpan(offset, float(times[indices[0]]), float(times[indices[-1] + 1])))
    return spans


def _compute_median_interval(timestamps: NDArray[np.float64], default: float) -> float:
    """Return the lower median of the positive intervals, or `default` if there are under two."""
    intervals = np.diff(timestamps)
    intervals = np.sort(intervals[intervals >= _MIN_INTERVAL_SECONDS])
    if len(intervals) < 2:
        return default
    return float(intervals[(len(intervals) - 1) // 2])


def _find_late_outliers(
    times: Sequence[float], run_start: int, index: int, interval: float
) -> range | None:
    """Return the frames just before `index` that are too late, if its own time is correct."""
    first_candidate = max(run_start, index - _MAX_OUTLIER_FRAMES - 1)
    start = bisect_left(times, times[index] - _MIN_INTERVAL_SECONDS, first_candidate, index)
    outliers = range(start, index)
    if start > first_candidate and _fits_between_neighbours(times, outliers, interval):
        return outliers
    return None


def _find_early_outliers(times: Sequence[float], index: int, interval: float) -> range | None:
    """Return the frames from `index` on that are too early, if the previous time is correct."""
    min_time = times[index - 1] + _MIN_INTERVAL_SECONDS
    for stop in range(index + 1, min(index + _MAX_OUTLIER_FRAMES + 1, len(times))):
        if times[stop] >= min_time:
            outliers = range(index, stop)
            # A coarse clock repeats timestamps, and leaves less than an interval for each frame.
            is_repeat = times[index] == times[index - 1] == times[stop - 1]
            if is_repeat or len(outliers) == 1:
                return outliers
            return outliers if _fits_between_neighbours(times, outliers, interval) else None
    return None


def _fits_between_neighbours(times: Sequence[float], outliers: range, interval: float) -> bool:
    spacing = (times[outliers.stop] - times[outliers.start - 1]) / (len(outliers) + 1)
    return spacing >= _MIN_OUTLIER_SPACING * interval
