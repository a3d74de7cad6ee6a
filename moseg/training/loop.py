"""Trains one fold's network."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

import numpy as np
import torch
import torch.nn.functional as F
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from core.app.device import mixed_precision
from core.app.errors import InputError
from core.app.interrupts import uninterrupted
from core.app.records import read_tensors, reading
from moseg.networks.network import member_preferences
from moseg.networks.weights import load_weights
from moseg.runs import Run
from moseg.training.batches import Draw, drawn_ahead
from moseg.training.cache import Cache
from moseg.training.checkpoints import Checkpoint, History, Point
from moseg.training.losses import observer_losses
from moseg.training.objective import DIVERGED, Objective
from moseg.training.optimiser import new_optimizer, set_rate
from moseg.training.patches import Patches
from moseg.training.processes import Processes

_CURVE_POINTS = 20
_LEAST_STEPS_APART = 25  # a point costs about three steps, which must not fill a short run
_VALIDATION_BATCHES = 4
_SAVE_EVERY = 15.0  # seconds


class Trainer:
    """It goes on from the fold's checkpoint, if there is one."""

    def __init__(self, run: Run, fold: int, cache: Cache, processes: Processes) -> None:
        self.run = run
        self.fold = fold
        self.processes = processes
        self.device = processes.device
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(run.settings.seed + fold)
            self.network = run.new_network().placed(self.device)
        if run.continued:
            with reading(cache.starting_weights):
                load_weights(self.network, read_tensors(cache.starting_weights))
        self.distributed = processes.distributed(self.network)
        self.objective = Objective(run.settings, self.network.preferences.clone()).to(self.device)
        self.optimizer = new_optimizer(self.network)
        self.checkpoint = Checkpoint(cache.checkpoint(fold), self.network, self.objective, self.optimizer)
        self.history = self.checkpoint.restore() if self.checkpoint.path.exists() else History()

        held_out = run.validation[fold]
        self.patches = Patches(cache, run.plan, sorted(set(range(len(run.groups))) - set(held_out)), run.has_target)
        self._watched = [
            self._fixed_draws(one) for one in (self.patches, Patches(cache, run.plan, held_out, run.has_target))
        ]
        self._is_between_steps = True

    def train(self, clock: Callable[[], float], report: Callable[[bool], None]) -> None:
        """Step until `clock`, the fraction that is over, reaches 1. `report` is told whether the curve grew."""
        history = self.history
        leads = self.processes.leads
        saved_at = time.monotonic()
        with self._saved_if_stopped(), closing(drawn_ahead(self._draw, history.steps, self.device)) as draws:
            while (fraction := self.processes.from_leader(clock)) < 1 or not history.steps:
                with self._whole_step():
                    history.fraction = min(fraction, 1)
                    self._step(draws)
                    curve_grows = leads and _is_point_due(history)
                    if curve_grows:
                        self._validate()
                if leads and time.monotonic() - saved_at > _SAVE_EVERY:
                    self.checkpoint.save(history)
                    saved_at = time.monotonic()
                report(curve_grows)
        history.fraction = 1.0
        self._validate()
        if self.objective.drifts:
            self.network.preferences.copy_(F.normalize(self.objective.weights, p=1, dim=1))

    def _step(self, draws: Iterator[Draw]) -> None:
        """The outputs' losses to each observer, weighted by the method, and one step of the optimiser."""
        history = self.history
        start = time.monotonic()
        draw = next(draws)
        history.seconds_waiting_for_data += time.monotonic() - start
        images, targets, outlined = draw.batch(self.run.plan, self.device)

        with mixed_precision(self.device):
            logits = self.distributed(images, self.objective.draw(len(images), draw.seed))
        losses = observer_losses(logits, targets, outlined, self.run.settings.loss)
        if losses.is_cpu:  # on a GPU, looking would stall each step; validation finds it there
            _require_finite(losses)
        self.optimizer.zero_grad()
        self.objective(losses, logits).backward()
        set_rate(self.optimizer, history.fraction, self.run.continued)
        self.optimizer.step()

        sums = (losses.detach() * outlined.unsqueeze(1)).sum(0)
        self.objective.observe(self.processes.mean(sums), self.processes.mean(outlined.sum(0)), history.fraction)
        history.steps += 1
        history.seconds += time.monotonic() - start

    def _draw(self, step: int) -> Draw:
        random = np.random.default_rng([self.run.settings.seed, self.fold, step, self.processes.rank])
        count = max(2, math.ceil(self.run.plan.batch / self.processes.size))
        return self.patches.draw(count, random, self.patches.strength(step))

    def _fixed_draws(self, patches: Patches) -> list[Draw]:
        random = np.random.default_rng(0)
        return [patches.draw(self.run.plan.batch, random, augment=None) for _ in range(_VALIDATION_BATCHES)]

    @contextmanager
    def _whole_step(self) -> Iterator[None]:
        with uninterrupted():
            self._is_between_steps = False
            yield
            self._is_between_steps = True

    @contextmanager
    def _saved_if_stopped(self) -> Iterator[None]:
        try:
            yield
        except KeyboardInterrupt:
            # Half a step has moved the batch norms and perhaps some weights. The last checkpoint is then the better.
            if self.processes.leads and self._is_between_steps:
                with uninterrupted():
                    self.checkpoint.save(self.history)
            raise
        finally:
            with uninterrupted():
                self.checkpoint.wait()

    @torch.no_grad()
    def _mean_losses(self, draws: list[Draw]) -> Tensor:
        losses = []
        self.network.eval()
        for draw in draws:
            images, targets, outlined = draw.batch(self.run.plan, self.device)
            with mixed_precision(self.device):
                logits = self.network(images)
            losses.append(observer_losses(logits, targets, outlined, self.run.settings.loss))
        self.network.train()
        return torch.cat(losses).mean(0).cpu()

    def _validate(self) -> None:
        training, validation = map(self._mean_losses, self._watched)
        _require_finite(torch.stack([training, validation]))
        if not self.objective.drifts:  # the other methods do not say which output ends up where
            self._sort_outputs(training)
        order = self.network.order.cpu()
        self.history.curve.append(Point(self.history.steps, training[order].tolist(), validation[order].tolist()))

    def _sort_outputs(self, losses: Tensor) -> None:
        """Between two observers, by their losses. Among more, each mixture goes to the output that fits it best."""
        network = self.network
        settings = self.run.settings
        p, observers = losses.shape
        if observers <= 2:
            network.order.copy_((losses[:, 0] - losses[:, -1]).argsort(stable=True))
        elif settings.per_sample or settings.method == "pareto-mtl":  # the others keep their mixtures from the start
            mixtures = member_preferences(p, observers)
            order = torch.from_numpy(linear_sum_assignment(mixtures @ losses.T)[1])
            network.order.copy_(order)
            network.preferences.copy_(mixtures[order.argsort()])


def _is_point_due(history: History) -> bool:
    points = len(history.curve)
    return history.fraction * _CURVE_POINTS >= points + 1 and history.steps >= points * _LEAST_STEPS_APART


def _require_finite(losses: Tensor) -> None:
    if not losses.isfinite().all():
        raise InputError(DIVERGED)
