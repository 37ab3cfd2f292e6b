"""Column storage with one row for each frame of a source."""

import threading
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from foveate.frame import DEFAULT_FRAME_DURATION_SECONDS, TIME_TOLERANCE_SECONDS

# The rows of a live source. When they are full, the older half is discarded, which leaves over
# 30 seconds at 120 frames per second.
LIVE_ROW_CAPACITY = 8192
# A frame of a live source lasts until the next one, but at most this long.
MAX_LIVE_FRAME_SECONDS = 1.0


class RowBins(NamedTuple):
    """The rows of consecutive time intervals, such as the pixel columns of a plot.

    Attributes:
        first_rows: The row that is displayed at the start of each interval, of shape (bins,).
        stop_row: The row after the last one of the last interval.
        has_frame: Whether a frame is displayed at the start of each interval, of shape (bins,).
    """

    first_rows: NDArray[np.intp]
    stop_row: int
    has_frame: NDArray[np.bool_]

    def reduce_column(self, operation: np.ufunc, column: NDArray[Any]) -> NDArray[np.float64]:
        """Return `operation` over the rows of `column` in each bin, or 0 where it has no frame."""
        if not self.has_frame.any():
            return np.zeros(len(self.has_frame))
        values = operation.reduceat(column[: self.stop_row], self.first_rows)
        return np.where(self.has_frame, values, 0.0)


class FrameTable:
    """A file has a row for each frame from the start. A live source appends rows as it plays.

    A column is allocated on first use, and takes memory only as far as it has been written.

    Attributes:
        lock: Must be held while any other member is used.
        is_live: Whether rows are appended.
    """

    def __init__(self, frame_times: NDArray[np.float64] | None) -> None:
        """Start with no columns. `frame_times` is in seconds, or None for a live source."""
        self.lock = threading.RLock()
        self.is_live = frame_times is None
        self._times = np.zeros(LIVE_ROW_CAPACITY) if frame_times is None else frame_times
        self._frame_indices = np.arange(len(self._times))
        self._row_count = 0 if self.is_live else len(self._times)
        self._columns: dict[Hashable, NDArray[Any]] = {}

    @property
    def times(self) -> NDArray[np.float64]:
        """The time of each row in seconds, in increasing order."""
        return self._times[: self._row_count]

    @property
    def frame_indices(self) -> NDArray[np.int64]:
        """The frame index of each row, in increasing order."""
        return self._frame_indices[: self._row_count]

    def get_column(self, key: Hashable, dtype: DTypeLike) -> NDArray[Any]:
        """Return a writable view of the column `key`. A new column holds zeros of `dtype`."""
        if key not in self._columns:
            self._columns[key] = np.zeros(len(self._times), dtype)
        return self._columns[key][: self._row_count]

    def get_end_times(self, rows: NDArray[np.intp]) -> NDArray[np.float64]:
        """Return the time in seconds at which each of `rows` is replaced by the next."""
        return np.append(self.times, self.times[-1] + DEFAULT_FRAME_DURATION_SECONDS)[rows + 1]

    def find_row(self, frame_index: int) -> int | None:
        """Return the row of `frame_index`, or None if it has none."""
        row = int(self.frame_indices.searchsorted(frame_index))
        if row < self._row_count and self._frame_indices[row] == frame_index:
            return row
        return None

    def add_row(self, frame_index: int, time: float) -> int:
        """Return the row of `frame_index`, appending one at `time` seconds if it has none.

        This invalidates the views that `get_column` has returned.
        """
        row = self.find_row(frame_index) if self.is_live else frame_index
        if row is not None:
            return row
        if self._row_count == LIVE_ROW_CAPACITY:
            self._row_count = LIVE_ROW_CAPACITY // 2
            for column in (self._times, self._frame_indices, *self._columns.values()):
                column[: self._row_count] = column[self._row_count :]
                column[self._row_count :] = 0
        self._times[self._row_count] = time
        self._frame_indices[self._row_count] = frame_index
        self._row_count += 1
        return self._row_count - 1

    def bin_rows(self, edges: NDArray[np.float64]) -> RowBins:
        """Return the rows between `edges`: increasing times in seconds, of shape (bins + 1,)."""
        start_times = edges[:-1]
        first_rows = self.times.searchsorted(start_times + TIME_TOLERANCE_SECONDS) - 1
        has_frame = first_rows >= 0
        first_rows = first_rows.clip(0)
        if self.is_live and self._row_count:
            has_frame &= start_times - self._times[first_rows] < MAX_LIVE_FRAME_SECONDS
            has_frame &= start_times <= self.times[-1] + TIME_TOLERANCE_SECONDS
        stop_row = int(self.times.searchsorted(edges[-1] - TIME_TOLERANCE_SECONDS))
        return RowBins(first_rows, max(stop_row, int(first_rows[-1]) + 1), has_frame)
