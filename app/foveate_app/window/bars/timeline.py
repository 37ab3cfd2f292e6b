"""The timeline slider, with its loop range and the span that the plots show."""

import numpy as np
from PyQt5.QtCore import QPointF, QRectF, Qt
from PyQt5.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent
from PyQt5.QtWidgets import QWidget

from foveate_app.player.inspection.timeline_state import TimelineState
from foveate_app.player.playback.controller import PlaybackController
from foveate_app.window.widgets import theme
from foveate_app.window.widgets.time_axis import INSET_PIXELS

_MIN_HEIGHT_PIXELS = 22
_TRACK_THICKNESS_PIXELS = 4
_LOOP_THICKNESS_PIXELS = 16
_HANDLE_RADIUS_PIXELS = 6


def fraction_to_x(widget: QWidget, fraction: float) -> float:
    """Return the x coordinate in `widget` of a `fraction`, from 0 to 1, of the time axis."""
    return INSET_PIXELS + fraction * (widget.width() - 2 * INSET_PIXELS)


class TimelineSlider(QWidget):
    """The position of `playback` in the whole span of `timeline`, however the plots are zoomed.

    A drag seeks; with Shift it sets the loop range.
    """

    def __init__(self, playback: PlaybackController, timeline: TimelineState) -> None:
        super().__init__()
        self._playback = playback
        self._timeline = timeline
        self._loop_start_index: int | None = None
        self.setMinimumHeight(_MIN_HEIGHT_PIXELS)
        self.setToolTip("Drag to scrub. Hold Shift and drag to choose a loop range")
        timeline.changed.connect(self.update)

    def paintEvent(self, event: QPaintEvent) -> None:
        playback = self._playback
        playhead = playback.playhead
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(Qt.PenStyle.NoPen)
            if playhead and playhead.has_loop_range:
                first_index, last_index = playhead.loop_range
                span = playhead.get_frame_time(first_index), playhead.get_frame_time(last_index + 1)
                self._paint_bar(painter, span, _LOOP_THICKNESS_PIXELS, theme.SELECTED_COLOUR)
            full_span = self._timeline.full_span
            self._paint_bar(painter, full_span, _TRACK_THICKNESS_PIXELS, theme.PLOT_COLOUR)
            if not playback.can_seek:
                return
            span = playback.seekable_span[0], playback.position_time
            self._paint_bar(painter, span, _TRACK_THICKNESS_PIXELS, theme.ACCENT_COLOUR)
            painter.setBrush(QColor(theme.TEXT_COLOUR))
            handle_centre = QPointF(self._time_to_x(playback.position_time), self.height() / 2)
            painter.drawEllipse(handle_centre, _HANDLE_RADIUS_PIXELS, _HANDLE_RADIUS_PIXELS)
            if self._timeline.is_zoomed:
                painter.setPen(QColor(theme.TEXT_COLOUR))
                visible_span = self._timeline.visible_span
                self._paint_bar(painter, visible_span, _LOOP_THICKNESS_PIXELS + 2, "transparent")

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._loop_start_index = None
        if event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            self._loop_start_index = self._playback.get_frame_index(self._x_to_time(event.x()))
        self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        time = self._x_to_time(event.x())
        index = self._playback.get_frame_index(time)
        if self._loop_start_index is not None and index is not None:
            self._playback.set_loop_range(self._loop_start_index, index)
        self._playback.seek_time(time)
        self.update()

    def _paint_bar(
        self, painter: QPainter, span: tuple[float, float], thickness: float, colour: str
    ) -> None:
        left, right = map(self._time_to_x, span)
        painter.setBrush(QColor(colour))
        top = (self.height() - thickness) / 2
        painter.drawRoundedRect(QRectF(left, top, max(right - left, 2), thickness), 2, 2)

    def _x_to_time(self, x: int) -> float:
        axis_limits = (fraction_to_x(self, 0), fraction_to_x(self, 1))
        return float(np.interp(x, axis_limits, self._timeline.full_span))

    def _time_to_x(self, time: float) -> float:
        return fraction_to_x(self, float(np.interp(time, self._timeline.full_span, (0, 1))))
