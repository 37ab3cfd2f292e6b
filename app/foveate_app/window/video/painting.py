"""What the video view paints over the library's overlay. None of it appears in exports.

Positions and lengths are in the view's logical pixels.
"""

from itertools import pairwise

import numpy as np
from PyQt5.QtCore import QLineF, QPointF, QRectF, QSizeF, Qt
from PyQt5.QtGui import QColor, QImage, QPainter, QPen

from foveate import NotThis
from foveate.frame import Image
from foveate_app.player.analysis.track_store import TrackHistory
from foveate_app.player.inference.marks import MarkGeometry
from foveate_app.window.video.viewport import Viewport
from foveate_app.window.widgets import theme
from foveate_app.window.widgets.images import as_qimage
from foveate_app.window.widgets.text import format_timecode

# Translucent near-black, as #AARRGGBB, for label backgrounds and the outlines of markers.
_SHADOW_COLOUR = "#c8111317"
_MESSAGE_FONT_SCALE = 1.4
_MESSAGE_MARGIN_PIXELS = 40
# A title's font size is the pane's width divided by this, but at least the minimum.
_WIDTH_TO_TITLE_FONT_RATIO = 36
_MIN_TITLE_FONT_SIZE_PIXELS = 14
_TITLE_GAP_PIXELS = 4
# Distance from the edge of a pane to a label inside it.
_LABEL_MARGIN_PIXELS = 8
# Total padding around a label's text.
_LABEL_PADDING = QSizeF(14, 6)
_LABEL_CORNER_RADIUS_PIXELS = 3
_MARK_RADIUS_PIXELS = 5
# Half the width of the cross on a negative mark.
_CROSS_EXTENT_PIXELS = 8
_CROSSHAIR_INNER_RADIUS_PIXELS = 5
_CROSSHAIR_OUTER_RADIUS_PIXELS = 15
# A path's points are means over this many frames, since a spot jitters on its object. A long path
# has longer means, which bounds the time to paint it.
_MIN_FRAMES_PER_PATH_POINT = 5
_MAX_PATH_POINTS = 200
_PATH_END_RADIUS_PIXELS = 3.5


def paint_message(painter: QPainter, rect: QRectF, message: str) -> None:
    """Paint `message`, wrapped and centred in `rect`, with `painter`."""
    font = painter.font()
    font.setPointSizeF(font.pointSizeF() * _MESSAGE_FONT_SCALE)
    painter.setFont(font)
    painter.setPen(QColor(theme.MUTED_COLOUR))
    text_rect = rect.adjusted(_MESSAGE_MARGIN_PIXELS, 0, -_MESSAGE_MARGIN_PIXELS, 0)
    flags = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap
    painter.drawText(text_rect, int(flags), message)


def paint_layer(painter: QPainter, top_left: QPointF, pixels: Image) -> None:
    """Blend the premultiplied BGRA `pixels` at `top_left` with `painter`, one per device pixel."""
    image = as_qimage(pixels)
    image.reinterpretAsFormat(QImage.Format.Format_ARGB32_Premultiplied)
    size = QSizeF(image.size()) / painter.device().devicePixelRatioF()
    painter.drawImage(QRectF(top_left, size), image)


def paint_title(painter: QPainter, pane_rect: QRectF, title: str) -> None:
    """Paint the title of a pane.

    Args:
        painter: Paints on the view. Its state is preserved.
        pane_rect: The visible area of the pane.
        title: Is painted above the pane if there is space, and otherwise over it. May be empty.
    """
    painter.save()
    font = painter.font()
    font_size = max(pane_rect.width() / _WIDTH_TO_TITLE_FONT_RATIO, _MIN_TITLE_FONT_SIZE_PIXELS)
    font.setPixelSize(round(font_size))
    painter.setFont(font)
    centre_x = pane_rect.center().x()
    if title:
        title_size = measure_label(painter, title)
        title_top = max(
            pane_rect.top() - title_size.height() - _TITLE_GAP_PIXELS, _TITLE_GAP_PIXELS
        )
        paint_label(painter, QPointF(centre_x - title_size.width() / 2, title_top), title)
    painter.restore()


def paint_recording_indicator(
    painter: QPainter, pane_rect: QRectF, duration_seconds: float
) -> None:
    """Paint "REC" and `duration_seconds` at the top right of `pane_rect` with `painter`."""
    minutes_and_seconds, _, _ = format_timecode(duration_seconds).partition(".")
    text = f"● REC {minutes_and_seconds}"
    label_width = measure_label(painter, text).width()
    offset = QPointF(-_LABEL_MARGIN_PIXELS - label_width, _LABEL_MARGIN_PIXELS)
    paint_label(painter, pane_rect.topRight() + offset, text, theme.ALERT_COLOUR)


def paint_mark(painter: QPainter, viewport: Viewport, mark: MarkGeometry) -> None:
    """Paint `mark` in `viewport` with `painter`: a dot or a box, red and crossed if negative."""
    is_negative = isinstance(mark, NotThis)
    colour = theme.ALERT_COLOUR if is_negative else theme.ACCENT_COLOUR
    # A negative point has None for its width and height.
    x, y, *box_size = (value for value in mark if value is not None)
    centre = viewport.to_screen_point(x, y)
    if box_size:
        width, height = box_size
        # The box's edges are half a pixel from the pixel centres.
        top_left = viewport.to_screen_point(x - 0.5, y - 0.5)
        bottom_right = viewport.to_screen_point(x + width - 0.5, y + height - 0.5)
        rect = QRectF(top_left, bottom_right).normalized()
        paint_rectangle(painter, rect, colour)
        centre = rect.center()
    if is_negative:
        offsets = (QPointF(1, 1) * _CROSS_EXTENT_PIXELS, QPointF(1, -1) * _CROSS_EXTENT_PIXELS)
        diagonals = [QLineF(centre - offset, centre + offset) for offset in offsets]
        _paint_outlined_lines(painter, diagonals, colour)
    elif not box_size:
        painter.setPen(QPen(QColor(_SHADOW_COLOUR), 2))
        painter.setBrush(QColor(colour))
        painter.drawEllipse(centre, _MARK_RADIUS_PIXELS, _MARK_RADIUS_PIXELS)


