"""`moseg evaluate`: the scores of a trained run, or of another tool's masks, on held-out cases."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from core.app.errors import InputError
from core.app.files import Place, new_run_folder
from core.app.progress import Listener, Progress, counted, silent
from core.app.records import RECORD
from core.app.words import some_of
from moseg.cases.case import Cases
from moseg.cases.entry import Entry
from moseg.cases.matching import match_channels, match_observers
from moseg.cases.predictions import with_predictions
from moseg.cases.sources import find_cases
from moseg.cases.validation import Dataset, validate
from moseg.inference.model import Model
from moseg.planning.fitting import UnlikeScanError
from moseg.reporting.audit import Audit, can_compare_directly
from moseg.reporting.cases import Answer
from moseg.reporting.report import write_report
from moseg.reporting.scores import SAMPLES, Scores
from moseg.runs import Run
from moseg.settings import Reading


def evaluate(
    run: Place | Run,
    table: Place | None = None,
    *,
    images: Place | Sequence[Place] = (),
    observers: Sequence[Place] = (),
    output: Place | None = None,
    structures: Sequence[str] = (),
    object: str = "auto",
    anonymous: bool = False,
    insist: bool = False,
    device: str = "auto",
    progress: Listener = silent,
) -> Scores:
    """Score held-out cases, and write report.html and its spreadsheets to `output`. The cases are named as for `train`.

    Scans that are unlike the training scans are left out, unless you `insist`. The report names them, and so does an
    `UnlikeScanError` once it is written.

    Args:
        run: a run; or another tool's masks, as a folder or a pattern with {case}.
        anonymous: with another tool's masks, the columns are no persons. A run knows whether they are.
    """
    cases = find_cases(table, images=images, observers=observers, for_scoring=True)
    reading = Reading(tuple(structures), object)
    if not isinstance(run, Run) and not Path(run, RECORD).exists():
        return _evaluate_masks(Path(run), cases, reading, anonymous, output, progress)
    model = Model(run, device, insist=insist)
    if anonymous and not model.ways.anonymous:
        raise InputError(f"{model.run.folder} has learnt named observers. Leave out --anonymous, or train with it.")
    return _evaluate_run(model, cases, reading, output, progress)


def _evaluate_run(model: Model, cases: Cases, reading: Reading, output: Place | None, progress: Listener) -> Scores:
    run = model.run
    ways = model.ways
    cases = match_channels(cases if ways.anonymous else match_observers(cases, run.observers), run.channels)
    with new_run_folder(output, "moseg-scores") as folder:
        dataset = validate(
            cases,
            reading.or_as_in(run.reading),
            progress,
            legend=run.legend,
            require_fits=model.require_fits,
            anonymous=ways.anonymous,
        )
        dataset.require_sound()
        own_masks = _in_order(len(dataset.observers), run.p) if ways.anonymous else ways.own_masks
        notes = _overlap_notes(run, dataset.entries)
        scores = _new_scores(dataset, dataset.observers, ways.describe_all(), own_masks, notes, progress)
        refusals = {}
        for entry in counted(dataset.entries, progress, "Scoring"):
            case = dataset.load(entry)
            try:
                scores.add(case, Answer.of_run(model(case.scan).maps), entry.group)
            except UnlikeScanError as error:
                refusals[entry.name] = f"{entry.case.name}: {error}"
        if refusals:
            left_out = f"Left out as unlike the training scans, so these scores may be too good: {', '.join(refusals)}."
            scores.notes = [left_out, *scores.notes]
        if scores.cases:
            write_report(folder, "Evaluation", scores, run, ways.anonymous)
        if refusals:
            others = [f"The scores of the other {len(scores.cases)} are in {scores.report}."] if scores.cases else []
            raise UnlikeScanError("\n".join([*refusals.values(), *others]))
    return scores


def _evaluate_masks(
    place: Path, cases: Cases, reading: Reading, anonymous: bool, output: Place | None, progress: Listener
) -> Scores:
    together = with_predictions(cases, place)
    p = len(together.observers) - len(cases.observers)
    with new_run_folder(output, "moseg-scores") as folder:
        dataset = validate(together, reading, progress, anonymous=anonymous, tool_masks=p)
        dataset.require_sound()
        observers = dataset.observers[:-p]
        ways = list(dataset.observers[-p:])
        scores = _new_scores(dataset, observers, ways, _in_order(len(observers), p), [], progress)
        for entry in counted(dataset.entries, progress, "Scoring"):
            both = dataset.load(entry)
            case = replace(both, masks=both.masks[:-p], outlined=both.outlined[:-p])
            scores.add(case, Answer.of_masks(both.masks[-p:], len(dataset.legend.labels)), entry.group)
        write_report(folder, "Evaluation of given masks", scores, None, anonymous)
    return scores


def _in_order(observers: int, p: int) -> list[int]:
    """A mask for each observer, where both run from one end of the range to the other."""
    return (np.linspace(0, p - 1, observers) if observers > 1 else np.array([p // 2])).round().astype(int).tolist()


def _new_scores(
    dataset: Dataset,
    observers: tuple[str, ...],
    ways: list[str],
    own_masks: list[int],
    notes: list[str],
    progress: Listener,
) -> Scores:
    for note in notes + dataset.notes:
        progress(Progress(f"Note: {note}", notice=True))
    outlined = np.array([dataset.outlined(entry)[: len(observers)] for entry in dataset.entries])
    direct = can_compare_directly(outlined, np.array([entry.group for entry in dataset.entries]))
    audit = Audit(observers, dataset.legend.titles, not direct)
    samples = SAMPLES if dataset.may_be_shown else 0
    notes = notes + dataset.storable_notes
    return Scores(observers, dataset.legend.titles, ways, own_masks, audit=audit, notes=notes, most_samples=samples)


def _overlap_notes(run: Run, entries: list[Entry]) -> list[str]:
    notes = []
    if seen := [entry.name for entry in run.seen_among(entries)]:
        notes.append(
            f"The run has already seen the scan or the patient of {some_of(seen)}, so these scores are too good."
        )
    if any(entry.patient for entry in entries) and not run.can_tell_patients:
        notes.append("Only the account that trained this run can tell whether it has seen these patients before.")
    return notes
