"""Intrinsics on `FloatVector`, and unchecked access to single elements.

Kernels pass only the parameters after the `/`. A `plane` is a 2-D array with contiguous
rows. No index is checked or wrapped: a negative `x` addresses the padding before the row.
"""

from collections.abc import Callable
from functools import partial

from llvmlite import ir
from numba import types
from numba.core import cgutils

from foveate.kernels.simd.intrinsics import IrEmitter, Operand, intrinsic
from foveate.kernels.simd.types import FLOAT_LANE_COUNT as FLOAT_LANE_COUNT
from foveate.kernels.simd.types import FLOAT_VECTOR_TYPE, I16, I32, I64
from foveate.kernels.simd.types import FloatVector as FloatVector

_FLOAT32_VECTOR = FLOAT_VECTOR_TYPE.llvm_type
_INT32_VECTOR = ir.VectorType(I32, FLOAT_LANE_COUNT)
_LANES = range(FLOAT_LANE_COUNT)
# Lane indices into two concatenated vectors.
_EVEN_LANES = range(0, 2 * FLOAT_LANE_COUNT, 2)
_ODD_LANES = range(1, 2 * FLOAT_LANE_COUNT, 2)
_INTERLEAVED_LANES = [lane + offset for lane in _LANES for offset in (0, FLOAT_LANE_COUNT)]
# The distance in lanes at each step of a tree reduction: ..., 4, 2, 1.
_REDUCTION_DISTANCES = [
    FLOAT_LANE_COUNT >> step for step in range(1, FLOAT_LANE_COUNT.bit_length())
]


@intrinsic(FloatVector)
def broadcast_scalar(emitter: IrEmitter, /, value: Operand) -> ir.Value:
    """Return a vector with `value` in every lane."""
    return emitter.broadcast_to_vector(value)


@intrinsic(float)
def round_to_float32(emitter: IrEmitter, /, value: Operand) -> ir.Value:
    """Return the scalar `value` in single precision. Numba's literals are double precision."""
    return emitter.cast_scalar(value, types.float32)


def _emit_column_indices(emitter: IrEmitter, x: Operand) -> ir.Value:
    lane_offsets = _FLOAT32_VECTOR([float(lane) for lane in _LANES])
    return emitter.builder.fadd(emitter.broadcast_to_vector(x), lane_offsets)


@intrinsic(FloatVector)
def make_column_indices(emitter: IrEmitter, /, x: Operand) -> ir.Value:
    """Return the vector (`x`, `x` + 1, `x` + 2, ...)."""
    return _emit_column_indices(emitter, x)


@intrinsic(FloatVector)
def make_tail_mask(emitter: IrEmitter, /, x: Operand, width: Operand) -> ir.Value:
    """For a vector that starts at column `x`, return 1 in lanes before column `width`, else 0."""
    columns = _emit_column_indices(emitter, x)
    is_inside = emitter.builder.fcmp_ordered("<", columns, emitter.broadcast_to_vector(width))
    return emitter.builder.uitofp(is_inside, _FLOAT32_VECTOR)


@intrinsic(FloatVector)
def load_vector(emitter: IrEmitter, /, plane: Operand, y: Operand, x: Operand) -> ir.Value:
    """Load the elements that start at `plane[y, x]`, converted from unsigned or float types."""
    builder = emitter.builder
    elements = emitter.emit_load(plane, y, x, FLOAT_LANE_COUNT)
    if isinstance(elements.type.element, ir.IntType):
        return builder.sitofp(builder.zext(elements, _INT32_VECTOR), _FLOAT32_VECTOR)
    return builder.fptrunc(elements, _FLOAT32_VECTOR)


@intrinsic(None)
def store_vector(
    emitter: IrEmitter, /, plane: Operand, y: Operand, x: Operand, values: Operand
) -> None:
    """Store `values`, starting at `plane[y, x]`.

    A scalar is broadcast to a `FloatVector`. A uint16 plane takes a `UInt16Vector`, or a
    `FloatVector`, which is truncated.
    """
    vector = emitter.broadcast_to_vector(values)
    if plane.numba_type.dtype == types.uint16 and values.numba_type == FLOAT_VECTOR_TYPE:
        integers = emitter.builder.fptosi(vector, _INT32_VECTOR)
        vector = emitter.builder.trunc(integers, ir.VectorType(I16, FLOAT_LANE_COUNT))
    emitter.emit_store(plane, y, x, vector)


