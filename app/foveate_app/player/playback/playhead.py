"""Decides which frame of a file is displayed next, and when. It has no thread, lock or clock."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

# If a frame is later than this, decoding cannot keep up, and playback slows down. Skipping would
# only freeze the display, because a video's frames are decoded whether they are displayed or not.
MAX_LAG_SECONDS = 0.5


@dataclass(frozen=True)
class ScheduledFrame:
    """The next frame to deliver.

    Attributes:
        index: The frame's index in the source.
        due_time: The clock time at which to deliver it, in seconds.
        is_discontinuous: Whether it follows a seek or a loop, so that tracking must restart.
    """

    index: int
    due_time: float
    is_discontinuous: bool


class Playhead:
    """The playback state of a seekable source.

    Media time is measured from the start of the source, and clock time by any monotonic clock.
    Both are in seconds.

    Attributes:
        frame_times: The media time at which each frame starts, of shape (frames,).
        duration: The media time at which the last frame ends.
        last_index: The index of the last readable frame.
        loop_range: The first and last frame index to play, inclusive.
        is_repeating: Whether playback wraps around at the end of `loop_range`.
        speed: Seconds of media time per second of clock time.
        may_skip_frames: Whether overdue frames are skipped above normal speed.
        is_playing: Whether frames are scheduled without a seek.
    """

    def __init__(self, frame_times: NDArray[np.float64], duration: float) -> None:
        """Start paused, with a pending seek to frame 0. `frame_times` and `duration` are stored."""
        self.frame_times = frame_times
        self.duration = duration
        self.last_index = len(frame_times) - 1
        self.loop_range = (0, self.last_index)
        self.is_repeating = True
        self.speed = 1.0
        self.may_skip_frames = True
        self.is_playing = False
        self._delivered_index = -1
        # The target of the pending seek. A newer seek replaces an older one.
        self._seek_index: int | None = 0
        # A clock time and the media time that is due then, from which due times are extrapolated.
        self._reference_clock_time = 0.0
        self._reference_media_time = 0.0

    @property
    def position(self) -> int:
        """The index of the displayed frame, once any pending seek has completed."""
        return self._delivered_index if self._seek_index is None else self._seek_index

    @property
    def has_loop_range(self) -> bool:
        """Whether `loop_range` is shorter than the whole source."""
        return self.loop_range != (0, self.last_index)

    @property
    def loop_time_span(self) -> tuple[float, float | None]:
        """The media times at which `loop_range` starts and ends. None is the end of the source."""
        first_index, last_index = self.loop_range
        end_time = self.get_frame_time(last_index + 1) if last_index < self.last_index else None
        return self.get_frame_time(first_index), end_time

    def get_frame_time(self, index: int) -> float:
        """Return the media time of frame `index`, or `duration` for an index past the end."""
        return float(self.frame_times[index]) if index < len(self.frame_times) else self.duration

    def seek(self, index: int) -> None:
        """Make frame `index`, clamped to the source, the next one to be scheduled."""
        self._seek_index = self._clamp_index(index)

    def start_playback(self, clock_time: float) -> None:
        """Play from `clock_time` on. If playback stopped at the end, rewind to the loop's start."""
        loop_start, loop_end = self.loop_range
        if self.position >= loop_end and not self.is_repeating:
            self.seek(loop_start)
        self.is_playing = self.last_index > 0
        self._synchronize_clock(clock_time, self.position)

    def set_speed(self, speed: float, clock_time: float) -> None:
        """Play at `speed` from `clock_time` on."""
        self.speed = speed
        self._synchronize_clock(clock_time, self.position)

    def set_loop_range(self, start_index: int, end_index: int) -> None:
        """Repeat the frames from `start_index` to `end_index` inclusive, given in either order."""
        start_index = self._clamp_index(start_index)
        end_index = self._clamp_index(end_index)
        self.loop_range = (min(start_index, end_index), max(start_index, end_index))
        self.is_repeating = True

    def set_loop_start(self) -> None:
        """Start the loop at `position`. An earlier loop end moves to the last frame."""
        _, loop_end = self.loop_range
        if loop_end < self.position:
            loop_end = self.last_index
        self.set_loop_range(self.position, loop_end)

    def set_loop_end(self) -> None:
        """End the loop at `position`. A later loop start moves to the first frame."""
        loop_start, _ = self.loop_range
        if loop_start > self.position:
            loop_start = 0
        self.set_loop_range(loop_start, self.position)

    def clear_loop_range(self) -> None:
        """Extend the loop to the whole source."""
        self.loop_range = (0, self.last_index)

    def toggle_repeat(self) -> None:
        """Switch between wrapping around and stopping at the end of the loop."""
        self.is_repeating = not self.is_repeating

    def set_last_index(self, last_index: int) -> None:
        """End the source at frame `last_index`, because later frames are unreadable."""
        self.last_index = last_index
        loop_start, loop_end = self.loop_range
        self.loop_range = (min(loop_start, last_index), min(loop_end, last_index))
        if self._seek_index is not None:
            self.seek(self._seek_index)

    def schedule_next_frame(self, clock_time: float) -> ScheduledFrame | None:
        """Return the next frame to deliver as of `clock_time`, or None if playback is idle."""
        next_index = self._delivered_index + 1
        if self._seek_index is not None:
            return ScheduledFrame(
                self._seek_index, clock_time, is_discontinuous=self._seek_index != next_index
            )
        if not self.is_playing:
            return None

        loop_start, loop_end = self.loop_range
        if next_index > loop_end and not self.is_repeating:
            self.is_playing = False
            return None
        if not loop_start <= next_index <= loop_end:
            return ScheduledFrame(loop_start, self._get_due_time(next_index), is_discontinuous=True)

        if clock_time - self._get_due_time(next_index) > MAX_LAG_SECONDS:
            self._synchronize_clock(clock_time, next_index)
        # Above normal speed, overdue frames are skipped, which saves decoding in an image sequence.
        max_step = math.ceil(self.speed) if self.may_skip_frames else 1
        max_index = min(self._delivered_index + max_step, loop_end)
        while next_index < max_index and self._get_due_time(next_index + 1) <= clock_time:
            next_index += 1
        return ScheduledFrame(next_index, self._get_due_time(next_index), is_discontinuous=False)

    def advance_to_frame(self, scheduled_frame: ScheduledFrame, clock_time: float) -> None:
        """Record that `scheduled_frame` was delivered at `clock_time`."""
        self._delivered_index = scheduled_frame.index
        completes_seek = self._seek_index == scheduled_frame.index
        if completes_seek:
            self._seek_index = None
        if completes_seek or scheduled_frame.is_discontinuous:
            self._synchronize_clock(clock_time, self.position)

    def _clamp_index(self, index: int) -> int:
        return min(max(index, 0), self.last_index)

    def _synchronize_clock(self, clock_time: float, index: int) -> None:
        """Make frame `index` due at `clock_time`."""
        self._reference_clock_time = clock_time
        self._reference_media_time = self.get_frame_time(index)

    def _get_due_time(self, index: int) -> float:
        media_time_offset = self.get_frame_time(index) - self._reference_media_time
        return self._reference_clock_time + media_time_offset / self.speed
