"""Small pieces of the apps' messages."""

from collections.abc import Sequence

_MOST_NAMED = 12  # about two lines of a message


def count_of(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count} {noun}s"


def some_of(names: Sequence[str]) -> str:
    """All of a short list, and the start of a long one."""
    shown = ", ".join(names[:_MOST_NAMED])
    return shown if len(names) <= _MOST_NAMED else f"{shown} and {len(names) - _MOST_NAMED} more"
