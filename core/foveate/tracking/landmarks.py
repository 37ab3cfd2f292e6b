"""A bounded memory of static tracks, from which a point regains its id when the view returns to it.

A new track is compared with the memory in three steps: a coarse descriptor selects a few
candidates, the camera's motion excludes those that are elsewhere, and an alignment under zoom and
roll verifies the rest.
"""

import math
from typing import Annotated, Protocol

import numpy as np

from foveate.kernels.grid import FEATURE_COUNT, Float32Array
from foveate.kernels.jit.decorators import device_function
from foveate.kernels.patches import (
    MAX_WINDOW_RADIUS,
    TEMPLATE_SHAPE,
    TEMPLATE_SIZE,
    WEIGHT_PLANE,
    align_template,
    apply_window,
    search_template,
    warp_template,
)
from foveate.kernels.pyramid import get_level_bounds
from foveate.kernels.records import RecordTable, build_record_dtype
from foveate.kernels.simd.float32 import (
    FLOAT_LANE_COUNT,
    broadcast_scalar,
    load_vector,
    reduce_sum,
)
from foveate.tracking.arithmetic import EPSILON, compute_norm, multiply_complex
from foveate.tracking.camera_motion import CameraMotion, compute_background_flow
from foveate.tracking.point_tracking import capture_template, shift_position
from foveate.tracking.track_table import TrackState
from foveate.tracking.tracking_frame import (
    TrackingFrame,
    convert_to_cells,
    convert_to_pixels,
    get_cell_size,
    is_inside_frame,
    sample_at_pixel,
)

#: When the memory is full, the landmark that was seen longest ago is discarded.
MAX_LANDMARK_COUNT = 256
_FIRST_VIEW = 0
_LATEST_VIEW = 1
_VIEW_COUNT = 2
_MIN_VIEW_LEVEL = 1  # A view of the first level would include little of the point's surroundings.

# A descriptor has the central samples of a patch of this level: 4 x 4 blocks of 2 x 2 cells.
_DESCRIPTOR_LEVEL = 2
_BLOCK_COUNT = 4
_BLOCK_SIZE = 2
_DESCRIPTOR_SHAPE = (FEATURE_COUNT, _BLOCK_COUNT**2)
_CANDIDATE_COUNT = 4
_MIN_DESCRIPTOR_SIMILARITY = 0.4  # a cosine

# A landmark is expected within this many frame diagonals of its predicted position, plus this
# fraction of the distance that the background has moved since it was seen.
_MIN_POSITION_TOLERANCE = 0.05
_ODOMETRY_ERROR = 0.3
# Within this many diagonals of that position, the geometry supports a match, so this bonus is added
# to its similarity and correlation. It decides for faint points, and between points along an edge.
_PREDICTION_RADIUS = 0.022
_PREDICTION_BONUS = 0.15

# Correlations: below the first, no zoom or roll is tried, and the second verifies a match.
_MIN_INITIAL_CORRELATION = 0.6
_MIN_MATCH_CORRELATION = 0.88
_CERTAIN_CORRELATION = 0.96
# Steps of 10% in zoom and 7 degrees in roll. Each is repeated while the correlation rises.
_WARP_STEPS = np.exp(np.array([0.1, -0.1, 0.12j, -0.12j]))
_MAX_WARP_STEP_COUNT = 3
# The largest distance of the match from the new track, in diagonals beyond the track's radius.
_MAX_MATCH_DISTANCE = 0.012
# Two landmarks that were tracked at the same time are different points. If both match within this
# many diagonals and this difference in correlation, the pattern repeats and neither is accepted.
_AMBIGUOUS_DISTANCE = 0.008
_AMBIGUOUS_CORRELATION_MARGIN = 0.05


class Landmark(Protocol):
    """A record of the landmark memory. Its id is 0 while it is unused."""

    id: int
    first_time: float  # seconds, on the tracker's clock
    last_time: float
    observed_seconds: float
    position: complex  # predicted, in pixels; it may be far outside the frame
    camera_distance: float  # pixels that the background has moved since `last_time`
    level_index: int  # of its views
    similarity: float  # scratch: of its best descriptor to the latest query
    best_view: int  # scratch: the view of that descriptor
    match_position: complex  # scratch: where that view matches
    match_correlation: float  # scratch: including the prediction bonus
    descriptors: Annotated[Float32Array, np.float32, (_VIEW_COUNT, *_DESCRIPTOR_SHAPE)]


LANDMARK_DTYPE = build_record_dtype(Landmark)
#: The shape of the array that holds the first and the latest view of each landmark.
VIEWS_SHAPE = (MAX_LANDMARK_COUNT, _VIEW_COUNT, *TEMPLATE_SHAPE)