@intrinsic(FloatVector)
def gather_vector(emitter: IrEmitter, /, plane: Operand, y: Operand, columns: Operand) -> ir.Value:
    """Load row `y` of a float32 `plane` at `columns`, a vector of whole numbers."""
    return emitter.emit_gather(plane, y, columns, ir.FloatType())


@intrinsic(None)
def store_masked(
    emitter: IrEmitter, /, plane: Operand, y: Operand, x: Operand, values: Operand, mask: Operand
) -> None:
    """Store the lanes of `values` that are set in `mask`, starting at the float32 `plane[y, x]`."""
    address = emitter.compute_address(plane, y, x, _FLOAT32_VECTOR)
    arguments = [values.value, address, I32(1), mask.value]  # The third is the alignment.
    function_type = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
    name = f"llvm.masked.store.v{FLOAT_LANE_COUNT}f32.p0"
    function = cgutils.get_or_insert_function(emitter.builder.module, function_type, name)
    emitter.builder.call(function, arguments)


@intrinsic(float)
def load_scalar(emitter: IrEmitter, /, plane: Operand, y: Operand, x: Operand) -> ir.Value:
    """Return `plane[y, x]` of a float32 plane, without Numba's test for negative indices."""
    return emitter.builder.load(emitter.compute_address(plane, y, x, ir.FloatType()))


@intrinsic(None)
def store_scalar(
    emitter: IrEmitter, /, plane: Operand, y: Operand, x: Operand, value: Operand
) -> None:
    """Set `plane[y, x]` to `value`, without Numba's test for negative indices."""
    emitter.emit_store(plane, y, x, emitter.cast_scalar(value, plane.numba_type.dtype))


@intrinsic(int)
def convert_to_bits(emitter: IrEmitter, /, value: Operand) -> ir.Value:
    """Return the float32 `value` as an unsigned integer with the same bits.

    Values of one sign keep the order of their magnitudes, and negative ones come last.
    """
    bits = emitter.builder.bitcast(emitter.cast_scalar(value, types.float32), I32)
    return emitter.builder.zext(bits, I64)


@intrinsic(None)
def store_bits(
    emitter: IrEmitter, /, plane: Operand, y: Operand, x: Operand, bits: Operand
) -> None:
    """Set the float32 `plane[y, x]` to the value whose `convert_to_bits` is `bits`."""
    emitter.emit_store(plane, y, x, emitter.cast_scalar(bits, types.uint32))


@intrinsic(FloatVector)
def sample_bilinear(emitter: IrEmitter, /, plane: Operand, ys: Operand, xs: Operand) -> ir.Value:
    """Interpolate a float32 `plane` at the coordinates in the vectors `ys` and `xs`.

    They must lie in [0, height - 1) and [0, width - 1).
    """
    builder = emitter.builder
    top_rows = builder.fptosi(ys.value, _INT32_VECTOR)
    left_columns = builder.fptosi(xs.value, _INT32_VECTOR)
    y_fractions = builder.fsub(ys.value, builder.sitofp(top_rows, _FLOAT32_VECTOR))
    x_fractions = builder.fsub(xs.value, builder.sitofp(left_columns, _FLOAT32_VECTOR))

    def emit_lerp(start: ir.Value, end: ir.Value, fraction: ir.Value) -> ir.Value:
        return builder.fadd(start, builder.fmul(builder.fsub(end, start), fraction))

    def interpolate_rows(rows: ir.Value) -> ir.Value:
        # One 64-bit load gathers a lane's left and right neighbours.
        pairs = ir.VectorType(I64, FLOAT_LANE_COUNT)(None)
        for lane in _LANES:
            y = Operand(types.int32, builder.extract_element(rows, I32(lane)))
            x = Operand(types.int32, builder.extract_element(left_columns, I32(lane)))
            pair = builder.load(emitter.compute_address(plane, y, x, I64), align=1)
            pairs = builder.insert_element(pairs, pair, I32(lane))
        neighbours = builder.bitcast(pairs, ir.VectorType(ir.FloatType(), 2 * FLOAT_LANE_COUNT))
        left = emitter.shuffle_vectors(neighbours, neighbours, _EVEN_LANES)
        right = emitter.shuffle_vectors(neighbours, neighbours, _ODD_LANES)
        return emit_lerp(left, right, x_fractions)

    top = interpolate_rows(top_rows)
    bottom = interpolate_rows(builder.add(top_rows, _INT32_VECTOR([1] * FLOAT_LANE_COUNT)))
    return emit_lerp(top, bottom, y_fractions)


