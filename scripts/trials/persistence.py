"""The persistence of spots over time, which adaptation is meant to increase."""

from bisect import bisect_left
from collections.abc import Sequence

from foveate import Result

_HORIZON_SECONDS = 1
_TIME_TOLERANCE_SECONDS = 1e-6  # Absorbs rounding error in the frame times.


def measure_transient_fraction(results: Sequence[Result]) -> float:
    """Return the fraction of spots whose track has no spot one second later.

    `results` are those of consecutive frames. The spots of the last second are not counted.
    """
    times = [result.time for result in results]
    track_ids_by_frame = [{spot.track_id for spot in result.spots} for result in results]
    transient_count = 0
    spot_count = 0
    for time, track_ids in zip(times, track_ids_by_frame, strict=True):
        later_index = bisect_left(times, time + _HORIZON_SECONDS - _TIME_TOLERANCE_SECONDS)
        if later_index < len(results):
            transient_count += len(track_ids - track_ids_by_frame[later_index])
            spot_count += len(track_ids)
    return transient_count / spot_count