@device_function
def update_landmarks(
    landmarks: RecordTable[Landmark],
    views: Float32Array,
    tracks: RecordTable[TrackState],
    frame: TrackingFrame,
    camera: CameraMotion,
    time: float,
) -> None:
    """Move `landmarks` with the `camera`, and store the persistent, static `tracks` among them.

    `views` has `VIEWS_SHAPE`. `frame` is the new keyframe, at `time` seconds.
    """
    if camera.is_moving:
        for index in range(len(landmarks)):
            landmark = landmarks[index]
            if landmark.camera_distance < math.inf:
                flow = compute_background_flow(camera, landmark.position)
                landmark.position += flow
                landmark.camera_distance += compute_norm(flow)
    for index in range(len(tracks)):
        track = tracks[index]
        is_new = landmarks[track.landmark_index].id != track.id
        is_sliding = track.is_ended and is_inside_frame(track.position, frame)
        if (track.is_moving or is_sliding) and not is_new:
            landmarks[track.landmark_index].id = 0
        if track.is_moving or track.is_ended or not (track.is_persistent and track.is_aligned):
            continue
        if is_new:
            track.landmark_index = _select_record_to_overwrite(landmarks)
        landmark = landmarks[track.landmark_index]
        if is_new:
            landmark.id = track.id
            landmark.first_time = time - track.age
            landmark.level_index = max(track.template_level, _MIN_VIEW_LEVEL)
        landmark.last_time = time
        landmark.observed_seconds = track.observed_seconds
        landmark.position = track.position
        landmark.camera_distance = 0.0
        for view_index in range(_FIRST_VIEW if is_new else _LATEST_VIEW, _VIEW_COUNT):
            view = views[track.landmark_index, view_index]
            _compute_descriptor(frame, track.position, view, landmark.descriptors[view_index])
            sample_at_pixel(frame.pyramids, frame, landmark.level_index, track.position, view)
            apply_window(view, MAX_WINDOW_RADIUS, MAX_WINDOW_RADIUS)


@device_function
def _select_record_to_overwrite(landmarks: RecordTable[Landmark]) -> int:
    """Return the index of an unused record, or else that of the landmark seen longest ago."""
    oldest_index = 0
    for index in range(len(landmarks)):
        if landmarks[index].id == 0:
            return index
        if landmarks[index].last_time < landmarks[oldest_index].last_time:
            oldest_index = index
    return oldest_index


@device_function
def _compute_descriptor(
    frame: TrackingFrame, position: complex, scratch: Float32Array, descriptor: Float32Array
) -> None:
    """Write the block means around `position` to `descriptor`, with zero mean and unit length."""
    sample_at_pixel(frame.pyramids, frame, _DESCRIPTOR_LEVEL, position, scratch)
    margin = (TEMPLATE_SIZE - _BLOCK_COUNT * _BLOCK_SIZE) // 2
    centre = TEMPLATE_SIZE // 2
    block_count = descriptor.shape[1]
    energy = EPSILON
    for feature in range(FEATURE_COUNT):
        total = 0.0
        for block in range(block_count):
            top = margin + block // _BLOCK_COUNT * _BLOCK_SIZE
            left = margin + block % _BLOCK_COUNT * _BLOCK_SIZE
            block_sum = 0.0
            for y in range(top, top + _BLOCK_SIZE):
                for x in range(left, left + _BLOCK_SIZE):
                    # Outside the frame, a sample counts as equal to the central one.
                    difference = scratch[feature, y, x] - scratch[feature, centre, centre]
                    block_sum += difference * scratch[WEIGHT_PLANE, y, x]
            descriptor[feature, block] = block_sum
            total += block_sum
        for block in range(block_count):
            descriptor[feature, block] -= total / block_count
            energy += descriptor[feature, block] ** 2
    for feature in range(FEATURE_COUNT):
        for block in range(block_count):
            descriptor[feature, block] /= math.sqrt(energy)


@device_function
def reidentify_track(
    tracks: RecordTable[TrackState],
    track_index: int,
    landmarks: RecordTable[Landmark],
    views: Float32Array,
    frame: TrackingFrame,
    templates: Float32Array,
    patches: Float32Array,
) -> None:
    """Give a new track the id and the exact point of the ended landmark that it shows, if any.

    Args:
        tracks: All tracks.
        track_index: The index of the new one.
        landmarks: The memory.
        views: Its views, of `VIEWS_SHAPE`.
        frame: The current frame.
        templates: The templates of all tracks.
        patches: A scratch buffer of two templates.
    """
    track = tracks[track_index]
    _compare_descriptors(landmarks, frame, track.spot_position, patches)
    max_distance = track.radius + _MAX_MATCH_DISTANCE * frame.diagonal
    best_index = -1
    for _ in range(_CANDIDATE_COUNT):
        index = _pop_best_candidate(landmarks)
        if index < 0:
            break
        landmark = landmarks[index]
        if landmark.id == track.id:
            continue
        _match_view(landmark, views[index, landmark.best_view], frame, track.spot_position, patches)
        distance = compute_norm(landmark.match_position - track.spot_position)
        is_match = landmark.match_correlation >= _MIN_MATCH_CORRELATION and distance < max_distance
        if is_match and landmark.id < track.id and not _is_tracked(landmark, tracks):
            best_index = index
            max_distance = distance
    if best_index < 0 or _is_ambiguous(landmarks[best_index], landmarks, frame.diagonal):
        return

    landmark = landmarks[best_index]
    if landmarks[track.landmark_index].id == track.id:
        landmarks[track.landmark_index].id = 0
    track.id = landmark.id
    track.is_reidentified = True
    track.landmark_index = best_index
    track.is_persistent = True
    track.observed_seconds += landmark.observed_seconds
    shift_position(track, landmark.match_position - track.position)
    capture_template(track, frame, templates)


