"""The export formats of eye-tracker vendors, and their detection from a table's header."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal

from foveate.io.table_reader import casefold_name

#: A header matches a vendor's format if it has these columns.
_REQUIRED_COLUMNS = {"x", "y", "t_ms"}
#: A header without a vendor's coordinates is recognized by this many of its other columns.
_MIN_IDENTIFYING_COLUMNS = 4
#: Gazepoint's name for a stimulus that the experimenter did not name.
_DEFAULT_STIMULUS_NAME_PATTERN = re.compile(r"NewMedia\d+", re.IGNORECASE)
#: A time unit at the end of a column name, as in "duration [ms]" or "start_us".
_TIME_UNIT_PATTERN = re.compile(r"(?:[\s_]*[\[(]|[\s_])(ms|s|us|μs|ns)[\])]?$")


@dataclass(frozen=True)
class VendorFormat:
    """The column names, units, coordinates and clock of one eye tracker's export."""

    #: The product's name. It is empty for GENERIC_FORMAT.
    name: str
    #: The vendor's name for each column, without any time unit. "|" separates the names that
    #: different versions use, in order of priority.
    columns: Mapping[str, str]
    #: The units that apply if a column's name states none. None if they vary between versions.
    time_unit: str | None = "ms"
    duration_unit: str | None = "ms"
    #: What x and y are measured on, from its top left corner unless `is_y_up`.
    surface: Literal["stimulus", "screen", "unknown"] = "stimulus"
    #: Whether x and y are fractions of the surface instead of pixels.
    has_normalized_coordinates: bool = False
    is_y_up: bool = False
    #: When the stimulus starts: at time 0 ("stimulus"), at the first row that names it ("first
    #: row"), as the column `frame` implies ("frames"), or not stated in the file ("unknown").
    time_origin: Literal["stimulus", "first row", "frames", "unknown"] = "stimulus"
    #: A regular expression for the column `event_type` in the rows that are fixations.
    fixation_pattern: str = ""
    #: Whether each sample row holds the fixation's position so far, so that the last is final.
    has_running_estimate: bool = False

    def matches_header(self, header: Sequence[str], user_columns: Mapping[str, str]) -> bool:
        """Return whether `header` is of this format. `user_columns` may supply required columns."""
        columns = self.find_columns(header).keys()
        if not columns | user_columns.keys() >= _REQUIRED_COLUMNS:
            return False
        has_events = not columns.isdisjoint({"index", "event_type"})
        return columns >= {"x", "y"} or (has_events and len(columns) >= _MIN_IDENTIFYING_COLUMNS)

    def is_vendor_column(self, column: str, name: str) -> bool:
        """Return whether `name` is one of this format's names for `column`."""
        return column in self.find_columns([name])

    def find_columns(self, header: Sequence[str]) -> dict[str, str]:
        """Return the name in `header` of each of `columns` that it contains."""
        header_names = {_normalize_column_name(name): name for name in header}
        column_names: dict[str, str] = {}
        for column, vendor_names in self.columns.items():
            for key in map(_normalize_column_name, vendor_names.split("|")):
                if key in header_names:
                    column_names.setdefault(column, header_names[key])
        return column_names


_TOBII = VendorFormat(
    "Tobii Pro Lab",
    {
        "x": "Fixation point X (MCSnorm)",
        "y": "Fixation point Y (MCSnorm)",
        "t_ms": "Recording timestamp",
        "duration_ms": "Eye movement event duration|Gaze event duration",
        "video": "Presented Media name|Presented Stimulus name",
        "subject": "Participant name",
        "recording": "Recording name",
        "index": "Eye movement type index",
        "event_type": "Eye movement type",
        "event": "Event",
    },
    time_unit=None,
    has_normalized_coordinates=True,
    time_origin="first row",
    fixation_pattern="Fixation",
)
_PUPIL_CORE = VendorFormat(
    "Pupil Core",
    {
        "x": "norm_pos_x",
        "y": "norm_pos_y",
        "t_ms": "start_timestamp",
        "duration_ms": "duration",
        "index": "fixation_id|id",
        # A surface export lacks this. Its world_index counts frames of the head camera.
        "frame": "start_frame_index",
    },
    time_unit="s",
    has_normalized_coordinates=True,
    is_y_up=True,
    time_origin="frames",
)
_PUPIL_NEON = VendorFormat(
    "Pupil Neon",
    {
        "x": "fixation x [normalized]",
        "y": "fixation y [normalized]",
        "t_ms": "start timestamp",
        "duration_ms": "duration",
        "subject": "recording id",
        "index": "fixation id",
    },
    time_unit="ns",
    has_normalized_coordinates=True,
    time_origin="unknown",
)


