"""Descriptors of a sampled window: histograms for verification, and a layout for box regression.

Profiles store values that derive from these, so their definitions must not change.
"""

import math

import numpy as np

from foveate.kernels.grid import Float32Array
from foveate.kernels.jit.decorators import device_function, inline_function, kernel
from foveate.kernels.texture import compand_opponency

# Blocks whose norm is far below these values hold only noise, and are not amplified.
_ORIENTATION_EPSILON = 0.05
_LAYOUT_EPSILON = 0.1
# The weight of an opponency relative to intensity.
_OPPONENCY_WEIGHT = np.float32(2)
# The centre is weighted by a Gaussian of this sigma, and the surround starts at this distance.
# The unit is half the window's side.
_CENTRE_SIGMA = 0.3
_SURROUND_DISTANCE = 0.67
# The gradient magnitude bin of a difference d is this factor times sqrt(d).
_MAGNITUDE_BIN_SCALE = 9
_DIAGONAL_WEIGHT = np.float32(math.sqrt(0.5))
_ORIENTATION_COUNT = 4
# A position ends this many bins before the bin count, so that the next higher bin always exists.
_LAST_POSITION_OFFSET = 1.01

# The indices of a layout's maps. The three opponent planes precede the orientations.
_FIRST_ORIENTATION_MAP = 3
_MEAN_ENERGY_MAP = _FIRST_ORIENTATION_MAP + _ORIENTATION_COUNT
_FIRST_SCORE_MAP = _MEAN_ENERGY_MAP + 1


@inline_function
def _compute_bin_weight(position: float, bin_index: int) -> float:
    """Return the linear interpolation weight of `bin_index` for a value at `position`, in bins."""
    return max(1 - abs(position - bin_index), 0.0)


@kernel
def accumulate_histograms(
    planes: Float32Array,
    colours: Float32Array,
    orientations: Float32Array,
    magnitudes: Float32Array,
) -> None:
    """Add a window to three histograms, with linear interpolation between bins.

    Args:
        planes: Shape (3, side + 2, side + 2): the opponent planes, with a border of one cell.
        colours: Shape (intensity bins, red-green bins, blue-yellow bins), of the window's centre.
        orientations: Shape (blocks, blocks, directions): the intensity gradient's magnitude, by
            position and direction.
        magnitudes: Shape (2, bins): the gradient magnitudes of the centre, then of the surround.
    """
    side = planes.shape[1] - 2
    for y in range(side):
        offset_y = (2 * y + 1) / side - 1
        for x in range(side):
            offset_x = (2 * x + 1) / side - 1
            centre_weight = math.exp(-(offset_x**2 + offset_y**2) / (2 * _CENTRE_SIGMA**2))
            _add_colour(planes, y + 1, x + 1, centre_weight, colours)

            gradient_x = planes[0, y + 1, x + 2] - planes[0, y + 1, x]
            gradient_y = planes[0, y + 2, x + 1] - planes[0, y, x + 1]
            magnitude = math.sqrt(gradient_x**2 + gradient_y**2)
            angle = math.atan2(gradient_y, gradient_x)
            _add_gradient((y + 0.5) / side, (x + 0.5) / side, angle, magnitude, orientations)

            is_in_surround = max(abs(offset_x), abs(offset_y)) > _SURROUND_DISTANCE
            _add_magnitude(magnitude, centre_weight, is_in_surround, magnitudes)


@inline_function
def _add_magnitude(
    magnitude: float, centre_weight: float, is_in_surround: bool, magnitudes: Float32Array
) -> None:
    """Add a gradient's `magnitude` to the centre's histogram and, if in it, to the surround's."""
    max_position = magnitudes.shape[1] - _LAST_POSITION_OFFSET
    position = min(_MAGNITUDE_BIN_SCALE * math.sqrt(magnitude), max_position)
    for bin_index in range(int(position), int(position) + 2):
        weight = _compute_bin_weight(position, bin_index)
        magnitudes[0, bin_index] += weight * centre_weight
        if is_in_surround:
            magnitudes[1, bin_index] += weight


@inline_function
def _add_colour(planes: Float32Array, y: int, x: int, weight: float, colours: Float32Array) -> None:
    """Add the cell (`x`, `y`) of `planes`, with `weight`, to the 8 nearest bins of `colours`."""
    intensity = planes[0, y, x] * (colours.shape[0] - _LAST_POSITION_OFFSET)
    red_green = compand_opponency(planes[1, y, x]) * (colours.shape[1] - 1)
    blue_yellow = compand_opponency(planes[2, y, x]) * (colours.shape[2] - 1)
    for intensity_bin in range(int(intensity), int(intensity) + 2):
        plane_weight = weight * _compute_bin_weight(intensity, intensity_bin)
        for red_green_bin in range(int(red_green), int(red_green) + 2):
            row_weight = plane_weight * _compute_bin_weight(red_green, red_green_bin)
            for blue_yellow_bin in range(int(blue_yellow), int(blue_yellow) + 2):
                bin_weight = _compute_bin_weight(blue_yellow, blue_yellow_bin)
                colours[intensity_bin, red_green_bin, blue_yellow_bin] += row_weight * bin_weight


