"""The scores as a paper gives them, and as spreadsheets."""

from collections.abc import Iterator
from dataclasses import astuple, dataclass
from itertools import combinations
from pathlib import Path

import numpy as np

from moseg.io.spreadsheet import write_table
from moseg.reporting import estimates
from moseg.reporting.audit import Audit
from moseg.reporting.cases import SET_METRICS, mean_of_known
from moseg.reporting.estimates import FRACTION, POSITIVE, Estimate
from moseg.reporting.metrics import METRICS
from moseg.reporting.scores import Comparison, Scores

ALL_LABELS = "all labels"
_ESTIMATE = ["value", "low", "high", "cases", "patients"]

Measures = dict[str, Estimate | None]


@dataclass(frozen=True)
class LabelTable:
    label: str
    rows: list[tuple[Comparison, Measures]]
    spread: Measures  # of all the masks against all the observers


def label_tables(scores: Scores) -> list[LabelTable]:
    """With several labels, first their mean."""
    labels = [None, *range(len(scores.labels))] if len(scores.labels) > 1 else [0]
    return [
        LabelTable(
            ALL_LABELS if label is None else scores.labels[label],
            [(one, _measures(scores, one, label)) for one in scores.comparisons() if scores.dice(one.cells, label)],
            _spread(scores, label),
        )
        for label in labels
    ]


def paired_volumes(scores: Scores, comparison: Comparison, label: int | None) -> np.ndarray:
    """`(cases, 2)`: of the mask, and the mean of what it is compared with."""
    volumes = scores.volumes.sum(1) if label is None else scores.volumes[:, label]
    against = volumes[:, [scores.p + 1 + column for _, column in comparison.cells]]
    return np.stack([volumes[:, comparison.cells[0][0]], mean_of_known(against, 1)], 1)


def _measures(scores: Scores, comparison: Comparison, label: int | None) -> Measures:
    dice, surface, distance = scores.of(comparison.cells, label).T
    measures = {
        "dice": estimates.mean(dice, scores.groups, FRACTION),
        "surface_dice": estimates.mean(surface, scores.groups, FRACTION),
        "hd95_median": estimates.median(distance, scores.groups, POSITIVE),
    }
    if comparison.against == "the others":
        return measures | {"volume_icc": _observers_icc(scores, label)}
    if agreed := estimates.agreement(paired_volumes(scores, comparison, label), scores.groups):
        measures |= {f"volume_{name}": value for name, value in vars(agreed).items()}
    return measures


def _observers_icc(scores: Scores, label: int | None) -> Estimate | None:
    """On the cases that all of them outlined."""
    volumes = scores.observer_volumes.sum(1) if label is None else scores.observer_volumes[:, label]
    whole = np.isfinite(volumes).all(1)
    if whole.sum() < 3 or not np.ptp(volumes[whole].sum(1)):
        return None
    return estimates.estimate(lambda weights: estimates.icc(volumes[whole], weights), scores.groups[whole], (-1, 1))


def _spread(scores: Scores, label: int | None) -> Measures:
    sets = np.stack([case.sets for case in scores.cases])
    values = mean_of_known(sets, 1) if label is None else sets[:, label]
    bounds = (FRACTION, POSITIVE, FRACTION)
    measures = {name: estimates.mean(values[:, k], scores.groups, bounds[k]) for k, name in enumerate(SET_METRICS)}
    measures["volumes_in_interval"] = scores.volumes_held(label)
    if label is None or len(scores.labels) == 1:
        measures |= {"disputed_in_band": scores.band("held"), "band_over_disputed": scores.band("size")}
    return measures


def write_tables(folder: Path, scores: Scores, tables: list[LabelTable]) -> None:
    write_table(folder / "scores.csv", ["case", "mask", "against", *METRICS], _overall_rows(scores))
    by_label = ["case", "label", "mask", "against", *METRICS, "volume", "volume_against", "unit"]
    write_table(folder / "scores-by-label.csv", by_label, _label_rows(scores))
    spread = ["case", "label", *SET_METRICS, "volume", "volume_low", "volume_high", "unit"]
    write_table(folder / "spread.csv", spread, _spread_rows(scores))
    write_table(folder / "summary.csv", ["label", "mask", "against", "measure", *_ESTIMATE], _summary_rows(tables))
    if scores.audit.compared:
        write_table(folder / "observers.csv", ["observer", "place", *_ESTIMATE], _audit_rows(scores.audit))


def _overall_rows(scores: Scores) -> Iterator[list[object]]:
    names = scores.observers
    everyone = range(len(scores.observers))
    cells = [(k + 1, k, j) for k in range(scores.p) for j in everyone]
    between = [(names[a], scores.p + 1 + a, b) for a, b in combinations(everyone, 2)]
    for case in scores.cases:
        for mask, row, column in [*cells, *between]:
            if np.isfinite(values := case.overall[row, column]).all():
                yield [case.name, mask, names[column], *values]


def _label_rows(scores: Scores) -> Iterator[list[object]]:
    columns = [*scores.observers, "STAPLE"]
    rows = [*range(1, scores.p + 1), "consensus", *columns]
    for case in scores.cases:
        for label, row, column in np.argwhere(np.isfinite(case.by_label[..., 0])).tolist():
            if row != (against := scores.p + 1 + column):
                values = [*case.by_label[label, row, column], *case.volumes[label, [row, against]], case.unit]
                yield [case.name, scores.labels[label], rows[row], columns[column], *values]


def _spread_rows(scores: Scores) -> Iterator[list[object]]:
    for case in scores.cases:
        for k in np.flatnonzero(np.isfinite(case.sets[:, 0])):
            volumes = [case.volumes[k, scores.p], *case.intervals[:, k], case.unit]
            yield [case.name, scores.labels[k], *case.sets[k], *volumes]


def _summary_rows(tables: list[LabelTable]) -> Iterator[list[object]]:
    for table in tables:
        parts = [(one.mask, one.against, measures) for one, measures in table.rows]
        for mask, against, measures in [*parts, ("all masks", "all observers", table.spread)]:
            yield from ([table.label, mask, against, name, *_cells(one)] for name, one in measures.items() if one)


def _audit_rows(audit: Audit) -> Iterator[list[object]]:
    for observer in sorted(audit.compared):
        yield from (
            [audit.observers[observer], place, *_cells(audit.effect(observer, place))] for place in audit.places
        )


def _cells(one: Estimate) -> tuple[object, ...]:
    return astuple(one) if one.has_interval else (one.value, "", "", one.cases, one.patients)
