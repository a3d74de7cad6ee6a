"""`mostyle PHOTO --styles ...`: a new set."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from core.app.files import Place, as_paths, filling, new_run_folder
from core.app.progress import Listener, silent
from mostyle.commands.inputs import read_sources, read_styles
from mostyle.commands.resources import load_networks, require_resources
from mostyle.io.pictures import fitted_size, resized, write_picture
from mostyle.runs.run import Run
from mostyle.runs.sets import SetJob
from mostyle.settings import Settings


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
        weights: a local VGG16 file, in place of the download for the best quality.
        options: the fields of `Settings`.
    """
    settings = Settings(**options)
    paths = as_paths(styles)
    sources = read_sources(Path(photo), paths, read_styles(paths, settings), protect, confine or {}, settings)
    with new_run_folder(output, f"{Path(photo).stem[:100]}-styled") as folder:
        networks = load_networks(settings.quality, weights, device)
        size = fitted_size(sources.photo.size, settings.long_side)
        copied = sum(picture.width * picture.height for picture in (sources.photo, *sources.paintings))
        require_resources(folder, size, settings.p, networks, copied)
        run = Run(
            folder,
            settings,
            photo=Path(photo).name,
            styles=[path.name for path in paths],
            protected=protect is not None,
            confined=sorted(confine or {}),
            between=[],
            results=[],
        )
        with filling(folder / "sources") as partial:
            run.store_sources(sources, partial)
        write_picture(folder / "photo.png", resized(sources.photo, size))
        run.save()
        del sources
        return SetJob(run, run.sources(), networks, progress).complete()
