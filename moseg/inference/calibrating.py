"""Fitting the band, the volume intervals and the review list's figures to held-out cases."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import optimize, stats

from moseg.cases.validation import Outlined
from moseg.inference.sizes import Sizes, from_each_level, histogram
from moseg.portable.calibration import Calibration
from moseg.portable.maps import Maps
from moseg.portable.readings import label_counts, peak_logit

DISPUTED_HELD = 0.8
VOLUMES_HELD = 0.9
_HIGHEST_LEVEL = 127  # there the band is empty
ENOUGH_PATIENTS = 10  # with fewer, the cases seen say nothing of the worst tenth
_PRESENCE_PRIOR = 1.0  # the pull to the network's own word, in cases; it decides when no mask is ever empty


@dataclass(frozen=True)
class Evidence:
    """What calibration needs of one case."""

    group: int
    sizes: Sizes
    peaks: np.ndarray  # (labels,)
    volumes: np.ndarray  # (outlines, labels), in voxels
    disputed: np.ndarray  # how many of the voxels that the observers dispute the band holds, at each level
    is_disputed: bool  # False for a lone outline, whose differences from the consensus stand in
    shortfall: float  # 1 minus the consensus's mean Dice to the outlines
    fragility: np.ndarray  # (labels,)

    @staticmethod
    def of(case: Outlined, maps: Maps, fragility: np.ndarray, group: int) -> "Evidence":
        outlines = case.outlines
        compared = outlines if len(outlines) > 1 else [*outlines, maps.consensus]
        disputed = np.logical_or.reduce([one != compared[0] for one in compared[1:]])
        doubt = np.minimum(maps.any_label, 255 - maps.mean.max(0))
        sizes = Sizes.of(maps)
        volumes = np.array([label_counts(one, maps.labels) for one in outlines])
        overlaps = np.array([label_counts(one * (one == maps.consensus), maps.labels) for one in outlines])
        totals = volumes + sizes.consensus
        return Evidence(
            group=group,
            sizes=sizes,
            peaks=maps.peaks,
            volumes=volumes,
            disputed=from_each_level(histogram(doubt[disputed])),
            is_disputed=len(outlines) > 1,
            shortfall=float(((totals - 2 * overlaps) / totals.clip(min=1)).mean()),
            fragility=fragility,
        )

    def misses(self, level: int) -> np.ndarray:
        """`(outlines, labels)`: how far each volume lies from the consensus's, in margins."""
        down, up = self.sizes.margins(level)
        gaps = self.volumes - self.sizes.consensus
        return np.where(gaps < 0, -gaps / down, gaps / up)


def calibrate(cases: Sequence[Evidence]) -> Calibration:
    level = band_level(cases)
    suggested = np.mean([case.sizes.doubts(case.fragility).mean() for case in cases])
    shortfall = float(np.mean([case.shortfall for case in cases]))
    return Calibration(
        level=level,
        reaches=volume_reaches(cases, level),
        presence=_presence(cases),
        error_scale=float(shortfall / max(suggested, 1e-3)),
        usual_shortfall=shortfall,
        usual_fragility=float(np.mean([case.fragility for case in cases])),
        cases=len(cases),
        patients=len({case.group for case in cases}),
    )


def left_out(cases: Sequence[Evidence], most_parts: int = 20) -> list[Calibration]:
    """For each case, the band and intervals that other patients give. Its own would hold it by construction."""
    part = np.unique([case.group for case in cases], return_inverse=True)[1] % most_parts
    fitted = []
    for k in range(part.max() + 1):
        others = [case for case, own in zip(cases, part, strict=True) if own != k] or cases
        level = band_level(others)
        fitted.append(Calibration(level, volume_reaches(others, level)))
    return [fitted[k] for k in part]


def band_level(cases: Sequence[Evidence]) -> int:
    """The narrowest band that holds enough of the disputed voxels; failing that, the widest."""
    held = np.sum([case.disputed for case in [case for case in cases if case.is_disputed] or cases], 0)
    return max(int(np.flatnonzero(held[: _HIGHEST_LEVEL + 1] >= DISPUTED_HELD * held[0])[-1]), 1)


def volume_reaches(cases: Sequence[Evidence], level: int) -> tuple[float, ...]:
    """A conformal quantile of the misses; with few patients, Student's prediction interval."""
    misses = np.concatenate([case.misses(level) for case in cases])
    patients = len({case.group for case in cases})
    if patients >= ENOUGH_PATIENTS:
        return tuple(np.quantile(misses, VOLUMES_HELD * (1 + 1 / patients), axis=0).tolist())
    return tuple((stats.t.ppf((1 + VOLUMES_HELD) / 2, patients) * np.sqrt((misses**2).mean(0))).tolist())


def _presence(cases: Sequence[Evidence]) -> tuple[float, ...]:
    """Logistic regression of the fraction of observers who mark a label on its highest probability."""
    peaks = peak_logit(np.concatenate([case.peaks for case in cases]))
    marked = np.concatenate([(case.volumes > 0).mean(0) for case in cases])
    own_word = np.array(Calibration().presence)

    def loss(line: np.ndarray) -> float:
        logits = line[0] + line[1] * peaks
        return (np.logaddexp(0, logits) - marked * logits).sum() + _PRESENCE_PRIOR * ((line - own_word) ** 2).sum() / 2

    return tuple(optimize.minimize(loss, own_word, bounds=[(None, None), (0, None)]).x.tolist())
