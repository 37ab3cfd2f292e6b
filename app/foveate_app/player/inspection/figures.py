"""Writes the plots, and a track's history, as figures for a paper."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure

from foveate import CUES
from foveate.errors import OutputError
from foveate.io.figures import write_figure
from foveate.io.paths import escape_surrogates
from foveate_app.player.analysis.source_analysis import SourceAnalysis
from foveate_app.player.analysis.time_series import SeriesSample
from foveate_app.player.analysis.track_store import TrackHistory
from foveate_app.player.inspection.timeline_data import TimelineData, TrackBars

FIGURE_SUFFIXES = (".svg", ".pdf")
# A figure has a step for each frame, or this many equal steps if there are more frames.
MAX_STEP_COUNT = 2000
_FIGURE_WIDTH_INCHES = 7.5
_PANEL_COUNT = 3
_PANEL_HEIGHT_INCHES = 1.5
# A bar is labelled with its id if it spans this fraction of the time axis.
_MIN_LABELLED_BAR_FRACTION = 0.06
_LINE_COLOUR = "#0f6f66"
_CUT_COLOUR = "#d55e00"
_SALIENCY_LABEL = "Saliency\n(arbitrary units)"


def write_plots_figure(
    path: Path,
    source_name: str,
    analysis: SourceAnalysis,
    time_span: tuple[float, float],
    marked_frames: Sequence[int],
) -> None:
    """Write the saliency, the cue shares, the tracks and the events of a source over time.

    Args:
        path: The output file, with one of `FIGURE_SUFFIXES`.
        source_name: Starts the title.
        analysis: The data.
        time_span: The start and end of the time axis, in seconds.
        marked_frames: The frame index of each teaching mark on the source.
    """
    edges = _choose_edges(analysis, *time_span)
    data = TimelineData.from_analysis(analysis, edges, None, marked_frames)

    def build_figure() -> Figure:
        figure, (saliency_axes, share_axes, track_axes) = _create_figure(
            f"{source_name}\n{data.description}", data
        )
        _draw_series(saliency_axes, share_axes, data.series)
        _draw_events(saliency_axes, data)
        _draw_track_bars(track_axes, data)
        return figure

    _write_by_suffix(build_figure, path)


def write_track_figure(
    path: Path, source_name: str, analysis: SourceAnalysis, history: TrackHistory
) -> None:
    """Write a track's saliency, cue shares and position over its lifetime.

    Args:
        path: The output file, with one of `FIGURE_SUFFIXES`.
        source_name: Is part of the title.
        analysis: The analysis that `history` is from.
        history: The track.
    """
    edges = _choose_edges(analysis, float(history.times[0]), float(history.end_times[-1]))
    data = TimelineData.from_analysis(analysis, edges, history, ())

    def build_figure() -> Figure:
        title = f"Track {history.track_id} of {source_name}\n{data.description}"
        figure, (saliency_axes, share_axes, position_axes) = _create_figure(title, data)
        assert data.track_series is not None
        _draw_series(saliency_axes, share_axes, data.track_series)
        _draw_events(saliency_axes, data)
        # NaN interrupts a line where the track has no spot.
        gap_indices = np.flatnonzero(history.follows_gap)
        times = np.insert(history.times, gap_indices, np.nan)
        positions = np.insert(history.positions, gap_indices, np.nan, axis=0)
        position_axes.plot(times, positions[:, 0], color="#0072b2", label="x, from the left")
        position_axes.plot(times, positions[:, 1], color="#e69f00", label="y, from the top")
        position_axes.set_ylabel("Position (pixels)")
        _add_legend(position_axes)
        return figure

    _write_by_suffix(build_figure, path)


def _write_by_suffix(build_figure: Callable[[], Figure], path: Path) -> None:
    suffix = path.suffix.lower()
    if suffix not in FIGURE_SUFFIXES:
        raise OutputError(f"Cannot write {path}: a figure's name must end in .svg or .pdf")
    write_figure(build_figure, path, "svg" if suffix == ".svg" else "pdf")


def _choose_edges(
    analysis: SourceAnalysis, start_time: float, end_time: float
) -> NDArray[np.float64]:
    frame_times = analysis.series.get_frame_times(start_time, end_time)
    if len(frame_times) < MAX_STEP_COUNT:
        return np.concatenate([[start_time], frame_times, [end_time]])
    return np.linspace(start_time, end_time, MAX_STEP_COUNT + 1)


def _create_figure(title: str, data: TimelineData) -> tuple[Figure, list[Axes]]:
    """Return a figure with `title`, and its panels, which share the time axis of `data`."""
    size = (_FIGURE_WIDTH_INCHES, _PANEL_HEIGHT_INCHES * (_PANEL_COUNT + 0.5))
    figure = Figure(figsize=size, layout="constrained")
    panels = list(figure.subplots(_PANEL_COUNT, sharex=True, squeeze=False)[:, 0])
    panels[0].set_title(escape_surrogates(title))
    panels[-1].set_xlabel("Time (s)")
    panels[-1].set_xlim(*data.span)
    figure.align_ylabels()
    return figure, panels


def _draw_series(saliency_axes: Axes, share_axes: Axes, series: SeriesSample) -> None:
    saliency_axes.stairs(series.overall, series.edges, baseline=None, color=_LINE_COLOUR)
    saliency_axes.set_ylabel(_SALIENCY_LABEL)
    saliency_axes.set_ylim(bottom=0)
    bottoms = np.zeros(len(series.overall))
    for cue_name, shares in series.shares.items():
        tops = bottoms + 100 * shares
        colour = _get_cue_colour(cue_name)
        share_axes.stairs(
            tops, series.edges, baseline=bottoms, fill=True, color=colour, label=cue_name
        )
        bottoms = tops
    share_axes.set_ylabel("Cue share (%)")
    share_axes.set_ylim(0, 100)
    _add_legend(share_axes)


def _draw_events(axes: Axes, data: TimelineData) -> None:
    # With this transform, y runs from 0 to 1 over the height of the panel.
    transform = axes.get_xaxis_transform()
    target_colour = _get_cue_colour("likeness")
    if data.series.is_in_view.any():
        axes.stairs(
            data.series.is_in_view,
            data.series.edges,
            fill=True,
            color=target_colour,
            alpha=0.2,
            transform=transform,
            label="target in view",
        )
    draw_lines = partial(axes.vlines, ymin=0, ymax=1, transform=transform, linewidth=1)
    if len(data.cut_times):
        draw_lines(data.cut_times, color=_CUT_COLOUR, label="cut")
    if len(data.mark_times):
        draw_lines(data.mark_times, color=target_colour, linestyle=":", label="teaching mark")
    if len(data.model_change_times):
        draw_lines(data.model_change_times, color="black", linestyle="--", label="model changed")
    _add_legend(axes)


def _draw_track_bars(axes: Axes, data: TimelineData) -> None:
    edges = data.series.edges
    min_labelled_duration = _MIN_LABELLED_BAR_FRACTION * (edges[-1] - edges[0])
    for lane, (track_ids, cue_indices) in enumerate(zip(*data.lanes, strict=True)):
        bars = []
        colours = []
        for start, stop, track_id, cue_index in zip(
            *TrackBars.from_lane(track_ids, cue_indices), strict=True
        ):
            duration = edges[stop] - edges[start]
            bars.append((edges[start], duration))
            colours.append(_get_cue_colour(list(CUES)[cue_index]))
            if duration >= min_labelled_duration:
                label = f" #{track_id}"
                axes.text(edges[start], lane, label, va="center", color="white", size="x-small")
        axes.broken_barh(
            bars, (lane - 0.45, 0.9), facecolors=colours, edgecolor="white", linewidth=0.3
        )
    axes.set_ylabel("Persistent tracks,\nby leading cue")
    axes.set_yticks([])
    axes.invert_yaxis()


def _add_legend(axes: Axes) -> None:
    handles, labels = axes.get_legend_handles_labels()
    if handles:
        axes.legend(
            handles,
            labels,
            loc="upper left",
            bbox_to_anchor=(1, 1),
            frameon=False,
            fontsize="small",
        )


def _get_cue_colour(cue_name: str) -> str:
    return f"#{bytes(CUES[cue_name].rgb).hex()}"
