"""Naive double-precision references of the kernels in `foveate.kernels.motion`."""

import cv2
import numpy as np

QUANTIZATION_ERROR = 0.002
ROBUST_SCALES = (0.2, 0.015, 0.004)


def normalize_line_means(plane):
    """Divide the rows of `plane`, and then its columns, by their means."""
    rows = plane / (plane.mean(axis=1, keepdims=True) + 0.05)
    return 0.5 * rows / (rows.mean(axis=0) + 0.05)


def fit_robust_line(base, factor, target, cell_weights):
    """Fit `target` = (intercept + slope * `factor`) * `base`. Return both, and the last weights."""
    intercept = 0
    slope = 0
    for scale in ROBUST_SCALES:
        weights = cell_weights / (1 + ((target - (intercept + slope * factor) * base) / scale) ** 2)
        total = np.sum(weights * base**2) + 1e-4
        mean_factor = np.sum(weights * base**2 * factor) / total
        mean_target = np.sum(weights * base * target) / total
        variance = np.sum(weights * (base * factor) ** 2) / total - mean_factor**2
        covariance = np.sum(weights * base * factor * target) / total - mean_factor * mean_target
        slope = covariance / (abs(variance) + 1e-4)
        intercept = mean_target - slope * mean_factor
    return intercept, slope, weights


def remove_illumination_change(image, difference):
    """Return the reduced `difference`, the prediction's errors, and the area that it explains."""
    image = image.astype(float)
    height, width = image.shape
    cell_weights = np.clip((0.95 - np.maximum(image, image - difference)) / 0.15, 0.01, 1)
    total_area = cell_weights[::2].sum()
    unchanged_area = np.sum((cell_weights / (1 + (difference / 0.004) ** 2))[::2]) / total_area

    offset, gain, weights = fit_robust_line(1, image[::2], difference[::2], cell_weights[::2])
    exposure_model = (weights.sum() / total_area, gain * image + offset, 0)

    positions = np.arange(width) * 2 / width - 1
    fits = [
        fit_robust_line(image[y], positions, difference[y], cell_weights[y]) for y in range(height)
    ]
    gains, slopes, weights = map(np.array, zip(*fits, strict=True))
    unclipped = cell_weights.mean(axis=1)
    padded_gains = np.pad(gains, 1, "edge")
    tolerances = (1 - unclipped) * np.max((abs(gains) + abs(slopes)) * unclipped)
    tolerances += 0.15 * abs(padded_gains[2:] - padded_gains[:-2])
    prediction = image * (gains[:, None] + slopes[:, None] * positions)
    row_model = (weights[::2].sum() / total_area, prediction, image * tolerances[:, None])

    fits = [
        fit_robust_line(image[::2, x], 0, difference[::2, x], cell_weights[::2, x])
        for x in range(width)
    ]
    gains, _, weights = map(np.array, zip(*fits, strict=True))
    unclipped = cell_weights.mean(axis=0)
    tolerances = (1 - unclipped) * np.max(abs(gains) * unclipped)
    column_model = (weights.sum() / total_area, image * gains, image * tolerances)

    selected_model = (unchanged_area, 0 * image, 0)
    for model in (exposure_model, max(row_model, column_model, key=lambda model: model[0])):
        if model[0] > selected_model[0] + 0.08:
            selected_model = model
    area, prediction, tolerance = selected_model
    lower = np.minimum(1.25 * prediction - tolerance, 0)
    upper = np.maximum(1.25 * prediction + tolerance, 0)
    errors = np.where(difference != 0, difference - prediction, 0)
    return difference - np.clip(difference, lower, upper), errors, area - unchanged_area


def get_positions(shape):
    """Return the x and y of each cell of `shape`, relative to the centre, in -1..1 over x."""
    rows, columns = np.indices(shape)
    return (2 * columns + 1 - shape[1]) / shape[1], (2 * rows + 1 - shape[0]) / shape[1]


def evaluate_affine(coefficients, shape):
    """Return the field of shape (2, *`shape`) for the six first `coefficients` of (1, x, y)."""
    basis = np.stack([np.ones(shape), *get_positions(shape)])
    return np.tensordot(np.reshape(coefficients[:6], (2, 3)), basis, 1)


