"""Takes a set of images through its stages, from coarse to fine."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from math import prod

import torch
from torch import Tensor

from mostyle.engine.level import Level, Shift
from mostyle.engine.objective import Objective, View
from mostyle.engine.pixels import Size, blur, enlarge, fitted, halved, luminance, per_image, shrink, size_of, stretch
from mostyle.engine.roles import by_mix
from mostyle.engine.scene import Scene, styles_in
from mostyle.engine.schedule import Stage
from mostyle.engine.spreading import Spreading, holding_weights
from mostyle.engine.state import State
from mostyle.engine.tiles import Tile, is_large, tiles
from mostyle.features.network import Network
from mostyle.settings import MIN_SIDE

CPU_BATCH_PIXELS = 300 * 300  # larger batches fall out of the cache
GPU_BATCH_PIXELS = 1300 * 1300
_MEASURED_AT = 512  # the long side at which finished images are measured, so that distances mean the same at any size


@dataclass(frozen=True)
class Networks:
    thin: Network
    vgg: Network | None = None  # only the best quality has stages that need it

    def of(self, stage: Stage) -> Network:
        return self.vgg if stage.vgg and self.vgg else self.thin


class Optimiser:
    """Args:
    anchor: images that the results must still equal when shrunk to their size.
    tick: told each piece of work as it ends, in the units of `Stage.work`.
    """

    def __init__(
        self,
        networks: Networks,
        scene: Scene,
        tick: Callable[[float], None] = lambda work: None,
        anchor: Tensor | None = None,
    ) -> None:
        self.networks = networks
        self.scene = scene
        self.tick = tick
        self.anchor = anchor
        self._levels: dict[tuple[Network, Size], Level] = {}

    def run(self, state: State) -> Iterator[State]:
        """The state after each round."""
        spreading = Spreading(self.scene.settings, self.scene.tuning, state.mixes)
        for stage, number in state.rounds_left:
            if number == 0:
                images = self.enlarged(state, stage.size)
                state = replace(state, images=images, momentum=images.new_zeros(()), energy=images.new_zeros(()))
            state = self._round(state, stage, number)
            if is_large(stage.size) or self.anchor is not None:
                pass  # such a stage adds only detail, and measures too little to steer by
            elif state.aims is None:
                state = replace(state, weights=spreading.next_weights(state.weights, state.distances))
            else:
                state = replace(state, weights=holding_weights(state.weights, state.distances, state.aims))
            yield state

    @torch.no_grad()
    def _round(self, state: State, stage: Stage, number: int) -> State:
        levels = self._levels_at(self.networks.of(stage), stage.size, stage.halves)
        shifts = self._shifts(state.done)
        cover = tiles(stage.size, number)
        before = [one.expand_as(state.images) for one in (state.images, state.momentum, state.energy)]
        after = [torch.empty_like(state.images) for _ in before]
        distances = state.distances.clone()
        for group in by_mix(state.mixes):
            mix = state.mixes[group[0]]
            strongest = group[int(state.distances[group, 0].argmax())]
            for tile in cover:
                leader = tile.cut(state.images[strongest])[None] if len(group) > 1 else None
                views = _views(levels, mix, tile, shifts, leader)
                for batch in self._batches(group, views[0].size):
                    weights, content = (one[batch].to(state.images) for one in (state.weights, state.distances[:, 0]))
                    objectives = [Objective(view, styles_in(mix), weights, content) for view in views]
                    pieces = self._steps(objectives, stage, number, *(tile.cut(one)[batch] for one in before))
                    for whole, batch_pieces in zip(after, pieces, strict=True):
                        for image, piece in zip(batch, batch_pieces, strict=True):
                            tile.paste(piece, whole[image])
                    if len(cover) == 1:
                        distances[batch] = torch.stack([one.distances for one in objectives]).mean(0).cpu()
                    self.tick(stage.work * len(batch) / len(cover))
            for image in group:
                self._constrain(after[0][image : image + 1], mix)
        images, momentum, energy = after
        return replace(state, done=state.done + 1, images=images, momentum=momentum, energy=energy, distances=distances)

    def _steps(
        self, objectives: list[Objective], stage: Stage, number: int, images: Tensor, momentum: Tensor, energy: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """One round of Adam."""
        tuning = self.scene.tuning
        for step in range(number * stage.steps, (number + 1) * stage.steps):
            gradient = torch.zeros_like(images)
            for objective in objectives:
                own = objective.gradient(shrink(images, objective.view.size))
                # The transpose of shrinking, by hand: autograd's is not repeatable on CUDA.
                gradient.add_(stretch(own, size_of(images)), alpha=own[0].numel())
            momentum = momentum.lerp(gradient, 1 - tuning.memory)
            energy = energy.lerp(gradient.square_(), 1 - tuning.memory)
            move = self._softened(momentum / gradient.copy_(energy).sqrt_().add_(1e-12))
            rate = stage.rate_at(step) / (1 - tuning.memory ** (step + 1)) ** 0.5
            images = images.sub(move, alpha=rate).clamp_(0, 1)
        return images, momentum, energy

    def _softened(self, move: Tensor) -> Tensor:
        """A step's pixel-scale part is speckle in hue, which goes, and partly grain in light and dark."""
        light = move.mean(1, keepdim=True)
        smooth = blur(light).expand_as(move) if self.scene.settings.keep_colours else blur(move)
        return smooth.add(light - smooth.mean(1, keepdim=True), alpha=self.scene.tuning.crispness)

    def _constrain(self, image: Tensor, mix: Tensor) -> None:
        """Restore the anchor, and put the photo back where it is protected."""
        size = size_of(image)
        if self.anchor is not None:
            image.add_(enlarge(self.anchor - shrink(image, size_of(self.anchor)), size)).clamp_(0, 1)
        if (free := self.scene.free(mix, size)) is not None:
            image.copy_(self.scene.photo(size).lerp(image, free))

    def enlarged(self, state: State, size: Size) -> Tensor:
        """The images at a larger size, with the photo's finer detail as far as each is still the photo."""
        if size_of(state.images) == size:
            return state.images
        tuning = self.scene.tuning
        larger = enlarge(state.images, size)
        kept = (1 - state.distances[:, 0] / tuning.detail_gone).clamp(min=0).to(larger)
        for group in by_mix(state.mixes):
            mix = state.mixes[group[0]]
            photo = luminance(self.scene.tinted(mix, size))
            detail = photo - enlarge(shrink(photo, size_of(state.images)), size)
            larger[group] += per_image(kept[group]) * detail
            if (free := self.scene.free(mix, size)) is not None:
                larger[group] = self.scene.photo(size).lerp(larger[group], free)
        return larger.clamp_(0, 1)

    @torch.no_grad()
    def distances(self, images: Tensor, mixes: Tensor) -> Tensor:
        """`(p, 1 + styles)`: from the photo, and from every painting."""
        size = fitted(size_of(images), _MEASURED_AT)
        size = max(size[0], MIN_SIDE), max(size[1], MIN_SIDE)
        levels = self._levels_at(self.networks.thin, size, halves=min(size) >= 2 * MIN_SIDE)
        styles = list(range(mixes.shape[1]))
        distances = torch.empty(len(images), 1 + len(styles))
        for group in by_mix(mixes):
            views = _views(levels, mixes[group[0]], tiles(size)[0], [(0, 0)] * len(levels))
            for batch in self._batches(group, size):
                unused = images.new_ones(len(batch), 1 + len(styles))
                objectives = [Objective(view, styles, unused, unused[:, 0]) for view in views]
                found = [one.measure(shrink(images[batch], one.view.size)) for one in objectives]
                distances[batch] = torch.stack(found).mean(0).cpu()
        return distances

    def _levels_at(self, network: Network, size: Size, halves: bool) -> list[Level]:
        """Those of the round before are kept."""
        wanted = [(network, one) for one in ([size, halved(size)] if halves else [size])]
        self._levels = {key: level for key, level in self._levels.items() if key in wanted}
        for key in wanted:
            if key not in self._levels:
                self._levels[key] = Level(network, self.scene, key[1])
        return [self._levels[key] for key in wanted]

    def _shifts(self, done: int) -> list[Shift]:
        """Each round moves the network's grid at each level, or the grid would show as a weave."""
        jitter = self.scene.tuning.jitter
        random = torch.Generator().manual_seed(self.scene.settings.seed + done)
        return [
            (down, across) for down, across in torch.randint(-jitter, jitter + 1, (2, 2), generator=random).tolist()
        ]

    def _batches(self, group: list[int], size: Size) -> list[list[int]]:
        pixels = CPU_BATCH_PIXELS if self.networks.thin.device.type == "cpu" else GPU_BATCH_PIXELS
        count = max(1, pixels // prod(size))
        return [group[start : start + count] for start in range(0, len(group), count)]


def _views(
    levels: list[Level], mix: Tensor, tile: Tile, shifts: list[Shift], leader: Tensor | None = None
) -> list[View]:
    return [View(level, mix, tile, 2**depth, shifts[depth], leader) for depth, level in enumerate(levels)]
