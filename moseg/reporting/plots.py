"""The report's plots."""

from collections.abc import Sequence
from math import ceil
from string import ascii_uppercase
from typing import Any

import numpy as np
from matplotlib.ticker import LogLocator, MaxNLocator
from PIL import Image

from core.app.front import draw_front, member_colours, new_figure, plain, rendered
from moseg.reporting.estimates import LIMIT
from moseg.reporting.overlay import OBSERVER_COLOURS

# Letters that fit under an axis, or across a matrix
_LONGEST_NAME = 20
_LONGEST_TOGETHER = 44
_LAST_DRAWN = "\u052f"  # matplotlib's own font has Latin, Greek and Cyrillic
_MOST_CASES = 60
_MOST_PANELS = 6
_WIDE_RANGE = 5  # of losses, as a ratio; a narrower one may hold only one of a logarithmic axis's ticks


def short_names(names: Sequence[str]) -> list[str]:
    """The names themselves if all of them fit a plot, and otherwise A, B, C."""
    together = "".join(names)
    fit = max(map(len, names)) <= _LONGEST_NAME and len(together) <= _LONGEST_TOGETHER and max(together) <= _LAST_DRAWN
    return list(names if fit else ascii_uppercase[: len(names)])


def fronts_plot(dices: np.ndarray, observers: Sequence[str]) -> Image.Image:
    """From `dices (cases, p, 2)`: each case's front, and the mean one."""
    figure = new_figure(10, 4.2)
    each, mean = figure.subplots(1, 2)
    names = [f"Dice to {name}" for name in short_names(observers)]
    shown = dices[:_MOST_CASES]
    each.plot(shown[..., 0].T, shown[..., 1].T, color="0.75", linewidth=1, zorder=1)
    each.scatter(*shown.reshape(-1, 2).T, c=member_colours(dices.shape[1]) * len(shown), s=18, zorder=2)
    title = "Each case" if len(dices) <= _MOST_CASES else f"The first {_MOST_CASES} cases"
    each.set(title=title, xlabel=plain(names[0]), ylabel=plain(names[1]))
    each.spines[["top", "right"]].set_visible(False)
    draw_front(mean, dices.mean(0), names)
    mean.set_title("Mean of the cases")
    return rendered(figure)


def volumes_plot(by_label: dict[str, np.ndarray], unit: str) -> Image.Image:
    """Bland and Altman's plot, for the first few labels, from the consensus's and the observers' volumes."""
    labels = list(by_label.items())[:_MOST_PANELS]
    rows = ceil(len(labels) / 2)
    figure = new_figure(5 * min(len(labels), 2), 3.6 * rows)
    for k, (title, volumes) in enumerate(labels, 1):
        axes = figure.add_subplot(rows, min(len(labels), 2), k)
        gaps = volumes[:, 0] - volumes[:, 1]
        axes.axhline(0, color="0.85")
        for deviations, line in ((-LIMIT, ":"), (0, "-"), (LIMIT, ":")):
            axes.axhline(gaps.mean() + deviations * gaps.std(ddof=1), color="0.3", linestyle=line, linewidth=1)
        axes.scatter(volumes.mean(1), gaps, s=18, color=OBSERVER_COLOURS[-1], alpha=0.75, zorder=3)
        axes.set(xlabel=f"Mean of the two, {unit}", ylabel=f"Consensus minus observers, {unit}")
        if len(by_label) > 1:
            axes.set_title(plain(title) if short_names([title]) == [title] else f"Label {k} of the tables")
        axes.spines[["top", "right"]].set_visible(False)
    return rendered(figure)


def curves_plot(curves: Sequence[Sequence[dict[str, Any]]], observers: Sequence[str]) -> Image.Image:
    """From each fold's learning curve: the two ends' losses by step."""
    figure = new_figure(8, 3.8)
    names = short_names(observers)
    axes = figure.subplots()
    for fold, curve in enumerate(curves):
        for end in {0, -1} if len(names) > 1 else {0}:
            for kind, line in (("training", ":"), ("validation", "-")):
                losses = [point[kind][end][end] for point in curve]
                colour = OBSERVER_COLOURS[end % len(names)]
                label = None if fold else plain(f"{kind}: {names[end]}")
                axes.plot([point["step"] for point in curve], losses, line, marker=".", color=colour, label=label)
    axes.set(xlabel="Step", ylabel="Loss", yscale="log")
    low, high = axes.get_ylim()
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 3, 5)) if high > _WIDE_RANGE * low else MaxNLocator(6))
    axes.yaxis.set_major_formatter("{x:g}")
    axes.minorticks_off()
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside right upper", frameon=False)
    return rendered(figure)
