"""The normalized scanpath saliency (NSS) of each frame: the model's agreement with the viewers."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PyQt5.QtCore import QObject, pyqtSignal

from foveate import Attention
from foveate.evaluation.metrics import (
    compute_cell_indices,
    compute_scoring_shape,
    compute_z_scores,
    scoring_map,
)
from foveate.processing import process_source
from foveate_app.player.background.jobs import BackgroundJob, JobManager
from foveate_app.player.background.throttle import Throttle
from foveate_app.player.gaze.source_fixations import SourceFixations
from foveate_app.player.gaze.table_state import GazeTableState
from foveate_app.player.playback.controller import PlaybackController
from foveate_app.player.playback.frame_reader import FrameReader
from foveate_app.player.playback.source_manager import SourceManager
from foveate_app.player.rendering.display import DisplayController
from foveate_app.player.tasks.runner import SourceTaskRunner

NSS_JOB_TITLE = "Comparing with the viewers"
# Limit on the total size of the stored maps. Of a long clip, evenly spaced frames are stored.
_MAX_STORED_CELLS = 30_000_000
# Frames that are closer than this belong to the same minimum of the series.
_MIN_SEPARATION_SECONDS = 0.5
# Minimum time between two starts of the job, while the user keeps changing the model.
_RESTART_INTERVAL_MS = 500


@dataclass(frozen=True)
class ZScoreMaps:
    """A clip's standardized saliency maps, with which other fixations are scored without the model.

    Attributes:
        frame_indices: The frame of each map, in increasing order.
        z_scores: Shape (maps, rows, columns). Each map has mean 0 and variance 1, at the
            resolution of `compute_scoring_shape`.
    """

    frame_indices: NDArray[np.intp]
    z_scores: NDArray[np.float16]

    def compute_nss(self, source_fixations: SourceFixations) -> NDArray[np.float64]:
        """Return each map's mean z-score at `source_fixations`, shape (maps,). NaN if none."""
        # A fixation spans a range of maps. Make one sample for each (fixation, map) pair.
        map_spans = np.searchsorted(self.frame_indices, source_fixations.frame_spans)
        start_maps = map_spans[:, 0]
        stop_maps = map_spans[:, 1]
        # From here on, each array has one element for each sample.
        fixation_indices = np.repeat(np.arange(len(start_maps)), stop_maps - start_maps)
        first_sample_indices = np.searchsorted(fixation_indices, fixation_indices)
        offsets_in_span = np.arange(len(fixation_indices)) - first_sample_indices
        map_indices = start_maps[fixation_indices] + offsets_in_span

        points = source_fixations.visible_fixations.points[fixation_indices]
        rows, columns = compute_cell_indices(self.z_scores.shape[1:], points)
        sample_scores = self.z_scores[map_indices, rows, columns]
        map_count = len(self.frame_indices)
        score_sums = np.bincount(map_indices, weights=sample_scores, minlength=map_count)
        sample_counts = np.bincount(map_indices, minlength=map_count)
        return np.asarray(score_sums / np.where(sample_counts, sample_counts, np.nan))


class _MapsKey(NamedTuple):
    """The source and the model revision for which maps are computed."""

    reader: FrameReader
    model_revision: int


