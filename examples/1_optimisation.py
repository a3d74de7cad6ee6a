"""Experiment 1: nine points descend a two-objective problem, with a lopsided convex front and a concave one."""

from functools import partial

import torch
from best_sets import best_set
from experiment import options, panels, print_table, save
from torch import Tensor

import core

P, REFERENCE, METHODS = 9, 11.0, ["uhv", "linear"]
FRONTS = {"convex, lopsided": (1.0, 10.0), "concave": (0.3, 1.0)}  # the power, and the second loss's scale


def losses(points: Tensor, power: float, scale: float) -> Tensor:
    """Powers of the squared distances to (0, 0) and (1, 0). The Pareto set is the line between them."""
    squares = (points.unsqueeze(-2) - torch.tensor([[0, 0], [1, 0]])).square().sum(-1)
    return (squares + 1e-6) ** power * torch.tensor([1, scale])


def on_line(x: Tensor, power: float, scale: float) -> Tensor:
    return losses(torch.stack([x, 0 * x], -1), power, scale)


def descend(method: str, shape: tuple[float, float], steps: int, seed: int) -> Tensor:
    torch.manual_seed(seed)
    points = (2 * torch.rand(P, 2, dtype=torch.float64) - torch.tensor([0.5, 1])).requires_grad_()
    weighting = core.make_weighting(method, reference=REFERENCE)
    optimizer = torch.optim.Adam([points], 0.02)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
    for _ in range(steps):
        optimizer.zero_grad()
        weighting(losses(points, *shape)).backward()
        optimizer.step()
        schedule.step()
    return losses(points.detach(), *shape)


chosen = options(__doc__, steps=2000)
figure, axes = panels(len(FRONTS), len(METHODS), sharey="row")
gaps = {name: {} for name in FRONTS}
for row, (name, shape) in zip(axes, FRONTS.items(), strict=True):
    front = partial(on_line, power=shape[0], scale=shape[1])
    best = core.hypervolume(front(best_set(front, torch.zeros(1), torch.ones(1), P, REFERENCE)), REFERENCE)
    for panel, method in zip(row, METHODS, strict=True):
        runs = torch.stack([descend(method, shape, chosen.steps, seed) for seed in range(chosen.seeds)])
        gaps[name][method] = (best - core.hypervolume(runs, REFERENCE)).tolist()
        panel.plot(*front(torch.linspace(0, 1, 500)).T, color="0.75")
        panel.plot(*runs[0].T, "o")
        panel.set(title=f"{method}: {name}", xlabel="loss 1")
    row[0].set_ylabel("loss 2")
print_table(gaps)
save(figure, chosen.figure)
