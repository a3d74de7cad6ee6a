"""Five heads on one trunk. core says what each head aims at, and TorchJD keeps the heads from fighting over the trunk.

python examples/with_torchjd.py
"""

import torch
from torch import nn
from torchjd.aggregation import PCGrad
from torchjd.autojac import backward, jac_to_grad

import core

torch.manual_seed(0)
x = torch.linspace(-3, 3, 100).unsqueeze(1)
targets = torch.cat([x.cos(), x.sin()], 1)
network = nn.Sequential(nn.Linear(1, 32), nn.Tanh(), nn.Linear(32, 32), nn.Tanh(), nn.Linear(32, 5))
optimizer = torch.optim.Adam(network.parameters(), 0.01)
weighting = core.HV(reference=20)
aggregator = PCGrad()

for _ in range(400):
    losses = (network(x).unsqueeze(2) - targets.unsqueeze(1)).square()  # (samples, 5 heads, 2 objectives)
    optimizer.zero_grad()
    backward(weighting.member_losses(losses))
    jac_to_grad(list(network.parameters()), aggregator)
    optimizer.step()

means = losses.detach().mean(0)
print("Each head's mean losses:", means, sep="\n")
