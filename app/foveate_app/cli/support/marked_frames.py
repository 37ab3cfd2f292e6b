"""Read the frames that a table of marks refers to, as examples for `Attention.teach`."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from foveate import Frame, Mark, read_marks
from foveate.errors import ImageError, TableError
from foveate.io.path_matching import AmbiguousNameError, FileLookup, have_conflicting_directories
from foveate.io.paths import PathLike
from foveate.media import Source, SourceDescriptor


class _MarkLocation(NamedTuple):
    """What a mark's file name refers to.

    Attributes:
        source_index: The index of the source.
        frame_index: The index of the frame if the name is one image of a sequence, or else None.
    """

    source_index: int
    frame_index: int | None = None


def iter_marked_frames(
    table_path: PathLike, descriptors: Sequence[SourceDescriptor]
) -> Iterator[tuple[Frame, list[tuple[float | None, ...]], Frame | None]]:
    """Yield (frame, marks, previous frame or None) for each marked frame, in source order.

    Each mark is the result of `Mark.to_coordinates`: a point or a box, in frame pixels.

    Args:
        table_path: The table of marks.
        descriptors: The sources that its rows may refer to.

    Raises:
        TableError: A row is invalid, or refers to no frame of the sources.
    """
    marks_by_source: dict[int, list[tuple[Mark, int | None]]] = defaultdict(list)
    for mark, location in _locate_marks(table_path, descriptors):
        marks_by_source[location.source_index].append((mark, location.frame_index))

    for source_index, source_marks in sorted(marks_by_source.items()):
        with descriptors[source_index].open() as source:
            marks_by_frame: dict[int, list[Mark]] = defaultdict(list)
            for mark, frame_index in source_marks:
                if frame_index is None:
                    frame_index = _find_frame_index(table_path, mark, source)
                marks_by_frame[frame_index].append(mark)
            for frame_index, marks in sorted(marks_by_frame.items()):
                try:
                    previous_frame = source.frame_at(frame_index - 1) if frame_index else None
                    frame = source.frame_at(frame_index)
                except IndexError as error:  # Some damage is detected only during decoding.
                    raise _make_mark_error(table_path, marks[0], str(error)) from None
                coordinates = [_get_coordinates(table_path, mark, frame) for mark in marks]
                yield frame, list(filter(None, coordinates)), previous_frame


def _locate_marks(
    table_path: PathLike, descriptors: Sequence[SourceDescriptor]
) -> Iterator[tuple[Mark, _MarkLocation]]:
    """Read the table, and match each mark's `image` or `source` to one of `descriptors`."""
    locations = _index_source_paths(descriptors)
    lookup = FileLookup(locations)
    names_by_path: dict[Path, set[str]] = defaultdict(set)
    for mark in read_marks(table_path):
        name = mark.image or mark.source
        if name is None:
            if len(descriptors) > 1:
                message = f"there are {len(descriptors)} sources, so add a column 'source'"
                raise _make_mark_error(table_path, mark, message)
            yield mark, _MarkLocation(source_index=0)
            continue
        try:
            path = lookup.resolve(name)
        except AmbiguousNameError as error:
            raise _make_mark_error(table_path, mark, str(error)) from None
        if path is None:
            raise _make_mark_error(table_path, mark, f"{name} is not among the sources")
        for earlier_name in names_by_path[path]:
            if have_conflicting_directories(name, earlier_name):
                message = f"{earlier_name} and {name} cannot both be {path}"
                raise _make_mark_error(table_path, mark, message)
        names_by_path[path].add(name)
        yield mark, locations[path]


def _index_source_paths(descriptors: Sequence[SourceDescriptor]) -> dict[Path, _MarkLocation]:
    """Return the location of each source, and of each image of a sequence, by path."""
    locations = {}
    for source_index, descriptor in enumerate(descriptors):
        if len(descriptor.paths) == 1:
            locations[descriptor.paths[0]] = _MarkLocation(source_index)
            continue
        for frame_index, path in enumerate(descriptor.paths):
            locations[path] = _MarkLocation(source_index, frame_index)
        locations[Path(descriptor.name)] = _MarkLocation(source_index)
    return locations


def _find_frame_index(table_path: PathLike, mark: Mark, source: Source) -> int:
    """Return the index in `source` of the frame that `mark` names by its index or time."""
    if source.frame_count is None or source.duration is None:
        message = f"{source.name} is live, so it cannot seek to a marked frame"
        raise _make_mark_error(table_path, mark, message)
    if mark.frame is not None:
        if mark.frame >= source.frame_count:
            message = f"frame is {mark.frame}, and {source.name} ends at {source.frame_count - 1}"
            raise _make_mark_error(table_path, mark, message)
        return mark.frame
    if mark.time is not None:
        if mark.time > source.duration:
            message = f"time is {mark.time:g} s, and {source.name} lasts {source.duration:.2f} s"
            raise _make_mark_error(table_path, mark, message)
        return source.index_at(mark.time)
    if not source.still:
        message = f"{source.name} is a video; give its 'frame' or 'time' instead"
        raise _make_mark_error(table_path, mark, message)
    return 0


def _get_coordinates(
    table_path: PathLike, mark: Mark, frame: Frame
) -> tuple[float | None, ...] | None:
    try:
        return mark.to_coordinates(frame.size)
    except ImageError as error:
        raise _make_mark_error(table_path, mark, str(error)) from None


def _make_mark_error(table_path: PathLike, mark: Mark, message: str) -> TableError:
    return TableError(f"{table_path}, line {mark.line}: {message}")
