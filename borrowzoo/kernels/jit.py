"""numba compilation with a disk cache that never goes stale."""

import hashlib
import inspect
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache


@cache
def source_digest(folder: Path) -> str:
    """A hash of the kernels in `folder` and of the shared ones, which they may call."""
    files = sorted({*folder.glob("*.py"), *Path(__file__).parent.glob("*.py")})
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


class _FolderCache(FunctionCache):
    """numba stamps a function with its own file alone, and so misses a changed callee."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file._source_stamp = source_digest(Path(inspect.getfile(function)).parent)


def kernel(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """`numba.njit`, cached, without the GIL, and with NumPy's handling of division by zero."""
    if function is None:
        return partial(kernel, **options)
    compiled = numba.njit(**{"nogil": True, "error_model": "numpy", **options})(function)
    with suppress(RuntimeError):  # no folder is writable: compile in each process
        compiled._cache = _FolderCache(function)
    return compiled
