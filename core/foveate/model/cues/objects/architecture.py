"""The network's layers: MobileNetV3-Small without its classifier, and a decoder.

scripts/objects/student.py defines the same network in PyTorch, for training. The layer names here
are those of its state dictionary.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foveate.kernels.nn.builder import ConvLayer, NetworkBuilder, TensorLayout
from foveate.kernels.nn.interpreter import (
    CLIPPED_RELU,
    HARD_SWISH,
    LINEAR,
    OP_ADD_RELU,
    OP_MULTIPLY,
    RELU,
)

type Tensors = Mapping[str, NDArray[Any]]


class _StageSpec(NamedTuple):
    block_count: int
    first_stride: int  # The other blocks have a stride of 1.
    activation: int


# Stages 1 to 4 of the backbone.
_STAGES = (
    _StageSpec(block_count=2, first_stride=2, activation=RELU),
    _StageSpec(block_count=3, first_stride=2, activation=HARD_SWISH),
    _StageSpec(block_count=2, first_stride=1, activation=HARD_SWISH),
    _StageSpec(block_count=3, first_stride=2, activation=HARD_SWISH),
)
# The input normalization that the backbone was trained with, for RGB in 0..1.
_IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32)[:, None, None]
_IMAGENET_STD = np.array([0.229, 0.224, 0.225], np.float32)[:, None, None]
# PyTorch's default. It must equal that of scripts/objects/student.py.
_BATCH_NORM_EPSILON = 1e-5


def build_network(tensors: Tensors, height: int, width: int) -> NetworkBuilder:
    """Build the network from the weights `tensors`, for inputs of `height` by `width` pixels.

    Its outputs are stages 1 to 4, and then the log density at an eighth of the input's size.
    """
    builder = NetworkBuilder(height, width)
    depthwise = _load_conv(tensors, "blocks.0.0.conv_dw", "blocks.0.0.bn1", RELU)
    x = builder.add_stem(_load_stem_conv(tensors), depthwise)
    _add_squeeze_excite(builder, tensors, "blocks.0.0", x)
    x = builder.add_pointwise_conv(x, _load_conv(tensors, "blocks.0.0.conv_pw", "blocks.0.0.bn2"))

    stage_outputs = []
    for stage_number, stage in enumerate(_STAGES, 1):
        for block_index in range(stage.block_count):
            name = f"blocks.{stage_number}.{block_index}"
            stride = stage.first_stride if block_index == 0 else 1
            x = _add_inverted_residual(builder, tensors, name, x, stride, stage.activation)
        stage_outputs.append(x)

    fine, _, middle, coarse = stage_outputs
    log_density = _add_decoder(builder, tensors, fine, middle, coarse)
    builder.finalize_outputs([*stage_outputs, log_density])
    return builder


def _load_conv(
    tensors: Tensors, name: str, norm_name: str | None = None, activation: int = LINEAR
) -> ConvLayer:
    """Return the convolution `name`, with the batch norm `norm_name` and any adapter folded in."""
    weight = tensors[f"{name}.weight"]
    output_count = len(weight)
    bias = tensors.get(f"{norm_name or name}.bias", np.zeros(output_count, np.float32))
    filters = weight.reshape(output_count, -1)
    if norm_name:
        deviation = np.sqrt(tensors[f"{norm_name}.running_var"] + _BATCH_NORM_EPSILON)
        gain = tensors[f"{norm_name}.weight"] / deviation
        filters = filters * gain[:, None]
        bias = bias - tensors[f"{norm_name}.running_mean"] * gain
    if f"{name}.shift" in tensors:
        # The adapter is a low-rank update, relative to the RMS of each filter.
        update = tensors[f"{name}.left"] @ tensors[f"{name}.right"]
        filters = filters + update * np.sqrt(np.square(filters).mean(axis=1, keepdims=True))
        bias = bias + tensors[f"{name}.shift"]
    return ConvLayer(filters.reshape(weight.shape), bias, activation)


def _load_stem_conv(tensors: Tensors) -> ConvLayer:
    """Return the first convolution, changed to take BGR in 0..1 instead of normalized RGB."""
    conv = _load_conv(tensors, "conv_stem", "bn1")
    weight = conv.weight / _IMAGENET_STD
    bias = conv.bias - (weight * _IMAGENET_MEAN).sum(axis=(1, 2, 3))
    return ConvLayer(weight[:, ::-1], bias, HARD_SWISH)


def _add_inverted_residual(
    builder: NetworkBuilder,
    tensors: Tensors,
    name: str,
    x: TensorLayout,
    stride: int,
    activation: int,
) -> TensorLayout:
    """Add the inverted residual block `name` with the input `x`, and return its output."""
    expansion = _load_conv(tensors, f"{name}.conv_pw", f"{name}.bn1", activation)
    depthwise = _load_conv(tensors, f"{name}.conv_dw", f"{name}.bn2", activation)
    projection = _load_conv(tensors, f"{name}.conv_pwl", f"{name}.bn3")
    channel_count = len(projection.bias)
    output = builder.allocate_tensor(channel_count, x.row_count // stride, x.column_count // stride)
    residual = x if stride == 1 and channel_count == x.channel_count else None
    with builder.use_scratch_memory():
        expanded = builder.add_depthwise_conv(x, depthwise, stride, expansion)
        if f"{name}.se.conv_reduce.weight" in tensors:
            _add_squeeze_excite(builder, tensors, name, expanded)
        return builder.add_pointwise_conv(expanded, projection, residual, output)


def _add_squeeze_excite(
    builder: NetworkBuilder, tensors: Tensors, name: str, x: TensorLayout
) -> None:
    """Add the squeeze-and-excite layer of the block `name`, which scales `x` in place."""
    reduction = _load_conv(tensors, f"{name}.se.conv_reduce", activation=RELU)
    squeezed = builder.add_pointwise_conv(builder.add_global_average_pool(x), reduction)
    expansion = _load_conv(tensors, f"{name}.se.conv_expand")
    # The hard sigmoid is clip(x / 6 + 0.5, 0, 1). Its affine part is folded into the convolution.
    excitation = ConvLayer(expansion.weight / 6, expansion.bias / 6 + 0.5, CLIPPED_RELU)
    builder.add_broadcast_op(x, OP_MULTIPLY, builder.add_pointwise_conv(squeezed, excitation))


def _add_decoder(
    builder: NetworkBuilder,
    tensors: Tensors,
    fine: TensorLayout,
    middle: TensorLayout,
    coarse: TensorLayout,
) -> TensorLayout:
    """Add a top-down decoder over the stages at strides 8, 16 and 32. Return the log density."""

    def add_lateral_conv(
        stage: TensorLayout, name: str, top_down: TensorLayout | None = None
    ) -> TensorLayout:
        """Add the 1x1 convolution `name` of `stage`, with `top_down` added before its ReLU."""
        conv = _load_conv(tensors, f"{name}.0", f"{name}.1", RELU)
        return builder.add_pointwise_conv(stage, conv, top_down)

    def add_separable_conv(x: TensorLayout, name: str) -> TensorLayout:
        """Apply the depthwise and the pointwise convolution of the layer `name` to `x`."""
        x = builder.add_depthwise_conv(x, _load_conv(tensors, f"{name}.0"))
        return builder.add_pointwise_conv(x, _load_conv(tensors, f"{name}.1", f"{name}.2", RELU))

    x = add_lateral_conv(coarse, "tap_coarse.0")
    pooled = builder.add_global_average_pool(x)
    global_context = builder.add_pointwise_conv(pooled, _load_conv(tensors, "context.1"))
    builder.add_broadcast_op(x, OP_ADD_RELU, global_context)
    x = add_separable_conv(x, "coarse")
    for name, stage in (("middle", middle), ("fine", fine)):
        x = add_lateral_conv(stage, f"tap_{name}", builder.add_upsample_2x(x))
        x = add_separable_conv(x, f"{name}.1")
        x = add_separable_conv(x, f"{name}.2")
    return builder.add_pointwise_conv(x, _load_conv(tensors, "out"))
