"""A video file as a source, with frame-exact random access."""

import os
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from av.container import InputContainer
from numpy.typing import NDArray

from foveate.errors import SourceError
from foveate.frame import Frame
from foveate.media.fork_safety import bind_to_process
from foveate.media.source import Source
from foveate.media.threads import Prefetcher
from foveate.media.video.audio import AudioTrack
from foveate.media.video.container import wrap_ffmpeg_errors
from foveate.media.video.decoder import VideoDecoder
from foveate.media.video.frame import DecodedFrame, DecodedImage
from foveate.media.video.frame_index import FrameIndex
from foveate.media.video.packet_index import scan_packets
from foveate.media.video.truncation import is_file_truncated

# The decoder thread runs this far ahead, so that decoding overlaps the caller's processing.
_PREFETCH_FRAMES = 2
# `frame_at` caches the latest decoded frames, so that stepping backwards seldom needs a seek.
_MAX_CACHE_BYTES = 100_000_000
_MIN_CACHE_FRAMES = 2
# Smaller frames are also faster to decode again, so they need not fill the byte limit.
_MAX_CACHE_FRAMES = 64
# Decoding and discarding this many frames costs less than a seek.
_MAX_SKIP_FRAMES = 8


class _IndexedImage(NamedTuple):
    """The decoded image for a frame index, and whether it is damaged or a substitute."""

    frame_index: int
    image: DecodedImage
    is_damaged: bool


