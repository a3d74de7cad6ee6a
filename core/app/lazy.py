"""Public names that load on first use, so that `--help` does not wait for torch."""

import gc
from collections.abc import Callable
from importlib import import_module
from types import ModuleType
from typing import Any


def lazy_names(modules: dict[str, list[str]]) -> Callable[[str], Any]:
    """A module's `__getattr__`, from the names that each other module supplies."""

    def load(name: str) -> Any:
        for module, names in modules.items():
            if name in names:
                return getattr(_import_quickly(module), name)
        raise AttributeError(name)

    return load


def _import_quickly(module: str) -> ModuleType:
    """torch and MONAI make a million lasting objects, and the collector would go through them again and again."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        return import_module(module)
    finally:
        if collecting:
            gc.enable()
