"""Decodes a video from any keyframe, and identifies the packet of each decoded frame."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain

from av import FFmpegError
from av.container import InputContainer

from foveate.media.video.container import get_video_stream
from foveate.media.video.frame import DecodedImage
from foveate.media.video.frame_decoder import FrameDecoder
from foveate.media.video.packet_index import PacketIndex, VideoPacket, get_packet_signature

# Packets, each with its index in file order.
type _IndexedPackets = Iterator[tuple[int, VideoPacket]]

# A seek can overshoot, as in MPEG-TS. Successive attempts target this many keyframes earlier.
_SEEK_BACKOFF_KEYFRAMES = (0, 1, 4)


class VideoDecoder:
    """A seekable decoder. Only one thread may use it at a time.

    Args:
        reopen_container: Opens the file anew, for formats in which seeking fails.
        container: The open file, which the decoder closes.
        packets: The index of the file's video packets.
    """

    def __init__(
        self,
        reopen_container: Callable[[], InputContainer],
        container: InputContainer,
        packets: PacketIndex,
    ) -> None:
        self._reopen_container = reopen_container
        self._packets = packets
        self._set_container(container)

    def decode_from_keyframe(self, keyframe: int) -> Iterator[tuple[int, DecodedImage]]:
        """Yield (packet index, image) in display order. An undecodable packet yields nothing.

        `keyframe` is a position in `PacketIndex.keyframe_indices`, or -1 for the first packet.
        """
        for packet_index, packet in self._seek_keyframe(keyframe):
            if packet_index >= len(self._packets.timestamps):
                break  # The packet is truncated, or the file has grown since it was indexed.
            packet.pts = packet_index  # The decoder copies this to the packet's frame.
            yield from self._decode_packet(packet)
        yield from self._decode_packet(None)

    def close(self) -> None:
        """Close the container."""
        self._container.close()

    def _set_container(self, container: InputContainer) -> None:
        self._container = container
        self._stream = get_video_stream(container)
        self._frame_decoder = FrameDecoder(self._stream)

    def _decode_packet(self, packet: VideoPacket | None) -> Iterator[tuple[int, DecodedImage]]:
        """Yield the frames that become available after `packet`. None drains the decoder."""
        with suppress(FFmpegError):
            for frame, metadata in self._frame_decoder.decode_packet(packet):
                if frame.pts is not None:
                    yield frame.pts, DecodedImage(frame, metadata)

    def _seek_keyframe(self, keyframe: int) -> _IndexedPackets:
        """Return the packets from exactly `keyframe` on."""
        target_index = int(self._packets.keyframe_indices[keyframe]) if keyframe >= 0 else 0
        for backoff in _SEEK_BACKOFF_KEYFRAMES:
            if keyframe >= backoff:
                packets = self._try_seek(keyframe - backoff, target_index)
                if packets is not None:
                    break
        else:  # Reading again from the start works in every format.
            container = self._reopen_container()
            self.close()
            self._set_container(container)
            packets = enumerate(self._demux_packets())
        return ((index, packet) for index, packet in packets if index >= target_index)

    def _try_seek(self, keyframe: int, target_index: int) -> _IndexedPackets | None:
        """Seek to `keyframe`. Return None unless that reaches a keyframe up to `target_index`."""
        timestamp = int(self._packets.keyframe_timestamps[keyframe])
        try:
            self._container.seek(timestamp, stream=self._stream)
        except FFmpegError:
            return None
        self._frame_decoder.flush_buffers()
        packets = self._demux_packets()
        first_packet = next((packet for packet in packets if packet.is_keyframe), None)
        if first_packet is None:
            return None
        signature = get_packet_signature(first_packet, self._container.format.name)
        first_index = self._packets.keyframe_index_by_signature.get(signature)
        if first_index is None or first_index > target_index:
            return None
        return enumerate(chain([first_packet], packets), first_index)

    def _demux_packets(self) -> Iterator[VideoPacket]:
        """Yield the non-empty video packets from the current position, until any error."""
        with suppress(FFmpegError):
            yield from (packet for packet in self._container.demux(self._stream) if packet.size)
