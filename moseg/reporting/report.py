"""Scores of a set of cases, as a spreadsheet and as one offline page."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import combinations
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from core.app.files import write_text
from core.app.front import member_colours
from moseg.cases.survey import Outlined
from moseg.formats.spreadsheet import write_table
from moseg.reporting import pictures
from moseg.reporting.metrics import METRICS, TOLERANCE, CaseScores, interval, score_case
from moseg.reporting.observers import Difference, differences, sentences
from moseg.reporting.overlay import OBSERVER_COLOURS
from moseg.runs import Run

_PAGES = jinja2.Environment(
    loader=jinja2.PackageLoader("moseg.reporting", "."), autoescape=True, undefined=jinja2.StrictUndefined
)


@dataclass
class Scores:
    """Grows by one case at a time, and keeps no scan."""

    observers: tuple[str, ...]
    notes: Sequence[str] = ()
    most_samples: int = 3
    cases: list[CaseScores] = field(default_factory=list)
    differences: list[list[Difference]] = field(default_factory=list)
    samples: dict[int, pictures.Sample] = field(default_factory=dict)  # by patient
    report: Path | None = None

    def add(self, case: Outlined, masks: Sequence[np.ndarray], group: int) -> None:
        self.cases.append(score_case(case, masks, group))
        self.differences.append(differences(case.masks))
        if len(self.samples) < self.most_samples and group not in self.samples and case.masks.any((1, 2, 3)).all():
            self.samples[group] = pictures.sample(case, masks)

    @property
    def groups(self) -> list[int]:
        return [case.group for case in self.cases]

    @property
    def values(self) -> np.ndarray:
        """`(cases, p, observers, metrics)`: Dice, surface Dice and HD95."""
        return np.stack([case.outputs for case in self.cases])

    @property
    def span(self) -> float | None:
        """The share of the first and last observers' difference in size that the two ends reproduce."""
        outputs = np.sum([case.output_sizes for case in self.cases], 0)
        first, last = np.sum([case.observer_sizes for case in self.cases], 0)[[0, -1]]
        return float((outputs[-1] - outputs[0]) / (last - first)) if abs(last - first) > 0.02 * first else None

    def summary(self) -> str:
        rows = (
            f"  {k}: " + ", ".join(f"{value:.3f} to {name}" for value, name in zip(row, self.observers, strict=True))
            for k, row in enumerate(self.values[..., 0].mean(0), 1)
        )
        return "\n".join([f"Mean Dice of each mask on {len(self.cases)} cases:", *rows])


def write_report(folder: Path, run: Run, scores: Scores, title: str) -> None:
    """report.html and scores.csv."""
    names, values = run.observers, scores.values
    pairs = list(combinations(names, 2))
    rows: list[list[Any]] = []
    for case in scores.cases:
        rows += [[case.name, k + 1, name, *case.outputs[k, j]] for k in range(run.p) for j, name in enumerate(names)]
        rows += [[case.name, *pair, *row] for pair, row in zip(pairs, case.between, strict=True)]
    write_table(folder / "scores.csv", ["case", "mask", "against", *METRICS], rows)

    def summarised(values: np.ndarray) -> list[Any]:
        """Mean Dice, its interval, mean surface Dice and median HD95, along the last axis."""
        low, high = interval(values[..., 0], scores.groups)
        return np.stack(
            [values[..., 0].mean(0), low, high, values[..., 1].mean(0), np.median(values[..., 2], 0)], -1
        ).tolist()

    curves = [history["curve"] for history in run.histories]
    scores.report = folder / "report.html"
    write_page(
        scores.report,
        title=title,
        observers=names,
        notes=scores.notes,
        samples=list(scores.samples.values()),
        run=run,
        scores=scores,
        patients=len(set(scores.groups)),
        outputs=list(zip(member_colours(run.p), summarised(values), strict=True)),
        between=list(zip(pairs, summarised(np.stack([case.between for case in scores.cases])), strict=True)),
        fronts=pictures.data_address(pictures.fronts_plot(values[..., 0], names)),
        curves=pictures.data_address(pictures.curves_plot(curves, names)),
        unit="px" if run.plan.pictures else "mm",
        tolerance=TOLERANCE,
        findings=run.findings if folder == run.folder else sentences(names, scores.differences, scores.groups),
    )


def write_page(path: Path, observers: Sequence[str], **content: Any) -> None:
    coloured = list(zip(observers, OBSERVER_COLOURS, strict=False))
    write_text(
        path, _PAGES.get_template("report.html").render({"run": None, "problems": 0, **content}, observers=coloured)
    )
