"""Takes a prepared run through its folds to the report, within the time allowed."""

import time
from collections.abc import Callable
from dataclasses import asdict
from functools import partial

import numpy as np
from PIL.Image import Image

from core.app.progress import Listener, Progress
from core.app.records import write_tensors
from moseg.commands.finishing import Finishing
from moseg.reporting.plots import curves_plot
from moseg.runs import Run
from moseg.training.cache import CACHE, Cache
from moseg.training.loop import Trainer
from moseg.training.processes import Processes

_REPORT_SECONDS = 3.5  # plots, the page, and the interpreter's exit
_MEASURED_FROM = 0.4  # of a fold: its masks are then much like the last, and so take as long to score
_SLACK = 0.01  # of the time allowed
_LEAST_TRAINING = 0.25  # of the time goes to training, however long everything else takes


class Folds:
    def __init__(self, run: Run, processes: Processes, started: float, progress: Listener) -> None:
        """`started` is when the command began, on the monotonic clock."""
        self.run = run
        self.processes = processes
        self.progress = progress
        self.cache = Cache(run.folder / CACHE)
        settings = run.settings
        self.finishing = Finishing(run, self.cache, processes.device, progress)
        self.allowed = settings.folds * settings.seconds_a_fold(run.plan.dims, run.continued)
        self.deadline = started + self.allowed
        self.reserve = _REPORT_SECONDS
        self.measured = False

    def complete(self) -> None:
        run = self.run
        folds = self.run.settings.folds
        for fold in (unfinished := range(len(run.histories), folds)):
            trainer = Trainer(run, fold, self.cache, self.processes)
            if fold == unfinished[0]:  # a resumed run has only the rest of its time
                self.deadline -= self.allowed * (fold + trainer.history.fraction) / folds
            trainer.train(self._clock(trainer), partial(self._report, trainer))
            run.histories += ({name: value for name, value in asdict(trainer.history).items() if name != "fraction"},)
            if self.processes.leads:
                write_tensors(run.weights_file(fold), trainer.network.state_dict())
                run.save()
        if self.processes.leads:
            self.finishing.complete()

    def _clock(self, trainer: Trainer) -> Callable[[], float]:
        """The fraction of this fold's training that is over."""
        if steps := self.run.settings.steps:
            return lambda: trainer.history.steps / steps
        last = time.monotonic()

        def fraction() -> float:
            nonlocal last
            if not self.measured and trainer.history.fraction > _MEASURED_FROM:
                self._measure_reserve(trainer)
            # Time left is divided anew at each step, so that the schedule ends on time whatever else happens.
            now = time.monotonic()
            left = 1 - trainer.history.fraction
            folds_left = self.run.settings.folds - trainer.fold - 1 + left
            seconds_a_fold = max(
                (self.deadline - self.reserve - last) / max(folds_left, 1e-9),
                _LEAST_TRAINING * self.allowed / self.run.settings.folds,
            )
            passed = now - last
            last = now
            return trainer.history.fraction + passed / seconds_a_fold

        return fraction

    def _measure_reserve(self, trainer: Trainer) -> None:
        self.reserve += self.finishing.seconds_needed(trainer.network.eval()) + _SLACK * self.allowed
        trainer.network.train()
        self.measured = True

    def _report(self, trainer: Trainer, grew: bool) -> None:
        run = self.run
        folds = self.run.settings.folds
        done = (trainer.fold + trainer.history.fraction) / folds
        left = self.deadline - time.monotonic()
        if run.settings.steps:
            left = trainer.history.seconds / trainer.history.steps * run.settings.steps * folds * (1 - done)
        message = (f"Fold {trainer.fold + 1} of {folds}, step" if folds > 1 else "Step") + f" {trainer.history.steps}"
        if trainer.history.curve:
            message += f", validation loss {np.min(trainer.history.curve[-1].validation, 0).mean():.3f}"

        def plots() -> list[Image]:
            return [curves_plot([asdict(trainer.history)["curve"]], run.observers)]

        self.progress(Progress(message, done, max(left, 0), run.folder, plots if grew else None))
