"""Classifies the global change between two frames: a shift, an illumination change or a cut.

After a cut, most of the frame differs at any shift. The same holds after a flash, an exposure step
or under rolling bands, but then the two frames still correlate where neither is clipped.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from foveate.kernels.grid import (
    FEATURE_COUNT,
    MAX_LANE_COUNT,
    BoolArray,
    Float32Array,
    Grid,
    Int64Array,
    get_level,
)
from foveate.kernels.motion.global_shift import (
    FIRST_COARSE_LEVEL,
    copy_coarse_levels,
    estimate_global_shift,
)

#: The fraction of cells that must change for a cut.
CUT_AREA_THRESHOLD = 0.65
_MIN_SAME_SHOT_CORRELATION = 0.8
# Intensities in 0..1.
_BLACK_CLIP_LEVEL = 0.03
_WHITE_CLIP_LEVEL = 0.95
_ILLUMINATION_CHANGE_THRESHOLD = 0.04  # A larger change of the mean would mask any motion.
_MIN_UNCLIPPED_FRACTION = 0.01  # of the cells, for a comparison to be possible
_MIN_STANDARD_DEVIATION = 1e-6  # of intensity, as a divisor
_COARSE_LEVEL_COUNT = 2


class _CoarseLayout(NamedTuple):
    levels: Int64Array
    pyramids_shape: tuple[int, int, int]
    intensity_shape: tuple[int, int]


@cache
def _compute_coarse_layout(grid: Grid) -> _CoarseLayout:
    levels = grid.levels[FIRST_COARSE_LEVEL : FIRST_COARSE_LEVEL + _COARSE_LEVEL_COUNT].copy()
    # The levels start at row 1, because the end of row 0 is their left padding.
    levels[:, 0] -= levels[0, 0] - 1
    last_top, last_height, _ = levels[-1].tolist()
    padded_width = int(levels[0, 2]) + 2 * MAX_LANE_COUNT
    pyramids_shape = (FEATURE_COUNT, last_top + last_height, padded_width)
    return _CoarseLayout(levels, pyramids_shape, grid.map_size[::-1])


class CoarseFrame(NamedTuple):
    """The low-resolution copy of a frame that is kept for comparison with the next one.

    Attributes:
        pyramids: Intensity and the two opponencies, at 1/4 and 1/8 of the grid's size.
        levels: The layout of `pyramids` and `deflickered`.
        intensity: The intensity at the size of the saliency map, which is 1/2 of the grid's.
        deflickered: The first of `pyramids`, divided by the means of its rows and columns. Without
            that, a drifting band of light would look like a shift.
    """

    pyramids: Float32Array
    levels: Int64Array
    intensity: Float32Array
    deflickered: Float32Array

    @classmethod
    def from_pyramids(cls, pyramids: Float32Array, grid: Grid) -> CoarseFrame:
        """Copy the coarse levels of a frame's three feature `pyramids` on `grid`."""
        layout = _compute_coarse_layout(grid)
        coarse_pyramids = np.zeros(layout.pyramids_shape, np.float32)
        intensity = np.empty(layout.intensity_shape, np.float32)
        deflickered = np.zeros(layout.pyramids_shape[1:], np.float32)
        copy_coarse_levels(
            pyramids, grid.levels, intensity, coarse_pyramids, deflickered, layout.levels
        )
        return cls(coarse_pyramids, layout.levels, intensity, deflickered)

    @property
    def has_unclipped_content(self) -> bool:
        """Whether enough cells are neither black nor white to compare this frame with another."""
        intensity = get_level(self.pyramids[0], self.levels[0])
        return bool(_compute_unclipped_mask(intensity, intensity).mean() >= _MIN_UNCLIPPED_FRACTION)


class FrameTransition(NamedTuple):
    """The global change from one frame to the next.

    Attributes:
        global_shift: The translation x + iy, in cells of the first level of a `CoarseFrame`.
        is_cut: Whether a new shot starts.
        illumination_changed: Whether the brightness changed enough to mask any motion.
        is_clipped: Whether a frame is so dark or so bright that a cut cannot be detected.
        is_flickering: Whether the frames must be registered by their `deflickered` intensity.
    """

    global_shift: complex = 0j
    is_cut: bool = False
    illumination_changed: bool = False
    is_clipped: bool = False
    is_flickering: bool = False


