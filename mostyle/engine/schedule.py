"""The sizes that an image passes through, from coarse to fine, and the work at each."""

from dataclasses import dataclass, replace
from math import ceil, prod

from mostyle.engine.pixels import Size, halved
from mostyle.settings import MIN_SIDE, Settings

_COARSEST = 48  # the least long side; a painting's largest shapes form here
_LAST_RATE = 0.15  # of a stage's full rate
_VGG_COST = 8.0  # a pixel's work in VGG16, over the thin network's


@dataclass(frozen=True)
class Stage:
    """A round matches the images to the paintings anew, takes `steps` steps, and then sets the weights."""

    size: Size
    rounds: int
    steps: int
    rate: float
    halves: bool = True  # the images are also judged at half their size, which keeps the larger shapes in place
    vgg: bool = False

    @property
    def work(self) -> float:
        """For one round of one image."""
        return prod(self.size) * self.steps * (_VGG_COST if self.vgg else 1)

    def rate_at(self, step: int) -> float:
        """Level for half of the stage, then falling, to settle the noise."""
        done = step / max(self.rounds * self.steps - 1, 1)
        return self.rate * min(1, _LAST_RATE + 2 * (1 - _LAST_RATE) * (1 - done))


@dataclass(frozen=True)
class Effort:
    rounds: int
    steps: int
    rate: float
    vgg: bool = False


# By quality: the effort at each size from the smallest up. The last serves all further sizes.
EFFORTS = {
    "draft": (Effort(10, 2, 0.035), Effort(6, 2, 0.03), Effort(3, 3, 0.022), Effort(2, 2, 0.018)),
    "standard": (
        Effort(11, 2, 0.035),
        Effort(10, 2, 0.03),
        Effort(6, 3, 0.025),
        Effort(4, 3, 0.018),
        Effort(2, 4, 0.018),
    ),
    "best": (
        Effort(20, 2, 0.03, vgg=True),
        Effort(12, 2, 0.025, vgg=True),
        Effort(16, 3, 0.02),
        Effort(14, 3, 0.015),
        Effort(6, 4, 0.015),
    ),
}
_VARIATION_ROUNDS = 0.55  # of a set's; with fewer, the marks stay soft
_SEAM_ROUNDS = 0.5
_VARIED_FROM = 96  # the least long side from which a variation is painted anew; smaller sizes hold the composition


def set_stages(size: Size, settings: Settings) -> tuple[Stage, ...]:
    """Larger strokes need smaller sizes to form in, and each of those gets the first size's effort."""
    sizes = [size]
    while max(sizes[0]) >= 2 * _COARSEST / max(settings.stroke_size, 1) and min(sizes[0]) >= 2 * MIN_SIDE:
        sizes.insert(0, halved(sizes[0]))
    efforts = EFFORTS[settings.quality]
    extra = sum(max(one) < _COARSEST for one in sizes)
    stages = []
    for number, one in enumerate(sizes):
        effort = efforts[min(max(number - extra, 0), len(efforts) - 1)]
        stages.append(Stage(one, effort.rounds, effort.steps, effort.rate, halves=number > 0, vgg=effort.vgg))
    return tuple(stages)


def between_stages(size: Size, settings: Settings) -> tuple[Stage, ...]:
    """Images that start from finished neighbours need only the last size, with more rounds to merge their marks."""
    last = set_stages(size, settings)[-1]
    return (replace(last, rounds=last.rounds * 3 // 2),)


def region_stages(size: Size, settings: Settings) -> tuple[Stage, ...]:
    """Only a seam is painted, at the last size."""
    last = set_stages(size, settings)[-1]
    return (replace(last, rounds=max(2, round(last.rounds * _SEAM_ROUNDS))),)


def variation_stages(size: Size, settings: Settings) -> tuple[Stage, ...]:
    """The finer sizes, in fewer rounds, since the weights are known."""
    stages = set_stages(size, settings)
    finer = [stage for stage in stages if max(stage.size) >= _VARIED_FROM] or stages[-1:]
    return tuple(replace(stage, rounds=ceil(stage.rounds * _VARIATION_ROUNDS)) for stage in finer)
