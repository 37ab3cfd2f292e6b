"""`Source`, the common interface of videos, images, image sequences, cameras and streams."""

import logging
import os
from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import NDArray

from foveate.errors import SourceError
from foveate.frame import HISTORY_SECONDS, MAX_HISTORY_FRAMES, TIME_TOLERANCE_SECONDS, Frame
from foveate.imaging.display import DisplayTransform

if TYPE_CHECKING:  # The video package imports this module.
    from foveate.media.video.audio import AudioTrack

logger = logging.getLogger("foveate.media")


class Source(ABC):
    """An ordered sequence of frames. Iterate over it inside a `with` block.

    Only one thread may read at a time. Any thread may call `close`.

    Attributes:
        name: A display name, without the components of a URL that can contain a secret.
        size: The (width, height) of the first upright frame in pixels.
        rate: The mean frame rate in frames per second, or None if it is unknown.
        times: The time of each frame in seconds from the first one; None for a live source.
        paths: The files that the source reads.
        sound: The audio track of a video file, to pass to `VideoWriter`; None if there is none.
        problem: A message that says where the source is damaged, or None. Some damage is
            detected only when it is read.
        levels: The stored values that map to black and white, if high-bit-depth data is scaled
            by its measured range; otherwise None.
        status: A message that says why a live source currently gives no frames, or None.
        closed: Whether `close` has been called.
        on_close: Called by `close`, to release resources such as a downloaded file.
    """

    name: str
    size: tuple[int, int]
    rate: float | None = None
    times: NDArray[np.float64] | None = None
    paths: tuple[Path, ...] = ()
    sound: AudioTrack | None = None
    problem: str | None = None
    levels: tuple[float, float] | None = None
    status: str | None = None
    closed = False
    on_close: Callable[[], object] | None = None
    # The process that opened the source. A subclass sets it if it holds threads or open files.
    _process_id: int | None = None

    @property
    def seekable(self) -> bool:
        """Whether `frame_at` and `index_at` are supported."""
        return self.times is not None

    @property
    def live(self) -> bool:
        """Whether frames arrive in real time, from a camera or a stream."""
        return self.times is None

    @property
    def still(self) -> bool:
        """Whether the source is a single image."""
        return self.frame_count == 1

    @property
    def frame_count(self) -> int | None:
        """The number of frames; None for a live source."""
        return None if self.times is None else len(self.times)

    @property
    def duration(self) -> float | None:
        """Seconds until the end of the last frame; None for a live source."""
        if self.times is None or self.rate is None:
            return None
        return float(self.times[-1]) + 1 / self.rate

    @abstractmethod
    def frames(self, start: int = 0, stop: int | None = None, every: int = 1) -> Iterator[Frame]:
        """Iterate over every `every`th frame from index `start` up to `stop` (exclusive)."""

    def frame_at(self, index: int) -> Frame:
        """Return frame `index`, exactly as sequential reading gives it.

        Raises:
            IndexError: There is no such frame.
            SourceError: The source is live or closed.
        """
        raise self._make_seek_error()

    def lead_in(self, index: int) -> list[Frame]:
        """Return the frames before `index` that fill the model's frame history, oldest first.

        Pass them to `Attention.restart` or `Attention.look`.
        """
        times = self._require_times()
        first_in_history = bisect_left(times, times[index] - HISTORY_SECONDS)
        # The oldest frame in the history needs its predecessor, to measure motion.
        first = max(first_in_history - 1, index - MAX_HISTORY_FRAMES, 0)
        return [self.frame_at(previous_index) for previous_index in range(first, index)]

    def index_at(self, seconds: float) -> int:
        """Return the index of the frame displayed at time `seconds`, clamped to the source."""
        next_index = int(np.searchsorted(self._require_times(), seconds + TIME_TOLERANCE_SECONDS))
        return max(next_index - 1, 0)

    def get_index_range(
        self, start: float = 0.0, end: float | None = None, every: int = 1
    ) -> range:
        """Return the index of every `every`th frame with `start` <= time < `end`, in seconds."""
        check_frame_step(every)
        bounds = np.array([start, np.inf if end is None else end]) - TIME_TOLERANCE_SECONDS
        first, stop = np.searchsorted(self._require_times(), bounds).tolist()
        return range(first, stop, every)

    def between(
        self, start: float = 0.0, end: float | None = None, every: int = 1
    ) -> Iterator[Frame]:
        """Iterate over every `every`th frame with `start` <= time < `end`, in seconds."""
        indices = self.get_index_range(start, end, every)
        return self.frames(indices.start, indices.stop, indices.step)

    def close(self) -> None:
        """Release the source's resources, and end any iteration over it."""
        self.closed = True
        if self.on_close:
            self.on_close()

    def report_truncation(self) -> None:
        """Report as `problem` that the file ends prematurely, after the frames in `times`."""
        times = self._require_times()
        self._report_problem(
            f"{self.name} breaks off after {len(times)} frames, at {times[-1]:.2f} s"
        )

    def __iter__(self) -> Iterator[Frame]:
        return self.frames()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()

    def _report_problem(self, message: str) -> None:
        """Store `message` as `problem` and log it, unless there is a problem already."""
        if self.problem is None:
            self.problem = message
            logger.warning("%s", message)

    def _report_display_range(self, display_transform: DisplayTransform) -> None:
        """Store the range of `display_transform` as `levels` and log it, the first time only."""
        if display_transform.display_range and not self.levels:
            self.levels = display_transform.display_range
            message = "%s is scaled by its own range: %g is black, and %g is white"
            logger.getChild("levels").warning(message, self.name, *self.levels)

    def _require_times(self) -> NDArray[np.float64]:
        """Return `times`, or raise `SourceError` for a live source."""
        if self.times is None:
            raise self._make_seek_error()
        return self.times

    def _resolve_indices(self, start: int, stop: int | None, every: int) -> range:
        """Validate the arguments of `frames`, and return the indices that they select."""
        self._check_open()
        check_frame_step(every)
        return range(self.frame_count or 0)[start:stop:every]

    def _check_index(self, index: int) -> None:
        self._check_open()
        if not 0 <= index < (self.frame_count or 0):
            raise IndexError(
                f"index={index} is out of range: {self.name} has {self.frame_count} frames"
            )

    @property
    def _is_inherited(self) -> bool:
        """Whether this is a forked process, which lacks the source's threads."""
        return self._process_id is not None and self._process_id != os.getpid()

    def _check_process(self) -> None:
        if self._is_inherited:
            raise SourceError(
                f"{self.name} was opened before this process was forked; open it in this process"
            )

    def _check_open(self) -> None:
        self._check_process()
        if self.closed:
            raise SourceError(f"{self.name} is closed")

    def _make_seek_error(self) -> SourceError:
        return SourceError(f"{self.name} is live, so it cannot seek")


def check_frame_step(every: int) -> None:
    """Raise `SourceError` unless the frame step `every` is positive."""
    if every < 1:
        raise SourceError(f"every must be 1 or more, not {every}")


def advance_lead_in(lead_in: Sequence[Frame], frame: Frame) -> tuple[Frame, ...]:
    """Return the lead-in of the frame after `frame`, given the `lead_in` of `frame`.

    This replaces `Source.lead_in` for a reader that cannot seek backwards.
    """
    recent_frames = [
        previous for previous in lead_in if frame.time - previous.time <= HISTORY_SECONDS
    ]
    return (*recent_frames, frame)[-MAX_HISTORY_FRAMES:]
