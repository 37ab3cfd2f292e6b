"""The means to define an intrinsic: a function whose calls compile to inline LLVM instructions."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeForm, get_args, get_origin

from llvmlite import ir
from numba import types
from numba.core.base import BaseContext
from numba.core.typing.templates import Signature

from foveate.kernels.jit.compiler import LoweringFunction, register_builtin
from foveate.kernels.simd.types import FLOAT_VECTOR_TYPE, I8, I32, SimdVectorType

#: Takes an `IrEmitter` and one `Operand` for each argument, and returns the result, if any.
type EmitFunction = Callable[..., ir.Value | None]

_SCALAR_NUMBA_TYPES = {None: types.none, int: types.intp, float: types.float32}


class Operand(NamedTuple):
    """An argument of an intrinsic at compile time."""

    numba_type: types.Type
    value: ir.Value


class IrEmitter(NamedTuple):
    """Appends LLVM instructions to the function that is being compiled."""

    context: BaseContext
    builder: ir.IRBuilder

    def cast_scalar(self, operand: Operand, target_type: types.Type = types.intp) -> ir.Value:
        """Convert the scalar `operand` to `target_type`."""
        return self.context.cast(self.builder, operand.value, operand.numba_type, target_type)

    def broadcast_to_vector(
        self, operand: Operand, vector_type: SimdVectorType = FLOAT_VECTOR_TYPE
    ) -> ir.Value:
        """Copy a scalar `operand` to all lanes of a `vector_type`. A vector is returned as is."""
        if isinstance(operand.numba_type, SimdVectorType):
            return operand.value
        scalar = self.cast_scalar(operand, vector_type.dtype)
        vector = self.builder.insert_element(vector_type.llvm_type(None), scalar, I32(0))
        return self.shuffle_vectors(vector, vector, [0] * vector_type.llvm_type.count)

    def shuffle_vectors(
        self, first: ir.Value, second: ir.Value, lane_indices: Iterable[int]
    ) -> ir.Value:
        """Select `lane_indices` from the concatenation of the vectors `first` and `second`."""
        indices = list(lane_indices)
        return self.builder.shuffle_vector(first, second, ir.VectorType(I32, len(indices))(indices))

    def select_extremum(self, comparison: str, first: ir.Value, second: ir.Value) -> ir.Value:
        """Select per lane the larger (`comparison` ">") or smaller ("<") of `first` and `second`.

        Where either is NaN, the result is `second`.
        """
        mask = self.builder.fcmp_ordered(comparison, first, second)
        return self.builder.select(mask, first, second)

    def make_tuple(
        self, vectors: Sequence[ir.Value], vector_type: SimdVectorType = FLOAT_VECTOR_TYPE
    ) -> ir.Value:
        """Pack `vectors` of `vector_type` into a Numba tuple."""
        tuple_type = types.UniTuple(vector_type, len(vectors))
        return self.context.make_tuple(self.builder, tuple_type, vectors)

    def compute_address(
        self, plane: Operand, y: Operand, x: Operand, pointee_type: ir.Type
    ) -> ir.Value:
        """Return the address of `plane[y, x]` as a pointer to `pointee_type`.

        Each row of `plane` must be contiguous. A negative `x` lies before the row's start.
        """
        builder = self.builder
        array_model = self.context.data_model_manager[plane.numba_type]
        data = array_model.get(builder, plane.value, "data")
        strides = array_model.get(builder, plane.value, "strides")
        row_offset = builder.mul(self.cast_scalar(y), builder.extract_value(strides, 0))
        row_address = builder.gep(builder.bitcast(data, I8.as_pointer()), [row_offset])
        address = builder.gep(builder.bitcast(row_address, data.type), [self.cast_scalar(x)])
        return builder.bitcast(address, pointee_type.as_pointer())

    def emit_load(self, plane: Operand, y: Operand, x: Operand, lane_count: int) -> ir.Value:
        """Load `lane_count` elements, unaligned and unconverted, starting at `plane[y, x]`."""
        vector_type = ir.VectorType(self.context.get_data_type(plane.numba_type.dtype), lane_count)
        return self.builder.load(self.compute_address(plane, y, x, vector_type), align=1)

    def emit_gather(
        self, plane: Operand, y: Operand, columns: Operand, element_type: ir.Type
    ) -> ir.Value:
        """Load an `element_type` from row `y` of `plane` at each of the float vector `columns`."""
        builder = self.builder
        lane_count = columns.value.type.count
        indices = builder.fptosi(columns.value, ir.VectorType(I32, lane_count))
        elements = ir.VectorType(element_type, lane_count)(None)
        for lane in range(lane_count):
            x = Operand(types.int32, builder.extract_element(indices, I32(lane)))
            element = builder.load(self.compute_address(plane, y, x, element_type), align=1)
            elements = builder.insert_element(elements, element, I32(lane))
        return elements

    def emit_store(self, plane: Operand, y: Operand, x: Operand, value: ir.Value) -> None:
        """Store `value`, unaligned and unconverted, starting at `plane[y, x]`."""
        self.builder.store(value, self.compute_address(plane, y, x, value.type), align=1)


def make_lowering_function(emit: EmitFunction) -> LoweringFunction:
    """Adapt `emit` to the calling convention of Numba's lowering pass."""

    def lower_call(
        context: BaseContext,
        builder: ir.IRBuilder,
        signature: Signature,
        arguments: Sequence[ir.Value],
    ) -> ir.Value:
        operands = map(Operand, signature.args, arguments, strict=True)
        result = emit(IrEmitter(context, builder), *operands)
        return context.get_dummy_value() if result is None else result

    return lower_call


def _get_numba_type(annotation: Any) -> types.Type:
    if get_origin(annotation) is tuple:
        return types.BaseTuple.from_types([_get_numba_type(item) for item in get_args(annotation)])
    if annotation in _SCALAR_NUMBA_TYPES:
        return _SCALAR_NUMBA_TYPES[annotation]
    return annotation.numba_type


def intrinsic[ResultT](
    result_type: TypeForm[ResultT],
) -> Callable[[EmitFunction], Callable[..., ResultT]]:
    """Return a decorator that turns an `EmitFunction` into an intrinsic.

    The decorated function runs at compile time. Its first parameter, set off by a `/`, receives the
    emitter, so compiled code calls `load_vector(emitter, /, plane, y, x)` with three arguments.

    Args:
        result_type: What such a call returns: None, `int`, `float` (as float32), a class with a
            `numba_type` such as `FloatVector`, or a tuple of these.
    """
    numba_type = _get_numba_type(result_type)

    def register_intrinsic(emit: EmitFunction) -> Callable[..., Any]:
        register_builtin(
            emit, lambda argument_types: numba_type(*argument_types), make_lowering_function(emit)
        )
        return emit

    return register_intrinsic
