"""Which cases are held out."""

from collections import defaultdict
from collections.abc import Collection

import numpy as np

from core.app.errors import InputError

_HELD_OUT = 0.12  # of the cases: a few dozen scans cannot spare more
_MOST_HELD_OUT = 100
_CANDIDATES = 50  # patients among whom the next is chosen; more would take long in a large data set


def split(
    groups: list[int], folds: int, seed: int, outlined: np.ndarray | None = None, learnt: Collection[int] = ()
) -> tuple[tuple[int, ...], ...]:
    """Each fold's validation cases. A group is never divided, and each observer keeps a case to be learnt from.

    Args:
        outlined: `(cases, observers)`, if not everybody outlined every case.
        learnt: groups that the starting weights have learnt from, which are never held out.
    """
    outlined = np.ones((len(groups), 1), bool) if outlined is None else outlined[:, outlined.any(0)]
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
    waiting = [members[group] for group in shuffled if group not in learnt]
    chosen: list[list[int]] = [[] for _ in range(folds)]
    while waiting:
        smallest = min(chosen, key=len)
        if folds == 1 and len(smallest) >= min(_HELD_OUT * len(groups), _MOST_HELD_OUT):
            break
        # The observer with the fewest held-out cases comes next, so that each of them is scored.
        held = outlined[smallest].sum(0)
        cases = min(waiting[:_CANDIDATES], key=lambda cases: held[outlined[cases].any(0)].min())
        waiting.remove(cases)
        if np.delete(outlined, smallest + cases, axis=0).any(0).all():
            smallest += cases
    if not all(chosen):
        remedy = "Add cases, or lower --folds." if folds > 1 else "Add cases."
        raise InputError(
            "Too few patients can be held out for validation: each observer needs one to be learnt from, and a "
            f"continued run needs patients whom it has not learnt from. {remedy}"
        )
    return tuple(tuple(sorted(cases)) for cases in chosen)
