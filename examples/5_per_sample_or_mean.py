"""Experiment 5: two samples with convex fronts, weighted by each sample's hypervolume or by that of the mean."""

import torch
from best_sets import best_set
from experiment import options, panels, print_table, save
from torch import Tensor

import core

P, REFERENCE, METHODS = 5, 20.0, ["hv", "hv-mean"]
SCALES = torch.tensor([[[1, 0.05]], [[0.05, 1]]])  # the two samples lean opposite ways


def losses(outputs: Tensor) -> Tensor:
    return (outputs.unsqueeze(-1) - torch.tensor([0, 1])).square() * SCALES


def descend(method: str, steps: int, seed: int) -> Tensor:
    torch.manual_seed(seed)
    outputs = torch.rand(2, P, dtype=torch.float64, requires_grad=True)
    weighting = core.make_weighting(method, reference=REFERENCE)
    optimizer = torch.optim.Adam([outputs], 0.02)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
    for _ in range(steps):
        optimizer.zero_grad()
        weighting(losses(outputs)).backward()
        optimizer.step()
        schedule.step()
    return losses(outputs.detach())


chosen = options(__doc__, steps=2000)
figure, axes = panels(2, len(METHODS), sharey="row")
best = core.hypervolume(losses(best_set(losses, torch.zeros(2), torch.ones(2), P, REFERENCE)), REFERENCE)
gaps = {}
for column, method in zip(axes.T, METHODS, strict=True):
    runs = torch.stack([descend(method, chosen.steps, seed) for seed in range(chosen.seeds)])
    gaps[method] = (best - core.hypervolume(runs, REFERENCE)).mean(1).tolist()
    for sample, panel in enumerate(column):
        panel.plot(*losses(torch.linspace(0, 1, 200))[sample].T, color="0.75")
        panel.plot(*runs[0, sample].T, "o")
        panel.set(title=f"{method}: sample {sample + 1}", xlabel="loss 1", ylabel="loss 2")
print_table({"mean of the two samples": gaps})
save(figure, chosen.figure)
