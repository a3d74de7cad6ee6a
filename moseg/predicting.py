"""`moseg predict` and `moseg evaluate`: a trained run on new scans."""

from collections.abc import Sequence
from pathlib import Path

from core.app.device import choose_device
from core.app.errors import InputError, require_choice, require_range
from core.app.files import Place, as_paths, filling, new_run_folder, require_room
from core.app.memory import keep_freed_memory, require_memory
from core.app.progress import Listener, Progress, counted, each, silent
from moseg.cases.case import Case
from moseg.cases.sources import find_cases, find_scans, name_problems
from moseg.cases.survey import survey
from moseg.formats.scans import read_scan
from moseg.formats.spreadsheet import write_table
from moseg.formats.volume import SMALLER, Volume
from moseg.formats.writers import WRITERS, Masks, require_writable
from moseg.inference import Prediction, infer, memory_to_infer
from moseg.reporting.report import Scores, write_report
from moseg.runs import Run, open_run
from moseg.settings import FORMATS, Reading


class Model:
    """A finished run's networks, loaded once: call it on a scan."""

    def __init__(self, run: Place | Run, device: str = "auto") -> None:
        self.run = run if isinstance(run, Run) else open_run(run)
        self.run.require_finished()
        self.networks = [self.run.network(fold, choose_device(device)) for fold in range(self.run.settings.folds)]
        keep_freed_memory()

    def read(self, *paths: Place) -> Volume:
        """A scan that this model can take, from one file or series, or one for each channel."""
        scan = read_scan(as_paths(paths))
        self.require_fits(scan, Path(paths[0]))
        return scan

    def require_fits(self, scan: Volume, path: Path) -> None:
        self.run.plan.require_fits(scan, path)
        require_memory(memory_to_infer(self.run.plan, self.run.p, scan), f"Outlining {path}", SMALLER)

    def __call__(self, scan: Volume) -> Prediction:
        return infer(self.run.plan, self.networks, scan)

    def masks(self, prediction: Prediction, at: float | None = None) -> Masks:
        """All p masks, or the one at `at`, named for writing."""
        run = self.run
        if at is not None:
            return Masks(prediction.scan, run.plan.labels, {f"at-{at:g}": prediction.mask(at)}, [f"mask at {at:g}"])
        ends = {1: f" ({run.observers[0]})", run.p: f" ({run.observers[-1]})"} if run.p > 1 else {}
        classes = {str(k): mask for k, mask in enumerate(prediction.masks(), 1)}
        return Masks(
            prediction.scan, run.plan.labels, classes, [f"mask {k}{ends.get(k, '')}" for k in range(1, run.p + 1)]
        )


def predict(
    run: Place | Run,
    inputs: Place | Sequence[Place],
    *,
    output: Place | None = None,
    at: float | None = None,
    formats: Sequence[str] = ("auto",),
    device: str = "auto",
    progress: Listener = silent,
) -> Path:
    """Write each scan's masks to `output/<case>/`, and their sizes to `output/volumes.csv`. Returns `output`.

    Args:
        inputs: scans, DICOM series, folders of either, patterns or tables.
        at: one mask in place of all p, from 0 (the first observer's end) to 1 (the last's).
    """
    for form in formats:
        require_choice("The format", form, FORMATS)
    if at is not None:
        require_range("The position", at, 0.0, 1.0)
    model, cases = Model(run, device), find_scans(inputs)
    if not cases:
        raise InputError("There is nothing to predict. Give at least one scan.")
    with new_run_folder(output, "moseg-masks") as folder:

        def inspect(case: Case) -> tuple[Volume | None, list[str]]:
            try:
                scan = model.read(*case.images)
                for form in formats:
                    require_writable(form, scan, case.images[0])
                return scan if len(cases) == 1 else None, []  # a lone scan need not be read again
            except InputError as error:
                return None, [f"{case.name}: {error}"]

        kept, faults = zip(*each(inspect, cases, progress, "Checking"), strict=True)
        if problems := name_problems(cases) + [fault for own in faults for fault in own]:
            raise InputError("\n".join(problems))
        require_room(folder, 1e6 * len(cases))

        rows: list[list[object]] = []
        try:
            for case, scan in counted(list(zip(cases, kept, strict=True)), progress, "Predicting"):
                masks = model.masks(model(scan or model.read(*case.images)), at)
                with filling(folder / case.name) as partial:  # a case is whole or absent
                    for form in formats:
                        WRITERS[form](partial, masks)
                rows += [[case.name, *row] for row in masks.sizes()]
        finally:  # after Ctrl-C, for the cases that are done
            if rows:
                write_table(folder / "volumes.csv", ["case", "mask", "label", "voxels", "millilitres"], rows)
    return folder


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
        found = survey(cases, reading, progress, run.plan.labels, model.require_fits)
        found.require_sound()
        seen = set(run.seen)
        known = [
            entry.name
            for entry in found.entries
            if any(run.hashed(text) in seen for text in (entry.digest, entry.patient) if text)
        ]
        leaks = [
            f"The run has already seen the scan or the patient of {', '.join(known)}, so these scores are too good."
        ] * bool(known)
        for note in leaks + found.notes:
            progress(Progress(f"Note: {note}", notice=True))
        scores = Scores(run.observers, notes=leaks + found.storable_notes)
        for entry in counted(found.entries, progress, "Scoring"):
            case = found.load(entry)
            scores.add(case, model(case.scan).masks(), entry.group)
        write_report(folder, run, scores, "Evaluation")
    return scores
