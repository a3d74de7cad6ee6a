"""The paper's regression: five small networks predict values between several sinusoids."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import torch
from best_sets import best_set
from experiment import options, panels, print_table, save
from torch import Tensor, nn

import core

P, REFERENCE = 5, 20.0
METHODS = ["hv", "linear", "pareto-mtl", "epo", "cosmos"]
PAPERS_HV = "hv, unordered"  # Algorithm 1 as it is
VALIDATION = (torch.arange(200.0).unsqueeze(1) + 0.5) * 2 * torch.pi / 200


@dataclass
class Problem:
    """Loss j is scales[j] * |output - target j| ** powers[j]."""

    powers: tuple[int, ...]
    scales: tuple[float, ...]
    rate: float = 1e-3
    beta1: float = 0.5

    def targets(self, x: Tensor) -> Tensor:
        return torch.cat([x.cos(), x.sin(), -x.sin()], 1)[:, : len(self.powers)]

    def losses(self, outputs: Tensor, x: Tensor = VALIDATION) -> Tensor:
        errors = (outputs.unsqueeze(-1) - self.targets(x).unsqueeze(1)).abs()
        return errors.square().where(torch.tensor(self.powers) == 2, errors) * torch.tensor(self.scales)

    @cached_property
    def best(self) -> Tensor:
        return best_set(self.losses, *self.targets(VALIDATION).aminmax(dim=1), P, REFERENCE)

    def gap(self, outputs: Tensor) -> float:
        best, ours = core.hypervolume(self.losses(torch.stack([self.best, outputs.double()])), REFERENCE)
        return (best - ours).mean().item()

    def distance(self, outputs: Tensor) -> float:
        """From the best set, on average. Unlike the gap, which the two ends dominate, it shows bunching."""
        return (outputs.sort().values - self.best).abs().mean().item()


FRONTS = {
    "squared, squared": Problem((2, 2), (1, 1)),
    "squared, absolute": Problem((2, 1), (1, 1)),
    "squared, 0.01 x squared": Problem((2, 2), (1, 0.01)),
}


class Networks(nn.Module):
    """Independent ReLU networks with two hidden layers of 100, stacked to run as one. They start alike."""

    def __init__(self, count: int, inputs: int) -> None:
        super().__init__()
        layers = [nn.Linear(*shape) for shape in pairwise([inputs, 100, 100, 1])]
        self.weights = nn.ParameterList(layer.weight.detach().T.repeat(count, 1, 1) for layer in layers)
        self.biases = nn.ParameterList(layer.bias.detach().repeat(count, 1, 1) for layer in layers)

    def forward(self, x: Tensor) -> Tensor:
        x = x.expand(len(self.weights[0]), -1, -1)
        for depth, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            x = torch.baddbmm(bias, x.relu() if depth else x, weight)
        return x.squeeze(-1).T


def train(problem: Problem, method: str, steps: int, seed: int, rescale: bool = False) -> Tensor:
    """The outputs on the validation samples, `(200, P)`. COSMOS trains one network for all preferences."""
    torch.manual_seed(seed)
    x, m = 2 * torch.pi * torch.rand(200, 1), len(problem.powers)
    if method == PAPERS_HV:
        weighting = core.HV(REFERENCE, keep_order=False)
    else:
        weighting = core.make_weighting(method, reference=REFERENCE, stacked=True)
    conditioned = isinstance(weighting, core.COSMOS)
    model = core.Conditioned(Networks(1, 1 + m)) if conditioned else Networks(P, 1)
    optimizer = torch.optim.Adam(model.parameters(), problem.rate, betas=(problem.beta1, 0.999), fused=True)
    units = None
    for _ in range(steps):
        outputs = model(x - torch.pi, weighting.draw((len(x), m))) if conditioned else model(x - torch.pi)
        losses = problem.losses(outputs, x)
        if units is None:
            units = losses.detach().mean((0, 1)) if rescale else 1
        optimizer.zero_grad()
        weighting(losses / units, model.parameters()).backward()
        optimizer.step()
    with torch.no_grad():
        if conditioned:
            return torch.cat(
                [model(VALIDATION - torch.pi, preference) for preference in core.even_preferences(P, m)], 1
            )
        return model(VALIDATION - torch.pi)


def compare(description: str | None, problems: dict[str, Problem], methods: list[str], rescale: bool = False) -> None:
    """Train every method on every problem, print the gaps, and draw the first seed's outputs."""
    chosen = options(description, steps=20_000)
    figure, axes = panels(len(problems), len(methods), sharex=True, sharey=True)
    gaps, distances = ({name: {} for name in problems} for _ in range(2))
    for row, (name, problem) in zip(axes, problems.items(), strict=True):
        for panel, method in zip(row, methods, strict=True):
            runs = [train(problem, method, chosen.steps, seed, rescale) for seed in range(chosen.seeds)]
            gaps[name][method] = [problem.gap(outputs) for outputs in runs]
            distances[name][method] = [problem.distance(outputs) for outputs in runs]
            panel.plot(VALIDATION, problem.best, color="0.75", linewidth=2.5)
            panel.plot(VALIDATION, runs[0], linewidth=1)
            panel.set(title=method, ylim=(-1.3, 1.3))
        row[0].set_ylabel(name)
    figure.supxlabel("x (grey: the best set; colours: the five outputs)")
    print_table(gaps)
    print_table(distances, "distance to the best set")
    save(figure, chosen.figure)
