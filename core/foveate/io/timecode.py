"""Parsing of times that users type, such as 90, 1:30 or 0:01:30.5."""

import re

_TIMECODE_PATTERN = re.compile(
    r"(?:(?:(?P<hours>\d{1,3}):)?(?P<minutes>\d{1,4}):)?"
    r"(?P<seconds>\d{1,12}(?:[.,]\d*)?|[.,]\d+)\s*s?",
    re.ASCII,
)


def parse_timecode(text: str) -> float:
    """Return the seconds that `text` denotes, in the form [[hours:]minutes:]seconds.

    The seconds may have a decimal point or a decimal comma, and may be followed by "s".

    Raises:
        ValueError: `text` does not have that form.
    """
    match = _TIMECODE_PATTERN.fullmatch(text.strip())
    if match is None:
        raise ValueError(f"{text[:40]!r} is not a time, such as 90 or 1:30.5")
    hours, minutes, seconds = match.groups("0")
    return int(hours) * 3600 + int(minutes) * 60 + float(seconds.replace(",", "."))
