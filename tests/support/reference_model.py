"""A naive float64 NumPy implementation of the model, against which the kernels are tested.

[N] and [A] are the papers that docs/papers.md cites. A plane is a 2-D array, and a list of levels
runs from fine to coarse.
"""

from itertools import permutations

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

SCALE_COUNT = 6


def _build_area_matrix(pixel_count, cell_count):
    """Return the weight of each pixel in each cell, of shape (cell_count, pixel_count)."""
    box_width = max(pixel_count / cell_count, 1)
    centres = (np.arange(cell_count) + 0.5) * pixel_count / cell_count
    starts = np.clip(centres - box_width / 2, 0, pixel_count - box_width)[:, None]
    pixels = np.arange(pixel_count)
    overlaps = np.minimum(pixels + 1, starts + box_width) - np.maximum(pixels, starts)
    return overlaps.clip(0) / box_width


def downsample_area(image, shape):
    """Average a three-channel `image` to the (height, width) `shape`."""
    row_matrix = _build_area_matrix(image.shape[0], shape[0])
    column_matrix = _build_area_matrix(image.shape[1], shape[1])
    return np.dstack([row_matrix @ image[..., channel] @ column_matrix.T for channel in range(3)])


def downsample_2x(plane):
    """Filter `plane` with [1, 3, 3, 1] / 8 along both axes, and keep every second cell."""

    def downsample_rows(rows):
        padded = np.pad(rows, ((1, 2), (0, 0)), "edge")
        return ((padded[:-3] + 3 * padded[1:-2] + 3 * padded[2:-1] + padded[3:]) / 8)[::2]

    return downsample_rows(downsample_rows(plane).T).T


def upsample_2x(plane, shape):
    """Interpolate `plane` bilinearly to twice its size, and crop it to `shape`."""

    def upsample_rows(rows, row_count):
        padded = np.pad(rows, ((1, 1), (0, 0)), "edge")
        upsampled = np.empty((2 * len(rows), rows.shape[1]))
        upsampled[0::2] = 0.75 * rows + 0.25 * padded[:-2]
        upsampled[1::2] = 0.75 * rows + 0.25 * padded[2:]
        return upsampled[:row_count]

    return upsample_rows(upsample_rows(plane, shape[0]).T, shape[1]).T


def build_pyramid(plane, reduction_count):
    """Return `plane` and `reduction_count` successive 2x reductions of it."""
    levels = [plane]
    for _ in range(reduction_count):
        levels.append(downsample_2x(levels[-1]))
    return levels


def upsample_through_levels(plane, finer_levels):
    """Upsample `plane` to the shape of each of `finer_levels`, ending with the first."""
    for level in reversed(finer_levels):
        plane = upsample_2x(plane, level.shape)
    return plane


def shift_plane(plane, dy, dx, fill_value=None):
    """Return each cell's neighbour at (`dy`, `dx`); outside `plane`, `fill_value` or the edge."""
    padding = {"mode": "edge"} if fill_value is None else {"constant_values": fill_value}
    height, width = plane.shape
    return np.pad(plane, 1, **padding)[1 + dy : 1 + dy + height, 1 + dx : 1 + dx + width]


def compute_bands(feature):
    """Return F * DoG_k of [N] eq. 1 for each scale k."""
    levels = build_pyramid(feature, SCALE_COUNT)
    return [levels[k] - upsample_2x(levels[k + 1], levels[k].shape) for k in range(SCALE_COUNT)]


def compute_all_sides_contrast(plane):
    """Return each cell's excess over the maximum of eight samples around it."""
    padded = np.pad(plane, 2, "edge")
    height, width = plane.shape
    offsets = [(0, 2), (4, 2), (2, 0), (2, 4), (1, 1), (1, 3), (3, 1), (3, 3)]
    samples = [padded[y : y + height, x : x + width] for y, x in offsets]
    return (plane - np.max(samples, axis=0)).clip(0)


