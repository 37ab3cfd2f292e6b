"""Intrinsics for the 16-bit fixed-point arithmetic with which images are downsampled.

Kernels pass only the parameters after the `/`. No index is checked.

A block is a `UInt16Vector` that holds one pixel of `BLOCK_ROW_COUNT` rows in column-major order:
the first channel of every row, then the second channel, and so on.
"""

from itertools import batched

from llvmlite import ir
from numba import types

from foveate.kernels.grid import CELL_CHANNEL_COUNT
from foveate.kernels.simd.intrinsics import IrEmitter, Operand, intrinsic
from foveate.kernels.simd.types import (
    FLOAT_LANE_COUNT,
    FLOAT_VECTOR_TYPE,
    I32,
    I64,
    UINT16_LANE_COUNT,
    UINT16_VECTOR_TYPE,
    FloatVector,
    UInt16Vector,
)

BLOCK_ROW_COUNT = UINT16_LANE_COUNT // CELL_CHANNEL_COUNT


@intrinsic(UInt16Vector)
def make_zero_uint16_vector(_emitter: IrEmitter, /) -> ir.Value:
    """Return a vector of zeros."""
    return UINT16_VECTOR_TYPE.llvm_type(None)


@intrinsic(UInt16Vector)
def load_uint16_vector(emitter: IrEmitter, /, plane: Operand, y: Operand, x: Operand) -> ir.Value:
    """Load the uint8 or uint16 elements that start at `plane[y, x]`."""
    elements = emitter.emit_load(plane, y, x, UINT16_LANE_COUNT)
    return emitter.builder.zext(elements, UINT16_VECTOR_TYPE.llvm_type)


@intrinsic(UInt16Vector)
def multiply_high(emitter: IrEmitter, /, values: Operand, factor: Operand) -> ir.Value:
    """Return `values * factor // 65536`, the upper half of the 32-bit product."""
    builder = emitter.builder
    product_type = ir.VectorType(I32, UINT16_LANE_COUNT)
    product = builder.mul(
        builder.zext(emitter.broadcast_to_vector(values, UINT16_VECTOR_TYPE), product_type),
        builder.zext(emitter.broadcast_to_vector(factor, UINT16_VECTOR_TYPE), product_type),
    )
    upper_half = builder.lshr(product, product_type([16] * UINT16_LANE_COUNT))
    return builder.trunc(upper_half, UINT16_VECTOR_TYPE.llvm_type)


@intrinsic(None)
def interleave_rows(
    emitter: IrEmitter,
    /,
    source: Operand,
    source_x: Operand,
    target: Operand,
    target_y: Operand,
    target_x: Operand,
) -> None:
    """Transpose `UINT16_LANE_COUNT` columns of the first `BLOCK_ROW_COUNT` rows of `source`.

    The columns from `source_x` on are stored one after another at `target[target_y, target_x]`.
    """
    # Each group holds some rows in column-major order. Each pass merges pairs of groups.
    groups = [
        emitter.emit_load(source, Operand(types.intp, I64(row)), source_x, UINT16_LANE_COUNT)
        for row in range(BLOCK_ROW_COUNT)
    ]
    while len(groups) > 1:
        groups = [
            _emit_interleave(emitter, upper, lower, UINT16_LANE_COUNT)
            for upper, lower in batched(groups, 2, strict=True)
        ]
    emitter.emit_store(target, target_y, target_x, groups[0])


