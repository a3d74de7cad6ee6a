"""A folder of photos in one command."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Unpack

from core.app.device import choose_device
from core.app.errors import InputError
from core.app.files import Place, new_run_folder, require_new_file, visible_files
from core.app.progress import Jobs, Listener, Progress, silent
from core.app.records import RECORD
from core.app.torchrun import process_count, process_rank
from mostyle.commands.inputs import Masks, read_styles
from mostyle.commands.resources import load_networks
from mostyle.commands.stylise import Recipe
from mostyle.engine.workers import IMAGES_AT_ONCE, Workers
from mostyle.io.pictures import RAW_SUFFIXES, SUFFIXES
from mostyle.runs.run import Run, open_run
from mostyle.runs.series import RESERVED_NAMES, begin_series
from mostyle.settings import Options, Settings

_NAMED_AT_MOST = 8


@dataclass(frozen=True)
class Batch:
    """`images` and `sheet` are a series': one image for each photo."""

    folder: Path
    runs: list[Run] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    images: list[Path] = field(default_factory=list)
    sheet: Path | None = None


def stylise_folder(
    photos: Place,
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
) -> Batch:
    """`stylise` each photo of a folder into `output/<name>/`. A bad photo is reported, and the rest go on.

    With a `strength`, the result is a series, as from `like`. Under torchrun each process takes some photos. With
    `resume`, the runs already in `output` are completed or skipped.
    """
    settings = Settings(**options)
    paintings = read_styles(styles, settings, progress)
    recipe = Recipe(paintings, settings, protect=protect, confine=confine or {}, device=device, vgg_file=weights)
    if settings.strength is not None:
        return paint_series(Path(photos), recipe, output, resume, progress)
    files = _checked_photos(Path(photos), recipe, output, resume, progress)
    if output is None:
        with new_run_folder(None, f"{Path(photos).resolve().name}-styled") as output:
            pass
    require_new_file(Path(output, RECORD), 1e7)
    batch = Batch(Path(output))
    _paint_each(_run_folders(files, batch.folder), recipe, batch, resume, progress)
    return batch


def paint_series(photos: Path, recipe: Recipe, output: Place | None, resume: bool, progress: Listener) -> Batch:
    """Of one photo, or a folder of them."""
    files = _checked_photos(photos, recipe, output, resume, progress)
    stem = photos.resolve().name if photos.is_dir() else photos.stem
    series = begin_series(output, f"{stem[:100]}-series", may_exist=resume, is_shared=process_count() > 1)
    batch = Batch(series.folder, sheet=series.sheet)
    _paint_each(_run_folders(files, series.runs_folder, RESERVED_NAMES), recipe, batch, resume, progress, series.add)
    series.write_sheet()
    return replace(batch, images=[series.image(run) for run in batch.runs])


def pictures_in(folder: Path, progress: Listener) -> list[Path]:
    """All else is named. A RAW file with no picture of its name beside it is listed, to be refused in its turn."""
    if not folder.is_dir():
        raise InputError(f"{folder} is no folder. Check its name, and give the folder that holds the pictures.")
    files = visible_files(folder)
    stems = {path.stem for path in files if path.suffix.lower() in SUFFIXES}
    if not stems:
        has_raw = any(path.suffix.lower() in RAW_SUFFIXES for path in files)
        cause = ", and mostyle does not read RAW files" if has_raw else ""
        raise InputError(f"{folder} holds no pictures{cause}. Give a folder that directly holds JPEGs or the like.")
    pictures = []
    others = [f"{path.name}/" for path in sorted(folder.glob("[!.]*")) if path.is_dir()]
    for path in files:
        suffix = path.suffix.lower()
        if suffix in SUFFIXES or (suffix in RAW_SUFFIXES and path.stem not in stems):
            pictures.append(path)
        else:
            others.append(path.name)
    if others:
        more = f" and {len(others) - _NAMED_AT_MOST} more" if len(others) > _NAMED_AT_MOST else ""
        progress(Progress(f"Not read in {folder}: {', '.join(others[:_NAMED_AT_MOST])}{more}", notice=True))
    return pictures


def _checked_photos(photos: Path, recipe: Recipe, output: Place | None, resume: bool, progress: Listener) -> list[Path]:
    if output is None and (process_count() > 1 or resume):
        raise InputError("Name the folder for the results with -o.")
    load_networks(recipe.settings.quality, recipe.vgg_file, recipe.device)
    if photos.is_dir():
        return pictures_in(photos, progress)
    recipe.sources(photos, silent)
    return [photos]


def _run_folders(files: list[Path], parent: Path, reserved: Sequence[str] = ()) -> dict[Path, Path]:
    """By photo. A name keeps its extension only where it would be another's."""
    stems = Counter([*reserved, *(path.stem.casefold() for path in files if path.suffix.lower() in SUFFIXES)])
    return {path: parent / (path.stem if stems[path.stem.casefold()] == 1 else path.name) for path in files}


def _paint_each(
    folders: dict[Path, Path],
    recipe: Recipe,
    batch: Batch,
    resume: bool,
    progress: Listener,
    on_finished: Callable[[Run], None] = lambda run: None,
) -> None:
    own = list(folders.items())[process_rank() :: process_count()]
    begun = {photo: open_run(folder) for photo, folder in own if resume and (folder / RECORD).exists()}
    for photo, run in begun.items():
        recipe = recipe.continuing(run)
        recipe.require_begun_in(run, photo)

    jobs = Jobs(progress, len(own), "Photo")

    def paint(number: int) -> Run | InputError:
        photo, folder = own[number]
        relay = jobs.listener(number)
        try:
            run = recipe.resume(folder, relay) if photo in begun else recipe.paint(photo, folder, relay)
            on_finished(run)
        except InputError as error:
            relay(Progress(f"Skipped {photo.name}: {error}", notice=True))
            jobs.drop(number)
            return error
        if photo in begun:
            jobs.drop(number)
        return run

    # One image keeps only one core busy, so several photos are then painted at once.
    at_once = min(len(own), IMAGES_AT_ONCE) if recipe.settings.p == 1 else 1
    try:
        for made in Workers(choose_device(recipe.device), at_once or 1).map(paint, range(len(own)), jobs.ending):
            if isinstance(made, Run):
                batch.runs.append(made)
            else:
                batch.failures.append(str(made))
    except KeyboardInterrupt:
        raise KeyboardInterrupt(
            f'The images so far are kept. To continue, repeat the command with: -o "{batch.folder}" --resume'
        ) from None
