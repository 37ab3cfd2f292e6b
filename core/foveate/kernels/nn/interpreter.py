"""Executes a convolutional network, given as a table of instructions, in one kernel call.

A plane holds 16 channels of a tensor in (row, column, channel) order, and each instruction writes
one plane. All planes lie in one buffer, each followed by padding for a tile that overruns it.
Offsets and pitches count float32 elements.
"""

from typing import Protocol

import numpy as np

from foveate.kernels.grid import Float32Array, Int64Array
from foveate.kernels.jit.decorators import device_function, inline_function, kernel
from foveate.kernels.nn.tiles import (
    TILE_CHANNEL_COUNT,
    TILE_PIXEL_COUNT,
    Tile,
    add_tiles,
    clamp_tile,
    load_broadcast_tile,
    load_tile,
    multiply_tiles,
    store_tile,
)
from foveate.kernels.records import RecordTable, build_record_dtype
from foveate.kernels.simd.float32 import (
    FLOAT_LANE_COUNT,
    FloatVector,
    broadcast_scalar,
    load_vector,
    store_vector,
)
from foveate.kernels.simd.memory import prefetch_element

# Opcodes. The convolutions come first.
OP_POINTWISE_CONV = 0  # 1x1, across channels
OP_STEM_CONV = 1  # across the channels of the planar input image, with stride 2
OP_DEPTHWISE_CONV = 2
OP_STRIDED_DEPTHWISE_CONV = 3  # with stride 2
OP_PAD = 4
OP_UPSAMPLE_2X = 5
OP_GLOBAL_AVERAGE_POOL = 6
OP_MULTIPLY = 7  # by one pixel, in place
OP_ADD_RELU = 8  # adds one pixel and rectifies, in place
OP_GATHER = 9  # copies a plane's channels into a channels-last output tensor

# Activation functions.
LINEAR = 0
RELU = 1
CLIPPED_RELU = 2  # clamps to 0..1
HARD_SWISH = 3

#: The width of the zero border that `OP_PAD` adds, which suffices for a 5x5 filter.
PADDING_PIXELS = 2
# In elements. Weights are stored in order of use, and are not in the cache when a frame starts.
_WEIGHT_PREFETCH_DISTANCE = 4096


class Instruction(Protocol):
    """A record of the instruction table. Each opcode reads only some of the fields."""

    opcode: int
    source_offset: int
    target_offset: int
    # The extent of the loop: the target's size for a convolution, otherwise the source's.
    row_count: int
    column_count: int
    source_pitch: int  # per target row
    target_pitch: int  # per row; per pixel for `OP_MULTIPLY`, `OP_ADD_RELU` and `OP_GATHER`
    operand_offset: int  # of a broadcast pixel, or of a residual plane (0 for none)
    weight_offset: int  # of the 16 biases, which are followed by 16 weights for each tap
    # A tap is one input of a convolution. These two select the taps' offsets from a source pixel.
    first_tap: int
    tap_count: int
    activation: int


INSTRUCTION_DTYPE = build_record_dtype(Instruction)


@kernel
def execute_instructions(
    instructions: RecordTable[Instruction],
    tap_offsets: Int64Array,
    weights: Float32Array,
    buffer: Float32Array,
) -> None:
    """Run a network.

    Args:
        instructions: Executed in order.
        tap_offsets: The table that `first_tap` and `tap_count` index.
        weights: Shape (1, length): the biases and weights of all layers.
        buffer: Shape (1, length): holds the input image, and receives all other tensors.
    """
    for instruction in instructions:
        if instruction.opcode <= OP_STRIDED_DEPTHWISE_CONV:
            _convolve_plane(instruction, tap_offsets, weights, buffer)
        elif instruction.opcode == OP_PAD:
            _pad_plane(instruction, buffer)
        elif instruction.opcode == OP_UPSAMPLE_2X:
            for channel in range(0, TILE_CHANNEL_COUNT, FLOAT_LANE_COUNT):
                _upsample_channels(instruction, channel, buffer)
        elif instruction.opcode == OP_GLOBAL_AVERAGE_POOL:
            _average_plane(instruction, buffer)
        else:
            _apply_pixelwise_op(instruction, buffer)


