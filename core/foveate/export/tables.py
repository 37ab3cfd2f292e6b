"""The columns and rows of the tracks, frames and MOT tables; see docs/outputs.md."""

from collections.abc import Iterator, Sequence

from foveate.io.table_values import (
    round_pixels,
    round_seconds,
    round_significant,
    select_values,
    validate_cue_columns,
)
from foveate.io.table_writer import TableRow
from foveate.result import Result
from foveate.spot_table import build_spot_column_names
from foveate.statistics import (
    RegionStatistics,
    TrackRecord,
    compute_frame_shares,
    get_latest_shares,
)

# The leading columns of each table, separated by spaces.
_FIXED_COLUMNS = {
    "tracks": "source track_id first_frame last_frame start end duration frames persistent "
    "best_rank first_x first_y last_x last_y distance saliency",
    "frames": "source frame time overall spots restarted",
}
#: MOTChallenge's columns. Its files have no header.
MOT_COLUMNS = ("frame", "id", "left", "top", "width", "height", "conf", "x", "y", "z")
# The confidence that a track is an object, by `Track.moving`.
_MOT_CONFIDENCES = {True: 1, False: 0.5}
_MOT_UNKNOWN_WORLD_POSITION = (-1, -1, -1)


def build_column_names(
    table_name: str, cue_names: Sequence[str], region_names: Sequence[str], *, boxes: bool
) -> list[str]:
    """Return the header of the table `table_name`, for `cue_names` and `region_names`.

    With `boxes`, the spots table has the columns of a box.

    Raises:
        OutputError: If a custom cue has the name of another column.
    """
    if table_name == "spots":
        return build_spot_column_names(cue_names, boxes=boxes)
    column_names = [*_FIXED_COLUMNS[table_name].split(), *cue_names]
    if table_name == "frames":
        column_names += [f"weight_{name}" for name in cue_names]
        column_names += [f"region_{name}" for name in region_names]
        # These are last, so that the other columns keep the indices that users rely on.
        column_names += ["file", "in_view"]
    validate_cue_columns(column_names, cue_names)
    return column_names


def build_mot_rows(result: Result) -> Iterator[TableRow]:
    """Yield a row for each persistent track of `result`. Frames and pixels count from 1."""
    for track_id, track in sorted(result.tracks.items()):
        if track.persistent:
            left, top, width, height = track.box
            yield (
                result.index + 1,
                track_id,
                *round_pixels(left + 1, top + 1, width, height),
                _MOT_CONFIDENCES[track.moving],
                *_MOT_UNKNOWN_WORLD_POSITION,
            )


def build_track_row(source_name: str, track: TrackRecord, cue_names: Sequence[str]) -> TableRow:
    """Return the row of `track` in `source_name`, with a mean share for each of `cue_names`."""
    return (
        source_name,
        track.track_id,
        track.first_frame,
        track.last_frame,
        round_seconds(track.start_time),
        round_seconds(track.end_time),
        round_seconds(track.duration),
        track.frame_count,
        track.is_persistent,
        track.best_rank,
        *round_pixels(*track.first_position, *track.last_position, track.path_length),
        round_significant(track.mean_saliency),
        *select_values(track.mean_shares, cue_names),
    )


def build_frame_row(
    source_name: str,
    file_name: str | None,
    result: Result,
    cue_names: Sequence[str],
    region_names: Sequence[str],
    region_statistics: Sequence[RegionStatistics],
) -> TableRow:
    """Return the row of one frame.

    Args:
        source_name: The value of the "source" column.
        file_name: The frame's image file, if it has one.
        result: The frame's result.
        cue_names: The cues with a share column and a weight column.
        region_names: The regions with a column.
        region_statistics: The statistics of the source's regions, with `result` already added.
    """
    return (
        source_name,
        result.index,
        round_seconds(result.time),
        round_significant(result.overall),
        len(result.spots),
        result.restarted,
        *select_values(compute_frame_shares(result), cue_names),
        *select_values(result.weights.cues, cue_names),
        *select_values(get_latest_shares(region_statistics), region_names),
        file_name,
        None if result.likeness is None else result.in_view,
    )
