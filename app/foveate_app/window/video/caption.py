"""A temporary caption over the video, which says what changed and what to look for."""

import time
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PyQt5.QtCore import QRect, QRectF, QSize, Qt, QTimer
from PyQt5.QtGui import QColor, QFont, QFontMetrics, QPainter, QPixmap
from PyQt5.QtWidgets import QWidget

from foveate_app.window.widgets import theme
from foveate_app.window.widgets.images import create_transparent_pixmap

# A caption is displayed for the time to notice it, plus the time to read each character.
_BASE_DURATION_MS = 1500
_DURATION_PER_CHARACTER_MS = 40
# The text's font size is the widget's size divided by these, but at least the minimum.
_HEIGHT_TO_FONT_RATIO = 36
_WIDTH_TO_FONT_RATIO = 54
_MIN_FONT_SIZE_PIXELS = 11
# Multiples of the text's font size.
_TITLE_FONT_SCALE = 1.5
_TOP_PADDING_SCALE = 0.4
# The maximum width of the text as a fraction of the widget's, for each layout that a caption may
# take. A narrow one fits beside a person in the centre.
_TEXT_WIDTH_FRACTIONS = (0.6, 0.27)
_MARGIN_PIXELS = 8
# The number of candidate positions along each axis.
_POSITION_COUNT = 17
# A position's cost is the sum over the markers of the square root of the covered fraction, plus
# this factor times that sum for markers that are enlarged by this fraction of the widget's height.
_PROXIMITY_COST = 0.1
_PROXIMITY_FRACTION = 0.06
# The costs of the largest distance from the bottom centre, and of each narrower layout.
_DISTANCE_COST = 0.04
_LAYOUT_COST = 0.03
# A caption moves only if that saves this cost, and at most this often, so that it can be read.
_MOVE_COST = 0.3
_MIN_MOVE_INTERVAL_SECONDS = 0.8
_BACKGROUND_COLOUR = QColor(17, 19, 23, 225)
_TEXT_FLAGS = int(Qt.AlignmentFlag.AlignHCenter | Qt.TextFlag.TextWordWrap)


