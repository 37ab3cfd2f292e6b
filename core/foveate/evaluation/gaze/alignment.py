"""Aligning a table's fixations to a stimulus in space and time, and dropping those that miss it."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from foveate.errors import TableError
from foveate.evaluation.gaze.fixations import Fixations
from foveate.evaluation.gaze.reader import GazeTable
from foveate.evaluation.gaze.table_format import (
    DisplayRectangle,
    GazeTableFormat,
    MissingParameterError,
)
from foveate.evaluation.gaze.time_bins import IndexArray, TimeBins
from foveate.evaluation.metrics import FloatArray
from foveate.media.source import Source

#: Why fixations are dropped. The keys appear in JSON output.
DROP_REASONS = {
    "missing": "their stimulus is missing or cannot be read",
    "blank": "they have no position or no time",
    "off": "they are off the image",
    "late": "they are before or after their video",
}
#: A stimulus with one of these aspect ratios is assumed to have filled the screen.
_SCREEN_ASPECT_RATIOS = (16 / 9, 16 / 10)
_ASPECT_RATIO_TOLERANCE = 0.01
#: Coordinates are probably normalized if over this fraction of them are between -1 and 1.
_NORMALIZED_COORDINATE_FRACTION = 0.8
#: Times are probably in seconds, not ms, if the video is this many times longer than they span.
_SUSPICIOUS_DURATION_RATIO = 500
#: A time that is clipped to its frame stays this far before the next frame.
_FRAME_END_MARGIN_SECONDS = 1e-4


@dataclass(frozen=True, slots=True)
class StimulusInfo:
    """The size and timing of an image or a video, which is all that alignment needs."""

    name: str
    #: (width, height) in pixels.
    size: tuple[int, int]
    #: Each frame's start time in seconds. None for an image.
    frame_times: FloatArray | None
    #: In seconds. 0 for an image.
    duration: float
    time_bins: TimeBins

    @classmethod
    def from_source(cls, source: Source) -> Self:
        """Describe the open, seekable `source`."""
        if source.still:
            time_bins = TimeBins.from_frame_times(np.zeros(1), 0)
            return cls(source.name, source.size, None, 0.0, time_bins)
        frame_times = np.asarray(source.times)
        duration = source.duration or 0.0
        time_bins = TimeBins.from_frame_times(frame_times, duration)
        return cls(source.name, source.size, frame_times, duration, time_bins)


class AlignedFixations(NamedTuple):
    """The result of `align_fixations`."""

    #: Points are in fractions of the stimulus, and times in seconds from its start.
    fixations: Fixations
    #: Shape (n, 2): the half-open range of time bins that each fixation covers.
    bin_spans: IndexArray
    #: The number of dropped fixations, by key of DROP_REASONS.
    dropped_counts: Counter[str]


def align_fixations(
    table: GazeTable, rows: slice, stimulus: StimulusInfo, table_format: GazeTableFormat
) -> AlignedFixations:
    """Convert fixations to the coordinates and the clock of their stimulus.

    Args:
        table: The gaze table.
        rows: The fixations of `table` that belong to the stimulus.
        stimulus: The stimulus's size and timing.
        table_format: The user's description of the table.

    Raises:
        MissingParameterError: `table_format` must state the screen, the onset or the time unit.
        TableError: The stimulus is a video, and the fixations have no times.
    """
    fixations = table.fixations[rows]
    start_times = _compute_start_times(table, fixations, stimulus, table_format)
    start_times = start_times + table_format.time_offset
    is_blank = np.isnan(fixations.points).any(axis=1)
    if stimulus.frame_times is None:
        bin_spans = np.tile((0, 1), (len(fixations), 1))
        is_outside_video = np.zeros(len(fixations), bool)
    else:
        end_times = start_times + np.nan_to_num(fixations.durations)
        bin_spans = stimulus.time_bins.compute_bin_spans(start_times, end_times)
        is_before_video = (start_times < 0) & (end_times <= 0)
        is_outside_video = is_before_video | (start_times >= stimulus.duration)
        is_blank |= np.isnan(start_times)

    points = _normalize_points(table, fixations.points, stimulus, table_format)
    # The margin of half a pixel admits tables whose origin is the corner of the first pixel.
    upper_bounds = 1 + 0.5 / np.array(stimulus.size)
    is_off_image = ((points < 0) | (points > upper_bounds)).any(axis=1)

    is_valid = np.ones(len(fixations), bool)
    dropped_counts = Counter[str]()
    drop_masks = {"blank": is_blank, "off": is_off_image, "late": is_outside_video}
    # A fixation with several faults is counted once, under the first of these reasons.
    for reason, is_dropped in drop_masks.items():
        if count := int((is_valid & is_dropped).sum()):
            dropped_counts[reason] = count
        is_valid &= ~is_dropped
    aligned = replace(fixations, points=points, times=start_times)
    return AlignedFixations(aligned[is_valid], bin_spans[is_valid], dropped_counts)


def get_stimulus_rectangle(
    table: GazeTable, stimulus: StimulusInfo, table_format: GazeTableFormat
) -> DisplayRectangle:
    """Return the (x, y, width, height) at which `stimulus` was displayed.

    It is in the coordinates of `table` or, if `table_format` has a screen, in screen pixels.

    Raises:
        MissingParameterError: The coordinates are the screen's, and its size is needed.
    """
    vendor = table.vendor_format
    is_on_screen = vendor.surface == "screen"
    if table_format.rectangle or (table_format.screen and vendor.surface != "stimulus"):
        return table_format.compute_display_rectangle(stimulus.size)
    width, height = stimulus.size
    fills_screen = any(
        abs(width / height - ratio) < _ASPECT_RATIO_TOLERANCE for ratio in _SCREEN_ASPECT_RATIOS
    )
    if is_on_screen and not (vendor.has_normalized_coordinates and fills_screen):
        raise MissingParameterError(
            "screen",
            f"{table.path} is from {vendor.name}, and does not give the screen's size",
            f"add --screen WxH if {stimulus.name} was fitted into the screen, "
            "or else give its --rectangle",
        )
    if vendor.has_normalized_coordinates:
        return 0, 0, 1, 1
    return GazeTableFormat().compute_display_rectangle(stimulus.size)


def check_coordinate_units(table: GazeTable, table_format: GazeTableFormat) -> None:
    """Raise MissingParameterError if `table` looks normalized but `table_format` implies pixels."""
    if table_format.rectangle or table.vendor_format.has_normalized_coordinates:
        return
    points = table.fixations.points
    coordinates = points[np.isfinite(points) & (points != 0)]
    if len(coordinates) and (np.abs(coordinates) < 1).mean() > _NORMALIZED_COORDINATE_FRACTION:
        raise MissingParameterError(
            "rectangle",
            f"The x and y of {table.path} look like fractions of the image",
            "add --rectangle 0,0,1,1",
        )


def _normalize_points(
    table: GazeTable, points: FloatArray, stimulus: StimulusInfo, table_format: GazeTableFormat
) -> FloatArray:
    """Return `points` in fractions of the stimulus, from its top left corner."""
    vendor = table.vendor_format
    x, y, width, height = get_stimulus_rectangle(table, stimulus, table_format)
    if vendor.has_normalized_coordinates and vendor.surface == "screen" and table_format.screen:
        points = points * table_format.screen
    points = (points - (x, y)) / (width, height)
    if table_format.y_up or vendor.is_y_up:
        points[:, 1] = 1 - points[:, 1]
    return points


def _compute_start_times(
    table: GazeTable, fixations: Fixations, stimulus: StimulusInfo, table_format: GazeTableFormat
) -> FloatArray:
    """Return the start times in seconds from the start of the stimulus, before `time_offset`."""
    onset = table_format.onset
    start_times = fixations.times
    if onset == "first":
        viewer_indices = fixations.compute_viewer_indices()
        first_times = np.full(viewer_indices.max() + 1, np.nan)
        np.fmin.at(first_times, viewer_indices, start_times)
        start_times = start_times - first_times[viewer_indices]
    elif onset is not None:
        start_times = start_times - onset * table.seconds_per_unit
    if onset is not None:  # In float64, a Unix timestamp is accurate only to a microsecond.
        start_times = start_times.round(6)
    if stimulus.frame_times is None:
        return start_times

    if np.isnan(start_times).all():
        raise TableError(f"{stimulus.name} is a video, so its fixations need a column 't_ms'")
    time_origin = table.vendor_format.time_origin
    if onset is None and time_origin == "frames":
        frame_edges = np.append(stimulus.frame_times, stimulus.duration)
        return _align_times_to_frames(start_times, fixations.frame_indices, frame_edges)
    if onset is None and time_origin == "unknown" and not table_format.time_offset:
        raise _make_missing_onset_error(table, stimulus, float(np.nanmin(start_times)))
    last_time = np.nanmax(start_times + np.nan_to_num(fixations.durations))
    suspicious_time = stimulus.duration / _SUSPICIOUS_DURATION_RATIO
    if np.nanmin(start_times) >= 0 and 0 < last_time < suspicious_time:
        raise MissingParameterError(
            "time_unit",
            f"The fixations on {stimulus.name} all lie in the first {last_time:.2g} s of "
            f"{stimulus.duration:.3g}",
            "if the times are seconds, add --time-unit s",
        )
    return start_times


def _make_missing_onset_error(
    table: GazeTable, stimulus: StimulusInfo, first_time: float
) -> MissingParameterError:
    # Fifteen significant digits hide the rounding error of the unit conversion.
    timestamp = float(f"{first_time / table.seconds_per_unit:.15g}")
    return MissingParameterError(
        "onset",
        f"{table.path} is from {table.vendor_format.name}, and does not say when {stimulus.name} "
        "began on its clock, where the first fixation is at "
        f"{np.format_float_positional(timestamp, trim='-')}",
        "add --onset TIME, or --onset first if it began with each viewer's first fixation",
    )


def _align_times_to_frames(
    timestamps: FloatArray, frame_indices: FloatArray, frame_edges: FloatArray
) -> FloatArray:
    """Return a time inside each row's frame. The timestamp only sets the offset within it.

    Args:
        timestamps: Seconds on the eye tracker's clock.
        frame_indices: The frame that each row names, or NaN.
        frame_edges: The start time of each frame, followed by the video's duration.
    """
    indices = np.clip(np.nan_to_num(frame_indices), 0, len(frame_edges) - 1).astype(np.intp)
    is_known = ~np.isnan(timestamps + frame_indices)
    frame_starts = frame_edges[indices]
    frame_ends = np.append(frame_edges[1:] - _FRAME_END_MARGIN_SECONDS, np.inf)[indices]
    # The onset is estimated from the row whose timestamp is earliest relative to its frame.
    onset = (timestamps - frame_starts)[is_known].min(initial=np.inf)
    return np.where(is_known, np.clip(timestamps - onset, frame_starts, frame_ends), np.nan)
