"""The records of the track table, which kernels update, and `Track`, their public form.

Positions and velocities are complex numbers x + iy, in frame pixels and pixels per second.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Protocol

import numpy as np
from numpy.typing import NDArray

from foveate.kernels.grid import FEATURE_COUNT, Float32Array
from foveate.kernels.records import build_record_dtype
from foveate.model.cues.registry import CUES, MAX_CUSTOM_CUES
from foveate.model.window import clip_interval

#: (left, top, width, height) in frame pixels.
type Box = tuple[float, float, float, float]

#: A trail covers about one second. The interval is just under one frame at 25 frames per second.
MAX_TRAIL_POINTS = 24
TRAIL_INTERVAL_SECONDS = 0.039
#: The capacity for the shares of all cues and features. A custom cue has one feature.
MAX_SHARE_COUNT = (
    sum(1 + len(cue.get_feature_names(split=True)) for cue in CUES.values()) + 2 * MAX_CUSTOM_CUES
)
#: Each track has two constant-velocity models: relative to the screen, and to the background. A
#: camera pan breaks the first, and a uniform background, on which no pan is measured, the second.
SCREEN_COORDINATES = 0
WORLD_COORDINATES = 1
MOTION_MODEL_COUNT = 2
#: The reference patch has this many samples along each side.
PATCH_SIZE = 3
# The factor on a reported box, interpolated over its `box_evidence`. With weak evidence, the box
# misses thin extremities. With strong evidence, the pyramid's blur extends it past the outline.
_BOX_EVIDENCE_RANGE = (0.45, 0.6)
_BOX_SCALE_RANGE = (1.15, 0.95)


class TrackState(Protocol):
    """A record of the track table. A hit is a frame in which the track was matched to a spot."""

    id: int
    is_persistent: bool
    is_moving: bool  # whether it has moved relative to the background, at any time
    is_target: bool  # whether it is the taught target's track
    is_dormant: bool  # A dormant track is not reported, but a spot can still resume it.
    is_ended: bool  # whether it ends in this frame: it is a duplicate, slides or has left
    hit_count: int
    miss_count: int
    age: float  # seconds
    observed_seconds: float  # the total duration of its hits
    seconds_since_hit: float
    radius: float  # of its spots, smoothed, in pixels
    saliency: float  # at its last hit
    spot_position: complex  # at its last hit
    colour: Annotated[Float32Array, np.float32, FEATURE_COUNT]  # the features at its spots
    # Smoothed: the motion cue's contribution to its spot, over the strongest spot's saliency. It
    # is NaN while that cue is off.
    motion_saliency: float
    spot_mask: int  # Bit i is set if spot i of this frame belongs to it.
    spot_index: int  # of the spot that represents it, or -1 for a miss
    # Rises while its spot is the strongest and lies on the taught target, and falls otherwise.
    target_seconds: float

    # `point_tracking` updates these.
    position: complex
    # One element for each motion model.
    prediction: Annotated[NDArray[np.complex128], np.complex128, MOTION_MODEL_COUNT]
    velocity: Annotated[NDArray[np.complex128], np.complex128, MOTION_MODEL_COUNT]
    measurement_count: int  # of the position, by its template or by a spot
    seconds_since_measurement: float
    template_index: int  # into the tracker's array of templates
    template_level: int  # the pyramid level of its template
    correlation: float  # of its template with this frame
    mean_position: complex  # smoothed over its hits
    mismatch: float  # 1 minus `correlation`, smoothed over its hits
    is_aligned: bool  # whether its template was located in this frame

    # `objects` updates these at each keyframe.
    half_size: complex  # of its box, which is centred on `position`
    box_update_count: int
    box_evidence: float  # smoothed: the mean evidence of motion in its box, from -1 to 1
    seconds_since_motion: float  # since its box last differed from the background
    keyframe_position: complex  # where the point at `position` was in the last keyframe
    has_keyframe_position: bool
    relative_velocity: complex  # relative to the background
    travel: complex  # its recent displacement relative to the background
    excess_travel: complex  # the part of that which parallax cannot explain

    landmark_index: int  # into the landmark memory; valid if that record has the same id
    is_reidentified: bool  # whether it has taken the id of an ended landmark
    needs_reidentification: bool  # in this frame

    # The remaining fields are for the overlay, and `smoothing` updates them.
    trail: Annotated[Float32Array, np.float32, (MAX_TRAIL_POINTS, 2)]  # (x, y), oldest first
    trail_point_count: int
    last_trail_point_age: float  # `age` when the newest point was added
    is_displayed: bool
    is_static: bool  # whether the image still matches `reference_patch`
    display_position: complex
    display_radius: float
    display_shares: Annotated[Float32Array, np.float32, MAX_SHARE_COUNT]
    relative_saliency: float  # smoothed, as a fraction of the strongest spot's; sets the rank
    patch_spacing: float  # cells of the coarse frame between the samples of `reference_patch`
    # The features around `display_position`, sampled when they last changed.
    reference_patch: Annotated[Float32Array, np.float32, (PATCH_SIZE, PATCH_SIZE, FEATURE_COUNT)]


TRACK_DTYPE = build_record_dtype(TrackState)


@dataclass(frozen=True, eq=False)
class Track:
    """An object or a landmark that is followed from frame to frame.

    Attributes:
        id: The `track_id` of its spots.
        persistent: Whether it has been detected regularly for the `persistence` setting's time.
        age: Seconds since its first detection.
        velocity: (x, y) in frame pixels per second.
        trail: Shape (n, 2): its spot's positions over about the last second, oldest first.
        position: (x, y) of the tracked physical point, in frame pixels. It is predicted while the
            track coasts.
        moving: Whether it has moved relative to the background. It stays true after a stop.
    """

    id: int
    persistent: bool
    age: float
    velocity: tuple[float, float]
    trail: NDArray[np.float32]
    position: tuple[float, float]
    moving: bool
    _compute_box: Callable[[], Box] = field(repr=False)

    @cached_property
    def box(self) -> Box:
        """(left, top, width, height) of its object in frame pixels, within the frame."""
        return self._compute_box()

    @classmethod
    def from_record(cls, record: np.void, compute_box: Callable[[], Box]) -> Track:
        """Copy a `record` of `TRACK_DTYPE`. `compute_box` is called when `box` is first read."""
        velocity = complex(record["velocity"][SCREEN_COORDINATES])
        position = complex(record["position"])
        return cls(
            id=int(record["id"]),
            persistent=bool(record["is_persistent"]),
            age=float(record["age"]),
            velocity=(velocity.real, velocity.imag),
            trail=record["trail"][: record["trail_point_count"]].copy(),
            position=(position.real, position.imag),
            moving=bool(record["is_moving"]),
            _compute_box=compute_box,
        )


def get_motion_box(record: np.void, frame_size: tuple[int, int]) -> Box:
    """Return the box in a `record` of `TRACK_DTYPE`, clipped to `frame_size` (width, height)."""
    centre = complex(record["position"])
    scale = float(np.interp(record["box_evidence"], _BOX_EVIDENCE_RANGE, _BOX_SCALE_RANGE))
    size = 2 * scale * complex(record["half_size"])
    left, right = clip_interval(centre.real, size.real, frame_size[0])
    top, bottom = clip_interval(centre.imag, size.imag, frame_size[1])
    return left, top, right - left, bottom - top
