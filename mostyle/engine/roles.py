"""Which paintings each image of a set takes. How strongly it takes them is left to the spreading."""

from itertools import combinations, cycle, islice

import torch
from torch import Tensor

import core

_LONE_STRENGTH = 0.75  # where the hypervolume puts an image that alone has its mix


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


def ranked_strengths(content: Tensor, mixes: Tensor) -> Tensor:
    """Even steps from 0 to 1 among the images of each mix, in the order of their distances from the photo."""
    strengths = torch.full_like(content, _LONE_STRENGTH)
    for group in by_mix(mixes):
        if len(group) > 1:
            strengths[group] = content[group].argsort(stable=True).argsort() / (len(group) - 1)
        elif group == [0] and len(mixes) > 1:
            strengths[0] = 0  # the image that stays near the photo
    return strengths
