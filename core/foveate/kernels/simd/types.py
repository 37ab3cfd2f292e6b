"""The SIMD vector types: as Numba sees them, and as classes for annotations.

The classes are never instantiated. Vectors exist only in compiled code, where they come from the
functions of `float32` and `uint16`, and where `operators` implements the declared operators. A
scalar operand is broadcast to every lane.
"""

from typing import ClassVar, Protocol

from llvmlite import ir
from numba import types
from numba.core.datamodel.manager import DataModelManager
from numba.extending import models, register_model

from foveate.kernels.jit.target import FLOAT_LANE_COUNT as FLOAT_LANE_COUNT

UINT16_LANE_COUNT = 2 * FLOAT_LANE_COUNT

# LLVM's integer types.
I8 = ir.IntType(8)
I16 = ir.IntType(16)
I32 = ir.IntType(32)
I64 = ir.IntType(64)


class SimdVectorType(types.Type):  # type: ignore[misc]
    """The Numba type of `lane_count` values of `dtype`, which is `llvm_element_type` in LLVM."""

    def __init__(self, dtype: types.Type, llvm_element_type: ir.Type, lane_count: int) -> None:
        self.dtype = dtype
        self.llvm_type = ir.VectorType(llvm_element_type, lane_count)
        super().__init__(f"{dtype}x{lane_count}")


def _create_data_model(
    manager: DataModelManager, vector_type: SimdVectorType
) -> models.PrimitiveModel:
    return models.PrimitiveModel(manager, vector_type, vector_type.llvm_type)


register_model(SimdVectorType)(_create_data_model)

FLOAT_VECTOR_TYPE = SimdVectorType(types.float32, ir.FloatType(), FLOAT_LANE_COUNT)
MASK_VECTOR_TYPE = SimdVectorType(types.boolean, ir.IntType(1), FLOAT_LANE_COUNT)
UINT16_VECTOR_TYPE = SimdVectorType(types.uint16, I16, UINT16_LANE_COUNT)


class MaskVector(Protocol):
    """One boolean for each lane of a `FloatVector`: the result of a comparison."""

    numba_type: ClassVar[types.Type] = MASK_VECTOR_TYPE

    def __and__(self, other: MaskVector) -> MaskVector: ...


class FloatVector(Protocol):
    """`FLOAT_LANE_COUNT` float32 values, usually consecutive cells of one row."""

    numba_type: ClassVar[types.Type] = FLOAT_VECTOR_TYPE

    def __add__(self, other: FloatVector | float) -> FloatVector: ...
    def __radd__(self, other: float) -> FloatVector: ...
    def __sub__(self, other: FloatVector | float) -> FloatVector: ...
    def __rsub__(self, other: float) -> FloatVector: ...
    def __mul__(self, other: FloatVector | float) -> FloatVector: ...
    def __rmul__(self, other: float) -> FloatVector: ...
    def __truediv__(self, other: FloatVector | float) -> FloatVector: ...
    def __rtruediv__(self, other: float) -> FloatVector: ...
    def __abs__(self) -> FloatVector: ...
    def __lt__(self, other: FloatVector | float) -> MaskVector: ...
    def __le__(self, other: FloatVector | float) -> MaskVector: ...
    def __gt__(self, other: FloatVector | float) -> MaskVector: ...
    def __ge__(self, other: FloatVector | float) -> MaskVector: ...


class UInt16Vector(Protocol):
    """`UINT16_LANE_COUNT` uint16 values. Arithmetic wraps around."""

    numba_type: ClassVar[types.Type] = UINT16_VECTOR_TYPE

    def __add__(self, other: UInt16Vector | int) -> UInt16Vector: ...
    def __mul__(self, other: UInt16Vector | int) -> UInt16Vector: ...
