"""Translates a convolutional network, for one input size, to the interpreter's instructions.

`interpreter` describes planes, taps and instructions. Offsets count float32 elements.
"""

import math
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foveate.kernels.grid import Float32Array, Int64Array, allocate_aligned_zeros
from foveate.kernels.nn.interpreter import (
    INSTRUCTION_DTYPE,
    LINEAR,
    OP_DEPTHWISE_CONV,
    OP_GATHER,
    OP_GLOBAL_AVERAGE_POOL,
    OP_PAD,
    OP_POINTWISE_CONV,
    OP_STEM_CONV,
    OP_STRIDED_DEPTHWISE_CONV,
    OP_UPSAMPLE_2X,
    PADDING_PIXELS,
    execute_instructions,
)
from foveate.kernels.nn.tiles import FLOAT32_BYTES, TILE_CHANNEL_COUNT, TILE_PIXEL_COUNT

#: Values of some fields of an `Instruction`, by name.
type _InstructionFields = dict[str, int]

_INPUT_CHANNEL_COUNT = 3
_STEM_FILTER_SIZE = 3  # pixels


class ConvLayer(NamedTuple):
    """The parameters of a convolution.

    Attributes:
        weight: Shape (outputs, inputs, size, size). A depthwise layer has one input.
        bias: Shape (outputs,).
        activation: One of the interpreter's activation functions.
    """

    weight: NDArray[np.floating]
    bias: NDArray[np.floating]
    activation: int = LINEAR


class TensorLayout(NamedTuple):
    """The shape of a tensor, and the offset in the buffer of each of its 16-channel planes."""

    plane_offsets: range
    channel_count: int
    row_count: int
    column_count: int

    def flatten_rows(self) -> TensorLayout:
        """Return the same memory as one row of pixels."""
        return self._replace(row_count=1, column_count=self.row_count * self.column_count)


class _OutputView(NamedTuple):
    """The position of one output within the copy of all outputs."""

    shape: tuple[int, int, int]
    byte_offset: int
    byte_strides: tuple[int, int, int]


