"""Intrinsics on tiles: 16 channels of several consecutive pixels, held in SIMD registers.

Kernels pass only the parameters after the `/`. A `buffer` is a float32 array of shape
(1, length). An `offset` into it, and the `stride` from one pixel to the next, count elements. No
index is checked.
"""

from collections.abc import Callable, Iterator
from typing import ClassVar

from llvmlite import ir
from numba import types

from foveate.kernels.jit.target import has_cpu_feature
from foveate.kernels.simd.intrinsics import IrEmitter, Operand, intrinsic
from foveate.kernels.simd.types import I64, SimdVectorType


def _choose_tile_pixel_count() -> int:
    """Return as many accumulators as fit in registers, to hide the latency of multiply-add."""
    if has_cpu_feature("avx512f"):
        return 12
    if has_cpu_feature("avx2"):
        return 6
    return 4


#: On AVX2 a pixel takes two registers, so each broadcast input serves two multiply-adds.
TILE_CHANNEL_COUNT = 16
TILE_PIXEL_COUNT = _choose_tile_pixel_count()
_PIXEL_TYPE = SimdVectorType(types.float32, ir.FloatType(), TILE_CHANNEL_COUNT)
FLOAT32_BYTES = 4


class Tile:
    """For annotations: one vector of channels for each of `TILE_PIXEL_COUNT` pixels."""

    numba_type: ClassVar[types.Type] = types.UniTuple(_PIXEL_TYPE, TILE_PIXEL_COUNT)


def _iterate_pixel_addresses(
    emitter: IrEmitter, buffer: Operand, offset: Operand, stride: Operand
) -> Iterator[ir.Value]:
    builder = emitter.builder
    start = emitter.compute_address(buffer, Operand(types.intp, I64(0)), offset, ir.FloatType())
    stride_value = emitter.cast_scalar(stride)
    for pixel_index in range(TILE_PIXEL_COUNT):
        yield builder.gep(start, [builder.mul(stride_value, stride_value.type(pixel_index))])


def _unpack_tile(emitter: IrEmitter, tile: Operand) -> list[ir.Value]:
    """Return the vector of each pixel. A scalar `tile` is broadcast."""
    if tile.numba_type != Tile.numba_type:
        return [emitter.broadcast_to_vector(tile, _PIXEL_TYPE)] * TILE_PIXEL_COUNT
    return [emitter.builder.extract_value(tile.value, index) for index in range(TILE_PIXEL_COUNT)]


@intrinsic(Tile)
def load_tile(emitter: IrEmitter, /, buffer: Operand, offset: Operand, stride: Operand) -> ir.Value:
    """Load pixels from `buffer` at `offset`, `stride` apart. A stride of 0 repeats one pixel."""
    builder = emitter.builder
    pointer_type = _PIXEL_TYPE.llvm_type.as_pointer()
    pixels = [
        builder.load(builder.bitcast(address, pointer_type), align=FLOAT32_BYTES)
        for address in _iterate_pixel_addresses(emitter, buffer, offset, stride)
    ]
    return emitter.make_tuple(pixels, _PIXEL_TYPE)


@intrinsic(Tile)
def load_broadcast_tile(
    emitter: IrEmitter, /, buffer: Operand, offset: Operand, stride: Operand
) -> ir.Value:
    """Load scalars from `buffer` at `offset`, `stride` apart, each to all channels of a pixel."""
    pixels = [
        emitter.broadcast_to_vector(
            Operand(types.float32, emitter.builder.load(address)), _PIXEL_TYPE
        )
        for address in _iterate_pixel_addresses(emitter, buffer, offset, stride)
    ]
    return emitter.make_tuple(pixels, _PIXEL_TYPE)


@intrinsic(None)
def store_tile(
    emitter: IrEmitter, /, tile: Operand, buffer: Operand, offset: Operand, stride: Operand
) -> None:
    """Store the pixels of `tile` in `buffer` at `offset`, `stride` apart."""
    builder = emitter.builder
    addresses = _iterate_pixel_addresses(emitter, buffer, offset, stride)
    for pixel, address in zip(_unpack_tile(emitter, tile), addresses, strict=True):
        pointer = builder.bitcast(address, pixel.type.as_pointer())
        builder.store(pixel, pointer, align=FLOAT32_BYTES)


def _emit_elementwise(
    emitter: IrEmitter,
    emit_instruction: Callable[[ir.Value, ir.Value], ir.Value],
    left: Operand,
    right: Operand,
) -> ir.Value:
    pairs = zip(_unpack_tile(emitter, left), _unpack_tile(emitter, right), strict=True)
    return emitter.make_tuple(
        [emit_instruction(first, second) for first, second in pairs], _PIXEL_TYPE
    )


@intrinsic(Tile)
def add_tiles(emitter: IrEmitter, /, left: Operand, right: Operand) -> ir.Value:
    """Return the elementwise sum of `left` and `right`, which may be a scalar."""
    return _emit_elementwise(emitter, emitter.builder.fadd, left, right)


@intrinsic(Tile)
def multiply_tiles(emitter: IrEmitter, /, left: Operand, right: Operand) -> ir.Value:
    """Return the elementwise product of `left` and `right`, which may be a scalar."""
    return _emit_elementwise(emitter, emitter.builder.fmul, left, right)


@intrinsic(Tile)
def clamp_tile(emitter: IrEmitter, /, tile: Operand, lower: Operand, upper: Operand) -> ir.Value:
    """Clamp each element of `tile` to the range from the scalar `lower` to the scalar `upper`."""
    lower_vector = emitter.broadcast_to_vector(lower, _PIXEL_TYPE)
    upper_vector = emitter.broadcast_to_vector(upper, _PIXEL_TYPE)
    pixels = [
        emitter.select_extremum(
            "<", emitter.select_extremum(">", pixel, lower_vector), upper_vector
        )
        for pixel in _unpack_tile(emitter, tile)
    ]
    return emitter.make_tuple(pixels, _PIXEL_TYPE)
