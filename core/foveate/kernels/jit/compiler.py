"""Numba's compiler pipeline, reduced to the passes that kernels need.

With stock `njit` and `register_jitable` the results are the same, but the first run takes two to
three times as long and a frame about 1.04 times as long. The price is Numba's private API, hence
the upper bound on its version; if a release breaks this module, use the stock decorators.

Numba optimizes and assembles each function alone, and again inside each of its callers. Here a
device function is only translated to LLVM IR, and is optimized once, as a part of the kernel. Loops
are not unrolled: rows are short, and the instruction cache is cold at the start of each frame.
"""

import copy
import gc
from collections.abc import Callable, Mapping, Sequence
from functools import cache

import numpy as np
from llvmlite import binding as llvm
from llvmlite import ir as llvm_ir
from numba.core import (
    codegen,
    compiler,
    compiler_machinery,
    ir,
    typed_passes,
    types,
    untyped_passes,
)
from numba.core.base import BaseContext
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, Signature, infer_global
from numba.extending import lower_builtin

type ArgumentTypes = tuple[types.Type, ...]
#: Returns the signature of a call with these argument types, or None if they are not supported.
type TypingFunction = Callable[[ArgumentTypes], Signature | None]
#: Emits the LLVM instructions of a call, and returns its result.
type LoweringFunction = Callable[
    [BaseContext, llvm_ir.IRBuilder, Signature, Sequence[llvm_ir.Value]], llvm_ir.Value
]

