"""Takes a prepared run through its folds to the report, within the time allowed."""

import time
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from pathlib import Path

import numpy as np

from core.app.progress import Listener, Progress
from core.app.records import write_tensors
from moseg.commands.finishing import Finishing
from moseg.reporting.plots import curves_plot
from moseg.runs import Run
from moseg.settings import CONTINUED_TIME, DEFAULT_MINUTES
from moseg.training.cache import CACHE, Cache
from moseg.training.loop import Trainer
from moseg.training.processes import Processes

_REPORT_SECONDS = 3.5  # plots, the page, and the interpreter's exit
_LEAST_SHARE = 0.25  # of the time goes to training, however long everything else takes


class Folds:
    def __init__(self, run: Run, processes: Processes, started: float, progress: Listener) -> None:
        """`started` is when the command began, on the monotonic clock."""
        self.run, self.processes, self.progress = run, processes, progress
        self.cache = Cache(run.folder / CACHE)
        settings = run.settings
        self.finishing = Finishing(run, self.cache, processes.device, progress)
        usual = DEFAULT_MINUTES[run.plan.dims] * (CONTINUED_TIME if run.continued else 1)
        self.allowed = 60 * (settings.minutes or usual * settings.folds)
        self.deadline, self.reserve, self.measured = started + self.allowed, _REPORT_SECONDS, False

    def complete(self) -> None:
        run, folds = self.run, self.run.settings.folds
        for fold in (unfinished := range(len(run.histories), folds)):
            trainer = Trainer(run, fold, self.cache, run.validation[fold], self.processes)
            if self._checkpoint(fold).exists():
                trainer.restore(self._checkpoint(fold))
            if fold == unfinished[0]:  # a resumed run has only its remaining share
                self.deadline -= self.allowed * (fold + trainer.fraction) / folds
            trainer.train(self._clock(trainer), self._checkpoint(fold), partial(self._report, trainer))
            history = {"steps": trainer.steps, "seconds": trainer.seconds, "seconds_waiting_for_data": trainer.waited}
            run.histories += ({**history, "curve": [asdict(point) for point in trainer.curve]},)
            if self.processes.leads:
                write_tensors(run.weights_file(fold), trainer.network.state_dict())
                run.save()
        if self.processes.leads:
            self.finishing.complete()

    def _checkpoint(self, fold: int) -> Path:
        return self.cache.folder / f"fold-{fold + 1}.safetensors"

    def _clock(self, trainer: Trainer) -> Callable[[], float]:
        """The share of this fold's training that is over."""
        if steps := self.run.settings.steps:
            return lambda: trainer.steps / steps
        last = time.monotonic()

        def fraction() -> float:
            nonlocal last
            if not self.measured and trainer.fraction > 0.4:
                self._measure_reserve(trainer)
            # Time left is shared out anew at each step, so that the schedule ends on time whatever else happens.
            now, left = time.monotonic(), 1 - trainer.fraction
            folds_left = self.run.settings.folds - trainer.fold - 1 + left
            seconds_a_fold = max(
                (self.deadline - self.reserve - last) / max(folds_left, 1e-9),
                _LEAST_SHARE * self.allowed / self.run.settings.folds,
            )
            passed, last = now - last, now
            return trainer.fraction + passed / seconds_a_fold

        return fraction

    def _measure_reserve(self, trainer: Trainer) -> None:
        self.reserve += self.finishing.seconds_needed(trainer.network.eval()) + 0.01 * self.allowed
        trainer.network.train()
        self.measured = True

    def _report(self, trainer: Trainer, grew: bool) -> None:
        run, folds = self.run, self.run.settings.folds
        done = (trainer.fold + trainer.fraction) / folds
        left = self.deadline - time.monotonic()
        if run.settings.steps:
            left = trainer.seconds / trainer.steps * run.settings.steps * folds * (1 - done)
        message = (f"Fold {trainer.fold + 1} of {folds}, step" if folds > 1 else "Step") + f" {trainer.steps}"
        if trainer.curve:
            message += f", validation loss {np.min(trainer.curve[-1].validation, 0).mean():.3f}"
        plot = partial(curves_plot, [[asdict(point) for point in trainer.curve]], run.observers) if grew else None
        self.progress(Progress(message, done, max(left, 0), run.folder, plot))
