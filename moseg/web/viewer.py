"""One predicted scan, held so that any slice at any place on the range is quick to draw."""

import numpy as np
import torch
from PIL import Image

from core.app.front import member_colours
from moseg.inference.prediction import Prediction, disagreement
from moseg.portable.readings import above, most_probable, neighbours, weighted
from moseg.reporting.overlay import OBSERVER_COLOURS, View, default_window, draw, is_colour

CHOSEN_COLOUR = "#FFFFFF"


class Viewer:
    def __init__(self, name: str, prediction: Prediction, outlines: dict[str, np.ndarray]) -> None:
        self.name, self.prediction, scan = name, prediction, prediction.scan
        self.view, self.window = View.of(scan), default_window(scan)
        self.pixels = self.view.slices(scan.data)[:, : 3 if is_colour(scan) else 1]
        self.outlines = {observer: self.view.slices(mask[None])[:, 0] for observer, mask in outlines.items()}

        maps = prediction.maps
        p, self.labels, self.positions = len(prediction), maps.labels, maps.positions
        stored = [maps.mean] if maps.decoding.anonymous else [maps.output(k) for k in range(p)]
        self.maps = torch.from_numpy(np.stack([self.view.slices(one).swapaxes(0, 1) for one in stored]))

        # A voxel on which all outputs agree is the same anywhere between them, so only the rest need counting again.
        masks = [self._classes(self.maps, position) for position in self.positions]
        disputed = disagreement(masks) > 0
        self.agreed = np.count_nonzero(masks[0][~disputed])
        self.disputed = torch.from_numpy(self.maps.numpy()[:, :, disputed])
        areas = np.count_nonzero(masks[p // 2], (1, 2))
        self.best_slice = int(areas.argmax()) if areas.any() else len(areas) // 2

    def _classes(self, maps: torch.Tensor, position: float) -> np.ndarray:
        own = self.prediction.maps
        if own.decoding.anonymous:
            return above(maps[0].numpy(), own.cuts(own.generosity(position)))
        return most_probable(lambda label: weighted(maps[:, label], neighbours(position, len(maps))), self.labels)

    def size(self, position: float) -> str:
        voxels = self.agreed + np.count_nonzero(self._classes(self.disputed, position))
        scan = self.prediction.scan
        if volume := scan.millilitres_per_voxel:
            return f"{voxels * volume:,.2f} mL"
        area = scan.square_millimetres_per_pixel
        return f"{voxels * area:,.1f} mm²" if area else f"{voxels:,} pixels"

    def picture(
        self, index: int, position: float, window: tuple[float, float], outputs: bool, observers: bool, disputed: bool
    ) -> Image.Image:
        maps, contours, heat = self.maps[:, :, index], [], None
        masks = [self._classes(maps, own) for own in self.positions] if outputs or disputed else []
        if disputed:
            heat = disagreement(masks) / max(len(masks) // 2, 1)
        if outputs:
            contours += [(mask, colour, 2) for mask, colour in zip(masks, member_colours(len(masks)), strict=True)]
        if observers:
            contours += [
                (mask[index], colour, 2) for mask, colour in zip(self.outlines.values(), OBSERVER_COLOURS, strict=False)
            ]
        contours.append((self._classes(maps, position), CHOSEN_COLOUR, 3))
        return draw(self.pixels[index], window, self.view.aspect, contours, heat)
