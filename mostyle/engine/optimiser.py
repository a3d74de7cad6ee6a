"""Takes a set of images through its stages, from coarse to fine."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import torch
from torch import Tensor

from core.app.device import uploaded
from core.app.errors import InputError
from mostyle.engine.descent import Descent
from mostyle.engine.objective import Objective, View
from mostyle.engine.octave import Octave, Shift
from mostyle.engine.pixels import Size, enlarge, fitted, halved, luminance, per_image, shrink, size_of
from mostyle.engine.pyramid import Pyramid, styles_in
from mostyle.engine.roles import by_mix
from mostyle.engine.schedule import Stage
from mostyle.engine.spreading import Spreading, holding_weights
from mostyle.engine.state import State
from mostyle.engine.tiles import Tile, is_large, tiles
from mostyle.engine.workers import Workers
from mostyle.features.network import Network
from mostyle.settings import MIN_SIDE

_MEASURED_AT = 512  # the long side at which finished images are measured, so that distances mean the same at any size


@dataclass(frozen=True)
class Networks:
    thin: Network
    vgg: Network | None = None  # only the best quality has stages that need it

    def of(self, stage: Stage) -> Network:
        return self.vgg if stage.vgg and self.vgg else self.thin


def _require_finite(distances: Tensor) -> None:
    if not distances.isfinite().all():
        raise InputError("The distances became NaN. Check the --weights file, or try --device cpu.")


class Optimiser:
    """Paints from one photo and its paintings.

    Args:
        tick: told each piece of work as it ends, in the units of `Stage.work`.
    """

    def __init__(self, networks: Networks, pyramid: Pyramid, tick: Callable[[float], None] = lambda work: None) -> None:
        self.networks = networks
        self.pyramid = pyramid
        self.tick = tick
        self.workers = Workers(networks.thin.device, pyramid.settings.p)
        self._octaves: dict[tuple[Network, Size], Octave] = {}

    def run(self, state: State) -> Iterator[State]:
        """The state after each round."""
        self.workers = Workers(self.networks.thin.device, len(state.images))
        spreading = Spreading(self.pyramid.settings, self.pyramid.tuning, state.mixes)
        for stage, number in state.rounds_left:
            if number == 0:
                images = self.enlarged(state, stage.size)
                state = replace(state, images=images, momentum=images.new_zeros(()), energy=images.new_zeros(()))
            state = self._round(state, stage, number)
            if is_large(stage.size):
                weights = state.weights  # such a stage adds only detail, and measures too little to steer by
            elif state.aims is None:
                weights = spreading.next_weights(state.weights, state.distances, state.done)
            else:
                weights = holding_weights(state.weights, state.distances, state.aims, stage == state.stages[-1])
            state = replace(state, weights=weights)
            yield state

    def _round(self, state: State, stage: Stage, number: int) -> State:
        octaves = self._octaves_at(self.networks.of(stage), stage.size, stage.halves)
        shifts = self._shifts(state.done)
        cover = tiles(stage.size, number)
        images, momentum, energy = (torch.empty_like(state.images) for _ in range(3))
        measured = []
        for tile in cover:
            batches = []
            for group in state.groups(self.pyramid.settings.p):
                strongest = group[int(state.distances[group, 0].argmax())]
                is_range = len(state.places[group].unique()) > 1
                leader = tile.cut(state.images[strongest])[None] if is_range else None
                views = self._views(octaves, state.mixes[strongest], tile, shifts, leader, divided=True)
                batches += [(batch, views) for batch in self.workers.batches(group, views[0].size)]
            for batch, descent, found in self.workers.map(partial(self._paint, state, stage, number, tile), batches):
                tile.paste(descent.images, images, batch)
                tile.paste(descent.momentum, momentum, batch)
                tile.paste(descent.energy, energy, batch)
                if len(cover) == 1:
                    measured.append((batch, found))
                self.tick(stage.work * len(batch) / len(cover))
        distances = state.distances.clone()
        for batch, found in measured:  # only now, since reading them waits for a GPU
            distances[batch] = found.cpu()
        _require_finite(distances)
        if state.movable is not None:
            images = state.images.lerp(images, state.movable)
        self._protect(images, state.mixes)
        return replace(state, done=state.done + 1, images=images, momentum=momentum, energy=energy, distances=distances)

    def _paint(
        self, state: State, stage: Stage, number: int, tile: Tile, task: tuple[list[int], list[View]]
    ) -> tuple[list[int], Descent, Tensor]:
        """One round for one batch on one tile, and the batch's distances before it."""
        batch, views = task
        device = state.images.device
        weights = uploaded(state.weights[batch], device)
        content = uploaded(state.distances[batch, 0], device)
        strengths = uploaded(state.places[batch], device)
        objectives = [Objective(view, styles_in(state.mixes[batch[0]]), weights, content, strengths) for view in views]
        maps = (state.images, state.momentum, state.energy)
        descent = Descent(*(tile.gather(one.expand_as(state.images), batch) for one in maps))
        descent = descent.after_round(objectives, self.pyramid, stage, number)
        return batch, descent, torch.stack([objective.distances for objective in objectives]).mean(0)

    def _protect(self, images: Tensor, mixes: Tensor) -> None:
        """Put the photo back where masks keep the paintings out."""
        size = size_of(images)
        for group in by_mix(mixes):
            if (free := self.pyramid.free(mixes[group[0]], size)) is not None:
                photo = self.pyramid.photo(size)[0]
                for image in group:
                    images[image] = photo.lerp(images[image], free[0])

    def enlarged(self, state: State, size: Size) -> Tensor:
        """The images at a larger size, with the photo's finer light and dark as far as each is still the photo."""
        if size_of(state.images) == size:
            return state.images
        larger = enlarge(state.images, size)
        kept = (1 - state.distances[:, 0] / self.pyramid.tuning.detail_gone).clamp(min=0).to(larger)
        for group in by_mix(state.mixes):
            mix = state.mixes[group[0]]
            photo = luminance(self.pyramid.tinted(mix, size))
            detail = photo - enlarge(shrink(photo, size_of(state.images)), size)
            larger[group] += per_image(kept[group]) * detail
        self._protect(larger, state.mixes)
        return larger.clamp_(0, 1)

    def distances(self, images: Tensor, mixes: Tensor) -> Tensor:
        """`(p, 1 + styles)`: from the photo, and from every painting."""
        height, width = fitted(size_of(images), _MEASURED_AT)
        size = max(height, MIN_SIDE), max(width, MIN_SIDE)
        octaves = self._octaves_at(self.networks.thin, size, halves=min(size) >= 2 * MIN_SIDE)

        def measure(views: list[View], batch: list[int]) -> Tensor:
            return torch.stack([view.distances(shrink(images[batch], view.size)) for view in views]).mean(0).cpu()

        distances = torch.empty(len(images), 1 + mixes.shape[1])
        for group in by_mix(mixes):
            views = self._views(
                octaves, mixes[group[0]], tiles(size)[0], [(0, 0)] * len(octaves), leader=None, divided=False
            )
            batches = self.workers.batches(group, size)
            distances[group] = torch.cat(list(self.workers.map(partial(measure, views), batches)))
        _require_finite(distances)
        return distances

    def _octaves_at(self, network: Network, size: Size, halves: bool) -> list[Octave]:
        """Those of the round before are kept."""
        wanted = [(network, one) for one in ([size, halved(size)] if halves else [size])]
        self._octaves = {key: octave for key, octave in self._octaves.items() if key in wanted}
        for key in wanted:
            if key not in self._octaves:
                self._octaves[key] = Octave(network, self.pyramid, key[1])
        return [self._octaves[key] for key in wanted]

    def _views(
        self, octaves: list[Octave], mix: Tensor, tile: Tile, shifts: list[Shift], leader: Tensor | None, divided: bool
    ) -> list[View]:
        def view(depth: int) -> View:
            return View(octaves[depth], mix, tile, shrunk=2**depth, shift=shifts[depth], leader=leader, divided=divided)

        return list(self.workers.map(view, range(len(octaves))))

    def _shifts(self, done: int) -> list[Shift]:
        """Each round moves the network's grid at each octave, or the grid would show as a weave."""
        jitter = self.pyramid.tuning.jitter
        random = torch.Generator().manual_seed(self.pyramid.settings.seed + done)
        drawn = torch.randint(-jitter, jitter + 1, (2, 2), generator=random)
        return [(down, across) for down, across in drawn.tolist()]
