"""Fits the box of a moving object to the cells that move with it and not with the background.

Nothing here depends on the object's shape or orientation.
"""

from foveate.kernels.grid import FEATURE_COUNT, Float32Array
from foveate.kernels.jit.decorators import device_function
from foveate.kernels.patches import WEIGHT_PLANE, load_difference
from foveate.kernels.simd.float32 import (
    FLOAT_LANE_COUNT,
    broadcast_scalar,
    load_vector,
    make_column_indices,
    maximum,
    minimum,
    reduce_sum,
    store_vector,
    where,
)
from foveate.tracking.arithmetic import compute_excess, compute_smoothing_factor, scale_vector
from foveate.tracking.camera_motion import CameraMotion, compute_background_flow
from foveate.tracking.keyframe import Keyframe
from foveate.tracking.point_tracking import shift_position
from foveate.tracking.track_table import TrackState
from foveate.tracking.tracking_frame import (
    TrackingFrame,
    get_cell_size,
    sample_at_pixel,
    select_level,
)

_WINDOW_SIZE = 48  # cells
# The patches of `measure_box`: the current frame, the keyframe aligned with the object, the
# background model, and the keyframe aligned with the background.
_CURRENT = 0
_OBJECT = 1
_BACKGROUND = 2
_SCENE = 3
#: The shape of the scratch buffer that holds them.
BOX_SCRATCH_SHAPE = (4, FEATURE_COUNT + 1, _WINDOW_SIZE, _WINDOW_SIZE)
# The largest half size of the previous box in cells, which leaves room in the window to grow.
_MAX_HALF_SIZE = 14.0

# Differences are sums over the features; intensity spans 0..1. The first value halves the
# evidence. The second is the trace that a passing object can leave in the background model.
_NOISE_LEVEL = 0.093
_BACKGROUND_TOLERANCE = 0.04
# The weight of the error under the object's motion, which is high on limbs and other loose parts.
_OBJECT_ERROR_WEIGHT = 0.37
# The fraction of its evidence that a cell loses if it has not changed since the keyframe: within
# the previous box, and outside it, where the background model may show an object that has left.
_INSIDE_DISCOUNT = 0.65
_OUTSIDE_DISCOUNT = 0.97
# The evidence, from -1 to 1, that a cell needs to be included: within the previous box, and not.
_INSIDE_THRESHOLD = 0.051
_OUTSIDE_THRESHOLD = 0.17
# Parallax makes the background differ from its model, which looks like evidence. The outside
# threshold rises by up to this value, at a parallax of one cell of the first level.
_PARALLAX_PENALTY = 0.1
# A row or column below this fraction of the best one is a gap, and counts this many times.
_PROFILE_THRESHOLD = 0.057
_GAP_FACTOR = 3.3
_ITERATION_COUNT = 2
# Without a background model, the area that an object has uncovered looks like a part of it. This
# fraction of its displacement is trimmed from the rear.
_TRAIL_FRACTION = 0.9

# The limits of a measured half size, in radii of the track's spot: always, and at first.
_MIN_BOX_RADII = 0.81
_MAX_BOX_RADII = 7.1
_MAX_INITIAL_RADII = 4.0
_MAX_GROWTH = 2.0  # relative to the current size
_INITIAL_BOX_WEIGHT = 0.5  # of the spot's square, in measurements
# In seconds.
_SIZE_TIME_CONSTANT = 0.48
_CENTRE_TIME_CONSTANT = 0.19


