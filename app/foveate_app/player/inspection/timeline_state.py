"""The visible time span of the timeline, and seeking to its events."""

from typing import Literal

import numpy as np
from PyQt5.QtCore import QObject, pyqtSignal

from foveate.frame import TIME_TOLERANCE_SECONDS
from foveate_app.player.analysis.source_analysis import LIVE_SPAN_SECONDS
from foveate_app.player.inspection.analysis_controller import AnalysisController
from foveate_app.player.notifier import Notifier
from foveate_app.player.playback.controller import PlaybackController
from foveate_app.player.rendering.display import DisplayController

type EventType = Literal["peak", "cut", "appearance"]

# The factor on the zoom for one key press or wheel notch.
TIMELINE_ZOOM_RATIO = 1.5
MIN_VISIBLE_SECONDS = 0.5
# A peak is the maximum within this fraction of the visible span on either side, and within this
# time at least. Zooming in thus reveals smaller peaks.
_PEAK_SEPARATION_FRACTION = 0.01
_MIN_PEAK_SEPARATION_SECONDS = 0.5
# When the displayed frame leaves the visible span, it reappears at this fraction of the span.
_PAGING_FRACTION = 0.1
_EVENT_TITLES = {"peak": "peak of saliency", "cut": "cut", "appearance": "appearance of the target"}


class TimelineState(QObject):
    """Zooms and scrolls the time axis, which follows the displayed frame. Times are in seconds.

    Signals:
        changed: The visible span was zoomed or scrolled.
    """

    changed = pyqtSignal()

    def __init__(
        self,
        display: DisplayController,
        playback: PlaybackController,
        analyser: AnalysisController,
        notifier: Notifier,
    ) -> None:
        """Start with the whole source visible.

        Args:
            display: Provides the displayed frame.
            playback: Provides the duration, and seeks.
            analyser: Provides the events.
            notifier: Reports that there is no further event.
        """
        super().__init__()
        self._display = display
        self._playback = playback
        self._analyser = analyser
        self._notifier = notifier
        # The visible span as an offset from the start of `full_span`, and a duration if zoomed.
        self._offset = 0.0
        self._zoomed_duration: float | None = None
        self._previous_time = 0.0
        display.frame_cleared.connect(self.reset_zoom)
        display.rendered_frame_changed.connect(self._handle_displayed_frame)

    @property
    def full_span(self) -> tuple[float, float]:
        """The start and end of a file, or of the last `LIVE_SPAN_SECONDS` of a live source."""
        if playhead := self._playback.playhead:
            return 0.0, playhead.duration
        analysis = self._analyser.analysis
        end_time = max(analysis.series.get_latest_time() if analysis else 0, LIVE_SPAN_SECONDS)
        return end_time - LIVE_SPAN_SECONDS, end_time

    @property
    def visible_span(self) -> tuple[float, float]:
        """The start and end of the plots' time axis."""
        start_time, end_time = self.full_span
        if self._zoomed_duration is None:
            return start_time, end_time
        return start_time + self._offset, start_time + self._offset + self._zoomed_duration

    @property
    def is_zoomed(self) -> bool:
        """Whether `visible_span` is shorter than `full_span`."""
        return self._zoomed_duration is not None

    @property
    def displayed_time(self) -> float:
        """The time of the displayed frame, or 0 if there is none."""
        rendered_frame = self._display.rendered_frame
        return rendered_frame.frame.time if rendered_frame else 0.0

    def show_span(self, start_time: float, duration: float) -> None:
        """Show `duration` from `start_time`, both limited to `full_span`."""
        full_start, full_end = self.full_span
        duration = max(duration, MIN_VISIBLE_SECONDS)
        max_offset = full_end - full_start - duration
        self._zoomed_duration = duration if max_offset > TIME_TOLERANCE_SECONDS else None
        self._offset = max(min(start_time - full_start, max_offset), 0.0)
        self.changed.emit()

    def zoom_by(self, ratio: float, fixed_time: float | None = None) -> None:
        """Magnify by `ratio` around `fixed_time`, which defaults to the displayed frame's time."""
        start_time, end_time = self.visible_span
        if fixed_time is None:
            fixed_time = min(max(self.displayed_time, start_time), end_time)
        duration = max((end_time - start_time) / ratio, MIN_VISIBLE_SECONDS)
        fixed_fraction = (fixed_time - start_time) / (end_time - start_time)
        self.show_span(fixed_time - fixed_fraction * duration, duration)

    def scroll_by(self, span_fraction: float) -> None:
        """Move the visible span by `span_fraction` of its duration, backwards if negative."""
        start_time, end_time = self.visible_span
        duration = end_time - start_time
        self.show_span(start_time + span_fraction * duration, duration)

    def reset_zoom(self) -> None:
        """Show `full_span`."""
        self._zoomed_duration = None
        self.changed.emit()

    def seek_event(self, event_type: EventType, direction: Literal[-1, 1]) -> None:
        """Pause at the next event of `event_type`, or with a `direction` of -1 the previous one."""
        analysis = self._analyser.analysis
        if analysis is None:
            return
        if event_type == "peak":
            start_time, end_time = self.visible_span
            separation = _PEAK_SEPARATION_FRACTION * (end_time - start_time)
            times = analysis.series.find_peaks(max(separation, _MIN_PEAK_SEPARATION_SECONDS))
        elif event_type == "cut":
            times = analysis.series.find_cuts()
        else:
            times = analysis.series.find_appearances()
        distances = direction * (times - self._playback.position_time)
        is_candidate = distances > TIME_TOLERANCE_SECONDS
        is_candidate &= times >= self._playback.seekable_span[0]
        if is_candidate.any():
            nearest_index = np.where(is_candidate, distances, np.inf).argmin()
            self._playback.pause_at_time(float(times[nearest_index]))
            return
        adjective = "later" if direction > 0 else "earlier"
        scope = "" if analysis.is_complete else " in the frames analysed so far"
        self._notifier.status_message.emit(f"No {adjective} {_EVENT_TITLES[event_type]}{scope}")

    def _handle_displayed_frame(self) -> None:
        """Scroll to a new frame that is outside the visible span."""
        time = self.displayed_time
        if time == self._previous_time or not self.is_zoomed:
            return
        self._previous_time = time
        start_time, end_time = self.visible_span
        if not start_time <= time <= end_time:
            duration = end_time - start_time
            self.show_span(time - _PAGING_FRACTION * duration, duration)
