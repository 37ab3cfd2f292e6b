"""The tracked spots of each frame, from which ids, histories and the timeline's bars are read."""

from itertools import count
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foveate import CUES, Result
from foveate_app.player.analysis.frame_table import FrameTable

# The id at an empty position of a `LaneSample`. Track ids count from 1.
NO_TRACK_ID = 0
# Limits the memory to about 130 MB. That is six hours of six spots at 30 frames per second.
MAX_STORED_SPOTS = 4_000_000
_NO_LANE = -1
_SPOT_DTYPE = np.dtype(
    [
        ("track_id", np.int32),
        ("is_persistent", np.bool_),
        # The row of its bar on the timeline. Only a persistent track's strongest spot has one.
        ("lane", np.int8),
        ("x", np.float32),
        ("y", np.float32),
        ("saliency", np.float32),
        ("shares", np.float16, len(CUES)),  # in the order of `CUES`
    ]
)


class StoredSpot(NamedTuple):
    """A spot at (`x`, `y`) in frame pixels, with its `track_id` and `persistent` flag."""

    x: float
    y: float
    track_id: int
    persistent: bool


class TrackHistory(NamedTuple):
    """A track's strongest spot in each frame that has one. Arrays have the shape (frames,).

    Attributes:
        track_id: The track's id.
        frame_indices: The frames, in increasing order. There is at least one.
        times: Their times in seconds.
        end_times: The times at which they end, in seconds.
        positions: (x, y) in frame pixels, of shape (frames, 2).
        saliency: The spot's saliency.
        shares: By cue name, its fraction of that saliency. A cue that is always 0 is omitted.
        follows_gap: Whether the track had no spot in the preceding frame.
    """

    track_id: int
    frame_indices: NDArray[np.int64]
    times: NDArray[np.float64]
    end_times: NDArray[np.float64]
    positions: NDArray[np.float32]
    saliency: NDArray[np.float32]
    shares: dict[str, NDArray[np.float32]]
    follows_gap: NDArray[np.bool_]

    @property
    def duration(self) -> float:
        """The seconds from the first frame to the last."""
        return float(self.times[-1] - self.times[0])

    def find_nearest_sample(self, frame_index: int) -> int:
        """Return the index, into the arrays, of the frame that is nearest to `frame_index`."""
        return int(np.abs(self.frame_indices - frame_index).argmin())


class LaneSample(NamedTuple):
    """The persistent tracks at a series of times. Each array has the shape (lanes, times).

    Attributes:
        track_ids: A track's id, or `NO_TRACK_ID`.
        cue_indices: The index in `CUES` of that track's largest share.
    """

    track_ids: NDArray[np.int32]
    cue_indices: NDArray[np.intp]


