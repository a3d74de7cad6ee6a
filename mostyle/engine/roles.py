"""What each image of a set is for: which styles it takes, and how strongly."""

from collections import Counter
from itertools import combinations, cycle, islice

import torch
from torch import Tensor

import core

# The angles, from the content axis, of the weights that the lightest and the strongest image start with.
_LIGHTEST, _STRONGEST = 30.0, 86.0


def assign_roles(p: int, styles: int, styles_only: bool) -> tuple[Tensor, Tensor]:
    """Each image's mix `(p, styles)` of shares that sum to 1, and its strength `(p,)` from 0 to 1.

    One style gives a ramp. Several give an image near the photo, one for each style while p allows, then blends.
    """
    if styles_only:
        return core.even_preferences(p, styles), torch.ones(p)
    everything = tuple(range(styles))
    if p == 1:
        groups, strengths = [everything], [0.65]
    elif styles == 1:
        groups, strengths = [everything] * p, torch.linspace(0, 1, p).tolist()
    else:
        alone = [(k,) for k in everything]
        blends = [everything, *combinations(everything, 2)] if styles > 2 else [everything] * 2
        groups = [everything, *islice(cycle([*alone, *blends]), p - 1)]
        seen: Counter[tuple[int, ...]] = Counter()
        strengths = [0.0]
        for group in groups[1:]:
            ladder = (0.8, 0.35, 1.0, 0.55) if len(group) == 1 else (0.45, 0.95, 0.7, 0.22, 0.82, 0.58, 0.33)
            strengths.append(ladder[seen[group]])
            seen[group] += 1
    mixes = torch.tensor([[(k in group) / len(group) for k in everything] for group in groups])
    return mixes, torch.tensor(strengths)


def starting_weights(mixes: Tensor, strengths: Tensor, styles_only: bool) -> Tensor:
    """`(p, 1 + styles)`: content, then each style."""
    angles = torch.full_like(strengths, 90) if styles_only else _LIGHTEST + (_STRONGEST - _LIGHTEST) * strengths
    radians = angles.deg2rad().unsqueeze(1)
    return torch.cat([radians.cos().clamp(min=0), radians.sin() * mixes], 1)
