"""Paints the plots: a time axis with events, above bands of saliency, cue shares and tracks.

It paints on a QImage and uses no widgets, so it can run off the GUI thread.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from PyQt5.QtCore import QLineF, QPointF, QRect, QRectF, QSize, Qt
from PyQt5.QtGui import QColor, QFont, QImage, QPainter, QPen, QPolygonF

from foveate import CUES
from foveate_app.player.analysis.track_store import NO_TRACK_ID
from foveate_app.player.inspection.timeline_data import TimelineData, TrackBars, find_runs
from foveate_app.window.panels.time_ruler import choose_time_ticks
from foveate_app.window.widgets import theme
from foveate_app.window.widgets.images import as_qimage
from foveate_app.window.widgets.text import format_timecode
from foveate_app.window.widgets.time_axis import (
    AXIS_LEFT_PIXELS,
    GUTTER_PIXELS,
    INSET_PIXELS,
    RIGHT_MARGIN_PIXELS,
)

# Lengths are in logical pixels.
_AXIS_RIGHT_MARGIN_PIXELS = RIGHT_MARGIN_PIXELS + INSET_PIXELS
_LABEL_INDENT_PIXELS = 8
_RULER_HEIGHT_PIXELS = 17
_TARGET_HEIGHT_PIXELS = 9
_BAND_GAP_PIXELS = 3
_TICK_LENGTH_PIXELS = 4
_MARKER_RADIUS_PIXELS = 4
_TITLE_FONT_PIXELS = 12
_SMALL_FONT_PIXELS = 10
# The fractions of the remaining height for saliency and for cues. The tracks take the rest.
_SALIENCY_HEIGHT_FRACTION = 0.32
_CUE_HEIGHT_FRACTION = 0.26
# There are at least this many lanes, so that a few tracks are not drawn as thick bars.
_MIN_LANE_COUNT = 4
# Tooltips name an event within this distance.
_EVENT_TOLERANCE_PIXELS = 4
_CUT_COLOUR = "#ffb347"
_DIMMING_COLOUR = "#a0111317"
_CUE_COLOURS = np.array([QColor(*cue.rgb).rgb() for cue in CUES.values()], np.uint32)
# No id fits on a shorter bar.
_MIN_LABELLED_BAR_BINS = 16
# An id is black on a bar of more than this lightness, from 0 to 1, and otherwise white.
_MIN_LIGHT_BAR_LIGHTNESS = 0.45


class StripLayout(NamedTuple):
    """The area of each band, in logical pixels. `target` is empty if no target was taught."""

    ruler: QRect
    saliency: QRect
    cues: QRect
    tracks: QRect
    target: QRect

    @classmethod
    def from_size(cls, size: QSize, *, has_target: bool) -> Self:
        """Divide a chart of `size` into bands, including one for the target if `has_target`."""
        width = max(size.width() - AXIS_LEFT_PIXELS - _AXIS_RIGHT_MARGIN_PIXELS, 1)
        target_height = _TARGET_HEIGHT_PIXELS + _BAND_GAP_PIXELS if has_target else 0
        free_height = size.height() - _RULER_HEIGHT_PIXELS - target_height
        saliency_height = round(_SALIENCY_HEIGHT_FRACTION * free_height)
        cue_height = round(_CUE_HEIGHT_FRACTION * free_height)
        track_height = free_height - saliency_height - cue_height
        rects = [QRect(AXIS_LEFT_PIXELS, 0, width, _RULER_HEIGHT_PIXELS)]
        top = _RULER_HEIGHT_PIXELS
        for height in (saliency_height, cue_height, track_height, target_height):
            rects.append(QRect(AXIS_LEFT_PIXELS, top, width, max(height - _BAND_GAP_PIXELS, 0)))
            top += height
        return cls(*rects)


@dataclass(frozen=True)
class StripChart:
    """The painted plots. Points are in logical pixels of `image`, and times in seconds.

    Attributes:
        data: The values, with one bin for each device pixel along the time axis.
        layout: The areas of the bands.
        image: The pixels.
    """

    data: TimelineData
    layout: StripLayout
    image: QImage

    def time_to_x(self, time: float) -> float:
        """Return the x coordinate of `time`."""
        start_time, end_time = self.data.span
        ruler = self.layout.ruler
        return ruler.left() + ruler.width() * (time - start_time) / (end_time - start_time)

    def x_to_time(self, x: float) -> float:
        """Return the time at `x`, limited to the visible span."""
        ruler = self.layout.ruler
        return float(np.interp(x, (ruler.left(), ruler.left() + ruler.width()), self.data.span))

    def find_track(self, x: float, y: float) -> int | None:
        """Return the id of the track whose bar is at (`x`, `y`), or None."""
        track_ids = self.data.lanes.track_ids
        rect = self.layout.tracks
        lane = math.floor((y - rect.top()) / self.lane_height)
        if not 0 <= lane < len(track_ids) or not rect.left() <= x <= rect.right():
            return None
        track_id = int(track_ids[lane, self._x_to_bin(x)])
        return None if track_id == NO_TRACK_ID else track_id

    @property
    def lane_height(self) -> float:
        """The height of a track's bar with its gap."""
        lane_count = max(len(self.data.lanes.track_ids), _MIN_LANE_COUNT)
        return max(self.layout.tracks.height(), 1) / lane_count

    def format_tooltip(self, x: float, y: float) -> str:
        """Return the time, events, saliency, cue shares and track at (`x`, `y`), on lines."""
        data = self.data
        lines = [format_timecode(self.x_to_time(x))]
        for name, times in (
            ("cut", data.cut_times),
            ("teaching mark", data.mark_times),
            ("the model or its weights changed", data.model_change_times),
        ):
            if any(abs(self.time_to_x(time) - x) <= _EVENT_TOLERANCE_PIXELS for time in times):
                lines.append(name)
        bin_index = self._x_to_bin(x)
        if data.series.is_in_view[bin_index]:
            lines.append("target in view")
        if (track_id := self.find_track(x, y)) is not None:
            lines.append(f"track #{track_id}: click to select it")
        for title, series in (("frame", data.series), (f"#{data.track_id}", data.track_series)):
            if series and not np.isnan(series.overall[bin_index]):
                lines.append(f"{title}: saliency {series.overall[bin_index]:.3g}")
                lines += [
                    f"    {name} {shares[bin_index]:.0%}"
                    for name, shares in series.shares.items()
                    if shares[bin_index]
                ]
        return "\n".join([*lines, data.description])

    def _x_to_bin(self, x: float) -> int:
        edges = self.data.series.edges
        return min(int(edges.searchsorted(self.x_to_time(x), "right")), len(edges) - 1) - 1


