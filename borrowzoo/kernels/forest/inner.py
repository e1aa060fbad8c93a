"""Decorators for kernels that other kernels call.

numba optimises a function's code again in every caller above it, and for the sweep's deep calls
that was half of the time to compile. An inner kernel is optimised once, with its outermost caller.
"""

from collections.abc import Callable
from functools import partial, update_wrapper
from types import SimpleNamespace
from typing import Any

import numba
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

from ..jit import kernel


class _ForLinking(JITCodeLibrary):
    """Code that is neither optimised nor loaded, and so has no address to give to numba."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    @property
    def codegen(self) -> Any:
        return SimpleNamespace(set_env=lambda *_: None) if self._finalized else self._codegen


class _LinkingCompiler(Compiler):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.state.library = _ForLinking(self.state.targetctx.codegen(), "inner kernel")


class _InnerKernel:
    """To Python it is a `kernel`; to numba, a twin that is only ever linked into its callers."""

    def __init__(self, function: Callable[..., Any], **options: Any) -> None:
        update_wrapper(self, function)
        self._whole = kernel(function, **options)
        options = self._whole.targetoptions | {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
        self._twin = numba.jit(function, pipeline_class=_LinkingCompiler, **options)
        self._numba_type_ = numba.typeof(self._twin)

    def __call__(self, *arguments: Any) -> Any:
        return self._whole(*arguments)


inner_kernel: Any = _InnerKernel
# Without numba's runtime a kernel cannot allocate, and counts no references to its arrays.
lean_kernel: Any = partial(_InnerKernel, _nrt=False)
inlined_kernel: Any = partial(lean_kernel, forceinline=True)  # saves copying tuples of arrays
vector_kernel: Any = partial(lean_kernel, fastmath={"reassoc", "contract", "nsz"})
