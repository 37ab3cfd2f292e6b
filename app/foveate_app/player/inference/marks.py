"""The records of the user's marks, and reading their frames again.

A mark is a point or box that labels an example of the target, or of what is not the target. The
window also lists a negative example as a mark: it labels a whole frame.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, takewhile
from typing import NamedTuple, Self

from foveate import Frame, NotThis
from foveate.downsampled_frame import DownsampledFrame
from foveate.errors import SourceError
from foveate.profile import Profile
from foveate.settings import Rectangle
from foveate_app.player.playback.file_reference import FileReference
from foveate_app.player.playback.source_factory import SourceFactory

# A mark as `Attention.teach` takes it, in frame pixels: a point (x, y), a box
# (x, y, width, height), or a negative mark.
type MarkGeometry = tuple[float, float] | Rectangle | NotThis


@dataclass(frozen=True)
class NegativeExample:
    """The mark of a frame from which the target is absent."""


class RetainedFrame(NamedTuple):
    """A marked frame that is kept in memory, because its source is not a local file.

    Attributes:
        factory: The source of the frame, without depth.
        frame: The marked frame, at the resolution that teaching uses.
        previous_frames: Likewise the frame before it, if there is one.
    """

    factory: SourceFactory
    frame: Frame
    previous_frames: tuple[Frame, ...]

    @classmethod
    def from_frames(
        cls, factory: SourceFactory, frame: Frame, previous_frames: Sequence[Frame]
    ) -> Self:
        """Retain small copies of `frame` and `previous_frames`, from the source of `factory`.

        A decoded frame itself would keep its decoder's whole pool of buffers alive.
        """
        small_frames = tuple(map(DownsampledFrame, previous_frames))
        return cls(factory.without_depth(), DownsampledFrame(frame), small_frames)


class MarkRecord(NamedTuple):
    """A mark that the model was taught with.

    Attributes:
        source: The marked file, or else the marked frame itself.
        frame_index: The index of the marked frame in its source.
        mark: The position and type of the mark.
        checkpoint: The model before this mark, from which teaching can be repeated. Only the first
            mark, and a mark on a file that follows a `RetainedFrame`, have one.
    """

    source: FileReference | RetainedFrame
    frame_index: int
    mark: MarkGeometry | NegativeExample
    checkpoint: Profile | None = None

    @property
    def is_on_file(self) -> bool:
        """Whether the marked frame can be read again from a local file."""
        return isinstance(self.source, FileReference)

    @property
    def is_negative(self) -> bool:
        """Whether the mark labels an object that is not the target, or a frame without it."""
        return isinstance(self.mark, NotThis | NegativeExample)

    @property
    def geometry(self) -> MarkGeometry | None:
        """The point or box of the mark, or None for a negative example."""
        return None if isinstance(self.mark, NegativeExample) else self.mark

    @property
    def has_depth(self) -> bool:
        """Whether the marked frame had a depth map."""
        if isinstance(self.source, FileReference):
            return self.source.depth_path is not None
        return "depth" in self.source.frame.inputs

    @property
    def source_name(self) -> str:
        """The marked source's name, without a directory or a password."""
        if isinstance(self.source, FileReference):
            return self.source.path.name
        return self.source.factory.name

    @property
    def coordinates(self) -> tuple[float, ...]:
        """(x, y) or (x, y, width, height), in frame pixels. It is empty for a negative example."""
        return tuple(float(value) for value in self.geometry or () if value is not None)

    def is_on_source(self, factory: SourceFactory) -> bool:
        """Return whether the mark was made on the source of `factory`."""
        if isinstance(self.source, RetainedFrame):
            return self.source.factory is factory.without_depth()
        reference = factory.file_reference
        return reference is not None and self.source.is_same_source(reference)


def select_storable_records(records: Sequence[MarkRecord]) -> tuple[MarkRecord, ...]:
    """Return the `records` after the last one that is not on a file.

    Teaching can be repeated from the first of them without any frame being stored.
    """
    return tuple(takewhile(lambda record: record.is_on_file, reversed(records)))[::-1]


def read_marked_frames(
    records: Sequence[MarkRecord],
) -> Iterator[tuple[MarkRecord, Frame, Sequence[Frame]]]:
    """Yield each of `records` with its frame and the preceding frames.

    Raises:
        SourceError: A marked file is missing, has changed, or lacks the frame.
    """
    for _, group in groupby(records, lambda record: record.is_on_file and record.source):
        source_records = list(group)
        reference = source_records[0].source
        if isinstance(reference, FileReference):
            yield from _read_file_frames(reference, source_records)
            continue
        for record in source_records:
            assert isinstance(record.source, RetainedFrame)
            yield record, record.source.frame, record.source.previous_frames


def _read_file_frames(
    reference: FileReference, records: Sequence[MarkRecord]
) -> Iterator[tuple[MarkRecord, Frame, Sequence[Frame]]]:
    if FileReference.from_path(reference.path, reference.depth_path) != reference:
        raise SourceError(f"{reference.path} has changed since it was marked")
    with SourceFactory.from_file_reference(reference).open() as source:
        for record in records:
            index = record.frame_index
            try:
                previous_frames = [source.frame_at(index - 1)] if index else []
                frame = source.frame_at(index)
            except IndexError as error:
                raise SourceError(str(error)) from None
            yield record, frame, previous_frames
