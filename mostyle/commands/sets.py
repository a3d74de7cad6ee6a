"""Making a set: from a photo, between two results, or from an interrupted run."""

import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from core.app.errors import InputError
from core.app.files import Place, as_paths, claimed, filling, new_run_folder, replacing, require_room
from core.app.progress import Listener, Progress, silent
from mostyle.commands.inputs import read_sources, read_styles
from mostyle.commands.resources import bytes_on_disk, load_network, require_fits_memory
from mostyle.engine.optimise import State
from mostyle.engine.pixels import to_tensor
from mostyle.engine.scene import toned
from mostyle.io.pictures import fitted_size, read_picture, resized, write_picture
from mostyle.network import Network
from mostyle.runs.checkpoint import Checkpoint
from mostyle.runs.painting import Painting
from mostyle.runs.run import Result, Run, open_run
from mostyle.settings import BETWEEN_P, Settings


def stylise(
    photo: Place,
    styles: Place | Sequence[Place],
    *,
    output: Place | None = None,
    protect: Place | None = None,
    confine: Mapping[int, Place] | None = None,
    device: str = "auto",
    weights: Place | None = None,
    progress: Listener = silent,
    **options: Any,
) -> Run:
    """Make p images that trade the photo against the styles.

    Args:
        output: a new or empty folder; by default a fresh one here.
        protect: a mask of the photo's shape; where it is white, the photo stays.
        confine: masks by style number, from 1; that style goes only where its mask is white.
        weights: a local VGG16 file in place of the download.
        options: the fields of `Settings`.
    """
    settings, paths = Settings(**options), as_paths(styles)
    sources = read_sources(Path(photo), paths, read_styles(paths, settings), protect, confine or {}, settings)
    with new_run_folder(output, f"{Path(photo).stem[:100]}-styled") as folder:
        network, size = load_network(weights, device), fitted_size(sources.photo.size, settings.long_side)
        copied = sum(picture.width * picture.height for picture in (sources.photo, *sources.paintings))
        _require_resources(folder, size, settings.p, network, copied)
        names = [path.name for path in paths]
        run = Run(folder, settings, Path(photo).name, names, protect is not None, sorted(confine or {}), [], [])
        with filling(folder / "sources") as partial:
            run.store_sources(sources, partial)
        write_picture(folder / "photo.png", resized(sources.photo, size))
        run.save()
        del sources
        return Painting(run, run.sources(), network, progress).complete()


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
    ends, settings = [parent.result(first), parent.result(second)], replace(parent.settings, p=p)
    if first == second:
        raise InputError(f"Both numbers are {first}. Choose two different images.")
    sources = parent.sources()
    pictures = [read_picture(parent.folder / end.file) for end in ends]
    with new_run_folder(output, f"{parent.folder.resolve()}-between-{first}-{second}") as folder:
        network = load_network(weights, device)
        copied = sum(path.stat().st_size for path in (parent.folder / "sources").iterdir())
        _require_resources(folder, sources.photo.size, p, network, copied)
        images = torch.cat([to_tensor(resized(picture, sources.photo.size), network.device) for picture in pictures])
        child = replace(parent, folder=folder, settings=settings, between=[first, second], results=[], finished=False)
        with replacing(folder / "sources") as partial:
            shutil.copytree(parent.folder / "sources", partial, copy_function=shutil.copyfile)
        write_picture(folder / "photo.png", sources.photo)
        Checkpoint(child.checkpoint).save(state_between(ends, toned(images, settings), p))
        child.save()
        return Painting(child, sources, network, progress).complete()


def resume(run: Place | Run, *, device: str = "auto", weights: Place | None = None, progress: Listener = silent) -> Run:
    """Continue an interrupted run, with its own settings. The result is the same as without the interruption."""
    opened = open_run(run)
    if opened.finished:
        with suppress(OSError):  # a kill at the very end leaves it
            opened.checkpoint.unlink()
        progress(Progress(f"{opened.folder} has already finished.", notice=True))
        return opened
    with claimed(opened.folder):
        network, sources = load_network(weights, device), opened.sources()
        _require_resources(opened.folder, sources.photo.size, opened.settings.p, network)
        return Painting(opened, sources, network, progress).complete()


def state_between(ends: Sequence[Result], images: torch.Tensor, p: int) -> State:
    """p mixtures at even steps from the first of `ends` to the last."""

    def spread(values: torch.Tensor | list) -> torch.Tensor:
        values = torch.as_tensor(values).to(images)
        return torch.stack([values[0].lerp(values[-1], k / (p + 1)) for k in range(1, p + 1)])

    distances = [end.distances for end in ends]
    return State.starting(
        spread(images),
        spread([end.weights for end in ends]),
        spread(distances),
        spread([end.mix for end in ends]),
        spread([end.strength for end in ends]),
        torch.tensor(distances if len(ends) > 1 else []).view(-1, len(distances[0])),
    )


def _require_resources(folder: Path, size: tuple[int, int], p: int, network: Network, copied: int = 0) -> None:
    """`copied` is the bytes of the sources that the folder will get."""
    require_fits_memory(size, p, network)
    require_room(folder, copied + bytes_on_disk(size, p))
