"""Read the table of marks that `foveate learn --marks` takes. docs/profiles.md has its format."""

import math
import os
from dataclasses import dataclass, replace
from itertools import chain

from foveate.adaptation.marks import NotThis, ValidatedMark
from foveate.errors import TableError
from foveate.io.table_reader import Table, logger, read_table
from foveate.io.total_rows import ends_with_sum

# The columns that can identify a mark's frame, in order of precedence.
_FRAME_COLUMNS = ("image", "frame", "time")
# The pairs of columns that can hold a box's size, in order of precedence. All but the first are
# also common names for the size of the image.
_SIZE_COLUMN_PAIRS = (("box_width", "box_height"), ("width", "height"), ("w", "h"))
_OPTIONAL_COLUMNS = (*_FRAME_COLUMNS, *chain(*_SIZE_COLUMN_PAIRS), "source", "not_this")
# The values of the `not_this` column, in lower case.
_TRUE_STRINGS = ("yes", "y", "true", "1", "x")
_FALSE_STRINGS = ("no", "n", "false", "0", "")


@dataclass(frozen=True, slots=True)
class Mark:
    """One row of a table of marks. Exactly one of `frame`, `time` and `image` is set.

    Attributes:
        x: The point's horizontal position, or the box's left edge, in pixels. It is None, as is
            `y`, if the row is a negative example: the target is absent from the whole frame.
        y: The point's vertical position, or the box's top edge, in pixels.
        line: The row's line number in the file, from 1.
        frame: The index of the marked frame.
        time: The time of the marked frame, in seconds.
        image: The file name of the marked image.
        source: The name of the marked video, if the table has it.
        width: The box's width in pixels, or None for a point.
        height: The box's height in pixels, or None for a point.
        not_this: Whether the mark is negative: on an object that resembles the target.
    """

    x: float | None
    y: float | None
    line: int
    frame: int | None = None
    time: float | None = None
    image: str | None = None
    source: str | None = None
    width: float | None = None
    height: float | None = None
    not_this: bool = False

    def to_coordinates(self, frame_size: tuple[int, int]) -> tuple[float | None, ...] | None:
        """Return the point, box or `NotThis` for `Attention.teach`; None for a negative example.

        A size equal to `frame_size` (width, height) is that of the image, so the mark is a point,
        unless it starts at (0, 0). Raises `ImageError` if the mark is outside the frame.
        """
        if self.x is None or self.y is None:
            return None
        has_image_size = (self.width, self.height) == frame_size and (self.x, self.y) != (0, 0)
        size = () if self.width is None or has_image_size else (self.width, self.height)
        coordinates: tuple[float | None, ...] = (self.x, self.y, *size)
        if self.not_this:
            coordinates = NotThis(self.x, self.y, *size)
        ValidatedMark.from_coordinates(coordinates, frame_size)
        return coordinates


def read_marks(path: str | os.PathLike[str]) -> list[Mark]:
    """Read the table of marks at `path`, and return one `Mark` per row.

    A row that fills several of the columns `image`, `frame` and `time` keeps the first of them.

    Raises:
        TableError: The file cannot be read, or a row is invalid. The message has its line number.
    """
    table = read_table(path, ("x", "y"), _OPTIONAL_COLUMNS)
    frame_columns = [column for column in _FRAME_COLUMNS if column in table]
    if not frame_columns:
        raise TableError(f"{path} needs a column 'frame', 'time' (in seconds) or 'image'")
    x_values = table.parse_numbers("x").tolist()
    y_values = table.parse_numbers("y").tolist()
    frame_indices = table.parse_numbers("frame").tolist()
    times = table.parse_numbers("time", allow_timecode=True).tolist()
    if ends_with_sum(x_values) and ends_with_sum(y_values):
        raise table.make_row_error(
            -1, "x and y are the sums of the rows above; delete this row of totals"
        )
    size_columns = _select_size_columns(table)
    box_widths, box_heights = (table.parse_numbers(column).tolist() for column in size_columns)
    image_names = table.get_strings("image")
    source_names = table.get_strings("source")
    not_this_strings = table.get_strings("not_this")

    marks = []
    for row, line in enumerate(table.line_numbers.tolist()):
        x = x_values[row]
        y = y_values[row]
        not_this = _parse_not_this(table, row, not_this_strings[row])
        width, height = _validate_box_size(
            table, row, size_columns, box_widths[row], box_heights[row]
        )
        mark = Mark(None, None, line, source=source_names[row] or None, not_this=not_this)
        is_negative_example = not_this and math.isnan(x) and math.isnan(y) and width is None
        if not is_negative_example:
            if math.isnan(x) or math.isnan(y):
                raise table.make_row_error(row, f"{'x' if math.isnan(x) else 'y'} has no value")
            _reject_fractional_coordinates(table, row, x, y, max(width or 0, height or 0))
            mark = replace(mark, x=x, y=y, width=width, height=height)

        if image_names[row]:
            marks.append(replace(mark, image=image_names[row]))
        elif not math.isnan(frame_indices[row]):
            marks.append(replace(mark, frame=_validate_frame_index(table, row, frame_indices[row])))
        elif not math.isnan(times[row]):
            marks.append(replace(mark, time=_validate_time(table, row, times[row])))
        else:
            raise table.make_row_error(row, f"{' or '.join(frame_columns)} has no value")
    if size_columns != _SIZE_COLUMN_PAIRS[0] and _could_have_image_sizes(marks):
        logger.warning(
            "%s: %s and %s could be the image's size. They are read as a box whose top left corner "
            "is x, y, unless they equal that size. Rename them box_width and box_height for boxes, "
            "or delete them for points",
            path,
            *size_columns,
        )
    return marks


