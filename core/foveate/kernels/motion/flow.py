"""Lucas-Kanade flow from the moments of several frame differences, and the motion cue's response.

A fixed camera needs no flow: the response is the saturated change. For a moving camera, the flow
adds slow objects whose change is within the registration error. For one that moves through the
scene, only the flow that static scenery cannot have counts. The moments are the local means of
products of gradients and differences, which `difference` computes.

Speeds are in cells of the saliency map per frame, and intensities span 0..1.
"""

import math

from foveate.kernels.grid import Float32Array, Float64Array
from foveate.kernels.jit.decorators import (
    device_function,
    inline_function,
    monomorphic_kernel,
)
from foveate.kernels.motion.affine_warp import (
    SHIFT_X,
    SHIFT_Y,
    SLOPE_XU,
    SLOPE_XV,
    SLOPE_YU,
    SLOPE_YV,
)
from foveate.kernels.motion.difference import (
    GRADIENT_XX,
    GRADIENT_XY,
    GRADIENT_YY,
    MEAN_CHANGE,
    MOMENT_COUNT,
    POWER,
    QUANTIZATION_ERROR,
    TARGET_X,
    TARGET_Y,
    UNWARPED_POWER,
)
from foveate.kernels.motion.expansion import (
    DIRECTION_X_PLANE,
    DIRECTION_Y_PLANE,
    FIT_WEIGHT_PLANE,
    SUPPORT_WEIGHT_PLANE,
    compute_norm,
    fit_focus_of_expansion,
    get_cell_positions,
)
from foveate.kernels.motion.median import estimate_median_magnitude
from foveate.kernels.pyramid import (
    UPSAMPLING_GAIN,
    get_upsampling_rows,
    pad_row_edges,
    upsample_vector_2x,
)
from foveate.kernels.simd.float32 import (
    FLOAT_LANE_COUNT,
    FloatVector,
    broadcast_scalar,
    compute_square_root,
    load_vector,
    maximum,
    minimum,
    reduce_sum,
    store_vector,
)

# The planes of the scratch space: those of `fit_focus_of_expansion`, these, and the moments.
_SPEED_PLANE = 4
_FLOW_RESPONSE_PLANE = 5
_CHANGE_WEIGHT_PLANE = 6
_FIRST_MOMENT_PLANE = 7
#: The number of planes in the `scratch` of `compute_motion_response`.
FLOW_SCRATCH_COUNT = _FIRST_MOMENT_PLANE + MOMENT_COUNT

# Squared gradients, in (intensity per cell) squared: the damping of Lucas-Kanade, that of the
# observable speed, and the value at which a cell counts as half textured.
_FLOW_DAMPING = 2.5e-6
_SPEED_DAMPING = 1e-5
_HALF_TEXTURE = 2.5e-5
# The speed at which a cell's direction has half of its weight in the fit of the focus.
_HALF_WEIGHT_SPEED = 0.05
# A cell fully supports the focus if the warp misses this fraction of its speed. So a zoom, which
# the warp explains, has no support.
_FULL_PARALLAX_FRACTION = 0.2
# The camera translates if the support exceeds this fraction of the texture, and certainly so if it
# is higher by the range. Cameras seldom move backward, so that needs more support.
_MIN_FORWARD_SUPPORT = 0.3
_MIN_BACKWARD_SUPPORT = 0.55
_SUPPORT_RANGE = 0.1
# The certainty falls to 0 between these distances of the focus from the centre, in half widths. A
# camera that moves sideways usually follows an object, which would look like distant scenery.
_FOCUS_DISTANCE_RANGE = (0.7, 1.0)
_RADIAL_TOLERANCE = 0.3  # The error of the flow of static scenery, as a fraction of its speed.
# Under translation, a flow counts fully if it explains this fraction of the squared difference.
# Nearby scenery is too fast for Lucas-Kanade, and gets an arbitrary flow that explains little.
_FULL_CONFIDENCE_FRACTION = 0.7
# Otherwise, a flow counts half where the change is this fraction of the noise.
_SIGNIFICANT_CHANGE_FRACTION = 0.1
# Noise alone can cause a gradient of this multiple of the median change, which has no flow.
_NOISE_GRADIENT = 3.0
# The change and the speed at which the response is one half. That an object moves matters more
# than how fast.
_HALF_SATURATION_CHANGE = 0.008
_HALF_SATURATION_SPEED = 0.08
# A caption or a scoreboard is fixed in the frame. Its response falls once the warp increases its
# squared difference by more than this factor.
_MAX_WARP_AMPLIFICATION = 4.0
# That does not apply near the centre, where a camera keeps the object that it follows. It starts
# at this fraction of the distance to the frame's edge, and is complete after the range.
_OVERLAY_START = 0.4
_OVERLAY_RANGE = 0.2
_EPSILON = 1e-9


