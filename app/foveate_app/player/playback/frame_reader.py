"""Reads an open source on its own thread, and delivers each frame when it is due."""

import threading
import time
from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, override

from foveate import Frame
from foveate.errors import SourceError
from foveate.export import shorten_source_names
from foveate.media import LiveSource, Source, advance_lead_in
from foveate_app.player.analysis.statistics import SourceStatistics
from foveate_app.player.playback.playhead import Playhead, ScheduledFrame
from foveate_app.player.playback.rewind_buffer import BufferedFrame, RewindBuffer, build_lead_in
from foveate_app.player.playback.source_factory import SourceFactory

# A file's frame may be delivered this late, so that a brief stall of the model drops no frame.
JITTER_TOLERANCE_SECONDS = 0.08


class ComparisonFrame(NamedTuple):
    """A frame of the comparison source, and its lead-in: the preceding frames, oldest first."""

    frame: Frame
    previous_frames: tuple[Frame, ...]


@dataclass(frozen=True)
class FramePacket:
    """A frame on its way from a reader to the model thread.

    Attributes:
        frame_reader: The reader that produced it.
        frame: The frame of the primary source.
        previous_frames: The lead-in: the preceding frames that the model needs, oldest first.
        sequence_token: The same object for frames with no seek or live pause between them.
        enqueue_deadline: Until this `time.perf_counter` value, the reader waits for the model
            instead of replacing a frame that the model has not processed.
        comparison_frame: The comparison source's frame at the same time, if there is one.
        buffered_frame: If `frame` is a past frame of a live source, its entry in the buffer.
    """

    frame_reader: FrameReader
    frame: Frame
    previous_frames: tuple[Frame, ...]
    sequence_token: object
    enqueue_deadline: float = 0.0
    comparison_frame: ComparisonFrame | None = None
    buffered_frame: BufferedFrame | None = None


class FrameReader(ABC):
    """An open source. `run` is the body of its thread, and the GUI thread uses the other members.

    Attributes:
        source_factory: The factory that opened the source.
        source: The primary source.
        comparison_source: The second file of a comparison, or None.
        source_ids: The `SourceFactory.source_id` of each of `sources`.
        captions: A short, unique name for each of `sources`.
        statistics: The accumulated results of the primary source.
        is_closed: Whether `close` has been called.
    """

    def __init__(self, source_factory: SourceFactory, source: Source) -> None:
        """Take ownership of `source`, which `source_factory` opened."""
        self.source_factory = source_factory
        self.source = source
        self.comparison_source: Source | None = None
        self.source_ids = [factory.source_id for factory in source_factory.all_factories]
        self.captions = shorten_source_names(self.source_ids)
        self.statistics = SourceStatistics(source.times)
        self.is_closed = False
        self._condition = threading.Condition()

    @staticmethod
    def from_factory(source_factory: SourceFactory) -> FrameReader:
        """Open the sources of `source_factory`, and return a reader for them. This may block.

        Raises:
            SourceError: A source cannot be opened, or the comparison source is live.
        """
        source = source_factory.open()
        reader_class = LiveFrameReader if source.live else FileFrameReader
        reader = reader_class(source_factory, source)
        if source_factory.comparison_factory is None:
            return reader
        try:
            reader.comparison_source = source_factory.comparison_factory.open()
            if reader.comparison_source.live:
                raise SourceError(
                    f"The comparison source {reader.comparison_source.name} is live; "
                    "only files can be compared"
                )
        except BaseException:
            reader.close_sources()
            raise
        return reader

    @property
    def sources(self) -> list[Source]:
        """The primary source, followed by the comparison source if there is one."""
        return [self.source, self.comparison_source] if self.comparison_source else [self.source]

    @property
    def title(self) -> str:
        """The primary source's name, without a directory or a password."""
        return Path(self.source.name).name if self.source.paths else self.source.name

    @property
    def warning_message(self) -> str | None:
        """A description of a stalled live source or a damaged file, or None."""
        return self.source.status

    @property
    @abstractmethod
    def is_playing(self) -> bool:
        """Whether frames are being delivered continuously."""

    @abstractmethod
    def set_playing(self, is_playing: bool) -> None:
        """Play if `is_playing` is true, and otherwise pause."""

    @abstractmethod
    def run(
        self, on_frame: Callable[[FramePacket], None], on_state_change: Callable[[], None]
    ) -> None:
        """Pass frames to `on_frame` until `close` is called.

        `on_state_change` is called when `is_playing` or `warning_message` changes without a
        command. Neither callback runs on the GUI thread.
        """

    def close(self) -> None:
        """Make `run` return. This does not wait for a decoder."""
        with self._condition:
            self.is_closed = True
            self._condition.notify_all()

    def close_sources(self) -> None:
        """Close the sources. This may block, so it is not for the GUI thread."""
        for source in self.sources:
            source.close()


