"""The trade-off plot: a curve for two objectives, and a line for each member across the axes for more."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from PIL import Image


def member_colours(p: int) -> list[str]:
    """From blue to yellow, rising in lightness, so that their order also shows to the colour-blind."""
    return [to_hex(colormaps["plasma"](shade)) for shade in np.linspace(0.12, 0.92, p)]


def new_figure(width: float, height: float) -> Figure:
    figure = Figure(figsize=(width, height), dpi=100, layout="constrained")
    FigureCanvasAgg(figure)
    return figure


def rendered(figure: Figure) -> Image.Image:
    canvas: Any = figure.canvas
    canvas.draw()
    return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")


def plain(text: str) -> str:
    """Keep matplotlib from reading a user's text as mathematics."""
    return text.replace("$", r"\$")


def draw_front(axes: Axes, points: np.ndarray, names: Sequence[str]) -> np.ndarray:
    """Draw `points (p, m)`, numbered from 1. Returns where each member's marks are, `(p, marks, 2)`, in data units."""
    p, m = points.shape
    if m == 2:
        marks = points[:, None]
        axes.plot(*points.T, color="0.7", zorder=1)
        axes.set(xlabel=plain(names[0]), ylabel=plain(names[1]))
        axes.locator_params(axis="x", nbins=5)  # close members need long numbers, which would run together
    else:
        marks = np.stack([np.arange(m) + min(0.028 * m, 0.7 / p) * (np.arange(p)[:, None] - (p - 1) / 2), points], 2)
        axes.set_xticks(range(m), [plain(name) for name in names])
    for k, (own, colour) in enumerate(zip(marks, member_colours(p), strict=True)):
        axes.plot(
            *own.T,
            "o-",
            color=colour,
            markersize=16,
            markeredgecolor="white",
            markeredgewidth=1.5,
            zorder=3,
        )
        for x, y in own:
            ink = "white" if k < 0.6 * p else "black"
            axes.text(
                x,
                y,
                str(k + 1),
                color=ink,
                ha="center",
                va="center_baseline",
                size=9,
                weight="bold",
                zorder=3.5,
            )
    axes.margins(0.1)
    axes.grid(color="0.92")
    axes.spines[["top", "right"]].set_visible(False)
    return marks