class TrackStore:
    """Stores 32 bytes for each tracked spot. All methods are thread-safe."""

    def __init__(self, frame_times: NDArray[np.float64] | None) -> None:
        """Start empty. `frame_times` is in seconds, or None for a live source."""
        self._table = FrameTable(frame_times)
        self._rank_count = 0
        self._lane_by_track_id: dict[int, int] = {}

    def write_result(self, result: Result) -> None:
        """Store the spots of `result`, unless its frame lies beyond `MAX_STORED_SPOTS`."""
        # Only the strongest spots are tracked, so this keeps their ranks.
        spots = [spot for spot in result.spots if spot.track_id is not None]
        self._lane_by_track_id = assign_lanes(self._lane_by_track_id, result)
        unused_lanes = dict(self._lane_by_track_id)
        with self._table.lock:
            row = self._table.add_row(result.index, result.time)
            if row * max(self._rank_count, len(spots)) >= MAX_STORED_SPOTS:
                return
            self._rank_count = max(self._rank_count, len(spots))
            self._is_stored[row] = True
            self._spot_counts[row] = len(spots)
            for rank_index, spot in enumerate(spots):
                track_id = spot.track_id or NO_TRACK_ID
                lane = unused_lanes.pop(track_id, _NO_LANE)
                shares = [spot.shares.get(name, 0.0) for name in CUES]
                record = (track_id, spot.persistent, lane, spot.x, spot.y, spot.saliency, shares)
                self._get_spots(rank_index)[row] = record

    def get_frame_spots(self, frame_index: int) -> list[StoredSpot] | None:
        """Return the tracked spots of `frame_index`, or None if that frame is not stored."""
        with self._table.lock:
            row = self._table.find_row(frame_index)
            if row is None or not self._is_stored[row]:
                return None
            records = [
                self._get_spots(rank_index)[row].item()
                for rank_index in range(self._spot_counts[row])
            ]
        return [
            StoredSpot(x, y, track_id, is_persistent)
            for track_id, is_persistent, _lane, x, y, *_ in records
        ]

    def build_history(self, track_id: int) -> TrackHistory | None:
        """Return the history of `track_id`, or None if no stored spot has that id."""
        with self._table.lock:
            rows_by_rank = [
                np.flatnonzero(
                    (self._get_spots(rank_index)["track_id"] == track_id)
                    & (self._spot_counts > rank_index)
                )
                for rank_index in range(self._rank_count)
            ]
            if not any(map(len, rows_by_rank)):
                return None
            all_spots = np.concatenate(
                [self._get_spots(index)[rows] for index, rows in enumerate(rows_by_rank)]
            )
            # The first occurrence of a row is that of the strongest spot.
            rows, first_occurrences = np.unique(np.concatenate(rows_by_rank), return_index=True)
            frame_indices = self._table.frame_indices[rows]
            times = self._table.times[rows]
            end_times = self._table.get_end_times(rows)
        spots = all_spots[first_occurrences]
        shares = zip(CUES, spots["shares"].T.astype(np.float32), strict=True)
        return TrackHistory(
            track_id,
            frame_indices,
            times,
            end_times,
            positions=np.column_stack([spots["x"], spots["y"]]),
            saliency=spots["saliency"],
            shares={name: cue_shares for name, cue_shares in shares if cue_shares.any()},
            follows_gap=np.diff(rows, prepend=rows[0]) > 1,
        )

    def sample_lanes(self, edges: NDArray[np.float64]) -> LaneSample:
        """Return the tracks at the start of each interval between `edges`, in seconds."""
        bin_count = len(edges) - 1
        with self._table.lock:
            bins = self._table.bin_rows(edges)
            bin_indices = np.flatnonzero(bins.has_frame)
            rows = bins.first_rows[bin_indices]
            spots = np.empty((self._rank_count, len(rows)), _SPOT_DTYPE)
            for rank_index in range(self._rank_count):
                spots[rank_index] = self._get_spots(rank_index)[rows]
            is_stored = np.arange(self._rank_count)[:, None] < self._spot_counts[rows]
        has_lane = is_stored & (spots["lane"] != _NO_LANE)
        spots = spots[has_lane]
        positions = (spots["lane"], bin_indices[has_lane.nonzero()[1]])
        shape = (int(spots["lane"].max(initial=_NO_LANE)) + 1, bin_count)
        sample = LaneSample(np.full(shape, NO_TRACK_ID, np.int32), np.zeros(shape, np.intp))
        sample.track_ids[positions] = spots["track_id"]
        sample.cue_indices[positions] = spots["shares"].argmax(axis=1)
        return sample

    @property
    def _is_stored(self) -> NDArray[np.bool_]:
        return self._table.get_column("is_stored", np.bool_)

    @property
    def _spot_counts(self) -> NDArray[np.uint8]:
        return self._table.get_column("spot_count", np.uint8)

    def _get_spots(self, rank_index: int) -> NDArray[np.void]:
        """Return each frame's spot of `rank_index`. It is valid below the frame's spot count."""
        return self._table.get_column(rank_index, _SPOT_DTYPE)


def assign_lanes(previous_lanes: dict[int, int], result: Result) -> dict[int, int]:
    """Return the timeline lane of each persistent track of `result`, by track id.

    A track keeps its lane in `previous_lanes` while it lasts, even through frames without a spot.
    A new track takes the first free lane. If that would exceed the number of spots, it takes the
    lane of a track that has no spot.
    """
    visible_ids = [
        spot.track_id for spot in result.spots if spot.persistent and spot.track_id is not None
    ]
    lanes = {
        track_id: lane for track_id, lane in previous_lanes.items() if track_id in result.tracks
    }
    for track_id in visible_ids:
        if track_id in lanes:
            continue
        if len(lanes) >= result.settings.top:
            del lanes[next(other_id for other_id in lanes if other_id not in visible_ids)]
        lanes[track_id] = next(lane for lane in count() if lane not in lanes.values())
    return lanes
