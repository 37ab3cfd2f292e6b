"""The bar plot of scores, with a panel for each metric.

The panel of the chance-adjusted score s corresponds to Figure 3 of [N] (see docs/papers.md).
"""

from collections.abc import Sequence
from itertools import batched

import numpy as np
lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure
lazy from matplotlib.patches import Patch

from foveate.errors import SettingsError
from foveate.evaluation.scores import FIRST_FIXATION_COUNTS, METRICS, Estimate, Scores
from foveate.io.figures import write_figure
from foveate.io.paths import PathLike, escape_surrogates

#: The variants of s share one panel, as groups of bars with these labels.
_S_GROUP_LABELS = {key: f"first {count}" for key, count in FIRST_FIXATION_COUNTS.items()}
_S_GROUP_LABELS["s"] = "all"
_PANEL_METRICS = [key for key in METRICS if key not in FIRST_FIXATION_COUNTS]
_PANEL_TITLES = METRICS | {
    "kl": "KL (lower is better)",
    "ig": "Gain over centre, bits",
    "s": "s, by how many of each viewer's fixations count",
}
_MAX_PANELS_PER_ROW = 4
_FIGURE_WIDTH_INCHES = 7.5
_ROW_HEIGHT_INCHES = 2.4
_TITLE_HEIGHT_INCHES = 0.8
_LEGEND_ENTRY_HEIGHT_INCHES = 0.22
#: Widths in units of the distance between groups.
_GROUP_WIDTH = 0.8
_MAX_BAR_WIDTH = 0.3
#: The Okabe-Ito palette, which colour-blind readers can distinguish.
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#888888")


def check_plot_metrics(metrics: Sequence[str]) -> None:
    """Raise SettingsError if any of `metrics` is not the key of a panel."""
    if unknown := set(metrics) - set(_PANEL_METRICS):
        raise SettingsError(f"There is no metric {min(unknown)!r}; use {', '.join(_PANEL_METRICS)}")


def write_score_plot(
    scores: Scores, path: PathLike, title: str = "", metrics: Sequence[str] = ()
) -> None:
    """Plot each predictor's mean scores, with their 95% intervals, as SVG.

    Args:
        scores: The result of `evaluate`.
        path: The file to write.
        title: Text that follows the heading, such as the name of the data set.
        metrics: The keys of the metrics to plot. The default is all that have a score.
    """
    check_plot_metrics(metrics)
    write_figure(lambda: _build_figure(scores, title, metrics), path, "svg")


def _build_figure(scores: Scores, title: str, metrics: Sequence[str]) -> Figure:
    groups_by_metric = {key: _compute_bar_groups(scores, key) for key in metrics or _PANEL_METRICS}
    narrow_panels = [
        metric
        for metric, groups in groups_by_metric.items()
        if metric != "s" and (groups or metrics)
    ]
    rows = list(batched(narrow_panels, _MAX_PANELS_PER_ROW, strict=False))
    if "s" in groups_by_metric:
        rows.append(("s",))

    names = [escape_surrogates(name) for name in scores.values]
    legend_height = _LEGEND_ENTRY_HEIGHT_INCHES * len(names)
    height = _TITLE_HEIGHT_INCHES + _ROW_HEIGHT_INCHES * len(rows) + legend_height
    figure = Figure(figsize=(_FIGURE_WIDTH_INCHES, height), layout="constrained")
    heading = "Scores against fixations, with 95% intervals"
    if title:
        heading += f": {escape_surrogates(title)}"
    figure.suptitle(heading, x=0.01, horizontalalignment="left", fontweight="bold")
    row_figures = figure.subfigures(len(rows), squeeze=False)[:, 0]
    for row_figure, row in zip(row_figures, rows, strict=True):
        for panel_number, metric in enumerate(row, 1):
            axes = row_figure.add_subplot(1, len(row), panel_number, title=_PANEL_TITLES[metric])
            _draw_bar_groups(axes, groups_by_metric[metric])
    handles = [Patch(color=_get_colour(index)) for index in range(len(names))]
    figure.legend(handles, names, loc="outside lower left", frameon=False)
    return figure


def _compute_bar_groups(scores: Scores, metric: str) -> dict[str, list[Estimate]]:
    """Return each predictor's estimate by group label, omitting groups without any score."""
    labels = _S_GROUP_LABELS if metric == "s" else {metric: ""}
    groups = {
        label: [scores.mean(name, key) for name in scores.values] for key, label in labels.items()
    }
    return {label: bars for label, bars in groups.items() if not np.isnan(bars).all()}


def _draw_bar_groups(axes: Axes, groups: dict[str, list[Estimate]]) -> None:
    for group_index, estimates in enumerate(groups.values()):
        bar_width = min(_GROUP_WIDTH / len(estimates), _MAX_BAR_WIDTH)
        for index, (value, low, high) in enumerate(estimates):
            x = group_index + bar_width * (index - (len(estimates) - 1) / 2)
            if not np.isnan(value):
                axes.bar(x, value, 0.9 * bar_width, color=_get_colour(index))
            if not np.isnan(low):
                axes.errorbar(
                    x, (low + high) / 2, (high - low) / 2, color="black", linewidth=1, capsize=3
                )
    axes.set_xticks(range(len(groups)), list(groups))
    axes.set_xlim(-0.5, max(len(groups), 1) - 0.5)
    axes.tick_params(axis="x", length=0)
    axes.axhline(0, color="black", linewidth=0.8)
    axes.grid(axis="y", color="0.87")


def _get_colour(predictor_index: int) -> str:
    return _COLOURS[predictor_index % len(_COLOURS)]
