"""Follows the physical point of each track, by aligning its template with each new frame.

A template is replaced only when the image has changed, so a point in a static scene cannot drift.
"""

from foveate.kernels.grid import Float32Array
from foveate.kernels.jit.decorators import device_function
from foveate.kernels.patches import (
    MAX_WINDOW_RADIUS,
    align_template,
    apply_window,
    compute_isotropy,
    correlate_patches,
    search_template,
)
from foveate.kernels.pyramid import get_level_bounds
from foveate.tracking.arithmetic import compute_norm, compute_smoothing_factor, scale_vector
from foveate.tracking.track_table import (
    MOTION_MODEL_COUNT,
    SCREEN_COORDINATES,
    WORLD_COORDINATES,
    TrackState,
)
from foveate.tracking.tracking_frame import (
    TrackingFrame,
    convert_to_cells,
    convert_to_pixels,
    get_cell_size,
    is_inside_frame,
    sample_at_pixel,
    select_level,
)

# The radius of a template's window, in half sizes of the track's box. That of a moving object
# includes less of the background.
_STATIC_WINDOW_FACTOR = 1.0
_MOVING_WINDOW_FACTOR = 0.59
_MIN_WINDOW_RADIUS = 4.0  # cells
# A static track's window is doubled while it holds only an edge or a uniform area. A moving
# track's is doubled only while it is uniform, which lowers its correlation with itself.
_MIN_ISOTROPY = 0.3
_MIN_AUTOCORRELATION = 0.95
_MAX_WINDOW_COUNT = 3
# A level is used for windows up to this radius in cells, which are then cropped to the template.
_MAX_LEVEL_RADIUS = 1.4 * MAX_WINDOW_RADIUS

# The correlation from which a template counts as located. Moving objects are seldom rigid.
_MIN_STATIC_CORRELATION = 0.8
_MIN_MOVING_CORRELATION = 0.78
_MIN_GLOBAL_SHIFT = 0.001  # frame diagonals; a smaller shift may be noise
# In diagonals. A more sudden global shift may be off by one period of a repeating pattern.
_MAX_SHIFT_CHANGE = 0.07
# Above this correlation, no other start is tried.
_CERTAIN_CORRELATION = 0.9
# Subtracted from a match's correlation for each cell between it and the predicted position: after
# a search, and for a moving object, which must not stop at an occluder that it resembles.
_SEARCH_PENALTY = 0.02
_INNOVATION_PENALTY = 0.052
_VELOCITY_TIME_CONSTANT = 0.25  # seconds


@device_function
def capture_template(track: TrackState, frame: TrackingFrame, templates: Float32Array) -> None:
    """Sample `frame` around the position of `track`, into its element of `templates`."""
    factor = _MOVING_WINDOW_FACTOR if track.is_moving else _STATIC_WINDOW_FACTOR
    radii = scale_vector(track.half_size, factor)
    template = templates[track.template_index]
    for _ in range(_MAX_WINDOW_COUNT):
        track.template_level = select_level(radii, _MAX_LEVEL_RADIUS, frame.cell_size)
        cell_size = get_cell_size(frame, track.template_level)
        sample_at_pixel(frame.pyramids, frame, track.template_level, track.position, template)
        radius_x = max(radii.real / cell_size.real, _MIN_WINDOW_RADIUS)
        radius_y = max(radii.imag / cell_size.imag, _MIN_WINDOW_RADIUS)
        apply_window(template, radius_x, radius_y)
        if track.is_moving:
            autocorrelation = correlate_patches(template, template)
            if autocorrelation >= _MIN_AUTOCORRELATION:
                break
        elif compute_isotropy(template) >= _MIN_ISOTROPY:
            break
        radii = complex(2 * radius_x * cell_size.real, 2 * radius_y * cell_size.imag)


