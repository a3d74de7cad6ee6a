"""A set's images, sheet, plot and record, written from the engine's state."""

from contextlib import suppress

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from core.app.files import FileInUseError, fresh_file
from mostyle.engine.optimiser import Optimiser
from mostyle.engine.pixels import fitted, shrink, size_of
from mostyle.engine.roles import ranked_strengths
from mostyle.engine.state import State
from mostyle.io.writing import write_picture
from mostyle.runs.run import Result, Run
from mostyle.runs.tensors import to_picture
from mostyle.views.plot import front_plot
from mostyle.views.sheet import contact_sheet

_PREVIEW = 512  # pixels on the long side


class Outputs:
    def __init__(self, run: Run, optimiser: Optimiser, photo: Image.Image) -> None:
        self.run = run
        self.optimiser = optimiser
        self.pyramid = optimiser.pyramid
        self.photo = photo

    def previews(self, state: State) -> list[Image.Image]:
        """The images as they stand, nearest to the photo first, no larger than a screen needs."""
        state = state.of_first(self.run.settings.p)
        size = fitted(self.pyramid.size, _PREVIEW)
        smaller = state.images.shape[2] < size[0]
        images = self.optimiser.enlarged(state, size) if smaller else shrink(state.images, size)
        return self._pictures(self.pyramid.coloured(images, state.mixes)[_order(state.distances)])

    def _pictures(self, images: Tensor) -> list[Image.Image]:
        opacity = self.pyramid.opacity(size_of(images))[0]
        return [to_picture(torch.cat([image, opacity])) for image in images]

    def refresh_sheet(self, state: State) -> None:
        state = state.of_first(self.run.settings.p)
        with suppress(FileInUseError):
            write_picture(self.run.sheet, self._sheet(self.previews(state), self._results(state, state.distances)))

    def write(self, state: State) -> None:
        """Everything. The record goes last, so that it never names what is not there."""
        run = self.run
        state = state.of_first(run.settings.p)
        distances = self.optimiser.distances(state.images, state.mixes)
        run.results = self._results(state, distances)
        run.finished = not state.rounds_left
        images = self.optimiser.enlarged(state, self.pyramid.size)
        order = _order(distances)
        pictures = self._pictures(self.pyramid.coloured(images, state.mixes)[order])
        for path, picture in zip(run.images, pictures, strict=True):
            write_picture(path, picture)
        if run.settings.painting_colours < 1:
            for result, picture in zip(run.results, self._pictures(images[order]), strict=True):
                run.painted(result).parent.mkdir(exist_ok=True)
                write_picture(run.painted(result), picture)
        self._write_last_sheet(self._sheet(pictures, run.results))
        if run.plot:
            write_picture(run.plot, plot_of(run, pictures)[0])
        run.save()

    def _results(self, state: State, distances: Tensor) -> list[Result]:
        strengths = ranked_strengths(distances[:, 0], state.mixes) if state.strengths is None else state.strengths
        columns = [one[_order(distances)].tolist() for one in (distances, state.weights, state.mixes, strengths)]
        return [Result(f"{number}.png", *row) for number, row in enumerate(zip(*columns, strict=True), 1)]

    def _write_last_sheet(self, sheet: Image.Image) -> None:
        try:
            write_picture(self.run.sheet, sheet)
        except FileInUseError:
            self.run.sheet_name = fresh_file(self.run.folder / "sheet", ".png").name
            write_picture(self.run.sheet, sheet)

    def _sheet(self, pictures: list[Image.Image], results: list[Result]) -> Image.Image:
        captions = [f"{number}  {self.run.label(result)}" for number, result in enumerate(results, 1)]
        return contact_sheet([self.photo, *pictures], ["The photo", *captions])


def plot_of(run: Run, pictures: list[Image.Image], compact: bool = False) -> tuple[Image.Image, np.ndarray]:
    first = int(run.settings.styles_only)
    distances = np.array([result.distances[first:] for result in run.results])
    return front_plot(pictures, distances, ["the photo", *run.style_names][first:], compact)


def _order(distances: Tensor) -> Tensor:
    return distances[:, 0].argsort(stable=True)
