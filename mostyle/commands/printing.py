"""`mostyle finish`: one chosen image at print size."""

import hashlib
from pathlib import Path

from core.app.errors import InputError, require_range
from core.app.files import Place, require_new_file
from core.app.progress import Listener, silent
from mostyle.commands.resources import bytes_on_disk, load_network, require_fits_memory
from mostyle.commands.sets import state_between
from mostyle.engine.optimise import Optimiser
from mostyle.engine.pixels import size_of, to_tensor
from mostyle.engine.scene import Scene, toned
from mostyle.engine.schedule import print_stages
from mostyle.io.pictures import PRINT_SUFFIXES, fitted_size, read_picture, write_print
from mostyle.runs.checkpoint import Checkpoint
from mostyle.runs.pace import Pace
from mostyle.runs.run import Run, open_run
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
    network = load_network(weights, device)
    require_fits_memory(pixels, 1, network)

    scene = Scene(opened.sources(size), settings, network.device)
    image, pace = toned(to_tensor(picture, network.device), settings), Pace(progress, "Adding detail")
    optimiser = Optimiser(network, scene, print_stages(size_of(image), scene.size, settings.quality), pace.tick, image)
    job = hashlib.sha256(repr((chosen, settings, size)).encode() + picture.tobytes()).hexdigest()[:12]
    checkpoint = Checkpoint(path.with_name(f"unfinished-print-{job}.safetensors"))
    state = checkpoint.load(network.device) if checkpoint.path.exists() else state_between([chosen], image, 1)
    pace.total = optimiser.work_left(state)
    try:
        for state in optimiser.run(state):  # noqa: B020
            checkpoint.save_if_due(state)
            pace.tick(0)
    except KeyboardInterrupt:
        checkpoint.save(state)
        raise KeyboardInterrupt("The print so far is saved. Repeat the command to continue it.") from None
    require_new_file(path, 0)
    write_print(path, scene.coloured(state.images)[0].permute(1, 2, 0).cpu().numpy())
    checkpoint.path.unlink(missing_ok=True)
    return path
