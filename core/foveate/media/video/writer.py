"""Writes H.264 video that plays in browsers, with a timestamp for each frame."""

import math
import threading
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from fractions import Fraction
from pathlib import Path
from types import TracebackType
from typing import Self, cast

import av
import cv2
import numpy as np
from av.container import OutputContainer
from av.video.reformatter import ColorPrimaries, ColorRange, ColorTrc

from foveate.errors import ImageError, OutputError
from foveate.frame import DEFAULT_FRAME_RATE, Image
from foveate.imaging.resize import fit_size, resize_image
from foveate.io.append_file import DurableAppendFile
from foveate.io.atomic import atomic_write, is_device
from foveate.io.output_suffixes import OUTPUT_VIDEO_SUFFIXES
from foveate.io.paths import PathLike
from foveate.io.write_errors import wrap_write_errors
from foveate.media.threads import get_cpu_count
from foveate.media.video.audio import AudioEncoder, AudioTrack
from foveate.media.video.fragment_buffer import (
    FRAGMENT_SECONDS,
    MATROSKA_OPTIONS,
    MP4_OPTIONS,
    FragmentBuffer,
)

_CONTAINER_FORMAT_BY_SUFFIX = {".mp4": "mp4", ".m4v": "mp4", ".mov": "mov", ".mkv": "matroska"}
_TICKS_PER_SECOND = 90_000
_TIME_BASE = Fraction(1, _TICKS_PER_SECOND)
# Timestamps must increase strictly, even at Matroska's resolution of one millisecond.
_MIN_PTS_STEP_TICKS = _TICKS_PER_SECOND // 1000
# `write` blocks while more frames than this wait for the encoder.
_MAX_PENDING_FRAMES = 1
_MAX_ENCODER_THREADS = 8
# Limits of the nominal frame rate, in frames per second, and of its denominator (as in 30000/1001).
_MIN_NOMINAL_RATE = 1
_MAX_NOMINAL_RATE = 240
_MAX_RATE_DENOMINATOR = 1001
# The matrix coefficients of BT.601, as numbered in ITU-T H.273.
_BT601_MATRIX_TAG = 6
# A live recording repeats its last frame if no other follows within this time. Including the wait
# for the disk, each frame is then durable within two seconds.
_IDLE_TIMEOUT_SECONDS = 1.4


