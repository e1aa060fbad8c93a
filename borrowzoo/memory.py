"""Refuses a request that cannot fit in memory, before the work on it starts."""

from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

CONTAINER = Path("/sys/fs/cgroup")
_SPARE = 0.3e9  # for the libraries and threads that the work will start
_TRIFLING = 1e7


def require_memory(size: float, what: str, remedy: str) -> None:
    """Refuse `what` at once if its `size` in bytes cannot be held."""
    if size > _TRIFLING and not _can_hold(size + _SPARE):
        raise MemoryError(f"{what} would take {size / 1e9:.3g} GB, more than is free. {remedy}")


def _can_hold(size: float) -> bool:
    if size > min(psutil.virtual_memory().available, _free_in_container()):
        return False
    try:
        np.empty(int(size), np.uint8)  # touches no page, but meets a cap on the process
    except MemoryError:
        return False
    return True


def _free_in_container() -> float:
    """psutil sees the host's memory, and a notebook server is killed at its container's limit."""
    with suppress(OSError, ValueError):  # no container, or a limit of "max"
        limit = int((CONTAINER / "memory.max").read_text())
        used = dict(map(str.split, (CONTAINER / "memory.stat").read_text().splitlines()))
        return limit - int(used["anon"])
    return np.inf