class LiveFrameReader(FrameReader):
    """Reads a camera or a stream. It also reads while paused, so playback resumes with no lag.

    Attributes:
        rewind_buffer: The last frames that were displayed. The model thread fills it.
        position_time: The time of the last delivered frame, in seconds.
    """

    source: LiveSource
    is_playing = True

    def __init__(self, source_factory: SourceFactory, source: Source) -> None:
        """Take ownership of the live `source`, which `source_factory` opened."""
        super().__init__(source_factory, source)
        self.rewind_buffer = RewindBuffer()
        self.position_time = 0.0
        # Not in `run`: by then the source may have been closed, and `iter` would raise.
        self._frames = iter(source)
        self._on_frame: Callable[[FramePacket], None] = lambda _packet: None
        self._sequence_token = object()

    @override
    def set_playing(self, is_playing: bool) -> None:
        with self._condition:
            self.is_playing = is_playing

    def rewind_to(self, time: float, frame_offset: int = 0) -> None:
        """Pause, and deliver a buffered frame: `frame_offset` after that of `time` in seconds."""
        entries = self.rewind_buffer.list_frames()
        if not entries:
            return
        next_index = bisect_right(entries, time, key=lambda entry: entry.frame.time)
        # The frame of `time` may have been omitted from the buffer.
        if frame_offset < 0 and entries[next_index - 1].frame.time < time:
            next_index += 1
        index = min(max(next_index - 1 + frame_offset, 0), len(entries) - 1)
        entry = entries[index]
        lead_in = build_lead_in(entries[:index])
        with self._condition:
            self.is_playing = False
            self._sequence_token = object()
            self._deliver_packet(
                FramePacket(self, entry.frame, lead_in, object(), buffered_frame=entry)
            )

    @override
    def run(
        self, on_frame: Callable[[FramePacket], None], on_state_change: Callable[[], None]
    ) -> None:
        self.source.on_status = lambda _status: on_state_change()
        self._on_frame = on_frame
        previous_frames: tuple[Frame, ...] = ()
        for frame in self._frames:
            if self.is_closed:
                return
            is_first_frame = not previous_frames
            with self._condition:
                if self.is_playing or is_first_frame:
                    packet = FramePacket(self, frame, previous_frames, self._sequence_token)
                    self._deliver_packet(packet)
                else:
                    self._sequence_token = object()
            previous_frames = advance_lead_in(previous_frames, frame)

    def _deliver_packet(self, packet: FramePacket) -> None:
        self.position_time = packet.frame.time
        self._on_frame(packet)


class _ReadRequest(NamedTuple):
    """The next frame to read.

    Attributes:
        scheduled_frame: Its index and due time.
        playhead_revision: The number of playhead edits when it was scheduled.
        is_seek: Whether it is the target of a seek.
    """

    scheduled_frame: ScheduledFrame
    playhead_revision: int
    is_seek: bool