def compute_surroundedness(plane, scan_pair_count=2, excluded=False):
    """Return `plane` minus its greyscale reconstruction from the border.

    The border runs along the frame and around the `excluded` cells. The reconstruction converges
    as `scan_pair_count` grows.
    """
    excluded = np.broadcast_to(excluded, plane.shape)
    neighbours = [shift_plane(excluded, dy - 1, dx - 1, True) for dy, dx in np.ndindex(3, 3)]
    border = np.any(neighbours, axis=0) & ~excluded
    seed_cap = plane[border].mean() + 2 * plane[border].std()
    reconstruction = np.where(border | excluded, np.minimum(plane, seed_cap), -np.inf)
    forward_views = (plane, reconstruction)
    backward_views = (plane[::-1, ::-1], reconstruction[::-1, ::-1])
    for _ in range(scan_pair_count):
        for values, marker in (forward_views, backward_views):
            for y, x in np.ndindex(plane.shape):
                dilated = max(marker[y, x], marker[max(y - 1, 0), x], marker[y, max(x - 1, 0)])
                marker[y, x] = min(values[y, x], dilated)
    return plane - reconstruction


def compute_all_sides_maps(plane, parameters, excluded=False):
    """Return the scale maps of a `plane` of the saliency map's size. `excluded` is half size."""
    contrast = compute_all_sides_contrast(plane)
    surroundedness = compute_surroundedness(downsample_2x(plane), excluded=excluded)
    second_level = surroundedness + parameters.detail * downsample_2x(contrast)
    return [contrast, *build_pyramid(second_level, SCALE_COUNT - 2)]


def compute_signed_maps(feature, names, settings, parameters):
    """Return scale maps by feature. `names` are those of the magnitude and of the two signs."""

    def compute_positive_maps(plane):
        if settings.contrast == "difference":  # [N] eq. 1
            return [downsample_2x(band.clip(0)) for band in compute_bands(plane)]
        return compute_all_sides_maps(downsample_2x(plane), parameters)

    magnitude_name, positive_name, negative_name = names
    positive_maps = compute_positive_maps(feature)
    negative_maps = compute_positive_maps(-feature)
    if settings.rectification == "absolute":
        pairs = zip(positive_maps, negative_maps, strict=True)
        return {magnitude_name: [positive + negative for positive, negative in pairs]}
    return {positive_name: positive_maps, negative_name: negative_maps}


def compute_orientation_maps(intensity, settings, parameters):
    """Return the scale maps of each of the four orientations, by feature."""
    horizontal = np.array([[-1, -2, -1], [2, 4, 2], [-1, -2, -1]]) / 8
    isotropic = (horizontal + horizontal.T) / 2
    diagonal = 0.7 * np.array([[-1, 0, 1], [0, 0, 0], [1, 0, -1]]) / 4
    filters = {0: horizontal, 45: isotropic + diagonal, 90: horizontal.T, 135: isotropic - diagonal}

    def compute_energy(band, angle):
        taps = np.ndenumerate(filters[angle % 180])
        return abs(sum(tap * shift_plane(band, y - 1, x - 1) for (y, x), tap in taps))

    def compute_inhibited_energy(band, angle):
        inhibition = settings.cross_inhibition * compute_energy(band, angle + 90)
        return (compute_energy(band, angle) - inhibition).clip(0)

    bands = compute_bands(intensity)
    energies = {
        f"orientation-{angle}": [
            downsample_2x(compute_inhibited_energy(band, angle)) for band in bands
        ]
        for angle in filters
    }
    if settings.contrast == "difference":
        return energies
    return {name: compute_all_sides_maps(maps[0], parameters) for name, maps in energies.items()}


def compute_scale_maps(bgr, settings, cue_parameters):
    """Return scale maps by cue and feature, from an image in 0..1 that has the grid's size."""
    blue, green, red = np.moveaxis(bgr, 2, 0)
    intensity = 0.3 * red + 0.59 * green + 0.11 * blue  # [N] 2.1
    if settings.opponency == "hue":
        scale = np.where(intensity >= 0.1, 1 / intensity.clip(0.1), 0)
    else:
        scale = 1 / (intensity + 0.5)
    red_green = (red - green) * scale
    blue_yellow = (blue - (red + green) / 2) * scale
    colour_parameters = cue_parameters["chromaticity"]
    red_green_maps = compute_signed_maps(
        red_green, ("red-green", "red", "green"), settings, colour_parameters
    )
    blue_yellow_maps = compute_signed_maps(
        blue_yellow, ("blue-yellow", "blue", "yellow"), settings, colour_parameters
    )
    return {
        "intensity": compute_signed_maps(
            intensity, ("bright-dark", "bright", "dark"), settings, cue_parameters["intensity"]
        ),
        "chromaticity": red_green_maps | blue_yellow_maps,
        "orientation": compute_orientation_maps(intensity, settings, cue_parameters["orientation"]),
    }


