"""Statistics of each track, over the frames in which its spot is in `Result.spots`."""

import math
from collections import defaultdict

from foveate.result import Result, Spot


class TrackRecord:
    """The running statistics of one track. Call `add` for every frame, including the first.

    Args:
        track_id: The track's id.
        result: The first result that reports the track.
        spot: The track's spot in that result.
        rank: The rank of that spot; 1 is the strongest.

    Attributes:
        first_frame, last_frame: Frame indices.
        start_time, end_time: The times of those frames in seconds.
        first_position, last_position: (x, y) in frame pixels.
        frame_count: The number of frames that report the track.
        path_length: The distance travelled in frame pixels.
        best_rank: The minimum rank.
        is_persistent: Whether the spot was persistent in any frame.
    """

    def __init__(self, track_id: int, result: Result, spot: Spot, rank: int) -> None:
        self.track_id = track_id
        self.first_frame = result.index
        self.last_frame = result.index
        self.start_time = result.time
        self.end_time = result.time
        self.first_position = spot.x, spot.y
        self.last_position = self.first_position
        self.frame_count = 0
        self.path_length = 0.0
        self.best_rank = rank
        self.is_persistent = False
        self._saliency_sum = 0.0
        self._share_sums: defaultdict[str, float] = defaultdict(float)

    def add(self, result: Result, spot: Spot, rank: int) -> None:
        """Accumulate `spot`, which has `rank` in `result`."""
        position = spot.x, spot.y
        self.frame_count += 1
        self.path_length += math.dist(self.last_position, position)
        self.last_frame = result.index
        self.end_time = result.time
        self.last_position = position
        self.best_rank = min(self.best_rank, rank)
        self.is_persistent |= spot.persistent
        self._saliency_sum += spot.saliency
        for cue_name, share in spot.shares.items():
            self._share_sums[cue_name] += share

    @property
    def duration(self) -> float:
        """The seconds from the first frame to the last."""
        return self.end_time - self.start_time

    @property
    def mean_saliency(self) -> float:
        """The mean saliency of the track's spot."""
        return self._saliency_sum / self.frame_count

    @property
    def mean_shares(self) -> dict[str, float]:
        """The mean share of each cue, by name."""
        return {cue_name: total / self.frame_count for cue_name, total in self._share_sums.items()}


class TrackLog:
    """Keeps the records of one source's active tracks, and returns each when its track ends."""

    def __init__(self) -> None:
        self._active_records: dict[int, TrackRecord] = {}

    @property
    def active_tracks(self) -> list[TrackRecord]:
        """The records of the tracks that have not ended."""
        return list(self._active_records.values())

    def add(self, result: Result) -> list[TrackRecord]:
        """Accumulate `result`, the next frame, and return the tracks that ended before it.

        A track has not ended while it can regain its id, so each id gets one record.
        """
        records = self._active_records
        missing_ids = records.keys() if result.restarted else records.keys() - result.tracks.keys()
        ended_ids = sorted(missing_ids - result.resumable_track_ids)
        ended_records = [records.pop(track_id) for track_id in ended_ids]
        added_ids = set()  # Of the spots on one object, only the strongest counts.
        for rank, spot in enumerate(result.spots, 1):
            if spot.track_id is None or spot.track_id in added_ids:
                continue
            added_ids.add(spot.track_id)
            if spot.track_id not in records:
                records[spot.track_id] = TrackRecord(spot.track_id, result, spot, rank)
            records[spot.track_id].add(result, spot, rank)
        return ended_records

    def end_active_tracks(self) -> list[TrackRecord]:
        """End all active tracks, and return their records."""
        ended_records = self.active_tracks
        self._active_records.clear()
        return ended_records