def render_strip_chart(
    data: TimelineData, size: QSize, pixel_ratio: float, font: QFont
) -> StripChart:
    """Return the chart of `data` in `font`, for `size` logical pixels at this `pixel_ratio`."""
    image = QImage(size * pixel_ratio, QImage.Format.Format_RGB32)
    image.setDevicePixelRatio(pixel_ratio)
    image.fill(QColor(theme.PANEL_COLOUR))
    chart = StripChart(data, StripLayout.from_size(size, has_target=data.has_target), image)
    title_font = QFont(font)
    title_font.setPixelSize(_TITLE_FONT_PIXELS)
    small_font = QFont(font)
    small_font.setPixelSize(_SMALL_FONT_PIXELS)
    with QPainter(image) as painter:
        painter.setFont(title_font)
        _paint_band_titles(painter, chart)
        painter.setFont(small_font)
        _paint_ruler(painter, chart)
        _paint_saliency(painter, chart)
        _paint_shares(painter, chart)
        _paint_tracks(painter, chart)
        _paint_target(painter, chart)
        _paint_events(painter, chart)
    return chart


def _paint_band_titles(painter: QPainter, chart: StripChart) -> None:
    layout = chart.layout
    track_id = chart.data.track_id
    # While a track is selected, the first two bands show its values instead of the frame's.
    value_colour = theme.MUTED_COLOUR if track_id is None else "white"
    titles = [
        ("Frames" if track_id is None else f"Track #{track_id}", layout.ruler, value_colour),
        ("Saliency", layout.saliency, value_colour),
        ("Cues", layout.cues, value_colour),
        ("Tracks", layout.tracks, theme.MUTED_COLOUR),
    ]
    if chart.data.has_target:
        titles.append(("Target", layout.target, theme.MUTED_COLOUR))
    flags = int(Qt.AlignmentFlag.AlignVCenter | Qt.TextFlag.TextDontClip)
    for title, rect, colour in titles:
        painter.setPen(QColor(colour))
        title_rect = QRect(_LABEL_INDENT_PIXELS, rect.top(), GUTTER_PIXELS, rect.height())
        painter.drawText(title_rect, flags, title)