def find_local_maxima(plane):
    """Return their values, highest first. Of equal neighbours, the first in raster order counts."""
    is_peak = plane > 0.05 * plane.max()
    for dy, dx in ((-1, -1), (-1, 0), (-1, 1), (0, -1)):
        is_peak &= plane > shift_plane(plane, dy, dx, -1)
        is_peak &= plane >= shift_plane(plane, -dy, -dx, -1)
    return np.sort(plane[is_peak])[::-1]


def compute_total_prominence(plane):
    """Return the Euler characteristic of the normalized, squared map, summed over thresholds."""
    cells = (plane / plane.max()) ** 2
    horizontal_edges = np.minimum(cells[:, 1:], cells[:, :-1])
    vertical_edges = np.minimum(cells[1:], cells[:-1])
    squares = np.minimum(horizontal_edges[1:], horizontal_edges[:-1])
    return cells.sum() - horizontal_edges.sum() - vertical_edges.sum() + squares.sum()


def compute_competition_weight(plane, settings, half_saturation_count):
    """Return w of [N] eq. 5."""
    peak = plane.max()
    if settings.rivals == "objects":
        count = max(compute_total_prominence(plane) - 1, 0)
        mean_competing_peak = peak * count**2 / (count**2 + half_saturation_count**2)
    else:
        competing_peaks = find_local_maxima(plane)[1:]
        mean_competing_peak = competing_peaks.sum() / max(len(competing_peaks), 1)
    weight = (peak - mean_competing_peak) ** 2
    return weight / peak**2 if settings.competition == "relative" else weight


def apply_iterative_competition(plane, level_index):
    """Apply Itti and Koch's iterative normalization to the scale map at `level_index`."""
    peak = plane.max()
    plane = plane / peak
    excitation_index = max(2 - level_index, 0)
    inhibition_index = SCALE_COUNT - 1 - level_index
    for _ in range(5):
        levels = build_pyramid(plane, inhibition_index)
        excitation = upsample_through_levels(levels[excitation_index], levels[:excitation_index])
        inhibition = upsample_through_levels(levels[inhibition_index], levels[:inhibition_index])
        plane = (plane + 0.25 * excitation - 2.25 * inhibition - 0.02).clip(0)
    return plane * peak


def compute_fusion_term(plane, settings, half_saturation_count, average=1.0, level_index=None):
    """Return N(C) w for the scale map at `level_index`, or for a sum of maps if that is None."""
    floor = plane.min() if settings.normalization == "instantaneous" else 0
    noise_level = 0 if level_index is None else 3e-4
    if plane.max() - floor <= noise_level:
        return np.zeros_like(plane)
    if settings.normalization == "instantaneous":
        plane = (plane - floor) / (plane.max() - floor)  # [N] eq. 6
    else:
        plane = plane / average  # [N] eq. 7 and 9
    if settings.competition == "iterative":
        return apply_iterative_competition(plane, level_index or 0)
    if settings.competition == "none":
        return plane
    return plane * compute_competition_weight(plane, settings, half_saturation_count)


def compute_fusion_terms(bgr, settings, weights, averages, cue_parameters):
    """Return the weighted terms of [A] eq. 4 by cue, by feature, and by feature and scale.

    Each has the saliency map's size. S of [N] eq. 4 is the sum of the cues' terms.
    """
    cue_terms = {}
    feature_terms = {}
    scale_terms = {}
    for cue, maps_by_feature in compute_scale_maps(bgr, settings, cue_parameters).items():
        parameters = cue_parameters[cue]
        # The half-saturation count of each stage.
        scale_saturation, feature_saturation, cue_saturation = parameters.tolerances
        for feature, maps in maps_by_feature.items():
            scale_terms[feature] = []
            for k in range(SCALE_COUNT):
                term = compute_fusion_term(maps[k], settings, scale_saturation, level_index=k)
                weight = SCALE_COUNT * weights.scales[feature][k]
                gain = weight * settings.scale_gains[k] * parameters.scales[k]
                scale_terms[feature].append(upsample_through_levels(term, maps[:k]) * gain)
            conspicuity = sum(scale_terms[feature])  # [N] eq. 2
            average = 1 / parameters.features.get(feature, 1)
            term = compute_fusion_term(conspicuity, settings, feature_saturation, average)
            feature_terms[feature] = term * len(maps_by_feature) * weights.features[feature]
        conspicuity = sum(feature_terms[feature] for feature in maps_by_feature)  # [N] eq. 3
        average = averages[cue] / parameters.gain
        term = compute_fusion_term(conspicuity, settings, cue_saturation, average)
        cue_terms[cue] = term * 3 * weights.cues[cue]
    return cue_terms, feature_terms, scale_terms


