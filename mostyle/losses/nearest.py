"""How far each place of an image is from the most similar place in a painting (after Kolkin et al., 2022).

It asks for no mark that a place does not suggest, so skies stay plain and edges become the painting's own lines.
"""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from mostyle.losses.pull import Pull

_SEARCH_LENGTH = 43  # principal components searched; the search adds five numbers, and 48 fill whole vector registers
# Computed at once; on a CPU they then stay in the cache
_CPU_SCORES = 2**20
_GPU_SCORES = 2**25
_LEAST_QUERIES = 32
_SAMPLED = 512  # queries from which it is judged how far the image lacks each key
_LEAST_VARIANCE = 0.05  # for a painting of one colour
_ROUNDING = 0.02  # of the variance: below this squared error a match pulls like a spring, and above it with even force


@dataclass(frozen=True)
class Matches:
    targets: Tensor  # (n, cells, length)
    gaps: Tensor  # (n, cells, 1), each cell's distance to its target
    region: Tensor  # (1, cells, 1), summing to 1

    def distances(self) -> Tensor:
        """`(n,)`."""
        return (self.gaps * self.region).sum((1, 2))

    def add_to(self, pull: Pull, slopes: Tensor) -> None:
        """Add the gradient of `slopes @ distances`, as it is where the rows were matched."""
        pull.add(self.targets, slopes.view(-1, 1, 1) * self.region / self.gaps)


class NearestFeatures:
    """A painting's rows `(keys, length)`, ready to be searched."""

    def __init__(self, rows: Tensor) -> None:
        self.rows = rows
        self.mean = rows.mean(0)
        centred = (rows - self.mean).float()
        covariance = (centred.T @ centred).cpu() / len(rows)
        self.rounding = _ROUNDING * max(covariance.trace().item(), _LEAST_VARIANCE)
        self.basis = torch.linalg.eigh(covariance).eigenvectors[:, -_SEARCH_LENGTH:].to(rows)
        keys = (rows - self.mean) @ self.basis
        self.keys = torch.cat([keys, keys.new_ones(len(keys), 2), _minus_half_square(keys)], 1)

    def match(self, rows: Tensor, region: Tensor, variety: Tensor, queries: Tensor | None = None) -> Matches:
        """Match `rows (n, cells, length)`, or `queries` in their place.

        Args:
            region: `(1, cells, 1)`, how much each cell counts.
            variety: likewise. Left alone, most cells match the painting's few blandest places. So each key is brought
                nearer by this part of its squared distance from the image, which lets in marks that the image lacks.
        """
        searched = ((rows if queries is None else queries) - self.mean) @ self.basis
        chosen = torch.stack([self._search(one, variety[0].to(one.dtype)) for one in searched])
        targets = F.embedding(chosen, self.rows)
        gaps = ((rows - targets).square_().sum(2, keepdim=True).float() + self.rounding).sqrt()
        return Matches(targets, gaps, region / region.sum().clamp(min=1))

    def _search(self, queries: Tensor, variety: Tensor) -> Tensor:
        """Queries and keys are extended so that their product is minus half their squared distance, plus the bonus."""
        queries = torch.cat([queries, _minus_half_square(queries), queries.new_ones(len(queries), 2)], 1)
        sampled = queries[:: len(queries) // _SAMPLED | 1]
        lacking = -(sampled @ self.keys.T).amax(0)
        return _best_products(torch.cat([queries, variety], 1), torch.cat([self.keys, lacking[:, None]], 1))


def _minus_half_square(rows: Tensor) -> Tensor:
    """As two columns that sum to it. One column of bfloat16 would be too coarse to tell near keys apart."""
    values = -rows.float().square().sum(1) / 2
    rounded = values.to(rows.dtype)
    return torch.stack([rounded, (values - rounded).to(rows.dtype)], 1)


def _best_products(queries: Tensor, keys: Tensor) -> Tensor:
    """For each query, the index of the key with which its product is largest."""
    on_cpu = queries.device.type == "cpu"
    count = max((_CPU_SCORES if on_cpu else _GPU_SCORES) // len(keys), _LEAST_QUERIES)
    best = queries.new_empty(len(queries), dtype=torch.long)  # filled in place, or small results would split the heap
    key_map = keys[None, :, None].permute(0, 3, 1, 2)
    for part, found in zip(queries.split(count), best.split(count), strict=True):
        if on_cpu:  # the same as a 1 x 1 convolution and a pooling, which a CPU does in half the time
            scores = F.conv2d(key_map, part[..., None, None])
            found.copy_(F.adaptive_max_pool2d(scores, 1, return_indices=True)[1].flatten())
        else:
            found.copy_((part @ keys.T).argmax(1))
    return best
