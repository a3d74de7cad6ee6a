"""Chooses among the plan's sizes, by the device's memory and its measured speed."""

import time
from collections.abc import Callable
from math import inf, prod

import torch

from core.app.device import mixed_precision
from core.app.errors import out_of_memory
from core.app.memory import free_memory
from moseg.networks.network import Network
from moseg.planning.planner import SIZES, bytes_to_train
from moseg.portable.plan import Plan
from moseg.settings import Settings

_MEMORY_TAKEN = 0.5  # of what is free
_LEAST_STEPS = 4000  # about what the small plan gets from a CPU in minutes; a larger network is no gain with fewer
_TIMED_STEPS = 3  # the first also chooses kernels, and does not count


def sized_plan(
    plan_of: Callable[[str, float], Plan], settings: Settings, p: int, observers: int, device: torch.device
) -> Plan:
    """The largest that fits the memory and gets enough steps in its time. `plan_of` takes a size and the bytes allowed.

    A CPU always gets the smallest, so that its runs are repeatable.
    """
    room = _MEMORY_TAKEN * free_memory(device)
    chosen = plan_of(SIZES[0], room)
    if device.type == "cpu":
        return chosen
    for size in SIZES[1:]:
        plan = plan_of(size, inf)
        each_voxel = bytes_to_train(plan.filters[0], settings.networks(p), p, len(plan.labels))
        if plan.batch * prod(plan.patch) * each_voxel > room:
            break
        if _LEAST_STEPS * step_seconds(plan, settings, p, observers, device) > settings.seconds_a_fold(plan.dims):
            break
        chosen = plan
    return chosen


def step_seconds(plan: Plan, settings: Settings, p: int, observers: int, device: torch.device) -> float:
    """Of the network's forward and backward pass; infinite if they do not fit."""
    times = []
    try:
        with torch.random.fork_rng(devices=[]):
            network = Network(plan, settings, p, observers).placed(device)
        images = torch.ones(plan.batch, plan.inputs, *plan.patch, device=device)
        for _ in range(_TIMED_STEPS):
            start = time.monotonic()
            with mixed_precision(device):
                total = network(images, network.preferences[0]).float().mean()
            total.backward()
            total.item()  # waits for all that is queued
            times.append(time.monotonic() - start)
    except RuntimeError as error:
        if not out_of_memory(error):
            raise
        return inf
    return min(times[1:])
