"""The trade-off plot of a set, over its thumbnails."""

from collections.abc import Sequence
from math import ceil
from textwrap import fill

import numpy as np
from PIL import Image

from mostyle.io.pictures import fitted_size, resized


def front_plot(
    pictures: Sequence[Image.Image],
    distances: np.ndarray,
    objectives: Sequence[str],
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
    marks = draw_front(axes, distances, [f"Distance from {name[:width]}" for name in short] if m == 2 else short)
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
        panel.spines[:].set(color=colour, linewidth=3)
        thumbnails.append(panel)
    plot = rendered(figure)
    places = np.array(
        [
            [*axes.transData.transform(own), panel.transAxes.transform((0.5, 0.5))]
            for own, panel in zip(marks, thumbnails, strict=True)
        ]
    )
    return plot, places * (1, -1) + (0, plot.height)
