"""Parsing times that users type."""

import pytest

from foveate.io.timecode import parse_timecode


@pytest.mark.parametrize(
    ("text", "expected_seconds"),
    [("90", 90), ("1.5s", 1.5), (".5", 0.5), ("1:05,5", 65.5), ("1:00:02", 3602)],
)
def test_valid_timecode_gives_seconds(text, expected_seconds):
    assert parse_timecode(text) == expected_seconds


@pytest.mark.parametrize("text", ["", "-1", "nan", "1:", "1:2:3:4", "9" * 400])
def test_invalid_timecode_raises_value_error(text):
    with pytest.raises(ValueError, match="is not a time"):
        parse_timecode(text)
