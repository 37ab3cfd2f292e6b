"""Measures which maps make the persistent peaks of the generic model, and which the transient ones.

Robust adaptation cannot rely on the reported tracks alone: they follow the adapted saliency, so an
object that the weights suppress would never be seen again. The generic saliency map does not depend
on the weights. Its local maxima are linked from frame to frame here, by position and by their
feature responses.
"""

import math
from typing import Annotated, NamedTuple, Protocol, cast

import numpy as np

from foveate.kernels.grid import BoolArray, Float32Array, Float64Array, Int64Array
from foveate.kernels.jit.decorators import device_function, monomorphic_kernel
from foveate.kernels.peaks import find_local_maxima
from foveate.kernels.pyramid import get_level_bounds
from foveate.kernels.records import RecordTable, build_record_dtype
from foveate.kernels.simd.float32 import FLOAT_LANE_COUNT, load_vector, reduce_max
from foveate.kernels.simd.memory import copy_record
from foveate.model.attribution import write_shares
from foveate.model.config import ModelConfig
from foveate.model.fusion_records import FusionBuffers
from foveate.model.pipeline import Workspace

# The strongest peaks of each frame are linked, and as many again may be waiting for a match.
_MAX_PEAK_COUNT = 48
# A peak below this fraction of the highest is ignored. Motion can multiply a flash by 20, so this
# is far below the limit of spots.
_MIN_PEAK_FRACTION = 0.002
# Of the persistent and of the transient peaks, this many of the strongest contribute.
_CONTRIBUTING_PEAK_COUNT = 6
# A peak's signature has room for the features of the built-in multiscale cues. Later ones are added
# to these in turn.
_SIGNATURE_LENGTH = 12

# A peak matches one within this distance, plus this speed times the frame's duration. Both are in
# fractions of the map's longer side.
_GATE_RADIUS = 0.02
_MAX_SPEED_PER_SECOND = 0.5
# The limit of 1 - sum(minimum) / sum(maximum) over the features of two matching peaks.
_MAX_DISSIMILARITY = 0.6
# A frame without a match subtracts this multiple of its duration from a peak's age. So a light that
# is on for under three quarters of the time never persists.
_MISS_PENALTY = 3
# A peak's weight rises from 0 at an age of `persistence` to 1 at this multiple, the maximum age.
# Two flashes that happen to coincide therefore count little.
_FULL_WEIGHT_AGE_FACTOR = 4
# The most that one frame adds to an age, so that a peak needs four frames to persist.
_MAX_AGE_STEP = 0.3
# The transient peaks dominate if their sum exceeds the persistent ones' by this factor. The
# fraction of such frames is smoothed with this time constant.
_DOMINANCE_RATIO = 2.0
_DOMINANCE_TIME_CONSTANT_SECONDS = 1.0
# Over this range of that fraction, the dominance rises from 0 to 1. Ordinary footage seldom
# reaches it.
_DOMINANCE_RAMP = (0.5, 0.7)
# The lower limit of `persistence` in seconds, which is used as a divisor.
_MIN_PERSISTENCE_SECONDS = 1e-6


class PeakRecord(Protocol):
    """A local maximum of the generic saliency map."""

    position: complex  # x + iy in map cells
    saliency: float  # in stored values
    age: float  # the time for which it has been seen, less the penalties, in units of `persistence`
    signature: Annotated[Float32Array, np.float32, _SIGNATURE_LENGTH]  # the features' terms


_PEAK_DTYPE = build_record_dtype(PeakRecord)


class PersistenceEvidence(NamedTuple):
    """Each node's contribution to the generic saliency of one frame, in a common arbitrary unit.

    Attributes:
        persistent: At the persistent peaks, each weighted by its age. Shape (node count,).
        transient: At the other peaks.
        dominance: How far the transient peaks have recently dominated the persistent ones. It is
            above 0, and at most 1.
    """

    persistent: Float64Array
    transient: Float64Array
    dominance: float


