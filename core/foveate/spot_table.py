"""The columns and rows of the spots table, for `Result.to_records` and for the exported file."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from foveate.io.table_values import (
    round_pixels,
    round_seconds,
    round_significant,
    select_values,
    validate_cue_columns,
)
from foveate.io.table_writer import TableRow

if TYPE_CHECKING:
    from foveate.result import Result

_FRAME_COLUMNS = ("source", "frame", "time")
_SPOT_COLUMNS = ("rank", "x", "y", "radius", "saliency", "track_id", "persistent")
_BOX_COLUMNS = ("bbox_x", "bbox_y", "bbox_width", "bbox_height")


def build_spot_column_names(cue_names: Sequence[str], *, boxes: bool) -> list[str]:
    """Return the header, with a column for each of `cue_names` and, with `boxes`, those of a box.

    Raises:
        OutputError: If a custom cue has the name of another column.
    """
    column_names = [*_FRAME_COLUMNS, *_SPOT_COLUMNS, *cue_names, "file"]
    if boxes:
        column_names += _BOX_COLUMNS
    validate_cue_columns(column_names, cue_names)
    return column_names


def build_spot_rows(
    source_name: str | None,
    file_name: str | None,
    result: Result,
    cue_names: Sequence[str],
    *,
    boxes: bool,
) -> Iterator[TableRow]:
    """Yield a row for each spot of `result`, with a share for each of `cue_names`.

    `source_name` and `file_name` are the values of the "source" and "file" columns. With `boxes`,
    each row ends with the spot's box.
    """
    time = round_seconds(result.time)
    for rank, spot in enumerate(result.spots, 1):
        yield (
            source_name,
            result.index,
            time,
            rank,
            *round_pixels(spot.x, spot.y, spot.radius),
            round_significant(spot.saliency),
            spot.track_id,
            spot.persistent,
            *select_values(spot.shares, cue_names),
            file_name,
            *(result.box(spot) if boxes else ()),
        )