def _emit_interleave(
    emitter: IrEmitter, first: ir.Value, second: ir.Value, part_count: int
) -> ir.Value:
    """Split `first` and `second` into `part_count` parts each, and alternate those.

    Each part becomes one lane. LLVM would merge shuffles of equal lane types into slower code.
    """
    bit_count = first.type.count * first.type.element.width
    parts_type = ir.VectorType(ir.IntType(bit_count // part_count), part_count)
    lanes = [part + offset for part in range(part_count) for offset in (0, part_count)]
    builder = emitter.builder
    return emitter.shuffle_vectors(
        builder.bitcast(first, parts_type), builder.bitcast(second, parts_type), lanes
    )


@intrinsic(None)
def store_blocks(
    emitter: IrEmitter,
    /,
    cells: Operand,
    y: Operand,
    x: Operand,
    left: Operand,
    right: Operand,
    last_row: Operand,
) -> None:
    """Store the blocks `left` and `right` as two columns of pixels, from row `y` of `cells` on.

    Rows after `last_row` are not written. `x` counts uint16 elements from the start of a row.
    """
    builder = emitter.builder

    # Pairing the channels first keeps the 16-bit shuffle within 128 bits, where it is fast.
    paired_lanes = [
        (first_channel + offset) * BLOCK_ROW_COUNT + row
        for first_channel in range(0, CELL_CHANNEL_COUNT, 2)
        for row in range(BLOCK_ROW_COUNT)
        for offset in range(2)
    ]
    pairs_type = ir.VectorType(I32, UINT16_LANE_COUNT // 2)
    left_pairs, right_pairs = (
        builder.bitcast(emitter.shuffle_vectors(block, block, paired_lanes), pairs_type)
        for block in (left.value, right.value)
    )
    # Concatenated, they have four runs of `BLOCK_ROW_COUNT` pairs: two of each block.
    row_major_lanes = [
        run_start + row
        for row in range(BLOCK_ROW_COUNT)
        for run_start in range(0, UINT16_LANE_COUNT, BLOCK_ROW_COUNT)
    ]
    row_major = emitter.shuffle_vectors(left_pairs, right_pairs, row_major_lanes)
    pixels = builder.bitcast(row_major, ir.VectorType(I64, 2 * BLOCK_ROW_COUNT))
    # Rows past the end are clamped to `last_row`. In reverse order, its own pixels are stored last.
    for row in reversed(range(BLOCK_ROW_COUNT)):
        target_y = builder.add(y.value, I64(row))
        is_inside = builder.icmp_signed("<", target_y, last_row.value)
        target_y = builder.select(is_inside, target_y, last_row.value)
        pixel_pair = emitter.shuffle_vectors(pixels, pixels, (2 * row, 2 * row + 1))
        emitter.emit_store(cells, Operand(types.intp, target_y), x, pixel_pair)


@intrinsic(tuple[FloatVector, FloatVector, FloatVector])
def load_channels(emitter: IrEmitter, /, cells: Operand, y: Operand, x: Operand) -> ir.Value:
    """Load the first three channels of `FLOAT_LANE_COUNT` four-channel uint16 pixels.

    They start in row `y` of `cells`; `x` counts uint16 elements from the start of that row.
    """
    elements = emitter.emit_load(cells, y, x, CELL_CHANNEL_COUNT * FLOAT_LANE_COUNT)
    return _emit_channel_split(emitter, elements)


@intrinsic(tuple[FloatVector, FloatVector, FloatVector])
def gather_channels(emitter: IrEmitter, /, cells: Operand, y: Operand, xs: Operand) -> ir.Value:
    """Do as `load_channels`, for the pixels of `cells` that start at the vector `xs` in row `y`."""
    return _emit_channel_split(emitter, emitter.emit_gather(cells, y, xs, I64))


def _emit_channel_split(emitter: IrEmitter, elements: ir.Value) -> ir.Value:
    """Convert the bits of `FLOAT_LANE_COUNT` pixels to a tuple of three float vectors."""
    builder = emitter.builder
    pair_count = 2 * FLOAT_LANE_COUNT
    pairs = builder.bitcast(elements, ir.VectorType(I32, pair_count))
    channels_0_and_1 = emitter.shuffle_vectors(pairs, pairs, range(0, pair_count, 2))
    channels_2_and_3 = emitter.shuffle_vectors(pairs, pairs, range(1, pair_count, 2))
    pair_type = channels_0_and_1.type
    lower_half_mask = pair_type([0xFFFF] * FLOAT_LANE_COUNT)
    channels = (
        builder.and_(channels_0_and_1, lower_half_mask),
        builder.lshr(channels_0_and_1, pair_type([16] * FLOAT_LANE_COUNT)),
        builder.and_(channels_2_and_3, lower_half_mask),
    )
    return emitter.make_tuple(
        [builder.sitofp(channel, FLOAT_VECTOR_TYPE.llvm_type) for channel in channels]
    )
