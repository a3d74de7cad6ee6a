"""`mostyle PHOTOS --like RUN N`: a chosen image's look on other photos."""

from dataclasses import replace
from pathlib import Path

from core.app.files import Place
from core.app.progress import Listener, Progress, silent
from mostyle.commands.folders import Batch, paint_series
from mostyle.commands.inputs import Paintings
from mostyle.commands.stylise import Recipe
from mostyle.runs.run import Run
from mostyle.runs.series import open_choice


def like(
    photos: Place,
    run: Place | Run,
    number: int,
    *,
    size: int | None = None,
    quality: str | None = None,
    output: Place | None = None,
    resume: bool = False,
    device: str = "auto",
    weights: Place | None = None,
    progress: Listener = silent,
) -> Batch:
    """Paint a photo, or each of a folder, with the paintings, mix, strength and settings of one image of `run`.

    Args:
        size, quality: in place of the run's own.
        resume: go on with this same series in `output`.
    """
    opened, chosen = open_choice(run, number)
    settings = replace(opened.settings, p=1, size=size or opened.settings.size)
    settings = replace(settings, quality=quality or settings.quality)
    if opened.protected or opened.confined or opened.local:
        progress(
            Progress(f"The masks and regions of {opened.folder} belong to its photo, and are not used.", notice=True)
        )

    paintings = Paintings([Path(name) for name in opened.styles], opened.sources().paintings)
    repeated = chosen if opened.format_version > 1 else replace(chosen, distances=[])  # format 1 had another scale
    recipe = Recipe(paintings, settings, like=repeated, device=device, vgg_file=weights)
    return paint_series(Path(photos), recipe, output, resume, progress)
