"""`mostyle between RUN A B`: more images between two of a set."""

import shutil
from dataclasses import replace

import torch
from PIL import Image
from torch import Tensor

from core.app.errors import InputError
from core.app.files import Place, new_run_folder, replacing
from core.app.progress import Listener, silent
from mostyle.commands.resources import load_networks, require_resources
from mostyle.engine.state import State, held_state
from mostyle.io.pictures import read_picture, resized, write_picture
from mostyle.runs.checkpoint import save_state
from mostyle.runs.run import Result, Run, open_run
from mostyle.runs.sets import SetJob
from mostyle.runs.tensors import to_tensor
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
    parent = open_run(run)
    ends = [parent.result(first), parent.result(second)]
    settings = replace(parent.settings, p=p)
    if first == second:
        raise InputError(f"Both numbers are {first}. Choose two different images.")
    sources = parent.sources()
    pictures = [resized(read_picture(parent.folder / end.file), sources.photo.size) for end in ends]
    with new_run_folder(output, f"{parent.folder.resolve()}-between-{first}-{second}") as folder:
        networks = load_networks(settings.quality, weights, device)
        copied = sum(path.stat().st_size for path in (parent.folder / "sources").iterdir())
        require_resources(folder, sources.photo.size, p, networks, copied)
        child = replace(parent, folder=folder, settings=settings, between=[first, second], results=[], finished=False)
        job = SetJob(child, sources, networks, progress)
        state = _state_between(job, ends, pictures)
        with replacing(folder / "sources") as partial:
            shutil.copytree(parent.folder / "sources", partial, copy_function=shutil.copyfile)
        write_picture(folder / "photo.png", sources.photo)
        save_state(child.checkpoint, state)
        child.save()
        return job.complete()


def _state_between(job: SetJob, ends: list[Result], pictures: list[Image.Image]) -> State:
    """Mixtures at even steps from one end to the other. The ends are measured anew: their run may be an older one."""
    p = job.run.settings.p

    def steps(pair: Tensor) -> Tensor:
        return torch.stack([pair[0].lerp(pair[1], step / (p + 1)) for step in range(1, p + 1)])

    images = job.scene.toned(torch.cat([to_tensor(picture, job.scene.original.device) for picture in pictures]))
    mixes = torch.tensor([end.mix for end in ends])
    weights = torch.tensor([end.weights for end in ends])
    aims = steps(job.optimiser.distances(images, mixes))
    state = held_state(job.stages, steps(images), steps(mixes), steps(weights), aims)
    return replace(state, strengths=steps(torch.tensor([end.strength for end in ends])))
