"""Applies a frame's assignment to the track table: hits, coasting, ends and new tracks."""

import math

import numpy as np
from numpy.typing import NDArray

from foveate.kernels.grid import FEATURE_COUNT, Float32Array, Float64Array
from foveate.kernels.jit.decorators import device_function
from foveate.kernels.records import RecordTable
from foveate.kernels.simd.memory import copy_record
from foveate.model.config import MAX_CANDIDATES
from foveate.model.fusion_records import SpotRecord
from foveate.tracking.arithmetic import (
    compute_excess,
    compute_norm,
    compute_smoothing_factor,
    scale_vector,
)
from foveate.tracking.association import (
    NO_MATCH_COST,
    Candidates,
    compute_box_distance,
    is_on_target,
    sample_colour,
)
from foveate.tracking.point_tracking import (
    capture_template,
    locate_template,
    record_measurement,
    set_position,
    shift_position,
)
from foveate.tracking.track_table import TRACK_DTYPE, TrackState
from foveate.tracking.tracking_frame import TrackingFrame, is_inside_frame

_MAX_COASTING_TRACK_COUNT = 40
#: The tracks with a spot, those without one, and the taught target's.
MAX_TRACK_COUNT = MAX_CANDIDATES + _MAX_COASTING_TRACK_COUNT + 1

# To become persistent, a track needs this many hits, in this fraction of its frames.
_MIN_HIT_COUNT = 4
_MIN_HIT_RATE = 0.75
_DURATION_TOLERANCE = 1e-9  # seconds: the rounding error of a sum of frame durations
# A static track is compared with the landmark memory at this hit, when it becomes persistent, and
# then at this interval up to this age, both in seconds: at first, its surroundings may be cropped.
_REIDENTIFICATION_HIT_COUNT = 3
_REIDENTIFICATION_INTERVAL = 0.5
_MAX_REIDENTIFICATION_AGE = 1.8

# The seconds without a spot after which a static track ends: normally, and while the overlay
# displays it.
_STATIC_TIMEOUT = 0.6
_DISPLAYED_TIMEOUT = 1.8
# The seconds without a spot after which an object that its template still follows becomes dormant:
# while it moves, and while it does not.
_MOVING_TIMEOUT = 3.0
_IDLE_TIMEOUT = 0.6
# The seconds for which a hidden object coasts, and after which it is no longer even dormant.
_COASTING_TIMEOUT = 1.0
_DORMANT_TIMEOUT = 3.0
# An object without a spot has left once it is within this many half sizes of the frame's edge.
_EXIT_MARGIN = 0.8

# In seconds.
_APPEARANCE_TIME_CONSTANT = 0.3
_MOTION_SALIENCY_TIME_CONSTANT = 0.4
_MISMATCH_TIME_CONSTANT = 1.0
_MAX_FRAME_MISMATCH = 0.3  # so that a brief occlusion does not dominate the mean
# The fraction of a box, less the radius of its spot, within which that spot does not move it.
_CORE_FRACTION = 0.82
# A spot without a track belongs to a moving object if it is within this margin of its box.
_SHARED_SPOT_MARGIN = 0.019  # diagonals
# Hysteresis: the factor on the saliency of the spot that a track's marker is already on.
_DISPLAYED_SPOT_PRIORITY = 1.5
# In seconds as the strongest spot on the taught target: when a track becomes the target's, and
# when its priority stops growing.
_MIN_TARGET_SECONDS = 0.2
_MAX_TARGET_SECONDS = 1.0
# A longer step of that track, in radii of its spot, is a jump and does not change its velocity.
_MIN_JUMP_RADII = 2

_EMPTY_TRACK = np.zeros(1, TRACK_DTYPE)


