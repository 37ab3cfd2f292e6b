"""One time span of an analysis, sampled for the timeline or for an exported plot."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from foveate.frame import TIME_TOLERANCE_SECONDS
from foveate_app.player.analysis.frame_table import FrameTable
from foveate_app.player.analysis.source_analysis import SourceAnalysis
from foveate_app.player.analysis.time_series import SeriesSample
from foveate_app.player.analysis.track_store import NO_TRACK_ID, LaneSample, TrackHistory


@dataclass(frozen=True)
class TimelineData:
    """The contents of the plots. Their size depends on the bin count, not on the source's length.

    Times are in seconds, and those of events lie within the span.

    Attributes:
        series: The values of the frames in each bin.
        lanes: The persistent tracks in each bin.
        track_id: The selected track, or None.
        track_series: The saliency and shares of that track in each bin, or None.
        cut_times: The first frame after each cut.
        mark_times: The frames with a teaching mark.
        model_change_times: Where the values of two models, or of two sets of weights, meet.
        has_target: Whether the model was taught a target.
        description: The model, and what the values cover if that is not obvious.
    """

    series: SeriesSample
    lanes: LaneSample
    track_id: int | None
    track_series: SeriesSample | None
    cut_times: NDArray[np.float64]
    mark_times: NDArray[np.float64]
    model_change_times: NDArray[np.float64]
    has_target: bool
    description: str

    @classmethod
    def from_analysis(
        cls,
        analysis: SourceAnalysis,
        edges: NDArray[np.float64],
        history: TrackHistory | None,
        marked_frames: Sequence[int],
    ) -> Self:
        """Sample an analysis. This is thread-safe.

        Args:
            analysis: The data.
            edges: The limits of the bins: increasing times, of shape (bins + 1,).
            history: The selected track, or None.
            marked_frames: The frame index of each teaching mark on the source.
        """

        def select_visible(times: NDArray[np.float64]) -> NDArray[np.float64]:
            return np.extract((times >= edges[0]) & (times <= edges[-1]), times)

        series = analysis.series
        return cls(
            series=series.sample_intervals(edges),
            lanes=analysis.tracks.sample_lanes(edges),
            track_id=history.track_id if history else None,
            track_series=_sample_history(history, edges) if history else None,
            cut_times=select_visible(series.find_cuts()),
            mark_times=select_visible(series.find_times(marked_frames)),
            model_change_times=select_visible(series.find_model_changes()),
            has_target=series.has_target,
            description=analysis.description,
        )

    @property
    def span(self) -> tuple[float, float]:
        """The start of the first bin and the end of the last."""
        return float(self.series.edges[0]), float(self.series.edges[-1])


class TrackBars(NamedTuple):
    """The bars in one lane of the timeline. Each array has the shape (bars,).

    Attributes:
        starts: The first bin of each bar.
        stops: The bin after its last.
        track_ids: Its track.
        cue_indices: The index in `CUES` of the cue that leads in most of its bins.
    """

    starts: NDArray[np.intp]
    stops: NDArray[np.intp]
    track_ids: NDArray[np.int32]
    cue_indices: NDArray[np.intp]

    @classmethod
    def from_lane(cls, track_ids: NDArray[np.int32], cue_indices: NDArray[np.intp]) -> Self:
        """Return the bars of `track_ids` and `cue_indices`, which are rows of a `LaneSample`."""
        starts, stops = find_runs(track_ids)
        is_leading = cue_indices[:, None] == np.arange(cue_indices.max() + 1)
        leading_cues = np.add.reduceat(is_leading, starts, dtype=np.intp).argmax(axis=1)
        is_bar = track_ids[starts] != NO_TRACK_ID
        return cls(starts[is_bar], stops[is_bar], track_ids[starts[is_bar]], leading_cues[is_bar])


def find_runs(values: NDArray[np.generic]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return the start and the stop index of each run of equal elements in the 1-D `values`."""
    limits = np.flatnonzero(np.r_[True, values[1:] != values[:-1], True])
    return limits[:-1], limits[1:]


def _sample_history(history: TrackHistory, edges: NDArray[np.float64]) -> SeriesSample:
    """Return the maximum saliency and the shares of `history` in the bins between `edges`."""
    bins = FrameTable(history.times).bin_rows(edges)
    # A bin is covered if the spot at its start lasts into it, or if a spot starts within it.
    next_rows = history.times.searchsorted(edges - TIME_TOLERANCE_SECONDS)
    is_covered = bins.has_frame & (edges[:-1] < history.end_times[bins.first_rows])
    has_spot = is_covered | (np.diff(next_rows) > 0)
    bins = bins._replace(has_frame=has_spot)
    totals = bins.reduce_column(np.add, history.saliency)
    totals[totals == 0] = 1
    return SeriesSample(
        edges,
        overall=np.where(has_spot, bins.reduce_column(np.maximum, history.saliency), np.nan),
        shares={
            name: bins.reduce_column(np.add, shares * history.saliency) / totals
            for name, shares in history.shares.items()
        },
        is_in_view=has_spot,
    )
