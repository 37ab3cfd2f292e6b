"""Indexes a video's packets: which of them give a frame, when, and where decoding can start.

Headers often state a wrong frame count or none, and timestamps do not identify frames: they repeat,
restart or are missing. So a packet is identified by its index in file order. One pass over the
packets, without decoding, collects their timestamps and keyframes.
"""

import math
from array import array
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import cast

import av
import numpy as np
from av import FFmpegError, Packet, VideoStream
from av.container import InputContainer
from numpy.typing import NDArray

from foveate.frame import DEFAULT_FRAME_RATE
from foveate.media.video.container import get_video_stream

type VideoPacket = Packet[VideoStream]
#: A packet's byte position or timestamp (None if unknown), and its size in bytes.
type PacketSignature = tuple[int | None, int]

# These formats state their duration. For others, FFmpeg estimates it from the file size.
_FORMATS_WITH_DURATION = ("mov", "matroska", "flv", "rm")
# Each packet of these formats is a frame, and nothing follows the last one.
_FORMATS_WITHOUT_TRAILER = ("yuv4mpegpipe",)
# Broadcast formats allow the clock to jump. A longer gap in them is a jump, and not lost signal.
_MAX_BROADCAST_GAP_SECONDS = 60.0
# A file is truncated if it is shorter than its stated duration by more than both of these.
_DURATION_TOLERANCE_SECONDS = 0.25
_DURATION_TOLERANCE_FRAMES = 3
# An MPEG-4 packet of at most this size contains no image.
_MAX_PADDING_PACKET_BYTES = 8
# FFmpeg's AV_FIELD_PROGRESSIVE. Greater field orders are interlaced.
_FIELD_ORDER_PROGRESSIVE = 1

# Bit fields in the first byte of a VP8 or VP9 frame, and in the last byte of a VP9 packet.
_VP8_SHOW_FRAME = 0x10
_VP9_PROFILE_3 = 0x30
_VP9_SHOW_EXISTING_FRAME = 0x08
_VP9_SHOW_FRAME = 0x02
_VP9_SUPERFRAME_MASK = 0xE0
_VP9_SUPERFRAME_MARKER = 0xC0


@dataclass(frozen=True, slots=True)
class PacketIndex:
    """The non-empty packets of a video stream, in file order.

    Attributes:
        timestamps: The display timestamp of each packet in seconds, which may be wrong.
        is_displayed: For each packet, whether decoding it gives a frame to display.
        keyframe_indices: The indices of the packets at which decoding can start.
        keyframe_timestamps: The timestamp to seek to for each keyframe, in the stream's time base.
        keyframe_index_by_signature: Identifies the keyframe that a seek has reached. It maps
            a signature that several keyframes share to None.
        needs_decoding: Whether the display order can be determined only by decoding.
        is_truncated: Whether the file ends prematurely.
        last_frame_duration: The duration of the last displayed frame in seconds.
        nominal_interval: The seconds between frames that the file declares.
        max_gap: The longest interval between timestamps, in seconds, that is a real pause.
        has_b_frames: Whether the codec declares that it may reorder frames.
    """

    timestamps: NDArray[np.float64]
    is_displayed: NDArray[np.bool_]
    keyframe_indices: NDArray[np.int64]
    keyframe_timestamps: NDArray[np.int64]
    keyframe_index_by_signature: dict[PacketSignature, int | None]
    needs_decoding: bool
    is_truncated: bool
    last_frame_duration: float
    nominal_interval: float
    max_gap: float
    has_b_frames: bool


def get_packet_signature(packet: VideoPacket, format_name: str) -> PacketSignature:
    """Return a key that identifies `packet`, also after a seek, in a file of `format_name`."""
    # FFmpeg's HLS demuxer counts bytes from the last seek.
    return packet.pts if format_name == "hls" else packet.pos, packet.size


