"""From a Python function to machine code, with each piece optimised only once.

Left to itself, Numba optimises every function that it meets and makes machine code for it, and
then does both again within each caller. Kernels nest six deep and are only ever run as part of an
entry, so most of that work would be thrown away. Here Numba translates each kernel to LLVM's
language and stops. An entry links the translations that it reaches, and is optimised as a whole.
"""

import functools
import inspect
import uuid
from collections.abc import Callable
from typing import Any, NamedTuple

import llvmlite.binding as llvm
from numba import types
from numba.core import codegen, compiler, typed_passes, untyped_passes
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.extending import lower_builtin, type_callable

compiler_lock: Any = global_compiler_lock
"""LLVM serves one thread at a time, whether for us or for another user of Numba."""

_ANY_ARGUMENTS = types.VarArg(types.Any)


class MachineCode(NamedTuple):
    object_file: bytes
    symbol: str
    portable: bool
    """It holds no address that only this process has."""


class _Translation(codegen.JITCodeLibrary):  # type: ignore[misc]
    """One of Numba's libraries, which links what it calls but is neither optimised nor run."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True


class _Pipeline(compiler.Compiler):  # type: ignore[misc]
    """Without two slow passes that serve closures and NumPy's arrays, which kernels do not have."""

    def define_pipelines(self) -> list[Any]:
        (pipeline,) = super().define_pipelines()
        unneeded = untyped_passes.InlineClosureLikes, typed_passes.NopythonRewrites
        pipeline.passes = [each for each in pipeline.passes if each[0] not in unneeded]
        pipeline.finalize()
        return [pipeline]


def _translate(function: Callable[..., Any], arguments: tuple[Any, ...], returns: Any) -> Any:
    """An entry says what it `returns`, and gets a wrapper that C can call."""
    flags, context = compiler.Flags(), cpu_target.target_context
    flags.no_compile = flags.no_cpython_wrapper = True
    flags.no_cfunc_wrapper, flags.nrt, flags.error_model = returns is None, False, "numpy"
    library = _Translation(context.codegen(), function.__qualname__)
    return compiler.compile_extra(
        context.typing_context, context, function, arguments, returns, flags, {}, library, _Pipeline
    )


def make_callable(function: Callable[..., Any], attribute: str) -> None:
    """Let compiled code call `function`, to which LLVM is to apply an `attribute`."""

    @functools.cache
    def translated(*arguments: Any) -> Any:
        result = _translate(function, arguments, None)
        result.library.get_function(result.fndesc.mangled_name).add_function_attribute(attribute)
        return result

    @functools.wraps(function)
    def typer(*arguments: Any, **named: Any) -> Any:
        return translated(*inspect.signature(function).bind(*arguments, **named).args).signature

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        result = translated(*signature.args)
        context.add_linking_libs([result.library])
        return context.call_internal(builder, result.fndesc, signature, arguments)

    type_callable(function)(lambda context: typer)
    lower_builtin(function, _ANY_ARGUMENTS)(emit)


def compile_entry(function: Callable[..., None], arguments: tuple[Any, ...]) -> MachineCode:
    result = _translate(function, arguments, types.void)
    library, symbol = result.library, f"{function.__name__}_{uuid.uuid4().hex}"
    library.finalize()
    module = library._final_module
    module.get_function(result.fndesc.llvm_cfunc_wrapper_name).name = symbol
    for own in module.functions:
        if not own.is_declaration and own.name != symbol:
            own.linkage = "internal"
    passes, builder = library.codegen._module_pass_manager()
    passes.run(module, builder)
    object_file = _machine_and_engine()[0].emit_object(module)
    return MachineCode(object_file, symbol, not library.has_dynamic_globals)


def address_of(code: MachineCode) -> int:
    """Load it into this process, for good."""
    _, engine = _machine_and_engine()
    engine.add_object_file(llvm.ObjectFileRef.from_data(code.object_file))
    engine.finalize_object()
    return int(engine.get_function_address(code.symbol))


@functools.cache
def _machine_and_engine() -> tuple[Any, Any]:
    """What writes machine code, and what loads it.

    Numba's loader may put code far from its constants, so on x86 each use of one takes a second
    instruction. llvmlite's own memory manager keeps them together. That is tested on Linux only.
    """
    system, model, features = processor()
    if not (system.startswith("x86_64") and "linux" in system):
        numbas = cpu_target.target_context.codegen()
        return numbas._tm, numbas._engine._ee
    machine = llvm.Target.from_triple(system).create_target_machine(
        model, features, opt=3, reloc="pic", codemodel="small", jit=True
    )
    return machine, llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine, use_lmm=True)


def processor() -> tuple[str, str, str]:
    """The system, the processor and the features that code is compiled for."""
    return cpu_target.target_context.codegen().magic_tuple()  # type: ignore[no-any-return]
