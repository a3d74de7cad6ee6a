"""The contact sheet: a whole set in one picture."""

from collections.abc import Sequence
from importlib.util import find_spec
from math import ceil
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from mostyle.io.pictures import fitted_size, resized

# The long side of a picture
_LEAST_CELL = 256
_CELL = 512
_LEAST_COLUMN = 220
_GAP = 14
_CAPTION = 34
_PAPER = "#fafaf8"
_INK = "#24262b"
# The chequers behind a picture's clear parts, and their side
_CLEAR = "#dededc"
_CHECK = 8


def font(size: int) -> ImageFont.FreeTypeFont:
    """Matplotlib's own, which has the letters of most file names; found without importing it."""
    package = find_spec("matplotlib")
    assert package and package.origin
    return ImageFont.truetype(Path(package.origin).parent / "mpl-data/fonts/ttf/DejaVuSans.ttf", size)


def contact_sheet(pictures: Sequence[Image.Image], captions: Sequence[str], most_columns: int = 4) -> Image.Image:
    """The pictures at one long side, with a caption under each."""
    long_side = min(max(*pictures[0].size, _LEAST_CELL), _CELL)
    return grid([resized(one, fitted_size(one.size, long_side)) for one in pictures], captions, most_columns)


def grid(pictures: Sequence[Image.Image], captions: Sequence[str], most_columns: int) -> Image.Image:
    """The pictures as they are."""
    rows = ceil(len(pictures) / most_columns)
    columns = ceil(len(pictures) / rows)
    width = max(_LEAST_COLUMN, *(picture.width for picture in pictures))
    height = max(picture.height for picture in pictures)
    sheet = Image.new("RGB", (columns * (width + _GAP) + _GAP, rows * (height + _CAPTION + _GAP) + _GAP // 2), _PAPER)
    pen = ImageDraw.Draw(sheet)
    letters = font(17 if width > 380 else 13)
    for number, (picture, caption) in enumerate(zip(pictures, captions, strict=True)):
        row, column = divmod(number, columns)
        left = _GAP + column * (width + _GAP)
        bottom = _GAP + height + row * (height + _CAPTION + _GAP)
        corner = left, bottom - picture.height
        if picture.mode == "RGBA":
            sheet.paste(_CLEAR, corner, _chequers(picture.size))
        sheet.paste(picture, corner, picture if picture.mode == "RGBA" else None)
        while letters.getlength(caption) > width:
            caption = caption[:-2] + "…"
        pen.text((left, bottom + 7), caption, _INK, letters)
    return sheet


def _chequers(size: tuple[int, int]) -> Image.Image:
    return Image.fromarray((np.indices(size[::-1]) // _CHECK).sum(0) % 2 == 1)