def _make_pixel_variant(vendor: VendorFormat, x_names: str, y_names: str) -> VendorFormat:
    """Return the format in which `vendor` exports pixels instead of normalized coordinates."""
    columns = {**vendor.columns, "x": x_names, "y": y_names}
    return replace(vendor, columns=columns, has_normalized_coordinates=False)


#: In order of priority, since an export may contain the columns of several.
VENDOR_FORMATS = (
    _TOBII,
    replace(
        _make_pixel_variant(
            _TOBII,
            "Fixation point X [DACS px]|Fixation point X",
            "Fixation point Y [DACS px]|Fixation point Y",
        ),
        surface="screen",
    ),
    VendorFormat(
        "EyeLink Data Viewer",
        {
            "x": "CURRENT_FIX_X",
            "y": "CURRENT_FIX_Y",
            "t_ms": "CURRENT_FIX_START",
            "duration_ms": "CURRENT_FIX_DURATION",
            "subject": "RECORDING_SESSION_LABEL",
            "trial": "TRIAL_INDEX|TRIAL_LABEL",
        },
        surface="screen",
    ),
    VendorFormat(
        "Gazepoint",
        {
            "x": "FPOGX",
            "y": "FPOGY",
            "t_ms": "FPOGS",
            "duration_ms": "FPOGD",
            "video": "MEDIA_NAME",
            "trial": "MEDIA_ID",
            "index": "FPOGID",
            "event_type": "FPOGV",
        },
        time_unit="s",
        duration_unit="s",
        surface="screen",
        has_normalized_coordinates=True,
        fixation_pattern=r"1([.,]0*)?",
        has_running_estimate=True,
    ),
    _PUPIL_CORE,
    _PUPIL_NEON,
    _make_pixel_variant(_PUPIL_NEON, "fixation x [px]", "fixation y [px]"),
)
#: The format of any other table.
GENERIC_FORMAT = VendorFormat("", {}, duration_unit=None, surface="unknown")


def detect_vendor_format(header: Sequence[str], user_columns: Mapping[str, str]) -> VendorFormat:
    """Return the format of `header`, given the user's names for some columns, `user_columns`.

    The result is GENERIC_FORMAT if no vendor matches, or if the header has plain x and y. If the
    user chose other coordinates than the vendor's, it describes only the remaining columns.
    """
    user_axes = {"x", "y"} & user_columns.keys()
    if not user_axes and {"x", "y"} <= set(map(casefold_name, header)):
        return GENERIC_FORMAT
    matches = [vendor for vendor in VENDOR_FORMATS if vendor.matches_header(header, user_columns)]
    for vendor in matches:
        if all(vendor.is_vendor_column(axis, user_columns[axis]) for axis in user_axes):
            return vendor
    if not matches:
        return GENERIC_FORMAT
    return replace(
        matches[0],
        surface="unknown",
        has_normalized_coordinates=False,
        is_y_up=False,
        has_running_estimate=False,
    )


def is_default_stimulus_name(name: str | None) -> bool:
    """Return whether `name` is None, or was generated by a vendor and so identifies no file."""
    return name is None or bool(_DEFAULT_STIMULUS_NAME_PATTERN.fullmatch(name))


def find_missing_vendor_column(header: Sequence[str]) -> tuple[str, str] | None:
    """Return (vendor name, column name) if `header` lacks just one column that a vendor needs."""
    for vendor in VENDOR_FORMATS:
        missing_columns = _REQUIRED_COLUMNS - vendor.find_columns(header).keys()
        if len(missing_columns) == 1:
            return vendor.name, vendor.columns[missing_columns.pop()].split("|")[0]
    return None


def parse_time_unit(column_name: str) -> str | None:
    """Return the time unit at the end of `column_name`, as in "duration [ms]", or None."""
    match = _TIME_UNIT_PATTERN.search(casefold_name(column_name))
    return match[1].replace("μ", "u") if match else None


@lru_cache(maxsize=1024)  # Each name of a header is compared with every format.
def _normalize_column_name(name: str) -> str:
    """Return `name` without its letter case, time unit, spaces and punctuation."""
    return re.sub(r"[\W_]", "", _TIME_UNIT_PATTERN.sub("", casefold_name(name)))