JIT_OPTIONS = {
    # No `nnan` or `ninf`: kernels must be able to detect a NaN in the user's array.
    # No `arcp`: the reciprocal of a tiny sum overflows where the quotient does not.
    "fastmath": {"contract", "nsz"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    # Kernels allocate nothing, so array views need no reference counts.
    "_nrt": False,
}


def register_builtin(
    function: Callable[..., object],
    infer_signature: TypingFunction,
    lower_call: LoweringFunction,
    type_patterns: Sequence[ArgumentTypes] = ((types.VarArg(types.Any),),),
) -> None:
    """Make a Python callable available in compiled code.

    Args:
        function: The object that compiled code calls. Only its identity matters.
        infer_signature: Types a call.
        lower_call: Emits a call.
        type_patterns: The argument types to which `lower_call` applies; by default, all.
    """

    class TypingTemplate(AbstractTemplate):  # type: ignore[misc]
        key = function

        def generic(self, argument_types: ArgumentTypes, _keywords: object) -> Signature | None:
            return infer_signature(tuple(map(types.unliteral, argument_types)))

    infer_global(function, types.Function(TypingTemplate))
    for pattern in type_patterns:
        lower_builtin(function, *pattern)(lower_call)


def register_device_function(function: Callable[..., object], *, force_inline: bool) -> None:
    """Make `function` callable from compiled code; with `force_inline`, LLVM always inlines it.

    It is translated once for each combination of argument types, when a caller is compiled.
    """

    @cache
    def translate_overload(argument_types: ArgumentTypes) -> compiler.CompileResult:
        options = JIT_OPTIONS | {
            "nopython": True,
            "no_cpython_wrapper": True,
            "forceinline": force_inline,
        }
        flags = cpu_target.options.parse_as_flags(compiler.Flags(), options)
        flags.no_compile = True
        pipeline = KernelCompiler(
            cpu_target.typing_context,
            cpu_target.target_context,
            library=None,
            args=argument_types,
            return_type=None,
            flags=flags,
            locals={},
        )
        return pipeline.compile_extra(function)

    def infer_signature(argument_types: ArgumentTypes) -> Signature:
        return translate_overload(argument_types).signature

    def lower_call(
        context: BaseContext,
        builder: llvm_ir.IRBuilder,
        signature: Signature,
        arguments: Sequence[llvm_ir.Value],
    ) -> llvm_ir.Value:
        callee = translate_overload(signature.args)
        context.add_linking_libs([callee.library])
        _status, result = context.call_internal_no_propagate(
            builder, callee.fndesc, signature, arguments
        )
        return result

    register_builtin(function, infer_signature, lower_call)


def _define_scalar_extremum(comparison: str) -> Callable[..., object]:
    """Define `min` (`comparison` "<") or `max` (">") of scalars as compare and select instructions.

    Numba's versions compile a whole function for each new combination of argument types.
    """

    def infer_signature(argument_types: ArgumentTypes) -> Signature:
        common_type = cpu_target.typing_context.unify_types(*argument_types)
        return Signature(common_type, (common_type,) * len(argument_types), None)

    def lower_call(
        _context: BaseContext,
        builder: llvm_ir.IRBuilder,
        signature: Signature,
        arguments: Sequence[llvm_ir.Value],
    ) -> llvm_ir.Value:
        is_float = signature.return_type in types.real_domain
        compare = builder.fcmp_ordered if is_float else builder.icmp_signed
        extremum = arguments[0]
        for argument in arguments[1:]:
            extremum = builder.select(compare(comparison, argument, extremum), argument, extremum)
        return extremum

    register_builtin(lower_call, infer_signature, lower_call)
    return lower_call


# Equivalents of Python's builtins that compile faster.
_BUILTIN_REPLACEMENTS = {
    "min": _define_scalar_extremum("<"),
    "max": _define_scalar_extremum(">"),
    "int": np.int64,
}


@compiler_machinery.register_pass(mutates_CFG=False, analysis_only=False)
class _ReplaceBuiltinsPass(compiler_machinery.FunctionPass):  # type: ignore[misc]
    """Applies `_BUILTIN_REPLACEMENTS` to one function, so other users of Numba are unaffected."""

    _name = "foveate_replace_builtins"

    def __init__(self) -> None:  # Abstract in the base class.
        super().__init__()

    def run_pass(self, state: compiler.StateDict) -> bool:
        """Rewrite the global references in the IR of `state`, and report it as modified."""
        for block in state.func_ir.blocks.values():
            for assignment in block.find_insts(ir.Assign):
                reference = assignment.value
                if isinstance(reference, ir.Global):
                    reference.value = _BUILTIN_REPLACEMENTS.get(reference.name, reference.value)
        return True


class _DeviceFunctionLibrary(codegen.JITCodeLibrary):  # type: ignore[misc]
    """Holds unoptimized LLVM IR for linking into kernels, and generates no machine code."""

    def _optimize_functions(self, module: llvm.ModuleRef) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _KernelLibrary(codegen.JITCodeLibrary):  # type: ignore[misc]
    """Optimizes a kernel together with its device functions, in one run of LLVM's O2 pipeline."""

    def _optimize_functions(self, module: llvm.ModuleRef) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage == llvm.Linkage.linkonce_odr:
                function.linkage = "internal"
        options = llvm.create_pipeline_tuning_options(speed_level=2)
        options.loop_unrolling = False
        options.loop_interleaving = False
        pass_builder = llvm.create_pass_builder(self._codegen._tm, options)
        pass_builder.getModulePassManager().run(self._final_module, pass_builder)


@cache
def _resolve_positional_call(callee: types.Type, argument_types: ArgumentTypes) -> Signature | None:
    return cpu_target.typing_context.resolve_function_type(callee, argument_types, {})


def _resolve_call(
    callee: types.Type | str,
    argument_types: Sequence[types.Type],
    keyword_types: Mapping[str, types.Type],
) -> Signature | None:
    """Type a call, with memoization: for each `+`, Numba tries all overloads, even for strings."""
    if keyword_types or isinstance(callee, str):
        return cpu_target.typing_context.resolve_function_type(
            callee, argument_types, keyword_types
        )
    return _resolve_positional_call(callee, tuple(argument_types))


_MEMOIZED_TYPING_CONTEXT = copy.copy(cpu_target.typing_context)
_MEMOIZED_TYPING_CONTEXT.resolve_function_type = _resolve_call

# There is no SSA pass, so a variable has one type throughout its function. After `x = CONSTANT`
# with an integer global, that type is the literal value, and `x` cannot be assigned another.
_COMPILER_PASSES = (
    untyped_passes.TranslateByteCode,
    untyped_passes.FixupArgs,
    untyped_passes.IRProcessing,
    _ReplaceBuiltinsPass,
    untyped_passes.DeadBranchPrune,
    untyped_passes.GenericRewrites,
    typed_passes.NopythonTypeInference,
    typed_passes.NativeLowering,
    typed_passes.NoPythonBackend,
)


class KernelCompiler(compiler.CompilerBase):  # type: ignore[misc]
    """The pipeline of kernels and of device functions, which have the `no_compile` flag."""

    def compile_extra(self, function: Callable[..., object]) -> compiler.CompileResult:
        """Compile `function` with garbage collection paused, which saves a fifth of the time."""
        self.state.typingctx = _MEMOIZED_TYPING_CONTEXT
        was_gc_enabled = gc.isenabled()
        gc.disable()
        try:
            return super().compile_extra(function)
        finally:
            if was_gc_enabled:
                gc.enable()

    def define_pipelines(self) -> list[compiler_machinery.PassManager]:
        """Create the function's code library, and return the only pipeline."""
        state = self.state
        library_class = _DeviceFunctionLibrary if state.flags.no_compile else _KernelLibrary
        state.library = library_class(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        pipeline = compiler_machinery.PassManager("foveate")
        for compiler_pass in _COMPILER_PASSES:
            pipeline.add_pass(compiler_pass)
        pipeline.finalize()
        return [pipeline]