@device_function
def measure_box(
    track: TrackState,
    frame: TrackingFrame,
    keyframe: Keyframe,
    camera: CameraMotion,
    scratch: Float32Array,
) -> tuple[complex, complex, float]:
    """Find the box around the position of `track` that has the most evidence of its motion.

    Args:
        track: A track with a `keyframe_position`.
        frame: The current frame.
        keyframe: The last keyframe.
        camera: The background's motion since then.
        scratch: A buffer of `BOX_SCRATCH_SHAPE`.

    Returns:
        The offset of the box's centre from the track's position and its half size, in pixels, and
        the mean evidence within it, from -1 to 1.
    """
    level_index = select_level(track.half_size, _MAX_HALF_SIZE, frame.cell_size)
    cell_size = get_cell_size(frame, level_index)
    scene_position = track.position - compute_background_flow(camera, track.keyframe_position)
    sample_at_pixel(frame.pyramids, frame, level_index, track.position, scratch[_CURRENT])
    sample_at_pixel(
        keyframe.pyramids, frame, level_index, track.keyframe_position, scratch[_OBJECT]
    )
    sample_at_pixel(keyframe.background, frame, level_index, scene_position, scratch[_BACKGROUND])
    sample_at_pixel(keyframe.pyramids, frame, level_index, scene_position, scratch[_SCENE])
    half_width = track.half_size.real / cell_size.real
    half_height = track.half_size.imag / cell_size.imag
    # Each of these overwrites a plane that is no longer needed.
    scores = scratch[_CURRENT, 0]
    profile = scratch[_OBJECT, 0]
    tolerance = 0.0 if camera.is_moving else _BACKGROUND_TOLERANCE
    outside_threshold = _OUTSIDE_THRESHOLD
    if camera.is_moving:
        outside_threshold += _PARALLAX_PENALTY * min(camera.parallax / frame.cell_size.real, 1.0)
    _compute_scores(scratch, half_width, half_height, tolerance, outside_threshold, scores)
    left, top, right, bottom, total = _find_best_box(scores, half_width, half_height, profile)

    offset_x = (left + right - _WINDOW_SIZE) / 2 * cell_size.real
    offset_y = (top + bottom - _WINDOW_SIZE) / 2 * cell_size.imag
    offset = complex(offset_x, offset_y)
    half_size = complex((right - left) / 2 * cell_size.real, (bottom - top) / 2 * cell_size.imag)
    if camera.is_moving:
        trim = scale_vector(scene_position - track.keyframe_position, _TRAIL_FRACTION / 2)
        trim -= compute_excess(trim, scale_vector(half_size, 0.5))
        offset += trim
        half_size -= complex(abs(trim.real), abs(trim.imag))
    return offset, half_size, total / ((right - left) * (bottom - top)) + _INSIDE_THRESHOLD


@device_function
def blend_box(
    track: TrackState, offset: complex, half_size: complex, evidence: float, elapsed: float
) -> None:
    """Move the box and the position of `track` toward a box from `measure_box`.

    `offset`, `half_size` and `evidence` are its results, and `elapsed` is the seconds since the
    last keyframe.
    """
    max_half_size = scale_vector(track.half_size, _MAX_GROWTH)
    if track.box_update_count <= 1:
        max_half_size = scale_vector(1 + 1j, _MAX_INITIAL_RADII * track.radius)
    offset_x, half_width = _limit_interval(track, offset.real, half_size.real, max_half_size.real)
    offset_y, half_height = _limit_interval(track, offset.imag, half_size.imag, max_half_size.imag)

    # A running mean over the first measurements, and then an exponential filter.
    track.box_update_count += 1
    mean_gain = 1 / (track.box_update_count + _INITIAL_BOX_WEIGHT)
    size_gain = max(compute_smoothing_factor(elapsed, _SIZE_TIME_CONSTANT), mean_gain)
    track.half_size += scale_vector(complex(half_width, half_height) - track.half_size, size_gain)
    track.box_evidence += size_gain * (evidence - track.box_evidence)
    if track.is_aligned:
        centre_gain = max(compute_smoothing_factor(elapsed, _CENTRE_TIME_CONSTANT), mean_gain)
        shift_position(track, scale_vector(complex(offset_x, offset_y), centre_gain))


@device_function
def _limit_interval(
    track: TrackState, centre: float, half_length: float, max_half_length: float
) -> tuple[float, float]:
    """Return the `centre` and `half_length` of one side of a box, within the limits of `track`.

    An interval that is too long is replaced by its part that is nearest to 0.
    """
    excess = max(half_length - min(max_half_length, _MAX_BOX_RADII * track.radius), 0.0)
    limited_centre = centre - min(max(centre, -excess), excess)
    return limited_centre, max(half_length - excess, _MIN_BOX_RADII * track.radius)