@inline_function
def _accumulate_taps(
    buffer: Float32Array,
    source_offset: int,
    taps: Int64Array,
    weights: Float32Array,
    weight_offset: int,
    stride: int,
    mixes_channels: bool,
) -> Tile:
    """Return the bias plus the weighted sum of `taps`, for a tile of pixels `stride` apart.

    With `mixes_channels`, a tap is one input channel that feeds all 16 output channels.
    """
    sums = load_tile(weights, weight_offset, 0)
    for tap_offset in taps:
        weight_offset += TILE_CHANNEL_COUNT
        prefetch_element(weights, 0, weight_offset + _WEIGHT_PREFETCH_DISTANCE)
        if mixes_channels:
            inputs = load_broadcast_tile(buffer, source_offset + tap_offset, stride)
        else:
            inputs = load_tile(buffer, source_offset + tap_offset, stride)
        sums = add_tiles(sums, multiply_tiles(inputs, load_tile(weights, weight_offset, 0)))
    return sums


@device_function
def _convolve_plane(
    instruction: Instruction, tap_offsets: Int64Array, weights: Float32Array, buffer: Float32Array
) -> None:
    """Execute any convolution, with its residual input and its activation function."""
    opcode = instruction.opcode
    activation = instruction.activation
    taps = tap_offsets[instruction.first_tap : instruction.first_tap + instruction.tap_count]
    is_strided = (opcode == OP_STEM_CONV) | (opcode == OP_STRIDED_DEPTHWISE_CONV)
    elements_per_pixel = 1 if opcode == OP_STEM_CONV else TILE_CHANNEL_COUNT
    stride = 2 * elements_per_pixel if is_strided else elements_per_pixel
    lower_bound = -np.inf if activation == LINEAR else 0.0
    upper_bound = 1.0 if activation == CLIPPED_RELU else np.inf
    for y in range(instruction.row_count):
        for x in range(0, instruction.column_count, TILE_PIXEL_COUNT):
            source_offset = instruction.source_offset + y * instruction.source_pitch + x * stride
            weight_offset = instruction.weight_offset
            tile_offset = y * instruction.target_pitch + x * TILE_CHANNEL_COUNT
            # Each opcode has its own inlined loop, in which the stride is a constant.
            if opcode == OP_POINTWISE_CONV:
                sums = _accumulate_taps(
                    buffer, source_offset, taps, weights, weight_offset, TILE_CHANNEL_COUNT, True
                )
            elif opcode == OP_STEM_CONV:
                sums = _accumulate_taps(
                    buffer, source_offset, taps, weights, weight_offset, 2, True
                )
            elif opcode == OP_DEPTHWISE_CONV:
                sums = _accumulate_taps(
                    buffer, source_offset, taps, weights, weight_offset, TILE_CHANNEL_COUNT, False
                )
            else:
                sums = _accumulate_taps(
                    buffer,
                    source_offset,
                    taps,
                    weights,
                    weight_offset,
                    2 * TILE_CHANNEL_COUNT,
                    False,
                )
            if instruction.operand_offset:
                residual_offset = instruction.operand_offset + tile_offset
                sums = add_tiles(sums, load_tile(buffer, residual_offset, TILE_CHANNEL_COUNT))
            if activation == HARD_SWISH:
                # hard_swish(x) = x * clamp(x / 6 + 0.5, 0, 1)
                hard_sigmoid = clamp_tile(add_tiles(multiply_tiles(sums, 1 / 6), 0.5), 0, 1)
                sums = multiply_tiles(sums, hard_sigmoid)
            else:
                sums = clamp_tile(sums, lower_bound, upper_bound)
            store_tile(sums, buffer, instruction.target_offset + tile_offset, TILE_CHANNEL_COUNT)


