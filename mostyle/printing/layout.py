"""From a size as people give it to the pixels of a print, and the part of the picture that fills them."""

import re
from dataclasses import dataclass
from math import prod

from core.app.errors import InputError, require_range
from mostyle.engine.pixels import Size
from mostyle.printing.boxes import Box
from mostyle.settings import MAX_DPI, MAX_PRINT_PIXELS, MAX_PRINT_SIDE, MIN_SIDE

TILE = 512  # a print is painted in squares of this side
_NUMBER = r"(\d{1,9}(?:[.,]\d{1,2})?)"
_SIZE = re.compile(rf'{_NUMBER}(?:(?:cm|mm|in)?[x\u00d7*]{_NUMBER})?(px|cm|mm|in|inch|inches|")?')
_PER_INCH = {"cm": 2.54, "mm": 25.4, "in": 1, "inch": 1, "inches": 1, '"': 1}
_KEPT_END = {"left": 0.0, "top": 0.0, "centre": 0.5, "center": 0.5, "right": 1.0, "bottom": 1.0}
_SLIVER = 0.02  # of the picture: so small a crop may be at any end


@dataclass(frozen=True)
class Layout:
    """The whole picture is enlarged to `size`, and `box` of that is printed."""

    size: Size
    box: Box
    dpi: int

    @property
    def kept(self) -> float:
        return prod(self.box.size) / prod(self.size)

    @property
    def bands(self) -> list[list[Box]]:
        """The rows of tiles."""
        left, top, right, bottom = self.box
        return [
            [Box(x, y, min(x + TILE, right), min(y + TILE, bottom)) for x in range(left, right, TILE)]
            for y in range(top, bottom, TILE)
        ]


def layout_of(picture: Size, size: int | str, dpi: int, crop: str | float, turn: bool = False) -> Layout:
    """`size` is a long side, or a width and a height. With `turn`, the longer of those goes along the picture's."""
    require_range("The dpi", dpi, 1, MAX_DPI)
    sides = _pixels(str(size), dpi)
    if len(sides) == 1:
        height, width = (max(1, round(side * sides[0] / max(picture))) for side in picture)
    elif turn:
        height, width = sorted(sides, reverse=picture[0] > picture[1])
    else:
        width, height = sides
    _require_printable(size, width, height, dpi)

    scale = max(height / picture[0], width / picture[1]) if len(sides) == 2 else 0
    spare_rows = max(round(picture[0] * scale) - height, 0)
    spare_columns = max(round(picture[1] * scale) - width, 0)
    place = _place(crop)
    wrong = ("left", "right") if spare_rows else ("top", "bottom")
    if crop in wrong and not turn and max(spare_rows / height, spare_columns / width) > _SLIVER:
        raise InputError(
            f"A print of {size} keeps this picture's {wrong[0]} and {wrong[1]} anyway. "
            f"Give --crop {'top or bottom' if spare_rows else 'left or right'}, or a number from 0 to 1."
        )
    left, top = round(spare_columns * place), round(spare_rows * place)
    return Layout((height + spare_rows, width + spare_columns), Box(left, top, left + width, top + height), dpi)


def _pixels(size: str, dpi: int) -> list[int]:
    spelled = "".join(size.lower().split())
    found = _SIZE.fullmatch(spelled)
    if not found or len(set(re.findall("cm|mm|in|px", spelled))) > 1:
        raise InputError(f"The size is {size!r}. Give a long side in pixels, as 3000, or a size as 60x40cm or 24x16in.")
    scale = dpi / _PER_INCH[found[3]] if found[3] in _PER_INCH else 1
    return [round(float(side.replace(",", ".")) * scale) for side in found.group(1, 2) if side]


def _require_printable(size: int | str, width: int, height: int, dpi: int) -> None:
    stated = f"A size of {size} at {dpi} dpi is {width} x {height} pixels"
    has_no_unit = re.fullmatch(r"\d{1,3}\s*x\s*\d{1,3}", str(size)) and max(width, height) < 200
    if min(width, height) < MIN_SIDE or has_no_unit:
        raise InputError(f"{stated}, which is too small to print. Give a larger size, or a unit as in 60x40cm.")
    if max(width, height) > MAX_PRINT_SIDE or width * height > MAX_PRINT_PIXELS:
        raise InputError(
            f"{stated}. A print has at most {MAX_PRINT_PIXELS // 10**6} megapixels, and {MAX_PRINT_SIDE} a side. "
            "Lower --dpi: large prints are seen from further away."
        )


def _place(crop: str | float) -> float:
    try:
        place = _KEPT_END[crop] if isinstance(crop, str) and crop in _KEPT_END else float(crop)
    except ValueError:
        raise InputError(
            f"The crop is {crop!r}. Give left, right, top, bottom, centre or a number from 0 to 1."
        ) from None
    require_range("The crop", place, 0.0, 1.0)
    return place