class VideoWriter:
    """Encodes a video on a background thread. Use it as a context manager.

    The file appears when the `with` block ends without an error. The first image sets the size,
    rounded up to even numbers; later images of another size are scaled and letterboxed.

    Args:
        path: The output file, with one of `SUFFIXES`.
        rate: The nominal frames per second; 25 by default.
        live: Whether the video is a recording that cannot be repeated. It is then playable while
            it grows, and is retained after any error. It replaces an existing file only if the
            block ends without an error.
        sound: A source's audio track to include. Pass each image with its time in that source.

    Attributes:
        path: The output file. After a failed live recording, this is the file that was retained.
        frame_count: The number of images passed to `write`.
        is_saved: Whether there is a video at `path`. It is valid after the block has ended.

    Raises:
        OutputError: An argument is invalid, no image was written, or the file cannot be written.
    """

    #: The supported file suffixes.
    SUFFIXES = OUTPUT_VIDEO_SUFFIXES
    #: Options of libx264. Without lookahead, B-frames or frame threads, it buffers few frames.
    ENCODER_OPTIONS = (("preset", "superfast"), ("tune", "zerolatency"), ("crf", "21"))

    def __init__(
        self,
        path: PathLike,
        rate: float | None = None,
        *,
        live: bool = False,
        sound: AudioTrack | None = None,
    ) -> None:
        self.path = Path(path)
        if self.path.suffix.lower() not in self.SUFFIXES:
            raise OutputError(
                f"Cannot write {path}: the suffix {self.path.suffix!r} is not supported;"
                " use .mp4, .mov or .mkv"
            )
        if rate and not 0 < rate < math.inf:
            raise OutputError(f"Cannot write {path}: rate must be above 0 and finite, not {rate}")
        self.frame_count = 0
        self.is_saved = False
        self._is_live = live
        self._rate = rate or DEFAULT_FRAME_RATE
        self._audio_track = sound
        self._audio_encoder: AudioEncoder | None = None
        self._fragment_buffer: FragmentBuffer | None = None
        self._stream: av.VideoStream | None = None
        # Set while the file is open.
        self._session: Generator[None] | None = None
        self._start_time = 0.0
        self._last_pts = -_MIN_PTS_STEP_TICKS
        self._pending_frames: deque[Future[None]] = deque()
        # Set when the last submitted frame gets a successor, or when the video ends.
        self._next_frame_event = threading.Event()
        # Set after an error or an interrupt, so that the encoder thread abandons the audio.
        self._cancel_event = threading.Event()

    def __enter__(self) -> Self:
        session = self._run_session()
        next(session)
        self._session = session
        return self

    def __exit__(
        self,
        error_type: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        session = self._session
        if error:
            self.discard()
        elif session:
            self._session = None
            next(session, None)

    def discard(self) -> None:
        """End the video as an error in the `with` block would: only a live recording is kept."""
        if self._session:
            self._session.close()
            self._session = None

    def write(self, image: Image, time: float | None = None) -> None:
        """Append a frame.

        Args:
            image: BGR or BGRA, of shape (height, width, 3 or 4). It is not copied, so the caller
                must not modify it afterwards.
            time: Seconds on any clock. By default, frames follow at the nominal rate.

        Raises:
            ImageError: `image` has another shape or type, or `time` is not finite.
            OutputError: The writer is not open, or an earlier frame could not be written.
        """
        if self._session is None:
            raise OutputError(f"Cannot write {self.path}: write must be called in the with block")
        _validate_image(image)
        if time is None:
            time = self.frame_count / self._rate
        if not math.isfinite(time):
            raise ImageError(f"time must be a finite number of seconds, not {time}")
        if not self.frame_count:
            self._start_time = time
        self.frame_count += 1
        self._next_frame_event.set()
        self._next_frame_event = threading.Event()
        pts = round((time - self._start_time) * _TICKS_PER_SECOND)
        self._pending_frames.append(
            self._executor.submit(
                self._encode_and_flush_if_idle, image, pts, self._next_frame_event
            )
        )
        self._wait_for_encoder(_MAX_PENDING_FRAMES)

    def _run_session(self) -> Generator[None]:
        """Open the file and start the encoder thread, then yield.

        Resuming the generator finishes the file, and closing it discards the file.
        """
        container_format = _CONTAINER_FORMAT_BY_SUFFIX[self.path.suffix.lower()]
        with wrap_write_errors(self.path):
            is_fragmented = self._is_live and not is_device(self.path)
        open_file = self._open_fragmented_file if is_fragmented else self._open_atomic_file
        with open_file(container_format) as self._container:
            try:
                with ThreadPoolExecutor(1, "foveate-encoder") as self._executor:
                    try:
                        yield
                        self._next_frame_event.set()
                        self._wait_for_encoder(0)
                    except BaseException:
                        self._cancel_event.set()
                        self._next_frame_event.set()
                        raise
                self._finish_streams()
            finally:
                with suppress(av.FFmpegError):
                    self._container.close()
                if self._audio_encoder:
                    self._audio_encoder.close()
                # Dropping these references frees the encoders' buffers.
                self._stream = None
                self._audio_encoder = None
                del self._container

    @contextmanager
    def _open_atomic_file(self, container_format: str) -> Iterator[OutputContainer]:
        """Write to a temporary file, which replaces `path` on success."""
        # With the index first, a browser starts playing before the download is complete.
        options = {} if container_format == "matroska" else {"movflags": "+faststart"}
        with atomic_write(self.path) as temporary_path:
            yield av.open(
                f"file:{temporary_path}", "w", container_format, container_options=options
            )
        self.is_saved = True

    @contextmanager
    def _open_fragmented_file(self, container_format: str) -> Iterator[OutputContainer]:
        """Write a file that is playable after each fragment, and is retained on failure."""
        file = DurableAppendFile(self.path)
        buffer = FragmentBuffer(file)
        self._fragment_buffer = buffer
        options = MATROSKA_OPTIONS if container_format == "matroska" else MP4_OPTIONS
        try:
            with closing(file):
                try:
                    yield av.open(buffer, "w", container_format, container_options=dict(options))
                except BaseException:
                    with suppress(OutputError):
                        buffer.commit_fragments()
                    raise
                buffer.commit_fragments()
            file.commit_rename()
        finally:
            if file.has_data:
                self.path = file.path
                self.is_saved = True

    def _finish_streams(self) -> None:
        """Flush the encoders and write the container's trailer."""
        if self._stream is None:
            raise OutputError(f"Cannot write {self.path}: there are no frames")
        with self._wrap_encoder_errors():
            self._mux_frame(self._stream, None)
            if self._audio_encoder:
                end_time = self._last_pts / _TICKS_PER_SECOND + 1 / self._rate
                self._audio_encoder.finish_stream(end_time)
            self._container.close()

    def _wait_for_encoder(self, max_pending_count: int) -> None:
        """Wait until at most `max_pending_count` frames are pending. Raise any encoder error."""
        while len(self._pending_frames) > max_pending_count:
            self._pending_frames.popleft().result()

    @contextmanager
    def _wrap_encoder_errors(self) -> Iterator[None]:
        try:
            yield
        except av.FFmpegError as error:
            raise OutputError(f"Cannot write {self.path}: {error.strerror}") from error

    def _encode_and_flush_if_idle(
        self, image: Image, pts: int, next_frame_event: threading.Event
    ) -> None:
        """Encode `image`. In a live recording, encode it again if no frame follows in time.

        FFmpeg ends a fragment only at a later frame, so the last frame of a stalled source would
        not reach the disk otherwise.
        """
        self._encode_image(image, pts)
        if self._fragment_buffer and not next_frame_event.wait(_IDLE_TIMEOUT_SECONDS):
            delay_ticks = round(2 * FRAGMENT_SECONDS * _TICKS_PER_SECOND)
            self._encode_image(image, self._last_pts + delay_ticks)

    def _encode_image(self, image: Image, pts: int) -> None:
        """Encode `image` at `pts` ticks, preceded by the audio up to that time."""
        pts = max(pts, self._last_pts + _MIN_PTS_STEP_TICKS)
        self._last_pts = pts
        with self._wrap_encoder_errors():
            if self._stream is None:
                self._stream = self._add_video_stream(image)
                if self._audio_track:
                    self._audio_encoder = AudioEncoder(
                        self._audio_track, self._container, self._start_time, self._cancel_event
                    )
            if self._audio_encoder:
                self._audio_encoder.write_until(pts / _TICKS_PER_SECOND)
            codec = self._stream.cctx
            image = _pad_to_size(image, codec.width, codec.height)
            # OpenCV converts three times as fast as swscale, and always with the BT.601 matrix.
            planes = cast(Image, cv2.cvtColor(image, cv2.COLOR_BGR2YUV_I420))
            frame = av.VideoFrame.from_numpy_buffer(planes, "yuv420p")
            frame.pts = pts
            frame.time_base = _TIME_BASE
            self._mux_frame(self._stream, frame)

    def _mux_frame(self, stream: av.VideoStream, frame: av.VideoFrame | None) -> None:
        """Encode `frame` and write the resulting packets. None flushes the encoder."""
        for packet in stream.encode(frame):
            # The muxer retains only the last packet's duration.
            packet.duration = round(_TICKS_PER_SECOND / self._rate)
            self._container.mux(packet)
            # A header without a frame is not playable, so it is committed with the first fragment.
            if (
                self._fragment_buffer
                and packet.pts
                and packet.pts * packet.time_base > FRAGMENT_SECONDS
            ):
                self._fragment_buffer.commit_fragments()

    def _add_video_stream(self, first_image: Image) -> av.VideoStream:
        # The encoder uses the rate only as a hint; the frames have timestamps.
        rate = Fraction(min(max(self._rate, _MIN_NOMINAL_RATE), _MAX_NOMINAL_RATE))
        stream = self._container.add_stream(
            "libx264", rate.limit_denominator(_MAX_RATE_DENOMINATOR), dict(self.ENCODER_OPTIONS)
        )
        stream.time_base = _TIME_BASE
        height, width = first_image.shape[:2]
        codec = stream.cctx
        # 4:2:0 subsampling requires even dimensions.
        codec.width = width + width % 2
        codec.height = height + height % 2
        codec.pix_fmt = "yuv420p"
        codec.time_base = _TIME_BASE
        codec.colorspace = _BT601_MATRIX_TAG
        codec.color_range = ColorRange.MPEG
        codec.color_primaries = ColorPrimaries.BT709
        codec.color_trc = ColorTrc.BT709
        codec.thread_type = "SLICE"
        codec.thread_count = min(get_cpu_count(), _MAX_ENCODER_THREADS)
        return stream


def _validate_image(image: object) -> None:
    """Raise `ImageError` unless `image` is a non-empty uint8 BGR or BGRA array."""
    if not isinstance(image, np.ndarray):
        description = f"a {type(image).__name__}"
    elif image.shape[2:] not in ((3,), (4,)) or image.dtype != np.uint8 or not image.size:
        description = f"{image.dtype} of shape {image.shape}"
    else:
        return
    raise ImageError(
        f"image must be a non-empty uint8 array of shape (height, width, 3), not {description}"
    )


def _pad_to_size(image: Image, width: int, height: int) -> Image:
    """Return `image` at `width` x `height` pixels.

    A single missing row or column is replicated. Any other image is scaled and letterboxed.
    """
    padding_x = width - image.shape[1]
    padding_y = height - image.shape[0]
    if padding_x == padding_y == 0:
        return image
    if 0 <= padding_x <= 1 and 0 <= padding_y <= 1:
        border_type = cv2.BORDER_REPLICATE
    else:
        border_type = cv2.BORDER_CONSTANT
        image = resize_image(image, fit_size((image.shape[1], image.shape[0]), (width, height)))
        padding_x = width - image.shape[1]
        padding_y = height - image.shape[0]
    top = padding_y // 2
    left = padding_x // 2
    padded = cv2.copyMakeBorder(image, top, padding_y - top, left, padding_x - left, border_type)
    return cast(Image, padded)