@device_function
def _pad_plane(instruction: Instruction, buffer: Float32Array) -> None:
    """Copy a plane into a zero border. A row's right border is also the next row's left one."""
    source_offset = instruction.source_offset
    pitch = instruction.target_pitch
    row_length = instruction.column_count * TILE_CHANNEL_COUNT
    border_length = PADDING_PIXELS * (pitch + TILE_CHANNEL_COUNT)
    target_offset = instruction.target_offset + border_length
    for _ in range(instruction.row_count):
        for x in range(0, row_length, TILE_PIXEL_COUNT * TILE_CHANNEL_COUNT):
            tile = load_tile(buffer, source_offset + x, TILE_CHANNEL_COUNT)
            store_tile(tile, buffer, target_offset + x, TILE_CHANNEL_COUNT)
        for x in range(0, PADDING_PIXELS * TILE_CHANNEL_COUNT, FLOAT_LANE_COUNT):
            store_vector(buffer, 0, target_offset + row_length + x, 0)
        source_offset += row_length
        target_offset += pitch
    # The top and bottom borders.
    for x in range(0, border_length, FLOAT_LANE_COUNT):
        store_vector(buffer, 0, instruction.target_offset + x, 0)
        store_vector(buffer, 0, target_offset + x, 0)


@device_function
def _upsample_channels(instruction: Instruction, first_channel: int, buffer: Float32Array) -> None:
    """Upsample one vector of a plane's channels 2x, bilinearly and with replicated borders."""
    source_offset = instruction.source_offset + first_channel
    pitch = instruction.column_count * TILE_CHANNEL_COUNT
    for y in range(2 * instruction.row_count):
        near_row = y >> 1
        # The row above for an even `y`, and the row below for an odd one.
        far_row = min(max(near_row + 2 * (y & 1) - 1, 0), instruction.row_count - 1)
        near_offset = source_offset + near_row * pitch
        far_offset = source_offset + far_row * pitch
        target_offset = instruction.target_offset + first_channel + 2 * y * pitch
        centre = _interpolate_pixels(buffer, near_offset, far_offset)
        left = centre
        for x in range(0, pitch, TILE_CHANNEL_COUNT):
            next_x = min(x + TILE_CHANNEL_COUNT, pitch - TILE_CHANNEL_COUNT)
            right = _interpolate_pixels(buffer, near_offset + next_x, far_offset + next_x)
            pixel_offset = target_offset + 2 * x
            store_vector(buffer, 0, pixel_offset, centre * 0.75 + left * 0.25)
            store_vector(buffer, 0, pixel_offset + TILE_CHANNEL_COUNT, centre * 0.75 + right * 0.25)
            left = centre
            centre = right


@inline_function
def _interpolate_pixels(buffer: Float32Array, near_offset: int, far_offset: int) -> FloatVector:
    return load_vector(buffer, 0, near_offset) * 0.75 + load_vector(buffer, 0, far_offset) * 0.25


@device_function
def _average_plane(instruction: Instruction, buffer: Float32Array) -> None:
    """Write the mean pixel of a plane, which is given as a single row."""
    pixel_count = instruction.column_count
    for channel in range(0, TILE_CHANNEL_COUNT, FLOAT_LANE_COUNT):
        source_offset = instruction.source_offset + channel
        total = broadcast_scalar(0)
        for x in range(pixel_count):
            total += load_vector(buffer, 0, source_offset + x * TILE_CHANNEL_COUNT)
        store_vector(buffer, 0, instruction.target_offset + channel, total / pixel_count)


@device_function
def _apply_pixelwise_op(instruction: Instruction, buffer: Float32Array) -> None:
    """Execute `OP_MULTIPLY`, `OP_ADD_RELU` or `OP_GATHER` on a plane given as a single row."""
    opcode = instruction.opcode
    source_offset = instruction.source_offset
    target_offset = instruction.target_offset
    target_stride = instruction.target_pitch
    operand = load_tile(buffer, instruction.operand_offset, 0)
    for x in range(0, instruction.column_count, TILE_PIXEL_COUNT):
        tile = load_tile(buffer, source_offset + x * TILE_CHANNEL_COUNT, TILE_CHANNEL_COUNT)
        if opcode == OP_MULTIPLY:
            tile = multiply_tiles(tile, operand)
        elif opcode == OP_ADD_RELU:
            tile = clamp_tile(add_tiles(tile, operand), 0, np.inf)
        store_tile(tile, buffer, target_offset + x * target_stride, target_stride)