def paint_negative_example(painter: QPainter, pane_rect: QRectF) -> None:
    """Paint a red border and a label inside `pane_rect` with `painter`."""
    margin = _LABEL_MARGIN_PIXELS
    border_rect = pane_rect.adjusted(margin, margin, -margin, -margin)
    paint_rectangle(painter, border_rect, theme.ALERT_COLOUR)
    text = "Marked: no target"
    size = measure_label(painter, text)
    top_left = border_rect.bottomRight() - QPointF(size.width(), size.height())
    paint_label(painter, top_left, text, theme.ALERT_COLOUR)


def paint_rectangle(painter: QPainter, rect: QRectF, colour: str = theme.ACCENT_COLOUR) -> None:
    """Paint the border of `rect` in `colour` with `painter`."""
    painter.setBrush(Qt.BrushStyle.NoBrush)
    for pen in _create_outlined_pens(colour):
        painter.setPen(pen)
        painter.drawRect(rect)


def paint_label(
    painter: QPainter, top_left: QPointF, text: str, background_colour: str = _SHADOW_COLOUR
) -> None:
    """Paint white `text` on a rounded box of `background_colour` at `top_left` with `painter`."""
    rect = QRectF(top_left, measure_label(painter, text))
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(QColor(background_colour))
    painter.drawRoundedRect(rect, _LABEL_CORNER_RADIUS_PIXELS, _LABEL_CORNER_RADIUS_PIXELS)
    painter.setPen(QColor("white"))
    painter.drawText(rect, Qt.AlignmentFlag.AlignCenter, text)


def measure_label(painter: QPainter, text: str) -> QSizeF:
    """Return the size of the label for `text` in the font of `painter`, including its padding."""
    metrics = painter.fontMetrics()
    return QSizeF(metrics.horizontalAdvance(text), metrics.height()) + _LABEL_PADDING


def paint_crosshair(painter: QPainter, centre: QPointF) -> None:
    """Paint a crosshair with `painter`, leaving the pixels around `centre` visible."""
    directions = (QPointF(1, 0), QPointF(-1, 0), QPointF(0, 1), QPointF(0, -1))
    lines = [
        QLineF(
            centre + direction * _CROSSHAIR_INNER_RADIUS_PIXELS,
            centre + direction * _CROSSHAIR_OUTER_RADIUS_PIXELS,
        )
        for direction in directions
    ]
    _paint_outlined_lines(painter, lines, theme.ACCENT_COLOUR)


def paint_track_path(
    painter: QPainter, viewport: Viewport, history: TrackHistory, frame_index: int
) -> None:
    """Paint the whole path of a track: white up to the displayed frame, and coloured after it.

    Args:
        painter: Paints on the view.
        viewport: The track's pane.
        history: The track. Its start is marked by a dot.
        frame_index: The displayed frame.
    """
    sample_count = len(history.frame_indices)
    stride = max(sample_count // _MAX_PATH_POINTS + 1, _MIN_FRAMES_PER_PATH_POINT)
    starts = np.arange(0, sample_count, stride)
    counts = np.diff(starts, append=sample_count)
    positions = np.add.reduceat(history.positions, starts) / counts[:, None]
    points = [viewport.to_screen_point(x, y) for x, y in positions.tolist()]
    past_count = int(history.frame_indices[starts + counts // 2].searchsorted(frame_index, "right"))
    for segment, colour in (
        (points[max(past_count - 1, 0) :], theme.ACCENT_COLOUR),
        (points[:past_count], "white"),
    ):
        # Separate lines paint far faster than one wide polyline that crosses itself.
        lines = [QLineF(start, end) for start, end in pairwise(segment)]
        _paint_outlined_lines(painter, lines, colour)
    painter.setPen(QColor(_SHADOW_COLOUR))
    painter.setBrush(QColor("white"))
    painter.drawEllipse(points[0], _PATH_END_RADIUS_PIXELS, _PATH_END_RADIUS_PIXELS)


def paint_track_label(painter: QPainter, centre: QPointF, pane_rect: QRectF, text: str) -> None:
    """Paint `text` with `painter`, below the crosshair at `centre` and inside `pane_rect`."""
    size = measure_label(painter, text)
    left = min(
        max(centre.x() - size.width() / 2, pane_rect.left()), pane_rect.right() - size.width()
    )
    top = centre.y() + _CROSSHAIR_OUTER_RADIUS_PIXELS + _TITLE_GAP_PIXELS
    if top + size.height() > pane_rect.bottom():
        top = 2 * centre.y() - top - size.height()
    paint_label(painter, QPointF(left, top), text)


def _paint_outlined_lines(painter: QPainter, lines: list[QLineF], colour: str) -> None:
    for pen in _create_outlined_pens(colour):
        painter.setPen(pen)
        painter.drawLines(lines)


def _create_outlined_pens(colour: str) -> tuple[QPen, QPen]:
    """Return a wide dark pen and a narrow pen of `colour`. Together they show on any image."""
    return QPen(QColor(_SHADOW_COLOUR), 4), QPen(QColor(colour), 2)
