"""Every use of a name that numba does not publish, and a check that they all exist.

The other modules here use only `numba`, `numba.extending`, llvmlite and this one. So when a new
release of numba changes its insides, this is the file to mend.
"""

import contextlib
import functools
import gc
import itertools
import operator
import pickle
import secrets
from collections.abc import Callable, Iterator
from typing import Any

import llvmlite.binding as llvm
import numba
from numba import types

# As paths from `numba.core`, so that one that is missing gets a clear message.
_NEEDED = (
    "bytecode.FunctionIdentity._unique_ids",
    "caching.NullCache",
    "codegen.JITCodeLibrary._get_module_for_linking",
    "codegen.JITCodeLibrary._optimize_final_module",
    "codegen.JITCodeLibrary._optimize_functions",
    "codegen.JITCPUCodegen._module_pass_manager",
    "codegen.JITCPUCodegen._pass_builder",
    "compiler.CompileResult._find_referenced_environments",
    "compiler.CompileResult._rebuild",
    "compiler.CompileResult._reduce",
    "compiler.DefaultPassBuilder.define_nopython_pipeline",
    "compiler_machinery.register_pass",
    "lowering.Lower.delvar",
    "lowering.Lower.extract_function_arguments",
    "lowering.Lower.lower_binop",
    "lowering.Lower.pre_lower",
    "typed_passes.NativeLowering.lowering_class",
    "registry.CPUDispatcher._numba_type_",
    "registry.CPUDispatcher.add_overload",
    "registry.CPUDispatcher.get_call_template",
)

try:
    from numba.core import (
        bytecode,
        caching,
        codegen,
        compiler,
        compiler_machinery,
        event,
        lowering,
        registry,
        serialize,
        typed_passes,
    )
    from numba.core import cgutils as cgutils
    from numba.core.runtime import rtsys
    from numba.core.typing.templates import AbstractTemplate as AbstractTemplate
    from numba.core.typing.templates import AttributeTemplate as AttributeTemplate
    from numba.core.typing.templates import builtin_registry
    from numba.core.typing.templates import infer_global as infer_global

    operator.attrgetter(*_NEEDED)(numba.core)
except (ImportError, AttributeError) as error:
    raise ImportError(
        f"corrflow cannot work with numba {numba.__version__}, whose insides have changed "
        f"({error}). Install corrflow again with pip, which picks a numba that it supports."
    ) from error

NullCache, trigger_event = caching.NullCache, event.trigger_event

# numba numbers its symbols from 1 in each process. Two cached functions of one name could then
# share a symbol, and the first one loaded would answer for both.
bytecode.FunctionIdentity._unique_ids = itertools.count(secrets.randbits(60))


