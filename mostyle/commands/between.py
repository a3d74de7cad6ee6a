"""`mostyle between RUN A B`: more images between two of a set."""

from dataclasses import replace

import torch
from torch import Tensor

from core.app.errors import InputError
from core.app.files import Place
from core.app.progress import Listener, silent
from mostyle.commands.parents import Parent
from mostyle.engine.schedule import between_stages
from mostyle.engine.state import State, held_state
from mostyle.runs.run import Result, Run
from mostyle.runs.series import open_choice
from mostyle.settings import BETWEEN_P


def between(
    run: Place | Run,
    first: int,
    second: int,
    *,
    p: int = BETWEEN_P,
    output: Place | None = None,
    device: str = "auto",
    weights: Place | None = None,
    progress: Listener = silent,
) -> Run:
    """Make a new run of p more trade-offs between two images of `run`, starting from them."""
    (opened, one), (other_run, other) = open_choice(run, first), open_choice(run, second)
    if first == second:
        raise InputError(f"Both numbers are {first}. Choose two different images.")
    if opened.folder != other_run.folder:
        raise InputError(f"{run} is a series, whose images show different photos. Give a set.")
    settings = replace(opened.settings, p=p, strength=None)
    parent = Parent(opened, device, weights)
    with parent.new_folder(output, f"between-{first}-{second}", p) as folder:
        child = replace(
            opened,
            folder=folder,
            settings=settings,
            between=[first, second],
            adjustments=[],
            results=[],
            finished=False,
        )
        return parent.paint(child, _state_between(parent, [one, other], p), progress)


def _state_between(parent: Parent, ends: list[Result], p: int) -> State:
    """Mixtures at even steps from one end to the other. The ends are measured anew: their run may be an older one."""

    def steps(pair: Tensor) -> Tensor:
        return torch.stack([pair[0].lerp(pair[1], step / (p + 1)) for step in range(1, p + 1)])

    images = torch.cat([parent.painted(end) for end in ends])
    mixes = torch.tensor([end.mix for end in ends])
    weights = torch.tensor([end.weights for end in ends])
    aims = steps(parent.optimiser.distances(images, mixes))
    stages = between_stages(parent.scene.size, parent.run.settings)
    state = held_state(stages, steps(images), steps(mixes), steps(weights), aims)
    return replace(state, strengths=steps(torch.tensor([end.strength for end in ends])))
