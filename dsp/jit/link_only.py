"""A numba pipeline that stops at LLVM IR, for functions that are only linked into other kernels.

By default numba optimises every function and generates its machine code, and does both again in
each caller. Here only the outermost kernel pays for them.
"""

from types import SimpleNamespace
from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _LinkOnlyLibrary(JITCodeLibrary):
    @property
    def codegen(self) -> SimpleNamespace:
        """Stands in for the code generator, which has no symbol to bind an environment to."""
        return SimpleNamespace(set_env=lambda _name, _environment: None)

    def _optimize_functions(self, _module: Any) -> None:
        """Deferred to the calling kernel."""

    def _optimize_final_module(self) -> None:
        """Deferred to the calling kernel."""

    def _finalize_final_module(self) -> None:
        self._finalized = True


class LinkOnlyCompiler(Compiler):
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _LinkOnlyLibrary(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)
