"""`moseg predict`: a trained run's masks for new scans."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from core.app.errors import InputError, require_choice, require_range
from core.app.files import Place, filling, require_room
from core.app.progress import Listener, Progress, counted, each, silent
from moseg.cases.case import Case
from moseg.cases.groups import digest
from moseg.cases.sources import find_scans, name_problems
from moseg.commands.journal import JOURNAL, Done, Journal, journalled_folder
from moseg.inference.model import Model
from moseg.io.spreadsheet import write_table
from moseg.io.volume import Volume
from moseg.io.writers import WRITERS, Masks, require_writable
from moseg.planning.plan import UnlikeScanError
from moseg.runs import Run
from moseg.settings import FORMATS

_VOLUMES = "volumes.csv"
_COLUMNS = ["case", "mask", "label", "voxels", "millilitres", "square_millimetres"]
_UNCHECKED = (
    "Note: this run kept no record of its training scans, so it cannot refuse a scan that is unlike them. "
    "Train again to get one that can."
)


def predict(
    run: Place | Run,
    inputs: Place | Sequence[Place],
    *,
    output: Place | None = None,
    at: float | None = None,
    formats: Sequence[str] = ("auto",),
    insist: bool = False,
    resume: bool = False,
    device: str = "auto",
    progress: Listener = silent,
) -> Path:
    """Write each scan's masks to `output/<case>/`, and their sizes to `output/volumes.csv`. Returns `output`.

    Scans that are unlike the training scans get no masks. They are named in an `UnlikeScanError` once the others
    are done. An interrupted call goes on where it was when it is repeated with the same `output`.

    Args:
        inputs: scans, DICOM series, folders of either, patterns or tables.
        at: one mask in place of all p, from 0 (the first observer's end) to 1 (the last's).
        insist: outline the scans that are unlike the training scans too.
        resume: accept an `output` that turns out to be finished already.
    """
    for form in formats:
        require_choice("The format", form, FORMATS)
    if at is not None:
        require_range("The position", at, 0.0, 1.0)
    if resume and output is None:
        raise InputError("Say in which folder to go on: -o FOLDER.")
    model = Model(run, device, insist=insist)
    found = find_scans(inputs, model.run.channels)
    cases, names = found.cases, [case.name for case in found.cases]
    if not cases:
        raise InputError("There is nothing to predict. Give at least one scan.")
    if resume and output is not None and _is_finished(Path(output), names):
        progress(Progress(f"{output} has already finished.", notice=True))
        return Path(output)
    for note in [f"Note: {note}" for note in found.notes] + ([] if model.run.domain else [_UNCHECKED]):
        progress(Progress(note, notice=True))

    job: dict[str, object] = {"run": model.run.salt, "at": at, "formats": sorted(set(formats))}
    with journalled_folder(output, job, names) as journal:
        keep = len(cases) == 1
        checked = list(each(lambda case: _check(case, model, formats, journal, keep), cases, progress, "Checking"))
        refusals = [one.refusal for one in checked if one.refusal]
        if problems := name_problems(cases) + [one.problem for one in checked if one.problem]:
            raise InputError("\n".join(problems + refusals))
        require_room(journal.folder, 1e6 * len(cases))

        waiting = [one for one in checked if not one.refusal and one.case.name not in journal.done]
        with _summed_up(journal):
            for one in counted(waiting, progress, "Predicting"):
                try:
                    masks = model.masks(model(one.scan or model.read(*one.case.images)), at)
                except UnlikeScanError as error:
                    refusals.append(f"{one.case.name}: {error}")
                else:
                    _write_case(one.case, masks, formats, journal)
                    del masks  # before the next scan is read
        if refusals and journal.done:
            refusals.append(f"The masks of the other {len(journal.done)} are in {journal.folder}.")
        if refusals:
            raise UnlikeScanError("\n".join(refusals))
    return journal.folder


@contextmanager
def _summed_up(journal: Journal) -> Iterator[None]:
    """Write volumes.csv for the cases that are done, however the block ends."""
    try:
        yield
    except KeyboardInterrupt:
        advice = f'The masks so far are kept. To go on, repeat the command with: -o "{journal.folder}"'
        raise KeyboardInterrupt(advice) from None
    finally:
        if rows := journal.rows():
            has_areas = any(row[-1] != "" for row in rows)
            width = len(_COLUMNS) if has_areas else len(_COLUMNS) - 1
            write_table(journal.folder / _VOLUMES, _COLUMNS[:width], [row[:width] for row in rows])
    journal.close_if_complete()


@dataclass(frozen=True)
class _Checked:
    case: Case
    scan: Volume | None = None  # a lone scan need not be read again
    problem: str = ""  # stops the command
    refusal: str = ""  # stops this scan only


def _check(case: Case, model: Model, formats: Sequence[str], journal: Journal, keep: bool) -> _Checked:
    try:
        scan = model.read(*case.images)
        for form in formats:
            require_writable(form, scan, case.images[0])
    except UnlikeScanError as error:
        return _Checked(case, refusal=f"{case.name}: {error}")
    except InputError as error:
        return _Checked(case, problem=f"{case.name}: {error}")
    place, done = journal.folder / case.name, journal.done.get(case.name)
    if case.name == _VOLUMES or (place.exists() and (done is None or done.scan != _scan_digest(scan))):
        return _Checked(
            case, problem=f"{place} is taken by other results than this scan's. Choose a new folder with -o."
        )
    return _Checked(case, scan if keep else None)


def _write_case(case: Case, masks: Masks, formats: Sequence[str], journal: Journal) -> None:
    done = Done(case.name, _scan_digest(masks.scan), [[case.name, *row] for row in _sizes(masks)])
    with filling(journal.folder / case.name) as partial:  # a case is whole or absent
        for form in formats:
            WRITERS[form](partial, masks)
        journal.add(done)
    journal.done[case.name] = done


def _scan_digest(scan: Volume) -> str:
    return f"{digest(scan)} {scan.spacing.round(3)}"


def _sizes(masks: Masks) -> Iterator[list[object]]:
    """For each mask and label: their names, the voxels, and the volume or the area where the scan has one."""
    units = masks.scan.millilitres_per_voxel, masks.scan.square_millimetres_per_pixel
    for stem, classes in masks.classes.items():
        for label, value in enumerate(masks.labels, 1):
            voxels = int(np.count_nonzero(classes == label))
            yield [stem, value, voxels, *("" if unit is None else voxels * unit for unit in units)]


def _is_finished(folder: Path, names: list[str]) -> bool:
    return not (folder / JOURNAL).exists() and all((folder / name).exists() for name in [_VOLUMES, *names])
