"""Work reports its progress as events; the terminal and the pages each draw them."""

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from threading import Event, Lock
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from PIL.Image import Image

Pictures = Callable[[], list["Image"]]  # they are drawn only if somebody asks


@dataclass(frozen=True)
class Progress:
    message: str
    fraction: float = 0.0
    seconds_left: float | None = None
    folder: Path | None = None  # where the results go, once that is known
    pictures: "Pictures | None" = None  # if there is something new to show: previews, or a plot of the curves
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


class Jobs:
    """One report on several jobs of about equal length, which may run side by side. `ending` stops them all."""

    def __init__(self, listener: Listener, count: int, noun: str) -> None:
        self.ending = Event()
        self._listener = listener
        self._noun = noun
        self._count = count
        self._fractions = dict.fromkeys(range(count), 0.0)
        self._lock = Lock()
        self._start = time.monotonic()

    def listener(self, job: int) -> Listener:
        def relay(event: Progress) -> None:
            if self.ending.is_set():
                raise KeyboardInterrupt
            with self._lock:
                if not event.notice:
                    self._fractions[job] = event.fraction
                    event = self._overall(event)
                self._listener(event)

        return relay

    def drop(self, job: int) -> None:
        """For one that was already done, or has failed: it says nothing of the time left."""
        with self._lock:
            del self._fractions[job]

    def _overall(self, event: Progress) -> Progress:
        count = self._count
        worked = sum(self._fractions.values())
        left = len(self._fractions) - worked
        seconds = (time.monotonic() - self._start) * left / worked if worked else None
        message = f"{self._noun} {min(int(count - left) + 1, count)} of {count}"
        return replace(event, message=message, fraction=1 - left / count, seconds_left=seconds)


def counted[T](items: Sequence[T], listener: Listener, message: str) -> Iterator[T]:
    """The items, with an event before each."""
    start = time.monotonic()
    for done, item in enumerate(items):
        left = (time.monotonic() - start) * (len(items) / done - 1) if done else None
        listener(Progress(f"{message}: {done} of {len(items)}", done / len(items), left))
        yield item


def each[T, R](
    work: Callable[[T], R], items: Sequence[T], listener: Listener, message: str, threads: int = 2
) -> Iterator[R]:
    """`map` with progress, on a few threads and never further ahead, since each may hold a whole scan."""
    if threads == 1:
        yield from map(work, counted(items, listener, message))
        return
    remaining = iter(items)
    with ThreadPoolExecutor(threads) as pool:
        running = [pool.submit(work, item) for item in islice(remaining, threads)]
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
