"""Work reports its progress as events; the terminal and the pages each draw them."""

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")


@dataclass(frozen=True)
class Progress:
    message: str
    fraction: float = 0.0
    seconds_left: float | None = None
    folder: Path | None = None  # where the results go, once that is known
    detail: Any = None  # a function that makes something new to show: previews, or a plot of the curves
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


def part_of(listener: Listener, done: int, count: int, message: str) -> Listener:
    """For one of `count` jobs of about equal length, after `done` of them. It reports on them all."""
    start = time.monotonic()

    def relay(event: Progress) -> None:
        if not event.notice:
            left = event.seconds_left
            if left is not None:
                left += (count - done - 1) * (time.monotonic() - start + left)
            event = replace(event, message=message, fraction=(done + event.fraction) / count, seconds_left=left)
        listener(event)

    return relay


def counted(items: Sequence[T], listener: Listener, message: str) -> Iterator[T]:
    """The items, with an event before each."""
    start = time.monotonic()
    for done, item in enumerate(items):
        left = (time.monotonic() - start) * (len(items) / done - 1) if done else None
        listener(Progress(f"{message}: {done} of {len(items)}", done / len(items), left))
        yield item


def each(work: Callable[[T], R], items: Sequence[T], listener: Listener, message: str) -> Iterator[R]:
    """`map` with progress, on two threads and never further ahead, since each may hold a whole scan."""
    remaining = iter(items)
    with ThreadPoolExecutor(2) as pool:
        running = [pool.submit(work, item) for item in islice(remaining, 2)]
        for _ in counted(items, listener, message):
            result = running.pop(0).result()
            running += [pool.submit(work, item) for item in islice(remaining, 1)]
            yield result


@contextmanager
def terminal_bar() -> Iterator[Listener]:
    from tqdm import tqdm

    layout = "{percentage:3.0f}%|{bar:24}| {elapsed} {desc}"
    every = 0.5 if sys.stderr.isatty() else 10  # seconds; a log file keeps each redraw
    with tqdm(total=1.0, bar_format=layout, leave=False, mininterval=every, miniters=0, delay=0.5) as bar:

        def show(event: Progress) -> None:
            if event.notice:
                bar.write(event.message, file=bar.fp)
            else:
                bar.set_description_str(", ".join(filter(None, [event.message, event.time_left])), refresh=False)
                bar.update(min(event.fraction, 1) - bar.n)

        yield show
        bar.clear()  # a notice draws the bar, and closing it may leave that line
