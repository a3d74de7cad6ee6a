"""Trains one fold's network."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from core.app.device import fast_dtype
from core.app.errors import InputError
from core.app.interrupts import uninterrupted
from core.app.records import read_tensors, reading, write_tensors
from moseg.networks.network import member_preferences
from moseg.networks.weights import has_heads, load_weights
from moseg.runs import Run
from moseg.training.cache import Cache
from moseg.training.losses import observer_losses
from moseg.training.objective import Objective
from moseg.training.patches import Patches
from moseg.training.processes import Processes

_RATE, _DECAY, _WARM_UP = 6e-3, 0.1, 0.05
_DEVIATION_SPEED = 15  # the outputs start alike, and only their deviations can move them apart
_THIN_DEVIATION_SPEED = 3  # on validation cases of STARE's vessels, 15 cost 0.002 in Dice
_CONTINUED_RATE = 0.5  # of the usual: the full rate would first undo much of what the earlier run learnt
_CURVE_POINTS, _VALIDATION_BATCHES, _SAVE_EVERY = 20, 4, 15.0


@dataclass(frozen=True)
class Point:
    """One point of the learning curves: the mean losses, `(p, observers)`."""

    step: int
    training: list[list[float]]
    validation: list[list[float]]


def learning_rate(fraction: float) -> float:
    return _RATE * min(0.02 + fraction / _WARM_UP, 1) * min((1 - fraction) / 0.7 + 0.005, 1)


def _require_finite(losses: Tensor) -> None:
    if not losses.isfinite().all():
        raise InputError("The losses became NaN. Look for extreme values in the scans, or try another --seed.")


class Trainer:
    def __init__(self, run: Run, fold: int, cache: Cache, validation: Sequence[int], processes: Processes) -> None:
        self.run, self.fold, self.processes, device = run, fold, processes, processes.device
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(run.settings.seed + fold)
            self.network = run.new_network().to(device)
        if run.continued:
            with reading(cache.starting_weights):
                load_weights(self.network, read_tensors(cache.starting_weights))
        self.distributed = processes.distributed(self.network)
        self.objective = Objective(run.settings, self.network.preferences).to(device)
        groups: list[dict[str, object]] = [
            {"params": list(self.network.trunks.parameters()), "speed": 1},
            {"params": self.network.parameters_of("common"), "speed": 1, "weight_decay": 0},
            {
                "params": self.network.parameters_of("deviations"),
                "speed": _THIN_DEVIATION_SPEED if run.plan.thin else _DEVIATION_SPEED,
                "weight_decay": 0,
            },
        ]
        self.optimizer = torch.optim.AdamW(groups, _RATE, (0.9, 0.99), weight_decay=_DECAY, fused=True)
        training = sorted(set(range(len(cache.shapes()))) - set(validation))
        self.patches = Patches(cache, run.plan, training, run.taught, device)
        self.held_out = Patches(cache, run.plan, validation, run.taught, device)
        self.steps, self.fraction, self.seconds, self.waited = 0, 0.0, 0.0, 0.0
        self.curve: list[Point] = []

    def train(self, clock: Callable[[], float], checkpoint: Path, report: Callable[[bool], None]) -> None:
        """Step until `clock`, the share of the training that is over, reaches 1. `report` is told if the curve grew."""
        saved, between_steps = time.monotonic(), True
        try:
            while (fraction := self.processes.from_leader(clock)) < 1 or not self.steps:
                with uninterrupted():
                    between_steps = False
                    self.fraction = min(fraction, 1)
                    self._step()
                    if due := self.processes.leads and self.fraction * _CURVE_POINTS >= len(self.curve) + 1:
                        self._validate()
                    between_steps = True
                if self.processes.leads and time.monotonic() - saved > _SAVE_EVERY:
                    self.save(checkpoint)
                    saved = time.monotonic()
                report(due)
        except KeyboardInterrupt:
            # Half a step has moved the batch norms and perhaps some weights. The last checkpoint is then the better.
            if self.processes.leads and between_steps:
                with uninterrupted():
                    self.save(checkpoint)
            raise
        self.fraction = 1.0
        self._validate()
        if self.objective.drifts:
            self.network.preferences.copy_(F.normalize(self.objective.weights, p=1, dim=1))

    def _step(self) -> None:
        start, settings, processes = time.monotonic(), self.run.settings, self.processes
        random = np.random.default_rng([settings.seed, self.fold, self.steps, processes.rank])
        count = max(2, math.ceil(self.run.plan.batch / processes.size))
        images, targets, outlined = self.patches.draw(count, random, self.patches.strength(self.steps))
        self.waited += time.monotonic() - start
        with self._mixed_precision():
            logits = self.distributed(images, self.objective.draw(len(images), int(random.integers(2**62))))
        losses = observer_losses(logits, targets, outlined, settings.loss)
        if losses.is_cpu:  # on a GPU, looking would stall each step; validation finds it there
            _require_finite(losses)
        self.optimizer.zero_grad()
        self.objective(losses, logits).backward()
        for group in self.optimizer.param_groups:
            group["lr"] = group["speed"] * learning_rate(self.fraction) * (_CONTINUED_RATE if self.run.continued else 1)
        self.optimizer.step()
        sums = (losses.detach() * outlined.unsqueeze(1)).sum(0)
        self.objective.observe(processes.mean(sums), processes.mean(outlined.sum(0)), self.fraction)
        self.steps += 1
        self.seconds += time.monotonic() - start

    def _mixed_precision(self) -> torch.autocast:
        device = self.processes.device
        return torch.autocast(device.type, torch.bfloat16, enabled=fast_dtype(device) == torch.bfloat16)

    @torch.no_grad()
    def _mean_losses(self, patches: Patches) -> Tensor:
        """On the same patches each time."""
        random, losses = np.random.default_rng(0), []
        self.network.eval()
        for _ in range(_VALIDATION_BATCHES):
            images, targets, outlined = patches.draw(self.run.plan.batch, random, augment=None)
            with self._mixed_precision():
                logits = self.network(images)
            losses.append(observer_losses(logits, targets, outlined, self.run.settings.loss))
        self.network.train()
        return torch.cat(losses).mean(0)

    def _validate(self) -> None:
        training, validation = self._mean_losses(self.patches), self._mean_losses(self.held_out)
        _require_finite(torch.stack([training, validation]))
        if not self.objective.drifts:  # the other methods do not say which output ends up where
            self._sort_outputs(training)
        order = self.network.order
        self.curve.append(Point(self.steps, training[order].tolist(), validation[order].tolist()))

    def _sort_outputs(self, losses: Tensor) -> None:
        """Between two observers, by their losses. Among more, each mixture goes to the output that fits it best."""
        network, (p, observers) = self.network, losses.shape
        if observers <= 2:
            network.order.copy_((losses[:, 0] - losses[:, -1]).argsort(stable=True))
        elif self.run.settings.per_sample:  # the others have had their mixtures from the start
            mixtures = member_preferences(p, observers).to(losses)
            network.order.copy_(torch.from_numpy(linear_sum_assignment((mixtures @ losses.T).cpu())[1]))
            network.preferences[network.order] = mixtures

    def save(self, path: Path) -> None:
        tensors = {f"network.{name}": value for name, value in self.network.state_dict().items()}
        tensors |= {f"objective.{name}": value for name, value in self.objective.state_dict().items()}
        for index, state in self.optimizer.state_dict()["state"].items():
            tensors |= {f"optimizer.{index}.{name}": value for name, value in state.items()}
        tensors["clock"] = torch.tensor([self.steps, self.fraction, self.seconds, self.waited], dtype=torch.float64)
        tensors["curve.steps"] = torch.tensor([point.step for point in self.curve])
        tensors["curve.losses"] = torch.tensor([[point.training, point.validation] for point in self.curve])
        write_tensors(path, tensors)

    def restore(self, path: Path) -> None:
        tensors = read_tensors(path)

        def under(prefix: str) -> dict[str, Tensor]:
            return {name.removeprefix(prefix): value for name, value in tensors.items() if name.startswith(prefix)}

        with reading(path):
            weights = under("network.")
            load_weights(self.network, weights)
            # Format 1's moments belong to other parameters. They form again within a few steps.
            has_moments = has_heads(weights)
            self.objective.load_state_dict(under("objective."))
            # The fused optimiser walks its moments in the parameter's own memory order.
            state = {
                index: {
                    name: torch.empty_like(parameter).copy_(value) if value.ndim else value
                    for name, value in moments.items()
                }
                for index, parameter in enumerate(chain(*(group["params"] for group in self.optimizer.param_groups)))
                if has_moments and (moments := under(f"optimizer.{index}."))
            }
            self.optimizer.load_state_dict({**self.optimizer.state_dict(), "state": state})
            steps, self.fraction, self.seconds, self.waited = tensors["clock"].tolist()
            self.steps = int(steps)
            self.curve = [
                Point(step, *losses)
                for step, losses in zip(tensors["curve.steps"].tolist(), tensors["curve.losses"].tolist(), strict=True)
            ]
