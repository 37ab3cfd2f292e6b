"""Registers with Numba the operators that the classes in `types` declare."""

import operator
from collections.abc import Callable, Iterable

from llvmlite import ir
from numba import types
from numba.core.typing.templates import Signature

from foveate.kernels.jit.compiler import ArgumentTypes, register_builtin
from foveate.kernels.simd.intrinsics import IrEmitter, Operand, make_lowering_function
from foveate.kernels.simd.types import (
    FLOAT_LANE_COUNT,
    FLOAT_VECTOR_TYPE,
    I32,
    MASK_VECTOR_TYPE,
    SimdVectorType,
)

_BINARY_TYPE_PATTERNS = ((SimdVectorType, types.Any), (types.Number, SimdVectorType))
_FLOAT32_MAGNITUDE_BITS = 0x7FFFFFFF  # All but the sign.


def _find_vector_type(argument_types: Iterable[types.Type]) -> SimdVectorType | None:
    for argument_type in argument_types:
        if isinstance(argument_type, SimdVectorType):
            return argument_type
    return None


def _infer_elementwise_signature(argument_types: ArgumentTypes) -> Signature | None:
    vector_type = _find_vector_type(argument_types)
    return None if vector_type is None else vector_type(*argument_types)


def _infer_comparison_signature(argument_types: ArgumentTypes) -> Signature | None:
    return None if _find_vector_type(argument_types) is None else MASK_VECTOR_TYPE(*argument_types)


def _register_arithmetic(
    function: Callable[..., object], float_instruction: str | None, integer_instruction: str | None
) -> None:
    """Implement `function` by the `IRBuilder` method of that name for each element type."""

    def emit_arithmetic(emitter: IrEmitter, left: Operand, right: Operand) -> ir.Value:
        vector_type = _find_vector_type((left.numba_type, right.numba_type))
        instruction = float_instruction if vector_type == FLOAT_VECTOR_TYPE else integer_instruction
        if vector_type is None or instruction is None:
            raise TypeError(f"{function.__name__} is not defined for {vector_type}")
        return getattr(emitter.builder, instruction)(
            emitter.broadcast_to_vector(left, vector_type),
            emitter.broadcast_to_vector(right, vector_type),
        )

    lower_call = make_lowering_function(emit_arithmetic)
    register_builtin(function, _infer_elementwise_signature, lower_call, _BINARY_TYPE_PATTERNS)


def _register_comparison(function: Callable[..., object], comparison: str) -> None:
    def emit_comparison(emitter: IrEmitter, left: Operand, right: Operand) -> ir.Value:
        return emitter.builder.fcmp_ordered(
            comparison, emitter.broadcast_to_vector(left), emitter.broadcast_to_vector(right)
        )

    lower_call = make_lowering_function(emit_comparison)
    register_builtin(function, _infer_comparison_signature, lower_call, _BINARY_TYPE_PATTERNS)


def _emit_abs(emitter: IrEmitter, vector: Operand) -> ir.Value:
    builder = emitter.builder
    bits_type = ir.VectorType(I32, FLOAT_LANE_COUNT)
    bits = builder.bitcast(vector.value, bits_type)
    magnitude_bits = builder.and_(bits, bits_type([_FLOAT32_MAGNITUDE_BITS] * FLOAT_LANE_COUNT))
    return builder.bitcast(magnitude_bits, FLOAT_VECTOR_TYPE.llvm_type)


_register_arithmetic(operator.add, "fadd", "add")
_register_arithmetic(operator.iadd, "fadd", "add")
_register_arithmetic(operator.mul, "fmul", "mul")
_register_arithmetic(operator.sub, "fsub", None)
_register_arithmetic(operator.truediv, "fdiv", None)
_register_arithmetic(operator.and_, None, "and_")
_register_comparison(operator.lt, "<")
_register_comparison(operator.le, "<=")
_register_comparison(operator.gt, ">")
_register_comparison(operator.ge, ">=")
register_builtin(
    abs, _infer_elementwise_signature, make_lowering_function(_emit_abs), [(SimdVectorType,)]
)
