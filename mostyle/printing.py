"""`mostyle finish`: one chosen image at print size."""

from pathlib import Path

from core.app.errors import InputError, require_range
from core.app.files import Place, require_new_file
from core.app.progress import Listener, silent
from mostyle.optimise import Optimiser
from mostyle.pace import Pace
from mostyle.painting import require_memory
from mostyle.pictures import PRINT_SUFFIXES, fitted_size, read_picture, write_print
from mostyle.pixels import size_of, to_tensor
from mostyle.runs import Run, open_run
from mostyle.scene import Scene, toned
from mostyle.schedule import print_stages
from mostyle.sets import load_network, state_between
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
    width, height = fitted_size(picture.size, size)
    require_new_file(path, 6 * width * height)
    network = load_network(weights, device)
    require_memory((height, width), 1, network)

    scene, image = (
        Scene(opened.sources(size), settings, network.device),
        toned(to_tensor(picture, network.device), settings),
    )
    pace, state = Pace(progress, "Adding detail"), state_between([chosen], image, 1)
    optimiser = Optimiser(network, scene, print_stages(size_of(image), scene.size, settings.quality), pace.tick, image)
    pace.total = optimiser.work_left(state)

    def write(path: Path) -> None:
        require_new_file(path, 0)
        write_print(path, scene.coloured(optimiser.enlarged(state, scene.size))[0].permute(1, 2, 0).cpu().numpy())

    try:
        for state in optimiser.run(state):  # noqa: B007, B020
            pace.tick(0)
    except KeyboardInterrupt:
        write(path)
        raise KeyboardInterrupt(f"{path} holds the print as far as it got.") from None
    write(path)
    return path
