"""How the two apps are imported: lazily, and with this project's `core` even where a user has one of their own.

`core` is a common name in research code, and a `core.py` beside a script hides ours. In that case ours is loaded as
`mo_core`, and the project's own import statements are pointed there. The user's `import core` gives the user's.
"""

import builtins
import gc
import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import find_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

_ROOT = Path(__file__).parent
_OWN_CORE = _ROOT / "core" / "__init__.py"
_ALIAS = "mo_core"


def lazy_names(modules: dict[str, list[str]]) -> Callable[[str], Any]:
    """A package's `__getattr__`, from the names that each module supplies. So `--help` does not wait for torch."""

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
        return import_module(_redirected(module) if _IS_HIDDEN else module)
    finally:
        if collecting:
            gc.enable()


def _redirected(name: str) -> str:
    return _ALIAS + name.removeprefix("core") if name.partition(".")[0] == "core" else name


def _import(name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> ModuleType:
    return builtins.__import__(name if level else _redirected(name), globals, locals, fromlist, level)


class _RedirectingLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__builtins__"] = vars(builtins) | {"__import__": _import}
        super().exec_module(module)


class _ProjectFinder(MetaPathFinder):
    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name == _ALIAS:
            spec = spec_from_file_location(name, _OWN_CORE)
        elif name.startswith((f"{_ALIAS}.", "mostyle.", "moseg.")):
            spec = PathFinder.find_spec(name, path)
        else:
            return None
        if spec and spec.origin:
            spec.loader = _RedirectingLoader(name, spec.origin)
        return spec


def _core_is_hidden() -> bool:
    spec = getattr(sys.modules["core"], "__spec__", None) if "core" in sys.modules else find_spec("core")
    return not (spec and spec.origin and _OWN_CORE.resolve() == Path(spec.origin).resolve())


_IS_HIDDEN = _core_is_hidden()
if _IS_HIDDEN:
    sys.meta_path.insert(0, _ProjectFinder())
