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

import numba
from numba import types

# As paths from `numba.core`, so that one that is missing gets a clear message.
_NEEDED = (
    "bytecode.FunctionIdentity._unique_ids",
    "caching.NullCache",
    "codegen.JITCodeLibrary._finalize_final_module",
    "codegen.JITCodeLibrary._optimize_final_module",
    "compiler.CompileResult._find_referenced_environments",
    "compiler.CompileResult._rebuild",
    "compiler.CompileResult._reduce",
    "compiler.Compiler.compile_extra",
    "compiler.DefaultPassBuilder.define_nopython_pipeline",
    "compiler_machinery.register_pass",
    "lowering.Lower.lower_binop",
    "typed_passes.NativeLowering.lowering_class",
    "registry.CPUDispatcher._numba_type_",
    "registry.CPUDispatcher.add_overload",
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

NullCache = caching.NullCache

# numba numbers its symbols from 1 in each process. Two cached functions of one name could then
# share a symbol, and the first one loaded would answer for both.
bytecode.FunctionIdentity._unique_ids = itertools.count(secrets.randbits(60))


class _Lower(lowering.Lower):  # type: ignore[misc]
    """Generates the product of two complex numbers by the textbook formula, as NumPy does.

    From Python 3.14 on, numba's own adds branches that recover infinities, and no loop with such a
    product vectorises. Only kernels are changed, not the program's other numba functions.
    """

    def lower_binop(self, result_type: Any, expression: Any, operation: Any) -> Any:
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


class _Compiler(compiler.Compiler):  # type: ignore[misc]
    """numba's own pipeline, with `_Lower`."""

    def define_pipelines(self) -> list[Any]:
        pipeline = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        pipeline.passes = [
            (_Lowering if step is typed_passes.NativeLowering else step, description)
            for step, description in pipeline.passes
        ]
        pipeline.finalize()
        return [pipeline]


class _UnfinishedLibrary(codegen.JITCodeLibrary):  # type: ignore[misc]
    """The LLVM code of a kernel that another one calls. It is not made into machine code.

    numba would optimise each function, wrap it for Python and make machine code of it, and then do
    all that again in every caller up the chain. Leaving it to the top saves a third of the time.
    """

    has_hot_loops = False

    def _optimize_final_module(self) -> None:
        # Loops that pass arrays to helpers vectorise only in a second pass, as the first drops
        # their counting of references at its end.
        if self.has_hot_loops:
            super()._optimize_final_module()

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _CalleeCompiler(_Compiler):
    """Compiles a function into an `_UnfinishedLibrary`."""

    def __init__(self, *arguments: Any):
        super().__init__(*arguments)
        flags = self.state.flags
        flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
        self.state.library = _UnfinishedLibrary(self.state.targetctx.codegen(), "callee")

    def compile_extra(self, function: Any) -> Any:
        is_large = not self.state.flags.forceinline
        self.state.library.has_hot_loops = is_large or function.__name__ == "work"
        return super().compile_extra(function)


class _Callee(registry.CPUDispatcher):  # type: ignore[misc]
    """A kernel as other kernels see it. Python cannot call it."""

    def add_overload(self, result: Any) -> None:
        result = result._replace(entry_point=object())  # only a key
        self.targetctx.insert_user_function(result.entry_point, result.fndesc, [result.library])
        self.overloads[tuple(result.signature.args)] = result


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
