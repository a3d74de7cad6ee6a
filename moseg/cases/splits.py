"""Which cases are held out."""

from collections import defaultdict

import numpy as np

from core.app.errors import InputError

_HELD_OUT, _MOST_HELD_OUT = 0.12, 100


def split(groups: list[int], folds: int, seed: int) -> tuple[tuple[int, ...], ...]:
    """Each fold's validation cases. A group is never divided."""
    members = defaultdict(list)
    for k, group in enumerate(groups):
        members[group].append(k)
    if len(members) < (least := max(folds, 2)):
        other_remedy = "lower --folds" if folds > 2 else "a patient column if DICOM gives all one ID"
        raise InputError(
            f"Validation by patient needs at least {least} patients with different scans, and there are "
            f"{len(members)}. Add cases, or {other_remedy}."
        )
    shuffled = np.random.default_rng(seed).permutation(sorted(members)).tolist()
    chosen: list[list[int]] = [[] for _ in range(folds)]
    for group in shuffled if folds > 1 else shuffled[:-1]:
        smallest = min(chosen, key=len)
        if folds == 1 and len(smallest) >= min(_HELD_OUT * len(groups), _MOST_HELD_OUT):
            break
        smallest += members[group]
    return tuple(tuple(sorted(cases)) for cases in chosen)