class NetworkBuilder:
    """Builds and runs a network for input images of `height` by `width` pixels.

    Call `add_stem`, the other `add_` methods in order of execution, and `finalize_outputs`. After
    that, any thread may call `run`. Convolutions are zero-padded, and a tensor's height and width
    must be even wherever the stride is 2.
    """

    def __init__(self, height: int, width: int) -> None:
        self._pending_instructions: list[_InstructionFields] = []
        self._pending_tap_offsets: list[int] = []
        self._pending_weights: list[Float32Array] = []
        self._weight_count = 0
        self._output_views: list[_OutputView] = []
        self._thread_state = threading.local()
        # The buffer starts with the planar input image, zero-padded at the top and on the left.
        self._padded_input_shape = (_INPUT_CHANNEL_COUNT, height + 1, width + TILE_CHANNEL_COUNT)
        self._free_offset = math.prod(self._padded_input_shape)
        self._buffer_length = self._free_offset

    @contextmanager
    def use_scratch_memory(self) -> Iterator[None]:
        """Free the tensors allocated in this context, so later layers reuse cached memory."""
        free_offset = self._free_offset
        yield
        self._free_offset = free_offset

    def allocate_tensor(
        self, channel_count: int, row_count: int, column_count: int
    ) -> TensorLayout:
        """Reserve memory for a tensor of shape (`channel_count`, `row_count`, `column_count`)."""
        plane_length = (row_count * column_count + TILE_PIXEL_COUNT) * TILE_CHANNEL_COUNT
        plane_count = math.ceil(channel_count / TILE_CHANNEL_COUNT)
        start = self._free_offset
        self._free_offset += plane_count * plane_length
        self._buffer_length = max(self._buffer_length, self._free_offset)
        plane_offsets = range(start, self._free_offset, plane_length)
        return TensorLayout(plane_offsets, channel_count, row_count, column_count)

    def add_stem(self, layer: ConvLayer, depthwise_layer: ConvLayer) -> TensorLayout:
        """Add the first two layers, both 3x3 with stride 2, and return their output.

        `layer` maps the image to at most 16 channels, and `depthwise_layer` follows it. The tensor
        between them is the network's largest, so only three of its rows are stored at a time.
        """
        _, padded_height, input_pitch = self._padded_input_shape
        column_count = (input_pitch - TILE_CHANNEL_COUNT) // 2
        # Three planes are a ring buffer of rows, each preceded by a zero pixel. The fourth stays
        # zero, and is the row above the first.
        ring = self.allocate_tensor(4 * TILE_CHANNEL_COUNT, 1, column_count + 1)
        output = self.allocate_tensor(len(layer.bias), padded_height // 4, column_count // 2)

        def get_ring_offset(y: int) -> int:
            return ring.plane_offsets[y % _STEM_FILTER_SIZE if y >= 0 else -1]

        (stem_weights,) = self._pack_weights(layer)
        (depthwise_weights,) = self._pack_weights(depthwise_layer)
        channel, dy, dx = np.indices((_INPUT_CHANNEL_COUNT, _STEM_FILTER_SIZE, _STEM_FILTER_SIZE))
        stem_taps = self._add_taps(
            (channel * padded_height + dy) * input_pitch + dx + TILE_CHANNEL_COUNT - 1
        )
        column_offsets = np.arange(_STEM_FILTER_SIZE) * TILE_CHANNEL_COUNT
        output_pitch = output.column_count * TILE_CHANNEL_COUNT
        for y in range(padded_height // 2):
            self._add_instruction(
                OP_STEM_CONV,
                source_offset=2 * y * input_pitch,
                target_offset=get_ring_offset(y) + TILE_CHANNEL_COUNT,
                extent=ring._replace(column_count=column_count),
                **stem_taps,
                **stem_weights,
            )
            if y % 2 == 1:
                row_offsets = [get_ring_offset(row) for row in (y - 2, y - 1, y)]
                self._add_instruction(
                    OP_STRIDED_DEPTHWISE_CONV,
                    source_offset=0,  # The taps are absolute offsets.
                    target_offset=output.plane_offsets[0] + y // 2 * output_pitch,
                    extent=output._replace(row_count=1),
                    **self._add_taps(np.add.outer(row_offsets, column_offsets)),
                    **depthwise_weights,
                )
        return output

    def add_pointwise_conv(
        self,
        source: TensorLayout,
        layer: ConvLayer,
        residual: TensorLayout | None = None,
        output: TensorLayout | None = None,
    ) -> TensorLayout:
        """Apply the 1x1 `layer` to `source`, and return `output`, which is allocated if None.

        `residual` is added before the activation function.
        """
        if output is None:
            output = self.allocate_tensor(len(layer.bias), source.row_count, source.column_count)
        taps = self._add_channel_taps(source)
        for plane_index, weights in enumerate(self._pack_weights(layer)):
            self._add_instruction(
                OP_POINTWISE_CONV,
                source_offset=source.plane_offsets[0],
                target_offset=output.plane_offsets[plane_index],
                extent=output.flatten_rows(),
                operand_offset=0 if residual is None else residual.plane_offsets[plane_index],
                **taps,
                **weights,
            )
        return output

    def add_depthwise_conv(
        self,
        source: TensorLayout,
        layer: ConvLayer,
        stride: int = 1,
        expansion_layer: ConvLayer | None = None,
    ) -> TensorLayout:
        """Apply the depthwise `layer` to `source` with a `stride` of 1 or 2; return the output.

        The 1x1 `expansion_layer` is applied first, one plane at a time, so that the expanded
        tensor stays in the cache.
        """
        row_count = source.row_count
        column_count = source.column_count
        output = self.allocate_tensor(len(layer.bias), row_count // stride, column_count // stride)
        filter_size = layer.weight.shape[2]
        padded_pitch = (column_count + PADDING_PIXELS) * TILE_CHANNEL_COUNT
        dy, dx = np.indices((filter_size, filter_size)) + PADDING_PIXELS - filter_size // 2
        taps = self._add_taps(dy * padded_pitch + dx * TILE_CHANNEL_COUNT)
        with self.use_scratch_memory():
            if expansion_layer is not None:
                expansion_taps = self._add_channel_taps(source)
                expansion_weights = self._pack_weights(expansion_layer)
                expanded = self.allocate_tensor(TILE_CHANNEL_COUNT, row_count, column_count)
            padded = self.allocate_tensor(
                TILE_CHANNEL_COUNT,
                row_count + 2 * PADDING_PIXELS + 1,
                column_count + TILE_PIXEL_COUNT,
            )
            for plane_index, weights in enumerate(self._pack_weights(layer)):
                if expansion_layer is None:
                    plane_offset = source.plane_offsets[plane_index]
                else:
                    plane_offset = expanded.plane_offsets[0]
                    self._add_instruction(
                        OP_POINTWISE_CONV,
                        source_offset=source.plane_offsets[0],
                        target_offset=plane_offset,
                        extent=source.flatten_rows(),
                        **expansion_taps,
                        **expansion_weights[plane_index],
                    )
                self._add_instruction(
                    OP_PAD,
                    source_offset=plane_offset,
                    target_offset=padded.plane_offsets[0],
                    extent=source,
                    target_pitch=padded_pitch,
                )
                self._add_instruction(
                    OP_DEPTHWISE_CONV if stride == 1 else OP_STRIDED_DEPTHWISE_CONV,
                    source_offset=padded.plane_offsets[0],
                    target_offset=output.plane_offsets[plane_index],
                    extent=output,
                    source_pitch=stride * padded_pitch,
                    **taps,
                    **weights,
                )
        return output

    def add_global_average_pool(self, source: TensorLayout) -> TensorLayout:
        """Average each channel of `source`, and return the output, which has one pixel."""
        output = self.allocate_tensor(source.channel_count, 1, 1)
        self._add_per_plane(OP_GLOBAL_AVERAGE_POOL, source.flatten_rows(), output)
        return output

    def add_broadcast_op(self, tensor: TensorLayout, opcode: int, operand: TensorLayout) -> None:
        """Combine each pixel of `tensor`, in place, with the one pixel of `operand`.

        `opcode` is `OP_MULTIPLY` or `OP_ADD_RELU`.
        """
        for offset, operand_offset in zip(tensor.plane_offsets, operand.plane_offsets, strict=True):
            self._add_instruction(
                opcode,
                source_offset=offset,
                target_offset=offset,
                extent=tensor.flatten_rows(),
                target_pitch=TILE_CHANNEL_COUNT,
                operand_offset=operand_offset,
            )

    def add_upsample_2x(self, source: TensorLayout) -> TensorLayout:
        """Double the height and width of `source` bilinearly, and return the output."""
        output = self.allocate_tensor(
            source.channel_count, 2 * source.row_count, 2 * source.column_count
        )
        self._add_per_plane(OP_UPSAMPLE_2X, source, output)
        return output

    def finalize_outputs(self, outputs: Sequence[TensorLayout]) -> None:
        """Select the `outputs` that `run` returns, and assemble the tables. No layer may follow."""
        outputs_start = self._free_offset
        for output in outputs:
            self._add_output(output, outputs_start)
        self._outputs_slice = slice(outputs_start, self._free_offset)

        self._instructions = np.zeros(len(self._pending_instructions), INSTRUCTION_DTYPE)
        for name in INSTRUCTION_DTYPE.names or ():
            self._instructions[name] = [
                fields.get(name, 0) for fields in self._pending_instructions
            ]
        self._tap_offsets = np.array(self._pending_tap_offsets, np.int64)
        self._weights = allocate_aligned_zeros((1, self._weight_count), np.float32)
        np.concatenate(self._pending_weights, axis=None, out=self._weights[0])
        self._pending_instructions.clear()
        self._pending_tap_offsets.clear()
        self._pending_weights.clear()

    def run(self, bgr: Float32Array) -> list[Float32Array]:
        """Run the network on `bgr`, of shape (3, height, width).

        Returns:
            A copy of each output, of shape (channels, rows, columns).
        """
        state = self._thread_state
        if not hasattr(state, "buffer"):
            state.buffer = allocate_aligned_zeros((1, self._buffer_length), np.float32)
            input_length = math.prod(self._padded_input_shape)
            padded_input = state.buffer[0, :input_length].reshape(self._padded_input_shape)
            state.input_image = padded_input[:, 1:, TILE_CHANNEL_COUNT:]
        state.input_image[:] = bgr
        execute_instructions(self._instructions, self._tap_offsets, self._weights, state.buffer)
        outputs = state.buffer[0, self._outputs_slice].copy()
        return [
            np.ndarray(view.shape, np.float32, outputs, view.byte_offset, view.byte_strides)
            for view in self._output_views
        ]

    def _add_output(self, output: TensorLayout, outputs_start: int) -> None:
        """Gather the planes of `output` into one channels-last tensor, and record its view."""
        shape = (output.channel_count, output.row_count, output.column_count)
        start = self.allocate_tensor(*shape).plane_offsets[0]
        pixel_stride = len(output.plane_offsets) * TILE_CHANNEL_COUNT
        for plane_index, plane_offset in enumerate(output.plane_offsets):
            self._add_instruction(
                OP_GATHER,
                source_offset=plane_offset,
                target_offset=start + plane_index * TILE_CHANNEL_COUNT,
                extent=output.flatten_rows(),
                target_pitch=pixel_stride,
            )
        pixel_bytes = FLOAT32_BYTES * pixel_stride
        byte_strides = (FLOAT32_BYTES, pixel_bytes * output.column_count, pixel_bytes)
        byte_offset = FLOAT32_BYTES * (start - outputs_start)
        self._output_views.append(_OutputView(shape, byte_offset, byte_strides))

    def _add_instruction(
        self,
        opcode: int,
        *,
        source_offset: int,
        target_offset: int,
        extent: TensorLayout,
        **other_fields: int,
    ) -> None:
        """Append an instruction that loops over the rows and columns of `extent`."""
        fields = {
            "opcode": opcode,
            "source_offset": source_offset,
            "target_offset": target_offset,
            "row_count": extent.row_count,
            "column_count": extent.column_count,
            "target_pitch": extent.column_count * TILE_CHANNEL_COUNT,
        }
        self._pending_instructions.append(fields | other_fields)

    def _add_per_plane(self, opcode: int, source: TensorLayout, output: TensorLayout) -> None:
        """Append one instruction for each plane of `source` and its counterpart in `output`."""
        for source_offset, offset in zip(source.plane_offsets, output.plane_offsets, strict=True):
            self._add_instruction(
                opcode, source_offset=source_offset, target_offset=offset, extent=source
            )

    def _add_taps(self, offsets: Int64Array) -> _InstructionFields:
        """Append `offsets` to the table of taps, and return the fields that select them."""
        first_tap = len(self._pending_tap_offsets)
        self._pending_tap_offsets += offsets.ravel().tolist()
        return {"first_tap": first_tap, "tap_count": offsets.size}

    def _add_channel_taps(self, source: TensorLayout) -> _InstructionFields:
        """Add the taps of a 1x1 convolution: one for each channel of `source`."""
        plane_index, channel = np.divmod(np.arange(source.channel_count), TILE_CHANNEL_COUNT)
        return self._add_taps(plane_index * source.plane_offsets.step + channel)

    def _pack_weights(self, layer: ConvLayer) -> list[_InstructionFields]:
        """Store the parameters of `layer` in order of use, and return each plane's fields."""
        # One row for each output channel, padded to whole planes: the bias, then the weights.
        parameters = np.column_stack([layer.bias, layer.weight.reshape(len(layer.bias), -1)])
        parameters = np.pad(parameters, ((0, -len(parameters) % TILE_CHANNEL_COUNT), (0, 0)))
        planes = parameters.reshape(-1, TILE_CHANNEL_COUNT, parameters.shape[1]).swapaxes(1, 2)
        self._pending_weights.append(planes)
        start = self._weight_count
        self._weight_count += planes.size
        return [
            {"weight_offset": offset, "activation": layer.activation}
            for offset in range(start, self._weight_count, planes[0].size)
        ]
