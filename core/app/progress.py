"""Work reports its progress as events; the terminal and the pages each draw them."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Progress:
    message: str
    fraction: float = 0.0
    seconds_left: float | None = None
    folder: Path | None = None  # where the results go, once that is known
    detail: Any = None  # set when there is something new to draw: previews, or learning curves
    notice: bool = False  # the message is worth keeping on screen

    @property
    def time_left(self) -> str:
        if self.seconds_left is None:
            return ""
        minutes, seconds = divmod(round(self.seconds_left), 60)
        return f"{minutes} min {seconds:02} s left" if minutes else f"{seconds} s left"


# A listener stops the work by raising KeyboardInterrupt. As after Ctrl-C, the results so far are saved first.
Listener = Callable[[Progress], None]


def silent(event: Progress) -> None:
    """The listener that shows nothing."""


def counted(items: Sequence[T], listener: Listener, message: str) -> Iterator[T]:
    """The items, with an event before each."""
    start = time.monotonic()
    for done, item in enumerate(items):
        left = (time.monotonic() - start) * (len(items) / done - 1) if done else None
        listener(Progress(f"{message}: {done} of {len(items)}", done / len(items), left))
        yield item


@contextmanager
def terminal_bar() -> Iterator[Listener]:
    from tqdm import tqdm

    layout = "{percentage:3.0f}%|{bar:24}| {elapsed} {desc}"
    with tqdm(total=1.0, bar_format=layout, leave=False, mininterval=0.5, miniters=0, delay=0.5) as bar:

        def show(event: Progress) -> None:
            if event.notice:
                bar.write(event.message, file=bar.fp)
            else:
                bar.set_description_str(", ".join(filter(None, [event.message, event.time_left])), refresh=False)
                bar.update(min(event.fraction, 1) - bar.n)

        yield show