def _paint_ruler(painter: QPainter, chart: StripChart) -> None:
    ruler = chart.layout.ruler
    painter.setPen(QColor(theme.MUTED_COLOUR))
    for time, label in choose_time_ticks(*chart.data.span, ruler.width()):
        x = round(chart.time_to_x(time))
        painter.drawLine(x, ruler.bottom() - _TICK_LENGTH_PIXELS, x, ruler.bottom())
        half_width = painter.fontMetrics().horizontalAdvance(label) / 2
        left = min(x - half_width, ruler.right() + INSET_PIXELS - 2 * half_width)
        painter.drawText(QPointF(left, ruler.bottom() - _TICK_LENGTH_PIXELS - 2), label)


def _paint_value_axis(painter: QPainter, rect: QRect, max_label: str) -> None:
    """Label the top of the band `rect` with `max_label`, and its bottom with 0 if that fits."""
    label_rect = QRect(0, rect.top() - 2, rect.left() - 3, rect.height() + 4)
    painter.setPen(QColor(theme.MUTED_COLOUR))
    right = Qt.AlignmentFlag.AlignRight
    painter.drawText(label_rect, int(right | Qt.AlignmentFlag.AlignTop), max_label)
    if rect.height() >= 2 * _SMALL_FONT_PIXELS:
        painter.drawText(label_rect, int(right | Qt.AlignmentFlag.AlignBottom), "0")


def _paint_stacked_areas(
    painter: QPainter, rect: QRect, tops: NDArray[np.float64], colours: list[QColor]
) -> None:
    """Fill `rect` with each of `colours` up to its row of `tops`, in fractions of the height.

    `tops` has the shape (colours, bins), and increases from one colour to the next.
    """
    height = max(round(rect.height() * painter.device().devicePixelRatioF()), 1)
    # The centre of each pixel row, from 1 at the top to 0 at the bottom; shape (height, 1).
    levels = (np.arange(height, 0, -1)[:, None] - 0.5) / height
    colour_indices = (levels > tops[:, None]).sum(axis=0, dtype=np.uint8)
    palette = np.array([colour.rgb() for colour in (*colours, QColor(theme.PLOT_COLOUR))], "u4")
    pixels = palette[colour_indices].view(np.uint8).reshape(height, -1, 4)
    painter.drawImage(QRectF(rect), as_qimage(pixels))


def _paint_saliency(painter: QPainter, chart: StripChart) -> None:
    data = chart.data
    rect = chart.layout.saliency
    overall = np.nan_to_num((data.track_series or data.series).overall)
    max_saliency = float(overall.max()) or 1.0
    colour = QColor("white" if data.track_series else theme.ACCENT_COLOUR)
    _paint_stacked_areas(painter, rect, overall[None] / max_saliency, [colour])
    _paint_value_axis(painter, rect, f"{max_saliency:.3g}" if overall.any() else "")
    # The frames that have no result yet are darkened.
    is_missing = np.isnan(data.series.overall)
    for start, stop in zip(*find_runs(is_missing), strict=True):
        if is_missing[start]:
            painter.fillRect(_get_bin_rect(chart, rect, start, stop), QColor(_DIMMING_COLOUR))


def _paint_shares(painter: QPainter, chart: StripChart) -> None:
    series = chart.data.track_series or chart.data.series
    shares = np.array(list(series.shares.values())).reshape(-1, len(series.overall))
    colours = [theme.get_cue_colour(name) for name in series.shares]
    _paint_stacked_areas(painter, chart.layout.cues, shares.cumsum(axis=0), colours)
    _paint_value_axis(painter, chart.layout.cues, "100%")


