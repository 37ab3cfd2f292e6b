"""Arithmetic on `FloatVector` that needs no intrinsic."""

from foveate.kernels.jit.decorators import inline_function
from foveate.kernels.simd.float32 import FloatVector


@inline_function
def blend_vectors(start: FloatVector, end: FloatVector, weight: FloatVector | float) -> FloatVector:
    """Interpolate linearly from `start`, at a `weight` of 0, to `end` at 1."""
    return start + (end - start) * weight
