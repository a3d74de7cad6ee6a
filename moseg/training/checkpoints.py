"""An unfinished fold's state, as named tensors on disk."""

from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from core.app.records import read_tensors, reading, write_tensors
from moseg.networks.network import Network
from moseg.networks.weights import has_heads, load_weights
from moseg.training.objective import Objective


@dataclass(frozen=True)
class Point:
    """One point of the learning curves: the mean losses, `(p, observers)`."""

    step: int
    training: list[list[float]]
    validation: list[list[float]]


@dataclass
class History:
    steps: int = 0
    fraction: float = 0.0  # of the training that is over
    seconds: float = 0.0
    seconds_waiting_for_data: float = 0.0
    curve: list[Point] = field(default_factory=list)


class Checkpoint:
    """It is written by another thread, so that training waits only for a copy on the host."""

    def __init__(self, path: Path, network: Network, objective: Objective, optimizer: torch.optim.Optimizer) -> None:
        self.path = path
        self.network = network
        self.objective = objective
        self.optimizer = optimizer
        self._writing: Future[None] | None = None

    def save(self, history: History) -> None:
        self.wait()
        tensors = self.network.state_dict(prefix="network.") | self.objective.state_dict(prefix="objective.")
        for index, state in self.optimizer.state_dict()["state"].items():
            tensors |= {f"optimizer.{index}.{name}": value for name, value in state.items()}
        tensors = {name: tensor.to("cpu", copy=True) for name, tensor in tensors.items()}
        clock = [history.steps, history.fraction, history.seconds, history.seconds_waiting_for_data]
        tensors["clock"] = torch.tensor(clock, dtype=torch.float64)
        tensors["curve.steps"] = torch.tensor([point.step for point in history.curve])
        tensors["curve.losses"] = torch.tensor([[point.training, point.validation] for point in history.curve])
        writer = ThreadPoolExecutor(1)
        self._writing = writer.submit(write_tensors, self.path, tensors)
        writer.shutdown(wait=False)

    def wait(self) -> None:
        """Until the latest is on disk. A failure to write it is raised here."""
        if self._writing:
            self._writing.result()

    def restore(self) -> History:
        tensors = read_tensors(self.path)
        with reading(self.path):
            weights = _under("network.", tensors)
            load_weights(self.network, weights)
            # Format 1 kept nothing of the weighting method, and its moments belong to other parameters.
            self.objective.load_state_dict(self.objective.state_dict() | _under("objective.", tensors))
            if has_heads(weights):
                self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": self._moments(tensors)})
            steps, fraction, seconds, waited = tensors["clock"].tolist()
            points = zip(tensors["curve.steps"].tolist(), tensors["curve.losses"].tolist(), strict=True)
            return History(int(steps), fraction, seconds, waited, [Point(step, *losses) for step, losses in points])

    def _moments(self, tensors: dict[str, Tensor]) -> dict[int, dict[str, Any]]:
        """The fused optimiser walks them in each parameter's own memory order."""
        parameters = chain(*(group["params"] for group in self.optimizer.param_groups))
        return {
            index: {
                name: torch.empty_like(parameter).copy_(value) if value.ndim else value for name, value in own.items()
            }
            for index, parameter in enumerate(parameters)
            if (own := _under(f"optimizer.{index}.", tensors))
        }


def _under(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): value for name, value in tensors.items() if name.startswith(prefix)}