def _select_size_columns(table: Table) -> tuple[str, str]:
    """Return the first of `_SIZE_COLUMN_PAIRS` that has values, or else the first."""
    filled_pairs = (pair for pair in _SIZE_COLUMN_PAIRS if any(map(table.has_values, pair)))
    return next(filled_pairs, _SIZE_COLUMN_PAIRS[0])


def _could_have_image_sizes(marks: list[Mark]) -> bool:
    """Return whether the `marks` of each file share one size, and lie in an image of that size."""
    size_by_file: dict[str | None, tuple[float, float]] = {}
    for mark in marks:
        if mark.x is None or mark.y is None:
            continue
        if mark.width is None or mark.height is None:
            return False
        size = size_by_file.setdefault(mark.image or mark.source, (mark.width, mark.height))
        if size != (mark.width, mark.height) or mark.x > mark.width or mark.y > mark.height:
            return False
    return True


def _validate_frame_index(table: Table, row: int, value: float) -> int:
    """Return `value` as a frame index, or raise the `TableError` for `row` of `table`."""
    if value < 0 or not value.is_integer():
        raise table.make_row_error(row, f"frame is {value:g}; frame indices are integers from 0")
    return int(value)


def _validate_time(table: Table, row: int, seconds: float) -> float:
    """Return `seconds`, or raise the `TableError` for `row` of `table` if it is negative."""
    if seconds < 0:
        raise table.make_row_error(row, f"time is {seconds:g}; times are seconds from 0")
    return seconds


def _validate_box_size(
    table: Table, row: int, size_columns: tuple[str, str], width: float, height: float
) -> tuple[float | None, float | None]:
    """Return (`width`, `height`), or (None, None) for a point, where both are NaN or 0."""
    if all(math.isnan(length) or length == 0 for length in (width, height)):
        return None, None
    if not (width > 0 and height > 0):
        raise table.make_row_error(
            row,
            f"{size_columns[0]} is {width:g} and {size_columns[1]} is {height:g}; a box needs a "
            "width and a height above 0, and a point needs neither",
        )
    return width, height


def _reject_fractional_coordinates(
    table: Table, row: int, x: float, y: float, max_side: float
) -> None:
    """Raise `TableError` if `x`, `y` and a box's `max_side` appear to be fractions of a frame.

    Fractions are not converted, because some tools measure them from the bottom, or to the centre
    of a box.
    """
    max_value = max(abs(x), abs(y), max_side)
    if max_value <= 1 and not (x.is_integer() and y.is_integer()):
        raise table.make_row_error(
            row,
            f"({x:g}, {y:g}) looks like fractions of the image; marks are pixels from "
            "the top left, so multiply x by the image's width, and y by its height",
        )


def _parse_not_this(table: Table, row: int, text: str) -> bool:
    if text.lower() in _TRUE_STRINGS:
        return True
    if text.lower() in _FALSE_STRINGS:
        return False
    raise table.make_row_error(row, f"not_this is {text!r}; write yes, or leave it empty")
