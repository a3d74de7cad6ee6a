"""Carries a run from its present state to its finished folder."""

from functools import partial

import numpy as np
import torch
from PIL import Image

from core.app.errors import InputError
from core.app.progress import Listener
from mostyle.engine.optimise import Optimiser, State, first_state
from mostyle.engine.pixels import shrink, to_picture
from mostyle.engine.roles import assign_roles
from mostyle.engine.scene import Scene
from mostyle.engine.schedule import between_stages, set_stages
from mostyle.io.pictures import write_picture
from mostyle.network import Network
from mostyle.runs.checkpoint import Checkpoint
from mostyle.runs.pace import Pace
from mostyle.runs.run import Result, Run, Sources
from mostyle.views.sheet import contact_sheet, front_plot

_PREVIEW = 512


class Painting:
    def __init__(self, run: Run, sources: Sources, network: Network, progress: Listener) -> None:
        self.run, self.scene = run, Scene(sources, run.settings, network.device)
        self.stages = (between_stages if run.between else set_stages)(self.scene.size, run.settings)
        self.pace, self.checkpoint = Pace(progress, "Painting", run.folder), Checkpoint(run.checkpoint)
        self.optimiser = Optimiser(network, self.scene, self.stages, self.pace.tick)

    def complete(self) -> Run:
        run, state = self.run, self._first_state()
        self.pace.total = self.optimiser.work_left(state) + 0.8 * run.settings.p * self.stages[-1].work
        try:
            for state in self.optimiser.run(state):  # noqa: B020
                self.pace.tick(0, partial(self.previews, state))
                self.checkpoint.save_if_due(state, self._refresh_sheet)
            self._write(state, self.optimiser.distances(state.images), finished=True)
        except KeyboardInterrupt:
            self.checkpoint.save(state)
            self._write(state, state.distances, finished=False)
            raise KeyboardInterrupt(
                f'The images so far are in {run.folder}. Continue with: mostyle --resume "{run.folder}"'
            ) from None
        run.checkpoint.unlink(missing_ok=True)
        return run

    def previews(self, state: State) -> list[Image.Image]:
        """The images as they stand, nearest to the photo first, no larger than a screen needs."""
        scale = min(1, _PREVIEW / max(self.scene.size))
        size = max(1, round(self.scene.size[0] * scale)), max(1, round(self.scene.size[1] * scale))
        images = self.optimiser.enlarged(state, size) if state.images.shape[2] < size[0] else shrink(state.images, size)
        return [to_picture(image) for image in self.scene.coloured(images)[_order(state.distances)]]

    def _first_state(self) -> State:
        run = self.run
        if run.checkpoint.exists() or run.between:
            return self.checkpoint.load(self.scene.device)
        return first_state(
            self.scene, self.stages[0].size, *assign_roles(run.settings.p, len(run.styles), run.settings.styles_only)
        )

    def _results(self, state: State, distances: torch.Tensor) -> list[Result]:
        if not distances.isfinite().all():
            raise InputError(
                f"{self.run.folder}: the distances became NaN. Check the --weights file, or try --device cpu."
            )
        return [
            Result(
                f"{number}.png",
                distances[k].tolist(),
                state.weights[k].tolist(),
                state.mixes[k].tolist(),
                state.strengths[k].item(),
            )
            for number, k in enumerate(_order(distances).tolist(), 1)
        ]

    def _refresh_sheet(self, state: State) -> None:
        self._write_sheet(self.previews(state), self._results(state, state.distances))

    def _write_sheet(self, pictures: list[Image.Image], results: list[Result]) -> None:
        captions = [f"{number}  {self.run.label(result)}" for number, result in enumerate(results, 1)]
        write_picture(self.run.sheet, contact_sheet([self.scene.sources.photo, *pictures], ["The photo", *captions]))

    def _write(self, state: State, distances: torch.Tensor, finished: bool) -> None:
        run = self.run
        run.results, run.finished = self._results(state, distances), finished
        images = self.scene.coloured(self.optimiser.enlarged(state, self.scene.size))
        pictures = [to_picture(images[k]) for k in _order(distances)]
        for path, picture in zip(run.images, pictures, strict=True):
            write_picture(path, picture)
        self._write_sheet(pictures, run.results)
        write_picture(run.folder / "front.png", plot_of(run, pictures)[0])
        run.save()


def plot_of(
    run: Run, pictures: list[Image.Image], chosen: int | None = None, compact: bool = False
) -> tuple[Image.Image, np.ndarray]:
    first = int(run.settings.styles_only)
    distances = np.array([result.distances[first:] for result in run.results])
    return front_plot(pictures, distances, ["the photo", *run.style_names][first:], chosen, compact)


def _order(distances: torch.Tensor) -> torch.Tensor:
    return distances[:, 0].argsort(stable=True)
