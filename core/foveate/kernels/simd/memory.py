"""Intrinsics that move memory without interpreting it. Kernels omit `emitter`."""

from llvmlite import ir
from numba import types
from numba.core import cgutils

from foveate.kernels.simd.intrinsics import IrEmitter, Operand, intrinsic
from foveate.kernels.simd.types import I8, I32

# Arguments of `llvm.prefetch`.
_READ_ACCESS = I32(0)
_ALL_CACHE_LEVELS = I32(3)
_DATA_CACHE = I32(1)


@intrinsic(None)
def prefetch_element(emitter: IrEmitter, /, plane: Operand, y: Operand, x: Operand) -> None:
    """Start to load `plane[y, x]` into the cache. The indices may be out of bounds."""
    builder = emitter.builder
    function_type = ir.FunctionType(ir.VoidType(), [I8.as_pointer(), I32, I32, I32])
    prefetch = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
    address = emitter.compute_address(plane, y, x, I8)
    builder.call(prefetch, [address, _READ_ACCESS, _ALL_CACHE_LEVELS, _DATA_CACHE])


@intrinsic(None)
def copy_record(emitter: IrEmitter, /, source: Operand, target: Operand) -> None:
    """Copy the record `source` to `target`, an element of an array of the same structured dtype.

    Numba's assignment emits code for each byte, which is slow to compile.
    """
    byte_count = emitter.context.get_constant(types.intp, source.numba_type.size)
    cgutils.raw_memcpy(emitter.builder, target.value, source.value, byte_count.type(1), byte_count)