class CaptionOverlay:
    """A caption that keeps clear of the overlay's markers.

    It is rendered to pixmaps once, because the video is repainted for every frame.

    Attributes:
        title: The first line, in a large font. It is empty if there is no caption.
        text: The explanation below the title.
        rect: The area of the widget in which the caption was last painted. It is null before that.
    """

    def __init__(self, widget: QWidget) -> None:
        """Display captions over `widget`, whose paint event must call `paint`."""
        self.title = ""
        self.text = ""
        self._widget = widget
        self.rect = QRectF()
        self._pixmaps: list[QPixmap] = []
        self._layout_index = 0
        self._last_move_time = 0.0
        # The size of the widget for which `_pixmaps` were rendered.
        self._widget_size = QSize()
        self._timer = QTimer(widget)
        self._timer.setSingleShot(True)
        self._timer.timeout.connect(self.clear)

    def show_text(self, title: str, text: str = "") -> None:
        """Display `title` and `text` for long enough to read them."""
        self.title = title
        self.text = text
        self.rect = QRectF()
        if title:
            self._timer.start(_BASE_DURATION_MS + _DURATION_PER_CHARACTER_MS * len(title + text))
        self._widget.update()

    def clear(self) -> None:
        """Remove the caption."""
        self.show_text("")

    def paint(self, painter: QPainter, marker_rects: Sequence[QRectF]) -> None:
        """Paint the caption with `painter`, where it covers the least of `marker_rects`."""
        widget_size = self._widget.size()
        if self.rect.isNull() or self._widget_size != widget_size:
            self._pixmaps = [
                self._render_pixmap(widget_size, fraction) for fraction in _TEXT_WIDTH_FRACTIONS
            ]
            self._widget_size = widget_size
            self.rect = QRectF()
        can_move = time.monotonic() - self._last_move_time >= _MIN_MOVE_INTERVAL_SECONDS
        if self.rect.isNull() or can_move:
            self._update_position(marker_rects)
        painter.drawPixmap(self.rect.topLeft(), self._pixmaps[self._layout_index])

    def _update_position(self, marker_rects: Sequence[QRectF]) -> None:
        """Move to the cheapest layout and position, unless the current ones are nearly as cheap."""
        widget_size = np.array([self._widget_size.width(), self._widget_size.height()])
        markers = np.array([rect.getCoords() for rect in marker_rects if not rect.isEmpty()])
        markers = markers.reshape(-1, 4)
        best_cost = np.inf
        if not self.rect.isNull():
            current_box = np.array([self.rect.getCoords()])
            best_cost = _compute_overlap_costs(current_box, markers)[0] - _MOVE_COST
            if best_cost <= 0:
                return

        steps = np.linspace(0, 1, _POSITION_COUNT)
        # Shape (positions, 2): (x, y) as fractions of the free space. (0.5, 1) is bottom centre.
        fractions = np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)
        distance_costs = _DISTANCE_COST * np.hypot(*(fractions - (0.5, 1)).T)
        enlarged_markers = markers + _PROXIMITY_FRACTION * widget_size[1] * np.array([-1, -1, 1, 1])
        for layout_index, pixmap in enumerate(self._pixmaps):
            size = np.array([pixmap.width(), pixmap.height()]) / pixmap.devicePixelRatioF()
            free_size = widget_size - size - 2 * _MARGIN_PIXELS
            corners = np.rint(_MARGIN_PIXELS + fractions * free_size)
            boxes = np.hstack([corners, corners + size])
            costs = _compute_overlap_costs(boxes, markers) + _LAYOUT_COST * layout_index
            costs += _PROXIMITY_COST * _compute_overlap_costs(boxes, enlarged_markers)
            costs += distance_costs
            if costs.min() < best_cost:
                best_cost = costs.min()
                self.rect = QRectF(*corners[costs.argmin()], *size)
                self._layout_index = layout_index
                self._last_move_time = time.monotonic()

    def _render_pixmap(self, widget_size: QSize, max_width_fraction: float) -> QPixmap:
        font_size = min(
            widget_size.height() // _HEIGHT_TO_FONT_RATIO,
            widget_size.width() // _WIDTH_TO_FONT_RATIO,
        )
        font_size = max(font_size, _MIN_FONT_SIZE_PIXELS)
        title_font = QFont(self._widget.font())
        title_font.setPixelSize(round(_TITLE_FONT_SCALE * font_size))
        title_font.setBold(True)
        text_font = QFont(self._widget.font())
        text_font.setPixelSize(font_size)

        max_width = round(max_width_fraction * widget_size.width())
        bounds = QRect(0, 0, max_width, widget_size.height())
        title_rect = QFontMetrics(title_font).boundingRect(bounds, _TEXT_FLAGS, self.title)
        text_rect = QRect()
        if self.text:
            text_rect = QFontMetrics(text_font).boundingRect(bounds, _TEXT_FLAGS, self.text)
        # The padding is one font size on each side, plus a pixel for rounding.
        width = max(title_rect.width(), text_rect.width()) + 2 * (font_size + 1)
        height = title_rect.height() + text_rect.height() + font_size
        background_rect = QRect(0, 0, width, height)
        top_padding = round(_TOP_PADDING_SCALE * font_size)
        content_rect = background_rect.adjusted(font_size, top_padding, -font_size, 0)

        pixmap = create_transparent_pixmap(background_rect.size(), self._widget.devicePixelRatioF())
        with QPainter(pixmap) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(_BACKGROUND_COLOUR)
            painter.drawRoundedRect(QRectF(background_rect), font_size / 2, font_size / 2)
            painter.setFont(title_font)
            painter.setPen(QColor(theme.ACCENT_COLOUR))
            painter.drawText(content_rect, _TEXT_FLAGS, self.title)
            painter.setFont(text_font)
            painter.setPen(QColor("white"))
            content_rect.setTop(content_rect.top() + title_rect.height())
            painter.drawText(content_rect, _TEXT_FLAGS, self.text)
        return pixmap


def _compute_overlap_costs(
    boxes: NDArray[np.float64], markers: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Return for each of `boxes` the summed square roots of the fractions of `markers` under it.

    Both have one row (left, top, right, bottom) for each rectangle.
    """
    starts = np.maximum(boxes[:, None, :2], markers[:, :2])
    stops = np.minimum(boxes[:, None, 2:], markers[:, 2:])
    fractions = (stops - starts).clip(0) / (markers[:, 2:] - markers[:, :2])
    return np.asarray(np.sqrt(fractions.prod(axis=2)).sum(axis=1))
