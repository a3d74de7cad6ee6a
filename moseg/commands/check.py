"""`moseg check`: every problem in a data set, and how its observers differ."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from core.app.files import Place, require_new_file
from core.app.progress import Listener, each, silent
from core.app.words import count_of
from moseg.cases.sources import find_cases
from moseg.cases.validation import validate
from moseg.reporting.audit import Audit
from moseg.reporting.verdicts import agreement, where_they_differ, who_draws_larger
from moseg.settings import Reading

_LEAST_AGREED = 3  # cases named and shown


@dataclass(frozen=True)
class Checked:
    cases: int  # that can be used
    problems: list[str]
    notes: list[str]
    findings: list[str]

    def summary(self) -> str:
        count = count_of(len(self.problems), "problem") if self.problems else "no problems"
        remarks = [f"Note: {note}" for note in self.notes] + [f"Problem: {one}" for one in self.problems]
        return "\n".join([*self.findings, *remarks, f"{self.cases} usable cases, {count}."])


def check(
    table: Place | None = None,
    *,
    images: Place | Sequence[Place] = (),
    observers: Sequence[Place] = (),
    output: Place | None = None,
    structures: Sequence[str] = (),
    object: str = "auto",
    anonymous: bool = False,
    progress: Listener = silent,
) -> Checked:
    """Run the checks that `train` runs. `output` is an HTML file that shows where the observers differ most."""
    cases = find_cases(table, images=images, observers=observers)
    reading = Reading(tuple(structures), object)
    if output is not None:
        require_new_file(Path(output), 5e6)
    dataset = validate(cases, reading, progress, anonymous=anonymous)
    entries = dataset.entries
    worst = []
    audit = Audit(dataset.observers, dataset.legend.titles, by_model=False)
    shared = [entry for entry in entries if len(entry.outlines) > 1]
    agreements = []
    for entry, case in zip(shared, each(dataset.load, shared, progress, "Comparing"), strict=True):
        agreements.append(np.mean([pair.dice for pair in audit.add(case, entry.group)]))
    findings = agreement(audit) if entries and len(dataset.observers) > 1 else []
    if audit.compared and not anonymous:
        if len(dataset.observers) > 2:  # a lone pair's own sentence has said it
            findings.append(who_draws_larger(audit))
        findings.append(where_they_differ(audit))
    if shared:
        by_patient: dict[int, int] = {}  # each one's least agreed case, and the least agreed patient first
        for k in np.argsort(agreements, stable=True).tolist():
            by_patient.setdefault(shared[k].group, k)
        least = list(by_patient.values())[:_LEAST_AGREED]
        worst = [shared[k] for k in least]
        named = (f"{shared[k].name} (Dice {agreements[k]:.2f})" for k in least)
        findings.append(f"They agree least on {', '.join(named)}.")
    if output is not None:
        from moseg.reporting.report import write_page
        from moseg.reporting.samples import sample

        write_page(
            Path(output),
            "check.html",
            audit,
            title="Check of the cases",
            problems=len(dataset.problems),
            notes=dataset.storable_notes,
            findings=findings,
            anonymous=anonymous,
            samples=[sample(dataset.load(entry)) for entry in worst if dataset.may_be_shown],
        )
    return Checked(len(entries), dataset.problems, dataset.notes, findings)
