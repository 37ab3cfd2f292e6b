"""Everything that one model has computed for one source."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foveate import Frame, Result, Weights
from foveate.frame import TIME_TOLERANCE_SECONDS
from foveate_app.player.analysis.time_series import TimeSeries
from foveate_app.player.analysis.track_catalogue import TrackCatalogue
from foveate_app.player.analysis.track_store import TrackStore

# The length of a live source's time axis.
LIVE_SPAN_SECONDS = 30.0


class ModelVersion(NamedTuple):
    """The model between two changes by the user.

    Attributes:
        state: Compares equal for models that give the same results.
        is_adaptive: Whether the weights change from frame to frame.
        description: The profile and the main settings, as text.
    """

    state: object
    is_adaptive: bool
    description: str


class SourceAnalysis:
    """The time series and the tracks of a source.

    With fixed weights, a background pass over the whole file writes them, exactly as an export
    would. Under adaptation, and for a live source or a still image, playback writes them.

    Attributes:
        model_version: The model. Only a live source's analysis continues across a change.
        series: The values of each frame.
        tracks: The tracked spots of each frame.
        catalogue: The persistent tracks.
        has_frozen_scan: Whether `series` is from a scan of an adaptive model, not from playback.
        initial_weights: Under adaptation, the weights with which playback last left frame 0.
        is_complete: Whether the background pass has finished.
        revision: The number of results written.
    """

    def __init__(
        self, frame_times: NDArray[np.float64] | None, model_version: ModelVersion
    ) -> None:
        """Start empty, for `model_version`. `frame_times` is in seconds, or None if live."""
        self.model_version = model_version
        self.series = TimeSeries(frame_times)
        self.tracks = TrackStore(frame_times)
        self.catalogue = TrackCatalogue()
        self.has_frozen_scan = False
        self.initial_weights: Weights | None = None
        self.is_complete = False
        self.revision = 0
        self._frame_times = frame_times
        self._has_pending_seek = False

    @property
    def is_live(self) -> bool:
        """Whether the source is a camera or a stream."""
        return self._frame_times is None

    @property
    def is_from_playback(self) -> bool:
        """Whether playback writes the tracks, so that there is no background pass."""
        if self._frame_times is None or len(self._frame_times) == 1:
            return True
        return self.model_version.is_adaptive

    @property
    def description(self) -> str:
        """The model, and under adaptation which frames and weights the values are of."""
        description = self.model_version.description
        if self.has_frozen_scan:
            return f"{description}: scanned with frozen weights"
        if self.model_version.is_adaptive:
            return f"{description}: as played"
        return description

    def has_tracks(self, frame_index: int) -> bool:
        """Return whether the spots of `frame_index` are stored with their tracks."""
        return self.tracks.get_frame_spots(frame_index) is not None

    def add_background_result(self, frame: Frame, result: Result) -> None:
        """Add the `result` of `frame` from the background pass, which starts at frame 0."""
        if result.index == 0:
            self.catalogue = TrackCatalogue()
        self.series.write_result(result, is_cut=result.restarted and result.index > 0)
        self._add_tracks(frame, result)

    def start_scan(self) -> None:
        """Prepare for the results of a scan. Under adaptation, they replace the played values."""
        if self.model_version.is_adaptive:
            self.has_frozen_scan = True
            self.series = TimeSeries(self._frame_times)

    def add_frame_values(self, result: Result, *, is_cut: bool) -> None:
        """Add the values of `result` and `is_cut`, but not its tracks, unless they are stored.

        With fixed weights, they are the values that the background pass computes for that frame.
        """
        if not self.series.has_frame(result.index) or is_cut:
            self.series.write_result(result, is_cut=is_cut)
            self.revision += 1

    def add_playback_result(
        self, frame: Frame, result: Result, *, is_seek: bool, is_playing: bool
    ) -> bool:
        """Add a result of playback, if `is_from_playback`. Return whether it was stored.

        Args:
            frame: The frame.
            result: Its result from `Attention.process`.
            is_seek: Whether `frame` does not continue the previous one.
            is_playing: If false, a frame that is stored already stays as it is, so that stepping
                through a track keeps its id.
        """
        self._has_pending_seek |= is_seek
        is_stored = self.has_tracks(result.index)
        if self.is_live:
            self.catalogue.remove_tracks_by_end_time(-math.inf, result.time - LIVE_SPAN_SECONDS)
        elif result.index == 0:
            # The ids count from 1 again.
            self.tracks = TrackStore(self._frame_times)
            self.catalogue = TrackCatalogue()
            self.initial_weights = result.weights
        elif is_stored and not is_playing:
            return False
        elif is_stored:
            self.catalogue.remove_tracks_by_end_time(
                result.time - TIME_TOLERANCE_SECONDS, result.time + TIME_TOLERANCE_SECONDS
            )
        if self._has_pending_seek and not self.is_live:
            self.catalogue.end_active_tracks()
            if not self.has_frozen_scan:
                self.series.start_segment()
        if not self.has_frozen_scan:
            self.series.write_result(result, is_cut=result.restarted and not is_seek)
        self._has_pending_seek = False
        self._add_tracks(frame, result)
        return True

    def _add_tracks(self, frame: Frame, result: Result) -> None:
        self.catalogue.add_result(frame, result)
        self.tracks.write_result(result)
        self.revision += 1
