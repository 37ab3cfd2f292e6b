"""Collects the report's data for one source, in memory that does not grow with its length."""

import heapq
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Literal

from foveate.export.outputs import Outputs
from foveate.export.report.shots import KeyFrame, ShotAccumulator
from foveate.frame import Frame
from foveate.imaging.resize import fit_size
from foveate.result import Result
from foveate.statistics import (
    RegionStatistics,
    TrackRecord,
    compute_frame_shares,
    get_latest_shares,
)

# The number of example frames in the report. They are unrelated to a codec's key frames.
KEY_FRAME_COUNT = 6
# (width, height) in pixels.
_MAX_KEY_FRAME_SIZE = (720, 720)
# A key frame is displayed small, so its markers are drawn large.
_MIN_KEY_FRAME_MARK_SCALE = 1.4
# The number of longest tracks that the report lists.
_MAX_TRACK_COUNT = 8
# The maximum number of points in a chart. A bin is a run of consecutive frames.
_MAX_TIME_BIN_COUNT = 400
# A shot is the frames between two cuts.
# The maximum is divided among all sources; the minimum applies to each.
_MAX_TOTAL_SHOT_COUNT = 96
_MIN_SHOT_COUNT = 2

#: What a time series measures. "overall" is the maximum of the frame's saliency map.
type Quantity = Literal["time", "overall", "share", "weight", "region"]
# A quantity, and the name of its cue or region or else "".
type _SeriesKey = tuple[str, str]
_FRAME_COUNT_KEY: _SeriesKey = ("frames", "")


class ReportAccumulator:
    """The time series, key frames, shots and longest tracks of one source.

    The length of a live source is unknown, so the time series and the key frames are decimated by
    2 whenever they reach their limit.

    Args:
        outputs: The overlay's style, and the source's regions.
        source_count: The number of sources in the report, which share a limit on shots.

    Attributes:
        start_time, end_time: The times of the first and the latest frame in seconds.
        frame_size: The (width, height) of the first frame in pixels.
        longest_tracks: The longest persistent tracks that have ended, longest first.
        shots: The shots in time order. Over the limit, the shortest earlier one is dropped.
    """

    def __init__(self, outputs: Outputs, source_count: int = 1) -> None:
        self.start_time = 0.0
        self.end_time = 0.0
        self.frame_size = (0, 0)
        self.longest_tracks: list[TrackRecord] = []
        self.shots: list[ShotAccumulator] = []
        self._max_shot_count = max(_MAX_TOTAL_SHOT_COUNT // source_count, _MIN_SHOT_COUNT)
        self._heat_map_outputs = replace(outputs, view="heat", clean=True)
        mark_scale = max(outputs.mark_scale, _MIN_KEY_FRAME_MARK_SCALE)
        self._key_frame_outputs = replace(outputs, mark_scale=mark_scale)
        self._frame_count = 0
        # Each bin has the sum of every series over consecutive frames.
        self._time_bins: list[Counter[_SeriesKey]] = []
        self._frames_per_bin = 1
        self._key_frames: list[KeyFrame] = []
        self._key_frame_interval = 1

    def add(self, frame: Frame, result: Result, regions: Sequence[RegionStatistics]) -> None:
        """Accumulate `frame` and its `result`, which has already been added to `regions`."""
        if not self._frame_count:
            self.start_time = result.time
            self.frame_size = result.size
        self.end_time = result.time
        self._add_to_time_series(result, regions)
        if result.restarted or not self.shots:
            self._begin_shot(result.time)
        self.shots[-1].add(frame, result, regions)
        if self._frame_count % self._key_frame_interval == 0:
            self._add_key_frame(frame, result)
        self._frame_count += 1

    def add_tracks(self, ended_tracks: Iterable[TrackRecord]) -> None:
        """Update `longest_tracks` with the persistent ones among `ended_tracks`."""
        tracks = self.longest_tracks + [track for track in ended_tracks if track.is_persistent]
        self.longest_tracks = heapq.nlargest(
            _MAX_TRACK_COUNT, tracks, key=lambda track: track.duration
        )

    @property
    def duration(self) -> float:
        """The seconds from the first frame to the latest; 0 for a single image."""
        return self.end_time - self.start_time

    @property
    def key_frames(self) -> list[KeyFrame]:
        """Up to `KEY_FRAME_COUNT` frames with their overlay, evenly spaced over the source."""
        stored_count = len(self._key_frames)
        if stored_count <= KEY_FRAME_COUNT:
            return self._key_frames
        # The first frame is skipped, because it has no tracks to show yet.
        return [
            self._key_frames[round(1 + index * (stored_count - 2) / (KEY_FRAME_COUNT - 1))]
            for index in range(KEY_FRAME_COUNT)
        ]

    def get_time_series(self, quantity: Quantity, name: str = "") -> list[float]:
        """Return the mean of `quantity` in each time bin.

        `quantity` is "time", "overall", the "share" or "weight" of the cue `name`, or "region" for
        the saliency share of the region `name`.
        """
        return [sums[quantity, name] / sums[_FRAME_COUNT_KEY] for sums in self._time_bins]

    def _begin_shot(self, time: float) -> None:
        shots = self.shots
        shot_number = 1
        if shots:
            shots[-1].end_time = time
            shot_number = shots[-1].number + 1
        if len(shots) == self._max_shot_count:
            shots.remove(min(shots, key=lambda shot: shot.end_time - shot.start_time))
        shots.append(ShotAccumulator(shot_number, time, self._heat_map_outputs))

    def _add_to_time_series(self, result: Result, regions: Sequence[RegionStatistics]) -> None:
        values = {_FRAME_COUNT_KEY: 1, ("time", ""): result.time, ("overall", ""): result.overall}
        values |= {("share", name): share for name, share in compute_frame_shares(result).items()}
        values |= {("weight", name): weight for name, weight in result.weights.cues.items()}
        values |= {("region", name): share for name, share in get_latest_shares(regions).items()}
        bins = self._time_bins
        if not bins or bins[-1][_FRAME_COUNT_KEY] == self._frames_per_bin:
            if len(bins) == _MAX_TIME_BIN_COUNT:
                self._merge_adjacent_bins()
            bins.append(Counter())
        bins[-1].update(values)

    def _merge_adjacent_bins(self) -> None:
        bins = self._time_bins
        for even_bin, odd_bin in zip(bins[::2], bins[1::2], strict=True):
            even_bin.update(odd_bin)
        del bins[1::2]
        self._frames_per_bin *= 2

    def _add_key_frame(self, frame: Frame, result: Result) -> None:
        size = fit_size(frame.size, _MAX_KEY_FRAME_SIZE)
        self._key_frames.append(KeyFrame.from_result(frame, result, self._key_frame_outputs, size))
        if len(self._key_frames) > 2 * KEY_FRAME_COUNT:
            self._key_frames = self._key_frames[::2]
            self._key_frame_interval *= 2
