"""A perceptron with one hidden layer that classifies each cell of a map, and a blur of logits."""

import math

from foveate.kernels.grid import Float32Array
from foveate.kernels.jit.decorators import device_function, inline_function
from foveate.kernels.simd.float32 import (
    FLOAT_LANE_COUNT,
    FloatVector,
    broadcast_scalar,
    gather_vector,
    load_scalar,
    load_vector,
    make_column_indices,
    maximum,
    store_vector,
)

#: The cells that `apply_perceptron` computes at once, for two units. Eight independent sums hide
#: the multiply-add's latency.
TILE_CELL_COUNT = 4 * FLOAT_LANE_COUNT

type _Tile = tuple[FloatVector, FloatVector, FloatVector, FloatVector]


@inline_function
def _fill_tile(value: float) -> _Tile:
    vector = broadcast_scalar(value)
    return vector, vector, vector, vector


@inline_function
def _load_tile(plane: Float32Array, y: int, x: int) -> _Tile:
    return (
        load_vector(plane, y, x),
        load_vector(plane, y, x + FLOAT_LANE_COUNT),
        load_vector(plane, y, x + 2 * FLOAT_LANE_COUNT),
        load_vector(plane, y, x + 3 * FLOAT_LANE_COUNT),
    )


@inline_function
def _store_tile(plane: Float32Array, y: int, x: int, tile: _Tile) -> None:
    store_vector(plane, y, x, tile[0])
    store_vector(plane, y, x + FLOAT_LANE_COUNT, tile[1])
    store_vector(plane, y, x + 2 * FLOAT_LANE_COUNT, tile[2])
    store_vector(plane, y, x + 3 * FLOAT_LANE_COUNT, tile[3])


@inline_function
def _add_product(sums: _Tile, tile: _Tile, weight: float) -> _Tile:
    return (
        sums[0] + tile[0] * weight,
        sums[1] + tile[1] * weight,
        sums[2] + tile[2] * weight,
        sums[3] + tile[3] * weight,
    )


@inline_function
def _rectify_tile(tile: _Tile) -> _Tile:
    return maximum(tile[0], 0), maximum(tile[1], 0), maximum(tile[2], 0), maximum(tile[3], 0)


@device_function
def apply_perceptron(
    weights: Float32Array,
    cell_features: Float32Array,
    shared_features: Float32Array,
    biases: Float32Array,
    inputs: Float32Array,
    logits: Float32Array,
) -> None:
    """Write each cell's logit: the weighted sum of the rectified hidden units.

    Args:
        weights: A row for each of an even number of units: its weights of `cell_features`, those
            of `shared_features`, and its output weight.
        cell_features: Shape (features, rows, columns). The cells are a multiple of
            `TILE_CELL_COUNT`.
        shared_features: The features that are equal for all cells.
        biases: Scratch space of shape (units,).
        inputs: Scratch space of shape (features, `TILE_CELL_COUNT`).
        logits: Shape (rows, columns), contiguous: the output.
    """
    feature_count = len(cell_features)
    output_column = weights.shape[1] - 1
    for unit in range(len(weights)):
        bias = 0.0
        for feature in range(len(shared_features)):
            bias += load_scalar(weights, unit, feature_count + feature) * shared_features[feature]
        biases[unit] = bias
    for x in range(0, logits.size, TILE_CELL_COUNT):
        # Planes of 1,024 cells map to the same cache sets, and would evict each other.
        for feature in range(feature_count):
            _store_tile(inputs, feature, 0, _load_tile(cell_features[feature], 0, x))
        outputs = _fill_tile(0)
        for unit in range(0, len(weights), 2):
            first = _fill_tile(biases[unit])
            second = _fill_tile(biases[unit + 1])
            for feature in range(feature_count):
                tile = _load_tile(inputs, feature, 0)
                first = _add_product(first, tile, load_scalar(weights, unit, feature))
                second = _add_product(second, tile, load_scalar(weights, unit + 1, feature))
            outputs = _add_product(outputs, _rectify_tile(first), weights[unit, output_column])
            outputs = _add_product(outputs, _rectify_tile(second), weights[unit + 1, output_column])
        _store_tile(logits, 0, x, outputs)


@inline_function
def _blur_row(values: Float32Array, y: int, x: int, outer_weight: float) -> FloatVector:
    last_column = values.shape[1] - 1
    columns = make_column_indices(x)
    outer = gather_vector(values, y, abs(columns - 1))
    outer += gather_vector(values, y, last_column - abs(columns + (1 - last_column)))
    return outer * outer_weight + load_vector(values, y, x) * (1 - 2 * outer_weight)


@device_function
def blur_map(values: Float32Array, sigma: float, blurred: Float32Array) -> None:
    """Write to `blurred` the 3x3 Gaussian blur of `values`, whose borders are reflected.

    `sigma` is in cells. The width is a multiple of `FLOAT_LANE_COUNT`.
    """
    row_count, column_count = values.shape
    outer_weight = 1 / (2 + math.exp(0.5 / sigma**2))
    for x in range(0, column_count, FLOAT_LANE_COUNT):
        above = _blur_row(values, 1, x, outer_weight)
        centre = _blur_row(values, 0, x, outer_weight)
        for y in range(row_count):
            below = _blur_row(values, y + 1, x, outer_weight) if y + 1 < row_count else above
            outer = (above + below) * outer_weight
            store_vector(blurred, y, x, outer + centre * (1 - 2 * outer_weight))
            above = centre
            centre = below
