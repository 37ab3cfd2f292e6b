"""Builds the report's time series charts as SVG polylines, which the page stretches with CSS."""

import math
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from foveate.export.report.accumulator import Quantity, ReportAccumulator
from foveate.model.cues.base import Cue
from foveate.statistics import RegionStatistics, Summary

# The SVG viewBox of the `time_series_chart` macro. The y axis points down.
_CHART_WIDTH = 1000
_CHART_HEIGHT = 100
_SALIENCY_COLOUR = "#b4366f"
_REGION_COLOUR = "#0f8a72"
# The weights are charted only if one of them varies by more than this.
_MIN_WEIGHT_RANGE = 1e-3
# A y axis ends at one of these times a power of 10.
_AXIS_MANTISSAS = (1, 1.5, 2, 3, 4, 5, 6, 8, 10, 15)


class ChartShape(NamedTuple):
    """An SVG polyline: a filled area, a line, or a dashed guide line."""

    css_class: Literal["area", "line", "guide"]
    colour: str
    points: str


class Chart(NamedTuple):
    """A chart over the source's duration. Its y axis starts at 0; `shapes` are in drawing order."""

    title: str
    subtitle: str
    y_max_label: str
    shapes: list[ChartShape]


def format_css_colour(cue: Cue) -> str:
    """Return the colour of `cue` as "#rrggbb"."""
    red, green, blue = cue.rgb
    return f"#{red:02x}{green:02x}{blue:02x}"


def build_charts(accumulator: ReportAccumulator, summary: Summary) -> list[Chart]:
    """Return the charts of the source with `accumulator` and `summary`; none for a single image."""
    if accumulator.duration <= 0:
        return []
    times = np.array(accumulator.get_time_series("time"))
    x = _CHART_WIDTH * (times - accumulator.start_time) / accumulator.duration
    # A bin's time is the mean of its frames, so the end bins are moved to the chart's edges.
    x[0] = 0
    x[-1] = _CHART_WIDTH
    cues = {name: summary.cues[name] for name in summary.contributions()}

    overall = accumulator.get_time_series("overall")
    y_max = _compute_axis_maximum(max(overall))
    line = ChartShape("line", _SALIENCY_COLOUR, _format_points(x, overall, y_max))
    share_areas = _build_stacked_areas(x, accumulator, "share", cues)
    charts = [
        Chart("Overall saliency", "how striking the frame is", f"{y_max:g}", [line]),
        Chart("Shares", "which cues made the spots", "100%", share_areas),
    ]
    weight_ranges = [np.ptp(accumulator.get_time_series("weight", name)) for name in cues]
    if any(weight_range > _MIN_WEIGHT_RANGE for weight_range in weight_ranges):
        weight_areas = _build_stacked_areas(x, accumulator, "weight", cues)
        charts.append(Chart("Weights", "what the model learns", "100%", weight_areas))
    charts += [_build_region_chart(x, accumulator, statistics) for statistics in summary.regions]
    return charts


def _build_region_chart(
    x: ArrayLike, accumulator: ReportAccumulator, statistics: RegionStatistics
) -> Chart:
    """Return a chart of a region's saliency share, with a guide line at its area share."""
    name = statistics.region.name
    shares = accumulator.get_time_series("region", name)
    y_max = _compute_axis_maximum(max(*shares, statistics.area_share))
    guide_points = _format_points([0, _CHART_WIDTH], [statistics.area_share] * 2, y_max)
    return Chart(
        title=f"Region {name}",
        subtitle="its share of the saliency; dashed, of the area",
        y_max_label=f"{100 * y_max:g}%",
        shapes=[
            ChartShape("guide", _REGION_COLOUR, guide_points),
            ChartShape("line", _REGION_COLOUR, _format_points(x, shares, y_max)),
        ],
    )


def _build_stacked_areas(
    x: ArrayLike, accumulator: ReportAccumulator, quantity: Quantity, cues: Mapping[str, Cue]
) -> list[ChartShape]:
    """Return areas from y = 0 to each cumulative sum, tallest first, so each shows as one band."""
    series = [accumulator.get_time_series(quantity, name) for name in cues]
    areas = []
    for cue, heights in zip(cues.values(), np.cumsum(series, axis=0), strict=True):
        top_edge = _format_points(x, heights, y_max=1)
        points = f"0,{_CHART_HEIGHT} {top_edge} {_CHART_WIDTH},{_CHART_HEIGHT}"
        areas.append(ChartShape("area", format_css_colour(cue), points))
    return areas[::-1]


def _format_points(x: ArrayLike, values: Sequence[float], y_max: float) -> str:
    """Return an SVG `points` attribute, with `y_max` at the top of the chart."""
    return " ".join(
        f"{point_x:.1f},{_CHART_HEIGHT - _CHART_HEIGHT * value / y_max:.1f}"
        for point_x, value in zip(np.asarray(x).tolist(), values, strict=True)
    )


def _compute_axis_maximum(value: float) -> float:
    """Return the smallest round number above `value`, or 1 if `value` is not positive."""
    if value <= 0:
        return 1.0
    decade = 10.0 ** math.floor(math.log10(value))
    return next(mantissa * decade for mantissa in _AXIS_MANTISSAS if mantissa * decade > value)
