"""`moseg evaluate`: a trained run's scores on held-out cases."""

from collections.abc import Sequence

from core.app.files import Place, new_run_folder
from core.app.progress import Listener, Progress, counted, silent
from moseg.cases.sources import find_cases
from moseg.cases.validation import validate
from moseg.inference.model import Model
from moseg.reporting.report import write_report
from moseg.reporting.scores import Scores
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
    device: str = "auto",
    progress: Listener = silent,
) -> Scores:
    """Score held-out cases, and write report.html and scores.csv to `output`. The arguments are those of `train`."""
    model = Model(run, device)
    run = model.run
    cases = find_cases(table, images=images, observers=observers).in_order_of(run.observers)
    reading = Reading(tuple(structures) or run.reading.structures, run.reading.object if object == "auto" else object)
    with new_run_folder(output, "moseg-scores") as folder:
        dataset = validate(cases, reading, progress, run.plan.labels, model.require_fits)
        dataset.require_sound()
        seen = set(run.seen)
        known = [
            entry.name
            for entry in dataset.entries
            if any(run.hashed(text) in seen for text in (entry.digest, entry.patient) if text)
        ]
        leaks = [
            f"The run has already seen the scan or the patient of {', '.join(known)}, so these scores are too good."
        ] * bool(known)
        for note in leaks + dataset.notes:
            progress(Progress(f"Note: {note}", notice=True))
        scores = Scores(run.observers, notes=leaks + dataset.storable_notes)
        for entry in counted(dataset.entries, progress, "Scoring"):
            case = dataset.load(entry)
            scores.add(case, model(case.scan).masks(), entry.group)
        write_report(folder, run, scores, "Evaluation")
    return scores
