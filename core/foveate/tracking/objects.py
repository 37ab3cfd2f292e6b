"""The object-level step at each keyframe: which tracks move, and which are duplicates or slide."""

import math

from foveate.kernels.grid import Float32Array
from foveate.kernels.jit.decorators import device_function
from foveate.kernels.patches import suppress_background
from foveate.kernels.records import RecordTable
from foveate.tracking.arithmetic import (
    EPSILON,
    compute_cosine,
    compute_norm,
    compute_smoothing_factor,
    scale_vector,
)
from foveate.tracking.association import compute_box_distance
from foveate.tracking.camera_motion import CameraMotion, compute_background_flow
from foveate.tracking.keyframe import Keyframe
from foveate.tracking.motion_boxes import blend_box, measure_box
from foveate.tracking.point_tracking import capture_template
from foveate.tracking.track_table import TrackState
from foveate.tracking.tracking_frame import TrackingFrame, sample_at_pixel

# In seconds.
_TRAVEL_TIME_CONSTANT = 2.0
_VELOCITY_TIME_CONSTANT = 0.3
# Under a moving camera, this multiple of its parallax and this fraction of the background's flow
# are deducted from each displacement.
_PARALLAX_FACTOR = 1.4
_FLOW_ERROR = 0.08
# A displacement is all parallax if its radial cosine times the camera's expansion exceeds this.
_MIN_RADIAL_AGREEMENT = 0.2

# A track starts to move in either of two ways. With this `motion_saliency`, a short travel, in
# frame diagonals, is enough.
_HIGH_MOTION_SALIENCY = 0.17
_MIN_SALIENT_TRAVEL = 0.0036
# Otherwise it needs this excess travel and this evidence (-1 to 1) in its box. Under a moving
# camera, a `motion_saliency` below the third value rules it out.
_MIN_TRAVEL = 0.0075
_MIN_INITIAL_EVIDENCE = 0.2
_LOW_MOTION_SALIENCY = 0.03
# A box is updated only with this evidence, and above this speed in diagonals per second.
_MIN_UPDATE_EVIDENCE = 0.12
_MIN_BOX_SPEED = 0.0015
# A static track's template is replaced when its correlation falls below this.
_TEMPLATE_REFRESH_CORRELATION = 0.95

# Two tracks are on one object if this fraction of the smaller box lies within the larger one.
_MIN_MERGE_OVERLAP = 0.62
# Differences in velocity, as fractions of the higher speed: within one object, and between two.
_MAX_MERGE_VELOCITY_DIFFERENCE = 0.46
_MIN_CROSSING_VELOCITY_DIFFERENCE = 0.7

# A track slides if it stays within this fraction of its half size of its mean position, while the
# camera's expansion and its own mismatch exceed these values.
_MAX_SLIDING_OFFSET = 0.5
_MIN_SLIDING_EXPANSION = 0.5
_MIN_SLIDING_MISMATCH = 0.08


@device_function
def update_objects(
    tracks: RecordTable[TrackState],
    frame: TrackingFrame,
    keyframe: Keyframe,
    elapsed: float,
    camera: CameraMotion,
    templates: Float32Array,
    patches: Float32Array,
    scratch: Float32Array,
) -> None:
    """Update the motion, box and template of each of `tracks`, and mark those that must end.

    Args:
        tracks: The tracks, at their positions in `frame`.
        frame: The current frame, which becomes the next keyframe.
        keyframe: The last keyframe.
        elapsed: Seconds since then.
        camera: The background's motion since then.
        templates: The templates of all tracks.
        patches: A scratch buffer of two templates.
        scratch: A buffer of `BOX_SCRATCH_SHAPE`.
    """
    for index in range(len(tracks)):
        track = tracks[index]
        if track.is_dormant:
            continue
        if track.has_keyframe_position:
            _update_travel(track, frame, camera, elapsed)
            _update_box(tracks, track, frame, keyframe, elapsed, camera, scratch)
        track.is_ended |= _is_sliding(track, camera) and not track.is_target
        has_changed = track.is_moving or track.correlation < _TEMPLATE_REFRESH_CORRELATION
        if (track.is_aligned and has_changed) or not track.has_keyframe_position:
            capture_template(track, frame, templates)
            if track.is_moving or not track.is_persistent:
                position = track.position - compute_background_flow(camera, track.position)
                level_index = track.template_level
                sample_at_pixel(keyframe.background, frame, level_index, position, patches[0])
                suppress_background(templates[track.template_index], patches[0])
        track.keyframe_position = track.position
        track.has_keyframe_position = True

    for index in range(len(tracks)):
        for other_index in range(len(tracks)):
            if _is_duplicate(tracks[index], tracks[other_index]):
                tracks[index].is_ended = True


