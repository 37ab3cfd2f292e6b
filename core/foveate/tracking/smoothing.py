"""Smooths tracks for the overlay, so that markers follow movement and ignore detection noise.

The image itself distinguishes the two. While the patch under a marker is unchanged, the track is
static: its marker does not move, and its radius, shares and rank change only slowly.
"""

from typing import NamedTuple

import numpy as np

from foveate.kernels.grid import FEATURE_COUNT, Float32Array, Float64Array, Int64Array
from foveate.kernels.jit.decorators import device_function, monomorphic_kernel
from foveate.kernels.records import RecordTable
from foveate.kernels.simd.memory import copy_record
from foveate.model.fusion_records import SpotRecord
from foveate.model.pipeline import SpotDetections
from foveate.tracking.arithmetic import compute_smoothing_factor, compute_squared_norm, scale_vector
from foveate.tracking.shot_detection import CoarseFrame
from foveate.tracking.track_table import (
    MAX_TRAIL_POINTS,
    PATCH_SIZE,
    TRACK_DTYPE,
    TRAIL_INTERVAL_SECONDS,
    TrackState,
)

_PATCH_NOISE_LEVEL = 0.03  # in feature units; intensity spans 0..1
# In radii of the marker.
_PATCH_SPACING = 0.7
_MAX_STATIC_DISTANCE = 2  # from the marker to the track's spot
# In seconds.
_STATIC_TIME_CONSTANT = 1.5
_MOVING_TIME_CONSTANT = 0.15
_POSITION_TIME_CONSTANT = 0.02
# Hysteresis: the ratio of saliencies at which a track overtakes the one ranked above it.
_STATIC_OVERTAKE_RATIO = 1.35
_MOVING_OVERTAKE_RATIO = 1.1
_MIN_SALIENCY = 1e-300  # the lower limit of a divisor


class SmoothingParameters(NamedTuple):
    """The scalar inputs of smoothing for one frame."""

    node_count: int  # the shares to smooth: those of the cues and features
    cell_size: complex  # width + i * height of a coarse frame's cell, in pixels
    duration: float  # seconds since the previous frame
    config_unchanged: bool  # If False, displayed values jump to the detected ones.


class TrackSmoother:
    """Updates the display fields of a track table, and owns the scratch record for sorting it."""

    def __init__(self) -> None:
        self._scratch_track = np.zeros(1, TRACK_DTYPE)

    def smooth_tracks(
        self,
        tracks: RecordTable[TrackState],
        detections: SpotDetections,
        previous: CoarseFrame,
        current: CoarseFrame,
        parameters: SmoothingParameters,
    ) -> None:
        """Update the display fields of `tracks` in place, and sort them into display order.

        Args:
            tracks: The table that `SpotTracker.update_tracks` returned for this frame.
            detections: The spots that it matched.
            previous: The previous frame.
            current: This frame.
            parameters: This frame's scalar inputs.
        """
        _smooth_tracks(
            tracks,
            detections.spots,
            detections.shares,
            previous.pyramids,
            current.pyramids,
            current.levels,
            parameters,
            self._scratch_track,
        )


@monomorphic_kernel
def _smooth_tracks(
    tracks: RecordTable[TrackState],
    spots: RecordTable[SpotRecord],
    shares: Float64Array,
    previous_pyramids: Float32Array,
    current_pyramids: Float32Array,
    levels: Int64Array,
    parameters: SmoothingParameters,
    scratch: RecordTable[TrackState],
) -> None:
    """The kernel of `TrackSmoother.smooth_tracks`. `scratch` has one record."""
    level = levels[0]
    cell_size = parameters.cell_size
    for index in range(len(tracks)):
        track = tracks[index]
        spot_index = track.spot_index
        if spot_index >= 0 and track.hit_count == 1:
            track.display_position = track.spot_position
            track.display_radius = track.radius
            # A patch from the previous frame distinguishes a new object from a flickering spot.
            _sample_patch(track, previous_pyramids, level, cell_size, True)
        change = _sample_patch(track, current_pyramids, level, cell_size, False)
        track.is_static = parameters.config_unchanged and change < _PATCH_NOISE_LEVEL
        if spot_index >= 0:
            spot = spots[spot_index]
            _smooth_track(track, spot, shares[spot_index], spots[0].saliency, parameters)
            if not track.is_static:
                _sample_patch(track, current_pyramids, level, cell_size, True)
        else:
            # Without a spot, a marker remains only over an unchanged patch.
            track.is_displayed &= track.is_static
            decay = compute_smoothing_factor(parameters.duration, _STATIC_TIME_CONSTANT)
            track.relative_saliency -= decay * track.relative_saliency
        _insert_by_rank(tracks, index, scratch)


