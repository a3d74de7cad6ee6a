"""Batched matrix products that sum over all of an image's pixels."""

from torch import Tensor

_LONGEST = 2**15 - 2  # Apple's GPUs can get longer ones wrong, and NVIDIA's would leave most of their cores idle
_PIECE = 2**14


def long_product(left: Tensor, right: Tensor) -> Tensor:
    """`left @ right`, summed in pieces along the inner axis."""
    length = left.shape[-1]
    if length <= _LONGEST:
        return left @ right
    whole = length - length % _PIECE
    lefts = left[..., :whole].unflatten(-1, (-1, _PIECE)).transpose(-2, -3)
    rights = right[..., :whole, :].unflatten(-2, (-1, _PIECE))
    return (lefts @ rights).sum(-3) + left[..., whole:] @ right[..., whole:, :]
