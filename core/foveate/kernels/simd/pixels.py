"""Intrinsics that convert between the pixels of a uint8 BGR or BGRA image and float vectors.

Kernels pass only the parameters after the `/`. `pixels` has the shape (height, width, channels) and
contiguous rows. It is the user's array and has no padding, so a vector may extend past the end of a
row: those lanes are neither read nor written. The first lane must lie within the image.
"""

from collections.abc import Callable
from typing import NamedTuple

from llvmlite import ir
from numba import types
from numba.core import cgutils

from foveate.kernels.simd.intrinsics import IrEmitter, Operand, intrinsic
from foveate.kernels.simd.types import (
    FLOAT_LANE_COUNT,
    FLOAT_VECTOR_TYPE,
    I8,
    I32,
    I64,
    FloatVector,
)

#: Blue, green, red and alpha of `FLOAT_LANE_COUNT` pixels, each from 0 to 255.
type PixelVectors = tuple[FloatVector, FloatVector, FloatVector, FloatVector]

_LANES = range(FLOAT_LANE_COUNT)
# One BGRA pixel in each lane, with blue in the lowest byte.
_PACKED_VECTOR = ir.VectorType(I32, FLOAT_LANE_COUNT)
_CHANNEL_SHIFTS = [_PACKED_VECTOR([bits] * FLOAT_LANE_COUNT) for bits in (0, 8, 16, 24)]
_BYTE_MASK = _PACKED_VECTOR([0xFF] * FLOAT_LANE_COUNT)
_BGRA_BYTES = ir.VectorType(I8, 4 * FLOAT_LANE_COUNT)
_BGR_BYTES = ir.VectorType(I8, 3 * FLOAT_LANE_COUNT)
_BGR_TO_BGRA_INDICES = [3 * lane + channel for lane in _LANES for channel in (0, 1, 2, 2)]
_BGRA_TO_BGR_INDICES = [4 * lane + channel for lane in _LANES for channel in (0, 1, 2)]


class _PixelSpan(NamedTuple):
    """The memory of one vector of pixels. A partial span is accessed through a stack buffer."""

    image_address: ir.Value
    buffer_address: ir.Value
    has_alpha: ir.Value
    is_partial: ir.Value  # whether the row ends before the last lane
    remaining_byte_count: ir.Value  # to the end of the row


@intrinsic(tuple[FloatVector, FloatVector, FloatVector, FloatVector])
def load_pixels(emitter: IrEmitter, /, pixels: Operand, y: Operand, x: Operand) -> ir.Value:
    """Return the `PixelVectors` that start at `pixels[y, x]`.

    The lanes past the end of the row are 0. The alpha of a BGR image is unspecified.
    """
    builder = emitter.builder
    span = _locate_span(emitter, pixels, y, x)
    with builder.if_then(span.is_partial, likely=False):
        builder.store(_BGRA_BYTES(None), span.buffer_address)
        _emit_copy(emitter, span.buffer_address, span.image_address, span.remaining_byte_count)

    packed = cgutils.alloca_once(builder, _PACKED_VECTOR)

    def emit_load(address: ir.Value) -> None:
        pixel_bytes = builder.load(address, align=1)
        if pixel_bytes.type == _BGR_BYTES:
            pixel_bytes = emitter.shuffle_vectors(pixel_bytes, pixel_bytes, _BGR_TO_BGRA_INDICES)
        builder.store(builder.bitcast(pixel_bytes, _PACKED_VECTOR), packed)

    _emit_access(emitter, span, emit_load)
    channels = [
        builder.and_(builder.lshr(builder.load(packed), shift), _BYTE_MASK)
        for shift in _CHANNEL_SHIFTS
    ]
    return emitter.make_tuple(
        [builder.sitofp(channel, FLOAT_VECTOR_TYPE.llvm_type) for channel in channels]
    )


@intrinsic(None)
def store_pixels(
    emitter: IrEmitter, /, pixels: Operand, y: Operand, x: Operand, channels: Operand
) -> None:
    """Store the `PixelVectors` in `channels`, starting at `pixels[y, x]`.

    The values are truncated, and must be from 0 to below 256. A BGR image ignores the alpha.
    """
    builder = emitter.builder
    packed = _PACKED_VECTOR(None)
    vectors = cgutils.unpack_tuple(builder, channels.value)
    for vector, shift in zip(vectors, _CHANNEL_SHIFTS, strict=True):
        packed = builder.or_(packed, builder.shl(builder.fptosi(vector, _PACKED_VECTOR), shift))

    def emit_store(address: ir.Value) -> None:
        pixel_bytes = builder.bitcast(packed, _BGRA_BYTES)
        if address.type.pointee == _BGR_BYTES:
            pixel_bytes = emitter.shuffle_vectors(pixel_bytes, pixel_bytes, _BGRA_TO_BGR_INDICES)
        builder.store(pixel_bytes, address, align=1)

    span = _locate_span(emitter, pixels, y, x)
    _emit_access(emitter, span, emit_store)
    with builder.if_then(span.is_partial, likely=False):
        _emit_copy(emitter, span.image_address, span.buffer_address, span.remaining_byte_count)


def _locate_span(emitter: IrEmitter, pixels: Operand, y: Operand, x: Operand) -> _PixelSpan:
    builder = emitter.builder
    array_model = emitter.context.data_model_manager[pixels.numba_type]
    shape = array_model.get(builder, pixels.value, "shape")
    _, width, channel_count = cgutils.unpack_tuple(builder, shape)
    column = emitter.cast_scalar(x)
    byte_offset = Operand(types.intp, builder.mul(column, channel_count))
    remaining_pixel_count = builder.sub(width, column)
    return _PixelSpan(
        image_address=emitter.compute_address(pixels, y, byte_offset, _BGRA_BYTES),
        buffer_address=cgutils.alloca_once(builder, _BGRA_BYTES),
        has_alpha=builder.icmp_signed("==", channel_count, I64(4)),
        is_partial=builder.icmp_signed("<", remaining_pixel_count, I64(FLOAT_LANE_COUNT)),
        remaining_byte_count=builder.mul(remaining_pixel_count, channel_count),
    )


def _emit_access(emitter: IrEmitter, span: _PixelSpan, emit: Callable[[ir.Value], None]) -> None:
    """Call `emit` in one branch with a pointer to BGRA bytes, and in the other to BGR bytes."""
    builder = emitter.builder
    address = builder.select(span.is_partial, span.buffer_address, span.image_address)
    with builder.if_else(span.has_alpha) as (bgra_branch, bgr_branch):
        with bgra_branch:
            emit(address)
        with bgr_branch:
            emit(builder.bitcast(address, _BGR_BYTES.as_pointer()))


def _emit_copy(
    emitter: IrEmitter, target: ir.Value, source: ir.Value, byte_count: ir.Value
) -> None:
    cgutils.raw_memcpy(emitter.builder, target, source, byte_count, 1)
