"""The cost of linking each spot to each track, by position and colour.

Shares and saliency are not compared, because both change when an object starts or stops.
"""

import math
from typing import NamedTuple

from foveate.kernels.grid import FEATURE_COUNT, Float64Array
from foveate.kernels.jit.decorators import device_function
from foveate.kernels.pyramid import get_level_bounds
from foveate.kernels.records import RecordTable
from foveate.model.fusion_records import SpotRecord
from foveate.tracking.arithmetic import compute_norm, compute_squared_norm
from foveate.tracking.track_table import MOTION_MODEL_COUNT, TrackState
from foveate.tracking.tracking_frame import TrackingFrame, convert_to_cells, get_cell_size

#: A pair with this cost is not matched. The distance term alone reaches it at the gate.
NO_MATCH_COST = 1.0

# The gate is the track's box plus a margin, in frame diagonals. While the track's template is not
# located, the margin grows with time.
_MIN_GATE_MARGIN = 0.015
_MAX_GATE_MARGIN = 0.08
_GATE_GROWTH_UNKNOWN_VELOCITY = 0.8  # diagonals per second
_GATE_GROWTH_KNOWN_VELOCITY = 0.13
# The cost of a unit difference in the features: for a located template, and for any other.
_ALIGNED_COLOUR_WEIGHT = 0.31
_UNALIGNED_COLOUR_WEIGHT = 2.0
_COLOUR_LEVEL = 1  # the pyramid level that has the size of the saliency map
# Of two tracks that fit one spot, the more established one gets it.
_UNCONFIRMED_PENALTY = 0.1
_UNALIGNED_PENALTY = 0.1

# A spot lies on the taught target if the likeness cue has this share of its saliency, and this
# fraction of its contribution to the strongest spot. The share is low in the frame of a return.
_MIN_LIKENESS_SHARE = 0.3
_MIN_LIKENESS_FRACTION = 0.5
_REACQUISITION_DISTANCE = 0.25  # diagonals: how far the target's track may jump to such a spot
_STRONGEST_SPOT_PRIORITY = 1.2  # That track's priority is higher by this factor on spot 0.
_MAX_TARGET_GATE_SECONDS = 2.0  # After a longer absence, only such a spot resumes that track.


class Candidates(NamedTuple):
    """The spots that are linked to tracks in one frame.

    Attributes:
        spots: Their records, strongest first.
        shares: Their shares, of shape (spots, nodes).
        likeness_node: The column of the likeness cue in `shares`, or -1 if that cue is off.
        motion_node: The same for the motion cue.
        is_target_in_view: Whether the verifier finds the taught target in this frame alone.
    """

    spots: RecordTable[SpotRecord]
    shares: Float64Array
    likeness_node: int
    motion_node: int
    is_target_in_view: bool


@device_function
def is_on_target(candidates: Candidates, spot_index: int) -> bool:
    """Return whether spot `spot_index` of `candidates` lies on the taught target."""
    spots = candidates.spots
    shares = candidates.shares
    node = candidates.likeness_node
    if node < 0 or shares[spot_index, node] < _MIN_LIKENESS_SHARE:
        return False
    contribution = spots[spot_index].saliency * shares[spot_index, node]
    return bool(contribution >= _MIN_LIKENESS_FRACTION * spots[0].saliency * shares[0, node])


@device_function
def sample_colour(frame: TrackingFrame, spot: SpotRecord) -> tuple[float, float, float]:
    """Return the intensity and the two opponencies of `frame` at `spot`."""
    top, height, width = get_level_bounds(frame.levels, _COLOUR_LEVEL)
    cell = convert_to_cells(complex(spot.x, spot.y), get_cell_size(frame, _COLOUR_LEVEL))
    y = top + min(int(cell.imag + 0.5), height - 1)
    x = min(int(cell.real + 0.5), width - 1)
    return frame.pyramids[0, y, x], frame.pyramids[1, y, x], frame.pyramids[2, y, x]


@device_function
def compute_box_distance(offset: complex, half_size: complex, margin: float) -> float:
    """Return the length of `offset`, which is 1 on the ellipse of `half_size` plus `margin`."""
    x = offset.real / (half_size.real + margin)
    y = offset.imag / (half_size.imag + margin)
    return math.sqrt(x * x + y * y)


@device_function
def compute_costs(
    track: TrackState, frame: TrackingFrame, candidates: Candidates, costs: Float64Array
) -> None:
    """Write the cost of linking `track` to each of `candidates` in `frame` to the row `costs`.

    The elements of spots outside the gate are not written.
    """
    margin = _MIN_GATE_MARGIN
    penalty = 0.0 if track.is_persistent else _UNCONFIRMED_PENALTY
    colour_weight = _ALIGNED_COLOUR_WEIGHT
    if not track.is_aligned:
        penalty += _UNALIGNED_PENALTY
        colour_weight = _UNALIGNED_COLOUR_WEIGHT
        has_velocity = track.measurement_count > 1
        growth = _GATE_GROWTH_KNOWN_VELOCITY if has_velocity else _GATE_GROWTH_UNKNOWN_VELOCITY
        if track.is_moving or not track.is_persistent:
            margin = min(margin + growth * track.seconds_since_measurement, _MAX_GATE_MARGIN)
    gate_scale_x = 1 / (track.half_size.real + margin * frame.diagonal)
    gate_scale_y = 1 / (track.half_size.imag + margin * frame.diagonal)

    # The best match in a frame without the target is not the target.
    may_jump = candidates.is_target_in_view and (track.is_target or track.target_seconds > 0)
    for spot_index in range(len(candidates.spots)):
        spot = candidates.spots[spot_index]
        position = complex(spot.x, spot.y)
        if may_jump and is_on_target(candidates, spot_index):
            cost = _compute_target_cost(track, position, frame, spot_index)
            if cost < NO_MATCH_COST:
                costs[spot_index] = cost
                continue
        if track.is_target and track.seconds_since_hit > _MAX_TARGET_GATE_SECONDS:
            continue
        squared_distance = math.inf
        for motion_model in range(MOTION_MODEL_COUNT):
            offset = position - track.prediction[motion_model]
            scaled_offset = complex(offset.real * gate_scale_x, offset.imag * gate_scale_y)
            squared_distance = min(squared_distance, compute_squared_norm(scaled_offset))
        if squared_distance < 1:
            colour = sample_colour(frame, spot)
            colour_distance = 0.0
            for feature in range(FEATURE_COUNT):
                colour_distance += abs(colour[feature] - track.colour[feature])
            if track.is_target and is_on_target(candidates, spot_index):
                colour_distance = 0.0  # The likeness cue has compared the appearance.
            cost = squared_distance + colour_weight * colour_distance + penalty
            costs[spot_index] = min(cost, NO_MATCH_COST)


@device_function
def _compute_target_cost(
    track: TrackState,
    position: complex,
    frame: TrackingFrame,
    spot_index: int,
) -> float:
    """Return the cost of a spot on the target: negative, so that no other track takes the spot."""
    priority = (1 + track.target_seconds) * (_STRONGEST_SPOT_PRIORITY if spot_index == 0 else 1.0)
    is_lost = track.seconds_since_hit > frame.duration
    if track.is_target and is_lost:
        return -priority  # It may return anywhere.
    max_distance = _REACQUISITION_DISTANCE * frame.diagonal + track.radius
    relative_distance = compute_norm(position - track.position) / max_distance
    return relative_distance - priority if relative_distance < 1 else NO_MATCH_COST
