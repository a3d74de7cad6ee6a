"""Putting stored weights into a network: its own, those of format 1, or another run's to continue from."""

import torch
from torch import Tensor

from moseg.networks.network import Network


def has_heads(tensors: dict[str, Tensor]) -> bool:
    """In format 1, the backbone's last layer gave the logits."""
    return any(name.startswith("heads.") for name in tensors)


def load_weights(network: Network, tensors: dict[str, Tensor]) -> None:
    network.load_state_dict(tensors if has_heads(tensors) else _with_heads(network, tensors))


def _with_heads(network: Network, stored: dict[str, Tensor]) -> dict[str, Tensor]:
    """That last layer becomes the deviations. Where it cannot be taken off, the head passes its logits on."""
    heads = {name: torch.zeros_like(value) for name, value in network.heads.state_dict(prefix="heads.").items()}
    tensors = stored | heads
    own_head = network.architecture.own_head
    for k in range(len(network.heads)):
        if own_head is None:
            weight = tensors[f"heads.{k}.deviations.weight"]
            weight.copy_(torch.eye(len(weight)).view(weight.shape))
            continue
        trunk = f"trunks.{k}.network" if network.conditioned else f"trunks.{k}"
        for name in ("weight", "bias"):
            tensors[f"heads.{k}.deviations.{name}"] = tensors.pop(f"{trunk}.{own_head(network.plan)}.{name}")
    return tensors


@torch.no_grad()
def inherit(network: Network, parent: Network, kinship: Tensor) -> None:
    """Start each output from the parent's outputs, mixed as `kinship (p, the parent's p)` says."""
    nearest = kinship.argmax(1).tolist() if len(network.trunks) > 1 else [0]
    for trunk, head, k in zip(network.trunks, network.heads, nearest, strict=True):
        source = int(parent.order[k]) if len(parent.trunks) > 1 else 0
        trunk.load_state_dict(parent.trunks[source].state_dict())
        weights = parent.heads[source].state_dict()
        if len(parent.trunks) == 1 and not parent.conditioned:
            for name in ("deviations.weight", "deviations.bias"):
                by_output = weights[name].unflatten(0, (len(parent.order), -1))[parent.order]
                weights[name] = torch.tensordot(kinship, by_output, 1).flatten(0, 1)
        head.load_state_dict(weights)