@device_function
def _compare_descriptors(
    landmarks: RecordTable[Landmark], frame: TrackingFrame, position: complex, patches: Float32Array
) -> None:
    """Set the `similarity` of each landmark that can be at `position`, and 0 for the others."""
    query = patches[1, 0, :FEATURE_COUNT]  # A row of a template is as long as a descriptor's.
    _compute_descriptor(frame, position, patches[0], query)
    for index in range(len(landmarks)):
        landmark = landmarks[index]
        landmark.similarity = 0.0
        landmark.match_correlation = 0.0
        tolerance = _MIN_POSITION_TOLERANCE * frame.diagonal
        tolerance += _ODOMETRY_ERROR * landmark.camera_distance
        if landmark.id == 0 or compute_norm(landmark.position - position) > tolerance:
            continue
        for view_index in range(_VIEW_COUNT):
            descriptor = landmark.descriptors[view_index]
            products = broadcast_scalar(0)
            for feature in range(FEATURE_COUNT):
                for x in range(0, descriptor.shape[1], FLOAT_LANE_COUNT):
                    products += load_vector(descriptor, feature, x) * load_vector(query, feature, x)
            similarity = reduce_sum(products)
            if similarity > landmark.similarity:
                landmark.similarity = similarity
                landmark.best_view = view_index
        landmark.similarity += _compute_prediction_bonus(landmark, position, frame.diagonal)


@device_function
def _compute_prediction_bonus(landmark: Landmark, position: complex, diagonal: float) -> float:
    """Return `_PREDICTION_BONUS` if the camera's motion places `landmark` at `position`, else 0."""
    is_near = compute_norm(landmark.position - position) < _PREDICTION_RADIUS * diagonal
    return _PREDICTION_BONUS if is_near and landmark.camera_distance < math.inf else 0.0


@device_function
def _pop_best_candidate(landmarks: RecordTable[Landmark]) -> int:
    """Return the index of the best remaining candidate, or -1, and reset its `similarity`."""
    best_index = 0
    for index in range(len(landmarks)):
        if landmarks[index].similarity > landmarks[best_index].similarity:
            best_index = index
    if landmarks[best_index].similarity < _MIN_DESCRIPTOR_SIMILARITY:
        return -1
    landmarks[best_index].similarity = 0.0
    return best_index


@device_function
def _match_view(
    landmark: Landmark,
    view: Float32Array,
    frame: TrackingFrame,
    position: complex,
    patches: Float32Array,
) -> None:
    """Align `view` with `frame` near `position`, and store the match in `landmark`."""
    level = get_level_bounds(frame.levels, landmark.level_index)
    cell_size = get_cell_size(frame, landmark.level_index)
    start = convert_to_cells(position, cell_size)
    correlation, centre = align_template(view, frame.pyramids, level, start, patches[0])
    if correlation < _MIN_INITIAL_CORRELATION:
        correlation, centre = search_template(view, frame.pyramids, level, start, patches[0])
    best_factor = 1 + 0j
    for step_index in range(len(_WARP_STEPS)):
        for _ in range(_MAX_WARP_STEP_COUNT):
            if not _MIN_INITIAL_CORRELATION <= correlation < _CERTAIN_CORRELATION:
                break
            factor = multiply_complex(best_factor, _WARP_STEPS[step_index])
            warp_template(view, factor, patches[1])
            match = align_template(patches[1], frame.pyramids, level, centre, patches[0])
            if match[0] <= correlation:
                break
            correlation, centre = match
            best_factor = factor
    landmark.match_position = convert_to_pixels(centre, cell_size)
    bonus = _compute_prediction_bonus(landmark, landmark.match_position, frame.diagonal)
    landmark.match_correlation = correlation + bonus


@device_function
def _is_tracked(landmark: Landmark, tracks: RecordTable[TrackState]) -> bool:
    is_tracked = False
    for index in range(len(tracks)):
        is_tracked |= tracks[index].id == landmark.id
    return is_tracked


@device_function
def _is_ambiguous(match: Landmark, landmarks: RecordTable[Landmark], diagonal: float) -> bool:
    """Return whether a different point matches where `match` does; see `_AMBIGUOUS_DISTANCE`."""
    for index in range(len(landmarks)):
        other = landmarks[index]
        if other.match_correlation < match.match_correlation - _AMBIGUOUS_CORRELATION_MARGIN:
            continue
        was_concurrent = other.first_time < match.last_time and match.first_time < other.last_time
        distance = compute_norm(other.match_position - match.match_position)
        if other.id != match.id and was_concurrent and distance < _AMBIGUOUS_DISTANCE * diagonal:
            return True
    return False
