"""AdamW and its schedule."""

import torch

from moseg.networks.network import Network

_RATE = 6e-3  # high, since a run has only some thousands of steps
_BETAS = (0.9, 0.99)
_WEIGHT_DECAY = 0.1
_WARM_UP = 0.05  # the rate rises for this fraction of the training,
_COOL_DOWN = 0.7  # and falls in a line over this last fraction,
_FIRST_RATE = 0.02  # from and to these parts of the full rate
_LAST_RATE = 0.005
_DEVIATION_SPEED = 15  # the outputs start alike, and only their deviations can move them apart
_THIN_DEVIATION_SPEED = 3  # on validation cases of STARE's vessels, 15 cost 0.002 in Dice
_CONTINUED_SPEED = 0.5  # the full rate would first undo much of what the earlier run learnt


def new_optimizer(network: Network) -> torch.optim.Optimizer:
    deviation_speed = _THIN_DEVIATION_SPEED if network.plan.thin else _DEVIATION_SPEED
    groups: list[dict[str, object]] = [
        {"params": list(network.trunks.parameters()), "speed": 1},
        {"params": network.parameters_of("common"), "speed": 1, "weight_decay": 0},
        {"params": network.parameters_of("deviations"), "speed": deviation_speed, "weight_decay": 0},
    ]
    return torch.optim.AdamW(groups, _RATE, _BETAS, weight_decay=_WEIGHT_DECAY, fused=True)


def set_rate(optimizer: torch.optim.Optimizer, fraction: float, is_continued: bool) -> None:
    """For a step `fraction` of the way through the training."""
    rate = _RATE * min(_FIRST_RATE + fraction / _WARM_UP, 1) * min((1 - fraction) / _COOL_DOWN + _LAST_RATE, 1)
    for group in optimizer.param_groups:
        group["lr"] = group["speed"] * rate * (_CONTINUED_SPEED if is_continued else 1)