class PeakPersistence:
    """The peaks of one stream's generic saliency maps, with their ages."""

    def __init__(self) -> None:
        self._previous_peaks, self._current_peaks = (
            cast(RecordTable[PeakRecord], np.zeros(2 * _MAX_PEAK_COUNT, _PEAK_DTYPE))
            for _ in range(2)
        )
        self.reset_peaks()

    def reset_peaks(self) -> None:
        """Discard all peaks, as at the start of a shot."""
        self._peak_count = 0
        self._previous_shift = 0j
        self._elapsed_seconds = 0.0
        self._dominated_fraction = 0.0

    def measure_frame(
        self, workspace: Workspace, config: ModelConfig, duration: float, global_shift: complex
    ) -> PersistenceEvidence | None:
        """Link the next frame's peaks to the earlier ones, and return their contributions.

        The result is None unless transient peaks dominate, and for a blank frame, whose peaks are
        sensor noise.

        Args:
            workspace: The frame's maps, fused with uniform weights.
            config: The configuration that they were fused with.
            duration: Seconds since the previous frame.
            global_shift: The background's motion since then, as x + iy in map cells.
        """
        if workspace.is_blank:
            return None
        fusion = workspace.fusion
        group_indices = config.hierarchy.group_indices
        persistence = max(config.settings.persistence, _MIN_PERSISTENCE_SECONDS)
        gate_radius = (_GATE_RADIUS + _MAX_SPEED_PER_SECOND * duration) * max(fusion.saliency.shape)
        # On a plain background, registration aligns one flash with the next. A pan is smooth.
        is_pan = abs(global_shift - self._previous_shift) < gate_radius / 2
        self._previous_shift = global_shift
        step_size = -math.expm1(-duration / _DOMINANCE_TIME_CONSTANT_SECONDS)
        ramp_start, ramp_stop = _DOMINANCE_RAMP
        may_be_dominated = self._dominated_fraction + step_size > ramp_start
        contributions = np.zeros((3, len(group_indices) if may_be_dominated else 0))
        self._peak_count, persistent_sum, transient_sum = _update_peaks(
            fusion.buffers,
            group_indices,
            fusion.feature_slice.start,
            config.modulating_node,
            workspace.spot_suppression_mask,
            workspace.spot_buffers.peak_map,
            self._previous_peaks,
            self._peak_count,
            self._current_peaks,
            global_shift if is_pan else 0j,
            gate_radius,
            min(duration / persistence, _MAX_AGE_STEP),
            contributions,
        )
        self._previous_peaks, self._current_peaks = self._current_peaks, self._previous_peaks

        self._elapsed_seconds += duration
        if self._elapsed_seconds > persistence:
            sample = 1.0 if transient_sum > _DOMINANCE_RATIO * persistent_sum else 0.0
            self._dominated_fraction += step_size * (sample - self._dominated_fraction)
        if self._dominated_fraction <= ramp_start:
            return None
        dominance = min((self._dominated_fraction - ramp_start) / (ramp_stop - ramp_start), 1.0)
        return PersistenceEvidence(contributions[0], contributions[1], dominance)


@monomorphic_kernel
def _update_peaks(
    buffers: FusionBuffers,
    group_indices: Int64Array,
    feature_count: int,
    modulating_node: int,
    suppression_mask: BoolArray,
    peak_map: Float32Array,
    previous_peaks: RecordTable[PeakRecord],
    previous_count: int,
    peaks: RecordTable[PeakRecord],
    global_shift: complex,
    gate_radius: float,
    age_step: float,
    contributions: Float64Array,
) -> tuple[int, float, float]:
    """Write the frame's peaks, and then the unmatched ones of `previous_peaks`, to `peaks`.

    Args:
        buffers: The fusion's arrays.
        group_indices: The sibling group of each node.
        feature_count: The number of features.
        modulating_node: The node of the motion cue, or -1.
        suppression_mask: True at the map cells whose peaks are skipped. It may be empty.
        peak_map: A scratch map.
        previous_peaks: The previous frame's `peaks`, of which `previous_count` are valid.
        peaks: The output.
        global_shift: The background's motion, in map cells.
        gate_radius: The largest distance of a match, in map cells.
        age_step: The age that a match adds.
        contributions: Zeros of shape (3, node count). The first row receives the persistent peaks'
            contributions, the second the transient ones', and the third is scratch. With no
            columns, they are not computed.

    Returns:
        The number of valid `peaks`, and the summed persistent and transient saliency.
    """
    peak_count = _find_strongest_peaks(buffers, suppression_mask, peak_map, peaks)
    shares = contributions[2]
    persistent_count = 0
    transient_count = 0
    persistent_sum = 0.0
    transient_sum = 0.0
    for index in range(peak_count):
        peak = peaks[index]
        _write_signature(buffers, feature_count, modulating_node, peak)
        age = _claim_match(peak, previous_peaks, previous_count, global_shift, gate_radius)
        peak.age = min(age + age_step, _FULL_WEIGHT_AGE_FACTOR)

        if peak.age > 1:
            persistent_count += 1
            rank = persistent_count
            total = contributions[0]
            weight = (peak.age - 1) / (_FULL_WEIGHT_AGE_FACTOR - 1)
        else:
            transient_count += 1
            rank = transient_count
            total = contributions[1]
            weight = 1.0
        if rank <= _CONTRIBUTING_PEAK_COUNT:
            if peak.age > 1:
                persistent_sum += peak.saliency
            else:
                transient_sum += peak.saliency
            write_shares(buffers, group_indices, peak.position.real, peak.position.imag, shares)
            for node in range(len(shares)):
                total[node] += weight * peak.saliency * shares[node]

    for index in range(previous_count):
        unmatched = previous_peaks[index]
        unmatched.age -= _MISS_PENALTY * age_step
        if unmatched.age > 0 and peak_count < len(peaks):
            copy_record(unmatched, peaks[peak_count])
            peak_count += 1
    return peak_count, persistent_sum, transient_sum


