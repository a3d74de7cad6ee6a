"""Anonymous raters: a mask's rank in size within its case takes the place of its observer."""

import numpy as np


def rank_names(count: int) -> tuple[str, ...]:
    if count == 1:
        return ("rater",)
    return ("tightest", *(f"rank {k}" for k in range(2, count)), "most generous")


def places(raters: int, ranks: int) -> np.ndarray:
    """The ranks that a case's masks get, from the smallest, if it has fewer raters than other cases."""
    return ((np.arange(raters) + 0.5) * ranks / max(raters, 1)).astype(int)