@device_function
def _compute_scores(
    patches: Float32Array,
    half_width: float,
    half_height: float,
    tolerance: float,
    outside_threshold: float,
    scores: Float32Array,
) -> None:
    """Write each cell's evidence of belonging to the object, minus its threshold, to `scores`.

    `patches` are those of `measure_box`. `tolerance` is deducted from the background's error, and
    `outside_threshold` applies outside the previous box, of `half_width` and `half_height` cells.
    """
    centre = (_WINDOW_SIZE - 1) / 2
    for y in range(_WINDOW_SIZE):
        inner_half_width = half_width if abs(y - centre) < half_height else 0.0
        for x in range(0, _WINDOW_SIZE, FLOAT_LANE_COUNT):
            object_error = load_difference(patches[_CURRENT], patches[_OBJECT], y, x)
            background_error = load_difference(patches[_CURRENT], patches[_BACKGROUND], y, x)
            background_error = maximum(background_error - tolerance, 0)
            change = load_difference(patches[_CURRENT], patches[_SCENE], y, x)
            is_inside = abs(make_column_indices(x) - centre) < inner_half_width
            discount = where(is_inside, _INSIDE_DISCOUNT, _OUTSIDE_DISCOUNT)
            background_error += minimum(change - background_error, 0) * discount
            evidence = background_error - object_error * _OBJECT_ERROR_WEIGHT
            evidence = evidence / (background_error + object_error + _NOISE_LEVEL)
            for index in range(len(patches)):
                evidence = where(load_vector(patches[index, WEIGHT_PLANE], y, x) > 0, evidence, 0)
            threshold = where(is_inside, _INSIDE_THRESHOLD, outside_threshold)
            store_vector(scores, y, x, evidence - threshold)


@device_function
def _find_best_box(
    scores: Float32Array, half_width: float, half_height: float, profile: Float32Array
) -> tuple[int, int, int, int, float]:
    """Return the left, top, right and bottom of the box with the highest `scores`, and their sum.

    Rows and columns are chosen in turn, starting from a centred box of `half_width` and
    `half_height` cells. The first row of `profile` is scratch space.
    """
    left = max(_WINDOW_SIZE // 2 - int(half_width + 1), 0)
    right = _WINDOW_SIZE - left
    top = 0
    bottom = 0
    for _ in range(_ITERATION_COUNT):
        for y in range(_WINDOW_SIZE):
            sums = broadcast_scalar(0)
            for x in range(0, _WINDOW_SIZE, FLOAT_LANE_COUNT):
                columns = make_column_indices(x)
                sums += where((columns >= left) & (columns < right), load_vector(scores, y, x), 0)
            profile[0, y] = reduce_sum(sums)
        top, bottom = _find_best_interval(profile[0], half_height)
        for x in range(0, _WINDOW_SIZE, FLOAT_LANE_COUNT):
            sums = broadcast_scalar(0)
            for y in range(top, bottom):
                sums += load_vector(scores, y, x)
            store_vector(profile, 0, x, sums)
        left, right = _find_best_interval(profile[0], half_width)
    total = 0.0
    for x in range(left, right):
        total += profile[0, x]
    return left, top, right, bottom, total


@device_function
def _find_best_interval(profile: Float32Array, max_distance: float) -> tuple[int, int]:
    """Return the start and end of the interval of `profile` with the highest sum (Kadane).

    Only intervals that come within `max_distance` elements of the middle are considered.
    """
    middle = len(profile) // 2
    peak = 0.0
    for index in range(len(profile)):
        if abs(index + 0.5 - middle) < max_distance + 0.5:
            peak = max(peak, profile[index])
    best_interval = (middle - 1, middle + 1)
    best_total = 0.0
    start = 0
    total = 0.0
    for index in range(len(profile)):
        if total <= 0 and index < middle + max_distance:
            start = index
            total = 0.0
        value = profile[index] - _PROFILE_THRESHOLD * peak
        total += _GAP_FACTOR * value if value < 0 else value
        if total > best_total and index + 1 > middle - max_distance:
            best_interval = (start, index + 1)
            best_total = total
    return best_interval
