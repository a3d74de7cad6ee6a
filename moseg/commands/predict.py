"""`moseg predict`: a trained run's masks for new scans."""

from collections.abc import Sequence
from pathlib import Path

from core.app.errors import InputError, require_choice, require_range
from core.app.files import Place, filling, new_run_folder, require_room
from core.app.progress import Listener, counted, each, silent
from moseg.cases.case import Case
from moseg.cases.sources import find_scans, name_problems
from moseg.inference.model import Model
from moseg.io.spreadsheet import write_table
from moseg.io.volume import Volume
from moseg.io.writers import WRITERS, require_writable
from moseg.runs import Run
from moseg.settings import FORMATS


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
