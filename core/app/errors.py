"""The error that users are meant to read."""

import logging
from collections.abc import Collection
from importlib.util import find_spec

LOGGER = logging.getLogger("mo")  # for what is said once in a process; the commands show it


class InputError(Exception):
    """Something that the user can put right. The message names the file, the cause and the remedy."""


def out_of_memory(error: Exception) -> InputError | None:
    """What to tell the user, if this is how Python, torch or a GPU's driver says that memory has run out."""
    if isinstance(error, RuntimeError) and "out of memory" in str(error):
        return InputError("The GPU ran out of memory. Close other programs that use it, or use --device cpu.")
    if isinstance(error, MemoryError) or (isinstance(error, RuntimeError) and "DefaultCPUAllocator" in str(error)):
        return InputError("The computer ran out of memory. Close other programs, or give smaller inputs.")
    return None


def require_range(name: str, value: float, low: float, high: float) -> None:
    """Whole-number bounds ask for a whole number."""
    kind, noun = (int, "whole number") if isinstance(low, int) else (int | float, "number")
    if not isinstance(value, kind) or not low <= value <= high:
        raise InputError(f"{name} is {value}. Give a {noun} from {low} to {high}.")


def require_choice(name: str, value: str, choices: Collection[str]) -> None:
    if value not in choices:
        raise InputError(f"{name} is {value!r}. Choose one of: {', '.join(choices)}.")


def require_extra(module: str, extra: str, job: str) -> None:
    if find_spec(module) is None:
        raise InputError(f'{job} needs {module}. In the project\'s folder, run: pip install ".[{extra}]"')