@device_function
def advance_tracks(
    tracks: RecordTable[TrackState],
    previous_count: int,
    assignment: NDArray[np.int32],
    costs: Float64Array,
    candidates: Candidates,
    frame: TrackingFrame,
    persistence: float,
    next_id: int,
    templates: Float32Array,
    patches: Float32Array,
) -> tuple[int, int]:
    """Update the first `previous_count` of `tracks` in place, and append the new ones.

    Args:
        tracks: The table, with one spare record for each spot.
        previous_count: The number of tracks in it.
        assignment: For each of them, a column of `costs`.
        costs: The cost of each track (row) for each spot (column).
        candidates: The spots.
        frame: Their frame.
        persistence: The seconds of hits after which a track is persistent.
        next_id: The id of the first new track.
        templates: The templates of all tracks.
        patches: A scratch buffer of two templates.

    Returns:
        The new number of tracks, and the next id.
    """
    for index in range(previous_count):
        track = tracks[index]
        track.spot_mask = 0
        track.spot_index = -1
        if costs[index, assignment[index]] < NO_MATCH_COST:
            track.spot_index = assignment[index]
            track.spot_mask = 1 << track.spot_index
    unmatched_mask = _share_spots(tracks, previous_count, candidates.spots, frame.diagonal)

    track_count = 0
    coasting_count = 0
    for index in range(previous_count):
        track = tracks[index]
        if track.spot_index >= 0:
            if not track.is_aligned or _has_target_jumped(track, candidates):
                _move_to_spot(track, candidates.spots[track.spot_index], frame, templates, patches)
        else:
            if track.is_moving and track.is_aligned:
                track.observed_seconds += frame.duration
            else:
                track.miss_count += 1
            has_capacity = coasting_count < _MAX_COASTING_TRACK_COUNT
            if not ((_update_coasting(track, frame) and has_capacity) or track.is_target):
                continue
            if not track.is_target:
                coasting_count += 1
        if track_count < index:
            copy_record(track, tracks[track_count])
        track_count += 1

    for spot_index in range(len(candidates.spots)):
        if unmatched_mask & (1 << spot_index):
            _start_track(tracks, track_count, candidates.spots, spot_index, next_id)
            capture_template(tracks[track_count], frame, templates)
            track_count += 1
            next_id += 1

    for index in range(track_count):
        track = tracks[index]
        track.needs_reidentification = False
        if track.spot_index >= 0:
            _record_hit(track, candidates.spots[track.spot_index], frame, persistence)
        _update_motion_saliency(track, candidates, frame.duration)
        _update_target(tracks, track_count, index, candidates, frame.duration)
    return track_count, next_id


@device_function
def _share_spots(
    tracks: RecordTable[TrackState],
    track_count: int,
    spots: RecordTable[SpotRecord],
    diagonal: float,
) -> int:
    """Add each unmatched spot to the moving object that contains it. Return a mask of the rest."""
    unmatched_mask = (1 << len(spots)) - 1
    for index in range(track_count):
        unmatched_mask &= ~tracks[index].spot_mask
    for spot_index in range(len(spots)):
        if not unmatched_mask & (1 << spot_index):
            continue
        spot = spots[spot_index]
        nearest_index = -1
        min_distance = 1.0
        for index in range(track_count):
            track = tracks[index]
            is_located = track.is_aligned or track.spot_index >= 0
            if track.is_moving and is_located and not track.is_ended:
                offset = complex(spot.x, spot.y) - track.position
                margin = _SHARED_SPOT_MARGIN * diagonal
                distance = compute_box_distance(offset, track.half_size, margin)
                if distance < min_distance:
                    nearest_index = index
                    min_distance = distance
        if nearest_index >= 0:
            track = tracks[nearest_index]
            unmatched_mask &= ~(1 << spot_index)
            track.spot_mask |= 1 << spot_index
            if track.spot_index < 0 or (
                _compute_priority(track, spot) > _compute_priority(track, spots[track.spot_index])
            ):
                track.spot_index = spot_index
    return unmatched_mask


