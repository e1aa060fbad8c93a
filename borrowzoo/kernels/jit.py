"""numba compilation with a disk cache that never goes stale, and never changes a result."""

import hashlib
import inspect
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


@cache
def source_digest(folder: Path) -> str:
    """A hash of the kernels in `folder` and in those above it, which they may call."""
    root = Path(__file__).parent
    folders = {root, folder, *(above for above in folder.parents if above.is_relative_to(root))}
    files = sorted(file for each in folders for file in each.glob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


class _FolderCache(FunctionCache):
    """numba stamps a function with its own file alone, and so misses a changed callee."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file._source_stamp = source_digest(Path(inspect.getfile(function)).parent)


class _SelfContained(JITCodeLibrary):
    """Calls its own copy of each kernel that it links in.

    Otherwise the process that compiles a kernel calls the first copy it made, and one that loads
    it from the cache calls another. They round differently, and so one seed gives two chains.
    """

    def _optimize_final_module(self) -> None:
        super()._optimize_final_module()
        for function in self._final_module.functions:
            if function.linkage.name == "linkonce_odr" and "borrowzoo" in function.name:
                function.linkage = "internal"


class _Compiler(Compiler):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.state.library = _SelfContained(self.state.targetctx.codegen(), "kernel")
        self.state.library.enable_object_caching()


def kernel(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """`numba.njit`, cached, without the GIL, and with NumPy's handling of division by zero."""
    if function is None:
        return partial(kernel, **options)
    # Left unset, fastmath would be inherited from whichever caller came first.
    defaults = {"nogil": True, "error_model": "numpy", "fastmath": False}
    compiled = numba.njit(pipeline_class=_Compiler, **defaults | options)(function)
    with suppress(RuntimeError):  # no folder is writable: compile in each process
        compiled._cache = _FolderCache(function)
    return compiled
