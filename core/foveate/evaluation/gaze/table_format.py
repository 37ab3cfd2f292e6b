"""The user's description of a gaze table: its column names, coordinates, units and clock."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from foveate.errors import SettingsError, TableError

#: (x, y, width, height).
type DisplayRectangle = tuple[float, float, float, float]

GAZE_COLUMNS = ("image", "video", "x", "y", "subject", "index", "t_ms", "duration_ms", "onset_ms")
SECONDS_PER_TIME_UNIT = {"ms": 1e-3, "s": 1.0, "us": 1e-6, "ns": 1e-9}


class MissingParameterError(TableError):
    """A table cannot be interpreted until the user sets a field of GazeTableFormat.

    Args:
        parameter: The name of that field.
        error_message: What the table leaves open.
        hint: How to set the field on the command line.
    """

    def __init__(self, parameter: str, error_message: str, hint: str) -> None:
        super().__init__(f"{error_message}; {hint}")
        self.parameter = parameter
        self.error_message = error_message


@dataclass(frozen=True, slots=True)
class GazeTableFormat:
    """How to interpret a gaze table. Fields that are set override a detected vendor format.

    Raises:
        SettingsError: A field has an invalid value.
    """

    #: The table's names for any of GAZE_COLUMNS.
    columns: Mapping[str, str] = field(default_factory=dict)
    #: Where the stimulus was displayed, in the table's coordinates, if those are not its pixels.
    rectangle: DisplayRectangle | None = None
    #: Whether each stimulus kept its aspect ratio, centred in `rectangle`, instead of filling it.
    fit: bool = False
    #: A key of SECONDS_PER_TIME_UNIT. The default is the unit in the column's name, or else ms.
    time_unit: str | None = None
    #: Seconds added to each fixation's time.
    time_offset: float = 0.0
    #: The unit of the durations, if it differs from `time_unit`.
    duration_unit: str | None = None
    #: Whether y increases from the bottom upwards.
    y_up: bool = False
    #: The screen's (width, height) in pixels. Without `rectangle`, stimuli were fitted into it.
    screen: tuple[int, int] | None = None
    #: The video's start in the table's clock and unit; "first" is each viewer's first fixation.
    onset: float | Literal["first"] | None = None

    def __post_init__(self) -> None:
        if unknown := self.columns.keys() - set(GAZE_COLUMNS):
            raise SettingsError(
                f"There is no column {min(unknown)!r}; use {', '.join(GAZE_COLUMNS)}"
            )
        for unit in (self.time_unit, self.duration_unit):
            if unit is not None and unit not in SECONDS_PER_TIME_UNIT:
                raise SettingsError(
                    f"A time unit is one of {', '.join(SECONDS_PER_TIME_UNIT)}, not {unit!r}"
                )
        if not math.isfinite(self.time_offset):
            raise SettingsError(f"The time offset must be finite, not {self.time_offset}")
        if self.rectangle and not all(map(math.isfinite, self.rectangle)):
            raise SettingsError(f"The rectangle must be finite, not {self.rectangle}")
        if self.onset not in (None, "first") and (
            isinstance(self.onset, str) or not math.isfinite(self.onset)
        ):
            raise SettingsError(
                f"The onset is a time on the table's clock, or the word first, not {self.onset!r}"
            )
        if self.rectangle and min(self.rectangle[2:]) <= 0:
            raise SettingsError(
                f"The rectangle's width and height must be above 0, not {self.rectangle[2:]}"
            )
        if self.screen and min(self.screen) <= 0:
            raise SettingsError(f"The screen's width and height must be above 0, not {self.screen}")
        if self.fit and not (self.rectangle or self.screen):
            raise SettingsError("Fitting a stimulus needs the rectangle that it was fitted into")

    def compute_display_rectangle(self, size: tuple[int, int]) -> DisplayRectangle:
        """Return the area that a stimulus of (width, height) `size` covered, in table units."""
        stimulus_width, stimulus_height = size
        if self.rectangle and not self.fit:
            return self.rectangle
        if self.rectangle:
            x, y, width, height = self.rectangle
        elif self.screen:
            x = y = 0
            width, height = self.screen
        else:  # The table is in stimulus pixels, with (0, 0) at the centre of the first one.
            return -0.5, -0.5, stimulus_width, stimulus_height
        scale = min(width / stimulus_width, height / stimulus_height)
        fitted_width = scale * stimulus_width
        fitted_height = scale * stimulus_height
        left = x + (width - fitted_width) / 2
        top = y + (height - fitted_height) / 2
        return left, top, fitted_width, fitted_height
