"""Re-encodes a source's audio into an output video, synchronized with the frame times."""

import math
import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple, Self, cast

import av
import numpy as np
from av.container import InputContainer, OutputContainer
from numpy.typing import NDArray

from foveate.media.video.timeline import ClockSpan

type _AudioPacket = av.Packet[av.AudioStream]

_SAMPLE_RATE_HZ = 48_000
# FFmpeg's name for planar float32, the input format of the AAC encoder.
_SAMPLE_FORMAT = "fltp"
_BITS_PER_SECOND = 160_000
# 5 ms. A smaller offset is the container's timestamp rounding; a larger one is a gap, an overlap
# or clock drift.
_SYNC_TOLERANCE_SAMPLES = _SAMPLE_RATE_HZ // 200
# Decoding starts this long before the first required sample, so that the decoder settles.
_PREROLL_SECONDS = 0.5
# If a packet starts further than this from the end of the previous one, the clock may have jumped.
_MAX_JITTER_SECONDS = 0.02
# Audio may overlap by this much where two recordings join.
_MAX_OVERLAP_SECONDS = 0.5
# The audio of a recording may start this long before its video, or end this long after it.
_CLOCK_SPAN_MARGIN_SECONDS = 1.0
# 60 s. A longer gap is left as a gap in the timestamps. Shorter ones are filled with silence,
# since some players ignore such gaps.
_MAX_SILENCE_SAMPLES = 60 * _SAMPLE_RATE_HZ


class SampleChunk(NamedTuple):
    """Consecutive audio samples at the output's sample rate.

    Attributes:
        sample_offset: The position of the first sample, from the start of the output.
        samples: An array of shape (channel_count, sample_count), nominally from -1 to 1.
    """

    sample_offset: int
    samples: NDArray[np.float32]


@dataclass(frozen=True, slots=True)
class AudioTrack:
    """A reference to the audio stream of a source.

    Attributes:
        reopen_container: Opens the source's file anew.
        stream_index: The index of the audio stream in that file.
        channel_layout: The layout of the output: "mono" or "stereo".
        clock_spans: The offsets from the file's timestamps to frame times. Concatenated recordings
            have several.
    """

    reopen_container: Callable[[], InputContainer]
    stream_index: int
    channel_layout: str
    clock_spans: Sequence[ClockSpan] = (ClockSpan(0.0, -math.inf, math.inf),)

    @classmethod
    def from_container(
        cls, container: InputContainer, reopen_container: Callable[[], InputContainer]
    ) -> Self | None:
        """Return the main audio track of `container`, or None if it has no decodable audio.

        `reopen_container` becomes the field of the same name.
        """
        stream = cast(av.AudioStream | None, container.streams.best("audio"))
        if stream is None or stream.cctx is None:
            return None
        channel_layout = "mono" if stream.cctx.channels == 1 else "stereo"
        return cls(reopen_container, stream.index, channel_layout)

    def iter_sample_chunks(self, start_time: float) -> Generator[SampleChunk]:
        """Yield the resampled audio, with offset 0 at the frame time `start_time` in seconds.

        The first chunks may have negative offsets.
        """
        resampler = av.AudioResampler()
        resampler_input_format = None
        sample_offset = 0
        for time, frame in self._decode_frames(start_time - _PREROLL_SECONDS):
            input_format = (frame.format.name, frame.layout.name, frame.rate)
            if input_format != resampler_input_format:
                resampler = av.AudioResampler(_SAMPLE_FORMAT, self.channel_layout, _SAMPLE_RATE_HZ)
                resampler_input_format = input_format
            if time is not None:
                sample_offset = round((time - start_time) * _SAMPLE_RATE_HZ)
            frame.pts = None
            for resampled in resampler.resample(frame):
                yield SampleChunk(sample_offset, cast(NDArray[np.float32], resampled.to_ndarray()))
                sample_offset += resampled.samples

    def _decode_frames(self, start_time: float) -> Iterator[tuple[float | None, av.AudioFrame]]:
        """Yield (time, frame) from `start_time` on. Damaged packets are skipped, leaving gaps."""
        with self.reopen_container() as container, suppress(av.FFmpegError):
            stream = cast(av.AudioStream, container.streams[self.stream_index])
            for offset, packet in self._align_packets(container.demux(stream), start_time):
                yield from _decode_packet(packet, offset)

    def _align_packets(
        self, packets: Iterable[_AudioPacket], start_time: float
    ) -> Iterator[tuple[float, _AudioPacket]]:
        """Yield (offset, packet) for the `packets` from the frame time `start_time` on.

        The offset, in seconds, converts the packet's timestamp to a frame time.
        """
        offset = self.clock_spans[0].offset
        # The time at which the previous packet ends.
        expected_time = None
        for packet in packets:
            if packet.pts is None:
                yield offset, packet
                continue
            timestamp = float(packet.pts * packet.time_base)
            if (
                expected_time is not None
                and abs(timestamp + offset - expected_time) > _MAX_JITTER_SECONDS
            ):
                offset = self._select_offset(timestamp, expected_time)
            duration = float((packet.duration or 0) * packet.time_base)
            expected_time = timestamp + offset + duration
            if timestamp + offset >= start_time:
                yield offset, packet

    def _select_offset(self, timestamp: float, expected_time: float) -> float:
        """Return the offset of the video clock that puts `timestamp` nearest to `expected_time`.

        If `timestamp` fits no clock, it is wrong, and the offset makes the audio continuous.
        """
        continuous_offset = expected_time - timestamp
        margin = _CLOCK_SPAN_MARGIN_SECONDS
        offsets = (
            span.offset
            for span in self.clock_spans
            if span.start_time - margin <= timestamp + span.offset <= span.end_time + margin
            and span.offset >= continuous_offset - _MAX_OVERLAP_SECONDS
        )
        return min(
            offsets, key=lambda offset: abs(offset - continuous_offset), default=continuous_offset
        )