def without_owner(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    """Generate a value with null as each array's owner, so that no references are counted."""
    if isinstance(kind, types.BaseTuple):
        members = zip(kind, cgutils.unpack_tuple(builder, value, len(kind)), strict=True)
        return context.make_tuple(
            builder, kind, [without_owner(context, builder, *member) for member in members]
        )
    if not isinstance(kind, types.Array):
        return value
    array = context.make_array(kind)(context, builder, value)
    array.meminfo = array.meminfo.type(None)
    return array_value(array)


class _Lower(lowering.Lower):  # type: ignore[misc]
    """Generates a kernel's LLVM code. The program's other numba functions are not affected."""

    def pre_lower(self) -> None:
        """Keep an `inline=False` kernel apart: LLVM is slow on very long functions."""
        super().pre_lower()
        if not self.fndesc.inline:
            self.function.attributes.add("noinline")

    def _is_counted(self, kind: Any) -> bool:
        return bool(self.context.data_model_manager[kind].contains_nrt_meminfo())

    def _may_store_arrays(self, kind: Any) -> bool:
        if isinstance(kind, types.BaseTuple):
            return any(map(self._may_store_arrays, kind))
        return self._is_counted(kind) and not isinstance(kind, types.Array)

    def extract_function_arguments(self) -> Any:
        """Count no references to arrays that the caller keeps alive for as long as they are used.

        That is so unless one can leave in the result, or in a container such as a list. Counting
        is slow in inner loops, and keeps them from being vectorised.
        """
        given, kinds = super().extract_function_arguments(), self.fndesc.argtypes
        if not (self._is_counted(self.fndesc.restype) or any(map(self._may_store_arrays, kinds))):
            pairs = zip(kinds, given, strict=True)
            self.fnargs = [without_owner(self.context, self.builder, *pair) for pair in pairs]
        return self.fnargs

    def delvar(self, name: str) -> None:
        """numba clears every variable after its last use, which is needless for plain numbers."""
        if self._is_counted(self.typeof(name)):
            super().delvar(name)

    def lower_binop(self, result_type: Any, expression: Any, operation: Any) -> Any:
        """Multiply two complex numbers by the textbook formula, as NumPy does.

        From Python 3.14 on, numba adds branches that recover infinities, and no loop with such a
        product vectorises.
        """
        signature = self.fndesc.calltypes[expression]
        kind, context, builder = signature.return_type, self.context, self.builder
        if operation is not operator.mul or not isinstance(kind, types.Complex):
            return super().lower_binop(result_type, expression, operation)
        parts = []
        for name in expression.lhs.name, expression.rhs.name:
            value = context.cast(builder, self.loadvar(name), self.typeof(name), kind)
            parts += [builder.extract_value(value, index) for index in (0, 1)]
        a, b, c, d = parts
        real = builder.fsub(builder.fmul(a, c), builder.fmul(b, d))
        imag = builder.fadd(builder.fmul(a, d), builder.fmul(b, c))
        product = cgutils.make_anonymous_struct(builder, [real, imag])
        return context.cast(builder, product, kind, result_type)


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(typed_passes.NativeLowering):  # type: ignore[misc]
    """numba's pass that generates LLVM code, with `_Lower`."""

    _name = "corrflow_lowering"
    lowering_class = _Lower


class _Library(codegen.JITCodeLibrary):  # type: ignore[misc]
    """The LLVM code of a kernel, which is optimised once, together with all that it calls.

    numba would optimise each function three times, make machine code of it, and then do all that
    again in every caller up the chain.
    """

    _linking_libraries: list[Any]

    def finalize(self) -> None:
        called = _all_called(self)
        _link([library for library in called if isinstance(library, _Library)], self._final_module)
        self._linking_libraries = [other for other in called if not isinstance(other, _Library)]
        super().finalize()

    def _optimize_functions(self, module: Any) -> None:
        """Only shrink the code, as inlining may copy it many times."""
        module.data_layout = self._codegen._data_layout
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_instruction_combine_pass()
        passes.add_simplify_cfg_pass()
        passes.run(module, self._codegen._pass_builder())

    def _optimize_final_module(self) -> None:
        module = self._final_module
        for function in module.functions:
            if function.linkage == llvm.Linkage.linkonce_odr:  # one that the kernel calls
                function.linkage = llvm.Linkage.internal
        # The counting of references must be gone before loops are vectorised.
        passes = llvm.create_new_module_pass_manager()
        passes.add_always_inliner_pass()
        passes.add_global_dead_code_eliminate_pass()
        passes.add_sroa_pass()
        passes.add_ipsccp_pass()
        passes.add_instruction_combine_pass()
        passes.add_simplify_cfg_pass()
        passes.add_refprune_pass()
        passes.run(module, self._codegen._pass_builder())
        passes, builder = self._codegen._module_pass_manager()
        passes.run(module, builder)


class _CalleeLibrary(_Library):
    """The LLVM code of a kernel that another one calls. Only the caller's becomes machine code."""

    def finalize(self) -> None:
        self._finalized = True

    def _get_module_for_linking(self) -> Any:
        """Return its code with all that it calls, for a numba function that is not a kernel."""
        module = super()._get_module_for_linking().clone()
        _link(_all_called(self), module)
        return module


def _all_called(library: _Library) -> list[Any]:
    """The libraries of all that a kernel calls, directly or not, each after those that call it."""
    callers_last: dict[Any, None] = {}

    def visit(caller: Any) -> None:
        if caller not in callers_last:
            for callee in caller._linking_libraries if isinstance(caller, _Library) else ():
                visit(callee)
            callers_last[caller] = None

    visit(library)
    return list(reversed(callers_last))[1:]


def _link(libraries: list[Any], module: Any) -> None:
    """Add each library's own code to a module. LLVM takes only what is called by then."""
    for library in libraries:
        module.link_in(codegen.JITCodeLibrary._get_module_for_linking(library), preserve=True)


class _Compiler(compiler.Compiler):  # type: ignore[misc]
    """numba's own pipeline, with `_Lower` and a `_Library`."""

    def __init__(self, *arguments: Any):
        super().__init__(*arguments)
        self.state.library = _Library(self.state.targetctx.codegen(), "kernel")
        self.state.library.enable_object_caching()

    def define_pipelines(self) -> list[Any]:
        pipeline = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        pipeline.passes = [
            (_Lowering if step is typed_passes.NativeLowering else step, description)
            for step, description in pipeline.passes
        ]
        pipeline.finalize()
        return [pipeline]


class _CalleeCompiler(_Compiler):
    """Compiles a function into a `_CalleeLibrary`."""

    def __init__(self, *arguments: Any):
        super().__init__(*arguments)
        flags = self.state.flags
        flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
        self.state.library = _CalleeLibrary(self.state.targetctx.codegen(), "callee")


class _Callee(registry.CPUDispatcher):  # type: ignore[misc]
    """A kernel as other kernels see it. Python cannot call it."""

    def get_call_template(self, arguments: Any, keywords: Any) -> Any:
        """Compile once for all numbers of a type, where numba would for each constant."""
        try:
            return super().get_call_template([*map(_plain_number, arguments)], keywords)
        except numba.NumbaError:  # it may need the constant, as to index a tuple of mixed types
            return super().get_call_template(arguments, keywords)

    def add_overload(self, result: Any) -> None:
        result = result._replace(entry_point=object())  # only a key
        self.targetctx.insert_user_function(result.entry_point, result.fndesc, [result.library])
        self.overloads[tuple(result.signature.args)] = result


def _plain_number(kind: Any) -> Any:
    return types.unliteral(kind) if isinstance(kind, types.Integer | types.Boolean) else kind


class Kernel(registry.CPUDispatcher):  # type: ignore[misc]
    """A function that is compiled when first called, or taken from `cache`."""

    def __init__(self, function: Any, options: dict[str, Any], cache: Any):
        super().__init__(function, {}, options, _Compiler)
        self._cache = cache

    @functools.cached_property
    def _callee(self) -> _Callee:
        return _Callee(self.py_func, {}, self.targetoptions, _CalleeCompiler)

    @property
    def _numba_type_(self) -> Any:
        return types.Dispatcher(self._callee)

    def add_overload(self, result: Any) -> None:
        if result.metadata is not None:  # newly compiled, so no one has yet set those of callees
            for environment in result._find_referenced_environments():
                result.codegen.set_env(environment.env_name, environment)
        super().add_overload(result)

    def compile(self, signature: Any) -> Any:
        """Compile without collecting garbage, which would take a sixth of the time."""
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            with self._cache.claim(signature, self.targetctx.codegen()):
                return super().compile(signature)
        finally:
            if was_collecting:
                gc.enable()

    def native_address(self, signature: Any) -> int:
        """Compile for a signature, and return the address of the machine code."""
        self.compile(signature)
        result = self.overloads[signature.args]
        return int(result.library.get_pointer_to_function(result.fndesc.llvm_func_name))


def dump_compiled(result: Any) -> bytes:
    """A compiled function as bytes, for the disk cache."""
    return bytes(serialize.dumps(result._reduce()))


def load_compiled(payload: bytes, context: Any) -> Any:
    """The compiled function that `dump_compiled` wrote."""
    # Loading numba's registries takes 0.3 s; compiled code needs them only to hash text.
    if b"_numba_hashsecret" in payload:
        context.refresh()
    rtsys.initialize(context)
    return compiler.CompileResult._rebuild(context, *pickle.loads(payload))


def overloads_of(function: Any) -> list[Any]:
    """The functions that implement `function` for kernels, through `@overload`."""
    kinds = [kind for value, kind in builtin_registry.globals if value is function]
    templates = [template for kind in kinds for template in getattr(kind, "templates", ())]
    return [getattr(template, "_overload_func", None) for template in templates]


def array_value(array: Any) -> Any:
    """The LLVM value of an array whose fields have been filled in."""
    return array._getvalue()


def array_words(array: Any) -> tuple[int, ...]:
    """A NumPy array as numba lays one out in memory, with no owner."""
    return 0, 0, array.size, array.itemsize, array.ctypes.data, *array.shape, *array.strides


@contextlib.contextmanager
def listening(kind: str, start: Callable[[], None], end: Callable[[], None]) -> Iterator[None]:
    """Call two functions at the start and the end of each of numba's events of a kind."""

    class Listener(event.Listener):  # type: ignore[misc]
        def on_start(self, _: Any) -> None:
            start()

        def on_end(self, _: Any) -> None:
            end()

    with event.install_listener(kind, Listener()):
        yield
