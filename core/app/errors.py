"""The error that users are meant to read."""

from collections.abc import Collection


class InputError(Exception):
    """Something that the user can put right. The message names the file, the cause and the remedy."""


def require_range(name: str, value: float, low: float, high: float) -> None:
    """Whole-number bounds ask for a whole number."""
    whole = isinstance(low, int)
    if not isinstance(value, int if whole else int | float) or not low <= value <= high:
        raise InputError(f"{name} is {value}. Give a {'whole ' * whole}number from {low} to {high}.")


def require_choice(name: str, value: str, choices: Collection[str]) -> None:
    if value not in choices:
        raise InputError(f"{name} is {value!r}. Choose one of: {', '.join(choices)}.")
