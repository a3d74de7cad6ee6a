"""Whether a run that is to be resumed is the job that the user is asking for now."""

from dataclasses import fields
from pathlib import Path
from typing import NoReturn

import numpy as np
from PIL import Image

from core.app.errors import InputError
from mostyle.commands.inputs import is_same_picture
from mostyle.io.pictures import fitted_size, flattened, resized
from mostyle.runs.run import Run
from mostyle.runs.sources import Sources
from mostyle.settings import Settings, option_name

_ROUNDING = 0.5  # the mean difference, of 255, between two readings of a photo; two shots of a burst differ by more


def with_own_settings(run: Run, asked: Settings) -> Settings:
    """The run's. Options may be left out, but not changed."""
    for setting in fields(Settings):
        if getattr(asked, setting.name) not in (setting.default, getattr(run.settings, setting.name)):
            _refuse(run, f"another {option_name(setting.name)}")
    return run.settings


def require_same_run(run: Run, asked: Run, sources: Sources, photo: Path, styles: list[Path]) -> None:
    stored = run.sources()
    if not _is_same_photo(stored.photo, sources.photo):
        _refuse(run, f"another photo than {photo}")
    if len(stored.paintings) != len(styles) or not all(map(is_same_picture, stored.paintings, sources.paintings)):
        _refuse(run, f"other paintings than {', '.join(map(str, styles))}")
    masks = zip([stored.protect, *stored.regions], [sources.protect, *sources.regions], strict=True)
    if any(given and not (own and is_same_picture(own, given)) for own, given in masks):
        _refuse(run, "other masks")
    if _repeated_image(run) != _repeated_image(asked):
        _refuse(run, "the look of another image")


def _is_same_photo(small: Image.Image, full: Image.Image) -> bool:
    if np.abs(np.subtract(fitted_size(full.size, max(small.size)), small.size)).max() > 1:
        return False
    again = resized(flattened(full) if small.mode == "RGB" else full, small.size)  # format 1 kept no clear parts
    return bool(np.abs(np.asarray(flattened(again), float) - np.asarray(flattened(small))).mean() < _ROUNDING)


def _repeated_image(run: Run) -> tuple | None:
    return None if run.like is None else (run.like.mix, run.like.strength)


def _refuse(run: Run, difference: str) -> NoReturn:
    raise InputError(
        f"{run.folder} was begun with {difference}. Repeat its own command, or choose a new folder with -o."
    )