@device_function
def _compute_priority(track: TrackState, spot: SpotRecord) -> float:
    """Return the score by which one of the spots of `track` is chosen to represent it."""
    distance = compute_norm(complex(spot.x, spot.y) - track.display_position)
    return spot.saliency * (_DISPLAYED_SPOT_PRIORITY if distance < track.display_radius else 1.0)


@device_function
def _has_target_jumped(track: TrackState, candidates: Candidates) -> bool:
    """Return whether the spot of `track` is on the taught target, and far outside its box."""
    spot = candidates.spots[track.spot_index]
    offset = complex(spot.x, spot.y) - track.position
    is_outside = compute_box_distance(offset, track.half_size, spot.radius) > 1
    return is_outside and is_on_target(candidates, track.spot_index)


@device_function
def _move_to_spot(
    track: TrackState,
    spot: SpotRecord,
    frame: TrackingFrame,
    templates: Float32Array,
    patches: Float32Array,
) -> None:
    """Locate `track`, whose template did not match at its prediction, by means of its `spot`."""
    spot_position = complex(spot.x, spot.y)
    is_target_jump = track.is_target and (
        track.is_dormant
        or compute_norm(spot_position - track.position) > _MIN_JUMP_RADII * spot.radius
    )
    position = locate_template(track, frame, (spot_position, spot_position), templates, patches[0])
    if is_target_jump:
        shift_position(track, (position if track.is_aligned else spot_position) - track.position)
    elif track.is_aligned:
        record_measurement(track, position)
    elif track.is_persistent and not track.is_moving:
        # A landmark does not follow its spot. Its appearance has changed where it is.
        set_position(track, track.position)
    else:
        # The spot may be anywhere on the object, so move only until the box's core contains it.
        offset = spot_position - track.position
        core_size = scale_vector(
            track.half_size - complex(spot.radius, spot.radius), _CORE_FRACTION
        )
        record_measurement(track, track.position + compute_excess(offset, core_size))
    if track.is_dormant:
        track.is_dormant = False
        track.has_keyframe_position = False
    if not track.is_aligned:
        capture_template(track, frame, templates)


@device_function
def _update_coasting(track: TrackState, frame: TrackingFrame) -> bool:
    """Return whether `track` continues without a spot in `frame`, and set whether it is dormant."""
    margin = scale_vector(track.half_size, _EXIT_MARGIN if track.is_moving else 0.0)
    is_inside = is_inside_frame(track.position - margin, frame)
    is_inside &= is_inside_frame(track.position + margin, frame)
    if track.is_target or (track.is_moving and track.is_persistent):
        is_hidden = track.seconds_since_measurement > _COASTING_TIMEOUT
        if track.is_aligned:
            is_hidden = min(track.seconds_since_motion, track.seconds_since_hit) > _IDLE_TIMEOUT
        track.is_dormant |= is_hidden or track.seconds_since_hit > _MOVING_TIMEOUT or not is_inside
        track.is_displayed &= not track.is_dormant
        return (
            track.seconds_since_measurement <= _DORMANT_TIMEOUT and is_inside and not track.is_ended
        )
    is_reliable = track.is_persistent or track.miss_count <= _MIN_HIT_RATE * track.hit_count
    timeout = _DISPLAYED_TIMEOUT if track.is_displayed else _STATIC_TIMEOUT
    return is_reliable and is_inside and track.seconds_since_hit <= timeout and not track.is_ended


@device_function
def _start_track(
    tracks: RecordTable[TrackState],
    track_count: int,
    spots: RecordTable[SpotRecord],
    spot_index: int,
    track_id: int,
) -> None:
    """Initialize the record after the first `track_count` of `tracks`, at spot `spot_index`."""
    used_template_mask = 0
    for index in range(track_count):
        used_template_mask |= 1 << tracks[index].template_index
    track = tracks[track_count]
    copy_record(_EMPTY_TRACK[0], track)
    while used_template_mask & (1 << track.template_index):
        track.template_index += 1
    spot = spots[spot_index]
    track.id = track_id
    track.spot_index = spot_index
    track.spot_mask = 1 << spot_index
    track.half_size = complex(spot.radius, spot.radius)
    track.radius = spot.radius
    track.measurement_count = 1
    track.mean_position = complex(spot.x, spot.y)
    set_position(track, track.mean_position)


