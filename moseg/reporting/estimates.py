"""Estimates with 95% intervals by patient, from a Bayesian bootstrap."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import stats

_DRAWS = 1000
LIMIT = 1.96  # deviations, for Bland and Altman's limits of agreement
UNBOUNDED = (-np.inf, np.inf)
FRACTION = (0.0, 1.0)
POSITIVE = (0.0, np.inf)

Bounds = tuple[float, float]
Statistic = Callable[[np.ndarray], np.ndarray]  # from the cases' weights (draws, cases) to a value for each draw


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float  # with one patient, these two are the bounds of what is possible
    high: float
    cases: int
    patients: int

    @property
    def has_interval(self) -> bool:
        return self.patients > 1

    def excludes(self, value: float) -> bool:
        return not self.low <= value <= self.high

    def __format__(self, form: str) -> str:
        interval = f" ({self.low:{form}} to {self.high:{form}})" if self.has_interval else ""
        return f"{self.value:{form}}{interval}"


def estimate(
    statistic: Statistic,
    groups: Sequence[int] | np.ndarray,
    bounds: Bounds = UNBOUNDED,
    *,
    patients: int | None = None,
    inflation: float = 1.0,
    degrees: float | None = None,
    comparisons: int = 1,
) -> Estimate:
    """The bootstrap's interval is too narrow for few patients, so it is widened to Student's.

    Args:
        patients: on how many the interval rests, if not on all.
        inflation: how much more the cases vary than they seem to.
        degrees: of freedom, if fewer than the patients give.
        comparisons: the number of estimates from which this was picked as the most striking; Bonferroni's rule.
    """
    patient = np.unique(groups, return_inverse=True)[1]
    everyone = int(patient.max()) + 1
    patients = everyone if patients is None else patients
    value = float(statistic(np.ones((1, len(patient))))[0])
    if patients < 2:
        return Estimate(value, *bounds, len(patient), patients)
    ends = np.quantile(statistic(_draws(everyone)[:, patient]), [0.025, 0.975])
    student = stats.t.ppf(1 - 0.025 / comparisons, degrees or patients - 1) / stats.norm.ppf(0.975)
    widening = inflation * student * np.sqrt((patients + 1) / (patients - 1))
    low, high = (value + widening * (ends - value)).clip(*bounds)
    if bounds == FRACTION and value in FRACTION:  # no draw differs, so Clopper and Pearson's exact bound stands in
        low, high = sorted([value, abs(1 - value - 0.025 ** (1 / patients))])
    return Estimate(value, min(float(low), value), max(float(high), value), len(patient), patients)


@lru_cache(maxsize=4)
def _draws(patients: int) -> np.ndarray:
    return patients * np.random.default_rng(0).dirichlet(np.ones(patients), _DRAWS)


def mean(values: np.ndarray, groups: np.ndarray, bounds: Bounds = UNBOUNDED) -> Estimate | None:
    """Of the cases that are not NaN; None if all are."""
    return ratio(values, np.isfinite(values) * 1.0, groups, bounds)


def ratio(parts: np.ndarray, wholes: np.ndarray, groups: np.ndarray, bounds: Bounds = UNBOUNDED) -> Estimate | None:
    """Of the two sums; None if there is nothing to divide by."""
    if not (known := wholes > 0).any():
        return None
    return estimate(lambda weights: (weights @ parts[known]) / (weights @ wholes[known]), groups[known], bounds)


def median(values: np.ndarray, groups: np.ndarray, bounds: Bounds = UNBOUNDED) -> Estimate | None:
    order = np.argsort(values)[: np.isfinite(values).sum()]

    def middle(weights: np.ndarray) -> np.ndarray:
        below = weights.cumsum(1)
        half = below[:, -1:] / 2
        return (values[order][(below < half).sum(1)] + values[order][(below <= half).sum(1)]) / 2

    return estimate(middle, groups[order], bounds) if len(order) else None


@dataclass(frozen=True)
class Agreement:
    """Of two volumes for each case."""

    icc: Estimate | None  # ICC(2,1) of Shrout and Fleiss; None if the cases do not differ
    bias: Estimate  # the first minus the second
    lower_limit: Estimate
    upper_limit: Estimate


def agreement(volumes: np.ndarray, groups: np.ndarray) -> Agreement | None:
    """From `volumes (cases, 2)`; None with fewer than three cases that have both."""
    known = np.isfinite(volumes).all(1)
    volumes = volumes[known]
    groups = groups[known]
    if len(volumes) < 3:
        return None
    gaps = volumes[:, 0] - volumes[:, 1]

    def limit(deviations: float) -> Estimate:
        return estimate(lambda weights: _mean(gaps, weights) + deviations * _variance(gaps, weights) ** 0.5, groups)

    varies = np.ptp(volumes.sum(1)) > 0
    correlation = estimate(lambda weights: icc(volumes, weights), groups, (-1, 1)) if varies else None
    return Agreement(correlation, limit(0), limit(-LIMIT), limit(LIMIT))


def icc(ratings: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """ICC(2,1) of `ratings (cases, raters)`, for each row of the cases' weights."""
    n, k = ratings.shape
    case_means = ratings.mean(1)
    between_cases = k * _variance(case_means, weights)
    between_raters = n * _mean(ratings, weights).var(1, ddof=1)
    residual = _variance(ratings - case_means[:, None], weights).sum(1) / (k - 1)
    return (between_cases - residual) / (between_cases + (k - 1) * residual + k * (between_raters - residual) / n)


def _mean(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return (weights / weights.sum(1, keepdims=True)) @ values


def _variance(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    centred = values - values.mean(0)
    n = len(values)
    return (_mean(centred**2, weights) - _mean(centred, weights) ** 2).clip(min=0) * n / (n - 1)
