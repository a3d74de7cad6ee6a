"""How much a prediction needs a human, and why."""

from dataclasses import dataclass

import numpy as np

from moseg.inference.prediction import Prediction
from moseg.inference.sizes import Sizes

_UNUSUAL = 0.6  # of the limit at which a scan is refused; nine in ten training scans stay under 0.4
_ODD_SIZE = 0.1  # in Dice: a volume must lie this far outside the training outlines' to be worth a word
_UNDECIDED = 0.2  # the least probability on either side, for whether anything is marked
_FAR_ABOVE = 1.5  # times the held-out cases' mean


@dataclass(frozen=True)
class Review:
    expected_dice: float  # of the consensus to an observer's outline
    marked: float  # the probability that an observer marks anything
    unusual: bool  # the network has seen nothing quite like the scan, so its own doubts are no guide
    reason: str
    unit: str
    volumes: list[list[float]]  # for each label: the consensus's, and the two ends of the interval

    @property
    def urgency(self) -> tuple[bool, float]:
        return self.unusual, 1 - self.expected_dice


def review(prediction: Prediction) -> Review:
    maps = prediction.maps
    run = prediction.run
    calibration = maps.decoding.calibration
    sizes = Sizes.of(maps)
    fragility = prediction.fragility()
    size, unit = prediction.scan.voxel_size
    # A smooth cap keeps the order of the worst cases.
    doubts = np.tanh(sizes.doubts(fragility) * calibration.error_scale)
    oddities = _oddities(sizes.consensus * size, run.sizes if run.unit == unit else ())
    expected = float(1 - np.maximum(doubts, abs(oddities)).mean())
    unusual = prediction.strangeness > _UNUSUAL

    reasons = []
    if unusual:
        reasons.append(f"the scan is unlike the training scans ({prediction.strangeness:.1f} of the limit)")
    for k, title in enumerate(run.legend.titles):
        about = f"{title}: " if maps.labels > 1 else ""
        if abs(oddities[k]) > _ODD_SIZE:
            reasons.append(about + _describe_size(oddities[k], sizes.consensus[k]))
        elif _UNDECIDED < maps.presence[k] < 1 - _UNDECIDED:
            reasons.append(about + "observers may differ on whether there is anything to mark")
        elif 0 < _FAR_ABOVE * calibration.usual_fragility < fragility[k]:
            reasons.append(about + "the mask changes with a little noise or blur")
        elif 0 < _FAR_ABOVE * calibration.usual_shortfall < doubts[k]:
            reasons.append(about + "the edge is much less certain than usual")
    return Review(
        expected_dice=expected,
        marked=float(maps.presence.max()),
        unusual=unusual,
        reason="; ".join(reasons) or "only the usual doubt along the edge",
        unit=unit,
        volumes=(np.vstack([sizes.consensus, sizes.intervals(calibration)]).T * size).tolist(),
    )


def _oddities(volumes: np.ndarray, known: tuple[tuple[float, ...], ...]) -> np.ndarray:
    """The Dice that is lost if the truth has the nearest known size; negative for a mask that is too small."""
    if not known:
        return np.zeros(len(volumes))
    nearest = volumes.clip(*np.transpose(known))
    return (volumes - nearest) / (volumes + nearest).clip(min=1e-12)


def _describe_size(oddity: float, voxels: int) -> str:
    if not voxels:
        return "nothing was found, though every training outline has something"
    return f"{'larger' if oddity > 0 else 'smaller'} than any training outline"
