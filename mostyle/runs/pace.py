"""Turns finished pieces of work into progress events with a time estimate."""

import time
from collections.abc import Callable
from pathlib import Path

from core.app.progress import Listener, Progress


class Pace:
    def __init__(self, listener: Listener, message: str, folder: Path | None = None) -> None:
        self.listener, self.message, self.folder = listener, message, folder
        self.total = self.done = 0.0
        self._first: tuple[float, float] | None = None  # the first piece also pays for warming up, so it is not timed

    def tick(self, work: float, detail: Callable | None = None) -> None:
        self.done, now, left = self.done + work, time.monotonic(), None
        if work and self._first is None:
            self._first = now, self.done
        if self._first and self.done > self._first[1]:
            left = max(self.total - self.done, 0) * (now - self._first[0]) / (self.done - self._first[1])
        self.listener(Progress(self.message, self.done / max(self.total, 1), left, self.folder, detail))
