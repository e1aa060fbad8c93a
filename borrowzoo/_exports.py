"""Lifts each method's `__all__` into its package."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any


def export(namespace: dict[str, Any], modules: list[str]) -> None:
    for name in (f"{namespace['__name__']}.{module}" for module in modules):
        if find_spec(name):
            module = import_module(name)
            namespace.update(
                {item: getattr(module, item) for item in getattr(module, "__all__", [])}
            )
