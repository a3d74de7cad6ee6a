"""Scores of a set of cases, as a spreadsheet and as one offline page."""

from collections.abc import Sequence
from itertools import combinations
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from core.app.files import write_text
from core.app.front import member_colours
from moseg.io.spreadsheet import write_table
from moseg.reporting import plots
from moseg.reporting.metrics import METRICS, TOLERANCE, interval
from moseg.reporting.observers import sentences
from moseg.reporting.overlay import OBSERVER_COLOURS
from moseg.reporting.scores import Scores
from moseg.runs import Run

_PAGES = jinja2.Environment(
    loader=jinja2.PackageLoader("moseg.reporting", "."), autoescape=True, undefined=jinja2.StrictUndefined
)


def write_report(folder: Path, run: Run, scores: Scores, title: str) -> None:
    """report.html and scores.csv."""
    names, values = scores.observers, scores.values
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
        fronts=plots.data_address(plots.fronts_plot(values[..., 0], names)),
        curves=plots.data_address(plots.curves_plot(curves, run.observers)),
        unit="px" if run.plan.pictures else "mm",
        tolerance=TOLERANCE,
        findings=run.findings if folder == run.folder else sentences(names, scores.differences, scores.groups),
    )


def write_page(path: Path, observers: Sequence[str], **content: Any) -> None:
    coloured = list(zip(observers, OBSERVER_COLOURS, strict=False))
    write_text(
        path, _PAGES.get_template("report.html").render({"run": None, "problems": 0, **content}, observers=coloured)
    )
