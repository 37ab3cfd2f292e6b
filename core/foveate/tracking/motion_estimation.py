"""Estimates the motion in a scene from the differences of consecutive frames.

All intensities and changes are on a scale of 0 to 1. `kernels.motion` has the algorithms.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from foveate.kernels.grid import Float32Array, Float64Array, get_level
from foveate.kernels.motion.affine_warp import (
    GEOMETRY_PARAMETER_COUNT,
    PARAMETER_COUNT,
    fit_affine_warp,
)
from foveate.kernels.motion.difference import (
    DIFFERENCE_SCRATCH_COUNT,
    FLOW_DOWNSAMPLING,
    MOMENT_COUNT,
    QUANTIZATION_ERROR,
    accumulate_difference,
    compute_frame_difference,
)
from foveate.kernels.motion.flow import FLOW_SCRATCH_COUNT, compute_motion_response
from foveate.kernels.motion.illumination import GAIN_ROW_COUNT
from foveate.kernels.simd.float32 import FLOAT_LANE_COUNT
from foveate.tracking.shot_detection import CoarseFrame, FrameTransition

# In multiples of the median change: the mean of the noise, and how far its peaks exceed that mean
# in a single frame.
_NOISE_MEAN = 1.2
_NOISE_PEAK_EXCESS = 6.5
# A large change of brightness masks motion, unless an illumination model explains this fraction of
# the frame. A lamp that lights only part of the scene has no model.
_MIN_COMPENSATED_AREA = 0.2
_MIN_ROW_COUNT = 3  # for a vertical gradient


class FrameDifference(NamedTuple):
    """What changed from one frame to the next, after compensation for the camera and illumination.

    Attributes:
        change: The absolute change of each cell of the saliency map.
        moments: The terms of the flow's equations; see `kernels.motion.difference`.
        warp: The result of `fit_affine_warp` if the camera moved, else None.
        median_change: The median absolute change, which measures the noise.
        peak_change: The largest absolute change without the warp, which is near 0 in a duplicate.
    """

    change: Float32Array
    moments: Float32Array
    warp: Float64Array | None
    median_change: float
    peak_change: float


class MotionField(NamedTuple):
    """The motion in a scene, averaged over the recent distinct frames.

    Attributes:
        response: The motion cue's feature map, from 0 to 1, in the shape of the saliency map.
        flow: Shape (2, rows, columns) at half that size: the x and y displacement relative to the
            background, in cells of the saliency map per distinct frame. It underestimates
            displacements of more than about two cells.
    """

    response: Float32Array
    flow: Float32Array


def compare_frames(
    current: CoarseFrame, previous: CoarseFrame, transition: FrameTransition
) -> FrameDifference | None:
    """Return the difference from `previous` to `current`, or None if it cannot show motion.

    `transition` is the result of `classify_transition` for these frames.
    """
    shape = current.intensity.shape
    if transition.is_cut or transition.is_clipped or shape[0] < _MIN_ROW_COUNT:
        return None
    level = current.levels[0].tolist()
    current_plane, previous_plane = [
        get_level(frame.deflickered if transition.is_flickering else frame.pyramids[0], level)
        for frame in (current, previous)
    ]
    shift = transition.global_shift
    warp = fit_affine_warp(current_plane, previous_plane, shift.real, shift.imag)
    warp[GEOMETRY_PARAMETER_COUNT:] = 0  # The kernel has its own models of illumination.

    change = np.empty(shape, np.float32)
    moments = np.empty((MOMENT_COUNT, *current_plane.shape), np.float32)
    scratch = np.empty((DIFFERENCE_SCRATCH_COUNT, *shape), np.float32)
    gains = np.empty((GAIN_ROW_COUNT, max(shape)), np.float32)
    is_camera_moving, median_change, peak_change, compensated_area = compute_frame_difference(
        current.intensity, previous.intensity, warp, change, moments, scratch, gains
    )
    if transition.illumination_changed and compensated_area < _MIN_COMPENSATED_AREA:
        return None
    applied_warp = warp if is_camera_moving else None
    return FrameDifference(change, moments, applied_warp, median_change, peak_change)


def estimate_motion(differences: Sequence[FrameDifference]) -> MotionField:
    """Return the mean motion in `differences`, of which there is at least one."""
    frame_count = len(differences)
    change = differences[0].change.copy()
    moment_sums = differences[0].moments.copy()
    for difference in differences[1:]:
        accumulate_difference(difference.change, difference.moments, change, moment_sums)
    warps = [difference.warp for difference in differences if difference.warp is not None]
    camera_flow = np.zeros(PARAMETER_COUNT)
    if warps:
        # A warp maps the current frame to the previous one, which is the reverse of the flow.
        camera_flow = sum(warps, camera_flow) * (-FLOW_DOWNSAMPLING / frame_count)

    median_changes = [difference.median_change for difference in differences]
    median_change = sum(median_changes) / frame_count
    # The noise of n frames averages out by sqrt(n), but by less if a few of them have most of it.
    noise_reduction = sum(median_changes) / math.hypot(*median_changes)
    noise_level = median_change * (_NOISE_MEAN + _NOISE_PEAK_EXCESS / noise_reduction)
    # The changes of the noisy frames are already reduced by the quantization error.
    noisy_fraction = noise_reduction**2 / frame_count
    noise_floor = max(noise_level - noisy_fraction * QUANTIZATION_ERROR / 2, 0.0)

    _, row_count, column_count = moment_sums.shape
    flow = np.empty((2, row_count, column_count), np.float32)
    response = np.empty_like(change)
    # The left padding of a plane's first row is the end of the plane before; the first needs none.
    scratch_shape = (FLOW_SCRATCH_COUNT, row_count, column_count + 2 * FLOAT_LANE_COUNT)
    compute_motion_response(
        change,
        moment_sums,
        frame_count,
        camera_flow,
        len(warps) / frame_count,
        median_change,
        noise_floor,
        flow,
        response,
        np.empty(scratch_shape, np.float32),
    )
    return MotionField(response, flow)