@inline_function
def _clip_to_unit(values: FloatVector) -> FloatVector:
    return minimum(maximum(values, 0), 1)


@inline_function
def _load_moment(scratch: Float32Array, index: int, y: int, x: int) -> FloatVector:
    return load_vector(scratch[_FIRST_MOMENT_PLANE + index], y, x)


@device_function
def _blur_moments(moment_sums: Float32Array, frame_count: int, scratch: Float32Array) -> None:
    """Write the mean moments to `scratch`, filtered by [1, 2, 1] / 4 with replicated borders."""
    _, height, width = moment_sums.shape
    vertical = scratch[_SPEED_PLANE]
    scale = 1 / (16 * frame_count)
    for index in range(MOMENT_COUNT):
        source = moment_sums[index]
        target = scratch[_FIRST_MOMENT_PLANE + index]
        for y in range(height):
            for x in range(0, width, FLOAT_LANE_COUNT):
                outer = load_vector(source, max(y - 1, 0), x)
                outer += load_vector(source, min(y + 1, height - 1), x)
                store_vector(vertical, y, x, outer + load_vector(source, y, x) * 2)
            pad_row_edges(vertical, y, width)
        for y in range(height):
            for x in range(0, width, FLOAT_LANE_COUNT):
                outer = load_vector(vertical, y, x - 1) + load_vector(vertical, y, x + 1)
                store_vector(target, y, x, (outer + load_vector(vertical, y, x) * 2) * scale)


@inline_function
def _compute_observable_speed(
    scratch: Float32Array, y: int, x: int, flow_x: FloatVector, flow_y: FloatVector
) -> FloatVector:
    """Return the speed of a flow across the local edges. Flow along an edge changes nothing."""
    xx = _load_moment(scratch, GRADIENT_XX, y, x)
    xy = _load_moment(scratch, GRADIENT_XY, y, x)
    yy = _load_moment(scratch, GRADIENT_YY, y, x)
    squared_change = xx * flow_x * flow_x + 2 * xy * flow_x * flow_y + yy * flow_y * flow_y
    return compute_square_root(maximum(squared_change, 0) / (xx + yy + _SPEED_DAMPING))


@inline_function
def _load_total_flow(
    flow: Float32Array, camera_flow: Float64Array, y: int, x: int
) -> tuple[FloatVector, FloatVector]:
    """Return the x and y components of `flow` plus `camera_flow`, from cell (`x`, `y`) on."""
    _, height, width = flow.shape
    position_x, position_y = get_cell_positions(height, width, y, x)
    camera_x = position_x * camera_flow[SLOPE_XU] + position_y * camera_flow[SLOPE_XV]
    camera_y = position_x * camera_flow[SLOPE_YU] + position_y * camera_flow[SLOPE_YV]
    camera_x += camera_flow[SHIFT_X]
    camera_y += camera_flow[SHIFT_Y]
    return load_vector(flow[0], y, x) + camera_x, load_vector(flow[1], y, x) + camera_y


@device_function
def _solve_flow(camera_flow: Float64Array, flow: Float32Array, scratch: Float32Array) -> float:
    """Write `flow`, its speed and the input of the focus's fit. Return the total texture."""
    _, height, width = flow.shape
    texture_sums = broadcast_scalar(0)
    for y in range(height):
        for x in range(0, width, FLOAT_LANE_COUNT):
            xx = _load_moment(scratch, GRADIENT_XX, y, x)
            xy = _load_moment(scratch, GRADIENT_XY, y, x)
            yy = _load_moment(scratch, GRADIENT_YY, y, x)
            target_x = _load_moment(scratch, TARGET_X, y, x)
            target_y = _load_moment(scratch, TARGET_Y, y, x)
            # Rounding can make the determinant of a straight edge negative.
            determinant = maximum(xx * yy - xy * xy, 0) + (xx + yy + _FLOW_DAMPING) * _FLOW_DAMPING
            flow_x = ((yy + _FLOW_DAMPING) * target_x - xy * target_y) / determinant
            flow_y = ((xx + _FLOW_DAMPING) * target_y - xy * target_x) / determinant
            store_vector(flow[0], y, x, flow_x)
            store_vector(flow[1], y, x, flow_y)
            speed = _compute_observable_speed(scratch, y, x, flow_x, flow_y)
            store_vector(scratch[_SPEED_PLANE], y, x, speed)

            total_x, total_y = _load_total_flow(flow, camera_flow, y, x)
            total_speed = compute_norm(total_x, total_y)
            texture = (xx + yy) / (xx + yy + _HALF_TEXTURE)
            texture_sums += texture
            fit_weight = texture * total_speed / (total_speed + _HALF_WEIGHT_SPEED)
            parallax = minimum(speed / (total_speed * _FULL_PARALLAX_FRACTION), 1)
            power = _load_moment(scratch, POWER, y, x)
            parallax = parallax * power / (power + QUANTIZATION_ERROR**2 / 2)
            store_vector(scratch[DIRECTION_X_PLANE], y, x, total_x / total_speed)
            store_vector(scratch[DIRECTION_Y_PLANE], y, x, total_y / total_speed)
            store_vector(scratch[FIT_WEIGHT_PLANE], y, x, fit_weight)
            store_vector(scratch[SUPPORT_WEIGHT_PLANE], y, x, texture * parallax)
    return reduce_sum(texture_sums)


