"""`moseg evaluate`: a trained run's scores on held-out cases."""

from collections.abc import Sequence

from core.app.files import Place, new_run_folder
from core.app.progress import Listener, Progress, counted, silent
from moseg.cases.entry import Entry
from moseg.cases.matching import match_channels, match_observers
from moseg.cases.sources import find_cases
from moseg.cases.validation import validate
from moseg.inference.model import Model
from moseg.planning.plan import UnlikeScanError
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
    insist: bool = False,
    device: str = "auto",
    progress: Listener = silent,
) -> Scores:
    """Score held-out cases, and write report.html and scores.csv to `output`. The arguments are those of `train`.

    Scans that are unlike the training scans are left out, unless you `insist`. The report names them, and so does an
    `UnlikeScanError` once it is written.
    """
    model = Model(run, device, insist=insist)
    run = model.run
    cases = find_cases(table, images=images, observers=observers)
    cases = match_channels(match_observers(cases, run.observers), run.channels)
    reading = Reading(tuple(structures) or run.reading.structures, run.reading.object if object == "auto" else object)
    with new_run_folder(output, "moseg-scores") as folder:
        dataset = validate(cases, reading, progress, legend=run.legend, require_fits=model.require_fits)
        dataset.require_sound()
        overlap = _overlap_notes(run, dataset.entries)
        for note in overlap + dataset.notes:
            progress(Progress(f"Note: {note}", notice=True))
        scores = Scores(dataset.observers, overlap + dataset.storable_notes, SAMPLES if dataset.may_be_shown else 0)
        refusals = {}
        for entry in counted(dataset.entries, progress, "Scoring"):
            case = dataset.load(entry)
            try:
                scores.add(case, model(case.scan).masks(), entry.group)
            except UnlikeScanError as error:
                refusals[entry.name] = f"{entry.case.name}: {error}"
        if refusals:
            left_out = f"Left out as unlike the training scans, so these scores may be too good: {', '.join(refusals)}."
            scores.notes = [left_out, *scores.notes]
        if scores.cases:
            write_report(folder, run, scores, "Evaluation")
        if refusals:
            others = [f"The scores of the other {len(scores.cases)} are in {scores.report}."] if scores.cases else []
            raise UnlikeScanError("\n".join([*refusals.values(), *others]))
    return scores


def _overlap_notes(run: Run, entries: list[Entry]) -> list[str]:
    notes = []
    if seen := [entry.name for entry in run.seen_among(entries)]:
        notes.append(
            f"The run has already seen the scan or the patient of {', '.join(seen)}, so these scores are too good."
        )
    if any(entry.patient for entry in entries) and not run.can_tell_patients:
        notes.append("Only the account that trained this run can tell whether it has seen these patients before.")
    return notes
