"""One predicted scan, held so that any slice, in any plane and at any place on the range, is quick to draw."""

from dataclasses import dataclass
from itertools import cycle

import numpy as np
from PIL import Image

from core.app.front import member_colours
from moseg.inference.prediction import Prediction, disagreement
from moseg.inference.review import review
from moseg.io.writers import SPREAD_COLOURS
from moseg.portable.readings import label_counts
from moseg.reporting.overlay import OBSERVER_COLOURS, PROBABILITY, View, default_window, draw, is_colour

# Of the chosen mask's labels: bright, and unlike the spread's and the first observers'
_LABEL_COLOURS = ("#FFE100", "#7CFF4F", "#C792FF", "#FF9A3D", "#4F9DFF", "#FFC4E1", "#B5A642", "#9BE8D8")


@dataclass(frozen=True)
class Layers:
    spread: bool
    probability: bool
    outlines: bool
    masks: bool


def label_colour(label: int) -> str:
    """From 0."""
    return _LABEL_COLOURS[label % len(_LABEL_COLOURS)]


class Viewer:
    """Its arrays lie in the scan's own axes."""

    def __init__(self, prediction: Prediction, outlines: dict[str, np.ndarray], remark: str = "") -> None:
        self.prediction = prediction
        self.outlines = outlines
        self.remark = remark
        maps = prediction.maps
        scan = prediction.scan
        self.planes = View.planes(scan)
        self.window = default_window(scan)
        self.review = review(prediction)
        self.spread = maps.spread()
        self.outputs = maps.line(range(len(prediction)))
        # A voxel on which all masks agree is the same anywhere between them, so only the rest need counting again.
        masks = [maps.classes_from(self.outputs, position) for position in maps.positions]
        disputed = disagreement(masks) > 0
        self.agreed = label_counts(masks[0] * ~disputed, maps.labels)
        self.disputed = self.outputs[:, :, disputed]
        self.best_slices = {name: _fullest(view.slices(maps.consensus[None])) for name, view in self.planes.items()}

    def slice_count(self, plane: str) -> int:
        return len(self.planes[plane].slices(self.prediction.scan.data))

    def volumes(self, position: float) -> np.ndarray:
        """Of each label, in the scan's unit."""
        maps = self.prediction.maps
        voxels = self.agreed + label_counts(maps.classes_from(self.disputed, position), maps.labels)
        return voxels * self.prediction.scan.voxel_size[0]

    def legend(self, layers: Layers) -> list[tuple[str, str]]:
        """The name and colour of each contour but the chosen mask's."""
        keys: list[tuple[str, str]] = []
        if layers.spread:
            keys += [(name, SPREAD_COLOURS[name]) for name in ("inner", "consensus", "outer")]
        if layers.masks:
            keys += [(f"mask {k}", colour) for k, colour in enumerate(member_colours(len(self.prediction)), 1)]
        if layers.outlines:
            keys += zip(self.outlines, cycle(OBSERVER_COLOURS))
        return keys

    def picture(
        self, plane: str, index: int, position: float, window: tuple[float, float], layers: Layers
    ) -> Image.Image:
        view = self.planes[plane]
        maps = self.prediction.maps
        scan = self.prediction.scan

        def cut(volume: np.ndarray) -> np.ndarray:
            return view.slices(volume[None])[index, 0]

        outputs = np.stack([view.slices(output)[index] for output in self.outputs])
        shown = [cut(self.spread[name]) for name in ("inner", "consensus", "outer") if layers.spread]
        shown += [maps.classes_from(outputs, own) for own in maps.positions if layers.masks]
        shown += [cut(outline) for outline in self.outlines.values() if layers.outlines]
        contours = [(classes, colour, 2) for classes, (_, colour) in zip(shown, self.legend(layers), strict=True)]
        chosen = maps.classes_from(outputs, position)
        contours += [((chosen == k + 1).view(np.uint8), label_colour(k), 3) for k in range(maps.labels)]
        heat = cut(maps.any_label) / 255 if layers.probability else None
        pixels = view.slices(scan.data)[index, : 3 if is_colour(scan) else 1]
        return draw(pixels, window, view.aspect, contours, heat, PROBABILITY)


def _fullest(slices: np.ndarray) -> int:
    areas = np.count_nonzero(slices, (1, 2, 3))
    return int(areas.argmax()) if areas.any() else len(areas) // 2