@device_function
def _record_hit(
    track: TrackState, spot: SpotRecord, frame: TrackingFrame, persistence: float
) -> None:
    """Update the appearance and the counts of `track` with its `spot`."""
    if track.hit_count:
        gain = compute_smoothing_factor(frame.duration, _MISMATCH_TIME_CONSTANT)
        track.mean_position += scale_vector(track.position - track.mean_position, gain)
        track.mismatch += gain * (min(1 - track.correlation, _MAX_FRAME_MISMATCH) - track.mismatch)
    track.hit_count += 1
    gain = compute_smoothing_factor(frame.duration, _APPEARANCE_TIME_CONSTANT)
    gain = max(gain, 1 / track.hit_count)
    track.radius += gain * (spot.radius - track.radius)
    if track.is_aligned or not track.is_target:  # The target's spot outlasts it by a few frames.
        colour = sample_colour(frame, spot)
        for feature in range(FEATURE_COUNT):
            track.colour[feature] += gain * (colour[feature] - track.colour[feature])
    if not track.is_moving:
        track.half_size = complex(track.radius, track.radius)
    track.saliency = spot.saliency
    track.spot_position = complex(spot.x, spot.y)
    track.seconds_since_hit = 0.0
    track.observed_seconds += frame.duration
    if not track.is_persistent:
        required_hits = max(_MIN_HIT_COUNT, _MIN_HIT_RATE * (track.hit_count + track.miss_count))
        is_observed_long_enough = track.observed_seconds >= persistence - _DURATION_TOLERANCE
        track.is_persistent = track.hit_count >= required_hits and is_observed_long_enough
        is_due = track.is_persistent or track.hit_count == _REIDENTIFICATION_HIT_COUNT
    else:
        is_due = track.age < _MAX_REIDENTIFICATION_AGE and (
            track.age % _REIDENTIFICATION_INTERVAL < frame.duration
        )
    has_identity = track.is_moving or track.is_target or track.is_reidentified
    track.needs_reidentification = is_due and not has_identity


@device_function
def _update_motion_saliency(track: TrackState, candidates: Candidates, duration: float) -> None:
    """Move the `motion_saliency` of `track` toward that of its spot, or toward 0 without one."""
    spots = candidates.spots
    node = candidates.motion_node
    if node < 0:
        track.motion_saliency = math.nan
        return
    if math.isnan(track.motion_saliency):
        track.motion_saliency = 0.0
    value = 0.0
    if track.spot_index >= 0:
        contribution = spots[track.spot_index].saliency * candidates.shares[track.spot_index, node]
        value = contribution / spots[0].saliency
    gain = compute_smoothing_factor(duration, _MOTION_SALIENCY_TIME_CONSTANT)
    track.motion_saliency += gain * (value - track.motion_saliency)


@device_function
def _update_target(
    tracks: RecordTable[TrackState],
    track_count: int,
    track_index: int,
    candidates: Candidates,
    duration: float,
) -> None:
    """Update the claim of track `track_index` to be the taught target's, which only one can be."""
    track = tracks[track_index]
    has_strongest_spot = track.spot_mask & 1
    if not (candidates.is_target_in_view and has_strongest_spot and is_on_target(candidates, 0)):
        track.target_seconds = max(track.target_seconds - duration, 0.0)
        return
    track.target_seconds = min(track.target_seconds + duration, _MAX_TARGET_SECONDS)
    if track.target_seconds >= _MIN_TARGET_SECONDS:
        for index in range(track_count):
            tracks[index].is_target = index == track_index
