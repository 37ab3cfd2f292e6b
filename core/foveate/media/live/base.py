"""The base class of cameras and streams: a capture thread, stall detection and reconnection."""

import atexit
import math
import os
import threading
import time
from abc import abstractmethod
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from itertools import islice, takewhile

from foveate.errors import ServerUnavailableError, SourceError
from foveate.frame import Frame
from foveate.media.source import Source, check_frame_step, logger
from foveate.media.threads import LatestValue

#: A source counts as stalled when no frame has arrived for this long.
STALL_TIMEOUT_SECONDS = 2.0
#: Delay before each attempt to reconnect.
RETRY_INTERVAL_SECONDS = 0.5

# For a slow source, the stall timeout is at least this many frame intervals.
_STALL_TIMEOUT_FRAMES = 3
# How often a waiting reader checks for a stall within one stall timeout.
_STALL_CHECK_COUNT = 4
# How long `close` waits for the capture thread. A blocked read cannot be interrupted, so the thread
# may end only when that read times out.
_CLOSE_TIMEOUT_SECONDS = 0.3
# The frame rate is measured over this many frames.
_RATE_WINDOW_FRAMES = 30


class LiveSource(Source):
    """A source whose capture thread keeps only the newest frame. `name` is its display name.

    A slow reader skips frames, which shows as gaps in their indices, and never lags.

    The constructor waits for the first frame. After that, a lost connection sets `status` and is
    retried until `close`. A subclass implements `_capture_frames`, and calls this constructor
    last, because it starts the capture thread.

    Attributes:
        on_status: Called with each new `status`, on the capture thread or the reader's thread.
    """

    on_status: Callable[[str | None], None] | None = None
    # Time limit for the first frame, which on a stream may be a keyframe interval away.
    _connect_timeout_seconds = 20.0
    # How long the interpreter's exit waits for the capture thread.
    _exit_timeout_seconds = 0.0

    def __init__(self, name: str) -> None:
        self.name = name
        self._process_id = os.getpid()
        # This slot is closed when the source is closed or the capture thread ends.
        self._latest_frame = LatestValue[Frame]()
        self._closed_event = threading.Event()
        # These times are in seconds of `time.perf_counter`.
        self._arrival_times: deque[float] = deque(maxlen=_RATE_WINDOW_FRAMES)
        self._start_time = 0.0
        # The value of `status` while frames arrive. A subclass may set it.
        self._warning_status: str | None = None
        self._capture_error: Exception | None = None
        self._thread = threading.Thread(
            target=self._run_capture_loop, name="foveate-capture", daemon=True
        )
        self._reset_connect_deadline()
        # A thread that is inside OpenCV or FFmpeg when Python exits can abort the process.
        atexit.register(self._close_at_exit)
        self._thread.start()
        try:
            self.size = self._wait_for_first_frame().size
        except BaseException:
            self.close()
            raise

    def frames(self, start: int = 0, stop: int | None = None, every: int = 1) -> Iterator[Frame]:
        """Iterate over the received frames with `start` <= index < `stop`.

        `every` is the frame step. It counts the frames that the reader receives, not their indices.
        """
        self._check_open()
        check_frame_step(every)
        frames: Iterator[Frame] = (
            frame for frame in self._read_frames_until(math.inf) if frame.index >= start
        )
        if stop is not None:
            frames = takewhile(lambda frame: frame.index < stop, frames)
        return islice(frames, 0, None, every)

    def between(
        self, start: float = 0.0, end: float | None = None, every: int = 1
    ) -> Iterator[Frame]:
        """Iterate over the received frames with `start` <= time < `end`, in seconds.

        Time 0 is the first captured frame, and `every` is the frame step, as in `frames`.
        The iteration stops at `end` even if no frames arrive.
        """
        self._check_open()
        check_frame_step(every)
        frames = self._read_frames_until(math.inf if end is None else end)
        return islice((frame for frame in frames if frame.time >= start), 0, None, every)

    def close(self) -> None:
        """Stop capturing, and unblock a waiting reader."""
        super().close()
        if self._is_inherited:  # The locks below may have been held during the fork.
            return
        self._closed_event.set()
        self._latest_frame.close()
        self._wait_for_thread(_CLOSE_TIMEOUT_SECONDS)

    @abstractmethod
    def _capture_frames(self) -> Generator[Frame]:
        """Connect and yield frames, on the capture thread.

        Raise `SourceError` if the connection is lost. Return only at the end of the source.
        """

    def _close_at_exit(self) -> None:
        self.close()
        self._wait_for_thread(self._exit_timeout_seconds)

    def _wait_for_thread(self, timeout: float) -> None:
        if threading.current_thread() is not self._thread:
            self._thread.join(timeout)

    def _reset_connect_deadline(self) -> None:
        """Restart the connect timeout. A subclass calls this when opening has made progress."""
        self._connect_deadline = time.perf_counter() + self._connect_timeout_seconds

    def _wait_for_first_frame(self) -> Frame:
        slot = self._latest_frame
        # The capture thread may extend the deadline during the wait.
        while slot.value is None and not slot.is_closed:
            timeout = self._connect_deadline - time.perf_counter()
            if timeout <= 0:
                break
            slot.wait_for_change(None, timeout)
        if slot.value is None:
            raise self._capture_error or self._make_no_frames_error()
        return slot.value

    def _make_no_frames_error(self) -> SourceError:
        return SourceError(f"{self.name} gives no frames")

    def _read_frames_until(self, end: float) -> Iterator[Frame]:
        """Yield each newest frame once, until the source time `end` in seconds. Report stalls."""
        previous = None
        while (remaining_seconds := self._start_time + end - time.perf_counter()) > 0:
            self._check_process()
            timeout = min(remaining_seconds, STALL_TIMEOUT_SECONDS / _STALL_CHECK_COUNT)
            # Read before the wait, so that a last frame that arrives during it is not lost.
            has_ended = self._latest_frame.is_closed
            frame = self._latest_frame.wait_for_change(previous, timeout)
            if self.closed or frame is None or frame.time >= end:
                return
            if frame is not previous:
                previous = frame
                yield frame
                continue
            # No new frame arrived: the capture has failed, ended, or may have stalled.
            if self._capture_error:
                raise self._capture_error
            if has_ended:
                return
            self._report_stall(frame)

    def _report_stall(self, latest_frame: Frame) -> None:
        """Set `status` if `latest_frame` is too old, unless it already reports a failure."""
        is_failure_reported = self.status != self._warning_status
        if not is_failure_reported and self._is_stalled(latest_frame):
            self._set_status(f"{self.name} has stalled; waiting")

    def _is_stalled(self, latest_frame: Frame) -> bool:
        timeout = STALL_TIMEOUT_SECONDS
        if self.rate:
            timeout = max(timeout, _STALL_TIMEOUT_FRAMES / self.rate)
        return time.perf_counter() - latest_frame.arrival_time > timeout

    def _run_capture_loop(self) -> None:
        try:
            while not self.closed and (delay := self._capture_one_connection()) is not None:
                self._sleep_unless_closed(delay)
        except Exception as error:
            self._capture_error = error
        atexit.unregister(self._close_at_exit)
        self._latest_frame.close()

    def _capture_one_connection(self) -> float | None:
        """Publish the frames of one connection. If it is lost, return the seconds until a retry."""
        try:
            with closing(self._capture_frames()) as frames:
                for frame in frames:
                    if self.closed:
                        break
                    self._publish_frame(frame)
        except SourceError as error:
            if self._latest_frame.value is None:  # A failure to open is not retried.
                raise
            self._arrival_times.clear()
            self._set_status(f"{error}; retrying")
            if isinstance(error, ServerUnavailableError):
                return min(max(error.retry_delay, RETRY_INTERVAL_SECONDS), threading.TIMEOUT_MAX)
            return RETRY_INTERVAL_SECONDS
        return None

    def _publish_frame(self, frame: Frame) -> None:
        """Set the index and times of `frame`, update `rate`, and make it the latest frame."""
        now = time.perf_counter()
        previous = self._latest_frame.value
        if previous is None:
            self._start_time = now
        frame.index = 0 if previous is None else previous.index + 1
        frame.time = now - self._start_time
        frame.arrival_time = now
        # Devices misreport their frame rate, so it is measured.
        self._arrival_times.append(now)
        window_seconds = now - self._arrival_times[0]
        if window_seconds > 0:
            self.rate = (len(self._arrival_times) - 1) / window_seconds
        self._set_status(self._warning_status)
        self._latest_frame.put(frame)

    def _sleep_unless_closed(self, seconds: float) -> None:
        self._closed_event.wait(seconds)

    def _set_status(self, status: str | None) -> None:
        if status != self.status and not self.closed:
            self.status = status
            logger.warning("%s", status or f"{self.name} has recovered")
            if self.on_status:
                self.on_status(status)
