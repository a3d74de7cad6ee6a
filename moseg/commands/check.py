"""`moseg check`: every problem in a data set, and how its observers differ."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from core.app.files import Place, require_new_file
from core.app.progress import Listener, each, silent
from moseg.cases.sources import find_cases
from moseg.cases.validation import validate
from moseg.reporting.observers import differences, sentences
from moseg.settings import Reading

_LEAST_AGREED = 3  # cases named and shown


@dataclass(frozen=True)
class Checked:
    cases: int  # that can be used
    problems: list[str]
    notes: list[str]
    findings: list[str]

    def summary(self) -> str:
        count = f"{len(self.problems) or 'no'} problem{'s' * (len(self.problems) != 1)}"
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
    progress: Listener = silent,
) -> Checked:
    """Run the checks that `train` runs. `output` is an HTML file that shows where the observers differ most."""
    cases, reading = find_cases(table, images=images, observers=observers), Reading(tuple(structures), object)
    if output is not None:
        require_new_file(Path(output), 5e6)
    dataset = validate(cases, reading, progress)
    entries, findings, worst = dataset.entries, [], []
    if entries and len(dataset.observers) > 1:
        compared = list(each(lambda entry: differences(dataset.load(entry).masks), entries, progress, "Comparing"))
        findings = sentences(dataset.observers, compared, [entry.group for entry in entries])
        agreement = np.array([np.mean([pair.dice for pair in case]) for case in compared])
        by_patient: dict[int, int] = {}  # each one's least agreed case, and the least agreed patient first
        for k in agreement.argsort(stable=True):
            by_patient.setdefault(entries[k].group, k)
        least = list(by_patient.values())[:_LEAST_AGREED]
        worst, named = [entries[k] for k in least], (f"{entries[k].name} (Dice {agreement[k]:.2f})" for k in least)
        findings.append(f"They agree least on {', '.join(named)}.")
    if output is not None:
        from moseg.reporting.plots import sample
        from moseg.reporting.report import write_page

        samples = [sample(dataset.load(entry)) for entry in worst if dataset.may_be_shown]
        write_page(
            Path(output),
            dataset.observers,
            title="Check of the cases",
            problems=len(dataset.problems),
            notes=dataset.storable_notes,
            findings=findings,
            samples=samples,
        )
    return Checked(len(entries), dataset.problems, dataset.notes, findings)
