"""The folds' networks as one."""

from functools import reduce
from math import inf, prod

import torch
from torch import Tensor

from core.app.device import fast_dtype
from core.app.memory import free_memory
from moseg.io.volume import Volume
from moseg.networks.network import Network
from moseg.portable.plan import Plan
from moseg.portable.windows import slide

_EMPTY = 64  # a window holds no object if every probability is under this many 255ths
_WINDOW_BYTES = 1e9
_GPU_MEMORY_TAKEN = 0.7  # of what is free, by one window


class _Ensemble:
    """The mean of the networks' probabilities for windows, in 255ths.

    Most of a large scan is far from any object. After an empty window, bfloat16 looks at the next one first, in half
    the time. A window that may hold something is always computed in float32, so the masks match the exported model's.
    """

    def __init__(self, networks: list[Network], device: torch.device) -> None:
        self.networks = networks
        self.after_empty = False
        self.can_screen = device.type == "cpu" and fast_dtype(device) == torch.bfloat16

    def __call__(self, windows: Tensor) -> Tensor:
        if self.after_empty:
            with torch.autocast("cpu", torch.bfloat16):
                if (rough := self._mean(windows)).max() < _EMPTY:
                    return rough
        maps = self._mean(windows)
        self.after_empty = self.can_screen and bool(maps.max() < _EMPTY)
        return maps

    def _mean(self, windows: Tensor) -> Tensor:
        total = reduce(Tensor.add_, (network.probabilities(windows).float() for network in self.networks))
        return total.flatten(1, 2).mul_(255 / len(self.networks))


def infer(plan: Plan, networks: list[Network], image: Tensor) -> Tensor:
    """A prepared scan's probabilities `(p, labels, x, y, z)`, in 255ths."""
    order = networks[0].order
    device = order.device
    room = inf if device.type == "cpu" else _GPU_MEMORY_TAKEN * free_memory(device)  # see `memory_to_infer`
    return slide(plan, _Ensemble(networks, device), image, len(order), device, room)


def memory_to_infer(plan: Plan, p: int, scan: Volume) -> float:
    """Bytes, up to the masks on the scan's grid: the network's window, then the working grid, then the scan's own."""
    working = prod(plan.working_shape(scan)) * (4 * plan.inputs + p * len(plan.labels) + 4)
    float_maps = 2 if len(plan.labels) == 1 else 4  # alive while a mask is resampled
    own_grid = prod(scan.shape) * (4 * len(scan.data) + p + len(plan.labels) + 4 * float_maps)
    return _WINDOW_BYTES + working + own_grid
