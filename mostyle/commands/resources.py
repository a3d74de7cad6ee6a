"""What a job needs of the machine: the network, memory and disk."""

from functools import lru_cache
from math import prod
from pathlib import Path

import torch

from core.app.device import choose_device
from core.app.files import Place
from core.app.memory import keep_freed_memory, require_memory
from mostyle.engine.level import CPU_PIXELS, GPU_PIXELS
from mostyle.network import Network
from mostyle.weights import load_weights


@lru_cache(maxsize=1)
def load_network(weights: Place | None, device: str) -> Network:
    chosen = choose_device(device)
    keep_freed_memory()
    if chosen.type == "cuda":
        torch.backends.cudnn.deterministic = True
    return Network(load_weights(None if weights is None else Path(weights)), chosen)


def require_fits_memory(size: tuple[int, int], p: int, network: Network) -> None:
    """For p images of this width and height. The network works on tiles, so only their own buffers grow with size."""
    on_gpu = network.device.type == "cuda"
    in_network = min(prod(size) * (p if on_gpu else 1), GPU_PIXELS if on_gpu else CPU_PIXELS)
    require_memory(
        3e8 + prod(size) * (150 * p + 130) + in_network * 900 * network.dtype.itemsize,
        f"{p} image{'s' * (p > 1)} of {size[0]} x {size[1]} pixels",
        "Lower --size" + (" or -p, and enlarge your choice with `mostyle finish`." if p > 1 else "."),
        network.device,
    )


def bytes_on_disk(size: tuple[int, int], p: int) -> float:
    """The images, and two checkpoints while one replaces the other."""
    return 5e6 + 78 * p * prod(size)
