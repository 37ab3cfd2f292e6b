"""The values of whole frames over time: saliency, contributions, cuts and the taught target."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from foveate import Result
from foveate.statistics import Summary, sum_saliency_by_cue, sum_saliency_by_feature
from foveate_app.player.analysis.frame_table import FrameTable

_FRAME_DTYPE = np.dtype(
    [
        # Equal for frames whose values form one curve. It is 0 for a frame with no result.
        ("segment", np.uint32),
        ("overall", np.float32),
        ("spot_count", np.uint8),
        ("is_cut", np.bool_),
        ("is_in_view", np.bool_),
    ]
)


class SeriesSample(NamedTuple):
    """The series in consecutive time intervals. Each array but `edges` has the shape (bins,).

    Attributes:
        edges: The limits of the intervals in seconds, of shape (bins + 1,).
        overall: The maximum of `Result.overall`. NaN where no frame has a result.
        shares: By cue name, its fraction of the spots' saliency, from 0 to 1.
        is_in_view: Whether the taught target is in any frame of the interval.
    """

    edges: NDArray[np.float64]
    overall: NDArray[np.float64]
    shares: dict[str, NDArray[np.float64]]
    is_in_view: NDArray[np.bool_]


class TimeSeries:
    """Stores about 80 bytes for each frame. All methods are thread-safe.

    Attributes:
        has_target: Whether any result had the likeness cue.
    """

    def __init__(self, frame_times: NDArray[np.float64] | None) -> None:
        """Start empty. `frame_times` is in seconds, or None for a live source."""
        self.has_target = False
        self._table = FrameTable(frame_times)
        self._segment = 1
        # The cues of all results, as an ordered set, and the cues and features of the latest.
        self._all_cue_names: dict[str, None] = {}
        self._cue_names: tuple[str, ...] = ()
        self._feature_names: tuple[str, ...] = ()

    def start_segment(self) -> None:
        """Separate later results from earlier ones, because their model or weights differ."""
        self._segment += 1

    def write_result(self, result: Result, *, is_cut: bool) -> None:
        """Store the values of `result`, and with `is_cut` that a shot starts at its frame."""
        saliency_by_cue = sum_saliency_by_cue(result)
        saliency_by_feature = sum_saliency_by_feature(result)
        values = (self._segment, result.overall, len(result.spots), is_cut, result.in_view)
        with self._table.lock:
            row = self._table.add_row(result.index, result.time)
            self._frames[row] = values
            self.has_target |= "likeness" in saliency_by_cue
            self._cue_names = tuple(saliency_by_cue)
            self._feature_names = tuple(saliency_by_feature)
            self._all_cue_names |= dict.fromkeys(saliency_by_cue)
            for name in self._all_cue_names:
                self._get_sums("cue", name)[row] = saliency_by_cue.get(name, 0.0)
            for name, saliency in saliency_by_feature.items():
                self._get_sums("feature", name)[row] = saliency

    def has_frame(self, frame_index: int) -> bool:
        """Return whether a result of `frame_index` is stored."""
        return self.get_in_view(frame_index) is not None

    def get_in_view(self, frame_index: int) -> bool | None:
        """Return the stored `Result.in_view` of `frame_index`, or None if it has no result."""
        with self._table.lock:
            row = self._table.find_row(frame_index)
            if row is None or not self._frames["segment"][row]:
                return None
            return bool(self._frames["is_in_view"][row])

    def get_latest_time(self) -> float:
        """Return the time of the last row in seconds, or 0 if there is none."""
        with self._table.lock:
            times = self._table.times
            return float(times[-1]) if len(times) else 0.0

    def get_frame_times(self, start_time: float, end_time: float) -> NDArray[np.float64]:
        """Return the times of the frames strictly between `start_time` and `end_time` seconds."""
        with self._table.lock:
            times = self._table.times
            return times[(times > start_time) & (times < end_time)]

    def sample_intervals(self, edges: NDArray[np.float64]) -> SeriesSample:
        """Return the values between `edges`: increasing times in seconds, of shape (bins + 1,)."""
        with self._table.lock:
            bins = self._table.bin_rows(edges)
            frames = self._frames
            has_result = bins.reduce_column(np.maximum, frames["segment"]) > 0
            overall = bins.reduce_column(np.maximum, frames["overall"])
            is_in_view = bins.reduce_column(np.maximum, frames["is_in_view"]) > 0
            sums = {
                name: bins.reduce_column(np.add, self._get_sums("cue", name))
                for name in self._all_cue_names
            }
        totals = sum(sums.values(), np.zeros(len(overall)))
        totals[totals == 0] = 1
        shares = {name: cue_sums / totals for name, cue_sums in sums.items()}
        return SeriesSample(edges, np.where(has_result, overall, np.nan), shares, is_in_view)

    def build_summary(self, frame_range: tuple[int, int] | None = None) -> Summary:
        """Return the totals behind Tables 1 to 3 of Hügli and Bur (see docs/papers.md).

        They cover the frames with a result from the first to the last index of `frame_range`, or
        all if it is None. Of a live source, they cover only the frames of the current model.
        """
        with self._table.lock:
            frames = self._frames
            is_included = frames["segment"] >= (self._segment if self._table.is_live else 1)
            if frame_range is not None:
                indices = self._table.frame_indices
                is_included &= (indices >= frame_range[0]) & (indices <= frame_range[1])

            def sum_rows(column: NDArray[np.float32]) -> float:
                return float(column.sum(dtype=np.float64, where=is_included))

            return Summary.from_totals(
                frame_count=int(is_included.sum()),
                spot_count=round(sum_rows(frames["spot_count"])),
                overall_sum=sum_rows(frames["overall"]),
                saliency_by_cue={
                    name: sum_rows(self._get_sums("cue", name)) for name in self._cue_names
                },
                saliency_by_feature={
                    name: sum_rows(self._get_sums("feature", name)) for name in self._feature_names
                },
            )

    def find_times(self, frame_indices: Sequence[int]) -> NDArray[np.float64]:
        """Return the times in seconds of those of `frame_indices` that have a row, in order."""
        with self._table.lock:
            rows = {self._table.find_row(frame_index) for frame_index in frame_indices}
            return self._table.times[sorted(row for row in rows if row is not None)]

    def find_cuts(self) -> NDArray[np.float64]:
        """Return the time in seconds of the first frame after each cut."""
        with self._table.lock:
            return np.asarray(self._table.times[self._frames["is_cut"]])

    def find_model_changes(self) -> NDArray[np.float64]:
        """Return the times in seconds at which the model or its weights change abruptly."""
        with self._table.lock:
            segments = self._frames["segment"]
            is_change = (segments[1:] != segments[:-1]) & (segments[1:] > 0) & (segments[:-1] > 0)
            return np.asarray(self._table.times[1:][is_change])

    def find_appearances(self) -> NDArray[np.float64]:
        """Return the times in seconds at which the taught target comes into view."""
        with self._table.lock:
            changes = np.diff(self._frames["is_in_view"].astype(np.int8), prepend=0)
            return np.asarray(self._table.times[changes > 0])

    def find_peaks(self, separation_seconds: float) -> NDArray[np.float64]:
        """Return the times in seconds of the peaks of saliency.

        A peak exceeds the median, and is the maximum within `separation_seconds` on either side.
        """
        with self._table.lock:
            has_result = self._frames["segment"] > 0
            times = self._table.times[has_result]
            overall = self._frames["overall"][has_result]
        if len(times) < 2:
            return np.zeros(0)
        frame_seconds = max(float(np.median(np.diff(times))), separation_seconds / len(times))
        radius = max(round(separation_seconds / frame_seconds), 1)
        local_maxima = cv2.dilate(overall[None], np.ones((1, 2 * radius + 1), np.uint8))[0]
        # Only the first frame of a plateau counts.
        is_rising = np.diff(overall, prepend=0) > 0
        is_peak = (overall == local_maxima) & is_rising & (overall > np.median(overall))
        return np.asarray(times[is_peak])

    @property
    def _frames(self) -> NDArray[np.void]:
        return self._table.get_column("frames", _FRAME_DTYPE)

    def _get_sums(self, level: str, name: str) -> NDArray[np.float32]:
        """Return each frame's saliency from `name`, of the `level` "cue" or "feature"."""
        return self._table.get_column((level, name), np.float32)
