"""Shares a CPU's cores among the images of a set.

torch would split each small operation over all cores and wait for the slowest. With a core to each image the same work
takes a third less time, and another program on one core slows only that core's image.
"""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache
from math import ceil, prod
from threading import Barrier, Event

import torch

from core.app.device import fast_dtype
from core.app.memory import free_memory
from mostyle.engine.pixels import Size

IMAGES_AT_ONCE = 4  # each takes about half a gigabyte
_NUMBERS_A_PIXEL = 300  # that the network and the losses hold during a step, by measured peaks
_GPU_BATCH_PIXELS = 1300 * 1300  # this fills the largest cards
_GPU_MEMORY_TAKEN = 0.5  # of what is free, by one batch
_CPU_BATCH_PIXELS = 300 * 300  # larger batches fall out of the cache
_LEAST_BATCH_PIXELS = 128 * 128  # smaller ones spend their time in Python, which threads cannot share


def worker_count(device: torch.device, images: int) -> int:
    return min(torch.get_num_threads(), images) if device.type == "cpu" else 1


def bytes_per_pixel(device: torch.device) -> int:
    """Of a batch, during a step."""
    return _NUMBERS_A_PIXEL * fast_dtype(device).itemsize


def _gpu_batch_pixels(device: torch.device) -> int:
    return min(_GPU_BATCH_PIXELS, int(_GPU_MEMORY_TAKEN * free_memory(device) / bytes_per_pixel(device)))


class Workers:
    def __init__(self, device: torch.device, images: int) -> None:
        self.count = worker_count(device, images)
        self._batch_pixels = _CPU_BATCH_PIXELS if device.type == "cpu" else _gpu_batch_pixels(device)

    def map[T, R](
        self, work: Callable[[T], R], items: Iterable[T], ending: Event | None = None
    ) -> Generator[R, None, None]:
        """In order, and with gradients off. After an error or a stop, `ending` is set and running work is awaited."""
        work = torch.no_grad()(work)
        if self.count == 1:
            yield from map(work, items)
            return
        pool = _pool(self.count, torch.get_num_threads())
        futures = deque(pool.submit(work, item) for item in items)
        try:
            while futures:
                yield futures[0].result()
                futures.popleft()
        finally:
            running = [future for future in futures if not future.cancel()]
            if ending:
                ending.set()
            wait(running)

    def batches(self, images: list[int], size: Size) -> list[list[int]]:
        for_each_worker = max(ceil(len(images) / self.count), ceil(_LEAST_BATCH_PIXELS / prod(size)))
        length = max(1, min(for_each_worker, self._batch_pixels // prod(size)))
        return [images[start : start + length] for start in range(0, len(images), length)]


@cache
def _pool(workers: int, cores: int) -> ThreadPoolExecutor:
    everyone = Barrier(workers)

    def take_cores(worker: int) -> None:
        torch.get_num_threads()  # a thread's first call would undo the next
        torch.set_num_threads(cores // workers)
        everyone.wait()

    pool = ThreadPoolExecutor(workers)
    list(pool.map(take_cores, range(workers)))
    torch.set_num_threads(cores)  # the setting is each thread's own, but new threads start with the latest
    return pool
