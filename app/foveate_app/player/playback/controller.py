"""Play, pause, seek, speed and loop commands for the current source."""

import time
from collections.abc import Callable

from PyQt5.QtCore import QObject, pyqtSignal

from foveate_app.player.playback.frame_reader import FileFrameReader, LiveFrameReader
from foveate_app.player.playback.playhead import Playhead
from foveate_app.player.playback.source_manager import SourceManager

# Multiples of real time, in increasing order.
PLAYBACK_SPEEDS = (0.125, 0.25, 0.5, 1.0, 1.5, 2.0, 4.0)
SKIP_SECONDS = 5


class PlaybackController(QObject):
    """Controls playback. A command that the current source does not support has no effect.

    Attributes:
        may_rewind: Whether a seek may pause a live source. It must not during a recording.

    Signals:
        changed: The source, playing state, speed or loop changed. `seek_frame` does not emit it.
    """

    changed = pyqtSignal()

    def __init__(self, sources: SourceManager) -> None:
        """Control whichever source is current in `sources`."""
        super().__init__()
        self._sources = sources
        self.may_rewind = True
        self._is_autoplay_pending = False
        sources.changed.connect(self.changed)

    @property
    def playhead(self) -> Playhead | None:
        """The playhead, for reading only. None for a live source, a still image or no source."""
        reader = self._sources.frame_reader
        if isinstance(reader, FileFrameReader) and not reader.source.still:
            return reader.playhead
        return None

    @property
    def is_live(self) -> bool:
        """Whether the current source is a camera or a stream."""
        return self._sources.is_live

    @property
    def can_seek(self) -> bool:
        """Whether the source has a timeline, or is live and may be rewound."""
        return self.playhead is not None or (self.is_live and self.may_rewind)

    @property
    def seekable_span(self) -> tuple[float, float]:
        """The start and end in seconds of a file, or of a live source's rewind buffer."""
        reader = self._sources.frame_reader
        if isinstance(reader, LiveFrameReader) and (entries := reader.rewind_buffer.list_frames()):
            return entries[0].frame.time, entries[-1].frame.time
        return 0.0, self.playhead.duration if self.playhead else 0.0

    @property
    def position_time(self) -> float:
        """The time in seconds of the displayed frame, once any pending seek has completed."""
        reader = self._sources.frame_reader
        if isinstance(reader, LiveFrameReader):
            return reader.position_time
        return self.playhead.get_frame_time(self.playhead.position) if self.playhead else 0.0

    @property
    def loop_range(self) -> tuple[int, int] | None:
        """The first and last frame index of the loop, or None if it is the whole source."""
        playhead = self.playhead
        return playhead.loop_range if playhead and playhead.has_loop_range else None

    @property
    def is_playing(self) -> bool:
        """Whether the source is playing, or will start once its first frame is displayed."""
        reader = self._sources.frame_reader
        return reader is not None and (reader.is_playing or self._is_autoplay_pending)

    def schedule_autoplay(self) -> None:
        """Make a newly opened video start once its first frame is displayed.

        It must not start earlier, because the model may still be compiling.
        """
        self._is_autoplay_pending = self.playhead is not None

    def start_pending_autoplay(self) -> None:
        """Start the playback that `schedule_autoplay` deferred, unless the user paused since."""
        self.set_playing(self.is_playing)

    def set_playing(self, is_playing: bool) -> None:
        """Play if `is_playing` is true, and otherwise pause."""
        self._is_autoplay_pending = False
        if reader := self._sources.frame_reader:
            reader.set_playing(is_playing)
        self.changed.emit()

    def update_playhead(self, update: Callable[[Playhead], object]) -> None:
        """Call `update` on the playhead while holding the reader's lock."""
        reader = self._sources.frame_reader
        if isinstance(reader, FileFrameReader):
            with reader.edit_playhead() as playhead:
                update(playhead)
            self.changed.emit()

    def get_frame_index(self, seconds: float) -> int | None:
        """Return the index of the frame at `seconds`, or None if there is no playhead."""
        reader = self._sources.frame_reader
        if reader is None or self.playhead is None:
            return None
        return reader.source.index_at(seconds)

    def seek_frame(self, frame_index: int) -> None:
        """Seek to `frame_index`, clamped to the source."""
        # Scrubbing seeks at a high rate, and no receiver of `changed` depends on the position.
        reader = self._sources.frame_reader
        if isinstance(reader, FileFrameReader):
            with reader.edit_playhead() as playhead:
                playhead.seek(frame_index)

    def seek_time(self, seconds: float) -> None:
        """Seek to the frame that is displayed `seconds` after the start. A live source pauses."""
        frame_index = self.get_frame_index(seconds)
        if frame_index is not None:
            self.seek_frame(frame_index)
        self._rewind_live_source(seconds)

    def skip_seconds(self, seconds: float) -> None:
        """Seek by `seconds`, backwards if negative, and by at least one frame."""
        reader = self._sources.frame_reader
        playhead = self.playhead
        if reader is None or playhead is None:
            self._rewind_live_source(self.position_time + seconds)
            return
        current_index = playhead.position
        target_index = reader.source.index_at(playhead.get_frame_time(current_index) + seconds)
        if seconds > 0:
            self.seek_frame(max(target_index, current_index + 1))
        else:
            self.seek_frame(min(target_index, current_index - 1))

    def pause_at_frame(self, frame_index: int) -> None:
        """Pause, and seek to `frame_index`."""
        self.set_playing(False)
        self.seek_frame(frame_index)

    def pause_at_time(self, seconds: float) -> None:
        """Pause, and seek to the frame that is displayed `seconds` after the start."""
        self.set_playing(False)
        self.seek_time(seconds)

    def step_frames(self, frame_count: int) -> None:
        """Pause, and seek by `frame_count` frames, backwards if negative."""
        self.set_playing(False)
        self.update_playhead(lambda playhead: playhead.seek(playhead.position + frame_count))
        self._rewind_live_source(self.position_time, frame_count)

    def set_speed(self, speed: float) -> None:
        """Play at `speed` times real time. It must be one of `PLAYBACK_SPEEDS`."""
        self.update_playhead(lambda playhead: playhead.set_speed(speed, time.perf_counter()))

    def change_speed(self, step_count: int) -> None:
        """Move `step_count` entries along `PLAYBACK_SPEEDS`, stopping at either end."""
        if playhead := self.playhead:
            speed_index = PLAYBACK_SPEEDS.index(playhead.speed) + step_count
            self.set_speed(PLAYBACK_SPEEDS[min(max(speed_index, 0), len(PLAYBACK_SPEEDS) - 1)])

    def set_loop_range(self, start_index: int, end_index: int) -> None:
        """Repeat the frames from `start_index` to `end_index` inclusive, given in either order."""
        self.update_playhead(lambda playhead: playhead.set_loop_range(start_index, end_index))

    def _rewind_live_source(self, seconds: float, frame_offset: int = 0) -> None:
        reader = self._sources.frame_reader
        if isinstance(reader, LiveFrameReader) and self.may_rewind:
            reader.rewind_to(seconds, frame_offset)
            self.changed.emit()
