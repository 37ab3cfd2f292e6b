"""The recent observations of the cues that aggregate over time.

The history covers only `HISTORY_SECONDS`, so after a seek a short lead-in rebuilds it exactly.
"""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from foveate.frame import AVERAGING_SECONDS, HISTORY_SECONDS, MAX_HISTORY_FRAMES
from foveate.kernels.grid import Float32Array
from foveate.model.cues.base import Cue
from foveate.model.inputs import PreprocessedFrame
from foveate.tracking.duplicate_frames import select_distinct_frames
from foveate.tracking.motion_estimation import FrameDifference, MotionField, estimate_motion


class _HistoryEntry(NamedTuple):
    time: float  # seconds
    cue_maps: dict[str, Float32Array]
    difference: FrameDifference | None


class FrameHistory:
    """A sliding window over the observations of one stream."""

    def __init__(self) -> None:
        self._entries: deque[_HistoryEntry] = deque(maxlen=MAX_HISTORY_FRAMES)

    def clear(self) -> None:
        """Discard all observations, as after a cut."""
        self._entries.clear()

    def append_and_aggregate(
        self,
        frame: PreprocessedFrame,
        time: float,
        difference: FrameDifference | None,
        cues: Sequence[Cue],
    ) -> PreprocessedFrame:
        """Add one frame, discard the expired ones, and aggregate the rest.

        Args:
            frame: The frame, with the maps that its cues extracted.
            time: Its time in seconds.
            difference: Its difference from the previous frame, if they are comparable.
            cues: The cues that use the history.

        Returns:
            `frame` with the aggregated map of each cue that has an observation.
        """
        self._entries.append(_HistoryEntry(time, frame.cue_maps, difference))
        while time - self._entries[0].time > HISTORY_SECONDS:
            self._entries.popleft()
        cue_maps = dict(frame.cue_maps)
        for cue in cues:
            if cue.is_temporal:
                if motion := self._estimate_motion(time):
                    cue_maps[cue.name] = motion.response
            elif history := self._get_recent_maps(cue.name, time):
                cue_maps[cue.name] = cue.aggregate_history(history)
        return frame._replace(cue_maps=cue_maps)

    def _get_recent_maps(self, cue_name: str, time: float) -> list[Float32Array]:
        return [
            entry.cue_maps[cue_name]
            for entry in self._entries
            if time - entry.time <= AVERAGING_SECONDS and cue_name in entry.cue_maps
        ]

    def _estimate_motion(self, time: float) -> MotionField | None:
        times = []
        differences = []
        peak_changes = []
        for entry_time, _, difference in self._entries:
            if difference is not None:
                times.append(entry_time)
                differences.append(difference)
                peak_changes.append(difference.peak_change)
        indices = select_distinct_frames(times, peak_changes, time)
        return estimate_motion([differences[index] for index in indices]) if indices else None
