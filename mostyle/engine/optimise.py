"""Optimises a set of images, from coarse to fine."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, replace

import torch
from torch import Tensor

from mostyle.engine.colours import Palette, matched_colours
from mostyle.engine.level import Level
from mostyle.engine.look import Calm, tidy_step
from mostyle.engine.pixels import Size, blur, enlarge, shrink, size_of, stretch
from mostyle.engine.roles import starting_weights
from mostyle.engine.scene import Scene
from mostyle.engine.schedule import Stage, cost_at, depth_at
from mostyle.engine.steering import Steering
from mostyle.network import Network

_PALETTE_PULL = 3.0


@dataclass(frozen=True)
class State:
    """All that the next step depends on. A step makes a new one, so an interruption always leaves a whole one."""

    done: int  # steps, over all stages
    images: Tensor  # (p, 3, h, w), at the size of the last step
    momentum: Tensor
    energy: Tensor
    weights: Tensor  # (p, 1 + styles)
    distances: Tensor  # as weights; before the last step
    mixes: Tensor  # (p, styles)
    strengths: Tensor  # (p,)
    ends: Tensor  # see Steering

    def tensors(self) -> dict[str, Tensor]:
        return {field.name: torch.as_tensor(getattr(self, field.name)) for field in fields(self)}

    @staticmethod
    def from_tensors(tensors: dict[str, Tensor], device: torch.device) -> "State":
        return State(int(tensors["done"]), **{name: one.to(device) for name, one in tensors.items() if name != "done"})

    @staticmethod
    def starting(
        images: Tensor, weights: Tensor, distances: Tensor, mixes: Tensor, strengths: Tensor, ends: Tensor
    ) -> "State":
        nothing = images.new_zeros(())
        return State(
            0, images, nothing, nothing, *(one.to(images) for one in (weights, distances, mixes, strengths, ends))
        )


def first_state(scene: Scene, size: Size, mixes: Tensor, strengths: Tensor) -> State:
    """Each image starts as the photo in its styles' colours: broad colour is what gradient steps change most slowly."""
    photo, settings = scene.photo(size), scene.settings
    tinted = torch.cat([matched_colours(photo, painting) for painting in scene.paintings(size)]) - photo
    tinted *= torch.cat([torch.ones_like(photo[:, :1]) if region is None else region for region in scene.regions(size)])
    shares = (mixes * (0.9 + 0.1 * strengths[:, None])).to(photo)
    noise = torch.randn(1, 1, *size, generator=torch.Generator().manual_seed(settings.seed)).to(photo)
    images = (photo + torch.tensordot(shares, tinted, 1) + 0.01 * noise).clamp(0, 1)
    guess = torch.cat([0.15 + 0.65 * strengths[:, None], 1 - mixes * (0.15 + 0.55 * strengths[:, None])], 1)
    return State.starting(
        images, starting_weights(mixes, strengths, settings.styles_only), guess, mixes, strengths, guess[:0]
    )


@dataclass(frozen=True)
class _Setting:
    """What stays the same through one stage."""

    stage: Stage
    levels: list[Level]
    photo: Tensor
    free: Tensor | None
    calm: Calm
    steer: Steering


