"""hv_weights beside its peers, across sizes, and in the paper's regression.

python benchmarks/core_speed.py [peers] [sizes] [regression] [--device cuda]
"""

import argparse
import multiprocessing
import resource
import sys
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import torch
from measure import header, row, seconds

import core

SIZES = [
    *[(1, p, m) for m in (2, 3, 4, 5, 6) for p in (2, 16, 64)],
    (1, 16, 9),
    *[(1000, p, m) for p, m in [(5, 2), (64, 2), (5, 3), (64, 3), (16, 4), (16, 5), (5, 6)]],
    *[(100_000, p, m) for p, m in [(2, 2), (5, 2), (64, 2), (5, 3), (16, 3), (5, 4), (5, 6), (64, 6)]],
]


def loop_weights(points: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """The plain way for one sample: finite differences of moocore's hypervolume, front by front."""
    import moocore

    corner = np.maximum(reference, 1.1 * points.max(0))
    ranks, slopes = moocore.pareto_rank(points), np.zeros_like(points)
    for member, objective in np.ndindex(*points.shape):
        nudged, peers = points.copy(), ranks == ranks[member]
        nudged[member, objective] -= 1e-7
        after, before = (moocore.hypervolume(one[peers], ref=corner) for one in (nudged, points))
        slopes[member, objective] = after - before
    return slopes / np.linalg.norm(slopes, axis=1, keepdims=True)


def botorch_gradient(losses: torch.Tensor) -> torch.Tensor:
    """The first front's gradient only. BoTorch batches and differentiates two objectives, no more."""
    from botorch.utils.multi_objective.box_decompositions import DominatedPartitioning

    gains, corner = (-losses).double().requires_grad_(), torch.full(losses.shape[-1:], -20.0).double()
    return torch.autograd.grad(DominatedPartitioning(corner, gains).compute_hypervolume().sum(), gains)[0]


def peers(device: str) -> None:
    warnings.simplefilter("ignore")
    header("samples, p, m", "hv_weights, ms", "moocore loop, ms", "ratio", "BoTorch, ms")
    for shape in [(200, 5, 2), (200, 5, 3), (300, 12, 3), (200, 5, 4), (300, 12, 4)]:
        losses = torch.rand(shape)
        plain = partial(loop_weights, reference=np.full(shape[-1], 20.0))
        ours = 1e3 * seconds(partial(weights, losses.to(device)))
        loop = 1e3 * seconds(lambda: [plain(one) for one in losses.double().numpy()], 1.5)  # noqa: B023
        botorch = 1e3 * seconds(partial(botorch_gradient, losses), 3) if shape[-1] == 2 else ""
        row(str(shape)[1:-1], ours, loop, f"{loop / ours:.0f}x", botorch)


def weights(losses: torch.Tensor) -> None:
    core.hv_weights(losses, 20)
    if losses.is_cuda:
        torch.cuda.synchronize()


def one_size(shape: tuple[int, int, int], device: str) -> tuple[float | str, float]:
    try:
        taken = 1e3 * seconds(partial(weights, torch.rand(shape, device=device)), 0.2)
    except ValueError:
        taken = "refused"
    host = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    return taken, (torch.cuda.max_memory_allocated() if device == "cuda" else host) / 1e9


def sizes(device: str) -> None:
    header("samples", "p", "m", "ms", "peak GB")
    context = multiprocessing.get_context("spawn")
    with context.Pool(1, maxtasksperchild=1) as pool:
        for shape in SIZES:
            row(*shape, *pool.apply(one_size, (shape, device)))


def regression(device: str) -> None:
    sys.path.append(str(Path(__file__).parents[1] / "examples"))
    from sinusoids import FRONTS, train

    header("losses", "seconds for 20,000 steps", "mean distance to the best set", "gap to the best HV")
    for name, problem in FRONTS.items():
        start = time.perf_counter()
        outputs = train(problem, "hv", 20_000, seed=0)
        taken = time.perf_counter() - start
        row(name, taken, problem.distance(outputs), problem.gap(outputs))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (peers, sizes, regression)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--device", default="cpu")
    chosen = parser.parse_args()
    torch.manual_seed(0)
    weights(torch.rand(2, 2, 2, device=chosen.device))
    for name in chosen.parts:
        parts[name](chosen.device)
