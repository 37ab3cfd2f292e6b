"""The panel below the timeline, which plots saliency, cue shares, tracks and events over time."""

from typing import override

import numpy as np
from PyQt5.QtCore import QEvent, QRectF, Qt, pyqtSignal
from PyQt5.QtGui import (
    QColor,
    QHelpEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QResizeEvent,
    QWheelEvent,
)
from PyQt5.QtWidgets import QToolTip

from foveate_app.player.background.throttle import Throttle
from foveate_app.player.inspection.timeline_data import TimelineData
from foveate_app.player.inspection.timeline_state import TIMELINE_ZOOM_RATIO
from foveate_app.player.player import Player
from foveate_app.window.panels.base import Panel
from foveate_app.window.panels.strips import StripChart, StripLayout, render_strip_chart
from foveate_app.window.widgets import theme
from foveate_app.window.widgets.text import format_tooltip_lines
from foveate_app.window.widgets.time_axis import PLAYHEAD_INTERVAL_MS
from foveate_app.window.widgets.wheel import WHEEL_UNITS_PER_NOTCH

_MIN_HEIGHT_PIXELS = 80
# The fraction of the visible span that one wheel notch scrolls.
_SCROLL_FRACTION = 0.1
# A double click on a track shows it with this fraction of its duration on either side.
_TRACK_MARGIN_FRACTION = 0.1
# Darkens the time outside the loop range, or outside a paused live source's buffer; #AARRGGBB.
_DIMMING_COLOUR = "#8020242b"


class PlotsPanel(Panel):
    """Shows the strip chart with a playhead, and seeks, selects and zooms on it.

    Attributes:
        strip_chart: The displayed chart, or None until the first one is rendered.

    Signals:
        track_clicked: The user selected a track by its bar.
    """

    title = "Plots"
    # Short enough for a smooth zoom. New results arrive less often.
    refresh_interval_ms = 30
    track_clicked = pyqtSignal()

    def __init__(self, player: Player) -> None:
        """Plot the analysis of `player`, on the time span of its timeline."""
        super().__init__(player.display, follows_frames=False)
        self.strip_chart: StripChart | None = None
        self._player = player
        # While the middle or right button drags the plots, the x coordinate of the last event.
        self._pan_x = 0
        self.setMinimumHeight(_MIN_HEIGHT_PIXELS)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.PreventContextMenu)
        repaint_throttle = Throttle(self, PLAYHEAD_INTERVAL_MS, self.update)
        for signal in (player.display.rendered_frame_changed, player.playback.changed):
            signal.connect(repaint_throttle.schedule_call)
        for signal in (
            player.analyser.changed,
            player.timeline.changed,
            player.selected_track.changed,
            player.model.changed,
        ):
            signal.connect(self.request_refresh)

    @override
    def refresh_contents(self) -> None:
        """Render the chart in the background, with one bin for each device pixel."""
        player = self._player
        rendered_frame = self.display.rendered_frame
        if rendered_frame is None:
            player.panel_worker.submit_task(lambda: None, self._set_strip_chart)
            return
        size = self.size()
        font = self.font()
        pixel_ratio = self.devicePixelRatioF()
        axis_width = StripLayout.from_size(size, has_target=False).ruler.width()
        edges = np.linspace(*player.timeline.visible_span, round(axis_width * pixel_ratio) + 1)
        history = player.selected_track.history
        marked_frames = player.teaching.list_marked_frames()

        def render_chart() -> StripChart:
            data = TimelineData.from_analysis(
                rendered_frame.analysis, edges, history, marked_frames
            )
            return render_strip_chart(data, size, pixel_ratio, font)

        player.panel_worker.submit_task(render_chart, self._set_strip_chart)

    @override
    def paintEvent(self, event: QPaintEvent) -> None:
        chart = self.strip_chart
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(theme.PANEL_COLOUR))
            if chart is None:
                return
            painter.drawImage(0, 0, chart.image)
            ruler = chart.layout.ruler
            painter.setClipRect(ruler.left(), 0, ruler.width() + 1, self.height())
            start_time, end_time = self._get_active_span()
            for dimmed_start, dimmed_end in (
                (chart.data.span[0], start_time),
                (end_time, chart.data.span[1]),
            ):
                if dimmed_start < dimmed_end:
                    left = chart.time_to_x(dimmed_start)
                    width = chart.time_to_x(dimmed_end) - left
                    rect = QRectF(left, ruler.height(), width, self.height())
                    painter.fillRect(rect, QColor(_DIMMING_COLOUR))
            if not (self._player.playback.is_live and self._player.playback.is_playing):
                x = chart.time_to_x(self._player.timeline.displayed_time)
                painter.fillRect(QRectF(x - 1, ruler.height(), 3, self.height()), QColor("black"))
                painter.fillRect(QRectF(x, 0, 1, self.height()), QColor("white"))

    @override
    def resizeEvent(self, event: QResizeEvent) -> None:
        self.request_refresh()

    @override
    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and self.strip_chart:
            text = self.strip_chart.format_tooltip(event.x(), event.y())
            QToolTip.showText(event.globalPos(), format_tooltip_lines(text), self)
            return True
        return super().event(event)

    @override
    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._pan_x = event.x()
        if event.button() != Qt.MouseButton.LeftButton or self.strip_chart is None:
            return
        track_id = self.strip_chart.find_track(event.x(), event.y())
        if track_id is not None:
            self._player.selected_track.select_track(track_id)
            self.track_clicked.emit()
        self._player.playback.seek_time(self.strip_chart.x_to_time(event.x()))

    @override
    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        chart = self.strip_chart
        if chart is None:
            return
        if event.buttons() & Qt.MouseButton.LeftButton:
            self._player.playback.seek_time(chart.x_to_time(event.x()))
        else:
            self._player.timeline.scroll_by((self._pan_x - event.x()) / chart.layout.ruler.width())
            self._pan_x = event.x()

    @override
    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        """Zoom to the track under `event`, or else to the whole source."""
        history = self._player.selected_track.history
        chart = self.strip_chart
        if history and chart and chart.find_track(event.x(), event.y()) == history.track_id:
            margin = _TRACK_MARGIN_FRACTION * history.duration
            start_time = float(history.times[0]) - margin
            self._player.timeline.show_span(start_time, history.duration + 2 * margin)
        else:
            self._player.timeline.reset_zoom()

    @override
    def wheelEvent(self, event: QWheelEvent) -> None:
        """Zoom around the pointer. With Shift, or with a horizontal wheel, scroll."""
        delta = event.angleDelta()
        timeline = self._player.timeline
        if abs(delta.x()) > abs(delta.y()) or event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            timeline.scroll_by(-_SCROLL_FRACTION * (delta.x() + delta.y()) / WHEEL_UNITS_PER_NOTCH)
        elif self.strip_chart:
            ratio = TIMELINE_ZOOM_RATIO ** (delta.y() / WHEEL_UNITS_PER_NOTCH)
            timeline.zoom_by(ratio, self.strip_chart.x_to_time(event.position().x()))

    def _get_active_span(self) -> tuple[float, float]:
        """Return the span in seconds that is not darkened."""
        playback = self._player.playback
        if playhead := playback.playhead:
            start_time, end_time = playhead.loop_time_span
            return start_time, playhead.duration if end_time is None else end_time
        return (-np.inf, np.inf) if playback.is_playing else playback.seekable_span

    def _set_strip_chart(self, strip_chart: StripChart | None) -> None:
        self.strip_chart = strip_chart
        self.update()