@intrinsic(FloatVector)
def where(emitter: IrEmitter, /, mask: Operand, if_true: Operand, if_false: Operand) -> ir.Value:
    """Select `if_true` in the lanes where `mask` is set, else `if_false`. Both may be scalars."""
    return emitter.builder.select(
        mask.value, emitter.broadcast_to_vector(if_true), emitter.broadcast_to_vector(if_false)
    )


@intrinsic(FloatVector)
def maximum(emitter: IrEmitter, /, first: Operand, second: Operand) -> ir.Value:
    """Return the larger of `first` and `second` in each lane; `second` if either is NaN."""
    return emitter.select_extremum(
        ">", emitter.broadcast_to_vector(first), emitter.broadcast_to_vector(second)
    )


@intrinsic(FloatVector)
def minimum(emitter: IrEmitter, /, first: Operand, second: Operand) -> ir.Value:
    """Return the smaller of `first` and `second` in each lane; `second` if either is NaN."""
    return emitter.select_extremum(
        "<", emitter.broadcast_to_vector(first), emitter.broadcast_to_vector(second)
    )


@intrinsic(FloatVector)
def clip_to_unit_range(emitter: IrEmitter, /, vector: Operand) -> ir.Value:
    """Limit each lane of `vector` to the range from 0 to 1. NaN becomes 0."""
    non_negative = emitter.select_extremum(">", vector.value, _FLOAT32_VECTOR(None))
    return emitter.select_extremum("<", non_negative, _FLOAT32_VECTOR([1.0] * FLOAT_LANE_COUNT))


def _emit_math_call(emitter: IrEmitter, function_name: str, vector: Operand) -> ir.Value:
    builder = emitter.builder
    function_type = ir.FunctionType(_FLOAT32_VECTOR, [_FLOAT32_VECTOR])
    name = f"llvm.{function_name}.v{FLOAT_LANE_COUNT}f32"
    function = cgutils.get_or_insert_function(builder.module, function_type, name)
    return builder.call(function, [vector.value])


@intrinsic(FloatVector)
def compute_square_root(emitter: IrEmitter, /, vector: Operand) -> ir.Value:
    """Return the square root of each lane of `vector`."""
    return _emit_math_call(emitter, "sqrt", vector)


@intrinsic(FloatVector)
def round_down(emitter: IrEmitter, /, vector: Operand) -> ir.Value:
    """Return the floor of each lane of `vector`."""
    return _emit_math_call(emitter, "floor", vector)


def _emit_tree_reduction(
    emitter: IrEmitter, vector: ir.Value, combine: Callable[[ir.Value, ir.Value], ir.Value]
) -> ir.Value:
    for distance in _REDUCTION_DISTANCES:
        swapped = emitter.shuffle_vectors(vector, vector, [lane ^ distance for lane in _LANES])
        vector = combine(vector, swapped)
    return emitter.builder.extract_element(vector, I32(0))


@intrinsic(float)
def reduce_sum(emitter: IrEmitter, /, vector: Operand) -> ir.Value:
    """Return the sum of the lanes of `vector`."""
    return _emit_tree_reduction(emitter, vector.value, emitter.builder.fadd)


@intrinsic(float)
def reduce_max(emitter: IrEmitter, /, vector: Operand) -> ir.Value:
    """Return the largest lane of `vector`."""
    return _emit_tree_reduction(emitter, vector.value, partial(emitter.select_extremum, ">"))


@intrinsic(int)
def find_first_set_lane(emitter: IrEmitter, /, mask: Operand) -> ir.Value:
    """Return the index of the first lane that is set in `mask`, or 64 if none is."""
    builder = emitter.builder
    bits = builder.zext(builder.bitcast(mask.value, ir.IntType(FLOAT_LANE_COUNT)), I64)
    return builder.cttz(bits, cgutils.false_bit)


@intrinsic(FloatVector)
def select_even_lanes(emitter: IrEmitter, /, first: Operand, second: Operand) -> ir.Value:
    """Return the even lanes of `first`, followed by those of `second`."""
    return emitter.shuffle_vectors(first.value, second.value, _EVEN_LANES)


