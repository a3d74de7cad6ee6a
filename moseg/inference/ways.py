"""Whose way of outlining a mask is."""

from dataclasses import dataclass

import numpy as np

from core.app.errors import InputError
from moseg.cases.matching import find_name
from moseg.portable.readings import generosity_at, neighbours

_PURE = 0.995  # a mixture with this much of one observer is printed as 100%


@dataclass(frozen=True)
class Ways:
    observers: tuple[str, ...]
    mixtures: np.ndarray  # (p, observers)
    anonymous: bool

    @property
    def is_line(self) -> bool:
        """Whether the masks run from one end to another, so that a place between two of them means something."""
        return self.anonymous or len(self.observers) <= 2

    @property
    def own_masks(self) -> list[int]:
        """For each observer, the mask that has most of their way."""
        return self.mixtures.argmax(0).tolist()

    @property
    def shares(self) -> tuple[float, ...]:
        """Of each output in the observers' mean."""
        return tuple((np.bincount(self.own_masks, minlength=len(self.mixtures)) / len(self.observers)).tolist())

    def describe(self, position: float) -> str:
        p = len(self.mixtures)
        if self.anonymous:
            if p > 1 and position in (0, 1):
                return "most generous reading" if position else "tightest reading"
            return f"more generous than {generosity_at(position, p):.0%} of raters"
        mixture = neighbours(position, p) @ self.mixtures
        if mixture.max() >= _PURE:
            return self.observers[mixture.argmax()]
        parts = zip(mixture, self.observers, strict=True)
        return " + ".join(f"{part:.0%} {name}" for part, name in parts if part > 1 - _PURE)

    def describe_all(self) -> list[str]:
        return [self.describe(position) for position in np.linspace(0, 1, len(self.mixtures)).tolist()]

    def position_of(self, observer: str) -> float:
        if self.anonymous:
            raise InputError(
                "This run's raters are anonymous. Choose with --at, from 0 (tightest) to 1 (most generous)."
            )
        if (j := find_name(observer, self.observers)) is None:
            raise InputError(f"The run has no observer {observer!r}. Give one of: {', '.join(self.observers)}.")
        mask = self.own_masks[j]
        if self.mixtures[mask, j] < _PURE:
            raise InputError(
                f"{self.observers[j]} shares a mask with others in this run. "
                f"Train with -p {len(self.observers)} or more to give each observer their own."
            )
        return mask / max(len(self.mixtures) - 1, 1)
