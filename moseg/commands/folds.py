"""Takes a prepared run through its folds to the report, within the time allowed."""

import shutil
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from itertools import islice, zip_longest
from math import prod
from pathlib import Path

import numpy as np
import torch

from core.app.progress import Listener, Progress
from core.app.records import write_tensors
from moseg.inference.appearance import PROBED, PROBES, REFERENCES, appearance, references
from moseg.inference.prediction import Prediction
from moseg.inference.windows import infer
from moseg.io.volume import Volume
from moseg.networks.network import Network
from moseg.reporting.plots import curves_plot
from moseg.reporting.report import write_report
from moseg.reporting.scores import SAMPLES, Scores
from moseg.runs import Run
from moseg.settings import DEFAULT_MINUTES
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
        self.allowed = 60 * (settings.minutes or DEFAULT_MINUTES[run.plan.dims] * settings.folds)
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
            self._score()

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
        """Score a few cases now, to learn how long scoring all of them will take at the end."""
        held_out, shapes = [k for fold in self.run.validation for k in fold], self.cache.shapes()
        scores, voxels, start = Scores(self.run.observers, most_samples=0), 0, time.monotonic()
        for index in held_out:
            case = self.cache.load(index)
            scores.add(case, self._masks(trainer.network.eval(), case.scan), 0)
            voxels += prod(shapes[index])
            if time.monotonic() - start > 0.5:
                break
        scoring = (time.monotonic() - start) * sum(prod(shapes[k]) for k in held_out) / voxels
        start = time.monotonic()
        appearance(self.run.plan, trainer.network, self._image(0, shapes[0]))
        remembering = (time.monotonic() - start) * (len(self._references()) + PROBED * (PROBES + 1))
        trainer.network.train()
        self.reserve += 1.3 * scoring + remembering + 0.01 * self.allowed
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

    def _masks(self, network: Network, scan: Volume) -> list[np.ndarray]:
        plan = self.run.plan
        return Prediction(plan, scan, infer(plan, [network], plan.prepare(scan))).masks()

    def _image(self, index: int, shape: tuple[int, ...]) -> torch.Tensor:
        return torch.from_numpy(np.array(self.cache.voxels(index, shape)[: self.run.plan.channels])).float()

    def _remember_appearance(self) -> None:
        """So that `Model` can refuse a scan that is unlike all the training scans."""
        run, shapes = self.run, self.cache.shapes()
        images = ((run.groups[index], self._image(index, shapes[index])) for index in self._references())
        write_tensors(run.appearance_file, references(run.plan, run.network(0, self.processes.device), images))

    def _references(self) -> list[int]:
        """Cases of as many different patients as there are."""
        by_patient = defaultdict(list)
        for index in np.random.default_rng(0).permutation(len(self.run.groups)).tolist():
            by_patient[self.run.groups[index]].append(index)
        in_turn = (index for turn in zip_longest(*by_patient.values()) for index in turn if index is not None)
        return list(islice(in_turn, REFERENCES))

    def _score(self) -> None:
        run = self.run
        scores = Scores(run.observers, run.notes, SAMPLES if run.may_be_shown else 0)
        if run.domain:
            self._remember_appearance()
        for fold, held_out in enumerate(run.validation):
            network = run.network(fold, self.processes.device)
            for index in held_out:
                self.progress(Progress(f"Scoring: {len(scores.cases)} of {sum(map(len, run.validation))}", 1.0))
                case = self.cache.load(index)
                scores.add(case, self._masks(network, case.scan), run.groups[index])
        write_report(run.folder, run, scores, "Cross-validation" if run.settings.folds > 1 else "Validation")
        run.finished = True
        run.save()
        shutil.rmtree(self.cache.folder)
        self.progress(Progress(scores.summary(), 1.0, notice=True))
