"""The contact sheet: a whole set in one picture."""

from collections.abc import Sequence
from importlib.util import find_spec
from math import ceil
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from mostyle.io.pictures import fitted_size, resized

_CELL, _GAP, _CAPTION = 512, 14, 34
_PAPER, _INK = "#fafaf8", "#24262b"


def _font(size: int) -> ImageFont.FreeTypeFont:
    """Matplotlib's own, which has the letters of most file names; found without importing it."""
    package = find_spec("matplotlib")
    assert package and package.origin
    return ImageFont.truetype(Path(package.origin).parent / "mpl-data/fonts/ttf/DejaVuSans.ttf", size)


def contact_sheet(pictures: Sequence[Image.Image], captions: Sequence[str], most_columns: int = 4) -> Image.Image:
    """A grid, with a caption under each picture."""
    width, height = fitted_size(pictures[0].size, min(max(*pictures[0].size, 256), _CELL))
    rows = ceil(len(pictures) / most_columns)
    columns, cell = ceil(len(pictures) / rows), max(width, 220)
    sheet = Image.new("RGB", (columns * (cell + _GAP) + _GAP, rows * (height + _CAPTION + _GAP) + _GAP // 2), _PAPER)
    pen, font = ImageDraw.Draw(sheet), _font(17 if cell > 380 else 13)
    for k, (picture, caption) in enumerate(zip(pictures, captions, strict=True)):
        left, top = _GAP + k % columns * (cell + _GAP), _GAP + k // columns * (height + _CAPTION + _GAP)
        sheet.paste(resized(picture, (width, height)), (left, top))
        while font.getlength(caption) > cell:
            caption = caption[:-2] + "…"
        pen.text((left, top + height + 7), caption, _INK, font)
    return sheet
