"""Runs an optimisation to its end: with progress, checkpoints and a clean stop."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from PIL import Image

from core.app.memory import release_freed_memory
from core.app.progress import Listener, Pictures, Progress
from mostyle.engine.optimiser import Optimiser
from mostyle.engine.state import State
from mostyle.runs.checkpoint import save_state

_FIRST_SAVE = 0.4  # seconds after the start; a set's first sheet comes with it
_SAVE_EVERY = 5.0  # seconds
_SAVING_PART = 0.03  # the most of the time that saving may take


class Pace:
    """Turns finished pieces of work into progress events with a time estimate."""

    def __init__(self, listener: Listener, message: str, folder: Path | None = None) -> None:
        self.listener = listener
        self.message = message
        self.folder = folder
        self.total = 0.0
        self.done = 0.0
        self._first: tuple[float, float] | None = None  # the first piece also pays for warming up, so it is not timed

    def tick(self, work: float, pictures: Pictures | None = None) -> None:
        self.done += work
        now = time.monotonic()
        if work and self._first is None:
            self._first = now, self.done
        left = None
        if self._first and self.done > self._first[1]:
            left = max(self.total - self.done, 0) * (now - self._first[0]) / (self.done - self._first[1])
        self.listener(Progress(self.message, self.done / max(self.total, 1), left, self.folder, pictures))


class Driver:
    """`state` is always the latest whole one, and is on disk by the time a KeyboardInterrupt leaves `run`."""

    def __init__(self, optimiser: Optimiser, state: State, checkpoint: Path, pace: Pace) -> None:
        self.optimiser = optimiser
        self.state = state
        self.checkpoint = checkpoint
        self.pace = pace

    def run(self, previews: Callable[[State], list[Image.Image]], before_saving: Callable[[State], None]) -> State:
        self.pace.total += self.state.work_left
        due = time.monotonic() + _FIRST_SAVE
        try:
            for state in self.optimiser.run(self.state):
                self.state = state
                if state.is_between_stages:
                    release_freed_memory()
                self.pace.tick(0, partial(previews, state))
                if (start := time.monotonic()) > due:
                    before_saving(state)
                    self.save()
                    due = start + max(_SAVE_EVERY, (time.monotonic() - start) / _SAVING_PART)
        except KeyboardInterrupt:
            self.save()
            raise
        return self.state

    def save(self) -> None:
        save_state(self.checkpoint, self.state)
