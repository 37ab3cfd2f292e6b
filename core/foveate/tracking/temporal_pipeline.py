"""The stateful pipeline of one stream: shot detection, frame history, saliency and tracking."""

import math
from numbers import Real
from typing import NamedTuple

from foveate.errors import ImageError
from foveate.frame import DEFAULT_FRAME_DURATION_SECONDS, Frame
from foveate.kernels.grid import Float64Array
from foveate.model.config import MAX_CANDIDATES, ModelConfig
from foveate.model.cues.motion import Motion
from foveate.model.inputs import ImageLike, PreprocessedFrame
from foveate.model.pipeline import (
    SpotDetections,
    Workspace,
    compute_saliency,
    detect_spots,
    load_workspace,
)
from foveate.tracking.association import Candidates
from foveate.tracking.frame_history import FrameHistory
from foveate.tracking.lead_in import LeadIn
from foveate.tracking.motion_estimation import compare_frames
from foveate.tracking.peak_persistence import PeakPersistence, PersistenceEvidence
from foveate.tracking.shot_detection import CoarseFrame, FrameTransition, classify_transition
from foveate.tracking.smoothing import SmoothingParameters, TrackSmoother
from foveate.tracking.target_presence import PresenceFilter
from foveate.tracking.tracker import SpotTracker, TrackingResult
from foveate.tracking.tracking_frame import TrackingFrame

_MAX_CLIPPED_SECONDS = 2.0  # A longer run of black or white frames ends the shot.


class HistoryUpdate(NamedTuple):
    """A frame after it has entered the history.

    Attributes:
        preprocessed_frame: The frame, with its cue maps aggregated over the history.
        workspace: The calling thread's workspace, with the frame's features loaded.
        duration: Seconds since the previous frame.
        transition: The global change since the previous frame.
    """

    preprocessed_frame: PreprocessedFrame
    workspace: Workspace
    duration: float
    transition: FrameTransition


class TemporalResult(NamedTuple):
    """The output for one frame of a stream.

    Attributes:
        duration: Seconds since the previous frame.
        shot_duration: Seconds since tracking restarted, including `duration`.
        is_shot_start: Whether tracking restarted at this frame: the first frame, a cut or a seek.
        preprocessed_frame: The frame, with its cue maps aggregated over the history.
        detections: Its saliency map and spots.
        tracking_result: The tracks, in display order, and the track of each spot.
        is_target_in_view: Whether the taught target is in view.
        persistence_evidence: The generic model's persistent and transient peaks, while the latter
            dominate. It is None unless the adaptation is `robust` without `feedback`.
    """

    duration: float
    shot_duration: float
    is_shot_start: bool
    preprocessed_frame: PreprocessedFrame
    detections: SpotDetections
    tracking_result: TrackingResult
    is_target_in_view: bool
    persistence_evidence: PersistenceEvidence | None


