"""The sizes that an image passes through, from coarse to fine, and the work at each."""

from dataclasses import dataclass
from math import ceil, log2

from mostyle.engine.pixels import Size
from mostyle.network import BLOCKS
from mostyle.settings import MIN_SIDE, QUALITIES, Settings

_COARSEST = 96  # the least long side; a painting's largest shapes form here
_PRINT_RATE = 0.012
_DEEP_UP_TO = 1024  # above this long side, the smaller sizes see to the deep layers' shapes
_SHALLOW, _SHALLOW_COST = 3, 0.42


def depth_at(size: Size) -> int:
    return len(BLOCKS) if max(size) <= _DEEP_UP_TO else _SHALLOW


@dataclass(frozen=True)
class Stage:
    """The distances are measured at each of `sizes`; the last is the images' own."""

    sizes: tuple[Size, ...]
    steps: int
    rate: float
    memory: float  # both of Adam's decay rates

    @property
    def size(self) -> Size:
        return self.sizes[-1]

    @property
    def work(self) -> float:
        """For one step of one image."""
        return sum(size[0] * size[1] * cost_at(size) for size in self.sizes)

    def rate_at(self, step: int) -> float:
        """Level for half of the stage, then falling, to settle the noise."""
        return self.rate * min(1, 1 - 1.7 * (step / max(self.steps - 1, 1) - 0.5))

    def softness_at(self, step: int) -> float:
        return 0.3 * (1 - 0.7 * step / self.steps)


def cost_at(size: Size) -> float:
    return 1 if depth_at(size) == len(BLOCKS) else _SHALLOW_COST


def set_stages(size: Size, settings: Settings) -> list[Stage]:
    """Larger strokes need smaller sizes to form in, and each of those gets the first size's steps."""
    sizes = [size]
    while max(sizes[0]) >= 2 * _COARSEST / max(settings.stroke_size, 1) and min(sizes[0]) >= 2 * MIN_SIDE:
        sizes.insert(0, (sizes[0][0] // 2, sizes[0][1] // 2))
    chosen, stages = QUALITIES[settings.quality], []
    for k in range(len(sizes)):
        rung = max(1, sum(max(one) >= _COARSEST for one in sizes[: k + 1]))
        stages.append(Stage(tuple(sizes[: k + 1]), chosen.steps[:rung][-1], chosen.rates[:rung][-1], chosen.memory))
    return stages


def between_stages(size: Size, settings: Settings) -> list[Stage]:
    """Images that start from finished neighbours need only the last stage."""
    return set_stages(size, settings)[-1:]


def print_stages(start: Size, size: Size, quality: str) -> list[Stage]:
    """Equal enlargements of at most 2. Each adds only its own detail, since the coarser picture is held fixed."""
    chosen = QUALITIES[quality]
    growth = max(size) / max(start)
    count = max(1, ceil(log2(growth) - 0.1))
    scales = [growth ** ((k + 1) / count - 1) for k in range(count)]
    return [
        Stage(((round(size[0] * k), round(size[1] * k)),), chosen.print_steps, _PRINT_RATE, chosen.memory)
        for k in scales
    ]
