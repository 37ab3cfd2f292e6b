"""The processor that kernels are compiled for, and the vector width that suits it.

It is this machine's processor, unless `NUMBA_CPU_NAME` and `NUMBA_CPU_FEATURES` select another.
"""

from numba.core.registry import cpu_target


def has_cpu_feature(name: str) -> bool:
    """Return whether the target has LLVM's feature `name`, such as "avx2"."""
    _triple, _cpu_name, features = cpu_target.target_context.codegen().magic_tuple()
    return f"+{name}" in features.split(",")


#: The float32 values in a vector, which is one register of AVX-512 or AVX2. On NEON it is two of 32
#: registers, so that as many vectors fit as on AVX2. Kernels may assume at least 8.
FLOAT_LANE_COUNT = 16 if has_cpu_feature("avx512f") else 8