def scan_packets(container: InputContainer) -> PacketIndex:
    """Read `container` to its end, and return the index of its main video stream."""
    stream = get_video_stream(container)
    seconds_per_tick = float(stream.time_base or 1)
    nominal_duration = 1 / float(stream.guessed_rate or DEFAULT_FRAME_RATE)
    format_name = container.format.name
    is_mpeg4 = stream.cctx.name == "mpeg4"
    has_visible_frame = _VISIBILITY_TESTS.get(stream.cctx.name)
    demuxer = _TruncationDetector(container)

    # Typed arrays use far less memory than lists for a long video.
    timestamps = array("d")
    display_flags = array("b")
    keyframe_indices = array("q")
    keyframe_timestamps = array("q")
    keyframe_index_by_signature: dict[PacketSignature, int | None] = {}
    # The greatest timestamp since the last keyframe, and the duration of its frame.
    latest_time = -math.inf
    latest_duration = nominal_duration
    has_missing_pts = False
    has_padding = False
    is_last_packet_corrupt = False

    for index, packet in enumerate(demuxer.demux_packets(stream)):
        timestamp = packet.pts
        if timestamp is None:
            timestamp = packet.dts
            has_missing_pts = True
        if timestamp is not None:
            time = timestamp * seconds_per_tick
        elif timestamps:
            time = latest_time + latest_duration
        else:
            time = 0.0

        # DivX and Xvid pad with empty frames, which may be flagged as keyframes.
        if is_mpeg4 and packet.size <= _MAX_PADDING_PACKET_BYTES:
            has_padding = True
        elif packet.is_keyframe:
            latest_time = time
            signature = get_packet_signature(packet, format_name)
            is_ambiguous = signature in keyframe_index_by_signature
            keyframe_index_by_signature[signature] = None if is_ambiguous else index
            keyframe_indices.append(index)
            keyframe_timestamps.append((timestamp if packet.dts is None else packet.dts) or 0)

        if time >= latest_time:
            latest_time = time
            latest_duration = (packet.duration or 0) * seconds_per_tick or nominal_duration
        timestamps.append(time)
        display_flags.append(
            not packet.is_discard and (has_visible_frame is None or has_visible_frame(packet))
        )
        is_last_packet_corrupt = packet.is_corrupt

    if is_last_packet_corrupt:
        timestamps.pop()
        display_flags.pop()
        if keyframe_indices and keyframe_indices[-1] == len(timestamps):
            keyframe_indices.pop()
            keyframe_timestamps.pop()

    is_displayed = np.array(display_flags, bool)
    if keyframe_indices:
        is_displayed[: keyframe_indices[0]] = False  # These frames lack their references.
    allows_clock_jumps = container.format.flags & av.format.Flags.ts_discont.value
    return PacketIndex(
        timestamps=np.array(timestamps),
        is_displayed=is_displayed,
        keyframe_indices=np.array(keyframe_indices, np.int64),
        keyframe_timestamps=np.array(keyframe_timestamps, np.int64),
        keyframe_index_by_signature=keyframe_index_by_signature,
        needs_decoding=has_padding or _needs_decoding(container, stream, has_missing_pts),
        is_truncated=is_last_packet_corrupt or demuxer.is_truncated(latest_duration),
        last_frame_duration=latest_duration,
        nominal_interval=nominal_duration,
        max_gap=_MAX_BROADCAST_GAP_SECONDS if allows_clock_jumps else math.inf,
        has_b_frames=stream.cctx.has_b_frames,
    )


def _needs_decoding(container: InputContainer, stream: VideoStream, has_missing_pts: bool) -> bool:
    """Return whether the packets' timestamps are insufficient to order and count the frames."""
    codec = stream.cctx
    # AVI stores no presentation timestamps, so those from FFmpeg are estimates.
    if codec.has_b_frames and (has_missing_pts or container.format.name == "avi"):
        return True
    # Camcorders and broadcasts may store the two fields of a frame in separate packets.
    is_interlaced = codec.field_order > _FIELD_ORDER_PROGRESSIVE
    return is_interlaced and codec.name == "h264" and container.format.name == "mpegts"


class _TruncationDetector:
    """Demuxes `container`, and compares the end of its streams with the stated duration."""

    def __init__(self, container: InputContainer) -> None:
        self._container = container
        self._end_time = 0.0
        self._last_packet: VideoPacket | None = None
        self._has_read_error = False

    def demux_packets(self, video_stream: VideoStream) -> Iterator[VideoPacket]:
        """Yield the non-empty packets of `video_stream`, until the end or an error."""
        seconds_per_tick = [float(stream.time_base or 0) for stream in self._container.streams]
        try:
            for packet in self._container.demux():
                if packet.pts is not None:
                    end_timestamp = packet.pts + (packet.duration or 0)
                    end_time = end_timestamp * seconds_per_tick[packet.stream_index]
                    self._end_time = max(self._end_time, end_time)
                if packet.size and packet.stream_index == video_stream.index:
                    self._last_packet = cast(VideoPacket, packet)
                    yield self._last_packet
        except FFmpegError:
            self._has_read_error = True

    def is_truncated(self, frame_duration: float) -> bool:
        """Return whether the demuxed data ended prematurely. `frame_duration` is in seconds."""
        if self._has_read_error:
            return True
        if self._last_packet and self._container.format.name in _FORMATS_WITHOUT_TRAILER:
            last_packet_end = (self._last_packet.pos or 0) + self._last_packet.size
            return last_packet_end < (self._container.size or 0)
        if not self._container.format.name.startswith(_FORMATS_WITH_DURATION):
            return False
        missing_seconds = (self._container.duration or 0) / av.time_base - self._end_time
        tolerance = max(_DURATION_TOLERANCE_SECONDS, _DURATION_TOLERANCE_FRAMES * frame_duration)
        return missing_seconds > tolerance


def _has_visible_vp8_frame(packet: VideoPacket) -> bool:
    return bool(memoryview(packet)[0] & _VP8_SHOW_FRAME)


def _has_visible_vp9_frame(packet: VideoPacket) -> bool:
    data = memoryview(packet)
    # A superframe bundles hidden frames with a visible one.
    if data[-1] & _VP9_SUPERFRAME_MASK == _VP9_SUPERFRAME_MARKER:
        return True
    header = data[0]
    # This profile has a reserved bit before the flags.
    if header & _VP9_PROFILE_3 == _VP9_PROFILE_3:
        header <<= 1
    return bool(header & (_VP9_SHOW_EXISTING_FRAME | _VP9_SHOW_FRAME))


# These codecs store hidden reference frames in separate packets.
_VISIBILITY_TESTS: dict[str, Callable[[VideoPacket], bool]] = {
    "vp8": _has_visible_vp8_frame,
    "vp9": _has_visible_vp9_frame,
}
