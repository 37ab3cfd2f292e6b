"""The network runtime, against plain NumPy on small random networks."""

from typing import NamedTuple

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from foveate.kernels.nn import interpreter
from foveate.kernels.nn.builder import ConvLayer, NetworkBuilder

ACTIVATIONS = {
    interpreter.LINEAR: lambda x: x,
    interpreter.RELU: lambda x: x.clip(0),
    interpreter.CLIPPED_RELU: lambda x: x.clip(0, 1),
    interpreter.HARD_SWISH: lambda x: x * (x + 3).clip(0, 6) / 6,
}


class NetworkLayers(NamedTuple):
    """The layers of a network that uses every opcode."""

    stem: ConvLayer
    stem_depthwise: ConvLayer
    expansion: ConvLayer
    depthwise: ConvLayer
    excitation: ConvLayer
    projection: ConvLayer
    shortcut: ConvLayer
    head: ConvLayer


def make_random_layers(rng):
    def make_layer(output_count, input_count, filter_size=1):
        shape = (output_count, input_count, filter_size, filter_size)
        weight = rng.normal(0, 2 / filter_size / input_count**0.5, shape)
        bias = rng.normal(0, 1, output_count)
        return ConvLayer(np.float32(weight), np.float32(bias), rng.choice(list(ACTIVATIONS)))

    stem_channels, expanded_channels, output_channels = rng.integers(1, (17, 70, 70)).tolist()
    return NetworkLayers(
        stem=make_layer(stem_channels, 3, 3),
        stem_depthwise=make_layer(stem_channels, 1, 3),
        expansion=make_layer(expanded_channels, stem_channels),
        depthwise=make_layer(expanded_channels, 1, rng.choice([3, 5])),
        excitation=make_layer(expanded_channels, expanded_channels),
        projection=make_layer(output_channels, expanded_channels),
        shortcut=make_layer(output_channels, expanded_channels),
        head=make_layer(output_channels, 1, rng.choice([3, 5])),
    )


def build_network(layers, height, width, stride):
    network = NetworkBuilder(height, width)
    stem = network.add_stem(layers.stem, layers.stem_depthwise)
    expanded = network.add_depthwise_conv(stem, layers.depthwise, stride, layers.expansion)
    with network.use_scratch_memory():
        squeezed = network.add_global_average_pool(expanded)
        gains = network.add_pointwise_conv(squeezed, layers.excitation)
        network.add_broadcast_op(expanded, interpreter.OP_MULTIPLY, gains)
    residual = network.add_pointwise_conv(expanded, layers.shortcut)
    projected = network.add_pointwise_conv(expanded, layers.projection, residual)
    context = network.add_global_average_pool(projected)
    network.add_broadcast_op(projected, interpreter.OP_ADD_RELU, context)
    head = network.add_depthwise_conv(network.add_upsample_2x(projected), layers.head)
    network.finalize_outputs([stem, expanded, projected, head])
    return network


def apply_conv(tensor, layer, stride=1, residual=0, *, depthwise=False):
    filter_size = layer.weight.shape[2]
    padding = (filter_size // 2, filter_size // 2)
    padded = np.pad(tensor, [(0, 0), padding, padding])
    patches = sliding_window_view(padded, (filter_size, filter_size), (1, 2))[:, ::stride, ::stride]
    sums = np.einsum("cyxij,coij->cyx" if depthwise else "cyxij,ocij->oyx", patches, layer.weight)
    return ACTIVATIONS[layer.activation](sums + layer.bias[:, None, None] + residual)


def upsample_2x(tensor):
    def upsample_line(line):
        positions = np.arange(2 * len(line)) / 2 - 0.25
        return np.interp(positions, np.arange(len(line)), line)

    for axis in (1, 2):
        tensor = np.apply_along_axis(upsample_line, axis, tensor)
    return tensor


def run_reference_network(layers, image, stride):
    stem = apply_conv(apply_conv(image, layers.stem, 2), layers.stem_depthwise, 2, depthwise=True)
    expanded = apply_conv(stem, layers.expansion)
    expanded = apply_conv(expanded, layers.depthwise, stride, depthwise=True)
    expanded = expanded * apply_conv(expanded.mean((1, 2), keepdims=True), layers.excitation)
    residual = apply_conv(expanded, layers.shortcut)
    projected = apply_conv(expanded, layers.projection, residual=residual)
    projected = (projected + projected.mean((1, 2), keepdims=True)).clip(0)
    head = apply_conv(upsample_2x(projected), layers.head, depthwise=True)
    return stem, expanded, projected, head


@pytest.mark.parametrize("seed", range(24))
def test_network_outputs_match_numpy_reference(seed):
    rng = np.random.default_rng(seed)
    height, width = (8 * rng.integers(1, 16, 2)).tolist()
    stride = 1 + seed % 2
    layers = make_random_layers(rng)
    network = build_network(layers, height, width, stride)
    images = rng.random((2, 3, height, width))

    # No run may leak into the next one, or overwrite the outputs of an earlier one.
    network.run(np.full((3, height, width), np.nan))
    outputs_by_image = [network.run(image) for image in images]

    for image, outputs in zip(images, outputs_by_image, strict=True):
        expected_outputs = run_reference_network(layers, image, stride)
        for actual, expected in zip(outputs, expected_outputs, strict=True):
            assert actual.shape == expected.shape
            np.testing.assert_allclose(actual, expected, atol=1e-4 * (1 + np.abs(expected).max()))
