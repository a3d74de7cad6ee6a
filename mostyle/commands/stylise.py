"""`mostyle PHOTO --styles ...`: a new set."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Unpack

from core.app.files import Place, filling
from core.app.progress import Listener, silent
from core.app.records import RECORD
from mostyle.commands.inputs import Masks, Paintings, read_sources, read_styles
from mostyle.commands.matching import require_same_run, with_own_settings
from mostyle.commands.resources import load_networks, require_resources
from mostyle.commands.resume import resume as resume_run
from mostyle.io.pictures import fitted_size, resized
from mostyle.io.writing import write_picture
from mostyle.runs.run import Result, Run, open_run
from mostyle.runs.sets import SetJob
from mostyle.runs.sources import Sources
from mostyle.runs.starting import starting
from mostyle.settings import Options, Settings


@dataclass(frozen=True)
class Recipe:
    """All that a run is made from, but for its photo."""

    paintings: Paintings
    settings: Settings
    protect: Masks | None = None
    confine: Mapping[int, Masks] = field(default_factory=dict)
    like: Result | None = None
    device: str = "auto"
    vgg_file: Place | None = None

    def paint(self, photo: Path, output: Place | None, progress: Listener) -> Run:
        sources = self.sources(photo, progress)
        with starting(output, f"{photo.stem[:100]}-styled") as folder:
            networks = load_networks(self.settings.quality, self.vgg_file, self.device)
            size = fitted_size(sources.photo.size, self.settings.long_side)
            copied = sum(len(one.mode) * one.width * one.height for one in (sources.photo, *sources.paintings))
            require_resources(folder, size, self.settings.p, networks, copied)
            with filling(folder / "sources") as partial:
                sources.store(partial)
            write_picture(folder / "photo.png", resized(sources.photo, size))
            run = self._run(photo, folder)
            run.save()
            del sources
            return SetJob(run, run.sources(), networks, progress).complete()

    def continuing(self, run: Run) -> "Recipe":
        """With the settings of a run that it has begun."""
        return replace(self, settings=with_own_settings(run, self.settings))

    def require_begun_in(self, run: Run, photo: Path) -> None:
        require_same_run(run, self._run(photo, run.folder), self.sources(photo, silent), photo, self.paintings.paths)

    def resume(self, run: Place | Run, progress: Listener) -> Run:
        return resume_run(run, device=self.device, weights=self.vgg_file, progress=progress)

    def sources(self, photo: Path, progress: Listener) -> Sources:
        return read_sources(photo, self.paintings, self.protect, self.confine, self.settings, progress)

    def _run(self, photo: Path, folder: Path) -> Run:
        return Run(
            folder,
            self.settings,
            photo=photo.name,
            styles=[path.name for path in self.paintings.paths],
            protected=bool(self.protect),
            confined=sorted(self.confine),
            between=[],
            results=[],
            like=self.like,
        )


def stylise(
    photo: Place,
    styles: Place | Sequence[Place],
    *,
    output: Place | None = None,
    protect: Masks | None = None,
    confine: Mapping[int, Masks] | None = None,
    resume: bool = False,
    device: str = "auto",
    weights: Place | None = None,
    progress: Listener = silent,
    **options: Unpack[Options],
) -> Run:
    """Make p images that trade the photo against the styles.

    Args:
        styles: files, or the names of bundled paintings.
        output: a new or empty folder; by default a fresh one here.
        protect: a mask of the photo's shape; where it is white, the photo stays.
        confine: masks by style number, from 1; that style goes only where its mask is white.
        resume: go on with this same job, if it was begun in `output`.
        weights: a local VGG16 file, in place of the download for the best quality.
        options: the fields of `Settings`.
    """
    settings = Settings(**options)
    paintings = read_styles(styles, settings, progress)
    recipe = Recipe(paintings, settings, protect=protect, confine=confine or {}, device=device, vgg_file=weights)
    if resume and output is not None and Path(output, RECORD).exists():
        begun = open_run(output)
        recipe.continuing(begun).require_begun_in(begun, Path(photo))
        return recipe.resume(begun, progress)
    return recipe.paint(Path(photo), output, progress)