def compute_warp_residual(current, previous, warp):
    """Return the blurred `current` minus `previous` under `warp`, and 0 outside their overlap."""
    height, width = current.shape
    fraction_x, fraction_y = 2 * warp[[0, 3]] % 1
    outer_x = fraction_x * (1 - fraction_x) / 2
    outer_y = fraction_y * (1 - fraction_y) / 2
    centre = 1 - 2 * outer_x - 2 * outer_y
    blur = np.array([[0, outer_y, 0], [outer_x, centre, outer_x], [0, outer_y, 0]])
    blurred = cv2.filter2D(current.astype(float), -1, blur)
    displacement = 2 * evaluate_affine(warp, current.shape)
    residual = np.zeros(current.shape)
    for y, x in np.ndindex(height - 2, width - 2):
        source_x, source_y = displacement[:, y + 1, x + 1] + (x + 1, y + 1)
        if 1 <= source_x <= width - 2 and 1 <= source_y <= height - 2:
            cells = previous[int(source_y) :, int(source_x) :][:2, :2]
            weights = np.outer((1 - source_y % 1, source_y % 1), (1 - source_x % 1, source_x % 1))
            residual[y + 1, x + 1] = blurred[y + 1, x + 1] - np.vdot(cells, weights)
    return residual


def count_explained_blocks(errors, warp_errors):
    """Count the border blocks of a 6x4 grid in which `warp_errors` are well below `errors`."""
    height, width = errors.shape
    excess = abs(warp_errors) + 1e-4 - 0.75 * abs(errors)
    explained_count = 0
    for row, column in np.ndindex(4, 6):
        rows = slice(row * height // 4, (row + 1) * height // 4)
        columns = slice(column * width // 6, (column + 1) * width // 6)
        if (row in (0, 3) or column in (0, 5)) and excess[rows, columns].sum() < 0:
            explained_count += 1
    return explained_count


def compute_frame_difference(current, previous, warp):
    """Return the change, the moments, whether the camera moved, and the median and peak change."""
    residual, errors, _ = remove_illumination_change(current, current - previous)
    unwarped_errors = errors
    peak_change = abs(residual).max()
    warp_residual, warp_errors, _ = remove_illumination_change(
        current, compute_warp_residual(current, previous, warp)
    )
    magnitude = 2 * np.linalg.norm(warp[:6])
    is_moving = magnitude > 0.02 and count_explained_blocks(errors, warp_errors) >= 6
    allowance = QUANTIZATION_ERROR
    if is_moving:
        residual = warp_residual
        errors = warp_errors
        cross = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
        allowance += min(magnitude / 2, 0.15) * cv2.morphologyEx(current, cv2.MORPH_GRADIENT, cross)
    change = np.maximum(abs(residual) - allowance, 0)

    gradient_y, gradient_x = (np.pad(plane[1:-1, 1:-1], 1) for plane in np.gradient(current))
    products = [gradient_x**2, gradient_x * gradient_y, gradient_y**2, -gradient_x * errors]
    products += [-gradient_y * errors, errors**2, unwarped_errors**2, change]
    height, width = current.shape
    moments = np.reshape(products, (-1, height // 2, 2, width // 2, 2)).mean(axis=(2, 4))
    median_change = np.median(abs(np.where(errors != 0, errors, unwarped_errors))[2::5])
    return change, moments, is_moving, median_change, peak_change


def fit_focus_of_expansion(directions, fit_weights, support_weights):
    """Return the focus (x, y) of the unit vectors `directions`, and its signed support."""
    positions = np.stack(get_positions(fit_weights.shape))
    normals = np.stack([directions[1], -directions[0]]).reshape(2, -1)
    distances = np.sum(normals * positions.reshape(2, -1), axis=0)
    weights = fit_weights
    for _ in range(4):
        weighted_normals = normals * weights.ravel()
        matrix = weighted_normals @ normals.T * (1 + 1e-4 * np.eye(2)) + 1e-3 * np.eye(2)
        focus = np.linalg.solve(matrix, weighted_normals @ distances)
        rays = positions - focus[:, None, None]
        cosines = np.sum(directions * rays, axis=0) / np.hypot(*rays)
        weights = fit_weights / (1 + (1 - abs(cosines)) / 0.05) ** 2
    outward = support_weights[cosines > 0.9].sum()
    inward = support_weights[cosines < -0.9].sum()
    return focus, outward if outward >= inward else -inward


def compute_motion_response(change, moments, camera_flow, moving_fraction, median_change):
    """Return the response, the flow and the certainty of translation.

    `change` is the mean above the noise floor, and `moments` are means too.
    """
    blur = np.array([1, 2, 1]) / 4
    xx, xy, yy, target_x, target_y, power, unwarped_power, mean_change = (
        cv2.sepFilter2D(moment.astype(float), -1, blur, blur, borderType=cv2.BORDER_REPLICATE)
        for moment in moments
    )
    tensors = np.array([[xx, xy], [xy, yy]])
    damped_tensors = tensors + 2.5e-6 * np.eye(2)[..., None, None]
    targets = np.stack([target_x, target_y], axis=-1)[..., None]
    flow = np.linalg.solve(damped_tensors.transpose(2, 3, 0, 1), targets)[..., 0].transpose(2, 0, 1)

    def compute_inner_product(first, metric, second):
        return np.einsum("iyx,ijyx,jyx->yx", first, metric, second)

    def compute_observable_speed(field):
        return np.sqrt(abs(compute_inner_product(field, tensors, field)) / (xx + yy + 1e-5))

    speed = compute_observable_speed(flow)
    total_flow = flow + evaluate_affine(camera_flow, xx.shape)
    total_speed = np.hypot(*total_flow) + 1e-9
    texture = (xx + yy) / (xx + yy + 2.5e-5)
    focus, support = fit_focus_of_expansion(
        total_flow / total_speed,
        texture * total_speed / (total_speed + 0.05),
        texture * np.minimum(speed / (0.2 * total_speed), 1) * power / (power + 2e-6),
    )
    min_support = 0.3 if support > 0 else 0.55
    translation = np.clip((abs(support) / max(texture.sum(), 1) - min_support) / 0.1, 0, 1)
    translation *= np.clip((1 - np.hypot(*focus)) / 0.3, 0, 1)

    positions = np.stack(get_positions(xx.shape))
    rays = positions - focus[:, None, None]
    rays *= (1 if support > 0 else -1) / np.hypot(*rays)
    radial_speed = np.maximum(compute_inner_product(rays, damped_tensors, total_flow), 0)
    radial_speed /= compute_inner_product(rays, damped_tensors, rays)
    remainder = compute_observable_speed(total_flow - rays * radial_speed) - 0.3 * radial_speed
    speed += translation * (np.clip(remainder, 0, speed) - speed)
    speed = np.maximum(speed - np.median(speed), 0)

    explained_power = target_x * flow[0] + target_y * flow[1]
    confidence = np.clip(explained_power / (0.7 * power + QUANTIZATION_ERROR**2), 0, 1)
    significance = mean_change / (mean_change + 0.1 * (median_change + QUANTIZATION_ERROR))
    reliability = translation * confidence + (1 - translation) * significance
    reliability *= np.maximum(1 - (3 * median_change) ** 2 / (xx + yy + 1e-9), 0)
    flow_response = speed / (speed + 0.08) * reliability * max(moving_fraction, translation)

    eccentricity = np.maximum(abs(positions[0]), abs(positions[1]) * xx.shape[1] / xx.shape[0])
    overlay = np.maximum(1 - 4 * unwarped_power / (power + 1e-9), 0)
    scene_weight = 1 - overlay * np.clip((eccentricity - 0.4) / 0.2, 0, 1) * moving_fraction
    size = change.shape[::-1]
    change_response = change / (change + 0.008) * cv2.resize(scene_weight * (1 - translation), size)
    response = np.maximum(change_response, cv2.resize(flow_response * scene_weight, size))
    return response, flow, translation
