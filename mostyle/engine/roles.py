"""Which paintings each image of a set takes. How strongly it takes them is left to the spreading."""

from itertools import combinations, cycle, islice

import torch
from torch import Tensor

import core


def assign_mixes(p: int, styles: int, styles_only: bool) -> Tensor:
    """`(p, styles)`: each image's part of each painting, summing to 1.

    Several paintings give an image near the photo, one for each painting while p allows, and then blends.
    """
    if styles_only:
        return core.even_preferences(p, styles)
    everything = tuple(range(styles))
    alone = [(style,) for style in everything]
    blends = [everything, *combinations(everything, 2)] if styles > 2 else [everything] * 2
    chosen = [everything, *islice(cycle([*alone, *blends]), p - 1)]
    return torch.tensor([[(style in one) / len(one) for style in everything] for one in chosen])


def by_mix(mixes: Tensor) -> list[list[int]]:
    """The images that share each mix."""
    groups: dict[tuple[float, ...], list[int]] = {}
    for image, mix in enumerate(mixes.tolist()):
        groups.setdefault(tuple(mix), []).append(image)
    return list(groups.values())