class NssSeries(QObject):
    """Scores the current clip in the background, and again whenever the model changes.

    Attributes:
        frame_indices: The scored frames. Empty until the job has finished.
        scores: The NSS of each of `frame_indices`, or NaN for a frame with no fixation.

    Signals:
        changed: The attributes were updated.
    """

    changed = pyqtSignal()

    def __init__(
        self,
        sources: SourceManager,
        playback: PlaybackController,
        display: DisplayController,
        task_runner: SourceTaskRunner,
        jobs: JobManager,
        gaze_state: GazeTableState,
    ) -> None:
        """Start with an empty series.

        Args:
            sources: Provides the source to score.
            playback: Provides the frame times, and seeks to the minima.
            display: Provides the model revision of the displayed frame.
            task_runner: Starts the job that computes the maps.
            jobs: Cancels that job when it is obsolete.
            gaze_state: Provides the fixations.
        """
        super().__init__()
        self.frame_indices: NDArray[np.intp] = np.zeros(0, np.intp)
        self.scores: NDArray[np.float64] = np.zeros(0)
        self._sources = sources
        self._playback = playback
        self._display = display
        self._task_runner = task_runner
        self._jobs = jobs
        self._gaze_state = gaze_state
        self._maps: ZScoreMaps | None = None
        self._maps_key: _MapsKey | None = None
        self._job_throttle = Throttle(self, _RESTART_INTERVAL_MS, self._start_job)
        gaze_state.changed.connect(self._update_scores)
        for signal in (gaze_state.changed, display.rendered_frame_changed, sources.source_changed):
            signal.connect(self._invalidate_stale_maps)

    def seek_next_minimum(self) -> None:
        """Pause at the lowest minimum of the series, or at the next lowest if already at one."""
        playhead = self._playback.playhead
        if playhead is None:
            return
        frame_times = playhead.frame_times[self.frame_indices]
        remaining_scores = self.scores.copy()
        frames_by_ascending_score = []
        # Non-maximum suppression, from the lowest score upwards.
        while not np.isnan(remaining_scores).all():
            lowest_index = np.nanargmin(remaining_scores)
            frames_by_ascending_score.append(int(self.frame_indices[lowest_index]))
            time_distances = np.abs(frame_times - frame_times[lowest_index])
            remaining_scores[time_distances < _MIN_SEPARATION_SECONDS] = np.nan
        if frames_by_ascending_score:
            successor_by_frame = dict(pairwise(frames_by_ascending_score))
            target_index = successor_by_frame.get(playhead.position, frames_by_ascending_score[0])
            self._playback.pause_at_frame(target_index)

    def _invalidate_stale_maps(self) -> None:
        """Discard the maps and schedule a new job, if the source or the model has changed."""
        reader = self._sources.frame_reader
        rendered_frame = self._display.rendered_frame
        maps_key = None
        if reader and rendered_frame and self._gaze_state.table and self._playback.playhead:
            maps_key = _MapsKey(reader, rendered_frame.model_revision)
        if maps_key == self._maps_key:
            return
        if maps_key is not None and self._gaze_state.source_fixations is None:
            # New maps are not needed until there are fixations to score.
            return
        self._maps_key = maps_key
        self._maps = None
        self._jobs.cancel_jobs(NSS_JOB_TITLE)
        self._job_throttle.schedule_call()
        self._update_scores()

    def _start_job(self) -> None:
        if self._maps_key:
            self._task_runner.start_task(NSS_JOB_TITLE, _compute_z_score_maps, self._set_maps)

    def _set_maps(self, maps: ZScoreMaps) -> None:
        self._maps = maps
        self._update_scores()

    def _update_scores(self) -> None:
        source_fixations = self._gaze_state.source_fixations
        if self._maps and source_fixations:
            self.frame_indices = self._maps.frame_indices
            self.scores = self._maps.compute_nss(source_fixations)
        else:
            self.frame_indices = np.zeros(0, np.intp)
            self.scores = np.zeros(0)
        self.changed.emit()


def _compute_z_score_maps(
    job: BackgroundJob, reader: FrameReader, attention: Attention
) -> ZScoreMaps:
    """Process the source of `reader` with frozen weights. Maps of unreadable frames are NaN."""
    attention.configure(frozen=True)
    with reader.source_factory.open() as source:
        frame_count = source.frame_count or 1
        map_shape = compute_scoring_shape(source.size)
        frame_step = math.ceil(frame_count * math.prod(map_shape) / _MAX_STORED_CELLS)
        frame_indices = np.arange(0, frame_count, frame_step)
        z_scores = np.full((len(frame_indices), *map_shape), np.nan, np.float16)
        frames_and_results = process_source(
            attention,
            source,
            every=frame_step,
            on_frame=lambda frame: job.report_progress(frame.index, frame_count),
        )
        for frame, result in frames_and_results:
            saliency = scoring_map(result.saliency, source.size)
            z_scores[frame.index // frame_step] = compute_z_scores(saliency)
    return ZScoreMaps(frame_indices, z_scores)