@device_function
def follow_point(
    track: TrackState,
    frame: TrackingFrame,
    is_camera_moving: bool,
    templates: Float32Array,
    scratch: Float32Array,
) -> None:
    """Move `track` to where its template matches `frame`, or else to its predicted position.

    Args:
        track: A track of the previous frame.
        frame: The new frame.
        is_camera_moving: Whether the global shift of `frame` is that of the background.
        templates: The templates of all tracks.
        scratch: A buffer with the shape of one template.
    """
    previous_position = track.position
    for motion_model in range(MOTION_MODEL_COUNT):
        track.prediction[motion_model] += scale_vector(track.velocity[motion_model], frame.duration)
    track.prediction[WORLD_COORDINATES] += frame.global_shift
    on_screen = track.prediction[SCREEN_COORDINATES]
    in_world = track.prediction[WORLD_COORDINATES]
    track.position = in_world if is_camera_moving else on_screen
    track.seconds_since_measurement += frame.duration
    track.is_aligned = False
    if not track.is_dormant:
        # Along an edge, alignment cannot correct the first start, so it must be the best guess.
        shifted_position = previous_position + frame.global_shift
        shift_change = compute_norm((in_world if track.is_moving else shifted_position) - on_screen)
        if shift_change > _MAX_SHIFT_CHANGE * frame.diagonal:
            starts = (on_screen, on_screen)
        elif track.is_moving:
            starts = (on_screen, in_world)
        elif compute_norm(frame.global_shift) > _MIN_GLOBAL_SHIFT * frame.diagonal:
            starts = (shifted_position, on_screen)
        elif is_camera_moving:
            starts = (on_screen, in_world)
        else:
            starts = (previous_position, in_world)
        position = locate_template(track, frame, starts, templates, scratch)
        if track.is_aligned:
            record_measurement(track, position)
        if not is_inside_frame(position if track.is_aligned else on_screen, frame):
            track.is_ended = not (track.is_target or (track.is_moving and track.is_aligned))


@device_function
def locate_template(
    track: TrackState,
    frame: TrackingFrame,
    starts: tuple[complex, complex],
    templates: Float32Array,
    scratch: Float32Array,
) -> complex:
    """Return the best match in `frame` of the template of `track`, near either of `starts`.

    This sets the track's `correlation` and `is_aligned`. Positions are in pixels, and `templates`
    and `scratch` are as for `follow_point`.
    """
    template = templates[track.template_index]
    level = get_level_bounds(frame.levels, track.template_level)
    cell_size = get_cell_size(frame, track.template_level)
    first_start = convert_to_cells(starts[0], cell_size)
    second_start = convert_to_cells(starts[1], cell_size)
    correlation, centre = align_template(template, frame.pyramids, level, first_start, scratch)
    if correlation < _CERTAIN_CORRELATION and compute_norm(second_start - first_start) > 1:
        match = align_template(template, frame.pyramids, level, second_start, scratch)
        if match[0] > correlation:
            correlation, centre = match
    min_correlation = _MIN_MOVING_CORRELATION if track.is_moving else _MIN_STATIC_CORRELATION
    # The start that is nearer to the match is the better prediction.
    is_first_nearer = compute_norm(centre - first_start) <= compute_norm(centre - second_start)
    expected = first_start if is_first_nearer else second_start
    has_velocity = track.measurement_count > 1
    if has_velocity and track.is_moving:
        correlation -= _INNOVATION_PENALTY * compute_norm(centre - expected)
    if correlation < (min_correlation if has_velocity else _CERTAIN_CORRELATION):
        match = search_template(template, frame.pyramids, level, expected, scratch)
        penalized_correlation = match[0] - _SEARCH_PENALTY * compute_norm(match[1] - expected)
        if penalized_correlation > correlation:
            correlation = penalized_correlation
            centre = match[1]
    track.correlation = correlation
    track.is_aligned = correlation >= min_correlation
    return convert_to_pixels(centre, cell_size)


@device_function
def record_measurement(track: TrackState, position: complex) -> None:
    """Correct the predicted position and the velocities of `track` with a measured `position`."""
    elapsed = track.seconds_since_measurement
    if elapsed > 0:
        # A running mean over the first measurements, and then an exponential filter.
        gain = compute_smoothing_factor(elapsed, _VELOCITY_TIME_CONSTANT)
        gain = max(1 / track.measurement_count, gain)
        for motion_model in range(MOTION_MODEL_COUNT):
            innovation = position - track.prediction[motion_model]
            track.velocity[motion_model] += scale_vector(innovation, gain / elapsed)
        track.measurement_count += 1
    set_position(track, position)


@device_function
def set_position(track: TrackState, position: complex) -> None:
    """Set the position of `track`, and restart both predictions from that `position`."""
    track.position = position
    track.seconds_since_measurement = 0.0
    for motion_model in range(MOTION_MODEL_COUNT):
        track.prediction[motion_model] = position


@device_function
def shift_position(track: TrackState, offset: complex) -> None:
    """Move `track` by `offset` pixels to another point of its object. That is not a motion."""
    track.keyframe_position += offset
    set_position(track, track.position + offset)