def compute_modulated_saliency(cue_terms):
    """Return the saliency of `cue_terms`, by cue name, in which motion multiplies the others."""
    modulation_gains = {"intensity": 0.8, "chromaticity": 1.3, "orientation": 1}
    static_terms = {name: term for name, term in cue_terms.items() if name != "motion"}
    modulated_sum = sum(modulation_gains[name] * term for name, term in static_terms.items())
    return sum(static_terms.values()) + cue_terms.get("motion", 0) * (modulated_sum + 0.01)


def compute_shapley_maps(cue_terms):
    """Return each cue's gain in modulated saliency, averaged over all orders of adding the cues."""
    orders = list(permutations(cue_terms))
    shapley_maps = dict.fromkeys(cue_terms, 0)
    for order in orders:
        included_terms = {}
        for name in order:
            saliency_before = compute_modulated_saliency(included_terms)
            included_terms[name] = cue_terms[name]
            gain = compute_modulated_saliency(included_terms) - saliency_before
            shapley_maps[name] = shapley_maps[name] + gain / len(orders)
    return shapley_maps


def limit_peak(cue_terms, generic_cue_terms):
    """Scale `cue_terms` so that the peak of their sum is at most that of `generic_cue_terms`."""
    peak_ratio = sum(generic_cue_terms.values()).max() / sum(cue_terms.values()).max()
    return {name: term * min(peak_ratio, 1) for name, term in cue_terms.items()}


def inpaint_pyramid(plane, valid_mask):
    """Fill the cells of `plane` outside `valid_mask` by push-pull interpolation."""
    sums = build_pyramid(plane * valid_mask, SCALE_COUNT)
    validity = build_pyramid(valid_mask.astype(float), SCALE_COUNT)
    filled = sums[-1] / validity[-1].clip(1e-9)
    for k in reversed(range(SCALE_COUNT)):
        filled = sums[k] + (1 - validity[k]) * upsample_2x(filled, sums[k].shape)
    return filled


def compute_colour_bins(planes):
    """Return flat indices into 8 uniform bins of intensity by 32 companded bins per opponency."""
    opponency_bins = (0.599 * planes[1:] / (abs(planes[1:]) + 0.1) + 0.5) * 32
    return np.ravel_multi_index(np.array([planes[0] * 7.999, *opponency_bins], int), (8, 32, 32))


def compute_texture_bands(planes):
    """Return the square roots of four second derivatives and of six rectified contrasts."""
    derivatives = [
        abs(shift_plane(planes[0], dy, dx) + shift_plane(planes[0], -dy, -dx) - 2 * planes[0])
        for dy, dx in ((0, 1), (1, 0), (1, 1), (1, -1))
    ]
    padded = np.pad(planes, ((0, 0), (2, 2), (2, 2)), "edge")
    contrasts = planes - sliding_window_view(padded, (5, 5), (1, 2)).mean((3, 4))
    return np.sqrt([*derivatives, *contrasts.clip(0), *(-contrasts).clip(0)])


def measure_letterbox_rows(plane):
    """Return the thickness of the thickest pair of bars, with the rows that their edge spans."""
    nonblack = (plane > 0.08).mean(axis=1)
    from_both_ends = np.array([nonblack, nonblack[::-1]])
    thickness = 0
    for row_count in range(1, int(0.38 * len(nonblack)) + 2):
        bars = from_both_ends[:, :row_count]
        before_edge = from_both_ends[:, row_count - 1]
        after_edge = from_both_ends[:, row_count + 1]
        if bars.sum(axis=1).max() > 0.3 * max(row_count, 0.15 * len(nonblack)):
            break
        interior = nonblack[row_count + 1 : -row_count - 1 : 4]
        encloses_image = interior.mean() > 0.5 and before_edge.max() < 0.6
        has_edge = np.any((before_edge < 0.1) & (after_edge > 0.6))
        if has_edge and (encloses_image or not bars.any()):
            thickness = row_count + 1
    return thickness
