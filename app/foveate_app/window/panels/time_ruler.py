"""Chooses the ticks of a time axis."""

import math

from foveate_app.window.widgets.text import format_timecode

_MIN_TICK_SPACING_PIXELS = 70
# The intervals between ticks, in seconds. A longer one is a whole number of hours.
_TICK_INTERVALS_SECONDS = (0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800)
_SECONDS_PER_HOUR = 3600


def choose_time_ticks(start_time: float, end_time: float, width: int) -> list[tuple[float, str]]:
    """Return (time, label) of round times from `start_time` to `end_time`, all in seconds.

    The labels are minutes and seconds, spaced to fit an axis of `width` pixels.
    """
    min_interval = (end_time - start_time) * _MIN_TICK_SPACING_PIXELS / width
    interval = next(
        (interval for interval in _TICK_INTERVALS_SECONDS if interval >= min_interval),
        _SECONDS_PER_HOUR * math.ceil(min_interval / _SECONDS_PER_HOUR),
    )
    # `format_timecode` ends in hundredths, of which the interval needs tenths or none.
    unused_digit_count = len("0") if interval < 1 else len(".00")
    multiples = range(math.ceil(start_time / interval), math.floor(end_time / interval) + 1)
    return [
        (multiple * interval, format_timecode(multiple * interval)[:-unused_digit_count])
        for multiple in multiples
    ]
