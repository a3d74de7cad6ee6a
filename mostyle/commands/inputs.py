"""Reads and checks all that a set is made from, before any long work."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations
from pathlib import Path

import numpy as np
from PIL import Image

from core.app.errors import InputError, require_range
from core.app.files import Place
from mostyle.io.pictures import fitted_size, read_picture
from mostyle.runs.run import Sources
from mostyle.settings import MAX_STYLES, MIN_SIDE, Settings


def read_styles(paths: Sequence[Path], settings: Settings) -> list[Image.Image]:
    require_range("The number of styles", len(paths), 1, MAX_STYLES)
    if settings.styles_only and len(paths) == 1:
        raise InputError("With --styles-only the styles compete with each other. Give at least two.")
    with ThreadPoolExecutor(2) as pool:
        paintings = list(pool.map(read_picture, paths))
    for (first, a), (second, b) in combinations(zip(paths, paintings, strict=True), 2):
        if _same(a, b):
            raise InputError(f"{first} and {second} are the same picture. Give each style once.")
    return paintings


def read_sources(
    path: Path,
    styles: Sequence[Path],
    paintings: list[Image.Image],
    protect: Place | None,
    confine: Mapping[int, Place],
    settings: Settings,
) -> Sources:
    photo = read_picture(path)
    if min(photo.size) < MIN_SIDE:
        raise InputError(
            f"{path} is only {photo.width} x {photo.height} pixels. Give a photo of at least {MIN_SIDE} each way."
        )
    if min(fitted_size(photo.size, settings.long_side)) < MIN_SIDE:
        least = -(-MIN_SIDE * max(photo.size) // min(photo.size))
        raise InputError(
            f"{path} is too thin: its short side would be under {MIN_SIDE} pixels. Crop it, or use --size {least}."
        )
    for style, painting in zip(styles, paintings, strict=True):
        if _same(photo, painting):
            raise InputError(
                f"{style} is the same picture as {path}, so there is nothing to trade. Choose another style."
            )
    for number in confine:
        require_range("The number of the style to confine", number, 1, len(styles))

    free = None if protect is None else _read_mask(Path(protect), photo)
    if free is not None and np.asarray(free).min() > 127:
        raise InputError(
            f"{protect} is white all over, so it protects the whole photo. Paint black where the style may go."
        )
    regions = [_read_mask(Path(confine[k]), photo) if k in confine else None for k in range(1, len(styles) + 1)]
    return Sources(photo, paintings, free, regions)


def _read_mask(path: Path, photo: Image.Image) -> Image.Image:
    mask = read_picture(path, background="black").convert("L")
    if abs(mask.width * photo.height / (mask.height * photo.width) - 1) > 0.02:
        raise InputError(
            f"{path} is {mask.width} x {mask.height}, but the photo is {photo.width} x {photo.height}. "
            "Give a mask of the photo's shape."
        )
    if np.asarray(mask).max() < 128:
        raise InputError(f"{path} marks nothing. Paint the region white, on black or on a clear layer.")
    return mask


def _same(a: Image.Image, b: Image.Image) -> bool:
    """Also in another size or format."""
    small = [
        np.asarray(picture.resize((48, 48), Image.Resampling.BILINEAR, reducing_gap=3), float) for picture in (a, b)
    ]
    return bool(np.abs(small[0] - small[1]).mean() < 1.5)