def classify_transition(current: CoarseFrame, previous: CoarseFrame) -> FrameTransition:
    """Return the global change from `previous` to `current`, which have the same shape."""
    dx, dy, changed_fraction, intensity_change, is_flickering = estimate_global_shift(
        current.pyramids,
        previous.pyramids,
        current.deflickered,
        previous.deflickered,
        current.levels,
    )
    transition = FrameTransition(
        complex(dx, dy),
        illumination_changed=abs(intensity_change) > _ILLUMINATION_CHANGE_THRESHOLD,
        is_flickering=is_flickering,
    )
    if changed_fraction <= CUT_AREA_THRESHOLD:
        return transition
    return _classify_large_change(current, previous, transition)


def _classify_large_change(
    current: CoarseFrame, previous: CoarseFrame, transition: FrameTransition
) -> FrameTransition:
    """Distinguish a cut from an illumination change, given the shift of `transition`."""
    current_planes = get_level(current.pyramids, current.levels[0])
    previous_planes = get_level(previous.pyramids, current.levels[0])
    is_unclipped = _compute_unclipped_mask(current_planes[0], previous_planes[0])
    if is_unclipped.mean() < _MIN_UNCLIPPED_FRACTION:
        return FrameTransition(illumination_changed=True, is_clipped=True)

    if transition.is_flickering and _are_correlated(
        get_level(current.deflickered[None], current.levels[0]),
        _align_planes(get_level(previous.deflickered[None], current.levels[0]), transition),
        is_unclipped,
    ):
        return transition._replace(illumination_changed=True)

    # Match the mean and standard deviation of intensity, and estimate the shift again.
    current_samples = current_planes[0][is_unclipped]
    previous_samples = previous_planes[0][is_unclipped]
    gain = current_samples.std() / max(previous_samples.std(), _MIN_STANDARD_DEVIATION)
    compensated = previous.pyramids.copy()
    intensity = (compensated[0] - previous_samples.mean()) * gain + current_samples.mean()
    compensated[0] = intensity.clip(0, 1)
    dx, dy, *_ = estimate_global_shift(
        current.pyramids, compensated, current.pyramids[0], compensated[0], current.levels
    )
    transition = transition._replace(global_shift=complex(dx, dy), illumination_changed=True)

    aligned_planes = _align_planes(previous_planes, transition)
    is_unclipped = _compute_unclipped_mask(current_planes[0], aligned_planes[0])
    if _are_correlated(current_planes, aligned_planes, is_unclipped):
        return transition
    return FrameTransition(is_cut=True)


def _align_planes(planes: Float32Array, transition: FrameTransition) -> Float32Array:
    """Return the previous frame's `planes`, rolled by the rounded shift of `transition`."""
    shift = transition.global_shift
    return np.roll(planes, (round(shift.imag), round(shift.real)), axis=(1, 2))


def _are_correlated(planes: Float32Array, other_planes: Float32Array, mask: BoolArray) -> bool:
    """Return whether two stacks of planes correlate, in the cells of `mask`, as one shot does."""
    deviations = _select_zero_mean_samples(planes, mask)
    other_deviations = _select_zero_mean_samples(other_planes, mask)
    norm_product = np.linalg.norm(deviations) * np.linalg.norm(other_deviations)
    return bool(np.vdot(deviations, other_deviations) > _MIN_SAME_SHOT_CORRELATION * norm_product)


def _select_zero_mean_samples(planes: Float32Array, mask: BoolArray) -> Float32Array:
    """Return the cells in `mask` minus each plane's mean over them: shape (planes, cells)."""
    samples = planes.reshape(len(planes), -1).compress(mask.ravel(), axis=1)
    return np.asarray(samples - samples.sum(axis=1, keepdims=True) / max(mask.sum(), 1))


def _compute_unclipped_mask(intensity: Float32Array, other_intensity: Float32Array) -> BoolArray:
    is_above_black = np.minimum(intensity, other_intensity) > _BLACK_CLIP_LEVEL
    is_below_white = np.maximum(intensity, other_intensity) < _WHITE_CLIP_LEVEL
    return np.asarray(is_above_black & is_below_white)
