"""A report's first five lines."""

import numpy as np

from core.app.words import count_of
from moseg.inference.calibrating import DISPUTED_HELD, ENOUGH_PATIENTS, VOLUMES_HELD
from moseg.portable.calibration import Calibration
from moseg.reporting import estimates
from moseg.reporting.scores import Scores
from moseg.reporting.verdicts import where_they_differ, who_draws_larger


def headlines(scores: Scores, calibration: Calibration | None, anonymous: bool, is_run: bool) -> list[str]:
    """Five lines. Figures in brackets are 95% intervals."""
    if len(scores.observers) == 1:
        middle = [_by_label(scores), _worst_case(scores)]
    elif anonymous:
        middle = _raters(scores)
    else:
        middle = [who_draws_larger(scores.audit), where_they_differ(scores.audit)]
    return [_accuracy(scores, anonymous), *middle, _band(scores, is_run), _volumes(scores, calibration, is_run)]


def _accuracy(scores: Scores, anonymous: bool) -> str:
    own = scores.dice([(k, j) for j, k in enumerate(scores.own_masks)])
    cases = f"{count_of(len(scores.cases), 'case')} of {count_of(len(set(scores.groups)), 'patient')}"
    if len(scores.observers) == 1:
        return f"On {cases}, the masks match the outlines at Dice {own:.2f}."
    if scores.p == 1:
        line = f"On {cases}, the mask matches an observer at Dice {own:.2f}."
    else:
        line = f"On {cases}, each {'rank' if anonymous else 'observer'}'s own mask matches at Dice {own:.2f}."
    each_other = scores.dice(scores.comparisons()[-1].cells)
    return line + (
        f" The {'raters' if anonymous else 'observers'} match each other at {each_other:.2f}." if each_other else ""
    )


def _by_label(scores: Scores) -> str:
    dices = [(scores.dice([(scores.own_masks[0], 0)], k), title) for k, title in enumerate(scores.labels)]
    known = sorted(((dice, title) for dice, title in dices if dice), key=lambda pair: pair[0].value)
    if len(known) < 2:
        return "There is one observer, so nothing here says how observers differ."
    worst, hardest = known[0]
    best, easiest = known[-1]
    return f"By label, Dice runs from {worst:.2f} for {hardest} to {best:.2f} for {easiest}."


def _worst_case(scores: Scores) -> str:
    dices = scores.of([(scores.own_masks[0], 0)])[:, 0]
    return f"The worst case is {scores.cases[dices.argmin()].name}, at Dice {dices.min():.2f}."


def _raters(scores: Scores) -> list[str]:
    volumes = np.ma.masked_invalid(scores.observer_volumes.sum(1))
    several = volumes.count(1) > 1
    least, most = volumes.min(1).data[several], volumes.max(1).data[several]
    split = estimates.mean(1.0 * ((least == 0) & (most > 0)), scores.groups[several], estimates.FRACTION)
    wider = estimates.ratio(most, least, scores.groups[several], estimates.POSITIVE)
    return [
        f"In {split:.0%} of cases, one rater marks something and another nothing."
        if split
        else "No case has two raters.",
        f"Where all mark something, the most generous draws {wider:.2f} times as much as the tightest."
        if wider
        else "There is no case in which several raters all mark something.",
    ]


def _band(scores: Scores, is_run: bool) -> str:
    held = scores.band("held")
    if held is None:
        untested = "No case here has two outlines that differ, so the band is untested."
        stand_in = f"It is set to hold {DISPUTED_HELD:.0%} of the consensus's differences from an outline."
        return f"{untested} {stand_in}" if is_run else untested
    if not is_run:
        return f"The masks differ on {held:.0%} of the voxels that the observers dispute."
    size = scores.band("size")
    masks = scores.band("held_by_masks")
    assert size and masks
    return (
        f"The band between inner and outer holds {held:.0%} of the voxels that the observers dispute, and is "
        f"{size.value:.1f} times their volume. The numbered masks alone span {masks.value:.0%}."
    )


def _volumes(scores: Scores, calibration: Calibration | None, is_run: bool) -> str:
    held = scores.volumes_held()
    assert held
    if not is_run:
        return f"{held:.0%} of the observers' volumes lie between the smallest mask's and the largest's."
    line = f"The volume intervals hold {held.value:.0%} of the observers' volumes, for an aim of {VOLUMES_HELD:.0%}."
    if calibration is None:
        return f"{line} This run was never calibrated: continue it with train --from."
    line += f" They and the band rest on {count_of(calibration.cases, 'held-out case')}"
    if calibration.patients < ENOUGH_PATIENTS:
        return f"{line} of only {count_of(calibration.patients, 'patient')}; --folds 5 would use all."
    return f"{line} of {calibration.patients} patients."
