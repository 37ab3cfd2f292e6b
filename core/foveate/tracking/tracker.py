"""`SpotTracker`, which owns the track table of one stream and runs each frame's tracking steps.

1. `point_tracking` moves each track to where its template matches the new frame.
2. A few times a second, at a keyframe, `camera_motion` measures the background's motion, `objects`
   updates the boxes of what moves against it, and `landmarks` stores what does not.
3. `association` gives the cost of each pair of a track and a spot, for a linear assignment.
4. `lifecycle` applies the assignment, and `landmarks` restores the ids of points that return.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from lap import lapjv
from numpy.typing import NDArray

from foveate.kernels.grid import (
    BoolArray,
    Float32Array,
    Float64Array,
    Int64Array,
    allocate_aligned_zeros,
)
from foveate.kernels.jit.decorators import monomorphic_kernel
from foveate.kernels.patches import TEMPLATE_SHAPE
from foveate.kernels.records import RecordTable, allocate_records
from foveate.kernels.simd.memory import copy_record
from foveate.tracking.association import NO_MATCH_COST, Candidates, compute_costs
from foveate.tracking.camera_motion import FLOW_SHAPE, estimate_camera_motion
from foveate.tracking.keyframe import Keyframe, store_keyframe
from foveate.tracking.landmarks import (
    LANDMARK_DTYPE,
    MAX_LANDMARK_COUNT,
    VIEWS_SHAPE,
    Landmark,
    reidentify_track,
    update_landmarks,
)
from foveate.tracking.lifecycle import MAX_TRACK_COUNT, advance_tracks
from foveate.tracking.motion_boxes import BOX_SCRATCH_SHAPE
from foveate.tracking.objects import update_objects
from foveate.tracking.point_tracking import follow_point
from foveate.tracking.track_table import TRACK_DTYPE, TrackState
from foveate.tracking.tracking_frame import TrackingFrame

# In seconds: long enough for a slow object to move by a measurable distance.
_KEYFRAME_INTERVAL = 0.13
# How fast the background model may change, in feature units per second; intensity spans 0..1.
_BACKGROUND_RATE = 0.17

#: The fields of a named tuple. Numba dispatches on a plain tuple in half the time.
type Fields = tuple[Any, ...]


class TrackingResult(NamedTuple):
    """The tracks after one frame, and the track of each of its first `MAX_CANDIDATES` spots.

    Attributes:
        tracks: All tracks, including the dormant ones, as records of `TRACK_DTYPE`. After
            smoothing, the displayed ones come first, by rank.
        track_ids: For each spot, the id of its track. Spots on one moving object share it.
        is_persistent: For each spot, whether its track is persistent.
        observed_seconds: For each spot, the total duration of its track's hits.
        landmark_ids: The id in each record of the landmark memory at the last keyframe, or 0 if it
            was unused.
    """

    tracks: NDArray[np.void]
    track_ids: Int64Array
    is_persistent: BoolArray
    observed_seconds: Float64Array
    landmark_ids: Int64Array


class SpotTracker:
    """The tracks and the landmark memory of one stream. An id never passes to another object."""

    def __init__(self) -> None:
        self._next_id = 1
        self._time = 0.0  # the sum of the frames' durations
        self._templates = allocate_aligned_zeros((MAX_TRACK_COUNT, *TEMPLATE_SHAPE), np.float32)
        self._landmark_views = np.zeros(VIEWS_SHAPE, np.float32)
        self._patches = allocate_aligned_zeros((2, *TEMPLATE_SHAPE), np.float32)
        self._box_scratch = allocate_aligned_zeros(BOX_SCRATCH_SHAPE, np.float32)
        self._flow = np.zeros(FLOW_SHAPE, complex)
        self.reset_tracks()

    def reset_tracks(self) -> None:
        """End all tracks and forget all landmarks, as after a seek."""
        self._tracks = np.zeros(0, TRACK_DTYPE)
        self._landmarks = np.zeros(MAX_LANDMARK_COUNT, LANDMARK_DTYPE)
        self._landmark_ids = self._landmarks["id"].copy()
        self._discard_keyframe()

    def start_shot(self) -> None:
        """End all tracks at a cut. Landmarks and the taught target can regain their ids."""
        self._tracks = self._tracks[self._tracks["is_target"]]
        self._tracks["is_dormant"] = True
        self._tracks["is_displayed"] = False
        self._tracks["seconds_since_hit"] = math.inf
        self._landmarks["camera_distance"] = math.inf
        self._discard_keyframe()

    def release_target(self) -> None:
        """Make the taught target's track an ordinary one, which the next target cannot resume."""
        self._tracks = self._tracks.copy()  # The last result has the same table.
        self._tracks["is_target"] = False
        self._tracks["target_seconds"] = 0.0

    def _discard_keyframe(self) -> None:
        self._keyframe: Keyframe | None = None
        self._keyframe_cell_size = 0j  # It identifies the keyframe's grid.
        self._is_camera_moving = False
        self._keyframe_time = self._time
        self._shift_since_keyframe = 0j

    def update_tracks(
        self, frame: TrackingFrame, candidates: Candidates, persistence: float
    ) -> TrackingResult:
        """Follow the tracks into `frame`, link its spots to them, and start a track for the rest.

        Args:
            frame: The next frame.
            candidates: Its spots, at most `MAX_CANDIDATES`.
            persistence: The seconds of hits after which a track is persistent.

        Returns:
            A new table; earlier results are not modified.
        """
        self._time += frame.duration
        self._shift_since_keyframe += frame.global_shift
        previous_count = len(self._tracks)
        spot_count = len(candidates.spots)
        tracks = allocate_records(previous_count + spot_count, TRACK_DTYPE)
        frame_fields = tuple(frame)
        candidate_fields = tuple(candidates)
        _follow_tracks(
            self._tracks,
            frame_fields,
            self._is_camera_moving,
            self._templates,
            self._patches,
            tracks,
        )
        self._update_keyframe(tracks[:previous_count], frame)

        matrix_size = max(previous_count, spot_count, 1)
        costs = np.empty((matrix_size, matrix_size))
        _compute_cost_matrix(tracks, previous_count, frame_fields, candidate_fields, costs)
        assignment = lapjv(costs, return_cost=False)[0]
        spot_tracks = (
            np.empty(spot_count, np.int64),
            np.empty(spot_count, np.bool_),
            np.empty(spot_count),
        )
        track_count, self._next_id = _apply_assignment(
            tracks,
            previous_count,
            assignment,
            costs,
            candidate_fields,
            frame_fields,
            persistence,
            self._next_id,
            self._landmarks,
            self._landmark_views,
            self._templates,
            self._patches,
            *spot_tracks,
        )
        self._tracks = tracks[:track_count]
        return TrackingResult(self._tracks, *spot_tracks, self._landmark_ids)

    def _update_keyframe(self, tracks: NDArray[np.void], frame: TrackingFrame) -> None:
        """Make `frame` the keyframe if one is due, and update `tracks` from the last one."""
        keyframe = self._keyframe
        elapsed = self._time - self._keyframe_time
        max_background_step = math.inf
        if keyframe is None or frame.cell_size != self._keyframe_cell_size:
            self._keyframe_cell_size = frame.cell_size
            pyramids, background = allocate_aligned_zeros((2, *frame.pyramids.shape), np.float32)
            keyframe = self._keyframe = Keyframe(pyramids, background)
            tracks["has_keyframe_position"] = False
        elif elapsed < _KEYFRAME_INTERVAL:
            return
        else:
            self._is_camera_moving = _compare_with_keyframe(
                tracks,
                frame,
                keyframe,
                elapsed,
                self._shift_since_keyframe,
                self._time,
                self._landmarks,
                self._landmark_views,
                self._templates,
                self._patches,
                self._flow,
                self._box_scratch,
            )
            self._landmark_ids = self._landmarks["id"].copy()
            if not self._is_camera_moving:
                max_background_step = _BACKGROUND_RATE * elapsed
        store_keyframe(frame.pyramids, frame.levels, max_background_step, keyframe)
        self._keyframe_time = self._time
        self._shift_since_keyframe = 0j


