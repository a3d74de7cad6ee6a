"""One request from a browser tab: what the visitor has chosen, and what is to be said to them."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from math import isfinite
from pathlib import Path
from typing import Any, Self

from core.app.errors import InputError
from core.app.web.jobs import Job


@dataclass
class State:
    """All that a tab remembers. The browser keeps it, so it outlives a reload and the server.

    A field is text, a flag or a list of texts. A control with the field's name edits it.
    """

    message: str = ""
    is_problem: bool = False

    @classmethod
    def sent(cls, content: dict[str, Any]) -> Self:
        """Whatever is not of its field's type gets the default."""
        state = cls()
        for name in (one.name for one in fields(cls)):
            value = content.get(name)
            is_sound = not isinstance(value, list) or all(isinstance(item, str) for item in value)
            if type(value) is type(getattr(state, name)) and is_sound:
                setattr(state, name, value)
        return state


@dataclass
class Work[S: State]:
    job: Job
    kind: str
    then: Callable[["Visit[S]", Job], None]  # for the first request after its end


@dataclass
class Visit[S: State]:
    key: str  # the visitor's secret
    state: S
    works: dict[str, Work[S]]  # the visitor's, by lane; a lane holds one at a time
    argument: str = ""  # of the control that was used
    uploads: list[str] = field(default_factory=list)  # that came with it
    scroll_to: str = ""  # the ID of what must come into view
    download: tuple[Path, str] | None = None  # a file, and the name to save it under

    def say(self, message: object, is_problem: bool = False) -> None:
        self.state.message = str(message)
        self.state.is_problem = is_problem

    def running(self, kind: str) -> Job | None:
        return next((work.job for work in self.works.values() if work.kind == kind), None)


def typed_number(text: str) -> float | None:
    """None for what is not, or not yet, a number."""
    try:
        value = float(text.replace(",", "."))
    except ValueError:
        return None
    return value if isfinite(value) else None


def number(text: str, label: str, low: float, high: float) -> Any:
    """What was typed in a field. Whole-number bounds ask for a whole number."""
    value = typed_number(text)
    whole = isinstance(low, int)
    if value is None or not low <= value <= high or (whole and not value.is_integer()):
        raise InputError(f"“{label}” needs a {'whole number' if whole else 'number'} from {low:g} to {high:.10g}.")
    return int(value) if whole else value


def clipped(text: str, low: float, high: float, default: float) -> float:
    """A slider's value, which may be left over from another picture."""
    value = typed_number(text)
    return default if value is None else min(max(value, low), high)