@inline_function
def _add_gradient(
    y: float, x: float, angle: float, magnitude: float, orientations: Float32Array
) -> None:
    """Add a gradient at (`x`, `y`), in fractions of the window. `angle` is in radians."""
    block_count, _, direction_count = orientations.shape
    block_y = y * block_count - 0.5
    block_x = x * block_count - 0.5
    direction = (angle / (2 * math.pi) + 1) * direction_count
    for row in range(int(block_y), min(int(block_y) + 2, block_count)):
        row_weight = magnitude * _compute_bin_weight(block_y, row)
        for column in range(int(block_x), min(int(block_x) + 2, block_count)):
            block_weight = row_weight * _compute_bin_weight(block_x, column)
            for bin_index in range(int(direction), int(direction) + 2):
                weight = block_weight * _compute_bin_weight(direction, bin_index)
                orientations[row, column, bin_index % direction_count] += weight


@kernel
def write_layout(planes: Float32Array, layout: Float32Array) -> None:
    """Average a window over square blocks, and normalize the contrast of the resulting maps.

    Args:
        planes: Shape (5, side + 2, side + 2), with a border of one cell: the three opponent
            planes, and two score maps. The side is a multiple of the block count.
        layout: Shape (10, blocks, blocks), zeroed. It receives the three opponent planes, the
            edge energy of four orientations relative to their mean, that mean, and the score maps.
    """
    side = planes.shape[1] - 2
    block_count = layout.shape[1]
    block_side = side // block_count
    cell_weight = np.float32(1 / block_side**2)
    for y in range(1, side + 1):
        row = (y - 1) // block_side
        for x in range(1, side + 1):
            column = (x - 1) // block_side
            horizontal = np.float32(0)
            vertical = np.float32(0)
            diagonal = np.float32(0)
            antidiagonal = np.float32(0)
            for channel in range(3):
                weight = _OPPONENCY_WEIGHT if channel > 0 else np.float32(1)
                gradient_x = weight * (planes[channel, y, x + 1] - planes[channel, y, x - 1])
                gradient_y = weight * (planes[channel, y + 1, x] - planes[channel, y - 1, x])
                horizontal += abs(gradient_x)
                vertical += abs(gradient_y)
                diagonal += _DIAGONAL_WEIGHT * abs(gradient_x + gradient_y)
                antidiagonal += _DIAGONAL_WEIGHT * abs(gradient_x - gradient_y)
                layout[channel, row, column] += cell_weight * weight * planes[channel, y, x]
            for index, energy in enumerate((horizontal, vertical, diagonal, antidiagonal)):
                layout[_FIRST_ORIENTATION_MAP + index, row, column] += cell_weight * np.sqrt(energy)
            layout[_FIRST_SCORE_MAP, row, column] += cell_weight * planes[3, y, x]
            layout[_FIRST_SCORE_MAP + 1, row, column] += cell_weight * planes[4, y, x]

    for row in range(block_count):
        for column in range(block_count):
            for index in range(_FIRST_ORIENTATION_MAP, _MEAN_ENERGY_MAP):
                mean_term = layout[index, row, column] / _ORIENTATION_COUNT
                layout[_MEAN_ENERGY_MAP, row, column] += mean_term
            for index in range(_FIRST_ORIENTATION_MAP, _MEAN_ENERGY_MAP):
                layout[index, row, column] -= layout[_MEAN_ENERGY_MAP, row, column]
    _normalize_maps(layout, 0, _FIRST_ORIENTATION_MAP, _LAYOUT_EPSILON)
    _normalize_maps(layout, _FIRST_ORIENTATION_MAP, _MEAN_ENERGY_MAP, _ORIENTATION_EPSILON)
    for index in range(_MEAN_ENERGY_MAP, len(layout)):
        _normalize_maps(layout, index, index + 1, _LAYOUT_EPSILON)


@device_function
def _normalize_maps(maps: Float32Array, start: int, stop: int, epsilon: float) -> None:
    """Subtract the mean of each of `maps[start:stop]`, and divide by their norm plus `epsilon`."""
    _, row_count, column_count = maps.shape
    squared_norm = np.float32(0)
    for index in range(start, stop):
        total = np.float32(0)
        for row in range(row_count):
            for column in range(column_count):
                total += maps[index, row, column]
        for row in range(row_count):
            for column in range(column_count):
                maps[index, row, column] -= total / np.float32(row_count * column_count)
                squared_norm += maps[index, row, column] ** 2
    scale = np.float32(1 / (np.sqrt(squared_norm) + epsilon))
    for index in range(start, stop):
        for row in range(row_count):
            for column in range(column_count):
                maps[index, row, column] *= scale