@device_function
def _estimate_translation(focus: tuple[float, float], support_fraction: float) -> float:
    """Return the certainty, from 0 to 1, that the camera moves toward or away from `focus`."""
    min_support = _MIN_FORWARD_SUPPORT if support_fraction > 0 else _MIN_BACKWARD_SUPPORT
    certainty = (abs(support_fraction) - min_support) / _SUPPORT_RANGE
    start, end = _FOCUS_DISTANCE_RANGE
    centrality = (end - math.sqrt(focus[0] ** 2 + focus[1] ** 2)) / (end - start)
    return min(max(certainty, 0.0), 1.0) * min(max(centrality, 0.0), 1.0)


@device_function
def _discount_radial_flow(
    flow: Float32Array,
    camera_flow: Float64Array,
    focus: tuple[float, float],
    translation: float,
    scratch: Float32Array,
) -> None:
    """Reduce the speed plane to what no static point at any distance would have.

    The magnitude of `translation` is the certainty that the camera translates, from 0 to 1. It is
    positive if scenery flows away from `focus`.
    """
    _, height, width = flow.shape
    sign = 1.0 if translation > 0 else -1.0
    for y in range(height):
        for x in range(0, width, FLOAT_LANE_COUNT):
            position_x, position_y = get_cell_positions(height, width, y, x)
            ray_scale = sign / compute_norm(position_x - focus[0], position_y - focus[1])
            ray_x = (position_x - focus[0]) * ray_scale
            ray_y = (position_y - focus[1]) * ray_scale
            # The speed along the ray that best explains the difference.
            xx = _load_moment(scratch, GRADIENT_XX, y, x) + _FLOW_DAMPING
            xy = _load_moment(scratch, GRADIENT_XY, y, x)
            yy = _load_moment(scratch, GRADIENT_YY, y, x) + _FLOW_DAMPING
            weighted_x = xx * ray_x + xy * ray_y
            weighted_y = xy * ray_x + yy * ray_y
            total_x, total_y = _load_total_flow(flow, camera_flow, y, x)
            projection = maximum(weighted_x * total_x + weighted_y * total_y, 0)
            radial_speed = projection / (abs(weighted_x * ray_x + weighted_y * ray_y) + _EPSILON)

            remainder_x = total_x - ray_x * radial_speed
            remainder_y = total_y - ray_y * radial_speed
            remainder = _compute_observable_speed(scratch, y, x, remainder_x, remainder_y)
            remainder = maximum(remainder - radial_speed * _RADIAL_TOLERANCE, 0)
            speed = load_vector(scratch[_SPEED_PLANE], y, x)
            reduction = maximum(speed - remainder, 0) * abs(translation)
            store_vector(scratch[_SPEED_PLANE], y, x, speed - reduction)