def _decode_packet(
    packet: _AudioPacket, offset: float
) -> Iterator[tuple[float | None, av.AudioFrame]]:
    """Yield the frames of `packet`, each after its time plus `offset`; none if it is damaged."""
    with suppress(av.FFmpegError):
        for frame in packet.decode():
            yield None if frame.time is None else frame.time + offset, frame


class AudioEncoder:
    """Writes `track` to `container` as an AAC stream, from the frame time `start_time` on.

    Once `cancel_event` is set, it writes no more samples.
    """

    def __init__(
        self,
        track: AudioTrack,
        container: OutputContainer,
        start_time: float,
        cancel_event: threading.Event,
    ) -> None:
        self._cancel_event = cancel_event
        self._container = container
        self._stream = container.add_stream(
            "aac",
            _SAMPLE_RATE_HZ,
            {"aac_coder": "fast"},
            layout=track.channel_layout,
            bit_rate=_BITS_PER_SECOND,
        )
        self._chunks = track.iter_sample_chunks(start_time)
        # Samples that have been decoded but not yet written.
        self._pending_chunk: SampleChunk | None = None
        self._written_count = 0

    def write_until(self, seconds: float) -> None:
        """Write audio up to the output time `seconds`, filling short gaps with silence."""
        target_count = round(seconds * _SAMPLE_RATE_HZ)
        while self._written_count < target_count and not self._cancel_event.is_set():
            remaining_count = target_count - self._written_count
            self._pending_chunk = self._pending_chunk or next(self._chunks, None)
            if self._pending_chunk is None:
                self._fill_gap(remaining_count)
                continue
            sample_offset, samples = self._pending_chunk
            gap_count = sample_offset - self._written_count
            if gap_count > _SYNC_TOLERANCE_SAMPLES:
                self._fill_gap(min(gap_count, remaining_count))
                continue
            # A negative gap is an overlap with the written samples, which is skipped.
            start = -gap_count if gap_count < -_SYNC_TOLERANCE_SAMPLES else 0
            stop = start + remaining_count
            self._encode_samples(samples[:, start:stop])
            remainder = SampleChunk(sample_offset + stop, samples[:, stop:])
            self._pending_chunk = remainder if remainder.samples.size else None

    def finish_stream(self, seconds: float) -> None:
        """Write audio up to the output time `seconds`, and flush the encoder."""
        self.write_until(seconds)
        self._container.mux(self._stream.encode(None))

    def close(self) -> None:
        """Close the source's file."""
        self._chunks.close()

    def _fill_gap(self, sample_count: int) -> None:
        """Encode up to a second of a gap of `sample_count` samples, and skip most of a long one."""
        silence_count = min(sample_count, _SAMPLE_RATE_HZ)
        self._encode_samples(np.zeros((self._stream.cctx.channels, silence_count), np.float32))
        if sample_count > _MAX_SILENCE_SAMPLES:
            # A second remains, so that the encoder's frame across the jump contains only silence.
            self._written_count += sample_count - 2 * silence_count

    def _encode_samples(self, samples: NDArray[np.float32]) -> None:
        if not samples.size:
            return
        # The encoder rejects NaN, which a damaged floating-point file can contain.
        planes = np.ascontiguousarray(np.nan_to_num(samples).clip(-1, 1))
        frame = av.AudioFrame.from_ndarray(planes, _SAMPLE_FORMAT, self._stream.cctx.layout.name)
        frame.rate = _SAMPLE_RATE_HZ
        frame.pts = self._written_count
        frame.time_base = Fraction(1, _SAMPLE_RATE_HZ)
        self._written_count += frame.samples
        self._container.mux(self._stream.encode(frame))
