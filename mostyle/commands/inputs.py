"""Reads and checks all that a set is made from, before any long work."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import combinations
from pathlib import Path

import numpy as np
from PIL import Image, ImageChops

from core.app.errors import InputError, require_range
from core.app.files import Place, as_paths
from core.app.progress import Listener
from mostyle import bundled
from mostyle.io.pictures import fitted_size, flattened, read_picture
from mostyle.runs.sources import Sources
from mostyle.settings import MAX_STYLES, MIN_SIDE, Settings

Masks = Place | Sequence[Place]  # several count as one that is white wherever any is

_OTHER_SHAPE = 0.02  # a mask whose proportions differ by more was made for another crop
_RESAVING = 1.5  # of 255: the most that resizing or JPEG changes a thumbnail, on average


@dataclass(frozen=True)
class Paintings:
    paths: list[Path]
    pictures: list[Image.Image]


def read_styles(styles: Place | Sequence[Place], settings: Settings, progress: Listener) -> Paintings:
    paths = [_file_or_bundled(path) for path in as_paths(styles)]
    require_range("The number of styles", len(paths), 1, MAX_STYLES)
    if settings.styles_only and len(paths) == 1:
        raise InputError("With --styles-only the styles compete with each other. Give at least two.")
    pictures = [read_visible(path, progress) for path in paths]
    for (first, a), (second, b) in combinations(zip(paths, pictures, strict=True), 2):
        if is_same_picture(a, b):
            raise InputError(f"{first} and {second} are the same picture. Give each style once.")
    return Paintings(paths, pictures)


def _file_or_bundled(path: Path) -> Path:
    if path.is_file() or path.suffix or len(path.parts) > 1:
        return path
    name = re.sub(r"[\s-]+", "_", path.name.lower())
    if name not in bundled.STYLES:
        raise InputError(f"{path} is no picture file. Give one, or a bundled painting: {', '.join(bundled.STYLES)}.")
    return bundled.STYLES[name]


def read_visible(path: Path, progress: Listener, most: int | None = None) -> Image.Image:
    picture = read_picture(path, most, progress)
    if picture.mode == "RGBA" and picture.getchannel("A").getbbox() is None:
        raise InputError(f"{path} is clear all over. Export it again with its layers visible.")
    return picture


def read_photo(path: Path, settings: Settings, progress: Listener) -> Image.Image:
    photo = read_visible(path, progress)
    if min(photo.size) < MIN_SIDE:
        raise InputError(
            f"{path} is only {photo.width} x {photo.height} pixels. Give a photo of at least {MIN_SIDE} each way."
        )
    if min(fitted_size(photo.size, settings.long_side)) < MIN_SIDE:
        least = -(-MIN_SIDE * max(photo.size) // min(photo.size))
        raise InputError(
            f"{path} is too thin: its short side would be under {MIN_SIDE} pixels. Crop it, or use --size {least}."
        )
    return photo


def read_sources(
    path: Path,
    paintings: Paintings,
    protect: Masks | None,
    confine: Mapping[int, Masks],
    settings: Settings,
    progress: Listener,
) -> Sources:
    photo = read_photo(path, settings, progress)
    for style, painting in zip(paintings.paths, paintings.pictures, strict=True):
        if is_same_picture(photo, painting):
            raise InputError(
                f"{style} is the same picture as {path}, so there is nothing to trade. Choose another style."
            )
    numbers = range(1, len(paintings.paths) + 1)
    for number in confine:
        require_range("The number of the style to confine", number, 1, len(numbers))

    protected = read_masks(protect, photo, progress) if protect else None
    if protect and np.asarray(protected).min() > 127:
        raise InputError(
            f"{' with '.join(map(str, as_paths(protect)))} is white all over, so it protects the whole photo. "
            "Paint black where the style may go."
        )
    regions = [read_masks(confine[number], photo, progress) if number in confine else None for number in numbers]
    return Sources(photo, paintings.pictures, protected, regions)


def read_masks(places: Masks, photo: Image.Image, progress: Listener, least_white: int = 128) -> Image.Image:
    masks = [_read_mask(path, photo, progress, least_white) for path in as_paths(places)]
    size = max(mask.size for mask in masks)
    return reduce(ImageChops.lighter, (mask.resize(size, Image.Resampling.BILINEAR) for mask in masks))


def _read_mask(path: Path, photo: Image.Image, progress: Listener, least_white: int) -> Image.Image:
    mask = flattened(read_picture(path, progress=progress), "black").convert("L")
    half_a_pixel = 0.5 / min(photo.size)
    if abs(mask.width * photo.height / (mask.height * photo.width) - 1) > _OTHER_SHAPE + half_a_pixel:
        raise InputError(
            f"{path} is {mask.width} x {mask.height}, but the photo is {photo.width} x {photo.height}. "
            "Give a mask of the photo's shape."
        )
    if np.asarray(mask).max() < least_white:
        raise InputError(f"{path} marks nothing. Paint the region white, on black or on a clear layer.")
    return mask


def is_same_picture(a: Image.Image, b: Image.Image, side: int = 48) -> bool:
    """Whether they are one picture, also in another size or format, when seen `side` pixels wide."""
    small = [one.resize((side, side), Image.Resampling.BILINEAR, reducing_gap=3).convert("RGBA") for one in (a, b)]
    first, second = (np.asarray(one.convert("RGBa"), float) for one in small)
    opaque = np.maximum(first, second)[..., 3].mean() / 255
    return bool(np.abs(first - second)[..., :3].mean() <= _RESAVING * opaque)
