"""The pictures that show a whole set: the contact sheet and the trade-off plot."""

from collections.abc import Sequence
from importlib.util import find_spec
from math import ceil
from pathlib import Path
from textwrap import fill

import numpy as np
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


def front_plot(
    pictures: Sequence[Image.Image],
    distances: np.ndarray,
    objectives: Sequence[str],
    chosen: int | None = None,
    compact: bool = False,
) -> tuple[Image.Image, np.ndarray]:
    """The plot of `distances (p, m)` over a row of thumbnails, and each member's pixel positions in it, `(p, n, 2)`."""
    from core.app.front import draw_front, member_colours, new_figure, rendered

    p, m = distances.shape
    columns = max(5, ceil(p / ceil(p / 8)))
    rows = ceil(p / columns)
    figure = new_figure(5, 3.2 + 0.9 * rows) if compact else new_figure(9, 4.6 + 1.5 * rows)
    grid = figure.add_gridspec(1 + rows, columns, height_ratios=[3.2] + [1] * rows)
    axes = figure.add_subplot(grid[0, :])
    width = int(10 * figure.get_figwidth()) // m
    short = [name if m == 2 else fill(name, width, max_lines=2, placeholder="…") for name in objectives]
    marks = draw_front(
        axes, distances, [f"Distance from {name[:width]}" for name in short] if m == 2 else short, chosen
    )
    if m > 2:
        axes.set_ylabel("Distance from each")
    axes.set_title(
        "Lower is more alike" + (". Click to choose." if compact else ": no image can be close to everything"),
        loc="left",
    )

    thumbnails = []
    for k, (picture, colour) in enumerate(zip(pictures, member_colours(p), strict=True)):
        panel = figure.add_subplot(grid[1 + k // columns, k % columns], xticks=[], yticks=[])
        panel.imshow(resized(picture, fitted_size(picture.size, 200)))
        panel.set_xlabel(str(k + 1), weight="bold")
        panel.spines[:].set(color=colour, linewidth=7 if k == chosen else 3)
        thumbnails.append(panel)
    plot = rendered(figure)
    places = np.array(
        [
            [*axes.transData.transform(own), panel.transAxes.transform((0.5, 0.5))]
            for own, panel in zip(marks, thumbnails, strict=True)
        ]
    )
    return plot, places * (1, -1) + (0, plot.height)
