"""`moseg predict`: a trained run's masks for new scans."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

from core.app.errors import InputError, require_choice, require_range
from core.app.files import Place, filling, require_room
from core.app.progress import Listener, Progress, counted, each, silent
from moseg.cases.case import Case
from moseg.cases.groups import digest
from moseg.cases.sources import find_scans, name_problems
from moseg.commands.journal import JOURNAL, Done, Journal, journalled_folder
from moseg.inference.model import Model
from moseg.inference.prediction import Prediction
from moseg.inference.review import Review, review
from moseg.io.volume import Volume
from moseg.io.writers import WRITERS, require_writable
from moseg.planning.fitting import UnlikeScanError
from moseg.reporting.lists import REVIEW, VOLUMES, volume_rows, write_review, write_volumes
from moseg.runs import Run
from moseg.settings import FORMATS

_UNCHECKED = (
    "Note: this run kept no record of its training scans, so it cannot refuse a scan that is unlike them, and its "
    "inner and outer masks and its intervals are not calibrated. Continue it with train --from to get both."
)


def predict(
    run: Place | Run,
    inputs: Place | Sequence[Place] = (),
    *,
    images: Place | Sequence[Place] = (),
    output: Place | None = None,
    at: float | None = None,
    observer: str | None = None,
    formats: Sequence[str] = ("auto",),
    insist: bool = False,
    resume: bool = False,
    device: str = "auto",
    progress: Listener = silent,
) -> Path:
    """Write each scan's masks to `output/<case>/`, with `volumes.csv` and `review.csv` beside. Returns `output`.

    Scans that are unlike the training scans get no masks. They are named in an `UnlikeScanError` once the others
    are done. An interrupted call goes on where it was when it is repeated with the same `output`.

    Args:
        inputs: scans, DICOM series, folders of either, patterns, tables or a data set's folder.
        images: as for `train`, a folder or pattern for each channel.
        at: one mask in place of all p, from 0 (the first observer's end) to 1 (the last's).
        observer: one mask in place of all p, in this observer's way.
        insist: outline the scans that are unlike the training scans too.
        resume: accept an `output` that turns out to be finished already.
    """
    for form in formats:
        require_choice("The format", form, FORMATS)
    if at is not None:
        require_range("The position", at, 0.0, 1.0)
    if at is not None and observer is not None:
        raise InputError("Both --at and --observer choose the mask. Give one of them.")
    if resume and output is None:
        raise InputError("Say in which folder to go on: -o FOLDER.")
    model = Model(run, device, insist=insist)
    choice = at if observer is None else observer
    ways = _ways_written(model, at, observer)
    found = find_scans(inputs, model.run.channels, images)
    cases = found.cases
    names = [case.name for case in found.cases]
    if not cases:
        raise InputError("There is nothing to predict. Give at least one scan.")
    if resume and output is not None and _is_finished(Path(output), names):
        progress(Progress(f"{output} has already finished.", notice=True))
        return Path(output)
    for note in [f"Note: {note}" for note in found.notes] + ([] if model.run.domain else [_UNCHECKED]):
        progress(Progress(note, notice=True))
    if model.ways.anonymous or not model.ways.is_line:
        progress(Progress("\n".join(f"Mask {stem}: {way}" for stem, way in ways.items()), notice=True))

    job: dict[str, object] = {"run": model.run.identity, "at": choice, "formats": sorted(set(formats))}
    with journalled_folder(output, job, names) as journal:
        keep = len(cases) == 1
        checked = list(each(lambda case: _check(case, model, formats, journal, keep), cases, progress, "Checking"))
        refusals = {one.case.name: one.refusal for one in checked if one.refusal}
        if problems := name_problems(cases) + [one.problem for one in checked if one.problem]:
            raise InputError("\n".join([*problems, *refusals.values()]))
        require_room(journal.folder, 1e6 * len(cases))

        waiting = [one for one in checked if not one.refusal and one.case.name not in journal.done]
        with _summed_up(journal, model.run, refusals):
            for one in counted(waiting, progress, "Predicting"):
                try:
                    prediction = model(one.scan or model.read(*one.case.images))
                except UnlikeScanError as error:
                    refusals[one.case.name] = f"{one.case.name}: {error}"
                else:
                    _write_case(one.case, prediction, choice, formats, journal)
                    del prediction  # before the next scan is read
        if refusals:
            others = [f"The masks of the other {len(journal.done)} are in {journal.folder}."] if journal.done else []
            raise UnlikeScanError("\n".join([*refusals.values(), *others]))
    return journal.folder


def _ways_written(model: Model, at: float | None, observer: str | None) -> dict[str, str]:
    """Whose way each mask is."""
    if observer is not None:
        return {observer: model.ways.describe(model.ways.position_of(observer))}
    if at is not None:
        return {f"at-{at:g}": model.ways.describe(at)}
    return {str(k): way for k, way in enumerate(model.ways.describe_all(), 1)}


@contextmanager
def _summed_up(journal: Journal, run: Run, refusals: Collection[str]) -> Iterator[None]:
    """Write the lists for the cases that are done, however the block ends."""
    try:
        yield
    except KeyboardInterrupt:
        advice = f'The masks so far are kept. To go on, repeat the command with: -o "{journal.folder}"'
        raise KeyboardInterrupt(advice) from None
    finally:
        if done := journal.in_order():
            write_volumes(journal.folder, [row for case in done for row in case.rows])
            write_review(
                journal.folder, run.legend.titles, {case.case: Review(**case.review) for case in done}, refusals
            )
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
    place = journal.folder / case.name
    done = journal.done.get(case.name)
    if case.name in (VOLUMES, REVIEW) or (place.exists() and (done is None or done.scan != _scan_digest(scan))):
        return _Checked(
            case, problem=f"{place} is taken by other results than this scan's. Choose a new folder with -o."
        )
    return _Checked(case, scan if keep else None)


def _write_case(
    case: Case, prediction: Prediction, choice: float | str | None, formats: Sequence[str], journal: Journal
) -> None:
    masks = prediction.files(choice)
    done = Done(case.name, _scan_digest(masks.scan), list(volume_rows(case.name, masks)), asdict(review(prediction)))
    with filling(journal.folder / case.name) as partial:  # a case is whole or absent
        for form in formats:
            WRITERS[form](partial, masks)
        journal.add(done)
    journal.done[case.name] = done


def _scan_digest(scan: Volume) -> str:
    return f"{digest(scan)} {scan.spacing.round(3)}"


def _is_finished(folder: Path, names: list[str]) -> bool:
    return not (folder / JOURNAL).exists() and all((folder / name).exists() for name in [VOLUMES, *names])
