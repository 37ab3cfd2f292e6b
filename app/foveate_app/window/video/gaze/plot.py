"""A bar plot of each frame's normalized scanpath saliency (NSS), on the timeline's time axis."""

from typing import override

import numpy as np
from numpy.typing import NDArray
from PyQt5.QtCore import QLineF, QPointF, QRectF, Qt
from PyQt5.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QPixmap, QResizeEvent
from PyQt5.QtWidgets import QWidget

from foveate_app.player.background.throttle import Throttle
from foveate_app.player.gaze.nss_series import NssSeries
from foveate_app.player.gaze.table_state import GazeTableState
from foveate_app.player.playback.controller import PlaybackController
from foveate_app.player.rendering.display import DisplayController
from foveate_app.window.widgets import theme
from foveate_app.window.widgets.images import create_transparent_pixmap
from foveate_app.window.widgets.text import format_tooltip
from foveate_app.window.widgets.time_axis import (
    AXIS_LEFT_PIXELS,
    GUTTER_PIXELS,
    INSET_PIXELS,
    PLAYHEAD_INTERVAL_MS,
)

# A click seeks to the frame with the lowest NSS within this horizontal distance.
_CLICK_RADIUS_PIXELS = 4
_HEIGHT_LINES = 3
_VERTICAL_PADDING_PIXELS = 2
_LABEL_INDENT_PIXELS = 8
# The vertical axis covers at least this range of NSS values.
_MIN_AXIS_RANGE = (-0.5, 1.0)


class NssPlot(QWidget):
    """Is visible while a video has fixations. A click pauses at the nearby minimum."""

    def __init__(
        self,
        playback: PlaybackController,
        display: DisplayController,
        gaze_state: GazeTableState,
        nss_series: NssSeries,
    ) -> None:
        """Create the plot, initially hidden.

        Args:
            playback: Provides the time axis and the position, and seeks on a click.
            display: Reports new frames, which move the position line.
            gaze_state: Says whether the source has fixations.
            nss_series: The values to plot.
        """
        super().__init__()
        self._playback = playback
        self._display = display
        self._gaze_state = gaze_state
        self._nss_series = nss_series
        # The plot without the position line, or None if it must be rendered again.
        self._pixmap: QPixmap | None = None
        self.setFixedHeight(_HEIGHT_LINES * self.fontMetrics().height())
        self.setToolTip(
            format_tooltip(
                "The NSS of each frame: the model's saliency where the viewers look, in standard "
                "deviations. Red is worse than chance. Click a dip to see it."
            )
        )
        nss_series.changed.connect(self._handle_series_changed)
        repaint_throttle = Throttle(self, PLAYHEAD_INTERVAL_MS, self.update)
        display.rendered_frame_changed.connect(repaint_throttle.schedule_call)
        self.hide()

    def frame_indices_to_x(self, frame_indices: NDArray[np.intp]) -> NDArray[np.float64]:
        """Return the x coordinate in this widget at which each of `frame_indices` starts."""
        if playhead := self._playback.playhead:
            time_fractions = playhead.frame_times[frame_indices] / playhead.duration
        else:
            time_fractions = np.zeros(len(frame_indices))
        axis_width = self.width() - AXIS_LEFT_PIXELS - INSET_PIXELS
        return np.asarray(AXIS_LEFT_PIXELS + time_fractions * axis_width)

    @override
    def resizeEvent(self, event: QResizeEvent) -> None:
        self._pixmap = None

    @override
    def paintEvent(self, event: QPaintEvent) -> None:
        if self._pixmap is None:
            self._pixmap = self._render_pixmap()
        with QPainter(self) as painter:
            painter.drawPixmap(0, 0, self._pixmap)
            if rendered_frame := self._display.rendered_frame:
                painter.drawText(
                    self.rect(), Qt.AlignmentFlag.AlignRight, rendered_frame.describe_side()
                )
            if playhead := self._playback.playhead:
                x = float(self.frame_indices_to_x(np.array([playhead.position]))[0])
                painter.setPen(QColor(theme.TEXT_COLOUR))
                painter.drawLine(QLineF(x, 0, x, self.height()))

    @override
    def mousePressEvent(self, event: QMouseEvent) -> None:
        frame_indices = self._nss_series.frame_indices
        scores = self._nss_series.scores
        if len(frame_indices) == 0:
            return
        distances = np.abs(self.frame_indices_to_x(frame_indices) - event.x())
        is_candidate = (distances <= _CLICK_RADIUS_PIXELS) & ~np.isnan(scores)
        if is_candidate.any():
            selected_index = np.where(is_candidate, scores, np.inf).argmin()
        else:
            selected_index = distances.argmin()
        self._playback.pause_at_frame(int(frame_indices[selected_index]))

    def _handle_series_changed(self) -> None:
        self._pixmap = None
        has_fixations = self._gaze_state.source_fixations is not None
        self.setVisible(has_fixations and self._playback.playhead is not None)
        self.update()

    def _render_pixmap(self) -> QPixmap:
        scores = self._nss_series.scores
        min_score = float(np.nanmin(scores, initial=_MIN_AXIS_RANGE[0]))
        max_score = float(np.nanmax(scores, initial=_MIN_AXIS_RANGE[1]))
        height = self.height()
        pixels_per_unit = (height - 2 * _VERTICAL_PADDING_PIXELS) / (max_score - min_score)
        zero_y = _VERTICAL_PADDING_PIXELS + max_score * pixels_per_unit
        axis_right = self.width() - INSET_PIXELS
        bar_lefts = self.frame_indices_to_x(self._nss_series.frame_indices)
        bar_edges = np.append(bar_lefts, axis_right).round().tolist()

        pixmap = create_transparent_pixmap(self.size(), self.devicePixelRatioF())
        with QPainter(pixmap) as painter:
            plot_rect = QRectF(QPointF(AXIS_LEFT_PIXELS, 0), QPointF(axis_right, height))
            painter.fillRect(plot_rect, QColor(theme.BACKGROUND_COLOUR))
            for left, right, score in zip(bar_edges, bar_edges[1:], scores.tolist(), strict=False):
                if np.isnan(score):
                    continue
                bar_rect = QRectF(left, zero_y, max(right - left, 1), -score * pixels_per_unit)
                colour = theme.ALERT_COLOUR if score < 0 else theme.ACCENT_COLOUR
                painter.fillRect(bar_rect.normalized(), QColor(colour))
            painter.setPen(QColor(theme.MUTED_COLOUR))
            painter.drawLine(QLineF(AXIS_LEFT_PIXELS, zero_y, axis_right, zero_y))

            range_text = f"NSS to {max_score:.1f}" if len(scores) else "…"
            label_width = GUTTER_PIXELS - _LABEL_INDENT_PIXELS
            label_rect = QRectF(_LABEL_INDENT_PIXELS, 0, label_width, height)
            painter.setFont(self.font())
            painter.drawText(label_rect, Qt.AlignmentFlag.AlignVCenter, f"Agreement\n{range_text}")
        return pixmap