def _paint_tracks(painter: QPainter, chart: StripChart) -> None:
    data = chart.data
    rect = chart.layout.tracks
    painter.fillRect(rect, QColor(theme.PLOT_COLOUR))
    for lane, (track_ids, cue_indices) in enumerate(zip(*data.lanes, strict=True)):
        top = rect.top() + round(lane * chart.lane_height)
        height = rect.top() + round((lane + 1) * chart.lane_height) - top
        lane_rect = QRect(rect.left(), top, rect.width(), max(height - 1, 1))
        # An hour has a bar in every bin, so the lane is painted as one row of pixels.
        bars = TrackBars.from_lane(track_ids, cue_indices)
        colours = _CUE_COLOURS[bars.cue_indices]
        colours[bars.track_ids == data.track_id] = QColor("white").rgb()
        lengths = bars.stops - bars.starts
        pixels = np.full(len(track_ids), QColor(theme.PLOT_COLOUR).rgb(), np.uint32)
        pixels[track_ids != NO_TRACK_ID] = np.repeat(colours, lengths)
        # A gap separates a bar from the next one in its lane.
        pixels[bars.stops[lengths > 2] - 1] = QColor(theme.PLOT_COLOUR).rgb()
        painter.drawImage(QRectF(lane_rect), as_qimage(pixels.view(np.uint8).reshape(1, -1, 4)))
        if lane_rect.height() < painter.fontMetrics().ascent() - 1:
            continue
        for index in np.flatnonzero(lengths >= _MIN_LABELLED_BAR_BINS):
            bar_rect = _get_bin_rect(chart, lane_rect, bars.starts[index], bars.stops[index])
            label = f" #{bars.track_ids[index]}"
            if bar_rect.width() > painter.fontMetrics().horizontalAdvance(label):
                is_light = QColor(int(colours[index])).lightnessF() > _MIN_LIGHT_BAR_LIGHTNESS
                painter.setPen(QColor("black" if is_light else "white"))
                flags = Qt.AlignmentFlag.AlignVCenter | Qt.TextFlag.TextDontClip
                painter.drawText(bar_rect, int(flags), label)


def _paint_target(painter: QPainter, chart: StripChart) -> None:
    if chart.data.has_target:
        tops = chart.data.series.is_in_view[None].astype(np.float64)
        _paint_stacked_areas(painter, chart.layout.target, tops, [theme.get_cue_colour("likeness")])


def _paint_events(painter: QPainter, chart: StripChart) -> None:
    """Paint a line at each cut and change of model, and a diamond at each teaching mark."""
    data = chart.data
    top = chart.layout.saliency.top()
    bottom = chart.layout.tracks.bottom()
    cut_positions = sorted({round(chart.time_to_x(time)) for time in data.cut_times.tolist()})
    # Dense cuts would hide the bands, so they get only ticks.
    is_dense = len(cut_positions) * 4 * _MARKER_RADIUS_PIXELS > chart.layout.ruler.width()
    painter.setPen(QColor(_CUT_COLOUR))
    for x in cut_positions:
        painter.drawLine(x, top - _TICK_LENGTH_PIXELS, x, top if is_dense else bottom)

    label_end = 0.0
    for time in data.model_change_times.tolist():
        x = round(chart.time_to_x(time))
        painter.fillRect(x - 2, top, 5, bottom - top + 1, QColor(theme.PANEL_COLOUR))
        painter.setPen(QPen(QColor("white"), 1, Qt.PenStyle.DashLine))
        painter.drawLine(QLineF(x, top, x, bottom))
        if x > label_end:
            label = " model changed "
            label_rect = QRectF(painter.fontMetrics().boundingRect(label)).adjusted(0, 0, 6, 0)
            label_rect.moveTopLeft(QPointF(x + 2, top))
            painter.fillRect(label_rect, QColor(theme.PANEL_COLOUR))
            painter.drawText(label_rect, label)
            label_end = label_rect.right()

    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setPen(QColor(theme.BACKGROUND_COLOUR))
    painter.setBrush(theme.get_cue_colour("likeness"))
    radius = _MARKER_RADIUS_PIXELS + 2
    diamond = QPolygonF(
        [QPointF(radius, 0), QPointF(0, radius), QPointF(-radius, 0), QPointF(0, -radius)]
    )
    for time in data.mark_times.tolist():
        painter.drawPolygon(diamond.translated(chart.time_to_x(time), top))


def _get_bin_rect(chart: StripChart, band: QRect, start: int, stop: int) -> QRectF:
    """Return the area of `band` that the bins from `start` up to `stop` cover."""
    bin_width = band.width() / len(chart.data.series.overall)
    left = band.left() + start * bin_width
    return QRectF(left, band.top(), (stop - start) * bin_width, band.height())