@device_function
def _sample_patch(
    track: TrackState,
    pyramids: Float32Array,
    level: Int64Array,
    cell_size: complex,
    update_reference: bool,
) -> float:
    """Return the largest difference of the features around the marker from the reference patch.

    With `update_reference`, those features then replace the reference patch of `track`.
    """
    if update_reference:
        track.patch_spacing = max(_PATCH_SPACING * track.display_radius / cell_size.real, 1.0)
    centre_x = track.display_position.real / cell_size.real
    centre_y = track.display_position.imag / cell_size.imag
    spacing = track.patch_spacing
    top = level[0]
    last_y = level[1] - 1
    last_x = level[2] - 1
    max_change = 0.0
    for row in range(PATCH_SIZE):
        y = min(max(int(centre_y + (row - PATCH_SIZE // 2) * spacing), 0), last_y)
        for column in range(PATCH_SIZE):
            x = min(max(int(centre_x + (column - PATCH_SIZE // 2) * spacing), 0), last_x)
            for feature in range(FEATURE_COUNT):
                value = pyramids[feature, top + y, x]
                change = abs(value - track.reference_patch[row, column, feature])
                max_change = max(max_change, change)
                if update_reference:
                    track.reference_patch[row, column, feature] = value
    return max_change


@device_function
def _smooth_track(
    track: TrackState,
    spot: SpotRecord,
    shares: Float64Array,
    max_saliency: float,
    parameters: SmoothingParameters,
) -> None:
    """Move the display fields of `track` toward its `spot`. A new track copies the spot."""
    is_new = track.hit_count == 1
    displacement = complex(spot.x, spot.y) - track.display_position
    max_distance = _MAX_STATIC_DISTANCE * track.display_radius
    track.is_static &= compute_squared_norm(displacement) < max_distance**2
    if not track.is_static:
        if track.is_displayed and parameters.config_unchanged:
            position_gain = compute_smoothing_factor(parameters.duration, _POSITION_TIME_CONSTANT)
        else:
            position_gain = 1.0
        track.display_position += scale_vector(displacement, position_gain)

    static_gain = compute_smoothing_factor(parameters.duration, _STATIC_TIME_CONSTANT)
    if is_new or not parameters.config_unchanged:
        gain = 1.0
    elif track.is_static:
        gain = static_gain
    else:
        gain = compute_smoothing_factor(parameters.duration, _MOVING_TIME_CONSTANT)
    track.display_radius += gain * (spot.radius - track.display_radius)
    for node in range(parameters.node_count):
        track.display_shares[node] += gain * (shares[node] - track.display_shares[node])
    # Over an unchanged patch, even a new track gains rank slowly.
    saliency_gain = static_gain if track.is_static else gain
    relative_saliency = spot.saliency / max(max_saliency, _MIN_SALIENCY)
    track.relative_saliency += saliency_gain * (relative_saliency - track.relative_saliency)
    track.is_displayed |= track.is_persistent or not track.is_static
    _extend_trail(track, is_new)


@device_function
def _extend_trail(track: TrackState, is_new: bool) -> None:
    """Set the newest point of the trail, after appending one if `is_new` or if one is due."""
    trail = track.trail
    if is_new or track.age - track.last_trail_point_age >= TRAIL_INTERVAL_SECONDS:
        track.last_trail_point_age = track.age
        if track.trail_point_count < MAX_TRAIL_POINTS:
            track.trail_point_count += 1
        else:
            for index in range(MAX_TRAIL_POINTS - 1):
                trail[index, 0] = trail[index + 1, 0]
                trail[index, 1] = trail[index + 1, 1]
    trail[track.trail_point_count - 1, 0] = track.display_position.real
    trail[track.trail_point_count - 1, 1] = track.display_position.imag


@device_function
def _insert_by_rank(
    tracks: RecordTable[TrackState], index: int, scratch: RecordTable[TrackState]
) -> None:
    """One step of an insertion sort: move track `index` ahead of those that it outranks."""
    new_index = index
    while new_index > 0 and _is_ranked_higher(tracks[index], tracks[new_index - 1]):
        new_index -= 1
    if new_index < index:
        copy_record(tracks[index], scratch[0])
        for row in range(index, new_index, -1):
            copy_record(tracks[row - 1], tracks[row])
        copy_record(scratch[0], tracks[new_index])


@device_function
def _is_ranked_higher(track: TrackState, predecessor: TrackState) -> bool:
    if not track.is_displayed:
        return False
    if not predecessor.is_displayed:
        return True
    are_static = track.is_static and predecessor.is_static
    ratio = _STATIC_OVERTAKE_RATIO if are_static else _MOVING_OVERTAKE_RATIO
    return track.relative_saliency > ratio * predecessor.relative_saliency
