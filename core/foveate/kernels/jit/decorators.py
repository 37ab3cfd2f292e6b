"""The decorators that compile a function, all with one set of options.

Kernels are serial and release the GIL; parallelism comes from the threads that call them. Numba's
`parallel=True` aborts the process when two threads call one kernel concurrently.

Compiled functions take numbers, tuples and arrays. They allocate no memory and raise no exceptions.
"""

from collections.abc import Callable
from functools import cache, partial, update_wrapper
from typing import cast

import numba
from numba.core.dispatcher import Dispatcher

from foveate.kernels.jit.cache import KernelCache
from foveate.kernels.jit.compiler import (
    JIT_OPTIONS,
    ArgumentTypes,
    KernelCompiler,
    register_device_function,
)
from foveate.kernels.jit.signatures import infer_signature


def kernel[FunctionT: Callable[..., object]](function: FunctionT) -> FunctionT:
    """Make `function` an entry point for Python, compiled on its first call and cached on disk."""
    return cast(FunctionT, _create_dispatcher(function))


def monomorphic_kernel[FunctionT: Callable[..., object]](function: FunctionT) -> FunctionT:
    """Make `function` a kernel with one signature, for calls in every frame.

    The first call fixes the signature; see `infer_signature`. Later calls skip Numba's dispatch on
    the argument types, which takes as long as a small kernel. So each array must keep its dtype,
    dimension count and layout. The tests verify that at every call. Do not use it for arrays that
    a custom cue supplies.
    """

    def compile_and_call(*arguments: object) -> object:
        entry_point = _compile_entry_point(function, infer_signature(function, arguments))
        # This replaces the partial's function. A closure would add a Python frame to each call.
        caller.__setstate__((entry_point, (), None, vars(caller)))  # type: ignore[attr-defined]
        return entry_point(*arguments)

    caller = update_wrapper(partial(compile_and_call), function)
    return cast(FunctionT, caller)


def _compile_entry_point(
    function: Callable[..., object], signature: ArgumentTypes
) -> Callable[..., object]:
    """Return the compiled `function`, which converts its arguments to `signature` unchecked."""
    entry_point: Callable[..., object] = _create_dispatcher(function).compile(signature)
    return entry_point


@cache  # A dispatcher owns its compiled code, so it must outlive its entry points.
def _create_dispatcher(function: Callable[..., object]) -> Dispatcher:
    dispatcher = numba.njit(nogil=True, pipeline_class=KernelCompiler, **JIT_OPTIONS)(function)
    dispatcher._cache = KernelCache(function)
    return dispatcher


def device_function[FunctionT: Callable[..., object]](function: FunctionT) -> FunctionT:
    """Make `function` callable from compiled code only, with positional arguments."""
    register_device_function(function, force_inline=False)
    return function


def inline_function[FunctionT: Callable[..., object]](function: FunctionT) -> FunctionT:
    """Make `function` a device function that is always inlined, for use in inner loops."""
    register_device_function(function, force_inline=True)
    return function