@intrinsic(FloatVector)
def select_odd_lanes(emitter: IrEmitter, /, first: Operand, second: Operand) -> ir.Value:
    """Return the odd lanes of `first`, followed by those of `second`."""
    return emitter.shuffle_vectors(first.value, second.value, _ODD_LANES)


@intrinsic(FloatVector)
def interleave_low(emitter: IrEmitter, /, first: Operand, second: Operand) -> ir.Value:
    """Alternate the lanes of the lower halves of `first` and `second`."""
    return emitter.shuffle_vectors(first.value, second.value, _INTERLEAVED_LANES[:FLOAT_LANE_COUNT])


@intrinsic(FloatVector)
def interleave_high(emitter: IrEmitter, /, first: Operand, second: Operand) -> ir.Value:
    """Alternate the lanes of the upper halves of `first` and `second`."""
    return emitter.shuffle_vectors(first.value, second.value, _INTERLEAVED_LANES[FLOAT_LANE_COUNT:])


@intrinsic(FloatVector)
def shift_in_previous_lane(emitter: IrEmitter, /, previous: Operand, current: Operand) -> ir.Value:
    """Return the last lane of `previous`, followed by all but the last of `current`."""
    lanes = range(FLOAT_LANE_COUNT - 1, 2 * FLOAT_LANE_COUNT - 1)
    return emitter.shuffle_vectors(previous.value, current.value, lanes)


@intrinsic(FloatVector)
def shift_in_next_lane(emitter: IrEmitter, /, current: Operand, following: Operand) -> ir.Value:
    """Return all but the first lane of `current`, followed by the first of `following`."""
    return emitter.shuffle_vectors(current.value, following.value, range(1, FLOAT_LANE_COUNT + 1))


def _emit_clamp_scan(
    emitter: IrEmitter, lower: ir.Value, upper: ir.Value, carry: Operand, direction: int
) -> ir.Value:
    """Emit a scan toward higher (`direction` 1) or lower (-1) lanes.

    The composition of two clamps is a clamp, so Sklansky's prefix scan combines the bounds. Most of
    its shuffles stay within 128 bits, where they are fastest.
    """
    lanes_in_order = _LANES[::direction]

    def broadcast_predecessors(vector: ir.Value, block_size: int) -> ir.Value:
        """Copy the last lane of each even block of `block_size` lanes to the following block."""
        sources = [
            lanes_in_order[rank - rank % block_size - 1 if rank & block_size else rank]
            for rank in _LANES
        ]
        return emitter.shuffle_vectors(vector, vector, sources[::direction])

    def clamp_vector(vector: ir.Value, low: ir.Value, high: ir.Value) -> ir.Value:
        return emitter.select_extremum(">", low, emitter.select_extremum("<", high, vector))

    for block_size in reversed(_REDUCTION_DISTANCES):
        lower = clamp_vector(broadcast_predecessors(lower, block_size), lower, upper)
        upper = emitter.select_extremum("<", upper, broadcast_predecessors(upper, block_size))
    result = clamp_vector(emitter.broadcast_to_vector(carry), lower, upper)
    next_carry = emitter.shuffle_vectors(result, result, [lanes_in_order[-1]] * FLOAT_LANE_COUNT)
    return emitter.make_tuple([result, next_carry])


@intrinsic(tuple[FloatVector, FloatVector])
def scan_clamp_forward(
    emitter: IrEmitter, /, lower: Operand, upper: Operand, carry: Operand
) -> ir.Value:
    """Compute `result[i] = clamp(result[i - 1], lower[i], upper[i])`, starting from `carry`.

    Returns:
        The result, and its last lane broadcast, which is the carry for the next vector.
    """
    return _emit_clamp_scan(emitter, lower.value, upper.value, carry, direction=1)


@intrinsic(tuple[FloatVector, FloatVector])
def scan_clamp_backward(
    emitter: IrEmitter, /, lower: Operand, upper: Operand, carry: Operand
) -> ir.Value:
    """Compute `result[i] = clamp(result[i + 1], lower[i], upper[i])`, starting from `carry`.

    Returns:
        The result, and its first lane broadcast, which is the carry for the preceding vector.
    """
    return _emit_clamp_scan(emitter, lower.value, upper.value, carry, direction=-1)
