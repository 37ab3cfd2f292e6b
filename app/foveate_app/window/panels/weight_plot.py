"""The plot of the cues' weights over the last half minute of playback."""

from collections import deque
from collections.abc import Mapping

import pyqtgraph as pg
from PyQt5.QtCore import Qt

from foveate import CUES
from foveate_app.window.widgets import theme

# 30 seconds, at the learning panel's four samples a second.
MAX_SAMPLES = 120
_PLOT_HEIGHT_PIXELS = 130
# Weights are from 0 to 1. The margin keeps a line at either limit fully visible.
_WEIGHT_AXIS_RANGE = (-0.08, 1.08)
# Each line is thinner than the one below it, so that equal weights do not hide each other.
_FIRST_LINE_WIDTH_PIXELS = 5
_LINE_WIDTH_STEP_PIXELS = 1.5
_MIN_LINE_WIDTH_PIXELS = 2


class WeightPlot(pg.GraphicsLayoutWidget):  # type: ignore[misc]
    """Draws one line for each cue. It scrolls only with new samples, so not while paused.

    Attributes:
        samples: The weights by cue name, oldest first. The owner appends to it.
        curves: The lines, by cue name.
    """

    def __init__(self) -> None:
        """Create the axis and an empty line for each cue."""
        super().__init__()
        self.setBackground(theme.PANEL_COLOUR)
        self.setFixedHeight(_PLOT_HEIGHT_PIXELS)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setToolTip("How much each cue has counted over the last half minute of play")
        # Not a PlotItem, whose context menu is slow to build and outlives the plot.
        view_box = pg.ViewBox(enableMouse=False, enableMenu=False)
        view_box.setBackgroundColor(theme.PLOT_COLOUR)
        view_box.setRange(xRange=(1 - MAX_SAMPLES, 0), yRange=_WEIGHT_AXIS_RANGE, padding=0)
        axis = pg.AxisItem(
            "left", pen=theme.PANEL_COLOUR, textPen=theme.MUTED_COLOUR, linkView=view_box
        )
        axis.setTicks([[(0, "0"), (0.5, "50%"), (1, "100%")]])
        axis.setWidth(self.fontMetrics().horizontalAdvance("100%") + 8)
        # `ci` is pyqtgraph's central item, the layout that `addItem` fills.
        self.ci.setContentsMargins(0, 0, 0, 0)
        self.addItem(axis)
        self.addItem(view_box)

        self.samples: deque[Mapping[str, float]] = deque(maxlen=MAX_SAMPLES)
        self.curves: dict[str, pg.PlotCurveItem] = {}
        for index, cue_name in enumerate(CUES):
            line_width = max(
                _FIRST_LINE_WIDTH_PIXELS - _LINE_WIDTH_STEP_PIXELS * index, _MIN_LINE_WIDTH_PIXELS
            )
            pen = pg.mkPen(
                theme.get_cue_colour(cue_name), width=line_width * self.devicePixelRatioF()
            )
            self.curves[cue_name] = pg.PlotCurveItem(pen=pen, connect="finite", antialias=True)
            view_box.addItem(self.curves[cue_name])

    def update_curves(self) -> None:
        """Redraw `samples`, with the newest at x = 0. A line has gaps where its cue was off."""
        sample_offsets = list(range(1 - len(self.samples), 1))
        for cue_name, curve in self.curves.items():
            curve.setVisible(any(cue_name in sample for sample in self.samples))
            if curve.isVisible():
                weights = [sample.get(cue_name, float("nan")) for sample in self.samples]
                curve.setData(sample_offsets, weights)
