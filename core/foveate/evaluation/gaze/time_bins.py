"""Dividing a stimulus's duration into time bins, and choosing the bins that are scored.

A frame is normally one bin. A frame that is held, as in a screen recording, is as many bins as it
would fill at 25 frames a second. A clip thus scores the same whether it holds or repeats a frame.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from foveate.evaluation.metrics import FloatArray

type IndexArray = NDArray[np.intp]

#: The nominal length of the bins of a held frame.
_BIN_SECONDS = 0.04
#: Those bins are lengthened if the stimulus would otherwise have more than this many.
_MAX_HELD_BINS = 1_000_000
#: A time that was rounded for printing still falls in its own frame.
_TIME_TOLERANCE_SECONDS = 1e-7


@dataclass(frozen=True, slots=True)
class TimeBins:
    """Consecutive time bins, as arrays with one entry per bin.

    A span is a half-open range of bin indices, and `spans` is an (n, 2) array of them.
    """

    #: In seconds from the start of the stimulus.
    start_times: FloatArray
    #: In seconds.
    durations: FloatArray
    #: The frame that is displayed during each bin.
    frame_indices: IndexArray

    @classmethod
    def from_frame_times(cls, frame_times: FloatArray, duration: float) -> Self:
        """Build the bins of frames that start at `frame_times` and end at `duration` (seconds)."""
        frame_durations = np.maximum(np.diff(frame_times, append=duration), _TIME_TOLERANCE_SECONDS)
        bin_seconds = max(_BIN_SECONDS, duration / _MAX_HELD_BINS)
        bins_per_frame = np.maximum(np.rint(frame_durations / bin_seconds), 1).astype(np.intp)
        frame_indices = np.repeat(np.arange(len(bins_per_frame)), bins_per_frame)
        durations = (frame_durations / bins_per_frame)[frame_indices]
        first_bin_indices = np.searchsorted(frame_indices, frame_indices)
        indices_in_frame = np.arange(len(frame_indices)) - first_bin_indices
        start_times = frame_times[frame_indices] + indices_in_frame * durations
        return cls(start_times, durations, frame_indices)

    def compute_bin_spans(self, start_times: FloatArray, end_times: FloatArray) -> IndexArray:
        """Return the spans of fixations that last from `start_times` to `end_times` (seconds).

        A fixation has the bins that start during it or, if none does, the bin in which it starts.
        """
        intervals = np.column_stack([start_times, end_times])
        spans = np.searchsorted(self.start_times, intervals - _TIME_TOLERANCE_SECONDS)
        is_empty = spans[:, 0] >= spans[:, 1]
        stops = np.searchsorted(self.start_times, start_times[is_empty] + _TIME_TOLERANCE_SECONDS)
        stops = np.maximum(stops, 1)
        spans[is_empty] = np.column_stack([stops - 1, stops])
        return spans

    def to_frame_spans(self, spans: IndexArray) -> IndexArray:
        """Return the half-open ranges of frame indices that `spans` cover, shape (n, 2)."""
        first_frames = self.frame_indices[spans[:, 0]]
        last_frames = self.frame_indices[spans[:, 1] - 1]
        return np.column_stack([first_frames, last_frames + 1])

    def compute_bin_weights(self, spans: IndexArray, step: int) -> FloatArray:
        """Return the seconds that each bin represents, which is 0 if it is not scored.

        One bin in `step` is scored, plus the fewest that give each of `spans` a scored bin. Every
        other bin inside a span adds its duration to the nearest scored bin.
        """
        bin_count = len(self.start_times)
        starts = spans[:, 0]
        stops = spans[:, 1]
        start_counts = np.bincount(starts, minlength=bin_count + 1)
        stop_counts = np.bincount(stops, minlength=bin_count + 1)
        # The cumulative sum is the number of spans that contain each bin.
        fixated_bins = np.flatnonzero(np.cumsum(start_counts - stop_counts))

        step = min(step, bin_count)
        regular_bins = fixated_bins[fixated_bins % step == 0]
        # The first multiple of `step` at or after each start. A span may end before it.
        next_regular_bins = starts + (-starts % step)
        extra_bins = _find_covering_bins(spans[next_regular_bins >= stops], bin_count)
        scored_bins = np.union1d(regular_bins, extra_bins)

        midpoints = (scored_bins[:-1] + scored_bins[1:]) / 2
        nearest_bins = scored_bins[np.searchsorted(midpoints, fixated_bins)]
        return np.asarray(np.bincount(nearest_bins, self.durations[fixated_bins], bin_count), float)


def iter_active_rows(spans: IndexArray, indices: IndexArray) -> Iterator[IndexArray]:
    """Yield, for each of the ascending `indices`, the sorted rows of `spans` that contain it."""
    rows_by_start = np.argsort(spans[:, 0], kind="stable")
    started_counts = np.searchsorted(spans[rows_by_start, 0], indices, "right")
    active_rows = rows_by_start[:0]
    previous_count = 0
    for index, started_count in zip(indices, started_counts, strict=True):
        candidates = np.concatenate([active_rows, rows_by_start[previous_count:started_count]])
        active_rows = np.sort(candidates[spans[candidates, 1] > index])
        previous_count = started_count
        yield active_rows


def _find_covering_bins(spans: IndexArray, bin_count: int) -> IndexArray:
    """Return the fewest bins such that each of `spans` contains one (greedy interval stabbing)."""
    latest_start_by_last_bin = np.full(bin_count, -1)
    np.maximum.at(latest_start_by_last_bin, spans[:, 1] - 1, spans[:, 0])
    chosen_bins: list[int] = []
    for last_bin in np.flatnonzero(latest_start_by_last_bin >= 0).tolist():
        if not chosen_bins or latest_start_by_last_bin[last_bin] > chosen_bins[-1]:
            chosen_bins.append(last_bin)
    return np.array(chosen_bins, np.intp)
