"""Live video from a network stream."""

import copy
import time
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from itertools import dropwhile

from foveate.errors import SourceError
from foveate.frame import Frame
from foveate.imaging.display import DisplayTransform
from foveate.media.live.base import LiveSource
from foveate.media.network.connection import Connection
from foveate.media.video.container import get_video_stream, wrap_ffmpeg_errors
from foveate.media.video.frame import DecodedFrame, DecodedImage
from foveate.media.video.frame_decoder import FrameDecoder
from foveate.media.video.packet_index import VideoPacket
from foveate.media.video.side_data import DisplayMetadata
from foveate.optional_packages import explain_missing_package

with explain_missing_package():
    from av import InvalidDataError, VideoFrame

type _DecodedFrames = Iterator[tuple[VideoFrame, DisplayMetadata]]

# A frame that is earlier or later than this indicates a discontinuity in the stream's clock.
_MAX_CLOCK_ERROR_SECONDS = 1.0
# FFmpeg starts a live playlist three segments before its end. This many packets cover those.
_MAX_RECENT_PACKETS = 4096


class StreamSource(LiveSource):
    """A live stream. It takes ownership of the open `connection`, and reconnects to `url`."""

    def __init__(self, url: str, connection: Connection) -> None:
        self._url = url
        self._initial_connection: Connection | None = connection
        self._display_transform: DisplayTransform | None = None
        # The (pts, size) of the latest packets of a playlist.
        self._recent_packets: deque[tuple[int | None, int]] = deque(maxlen=_MAX_RECENT_PACKETS)
        super().__init__(connection.name)

    def _capture_frames(self) -> Generator[Frame]:
        connection = self._initial_connection or Connection(self._url, live=True)
        is_reconnect = self._initial_connection is None
        self._initial_connection = None
        with closing(connection):
            if is_reconnect and connection.playlist and connection.playlist.has_ended:
                return  # FFmpeg would read it from its first segment.
            try:
                with wrap_ffmpeg_errors(self.name):
                    yield from self._read_frames(connection)
            except SourceError as error:
                # Raising the stored error itself would form a cycle through its traceback, which
                # keeps the decoder's buffers alive until a full garbage collection.
                raise copy.copy(connection.last_error) or error from None

    def _read_frames(self, connection: Connection) -> Iterator[Frame]:
        container = connection.container
        stream = get_video_stream(container)
        packets = container.demux(stream)
        if connection.playlist:
            packets = self._skip_repeated_packets(packets)
        frames = self._decode_frames(packets, FrameDecoder(stream, live=True))
        # Segments and files arrive faster than real time, so most frames would be dropped.
        if connection.playlist or container.duration:
            frames = self._pace_frames(frames)
        for frame, metadata in frames:
            decoded_image = DecodedImage(frame, metadata)
            if self._display_transform is None:
                self._display_transform = decoded_image.choose_display_transform()
                self._report_display_range(self._display_transform)
            # `LiveSource` sets the index and the time when it publishes the frame.
            yield DecodedFrame(decoded_image, self._display_transform, index=0, time=0.0)
        if not (container.duration or (connection.playlist and connection.playlist.has_ended)):
            raise SourceError(f"{self.name} closed the connection")

    def _skip_repeated_packets(self, packets: Iterator[VideoPacket]) -> Iterator[VideoPacket]:
        """Yield `packets` from the first one that no earlier connection has delivered."""
        delivered_packets = set(self._recent_packets)

        def is_delivered(packet: VideoPacket) -> bool:
            return (packet.pts, packet.size) in delivered_packets

        for packet in dropwhile(is_delivered, packets):
            self._recent_packets.append((packet.pts, packet.size))
            yield packet

    def _decode_frames(
        self, packets: Iterator[VideoPacket], decoder: FrameDecoder
    ) -> _DecodedFrames:
        """Decode `packets` with `decoder` until the source is closed, skipping corrupt ones."""
        for packet in packets:
            if self.closed:
                return
            if not packet.is_corrupt:
                with suppress(InvalidDataError):
                    yield from decoder.decode_packet(packet)

    def _pace_frames(self, frames: _DecodedFrames) -> _DecodedFrames:
        """Delay each of `frames` until its timestamp is due."""
        # The stream's clock minus the local clock, in seconds, for a frame that is on time.
        reference_offset = None
        for frame, metadata in frames:
            if frame.time is not None:
                offset = frame.time - time.perf_counter()
                if (
                    reference_offset is None
                    or abs(offset - reference_offset) > _MAX_CLOCK_ERROR_SECONDS
                ):
                    reference_offset = offset
                self._sleep_unless_closed(offset - reference_offset)
            yield frame, metadata
