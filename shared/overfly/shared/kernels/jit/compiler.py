"""numba's compiler, without the work that a kernel does not need.

Left to itself, numba makes a finished program of every function that a kernel calls, `min` and `np.zeros`
included: wrapped for Python, optimised and turned into machine code, once for each constant argument.
It then does most of that again in the caller. Here only the kernel that Python calls is finished.
"""

import gc
import operator
from collections.abc import Callable
from functools import cache
from types import ModuleType
from typing import Any

import numpy as np
from llvmlite import binding
from numba import types
from numba.core import cgutils, codegen, compiler, ir, ir_utils
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.dispatcher import Dispatcher
from numba.core.typing.npydecl import parse_dtype, parse_shape
from numba.core.untyped_passes import ReconstructSSA
from numba.extending import intrinsic


class KernelCompiler(compiler.CompilerBase):
    """The `pipeline_class` of every kernel."""

    def compile_extra(self, function: Any) -> Any:
        collecting = gc.isenabled()
        gc.disable()  # looking for garbage would take a seventh of the time
        try:
            return super().compile_extra(function)
        finally:
            if collecting:
                gc.enable()

    def define_pipelines(self) -> list[Any]:
        state = self.state
        if state.library is None:
            state.library = _Program(state.targetctx.codegen(), state.func_id.func_qualname)
            state.library.enable_object_caching()
        passes = compiler.DefaultPassBuilder.define_nopython_pipeline(state)
        passes.add_pass_after(_DirectCalls, ReconstructSSA)
        passes.finalize()
        return [passes]


class _Program(codegen.JITCodeLibrary):
    """A kernel with all that it calls, optimised once as a whole."""

    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            if function.name.startswith("_ZN7cpython"):  # it only unpacks Python's arguments
                function.attributes.update(("noinline", "optnone"))
            elif not function.is_declaration:  # else vectors that it sets aside straddle lines of cache
                function.attributes.alignstack = 64
                function.attributes.add("nounwind")  # llvmlite leaves out the alignment if it stands alone
        super().add_ir_module(module)

    def _optimize_functions(self, module: Any) -> None:
        """Only enough for numba to see which counts of references cancel out."""
        module.data_layout = self._codegen._data_layout
        passes = binding.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_instruction_combine_pass()
        passes.add_simplify_cfg_pass()
        passes.add_refprune_pass()
        passes.run(module, self._codegen._pass_builder())

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.name.startswith("_Z") and function.linkage == binding.Linkage.linkonce_odr:
                function.linkage = "internal"  # so that constant arguments are folded in
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)


class _Subroutine(_Program):
    """A kernel as another calls it. It becomes machine code only inside its callers."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


@register_pass(mutates_CFG=False, analysis_only=False)
class _DirectCalls(FunctionPass):
    """Turns calls of kernels, and of a few common functions, into intrinsics."""

    _name = "overfly_direct_calls"

    def __init__(self) -> None:
        FunctionPass.__init__(self)

    def run_pass(self, state: Any) -> bool:
        code = state.func_ir
        assignments = [each for block in code.blocks.values() for each in block.find_insts(ir.Assign)]
        by_name = {each.target.name: each for each in assignments}

        def constant(variable: Any) -> Any:
            value = by_name[variable.name].value
            if isinstance(value, ir.Expr) and value.op == "getattr":
                owner = constant(value.value)
                return getattr(owner, value.attr, None) if isinstance(owner, ModuleType) else None
            return value.value if isinstance(value, ir.Global | ir.FreeVar) else None

        def replace(variable: Any, direct: Any) -> None:
            by_name[variable.name].value = ir.Global(direct.__name__, direct, variable.loc)

        for each in assignments:
            if isinstance(kernel := constant(each.target), Dispatcher):
                replace(each.target, _subroutine(kernel))
        for call in (each.value for each in assignments):
            is_call = isinstance(call, ir.Expr) and call.op == "call" and not call.vararg
            if is_call and (direct := _direct(constant(call.func), len(call.args))):
                replace(call.func, direct)
        code._definitions = ir_utils.build_definitions(code.blocks)
        state.typingctx.refresh()  # so that it knows the new intrinsics
        return True


def _direct(function: Any, arguments: int) -> Any:
    if function is np.empty or function is np.zeros:
        return _allocation(zeroed=function is np.zeros)
    if function is int and arguments == 1:
        return _whole
    if (function is min or function is max) and arguments > 1:
        return _extreme(operator.lt if function is min else operator.gt)
    return None


@cache
def _subroutine(kernel: Any) -> Any:
    """It takes every argument, by position. Constants become plain numbers, so one form serves them all."""

    def generate(typing: Any, *kinds: Any) -> Any:
        flags = kernel.targetdescr.options.parse_as_flags(compiler.Flags(), kernel.targetoptions)
        flags.no_compile = flags.no_cpython_wrapper = True
        library = _Subroutine(kernel.targetctx.codegen(), kernel.__name__)
        made = compiler.compile_extra(
            typing, kernel.targetctx, kernel.py_func, kinds, None, flags, {}, library, KernelCompiler
        )

        def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
            context.add_linking_libs([library])
            values = cgutils.unpack_tuple(builder, args[0])
            return context.call_internal(builder, made.fndesc, made.signature, values)

        return made.signature.return_type(types.StarArgTuple.from_types(kinds)), build

    generate.__name__ = kernel.__name__
    return intrinsic(generate)


@cache
def _allocation(zeroed: bool) -> Any:
    from numba.np import arrayobj

    def allocate(_: Any, shape: Any, dtype: Any = None) -> Any:
        item = types.float64 if dtype is None else parse_dtype(dtype)

        def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            sides = arrayobj._parse_shape(context, builder, shape, args[0])
            array = arrayobj._empty_nd_impl(context, builder, signature.return_type, sides)
            if zeroed:
                cgutils.memset(builder, array.data, builder.mul(array.itemsize, array.nitems), 0)
            return array._getvalue()

        return types.Array(item, parse_shape(shape), "C")(shape, dtype or types.none), build

    return intrinsic(allocate)


@intrinsic
def _whole(_: Any, number: Any) -> Any:
    kind = number if isinstance(number, types.Integer) else types.intp
    return kind(number), lambda context, builder, _, args: context.cast(builder, args[0], number, kind)


@cache
def _extreme(beats: Callable[[Any, Any], Any]) -> Any:
    from numba.cpython.builtins import do_minmax

    def extreme(typing: Any, *kinds: Any) -> Any:
        def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
            return do_minmax(context, builder, kinds, cgutils.unpack_tuple(builder, args[0]), beats)

        return typing.unify_types(*kinds)(types.StarArgTuple.from_types(kinds)), build

    return intrinsic(extreme)