@device_function
def _weigh_flow_and_change(
    flow: Float32Array,
    moving_fraction: float,
    translation: float,
    median_change: float,
    scratch: Float32Array,
) -> None:
    """Write the flow's response and the change's weight, for a `translation` from 0 to 1."""
    _, height, width = flow.shape
    median_speed = estimate_median_magnitude(scratch[_SPEED_PLANE], width, 1)
    noise_gradient_power = (_NOISE_GRADIENT * median_change) ** 2
    half_significant_change = _SIGNIFICANT_CHANGE_FRACTION * (median_change + QUANTIZATION_ERROR)
    flow_weight = max(moving_fraction, translation)
    for y in range(height):
        for x in range(0, width, FLOAT_LANE_COUNT):
            power = _load_moment(scratch, POWER, y, x) + _EPSILON
            explained_power = _load_moment(scratch, TARGET_X, y, x) * load_vector(flow[0], y, x)
            explained_power += _load_moment(scratch, TARGET_Y, y, x) * load_vector(flow[1], y, x)
            required_power = power * _FULL_CONFIDENCE_FRACTION + QUANTIZATION_ERROR**2
            confidence = _clip_to_unit(explained_power / required_power)
            speed = maximum(load_vector(scratch[_SPEED_PLANE], y, x) - median_speed, 0)
            change = _load_moment(scratch, MEAN_CHANGE, y, x)
            significance = change / (change + half_significant_change)
            reliability = significance + (confidence - significance) * translation
            gradient_power = _load_moment(scratch, GRADIENT_XX, y, x) + _EPSILON
            gradient_power += _load_moment(scratch, GRADIENT_YY, y, x)
            reliability = reliability * maximum(1 - noise_gradient_power / gradient_power, 0)
            response = speed / (speed + _HALF_SATURATION_SPEED) * reliability * flow_weight

            position_x, position_y = get_cell_positions(height, width, y, x)
            eccentricity = maximum(abs(position_x), abs(position_y) * (width / height))
            periphery = _clip_to_unit((eccentricity - _OVERLAY_START) * (1 / _OVERLAY_RANGE))
            unwarped_power = _load_moment(scratch, UNWARPED_POWER, y, x)
            overlay = maximum(1 - unwarped_power * _MAX_WARP_AMPLIFICATION / power, 0)
            scene_weight = 1 - overlay * periphery * moving_fraction
            store_vector(scratch[_FLOW_RESPONSE_PLANE], y, x, response * scene_weight)
            store_vector(scratch[_CHANGE_WEIGHT_PLANE], y, x, scene_weight * (1 - translation))
        pad_row_edges(scratch[_FLOW_RESPONSE_PLANE], y, width)
        pad_row_edges(scratch[_CHANGE_WEIGHT_PLANE], y, width)


@monomorphic_kernel
def compute_motion_response(
    change: Float32Array,
    moment_sums: Float32Array,
    frame_count: int,
    camera_flow: Float64Array,
    moving_fraction: float,
    median_change: float,
    noise_floor: float,
    flow: Float32Array,
    response: Float32Array,
    scratch: Float32Array,
) -> None:
    """Compute the motion cue's response to several results of `compute_frame_difference`.

    Args:
        change: The sum of their changes. It is replaced by the mean minus `noise_floor`, or 0.
        moment_sums: The sum of their moments.
        frame_count: The number of differences.
        camera_flow: The mean flow of the applied warps, as the parameters of an `affine_warp`.
        moving_fraction: The fraction of the differences in which the camera moved.
        median_change: The mean of their median changes.
        noise_floor: The highest mean change that noise can cause.
        flow: Receives the x and y components of the flow relative to `camera_flow`, each of the
            shape of a moment.
        response: Receives the response, from 0 to 1, in the shape of `change`.
        scratch: `FLOW_SCRATCH_COUNT` planes of the shape of a moment, with padded rows.
    """
    _, flow_height, flow_width = flow.shape
    _blur_moments(moment_sums, frame_count, scratch)
    total_texture = _solve_flow(camera_flow, flow, scratch)
    focus_x, focus_y, support = fit_focus_of_expansion(scratch, flow_width)
    # At least one cell of texture is assumed, so that a blank frame has no support.
    translation = _estimate_translation((focus_x, focus_y), support / max(total_texture, 1.0))
    if translation > 0:
        signed_translation = translation if support > 0 else -translation
        _discount_radial_flow(flow, camera_flow, (focus_x, focus_y), signed_translation, scratch)
    _weigh_flow_and_change(flow, moving_fraction, translation, median_change, scratch)

    height, width = change.shape
    for y in range(height):
        near_row, far_row = get_upsampling_rows((0, flow_height, flow_width), y)
        for x in range(0, width, 2 * FLOAT_LANE_COUNT):
            weights = upsample_vector_2x(scratch[_CHANGE_WEIGHT_PLANE], near_row, far_row, x >> 1)
            flows = upsample_vector_2x(scratch[_FLOW_RESPONSE_PLANE], near_row, far_row, x >> 1)
            for index in range(2):
                column = x + index * FLOAT_LANE_COUNT
                mean_change = load_vector(change, y, column) * (1 / frame_count)
                excess = maximum(mean_change - noise_floor, 0)
                store_vector(change, y, column, excess)
                saturated = excess / (excess + _HALF_SATURATION_CHANGE)
                strongest = maximum(saturated * weights[index], flows[index])
                store_vector(response, y, column, strongest * (1 / UPSAMPLING_GAIN))