class Optimiser:
    """Takes a state through the stages.

    Args:
        anchor: images that the results must still equal when shrunk to their size.
        tick: told each piece of work as it ends, in the units of `Stage.work`.
    """

    def __init__(
        self,
        network: Network,
        scene: Scene,
        stages: list[Stage],
        tick: Callable[[float], None],
        anchor: Tensor | None = None,
    ) -> None:
        self.network, self.scene, self.stages, self.tick, self.anchor = network, scene, stages, tick, anchor
        self.levels: dict[Size, Level] = {}
        self.palette = Palette([scene.photo(stages[0].size), *scene.paintings(stages[0].size)])

    def work_left(self, state: State) -> float:
        return len(state.images) * sum([stage.work for stage in self.stages for _ in range(stage.steps)][state.done :])

    def run(self, state: State) -> Iterator[State]:
        """The state after each step."""
        settings = self.scene.settings
        steer = Steering(settings, starting_weights(state.mixes, state.strengths, settings.styles_only), state.ends)
        before = 0
        for stage in self.stages:
            steps, before = range(state.done - before, stage.steps), before + stage.steps
            if not steps:
                continue
            photo, free = self.scene.photo(stage.size), self._free(stage.size, state.mixes)
            setting = _Setting(
                stage, self._levels(stage), photo, free, Calm(photo, state.mixes, state.strengths), steer
            )
            if steps.start == 0:
                nothing = state.images.new_zeros(())
                state = replace(state, images=self.enlarged(state, stage.size), momentum=nothing, energy=nothing)
            for step in steps:
                state = self._step(state, setting, step)
                yield state

    def _step(self, state: State, setting: _Setting, step: int) -> State:
        """One step of Adam, tidied for the eye."""
        stage, free = setting.stage, setting.free
        distances, gradient = self._gradient(state, setting, stage.softness_at(step))
        momentum = state.momentum.lerp(gradient, 1 - stage.memory)
        energy = state.energy.lerp(gradient.square_(), 1 - stage.memory)
        move = tidy_step(momentum / gradient.copy_(energy).sqrt_().add_(1e-12), self.scene.settings.keep_colours)
        unbiased = stage.rate_at(step) / (1 - stage.memory ** (step + 1)) ** 0.5
        move *= unbiased * (0.75 + 0.45 * state.strengths.view(-1, 1, 1, 1))

        images = state.images - (move if free is None else move * free)
        setting.calm.apply(images)
        if self.anchor is not None:
            images += enlarge(self.anchor - shrink(images, size_of(self.anchor)), stage.size)
        images = images.clamp_(0, 1) if free is None else images.clamp_(0, 1).where(free > 0, setting.photo)
        weights = setting.steer(state.weights, distances) if state.done >= stage.steps // 4 else state.weights
        return State(
            state.done + 1, images, momentum, energy, weights, distances, state.mixes, state.strengths, state.ends
        )

    def enlarged(self, state: State, size: Size) -> Tensor:
        """The images at a larger size, with the photo's finer detail as far as each is still the photo."""
        images = state.images
        if size_of(images) == size:
            return images
        photo = self.scene.photo(size)
        detail = photo - enlarge(self.scene.photo(size_of(images)), size)
        kept = (1 - 0.5 * state.distances[:, 0]).clamp(min=0).view(-1, 1, 1, 1)
        larger = enlarge(images, size).addcmul_(kept, detail).clamp_(0, 1)
        return larger if (free := self._free(size, state.mixes)) is None else photo.lerp(larger, free)

    def distances(self, images: Tensor) -> Tensor:
        """Of images at the final size: the root of the mean squared error over the last stage's sizes."""
        errors = [level.errors(shrink(images, level.size)) for level in self._levels(self.stages[-1])]
        return torch.stack(errors).mean(0).sqrt()

    def _levels(self, stage: Stage) -> list[Level]:
        self.levels = {size: level for size, level in self.levels.items() if size in stage.sizes}
        for size in stage.sizes:
            if size not in self.levels:
                scene, cost = self.scene, cost_at(size)
                self.levels[size] = Level(
                    self.network, scene.photo(size), scene.paintings(size), scene.regions(size), depth_at(size),
                    lambda pixels, cost=cost: self.tick(pixels * cost),  # type: ignore[misc]
                )  # fmt: skip
        return [self.levels[size] for size in stage.sizes]

    def _free(self, size: Size, mixes: Tensor) -> Tensor | None:
        """How far each pixel of each image may change, or None if all may."""
        regions = self.scene.regions(size)
        if all(region is None for region in regions):
            return None
        maps = torch.cat([mixes.new_ones(1, 1, *size) if region is None else region for region in regions], 1)
        return (maps * (mixes > 0)[:, :, None, None]).amax(1, keepdim=True)

    def _gradient(self, state: State, setting: _Setting, softness: float) -> tuple[Tensor, Tensor]:
        """The distances, and the gradient of their weighted sum.

        The roots' slopes come from the step before, so that each image and size runs forward and backward alone.
        """
        images, photo, size = state.images, setting.photo, setting.stage.size
        slopes = state.weights / (2 * len(setting.levels) * state.distances.clamp(min=0.05))
        # Enlarging and shrinking again will soften the changes; a coarse image is judged as it will be then.
        coarse = size != self.scene.size and self.anchor is None
        seen = images.lerp(photo + blur(images - photo), 0.5) if coarse else images
        errors, gradient = [], torch.zeros_like(images)
        for level in setting.levels:
            found, own = level.gradient(shrink(seen, level.size), slopes, softness)
            errors.append(found)
            # The transpose of shrinking, by hand: autograd's is not repeatable on CUDA.
            gradient.add_(stretch(own, size), alpha=own.numel() / images.numel())
        if coarse:
            gradient.lerp_(blur(gradient), 0.5)
        gradient.add_(self.palette.offset(images), alpha=_PALETTE_PULL / images[0, 0].numel())
        return torch.stack(errors).mean(0).sqrt(), gradient
