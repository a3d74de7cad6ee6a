"""An optimisation's state on disk, with its schedule, so that it can go on after Ctrl-C, a kill or an upgrade."""

from dataclasses import astuple, replace
from pathlib import Path

import torch
from torch import Tensor

from core.app.records import read_tensors, reading, write_tensors
from mostyle.engine.optimiser import Optimiser
from mostyle.engine.pixels import size_of
from mostyle.engine.schedule import Stage
from mostyle.engine.state import State, held_state

_PICTURES = ("images", "momentum", "energy", "movable")
_NUMBERS = ("mixes", "weights", "distances", "aims", "strengths")


def save_state(path: Path, state: State) -> None:
    tensors = {name: one for name in (*_PICTURES, *_NUMBERS) if (one := getattr(state, name)) is not None}
    schedule = [[*stage.size, *astuple(stage)[1:]] for stage in state.stages]
    tensors["schedule"] = torch.tensor(schedule, dtype=torch.float64)
    tensors["done"] = torch.tensor(state.done)
    write_tensors(path, tensors)


def load_state(path: Path, optimiser: Optimiser, stages: tuple[Stage, ...]) -> State:
    """`stages` is what this version would plan. It serves only a checkpoint of format 1, which holds no schedule."""
    device = optimiser.pyramid.original.device
    with reading(path):
        tensors = read_tensors(path)
        tensors |= {name: tensors[name].to(device) for name in _PICTURES if name in tensors}
        if "schedule" not in tensors:
            return _from_format_1(tensors, optimiser, stages)
        own_stages = tuple(
            Stage((int(height), int(width)), int(rounds), int(steps), rate, bool(halves), bool(vgg))
            for height, width, rounds, steps, rate, halves, vgg in tensors.pop("schedule").tolist()
        )
        return State(own_stages, done=int(tensors.pop("done")), **tensors)


def _from_format_1(tensors: dict[str, Tensor], optimiser: Optimiser, stages: tuple[Stage, ...]) -> State:
    """Its images go on from the start of the first stage that is not smaller. Its distances were of another kind."""
    images = tensors["images"]
    mixes = tensors["mixes"]
    stages = tuple(stage for stage in stages if stage.size >= size_of(images))
    distances = optimiser.distances(images, mixes)
    state = held_state(stages, images, mixes, tensors["weights"], distances)
    lies_between_two = len(tensors["ends"]) > 0
    return replace(state, strengths=tensors["strengths"]) if lies_between_two else replace(state, aims=None)
