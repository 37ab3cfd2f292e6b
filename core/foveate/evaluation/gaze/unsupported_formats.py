"""Naming an eye tracker's file that cannot be read as a gaze table, with what to export instead."""

import re
from pathlib import Path

#: The number of bytes that are searched, which covers the preamble and header of each format.
_SEARCH_BYTES = 65_536

_EYELINK_ADVICE = "in Data Viewer, export a fixation report"
#: For a pattern in the start of a file, what the file is and what to do.
_DESCRIPTIONS_BY_PATTERN = {
    rb"\ASR_RESEARCH": ("an EyeLink .edf file", _EYELINK_ADVICE),
    rb"^\*\* (CONVERTED FROM|TYPE: EDF_FILE)|^EFIX [LR]\s": (
        "an EyeLink .asc file",
        _EYELINK_ADVICE,
    ),
    rb"\b(LEFT|RIGHT|AVERAGE)_GAZE_X\b|\bCURRENT_SAC_START_X\b|\bIA_DWELL_TIME\b": (
        "an EyeLink report of samples, saccades or interest areas",
        _EYELINK_ADVICE,
    ),
    rb"\[BeGaze\]|\[iView\]|Table Header for Fixations|\b[LRB] POR X \[px\]"
    rb"|Fixation Position X \[px\]|Point of Regard (Left|Right|Binocular) X": (
        "an SMI export",
        "in BeGaze, export the event statistics of the fixations alone, and add "
        '--column "x=Fixation Position X [px]" and likewise y, t_ms, duration_ms, subject, image',
    ),
    rb"\((MCS|ADCS)px\)|\bGazeEventType\b|\bMappedFixationPointX\b|\bGazePointXLeft\b": (
        "a Tobii Studio export",
        "export the fixation points in media pixels, and add "
        '--column "x=FixationPointX (MCSpx)" and likewise y, t_ms, duration_ms, subject, image',
    ),
}


def describe_unsupported_format(path: Path) -> str | None:
    """Return an error message if the file at `path` has a known unsupported format, else None."""
    try:
        if not path.is_file():  # A pipe can be read only once.
            return None
        with path.open("rb") as file:
            start = file.read(_SEARCH_BYTES)
    except OSError:
        return None
    for pattern, (format_name, advice) in _DESCRIPTIONS_BY_PATTERN.items():
        if re.search(pattern, start, re.MULTILINE):
            return f"{path} is {format_name}, a format that foveate does not read; {advice}"
    return None