class FileFrameReader(FrameReader):
    """Reads a video, an image or an image sequence.

    Attributes:
        playhead: The playback state. Modify it only through `edit_playhead`.
    """

    def __init__(self, source_factory: SourceFactory, source: Source) -> None:
        """Take ownership of the seekable `source`, which `source_factory` opened."""
        super().__init__(source_factory, source)
        assert source.times is not None
        self.playhead = Playhead(source.times, source.duration or 0.0)
        self._playhead_revision = 0
        self._read_error_message: str | None = None

    @property
    @override
    def warning_message(self) -> str | None:
        comparison_warning = self.comparison_source.problem if self.comparison_source else None
        return self._read_error_message or self.source.problem or comparison_warning

    @property
    @override
    def is_playing(self) -> bool:
        return self.playhead.is_playing

    @override
    def set_playing(self, is_playing: bool) -> None:
        with self.edit_playhead() as playhead:
            if is_playing:
                playhead.start_playback(time.perf_counter())
            else:
                playhead.is_playing = False

    @contextmanager
    def edit_playhead(self) -> Iterator[Playhead]:
        """Yield the playhead with the lock held, and wake the reader thread afterwards."""
        with self._condition:
            yield self.playhead
            self._playhead_revision += 1
            self._condition.notify_all()

    @override
    def run(
        self, on_frame: Callable[[FramePacket], None], on_state_change: Callable[[], None]
    ) -> None:
        # The lead-in of the frame after the last delivered one.
        next_lead_in: tuple[Frame, ...] = ()
        comparison_frame: ComparisonFrame | None = None
        sequence_token = object()
        reported_warning = self.source.problem
        while request := self._wait_for_request(on_state_change):
            scheduled_frame = request.scheduled_frame
            previous_frames = next_lead_in
            if scheduled_frame.is_discontinuous:
                previous_frames = self._read_lead_in(scheduled_frame.index)
            try:
                frame = self.source.frame_at(scheduled_frame.index)
                comparison_frame = self._read_comparison_frame(frame.time, comparison_frame)
            except (IndexError, SourceError) as error:
                self._handle_read_error(scheduled_frame, error)
                on_state_change()
                continue

            if self._wait_until_due(request):
                if scheduled_frame.is_discontinuous:
                    sequence_token = object()
                # The target of a seek replaces a queued frame without waiting.
                deadline = 0.0
                if not request.is_seek:
                    deadline = scheduled_frame.due_time + JITTER_TOLERANCE_SECONDS
                packet = FramePacket(
                    self, frame, previous_frames, sequence_token, deadline, comparison_frame
                )
                on_frame(packet)
                next_lead_in = advance_lead_in(previous_frames, frame)

            if self._read_error_message or self.source.problem != reported_warning:
                self._read_error_message = None
                reported_warning = self.source.problem
                on_state_change()

    def _wait_for_request(self, on_state_change: Callable[[], None]) -> _ReadRequest | None:
        """Block until the playhead schedules a frame. Return None once the reader is closed."""
        with self._condition:
            while not self.is_closed:
                was_playing = self.playhead.is_playing
                scheduled_frame = self.playhead.schedule_next_frame(time.perf_counter())
                if scheduled_frame:
                    is_seek = scheduled_frame.index == self.playhead.position
                    return _ReadRequest(scheduled_frame, self._playhead_revision, is_seek)
                if was_playing:
                    # Playback has stopped at the end of the loop range.
                    on_state_change()
                self._condition.wait()
        return None

    def _wait_until_due(self, request: _ReadRequest) -> bool:
        """Block until `request` is due, and advance the playhead. Return False if it is obsolete.

        An edit of the playhead makes a request obsolete, except for a seek: a completed seek is
        delivered even if a newer one is pending, so that scrubbing displays frames.
        """
        with self._condition:
            was_interrupted = self._condition.wait_for(
                lambda: self.is_closed or self._playhead_revision != request.playhead_revision,
                request.scheduled_frame.due_time - time.perf_counter(),
            )
            if self.is_closed or (was_interrupted and not request.is_seek):
                return False
            self.playhead.advance_to_frame(request.scheduled_frame, time.perf_counter())
            return True

    def _read_lead_in(self, frame_index: int) -> tuple[Frame, ...]:
        """Return the lead-in of `frame_index`, or no frames if it cannot be read."""
        try:
            return tuple(self.source.lead_in(frame_index))
        except IndexError, SourceError:
            return ()

    def _read_comparison_frame(
        self, media_time: float, previous: ComparisonFrame | None
    ) -> ComparisonFrame | None:
        """Return the comparison source's frame at `media_time`, or `previous` past its end."""
        if self.comparison_source is None:
            return None
        frame_index = self.comparison_source.index_at(media_time)
        if previous and frame_index == previous.frame.index:
            return previous
        try:
            if previous and frame_index == previous.frame.index + 1:
                lead_in = advance_lead_in(previous.previous_frames, previous.frame)
            else:
                lead_in = tuple(self.comparison_source.lead_in(frame_index))
            return ComparisonFrame(self.comparison_source.frame_at(frame_index), lead_in)
        except IndexError:
            return previous

    def _handle_read_error(self, scheduled_frame: ScheduledFrame, error: Exception) -> None:
        """End a truncated file before `scheduled_frame`, or pause at it if it is unreadable."""
        with self.edit_playhead() as playhead:
            if isinstance(error, IndexError) and scheduled_frame.index > 0:
                readable_count = min(scheduled_frame.index, self.source.frame_count or 1)
                playhead.set_last_index(readable_count - 1)
            else:
                self._read_error_message = str(error)
                playhead.advance_to_frame(scheduled_frame, time.perf_counter())
                playhead.is_playing = False
