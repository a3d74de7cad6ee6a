"""Scores of a set of cases, as spreadsheets and as one offline page."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from core.app.files import write_text
from core.app.front import member_colours
from moseg.io.writers import SPREAD_COLOURS
from moseg.reporting import plots
from moseg.reporting.audit import Audit
from moseg.reporting.cases import mean_of_known
from moseg.reporting.findings import headlines
from moseg.reporting.metrics import TOLERANCE
from moseg.reporting.observers import mean_dice
from moseg.reporting.overlay import OBSERVER_COLOURS
from moseg.reporting.samples import data_address
from moseg.reporting.scores import Scores
from moseg.reporting.tables import label_tables, write_tables
from moseg.runs import Run

_PAGES = jinja2.Environment(
    loader=jinja2.PackageLoader("moseg.reporting", "pages"), autoescape=True, undefined=jinja2.StrictUndefined
)
_PAGES.filters["as"] = format
_PAGES.tests["finite"] = math.isfinite


def write_report(folder: Path, title: str, scores: Scores, run: Run | None, anonymous: bool) -> None:
    """report.html and its spreadsheets. Without a run, the masks are another tool's."""
    scores.findings = headlines(scores, run.calibration if run else None, anonymous, is_run=run is not None)
    scores.report = folder / "report.html"
    tables = label_tables(scores)
    write_tables(folder, scores, tables)
    rows = np.stack([case.overall[: scores.p + 1, :-1, 0] for case in scores.cases])
    unit = scores.cases[0].unit
    write_page(
        scores.report,
        "report.html",
        scores.audit,
        title=title,
        notes=scores.notes,
        findings=scores.findings,
        samples=list(scores.samples.values()),
        run=run,
        anonymous=anonymous,
        scores=scores,
        masks=list(zip(member_colours(scores.p), scores.ways, strict=True)),
        spread=SPREAD_COLOURS,
        dices=mean_of_known(rows, 0),
        tables=tables,
        unit=unit,
        length="mm" if unit in ("mL", "mm²") else "px",
        tolerance=TOLERANCE,
        plots={name: data_address(picture) for name, picture in _plots(scores, run).items()},
    )


def _plots(scores: Scores, run: Run | None) -> dict[str, Any]:
    found = {}
    dices = scores.values[..., 0]
    whole = np.isfinite(dices).all((1, 2))
    if len(scores.observers) == 2 and scores.p > 1 and whole.any():
        found["fronts"] = plots.fronts_plot(dices[whole], scores.observers)
    if len(scores.cases) >= 3:
        pairs = np.stack([scores.volumes[:, :, scores.p], mean_of_known(scores.observer_volumes, 2)], 2)
        by_label = dict(zip(scores.labels, pairs.swapaxes(0, 1), strict=True))
        found["volumes"] = plots.volumes_plot(by_label, scores.cases[0].unit)
    if run:
        found["curves"] = plots.curves_plot([history["curve"] for history in run.histories], run.observers)
    return found


def write_page(path: Path, template: str, audit: Audit, **content: Any) -> None:
    observers = list(zip(audit.observers, plots.short_names(audit.observers), OBSERVER_COLOURS, strict=False))
    page = _PAGES.get_template(template)
    write_text(path, page.render(content, audit=audit, observers=observers, matrix=_matrix(audit)))


def _matrix(audit: Audit) -> dict[Sequence[int], tuple[float, float, int]]:
    """For each pair that shares cases, both ways round: their Dice, the first's size over the second's, the cases."""
    matrix: dict[Sequence[int], tuple[float, float, int]] = {}
    for (a, b), shared in audit.pairs.items():
        first, second = np.sum([one.sizes for _, one in shared], 0)
        matrix[a, b] = mean_dice(shared), first / second if second else np.nan, len(shared)
        matrix[b, a] = mean_dice(shared), second / first if first else np.nan, len(shared)
    return matrix
