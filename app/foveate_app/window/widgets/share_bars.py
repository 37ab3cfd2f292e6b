"""A horizontal bar chart of the shares or weights of cues, features and scales."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from PyQt5.QtCore import QRectF, Qt
from PyQt5.QtGui import QColor, QPainter, QPaintEvent
from PyQt5.QtWidgets import QWidget

from foveate_app.window.widgets import theme

_ALIGN_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
_ALIGN_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
_FEATURE_INDENT_PIXELS = 10
# A bar's thickness, as a fraction of the row's height.
_CUE_THICKNESS_FRACTION = 0.7
_FEATURE_THICKNESS_FRACTION = 0.4


@dataclass(frozen=True)
class ShareBar:
    """One row of a `ShareBarChart`.

    Attributes:
        name: A cue or a feature, which also selects the colour.
        share: The length of the bar, from 0 to 1. None makes the row a heading.
        is_feature: Whether the row is indented under a cue.
        note: Text at the end of the row.
        scales: The share of each scale, fine to coarse, charted in place of a note.
    """

    name: str
    share: float | None = None
    is_feature: bool = False
    note: str = ""
    scales: Sequence[float] = ()


def build_bar_hierarchy(
    features_by_cue: Mapping[str, Sequence[str]],
    cues: Mapping[str, float],
    features: Mapping[str, float],
    scales: Mapping[str, Sequence[float]],
) -> list[ShareBar]:
    """Return a heading, then a bar for each cue followed by the bars of its features.

    Args:
        features_by_cue: The feature names of each cue, in display order.
        cues: The share of each cue.
        features: The share of each feature.
        scales: The shares of the scales of each feature.
    """
    bars = [ShareBar("", note="fine … coarse")]
    for cue, names in features_by_cue.items():
        bars.append(ShareBar(cue, cues[cue]))
        bars += [
            ShareBar(name, features[name], is_feature=True, scales=scales[name]) for name in names
        ]
    return bars


class ShareBarChart(QWidget):
    """Draws each `ShareBar` as a row: its name, bar, percentage, and note or scale chart."""

    def __init__(self, tooltip: str) -> None:
        super().__init__()
        self.bars: list[ShareBar] = []
        self.setToolTip(tooltip)

    def set_bars(self, bars: list[ShareBar]) -> None:
        """Show `bars`, and resize the widget to fit them."""
        self.bars = bars
        self.setFixedHeight(len(bars) * self._get_row_height())
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        row_height = self._get_row_height()
        max_scale_share = max((share for bar in self.bars for share in bar.scales), default=0) or 1
        with QPainter(self) as painter:
            for index, bar in enumerate(self.bars):
                row = QRectF(0, index * row_height, self.width(), row_height)
                self._paint_row(painter, row, bar, max_scale_share)

    def _paint_row(
        self, painter: QPainter, row: QRectF, bar: ShareBar, max_scale_share: float
    ) -> None:
        painter.setPen(QColor(theme.MUTED_COLOUR))
        painter.drawText(row, int(_ALIGN_RIGHT), bar.note)
        if bar.share is not None and not bar.is_feature:
            painter.setPen(QColor(theme.TEXT_COLOUR))
        indent = _FEATURE_INDENT_PIXELS if bar.is_feature else 0
        painter.drawText(row.adjusted(indent, 0, 0, 0), int(_ALIGN_LEFT), bar.name)
        if bar.share is None:
            return

        # Each column is as wide as its longest text.
        measure_text = self.fontMetrics().horizontalAdvance
        note_width = measure_text("0.000000")
        bar_left = measure_text("orientation-135") + 16
        bar_right = self.width() - note_width - measure_text("100%") - 10
        percentage_rect = row.adjusted(0, 0, -note_width - 6, 0)
        painter.drawText(percentage_rect, int(_ALIGN_RIGHT), f"{bar.share:.0%}")

        thickness = row.height() * (
            _FEATURE_THICKNESS_FRACTION if bar.is_feature else _CUE_THICKNESS_FRACTION
        )
        bar_top = row.center().y() - thickness / 2
        bar_rect = QRectF(bar_left, bar_top, bar_right - bar_left, thickness)
        painter.fillRect(bar_rect, QColor(theme.PLOT_COLOUR))
        bar_rect.setWidth(bar_rect.width() * bar.share)
        if bar_rect.width() >= 1:
            theme.paint_swatch(painter, bar_rect, theme.get_cue_colour(bar.name))

        chart_rect = row.adjusted(self.width() - note_width, 2, 0, -3)
        _paint_scale_chart(painter, chart_rect, [share / max_scale_share for share in bar.scales])

    def _get_row_height(self) -> int:
        return self.fontMetrics().height() + 2


def _paint_scale_chart(painter: QPainter, rect: QRectF, fractions: Sequence[float]) -> None:
    """Paint a column for each scale, with `fractions` of the height of `rect`."""
    for index, fraction in enumerate(fractions):
        pitch = rect.width() // len(fractions)
        height = max(fraction * rect.height(), 1)
        column = QRectF(rect.left() + index * pitch, rect.bottom() - height, pitch - 2, height)
        painter.fillRect(column, QColor(theme.ACCENT_COLOUR))
