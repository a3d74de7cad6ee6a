"""Public names that load on first use, so that `--help` does not wait for torch."""

from collections.abc import Callable
from importlib import import_module
from typing import Any


def lazy_names(modules: dict[str, list[str]]) -> Callable[[str], Any]:
    """A module's `__getattr__`, from the names that each other module supplies."""

    def load(name: str) -> Any:
        for module, names in modules.items():
            if name in names:
                return getattr(import_module(module), name)
        raise AttributeError(name)

    return load
