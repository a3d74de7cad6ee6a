"""`mostyle finish`: one chosen image at print size."""

import hashlib
from pathlib import Path

import torch

from core.app.errors import InputError, require_range
from core.app.files import Place, require_new_file
from core.app.progress import Listener, silent
from mostyle.commands.resources import bytes_on_disk, load_networks, require_fits_memory
from mostyle.engine.optimiser import Optimiser
from mostyle.engine.pixels import size_of
from mostyle.engine.schedule import print_stages
from mostyle.engine.state import held_state
from mostyle.io.pictures import PRINT_SUFFIXES, fitted_size, read_picture, write_print
from mostyle.runs.checkpoint import load_state
from mostyle.runs.driver import Driver, Pace
from mostyle.runs.run import Run, open_run
from mostyle.runs.tensors import scene_of, to_tensor
from mostyle.settings import MAX_SIZE, PRINT_SIZE


def finish(
    run: Place | Run,
    number: int,
    *,
    size: int = PRINT_SIZE,
    output: Place | None = None,
    device: str = "auto",
    weights: Place | None = None,
    progress: Listener = silent,
) -> Path:
    """Enlarge image `number` of a run to `size` pixels on the long side, and paint in the finer detail.

    After an interruption, the same call goes on from a checkpoint beside `output`.

    Args:
        output: a new PNG, JPEG or (16-bit) TIFF file; by default one in the run's folder.
    """
    opened = open_run(run)
    chosen, settings = opened.result(number), opened.settings
    require_range("The print's size", size, settings.long_side, MAX_SIZE)
    path = opened.folder / f"{number}-at-{size}.png" if output is None else Path(output)
    if path.suffix.lower() not in PRINT_SUFFIXES:
        raise InputError(f"{path}: mostyle cannot write this kind of file. End the name in .png, .jpg or .tif.")
    picture = read_picture(opened.folder / chosen.file)
    pixels = fitted_size(picture.size, size)
    require_new_file(path, bytes_on_disk(pixels, 1))
    networks = load_networks("standard", weights, device)
    require_fits_memory(pixels, 1, networks)

    scene = scene_of(opened.sources(size), settings, networks.thin.device)
    image = scene.toned(to_tensor(picture, networks.thin.device))
    pace = Pace(progress, "Adding detail")
    optimiser = Optimiser(networks, scene, pace.tick, anchor=image)
    stages = print_stages(size_of(image), scene.size, settings.quality)
    job = hashlib.sha256(repr((chosen, settings, size)).encode() + picture.tobytes()).hexdigest()[:12]
    checkpoint = path.with_name(f"unfinished-print-{job}.safetensors")
    if checkpoint.exists():
        state = load_state(checkpoint, optimiser, stages)
    else:
        mixes = torch.tensor([chosen.mix])
        state = held_state(stages, image, mixes, torch.tensor([chosen.weights]), optimiser.distances(image, mixes))
    try:
        state = Driver(optimiser, state, checkpoint, pace).run()
    except KeyboardInterrupt:
        raise KeyboardInterrupt("The print so far is saved. Repeat the command to continue it.") from None
    require_new_file(path, 0)
    write_print(path, scene.coloured(state.images)[0].permute(1, 2, 0).cpu().numpy())
    checkpoint.unlink(missing_ok=True)
    return path