@monomorphic_kernel
def _follow_tracks(
    previous_tracks: RecordTable[TrackState],
    frame_fields: Fields,
    is_camera_moving: bool,
    templates: Float32Array,
    patches: Float32Array,
    tracks: RecordTable[TrackState],
) -> None:
    """Copy `previous_tracks` to the start of `tracks`, and move them to the new frame."""
    frame = TrackingFrame(*frame_fields)
    for index in range(len(previous_tracks)):
        track = tracks[index]
        copy_record(previous_tracks[index], track)
        track.age += frame.duration
        track.seconds_since_hit += frame.duration
        follow_point(track, frame, is_camera_moving, templates, patches[0])


@monomorphic_kernel
def _compare_with_keyframe(
    tracks: RecordTable[TrackState],
    frame: TrackingFrame,
    keyframe: Keyframe,
    elapsed: float,
    shift: complex,
    time: float,
    landmarks: RecordTable[Landmark],
    views: Float32Array,
    templates: Float32Array,
    patches: Float32Array,
    flow: NDArray[np.complex128],
    box_scratch: Float32Array,
) -> bool:
    """Update the objects and the landmarks, and return whether the camera is moving.

    `frame` is at `time` seconds, and follows `keyframe` by `elapsed` seconds and `shift` pixels.
    """
    camera = estimate_camera_motion(keyframe.pyramids, frame, shift, patches, flow)
    update_objects(tracks, frame, keyframe, elapsed, camera, templates, patches, box_scratch)
    update_landmarks(landmarks, views, tracks, frame, camera, time)
    return camera.is_moving


