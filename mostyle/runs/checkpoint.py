"""An optimisation's state on disk, so that it can go on after Ctrl-C or a kill."""

import time
from collections.abc import Callable
from pathlib import Path

import torch

from core.app.records import read_tensors, reading, write_tensors
from mostyle.engine.optimise import State

_SAVE_EVERY, _SAVING_SHARE = 5.0, 0.03  # seconds; and at most this share of the time


class Checkpoint:
    def __init__(self, path: Path) -> None:
        self.path, self.due = path, time.monotonic() + 1

    def load(self, device: torch.device) -> State:
        with reading(self.path):
            return State.from_tensors(read_tensors(self.path), device)

    def save(self, state: State) -> None:
        write_tensors(self.path, state.tensors())

    def save_if_due(self, state: State, first: Callable[[State], None] = lambda state: None) -> None:
        """`first` writes whatever else should be as fresh as the checkpoint."""
        if (start := time.monotonic()) > self.due:
            first(state)
            self.save(state)
            self.due = start + max(_SAVE_EVERY, (time.monotonic() - start) / _SAVING_SHARE)
