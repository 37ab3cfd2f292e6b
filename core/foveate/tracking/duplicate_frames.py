"""Selects the frames over which motion is averaged, in a stream that may repeat its frames.

A duplicate says nothing about motion, and looks the same as a scene that has stopped. The frames
before tell them apart: in a stream with duplicates, the last distinct frame follows a duplicate.
"""

from bisect import bisect_left
from collections.abc import Sequence

from foveate.frame import AVERAGING_SECONDS

# Lossy encoding makes a duplicate differ from its original. Its peak change is at most this
# fraction of the highest among the frames, and at most this intensity (0..1). A keyframe of a
# static scene stays below that intensity too, so it does not make the other frames duplicates.
_MAX_DUPLICATE_FRACTION = 0.25
_MAX_DUPLICATE_CHANGE = 0.06


def select_distinct_frames(
    times: Sequence[float], peak_changes: Sequence[float], current_time: float
) -> list[int]:
    """Return the indices of the distinct frames of the last `AVERAGING_SECONDS`.

    If the stream has duplicates, that interval ends at its last distinct frame.

    Args:
        times: The time of each frame of the history in seconds, oldest first.
        peak_changes: The largest change of intensity (0..1) from the frame before each.
        current_time: The time at which the interval ends otherwise.
    """
    if not times:
        return []
    threshold = _compute_duplicate_threshold(peak_changes)
    last_index = len(times) - 1
    while peak_changes[last_index] < threshold:
        last_index -= 1
    stop = len(times)
    end_time = current_time
    if last_index > 0 and peak_changes[last_index - 1] < threshold:
        stop = last_index + 1
        end_time = times[last_index]
    start = bisect_left(times, end_time - AVERAGING_SECONDS)
    threshold = _compute_duplicate_threshold(peak_changes[start:stop])
    return [index for index in range(start, stop) if peak_changes[index] >= threshold]


def _compute_duplicate_threshold(peak_changes: Sequence[float]) -> float:
    """Return the peak change below which a frame among `peak_changes` is a duplicate."""
    highest_change = max(peak_changes, default=0.0)
    if highest_change < _MAX_DUPLICATE_CHANGE:
        return 0.0
    return min(_MAX_DUPLICATE_FRACTION * highest_change, _MAX_DUPLICATE_CHANGE)
