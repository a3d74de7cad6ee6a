"""The slices that a report shows."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image
from scipy import ndimage

from core.app.front import member_colours
from moseg.cases.validation import Outlined
from moseg.inference.prediction import disagreement
from moseg.io.writers import SPREAD_COLOURS
from moseg.reporting.cases import Answer
from moseg.reporting.overlay import OBSERVER_COLOURS, View, default_window, draw, is_colour

# Pixels across a sample: single ones must stay visible
_MOST_SHOWN = 200
_LEAST_SHOWN = 48


@dataclass(frozen=True)
class Sample:
    name: str
    panels: dict[str, str]  # each caption and its picture's data address


def data_address(picture: Image.Image) -> str:
    file = io.BytesIO()
    picture.save(file, "PNG", compress_level=3)
    return "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()


def sample(case: Outlined, answer: Answer | None = None) -> Sample:
    """A close look at the place where the observers differ most."""
    view = View.of(case.scan)
    observers = view.slices(np.stack(case.outlines))
    marked = observers.max(1) > 0
    disputed = (observers != observers[:, :1]).any(1)
    index = int((disputed.sum((1, 2)) + marked.sum((1, 2))).argmax())
    crop: Any = (..., *_close_up(marked[index], disputed[index] if disputed.any() else marked[index]))
    pixels = view.slices(case.scan.data)[index, : 3 if is_colour(case.scan) else 1][crop]
    # Paler and darker than the scan, so that every contour's colour stands out.
    pixels = 0.3 * pixels + 0.7 * pixels.mean(0)
    level, width = default_window(case.scan)
    window = level + 0.25 * width, 1.5 * width

    def shown(masks: Sequence[np.ndarray]) -> list[np.ndarray]:
        return [view.slices(mask[None])[index, 0][crop] for mask in masks]

    def panel(masks: Sequence[np.ndarray], colours: Sequence[str], heat: np.ndarray | None = None) -> str:
        contours = [(plane, colour, 2) for plane, colour in zip(shown(masks), colours, strict=True)]
        return data_address(draw(pixels, window, view.aspect, contours, heat, side=440))

    panels = {"The observers": panel(case.outlines, [OBSERVER_COLOURS[k] for k in np.flatnonzero(case.outlined)])}
    if answer is None:
        outvoted = disagreement(shown(case.outlines)) / max(len(case.outlines) // 2, 1)
        return Sample(case.name, panels | {"Where they disagree": panel([], [], outvoted)})
    if len(answer.masks) > 1:
        panels["The masks"] = panel(answer.masks, member_colours(len(answer.masks)))
    spread = {"outer": answer.outer, "inner": answer.inner, "consensus": answer.consensus}
    panels["Inner, consensus and outer"] = panel(list(spread.values()), [SPREAD_COLOURS[name] for name in spread])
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
