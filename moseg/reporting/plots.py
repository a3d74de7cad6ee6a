"""The report's sample slices and plots."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.ticker import LogLocator
from PIL import Image
from scipy import ndimage

from core.app.front import draw_front, member_colours, new_figure, plain, rendered
from moseg.cases.validation import Outlined
from moseg.inference.prediction import disagreement
from moseg.reporting.overlay import OBSERVER_COLOURS, View, default_window, draw, is_colour

_MOST_SHOWN, _LEAST_SHOWN = 200, 48  # pixels across a sample: single ones must stay visible


@dataclass(frozen=True)
class Sample:
    name: str
    panels: dict[str, str]  # each caption and its picture's data address


def data_address(picture: Image.Image) -> str:
    file = io.BytesIO()
    picture.save(file, "PNG", compress_level=3)
    return "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()


def sample(case: Outlined, masks: Sequence[np.ndarray] = ()) -> Sample:
    """A close look at the place where the observers differ most."""
    view = View.of(case.scan)
    observers = view.slices(case.masks)
    marked = observers.max(1) > 0
    interest = (observers != observers[:, :1]).any(1).sum((1, 2)) + marked.sum((1, 2))
    index = int(interest.argmax())
    crop: Any = (..., *_close_up(marked[index], (observers[index] != observers[index, :1]).any(0)))
    pixels = view.slices(case.scan.data)[index, : 3 if is_colour(case.scan) else 1][crop]
    # Paler and darker than the scan, so that every contour's colour stands out.
    pixels = 0.3 * pixels + 0.7 * pixels.mean(0)
    level, width = default_window(case.scan)
    window = level + 0.25 * width, 1.5 * width

    def panel(planes: Sequence[np.ndarray] | np.ndarray, colours: Sequence[str], heat: np.ndarray | None = None) -> str:
        contours = [(plane, colour, 2) for plane, colour in zip(planes, colours, strict=False)]
        return data_address(draw(pixels, window, view.aspect, contours, heat, side=440))

    panels = {"The observers": panel(observers[index][crop], OBSERVER_COLOURS)}
    outputs = [view.slices(mask[None])[index, 0][crop] for mask in masks]
    if outputs:
        panels["The outputs"] = panel(outputs, member_colours(len(outputs)))
    compared = outputs or list(observers[index][crop])
    panels[f"Where the {'outputs' if outputs else 'observers'} disagree"] = panel(
        [], [], disagreement(compared) / max(len(compared) // 2, 1)
    )
    return Sample(case.name, panels)


def _close_up(marked: np.ndarray, disputed: np.ndarray) -> list[slice]:
    box = (ndimage.find_objects(marked.astype(np.uint8)) or [tuple(slice(0, length) for length in marked.shape)])[0]
    side = max(int(1.5 * max(part.stop - part.start for part in box)), _LEAST_SHOWN)
    centre = [(part.start + part.stop) // 2 for part in box]
    if side > 1.5 * _MOST_SHOWN and marked[box].mean() < 0.3:  # thin structures all over the picture
        side = _MOST_SHOWN
        centre = np.unravel_index(
            ndimage.uniform_filter(disputed.astype(np.float32), side, mode="constant").argmax(), marked.shape
        )  # type: ignore[assignment]
    starts = [
        max(min(middle - side // 2, length - side), 0) for middle, length in zip(centre, marked.shape, strict=True)
    ]
    return [slice(start, start + side) for start in starts]


def fronts_plot(dices: np.ndarray, observers: Sequence[str]) -> Image.Image:
    """From `dices (cases, p, observers)`: each case's front, and the mean one."""
    figure = new_figure(10, 4.2)
    each, mean = figure.subplots(1, 2)
    names = [f"Dice to {name}" for name in observers]
    pair = dices[:60, :, [0, -1]]
    each.plot(pair[..., 0].T, pair[..., 1].T, color="0.75", linewidth=1, zorder=1)
    each.scatter(*pair.reshape(-1, 2).T, c=member_colours(dices.shape[1]) * len(pair), s=18, zorder=2)
    each.set(
        title="Each case" if len(dices) <= 60 else "The first 60 cases", xlabel=plain(names[0]), ylabel=plain(names[-1])
    )
    each.spines[["top", "right"]].set_visible(False)
    draw_front(mean, dices.mean(0), names)
    mean.set_title("Mean of the cases")
    return rendered(figure)


def curves_plot(curves: Sequence[Sequence[dict[str, Any]]], observers: Sequence[str]) -> Image.Image:
    """From each fold's learning curve: the two ends' losses by step, and the last held-out front."""
    figure = new_figure(10, 4.7)
    over_time, front = figure.subplots(1, 2)
    for fold, curve in enumerate(curves):
        for end in {0, -1} if len(observers) > 1 else {0}:
            for kind, line in (("training", ":"), ("validation", "-")):
                losses, colour = [point[kind][end][end] for point in curve], OBSERVER_COLOURS[end % len(observers)]
                label = None if fold else plain(f"{kind}: {observers[end]}'s end")
                over_time.plot([point["step"] for point in curve], losses, line, color=colour, label=label)
    over_time.set(title="Learning curves", xlabel="Step", ylabel="Loss", yscale="log")
    over_time.yaxis.set_major_locator(LogLocator(subs=(1, 2, 3, 5)))
    over_time.yaxis.set_major_formatter("{x:g}")
    over_time.minorticks_off()
    figure.legend(loc="outside lower left", ncols=2, frameon=False)
    over_time.spines[["top", "right"]].set_visible(False)
    draw_front(
        front, np.mean([curve[-1]["validation"] for curve in curves], 0), [f"Loss to {name}" for name in observers]
    )
    front.set_title("Validation losses at the last step")
    return rendered(figure)