@device_function
def _find_strongest_peaks(
    buffers: FusionBuffers,
    suppression_mask: BoolArray,
    peak_map: Float32Array,
    peaks: RecordTable[PeakRecord],
) -> int:
    """Write the highest local maxima of the saliency to `peaks` in order; return their count."""
    maps, map_records, _, levels = buffers
    saliency = maps[len(maps) - 1]
    level = get_level_bounds(levels, 0)
    _, height, width = level
    global_maximum = map_records[len(maps) - 1].peak
    find_local_maxima(saliency, level, _MIN_PEAK_FRACTION * global_maximum, peak_map)
    peak_count = 0
    threshold = 0.0
    for y in range(height):
        for left in range(0, width, FLOAT_LANE_COUNT):
            if not reduce_max(load_vector(peak_map, y, left)) > threshold:
                continue
            for x in range(left, min(left + FLOAT_LANE_COUNT, width)):
                is_suppressed = len(suppression_mask) > 0 and suppression_mask[y, x]
                if peak_map[y, x] > threshold and not is_suppressed:
                    # An insertion sort. The record after the last one receives a displaced peak.
                    index = peak_count
                    while index > 0 and peaks[index - 1].saliency < peak_map[y, x]:
                        peaks[index].saliency = peaks[index - 1].saliency
                        peaks[index].position = peaks[index - 1].position
                        index -= 1
                    peaks[index].saliency = peak_map[y, x]
                    peaks[index].position = complex(x, y)
                    peak_count = min(peak_count + 1, _MAX_PEAK_COUNT)
                    if peak_count == _MAX_PEAK_COUNT:
                        threshold = peaks[peak_count - 1].saliency
    return peak_count


@device_function
def _write_signature(
    buffers: FusionBuffers, feature_count: int, modulating_node: int, peak: PeakRecord
) -> None:
    """Store in `peak` the term of each static multiscale feature at its position.

    Motion is not among them, so an object keeps its signature when it starts or stops, whereas the
    motion that a flash leaves behind has another.
    """
    maps, map_records, nodes, _ = buffers
    x = int(peak.position.real)
    y = int(peak.position.imag)
    for index in range(_SIGNATURE_LENGTH):
        peak.signature[index] = 0
    for index in range(feature_count):
        record = map_records[feature_count + index]
        if record.competes and map_records[record.parent].first_node != modulating_node:
            node = nodes[record.first_node]
            term = node.gain * max(maps[feature_count + index][y, x] - node.floor, 0.0)
            peak.signature[index % _SIGNATURE_LENGTH] += term


@device_function
def _claim_match(
    peak: PeakRecord,
    previous_peaks: RecordTable[PeakRecord],
    previous_count: int,
    global_shift: complex,
    gate_radius: float,
) -> float:
    """Return the age of the best match of `peak`, or 0. That match's age becomes 0: it is used."""
    best_index = -1
    best_cost = np.inf
    # Most candidates fail this test, which is much cheaper than their two distances.
    centre_x = peak.position.real - global_shift.real / 2
    max_offset_x = gate_radius + abs(global_shift.real) / 2
    centre_y = peak.position.imag - global_shift.imag / 2
    max_offset_y = gate_radius + abs(global_shift.imag) / 2
    for index in range(previous_count):
        candidate = previous_peaks[index]
        excess_x = abs(candidate.position.real - centre_x) - max_offset_x
        if max(excess_x, abs(candidate.position.imag - centre_y) - max_offset_y) > 0:
            continue
        # An object may be still on the screen, or against the background.
        offset = peak.position - candidate.position
        squared_distance = min(
            offset.real**2 + offset.imag**2,
            (offset.real - global_shift.real) ** 2 + (offset.imag - global_shift.imag) ** 2,
        )
        if squared_distance > gate_radius**2 or not candidate.age > 0:
            continue
        dissimilarity = _compute_dissimilarity(peak, candidate) / _MAX_DISSIMILARITY
        # An older candidate is preferred, so that an object's second peak does not reset its age.
        cost = np.sqrt(squared_distance) / gate_radius + dissimilarity - candidate.age
        if dissimilarity < 1 and cost < best_cost:
            best_index = index
            best_cost = cost
    if best_index < 0:
        return 0.0
    age = previous_peaks[best_index].age
    previous_peaks[best_index].age = 0.0
    return age


@device_function
def _compute_dissimilarity(first: PeakRecord, second: PeakRecord) -> float:
    """Return the weighted Jaccard distance of two peaks' signatures, or 0 if both are empty."""
    minimum_sum = 0.0
    maximum_sum = 0.0
    for index in range(_SIGNATURE_LENGTH):
        minimum_sum += min(first.signature[index], second.signature[index])
        maximum_sum += max(first.signature[index], second.signature[index])
    return 1 - minimum_sum / maximum_sum if maximum_sum > 0 else 0.0