class TemporalPipeline:
    """Processes one stream's frames in order. A new frame size or an earlier time resets it."""

    def __init__(self) -> None:
        self._previous_time: float | None = None
        self._previous_config: ModelConfig | None = None
        self._shot_duration = 0.0
        self._history = FrameHistory()
        self._tracker = SpotTracker()
        self._smoother = TrackSmoother()
        self._presence_filter = PresenceFilter()
        self._peak_persistence = PeakPersistence()
        self.reset_history()

    def reset_history(self, lead_in: LeadIn = ()) -> None:
        """Discard the earlier frames, so that the next one starts a shot.

        Args:
            lead_in: The frames that directly precede the next one. They refill the history, and
                are not tracked.
        """
        self._lead_in = lead_in
        self._frame_size: tuple[int, int] | None = None
        self._latest_frame: CoarseFrame | None = None
        self._last_tracked_frame: CoarseFrame | None = None
        # The last frame before a run of clipped frames, and the time at which that run began.
        self._last_unclipped: tuple[CoarseFrame, float] | None = None
        self._history.clear()

    def release_target(self) -> None:
        """Stop reserving a track id for the taught target, which has been replaced or removed."""
        self._tracker.release_target()

    def resolve_frame_time(self, frame: ImageLike, time: float | None = None) -> float:
        """Return `time`, else the time of `frame`, else that of the next frame at the default rate.

        Raises:
            ImageError: If the time is not a finite number.
        """
        if time is None and isinstance(frame, Frame):
            time = frame.time
        if time is None:
            if self._previous_time is None:
                return 0.0
            return self._previous_time + DEFAULT_FRAME_DURATION_SECONDS
        if not isinstance(time, Real) or not math.isfinite(time):
            raise ImageError(f"A frame's time must be a number of seconds, not {time!r}")
        return float(time)

    def process_frame(
        self, frame: PreprocessedFrame, time: float, config: ModelConfig, weights: Float64Array
    ) -> TemporalResult:
        """Detect the spots of the next frame, and link them to the tracks.

        Args:
            frame: The result of `preprocess_frame`.
            time: Its time in seconds.
            config: The model's configuration. When this is another object than for the previous
                frame, the tracks are displayed unsmoothed.
            weights: The weight of each node of the configuration's hierarchy.
        """
        unaggregated_frame = frame
        frame, workspace, duration, transition = self.update_history(frame, time, config)
        compute_saliency(frame, config, config.hierarchy.uniform_weights, workspace)
        evidence = self._measure_persistence(workspace, config, duration, transition)
        workspace.fusion.apply_weights(config, weights)
        spot_count = max(MAX_CANDIDATES, config.settings.top)
        detections = detect_spots(workspace, frame.size, config, spot_count)

        current = self._latest_frame
        assert current is not None
        previous = None if transition.is_cut else self._last_tracked_frame
        is_shot_start = previous is None
        is_target_in_view = self._presence_filter.update_presence(
            unaggregated_frame, config.cues, duration, is_shot_start=is_shot_start
        )
        if self._last_tracked_frame is None:
            self._tracker.reset_tracks()
        elif is_shot_start:
            self._tracker.start_shot()
        if is_shot_start:
            self._shot_duration = 0.0
        if previous is None or previous.pyramids.shape != current.pyramids.shape:
            previous = current
        config_unchanged = config is self._previous_config and not is_shot_start
        self._previous_config = config
        self._last_tracked_frame = current

        feature_pyramids = workspace.feature_pyramids
        width, height = frame.size
        _, row_count, column_count = current.levels[0].tolist()
        cell_size = complex(width / column_count, height / row_count)
        shift = transition.global_shift
        pixel_shift = complex(shift.real * cell_size.real, shift.imag * cell_size.imag)
        grid = feature_pyramids.grid
        tracking_frame = TrackingFrame(
            pyramids=feature_pyramids.pyramids,
            levels=grid.levels,
            size=complex(width, height),
            cell_size=complex(width / grid.width, height / grid.height),
            diagonal=math.hypot(width, height),
            duration=duration,
            global_shift=pixel_shift,
        )
        cue_names = config.hierarchy.cue_names
        candidates = Candidates(
            detections.spots[:MAX_CANDIDATES],
            detections.shares,
            config.hierarchy.top_down_node,
            cue_names.index(Motion.name) if Motion.name in cue_names else -1,
            self._presence_filter.is_verified_in_frame,
        )
        tracking_result = self._tracker.update_tracks(
            tracking_frame, candidates, float(config.settings.persistence)
        )
        node_count = config.hierarchy.feature_nodes.stop
        smoothing = SmoothingParameters(node_count, cell_size, duration, config_unchanged)
        self._smoother.smooth_tracks(
            tracking_result.tracks, detections, previous, current, smoothing
        )
        self._shot_duration += duration
        return TemporalResult(
            duration,
            self._shot_duration,
            is_shot_start,
            frame,
            detections,
            tracking_result,
            is_target_in_view,
            evidence,
        )

    def update_history(
        self, frame: PreprocessedFrame, time: float, config: ModelConfig
    ) -> HistoryUpdate:
        """Add the next `frame`, at `time` seconds, to the history of the cues of `config`.

        This is the first step of `process_frame`: it neither detects spots nor updates tracks.
        """
        if self._lead_in:
            self._replay_lead_in(time, config)
        if self._frame_size is None or self._previous_time is None:
            duration = DEFAULT_FRAME_DURATION_SECONDS
        elif frame.size != self._frame_size or time < self._previous_time:
            self.reset_history()
            duration = DEFAULT_FRAME_DURATION_SECONDS
        else:
            duration = time - self._previous_time
        self._previous_time = time
        self._frame_size = frame.size

        workspace = load_workspace(frame, config)
        feature_pyramids = workspace.feature_pyramids
        previous = self._latest_frame
        current = CoarseFrame.from_pyramids(feature_pyramids.pyramids, feature_pyramids.grid)
        self._latest_frame = current
        if previous is None or previous.pyramids.shape != current.pyramids.shape:
            self._history.clear()
            self._last_unclipped = None
            previous = None
            transition = FrameTransition()
        else:
            transition = classify_transition(current, previous)

        if transition.is_cut or transition.is_clipped or not config.history_cues:
            self._history.clear()
        if config.history_cues:
            difference = None
            if previous is not None and config.has_temporal_cue:
                difference = compare_frames(current, previous, transition)
            frame = self._history.append_and_aggregate(frame, time, difference, config.history_cues)

        if transition.is_clipped:
            if previous is not None and previous.has_unclipped_content:
                self._last_unclipped = (previous, time)
            transition = self._classify_across_clipped_frames(current, time)
        return HistoryUpdate(frame, workspace, duration, transition)

    def _measure_persistence(
        self,
        workspace: Workspace,
        config: ModelConfig,
        duration: float,
        transition: FrameTransition,
    ) -> PersistenceEvidence | None:
        """Return the evidence in the generic maps of `workspace`, if the adaptation needs it."""
        needs_evidence = config.settings.adaptation == "robust" and not config.settings.feedback
        if transition.is_cut or self._last_tracked_frame is None or not needs_evidence:
            self._peak_persistence.reset_peaks()
        if not needs_evidence:
            return None
        # The saliency map has twice the resolution of the level that the shift refers to.
        shift = 2 * transition.global_shift
        return self._peak_persistence.measure_frame(workspace, config, duration, shift)

    def _replay_lead_in(self, next_time: float, config: ModelConfig) -> None:
        """Add the lead-in to the history, at the default rate where its times are unusable."""
        lead_in = self._lead_in
        self._lead_in = ()
        for frame_offset, (frame, time) in enumerate(lead_in, start=-len(lead_in)):
            if time is not None and time < next_time:
                self.update_history(frame, float(time), config)
            else:
                default_time = next_time + frame_offset * DEFAULT_FRAME_DURATION_SECONDS
                self.update_history(frame, default_time, config)

    def _classify_across_clipped_frames(self, current: CoarseFrame, time: float) -> FrameTransition:
        """Compare the first frame after a clipped run with the last frame before that run."""
        if not current.has_unclipped_content:
            return FrameTransition()
        if self._last_unclipped is None:
            return FrameTransition(is_cut=True)
        reference, clipping_start_time = self._last_unclipped
        transition = classify_transition(current, reference)
        if transition.is_clipped or time - clipping_start_time > _MAX_CLIPPED_SECONDS:
            return FrameTransition(is_cut=True)
        return transition
