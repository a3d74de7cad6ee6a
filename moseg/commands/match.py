"""`moseg match`: where somebody's outlines lie in a run's range."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from core.app.errors import InputError
from core.app.files import Place
from core.app.progress import Listener, Progress, counted, silent
from moseg.cases.case import Cases
from moseg.cases.matching import match_channels
from moseg.cases.sources import find_cases
from moseg.cases.validation import validate
from moseg.inference.model import Model
from moseg.inference.placing import Placing, place, positions
from moseg.planning.fitting import UnlikeScanError
from moseg.portable.maps import Maps
from moseg.reporting.estimates import Estimate, estimate
from moseg.reporting.overlap import dice
from moseg.runs import Run
from moseg.settings import Reading

_WIDEST = 1.0  # an interval as wide as the whole range tells nothing
# Outlines are of something else at so many times the usual shortfall in Dice, plus so much
_UNLIKE_TIMES = 2.0
_UNLIKE_PLUS = 0.1
_UNLIKE_UNCALIBRATED = 0.5


@dataclass(frozen=True)
class Match:
    """Of one person's outlines."""

    name: str
    ends: tuple[str, str]  # what positions 0 and 1 are
    position: Estimate  # below 0 and above 1, it lies beyond an end
    dice: float  # to the mask that fits best
    nearest: tuple[str, ...]  # among three or more observers: the best fit, then those that fit no worse for certain
    doubt: str  # why the outlines cannot tell; empty if they can

    @property
    def is_beyond(self) -> bool:
        return self.position.high < 0 or self.position.low > 1

    def finding(self) -> str:
        if self.doubt:
            return f"{self.name}: cannot tell. {self.doubt}"
        position = self.position
        first, last = self.ends
        line = f"{self.name}: at {position:z.2f}, from {first} (0) to {last} (1), by {position.cases} outlines."
        if self.is_beyond:
            return f"{line} That is beyond the range."
        if len(self.nearest) > 1:
            best, *others = self.nearest
            return f"{line} Nearest to {best}, but these outlines cannot rule out {', '.join(others)}."
        return f"{line} Nearest to {self.nearest[0]}." if self.nearest else line

    def summary(self) -> str:
        """With what to do about it on the command line."""
        if self.doubt:
            return self.finding()
        if self.is_beyond:
            return f"{self.finding()} Add them to it with moseg train --from."
        choice = f'--observer "{self.nearest[0]}"' if self.nearest else f"--at {np.clip(self.position.value, 0, 1):.2f}"
        return f"{self.finding()} Predict with {choice}."


@dataclass(frozen=True)
class _Compared:
    """One outline."""

    group: int
    placing: Placing
    dices: list[float]  # to each mask


def match(
    run: Place | Run,
    table: Place | None = None,
    *,
    images: Place | Sequence[Place] = (),
    observers: Sequence[Place] = (),
    structures: Sequence[str] = (),
    object: str = "auto",
    insist: bool = False,
    device: str = "auto",
    progress: Listener = silent,
) -> list[Match]:
    """Place each column's outlines in the run's range, with a 95% interval. The cases are named as for `train`."""
    model = Model(run, device, insist=insist)
    cases = match_channels(find_cases(table, images=images, observers=observers), model.run.channels)
    return place_people(model, cases, Reading(tuple(structures), object).or_as_in(model.run.reading), progress)


def place_people(model: Model, cases: Cases, reading: Reading, progress: Listener) -> list[Match]:
    """The cases have the run's channels."""
    run = model.run
    if run.p == 1:
        raise InputError(f"{run.folder} gives one mask, so it has no range. Train on two or more observers.")
    # The columns are other people's, whose masks need not look like those of the run's observers.
    legend = replace(run.legend, backgrounds=())
    dataset = validate(cases, reading, progress, legend=legend, require_fits=model.require_fits)
    dataset.require_sound()
    for note in dataset.notes:
        progress(Progress(f"Note: {note}", notice=True))

    line, ends = _line(model)
    by_person = defaultdict(list)
    for entry in counted(dataset.entries, progress, "Matching"):
        case = dataset.load(entry)
        try:
            maps = model(case.scan).maps
        except UnlikeScanError as error:
            raise UnlikeScanError(f"{entry.case.name}: {error}") from error
        masks = maps.masks()
        for j, placing in zip(np.flatnonzero(case.outlined), place(maps, case.outlines, line), strict=True):
            dices = [_mean_dice(mask, case.masks[j], maps) for mask in masks]
            by_person[dataset.observers[j]].append(_Compared(entry.group, placing, dices))
    return [_match(name, by_person[name], ends, model) for name in dataset.observers if name in by_person]


def _line(model: Model) -> tuple[list[int], tuple[str, str]]:
    """The outputs along which outlines are placed, and the names of its ends."""
    ways = model.ways
    run = model.run
    described = ways.describe_all()
    if ways.is_line:
        return list(range(run.p)), (described[0], described[-1])
    tightest, widest = run.extremes or (0, run.p - 1)
    return [tightest, widest], (described[tightest], described[widest])


def _mean_dice(mask: np.ndarray, outline: np.ndarray, maps: Maps) -> float:
    return float(np.mean([dice(mask == label, outline == label) for label in range(1, maps.labels + 1)]))


def _match(name: str, compared: list[_Compared], ends: tuple[str, str], model: Model) -> Match:
    groups = [one.group for one in compared]
    placings = [one.placing for one in compared]
    position = estimate(lambda weights: positions(placings, weights), groups)
    dices = np.array([one.dices for one in compared])
    best = float(dices.mean(0).max())
    usual = model.decoding.calibration.usual_shortfall
    doubt = ""
    if 1 - best > (_UNLIKE_TIMES * usual + _UNLIKE_PLUS if model.run.calibration else _UNLIKE_UNCALIBRATED):
        doubt = f"No mask fits these outlines (Dice {best:.2f} at best). Check that they are of the run's structure."
    elif not any(np.ptp(one.along) for one in placings):
        doubt = "The run's masks do not differ on these scans."
    elif not position.has_interval:
        doubt = "One patient shows nothing of how much the outlines vary. Give three or more."
    elif position.high - position.low > _WIDEST and position.low < 1 and position.high > 0:
        doubt = (
            f"The {position.cases} outlines give {position:z.2f}, which is as wide as the range. Outline more scans."
        )
    return Match(name, ends, position, best, _nearest(dices, groups, model), doubt)


def _nearest(dices: np.ndarray, groups: list[int], model: Model) -> tuple[str, ...]:
    ways = model.ways
    if ways.is_line:
        return ()
    own = dices[:, ways.own_masks]
    best, *others = (-own.mean(0)).argsort(stable=True).tolist()

    def is_worse(other: int) -> bool:
        gaps = own[:, best] - own[:, other]
        return estimate(lambda weights: weights @ gaps / weights.sum(1), groups).low > 0

    return tuple(ways.observers[j] for j in [best, *(other for other in others if not is_worse(other))])
