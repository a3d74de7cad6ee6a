"""`mostyle between RUN A B`: more images between two of a set."""

from dataclasses import replace

import torch
from torch import Tensor

from core.app.errors import InputError, require_range
from core.app.files import Place
from core.app.progress import Listener, silent
from mostyle.commands.parents import Parent
from mostyle.engine.state import State, held_state
from mostyle.runs.run import Result, Run
from mostyle.runs.series import open_choice
from mostyle.runs.sets import SetJob
from mostyle.settings import BETWEEN_P


def between(
    run: Place | Run,
    first: int,
    second: int,
    *,
    p: int = BETWEEN_P,
    at: float | None = None,
    output: Place | None = None,
    device: str = "auto",
    weights: Place | None = None,
    progress: Listener = silent,
) -> Run:
    """Make a new run of p more trade-offs between two images of `run`, starting from them.

    `at` asks for one in place of p, from 0 (at the first) to 1 (at the second).
    """
    if at is not None:
        require_range("The place between the two", at, 0.0, 1.0)
        p = 1
    opened, one = open_choice(run, first)
    other_run, other = open_choice(run, second)
    if first == second:
        raise InputError(f"Both numbers are {first}. Choose two different images.")
    if opened.folder != other_run.folder:
        raise InputError(f"{run} is a series, whose images show different photos. Give a set.")
    settings = replace(opened.settings, p=p, strength=None)
    parent = Parent(opened, device, weights)
    with parent.new_folder(output, f"{opened.folder.resolve()}-between-{first}-{second}", p) as folder:
        child = replace(
            opened,
            folder=folder,
            settings=settings,
            between=[first, second],
            between_at=at,
            adjustments=[],
            results=[],
            finished=False,
        )
        job = parent.job(child, progress)
        return job.begin_at(_state_between(job, torch.cat([parent.painted(one), parent.painted(other)]), [one, other]))


def _state_between(job: SetJob, images: Tensor, ends: list[Result]) -> State:
    """Mixtures on the way from one end to the other. The ends are measured anew: their run may be an older one."""
    p = job.run.settings.p
    at = job.run.between_at
    places = [step / (p + 1) for step in range(1, p + 1)] if at is None else [at]

    def steps(pair: Tensor) -> Tensor:
        return torch.stack([pair[0].lerp(pair[1], place) for place in places])

    mixes = torch.tensor([end.mix for end in ends])
    weights = torch.tensor([end.weights for end in ends])
    aims = steps(job.optimiser.distances(images, mixes))
    state = held_state(job.stages, steps(images), steps(mixes), steps(weights), aims)
    return replace(state, strengths=steps(torch.tensor([end.strength for end in ends])))