@device_function
def _update_travel(
    track: TrackState, frame: TrackingFrame, camera: CameraMotion, elapsed: float
) -> None:
    """Add the displacement of `track` relative to the background over the last `elapsed` s."""
    background_flow = compute_background_flow(camera, track.keyframe_position)
    displacement = track.position - track.keyframe_position - background_flow
    gain = compute_smoothing_factor(elapsed, _VELOCITY_TIME_CONSTANT)
    velocity = scale_vector(displacement, 1 / elapsed)
    track.relative_velocity += scale_vector(velocity - track.relative_velocity, gain)
    track.seconds_since_motion += elapsed
    decay = math.exp(-elapsed / _TRAVEL_TIME_CONSTANT)
    track.travel = scale_vector(track.travel, decay) + displacement
    if camera.is_moving:
        distance = compute_norm(displacement) + EPSILON
        tolerance = _PARALLAX_FACTOR * camera.parallax + _FLOW_ERROR * compute_norm(background_flow)
        excess = max(distance - tolerance, 0.0)
        cosine = compute_cosine(displacement, track.position - scale_vector(frame.size, 0.5))
        if cosine * camera.expansion > _MIN_RADIAL_AGREEMENT:
            excess = 0.0
        displacement = scale_vector(displacement, excess / distance)
    track.excess_travel = scale_vector(track.excess_travel, decay) + displacement


@device_function
def _update_box(
    tracks: RecordTable[TrackState],
    track: TrackState,
    frame: TrackingFrame,
    keyframe: Keyframe,
    elapsed: float,
    camera: CameraMotion,
    scratch: Float32Array,
) -> None:
    """Decide whether `track`, one of `tracks`, is moving, and if so fit its box."""
    # Both comparisons of `motion_saliency` are false while it is NaN.
    is_salient = track.motion_saliency > _HIGH_MOTION_SALIENCY
    is_parallax = camera.is_moving and track.motion_saliency < _LOW_MOTION_SALIENCY
    if is_salient and compute_norm(track.travel) > _MIN_SALIENT_TRAVEL * frame.diagonal:
        track.is_moving = True
        track.seconds_since_motion = 0.0
    has_travelled = compute_norm(track.excess_travel) > _MIN_TRAVEL * frame.diagonal
    is_hidden = track.seconds_since_measurement > frame.duration
    if is_hidden or not (track.is_moving or (has_travelled and not is_parallax)):
        return

    offset, half_size, evidence = measure_box(track, frame, keyframe, camera, scratch)
    if evidence < (_MIN_UPDATE_EVIDENCE if track.is_moving else _MIN_INITIAL_EVIDENCE):
        return
    track.is_moving = True
    track.seconds_since_motion = 0.0
    background_flow = compute_background_flow(camera, track.keyframe_position)
    speed = compute_norm(track.position - track.keyframe_position - background_flow) / elapsed
    if speed < _MIN_BOX_SPEED * frame.diagonal:
        return
    if not _encloses_other_object(tracks, track, track.position + offset, half_size):
        blend_box(track, offset, half_size, evidence, elapsed)


@device_function
def _encloses_other_object(
    tracks: RecordTable[TrackState], track: TrackState, centre: complex, half_size: complex
) -> bool:
    """Return whether a box contains one of `tracks` that moves differently from `track`."""
    for index in range(len(tracks)):
        other = tracks[index]
        if other.is_moving and other.is_persistent and other.is_aligned:
            offset = other.position - centre
            is_enclosed = abs(offset.real) < half_size.real and abs(offset.imag) < half_size.imag
            difference = _compute_velocity_difference(track, other)
            if is_enclosed and difference > _MIN_CROSSING_VELOCITY_DIFFERENCE:
                return True
    return False


@device_function
def _compute_velocity_difference(track: TrackState, other: TrackState) -> float:
    """Return the difference of two tracks' velocities, as a fraction of the higher speed."""
    speed = max(compute_norm(track.relative_velocity), compute_norm(other.relative_velocity))
    return compute_norm(track.relative_velocity - other.relative_velocity) / (speed + EPSILON)


@device_function
def _is_sliding(track: TrackState, camera: CameraMotion) -> bool:
    """Return whether the scene streams through `track` while the `camera` advances or retreats.

    In a corridor, a spot stays where the posts are densest, and each post resembles the last one.
    """
    offset = track.position - track.mean_position
    is_stationary = compute_box_distance(offset, track.half_size, 0.0) < _MAX_SLIDING_OFFSET
    is_advancing = camera.is_moving and abs(camera.expansion) > _MIN_SLIDING_EXPANSION
    return is_advancing and is_stationary and track.mismatch > _MIN_SLIDING_MISMATCH


@device_function
def _is_duplicate(track: TrackState, other: TrackState) -> bool:
    """Return whether `track` is on the same moving object as `other`, which takes precedence."""
    if not (track.is_moving and other.is_moving) or track.is_target:
        return False
    if other.is_ended or not other.is_aligned or track.is_dormant:
        return False
    if other.id >= track.id and not other.is_target:
        return False
    offset = track.position - other.position
    overlap_x = _compute_overlap(offset.real, track.half_size.real, other.half_size.real)
    overlap_y = _compute_overlap(offset.imag, track.half_size.imag, other.half_size.imag)
    has_same_velocity = _compute_velocity_difference(track, other) < _MAX_MERGE_VELOCITY_DIFFERENCE
    return has_same_velocity and overlap_x * overlap_y > _MIN_MERGE_OVERLAP


@device_function
def _compute_overlap(distance: float, half_length: float, other_half_length: float) -> float:
    """Return the fraction of the shorter of two intervals that lies within the longer one."""
    overlap = half_length + other_half_length - abs(distance)
    return min(max(overlap / (2 * min(half_length, other_half_length)), 0.0), 1.0)