class VideoSource(Source):
    """A seekable video.

    Args:
        name: The source's display name.
        reopen_container: Opens the video anew, for audio and for formats in which seeking fails.
        container: The video, if it is open already.
        path: The video's file, whose structure is checked for truncation.

    Raises:
        SourceError: The video cannot be opened, or has no decodable frame.
    """

    times: NDArray[np.float64]

    def __init__(
        self,
        name: str,
        reopen_container: Callable[[], InputContainer],
        container: InputContainer | None = None,
        *,
        path: Path | None = None,
    ) -> None:
        self.name = name
        self._process_id = os.getpid()
        with wrap_ffmpeg_errors(name):
            container = container or reopen_container()
            format_name = container.format.name
            self._reader = _PrefetchingReader(reopen_container, container)
        # This also stops the decoder thread if the source is collected, or Python exits, unclosed.
        self._close_reader = weakref.finalize(self, bind_to_process(self._reader.close))
        # By frame index, in order of insertion.
        self._cache: dict[int, DecodedImage] = {}
        self.times = self._reader.times
        self.sound = self._reader.audio_track
        try:
            first_image = self._read_image(0, update_cache=True)
        except IndexError:
            self.close()
            raise SourceError(f"{name} has no readable frames") from None
        self.size = first_image.size
        self._display_transform = first_image.choose_display_transform(
            len(self.times), self._try_read_image
        )
        self._report_display_range(self._display_transform)
        self.rate = len(self.times) / self.duration
        if self._reader.is_truncated or (path and is_file_truncated(path, format_name)):
            self.report_truncation()

    @property
    def duration(self) -> float:
        """Seconds until the end of the last frame."""
        return float(self.times[-1]) + self._reader.last_frame_duration

    def frame_at(self, index: int) -> Frame:
        """Return frame `index`, exactly as sequential reading gives it, or raise `IndexError`."""
        return self._read_frame(index, update_cache=True)

    def frames(self, start: int = 0, stop: int | None = None, every: int = 1) -> Iterator[Frame]:
        """Iterate over every `every`th frame from index `start` up to `stop` (exclusive).

        The iteration ends early if the source is closed, or if the video proves to be truncated.
        """
        for index in self._resolve_indices(start, stop, every):
            try:
                frame = self._read_frame(index, update_cache=False)
            except IndexError, SourceError:
                if self.closed or index >= len(self.times):
                    return
                raise
            yield frame

    def close(self) -> None:
        """Stop the decoder thread, close the file and empty the cache."""
        self.closed = True  # A reader that `_close_reader` unblocks must see this.
        self._close_reader()
        self._cache = {}
        super().close()

    def _read_frame(self, index: int, *, update_cache: bool) -> Frame:
        image = self._read_image(index, update_cache=update_cache)
        return DecodedFrame(image, self._display_transform, index, float(self.times[index]))

    def _read_image(self, index: int, *, update_cache: bool) -> DecodedImage:
        self._check_index(index)
        return self._cache.get(index) or self._decode_image(index, update_cache=update_cache)

    def _try_read_image(self, index: int) -> DecodedImage | None:
        with suppress(IndexError):
            return self._read_image(index, update_cache=False)
        return None

    def _decode_image(self, index: int, *, update_cache: bool) -> DecodedImage:
        """Decode up to frame `index`. If the video ends first, shorten it and raise IndexError."""
        for decoded_index, image, is_damaged in self._reader.read_towards(index):
            if update_cache:
                self._add_to_cache(decoded_index, image)
            if decoded_index >= index:
                if is_damaged:
                    time = self.times[decoded_index]
                    self._report_problem(
                        f"{self.name} is damaged at frame {decoded_index} ({time:.2f} s)"
                    )
                return image
        self._check_open()
        # The remaining packets are undecodable, so there are fewer frames than were indexed.
        decoded_count = self._reader.next_index
        self.times = self.times[: max(decoded_count, 1)]
        if decoded_count:
            self.problem = None
            self.report_truncation()
        raise IndexError(f"index={index} is out of range: {self.name} is truncated before it")

    def _add_to_cache(self, index: int, image: DecodedImage) -> None:
        cache = self._cache
        cache.pop(index, None)
        cache[index] = image
        max_count = min(_MAX_CACHE_BYTES // image.nbytes, _MAX_CACHE_FRAMES)
        max_count = max(max_count, _MIN_CACHE_FRAMES)
        while len(cache) > max_count:
            del cache[next(iter(cache))]


class _PrefetchingReader:
    """Decodes `container` ahead on a thread, and seeks when that is faster than reading on.

    Attributes:
        times: The time of each frame in seconds from the first.
        audio_track: The audio, on the same clock as `times`, or None.
        is_truncated: Whether the packet scan found the file to end prematurely.
        last_frame_duration: The duration of the last frame in seconds.
        next_index: The index of the frame that the decoder thread delivers next.
    """

    def __init__(
        self, reopen_container: Callable[[], InputContainer], container: InputContainer
    ) -> None:
        packets = scan_packets(container)
        self._decoder = VideoDecoder(reopen_container, container, packets)
        # Decoding may replace `container`, so the audio stream is looked up first.
        audio_track = AudioTrack.from_container(container, reopen_container)
        self._frame_index = FrameIndex(packets, self._read_output_order)
        self.times = self._frame_index.times
        self.audio_track: AudioTrack | None = None
        if audio_track:
            self.audio_track = replace(audio_track, clock_spans=self._frame_index.clock_spans)
        self.is_truncated = packets.is_truncated
        self.last_frame_duration = packets.last_frame_duration
        self.next_index = 0

        self._prefetcher: Prefetcher[_IndexedImage] | None = None
        self._lock = threading.Lock()
        self._is_closed = False

    def read_towards(self, index: int) -> Iterator[_IndexedImage]:
        """Yield consecutive frames from `index` or earlier. The caller stops at `index`."""
        keyframe, first_index = self._frame_index.find_keyframe(index)
        with self._lock:
            if self._is_closed:
                return
            can_continue = first_index - _MAX_SKIP_FRAMES <= self.next_index <= index
            if self._prefetcher is None or not can_continue:
                if self._prefetcher:
                    self._prefetcher.stop()
                images = self._decode_images(keyframe, first_index)
                self._prefetcher = Prefetcher(images, _PREFETCH_FRAMES)
                self.next_index = first_index
            prefetcher = self._prefetcher
        while indexed_image := prefetcher.get_next():
            self.next_index = indexed_image.frame_index + 1
            yield indexed_image

    def close(self) -> None:
        """Stop the decoder thread and close the container. Any thread may call this."""
        with self._lock:
            self._is_closed = True
            if self._prefetcher:
                self._prefetcher.stop()
            self._decoder.close()

    def _read_output_order(self, keyframe: int) -> Iterator[int]:
        return (packet_index for packet_index, _ in self._decoder.decode_from_keyframe(keyframe))

    def _decode_images(self, keyframe: int, first_index: int) -> Iterator[_IndexedImage]:
        """Decode from `keyframe`, and yield an image for every frame index from `first_index`."""
        expected_index = first_index
        decoded_images = self._decoder.decode_from_keyframe(keyframe)
        for index, image in self._frame_index.assign_indices(keyframe, decoded_images):
            if index < first_index:
                continue
            # This image substitutes for any lost ones before it, so that frames keep their indices.
            for lost_index in range(expected_index, index):
                yield _IndexedImage(lost_index, image, is_damaged=True)
            yield _IndexedImage(index, image, image.is_corrupt)
            expected_index = index + 1
