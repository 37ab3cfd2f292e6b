"""Decodes packets, and determines the display metadata of each frame."""

from collections import deque
from contextlib import suppress

from av import VideoFrame, VideoStream

from foveate.errors import SourceError
from foveate.imaging.size_limits import MAX_VIDEO_PIXELS, check_size_limit
from foveate.media.video.container import configure_decoder
from foveate.media.video.packet_index import VideoPacket
from foveate.media.video.side_data import DisplayGeometry, DisplayMetadata, apply_side_data


class FrameDecoder:
    """The decoder of `stream`, with low latency if it is `live`.

    Display metadata lasts until the next keyframe unless a frame replaces it, so a seek and a
    sequential read agree. That of an animated PNG lasts for the whole file.
    """

    def __init__(self, stream: VideoStream, *, live: bool = False) -> None:
        self._codec = configure_decoder(stream, live=live)
        # A pixel aspect ratio that the container states overrides that of the bitstream.
        self._container_ratio = 0.0
        if stream.sample_aspect_ratio != self._codec.sample_aspect_ratio:
            self._container_ratio = float(stream.sample_aspect_ratio or 0)
        self._metadata: DisplayMetadata | None = None
        # FFmpeg flags each frame of an animated PNG as a keyframe, but attaches the file's ICC
        # profile only to the first frame that it decodes.
        self._has_file_metadata = self._codec.name == "apng"
        # For each packet in the decoder's threads: its pts if it is a keyframe, otherwise None.
        self._pending_keyframes: deque[int | None] = deque()
        self._ratio_by_pts: dict[int | None, float] = {}

    def decode_packet(self, packet: VideoPacket | None) -> list[tuple[VideoFrame, DisplayMetadata]]:
        """Return the frames that become available after `packet`. None drains the decoder.

        Raises:
            av.FFmpegError: A packet is invalid.
        """
        try:
            frames = self._codec.decode(packet)
        finally:
            if packet is not None:
                self._record_aspect_ratio(packet)
        return [(frame, self._update_metadata(frame)) for frame in frames]

    def flush_buffers(self) -> None:
        """Discard the buffered frames and the metadata, after a seek."""
        self._codec.flush_buffers()
        if not self._has_file_metadata:
            self._metadata = None
        self._pending_keyframes.clear()
        self._ratio_by_pts.clear()

    def _record_aspect_ratio(self, packet: VideoPacket) -> None:
        """Store the ratio of the keyframe that left the decoder's threads as `packet` entered.

        PyAV exposes only the decoder's current ratio. With B-frames, that may have changed again
        by the time that the keyframe is output.
        """
        self._pending_keyframes.append(packet.pts if packet.is_keyframe else None)
        if len(self._pending_keyframes) > self._codec.delay:
            pts = self._pending_keyframes.popleft()
            if pts is not None and self._codec.has_b_frames:
                self._ratio_by_pts[pts] = float(self._codec.sample_aspect_ratio or 1)

    def _update_metadata(self, frame: VideoFrame) -> DisplayMetadata:
        recorded_ratio = self._ratio_by_pts.pop(frame.pts, None)
        if self._metadata is None or (frame.key_frame and not self._has_file_metadata):
            ratio = self._container_ratio or recorded_ratio or self._codec.sample_aspect_ratio or 1
            self._metadata = DisplayMetadata(_make_geometry(frame, float(ratio)), None)
        self._metadata = apply_side_data(self._metadata, frame)
        return self._metadata


def _make_geometry(frame: VideoFrame, pixel_aspect_ratio: float) -> DisplayGeometry:
    """Return a geometry with `pixel_aspect_ratio`, unless `frame` would then be too large."""
    geometry = DisplayGeometry(pixel_aspect_ratio)
    with suppress(SourceError):
        display_size = geometry.compute_display_size(frame.width, frame.height)
        check_size_limit("A frame", display_size, MAX_VIDEO_PIXELS)
        return geometry
    return DisplayGeometry()
