"""A near neighbour among many keys, from an inverted file: only the clusters nearest to a query are searched."""

import torch
import torch.nn.functional as F
from torch import Tensor

_CLUSTERS = 96
_PROBES = 4  # clusters for each query; with more, a print looks no different
_ROUNDS = 4  # of k-means


class Index:
    """Of `keys (n, length)`, in random order. A query's answer does not depend on the others in its batch."""

    def __init__(self, keys: Tensor) -> None:
        centres = keys[:: len(keys) // _CLUSTERS + 1]
        for _ in range(_ROUNDS):
            clusters = _nearness(keys, centres).argmax(1)
            is_member = (clusters == torch.arange(len(centres), device=keys.device).unsqueeze(1)).to(keys.dtype)
            sizes = is_member.sum(1, keepdim=True)
            centres = (is_member @ keys / sizes)[sizes[:, 0] > 0]
        self._centres = centres
        self._members = clusters.argsort(stable=True).split([int(size) for size in sizes[:, 0].tolist() if size])
        self._keys = [_extended(keys[members]) for members in self._members]

    def nearest(self, queries: Tensor) -> Tensor:
        """The number of a key for each query."""
        probed = _nearness(queries, self._centres).topk(min(_PROBES, len(self._keys))).indices
        order = probed.flatten().argsort(stable=True)
        counts = probed.flatten().bincount(minlength=len(self._keys)).tolist()
        by_cluster = F.pad(queries, (0, 1), value=1)[order // probed.shape[1]].split(counts)

        scores = []
        found = []
        for own, keys, members in zip(by_cluster, self._keys, self._members, strict=True):
            if len(own):
                best = (own @ keys).max(1)
                scores.append(best.values)
                found.append(members[best.indices])
        by_query = order.argsort().view_as(probed)
        winners = torch.cat(scores)[by_query].argmax(1, keepdim=True)
        return torch.cat(found)[by_query].gather(1, winners)[:, 0]


def _extended(keys: Tensor) -> Tensor:
    """`(length + 1, n)`. Its product with a query and a 1 is largest for the nearest key."""
    return torch.cat([keys, -keys.square().sum(1, keepdim=True) / 2], 1).T.contiguous()


def _nearness(queries: Tensor, keys: Tensor) -> Tensor:
    return F.pad(queries, (0, 1), value=1) @ _extended(keys)
