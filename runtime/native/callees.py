"""A kernel as other kernels call it: translated, but left for its caller to finish.

numba would optimise each function, wrap it for Python and make machine code of it, and then do all
that again in every caller up the chain. Leaving that to the top saves a third of the time.
"""

import functools
from typing import Any

from numba import types
from numba.core import codegen, compiler, registry


class _Unfinished(codegen.JITCodeLibrary):  # type: ignore[misc]
    has_hot_loops = False

    def _optimize_final_module(self) -> None:
        # Loops that pass arrays to helpers vectorise only in a second pass, as the first drops
        # their counting of references at its end.
        if self.has_hot_loops:
            super()._optimize_final_module()

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _Translator(compiler.Compiler):  # type: ignore[misc]
    def __init__(self, *arguments: Any):
        super().__init__(*arguments)
        flags = self.state.flags
        flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
        self.state.library = _Unfinished(self.state.targetctx.codegen(), "callee")

    def compile_extra(self, function: Any) -> Any:
        is_large = not self.state.flags.forceinline
        self.state.library.has_hot_loops = is_large or function.__name__ == "work"
        return super().compile_extra(function)


class _Callee(registry.CPUDispatcher):  # type: ignore[misc]
    def add_overload(self, result: Any) -> None:
        result = result._replace(entry_point=object())  # only a key: Python cannot call it
        self.targetctx.insert_user_function(result.entry_point, result.fndesc, [result.library])
        self.overloads[tuple(result.signature.args)] = result


class Kernel(registry.CPUDispatcher):  # type: ignore[misc]
    """Python calls this, and compiled code its callee."""

    @functools.cached_property
    def _callee(self) -> _Callee:
        return _Callee(self.py_func, {}, self.targetoptions, _Translator)

    @property
    def _numba_type_(self) -> Any:
        return types.Dispatcher(self._callee)

    def add_overload(self, result: Any) -> None:
        if result.metadata is not None:  # newly compiled, so no one has yet set those of callees
            for environment in result._find_referenced_environments():
                result.codegen.set_env(environment.env_name, environment)
        super().add_overload(result)
