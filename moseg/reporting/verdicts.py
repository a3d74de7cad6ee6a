"""What an audit of the observers found, in plain sentences."""

import numpy as np
from scipy import stats

from moseg.reporting.audit import APART, LEAST_PATIENTS, TOTAL, Audit
from moseg.reporting.observers import mean_dice, sentence

_MOST_PAIRS = 3  # that each get a sentence
_CHANCE = 0.01  # below this, two observers were given different kinds of scans


def agreement(audit: Audit) -> list[str]:
    """Of observers on the cases that they share."""
    names = audit.observers
    if not audit.pairs:
        return ["No case has two outlines, so only a trained run can compare the observers."]
    if len(audit.pairs) <= _MOST_PAIRS:
        return [sentence(names[a], names[b], shared) for (a, b), shared in sorted(audit.pairs.items())]
    dices = sorted((mean_dice(shared), f"{names[a]} and {names[b]}") for (a, b), shared in audit.pairs.items())
    least, least_pair = dices[0]
    most, most_pair = dices[-1]
    average = np.mean([dice for dice, _ in dices])
    return [
        f"They agree at Dice {average:.2f} on average, from {least:.2f} ({least_pair}) to {most:.2f} ({most_pair})."
    ]


def who_draws_larger(audit: Audit) -> str:
    few = [name for k, name in enumerate(audit.observers) if audit.patients(k) < LEAST_PATIENTS]
    too_few = f"{', '.join(few)} outlined fewer than {LEAST_PATIENTS} of these patients."
    if not audit.compared:
        return f"The data cannot tell who draws larger: {too_few}"
    less, *_, more = audit.compared
    ratio = audit.ratio(more, less)
    names = audit.observers
    source = ", judged through the model" if audit.by_model else ""
    if ratio.excludes(1):
        line = f"{names[more]} draws {ratio:.2f} times as much as {names[less]}{source}."
        if len(audit.compared) > 2:
            line += f" That is the widest gap among the {len(audit.compared)}."
    else:
        line = (
            f"The data cannot tell who draws larger: {names[more]} has {ratio:.2f} times {names[less]}'s size{source}."
        )
    if audit.by_model and stats.mannwhitneyu(*map(audit.sizes_of_scans, (more, less))).pvalue < _CHANCE:
        line += " They were given structures of different sizes, so the scans may be the cause."
    return f"{line} {too_few}" if few else line


def where_they_differ(audit: Audit) -> str:
    if not audit.compared:
        return "Nor can it tell where they differ."
    less, *_, more = audit.compared
    surpluses = {side: audit.surplus(more, less, side) for side in audit.sides}
    side = max(surpluses, key=lambda side: surpluses[side].value, default=None)
    stands_out = side is not None and surpluses[side].low > 0
    if not audit.ratio(more, less).excludes(1):
        if side and stands_out:
            return f"But {audit.observers[more]} draws more than {audit.observers[less]} {side}, and less elsewhere."
        return "Nor does any side of the structure show a difference between them."

    def part(place: str) -> str:
        return f"{np.clip(audit.gap(more, less, place)[0] / audit.gap(more, less, TOTAL)[0], 0, 1):.0%}"

    line = f"Of that difference, {part(APART)} lies over two voxels from the common edge, and the rest along it."
    return line + (f" It is largest {side}, with {part(side)}." if side and stands_out else " No side stands out.")