@monomorphic_kernel
def _compute_cost_matrix(
    tracks: RecordTable[TrackState],
    track_count: int,
    frame_fields: Fields,
    candidate_fields: Fields,
    costs: Float64Array,
) -> None:
    """Fill the square matrix `costs`, which has a row for each track and a column for each spot."""
    frame = TrackingFrame(*frame_fields)
    candidates = Candidates(*candidate_fields)
    for row in range(len(costs)):
        for column in range(len(costs)):
            costs[row, column] = NO_MATCH_COST
        if row < track_count and not tracks[row].is_ended:
            compute_costs(tracks[row], frame, candidates, costs[row])


@monomorphic_kernel
def _apply_assignment(
    tracks: RecordTable[TrackState],
    previous_count: int,
    assignment: NDArray[np.int32],
    costs: Float64Array,
    candidate_fields: Fields,
    frame_fields: Fields,
    persistence: float,
    next_id: int,
    landmarks: RecordTable[Landmark],
    views: Float32Array,
    templates: Float32Array,
    patches: Float32Array,
    track_ids: Int64Array,
    is_persistent: BoolArray,
    observed_seconds: Float64Array,
) -> tuple[int, int]:
    """Call `advance_tracks` and return its result, and restore the ids of returning landmarks.

    The last three arguments receive the per-spot arrays of `TrackingResult`.
    """
    frame = TrackingFrame(*frame_fields)
    track_count, next_id = advance_tracks(
        tracks,
        previous_count,
        assignment,
        costs,
        Candidates(*candidate_fields),
        frame,
        persistence,
        next_id,
        templates,
        patches,
    )
    tracks = tracks[:track_count]
    for index in range(track_count):
        track = tracks[index]
        if track.needs_reidentification:
            reidentify_track(tracks, index, landmarks, views, frame, templates, patches)
        for spot_index in range(len(track_ids)):
            if track.spot_mask & (1 << spot_index):
                track_ids[spot_index] = track.id
                is_persistent[spot_index] = track.is_persistent
                observed_seconds[spot_index] = track.observed_seconds
    return track_count, next_id
