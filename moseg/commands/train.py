"""`moseg train`: starting and resuming a run."""

import shutil
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from core.app.device import CPU
from core.app.errors import InputError
from core.app.files import Place, claimed, filling, new_run_folder
from core.app.progress import Listener, Progress, counted, silent
from moseg.cases.case import Cases
from moseg.cases.phantoms import write_phantoms
from moseg.cases.sources import find_cases
from moseg.cases.validation import validate
from moseg.commands.continuing import aligned, continued_dataset, inherited_settings
from moseg.commands.folds import Folds
from moseg.commands.preparation import prepare_run
from moseg.inference.model import Model
from moseg.runs import Run, open_run
from moseg.settings import DEMO_MINUTES, Options, Reading, Settings
from moseg.training.cache import CACHE, Cache
from moseg.training.processes import Processes

EXAMPLES = "synthetic-cases"


def train(
    table: Place | None = None,
    *,
    images: Place | Sequence[Place] = (),
    observers: Sequence[Place] = (),
    from_run: Place | Run | None = None,
    output: Place | None = None,
    structures: Sequence[str] = (),
    object: str = "auto",
    device: str = "auto",
    progress: Listener = silent,
    started: float | None = None,
    **options: Unpack[Options],
) -> Run:
    """Train on a table of cases, a data set's folder, or folders or patterns; with none, on synthetic phantoms.

    Args:
        from_run: a finished run to continue with these cases, which may have new observers.
        output: a new or empty folder; by default a fresh one here.
        structures, object: see `Reading`.
        started: the `time.monotonic()` from which `minutes` counts; by default now.
        options: the fields of `Settings`.
    """
    started = time.monotonic() if started is None else started
    settings = Settings(**options)
    reading = Reading(tuple(structures), object)
    demo = table is None and not images and not observers
    if demo and from_run is not None:
        raise InputError("Name the cases to continue with. An interrupted run goes on with --resume instead.")
    if demo and reading.structures:
        raise InputError(f"There are structures ({', '.join(structures)}) but no cases. Name the table first.")
    if demo and settings.minutes is None and settings.steps is None:
        settings = replace(settings, minutes=DEMO_MINUTES * settings.folds)
    processes = Processes(device)
    # The new cases may well be unlike the old: that is a reason to continue.
    parent = None if from_run is None else Model(from_run, str(processes.device), insist=True)
    if parent:
        settings = inherited_settings(parent.run, options)
        reading = reading.or_as_in(parent.run.reading)

    def prepare_from(cases: Cases, folder: Path) -> Path:
        if parent:
            dataset = continued_dataset(cases, reading, parent, progress)
        else:
            dataset = validate(cases, reading, progress, for_run_folder=True, anonymous=settings.anonymous)
            dataset.require_sound()
        for note in dataset.notes:
            progress(Progress(f"Note: {note}", notice=True))
        return prepare_run(folder, dataset, settings, processes.device, progress, synthetic=demo, parent=parent).folder

    with processes, ExitStack() as held:

        def prepare() -> Path:
            cases = None if demo else find_cases(table, images=images, observers=observers)
            if output is not None:
                _clear_unstarted(Path(output))
            folder = held.enter_context(new_run_folder(output, "moseg-run"))
            if cases is not None:
                return prepare_from(cases, folder)
            with filling(folder / EXAMPLES) as partial:  # they appear only after the run's record
                return prepare_from(find_cases(write_phantoms(partial)), folder)

        return _complete(processes.from_leader(prepare), processes, started, progress)


def resume(
    run: Place,
    table: Place | None = None,
    *,
    images: Place | Sequence[Place] = (),
    observers: Sequence[Place] = (),
    from_run: Place | Run | None = None,
    structures: Sequence[str] = (),
    object: str = "auto",
    device: str = "auto",
    progress: Listener = silent,
    started: float | None = None,
    **options: Unpack[Options],
) -> Run:
    """Continue an interrupted run, with its own cases and settings and for the rest of its time.

    The arguments of the interrupted `train` may be repeated. They are checked to be the same, and if the run was
    stopped before it had read its cases, it starts again from them.
    """
    started = time.monotonic() if started is None else started
    folder = Path(run)
    has_cases = table is not None or bool(images) or bool(observers)
    if _is_unstarted(folder):
        if not has_cases:
            raise InputError(f'{folder} was stopped before its training began. Repeat the first command: -o "{folder}"')
        return train(
            table,
            images=images,
            observers=observers,
            from_run=from_run,
            output=folder,
            structures=structures,
            object=object,
            device=device,
            progress=progress,
            started=started,
            **options,
        )
    processes = Processes(device)
    opened = open_run(folder)
    _require_same_options(opened, {**options, **asdict(Reading(tuple(structures), object).or_as_in(opened.reading))})
    if from_run is not None and not opened.continued:
        raise InputError(f"{folder} was not started from another run. Resume it without --from.")

    with processes, ExitStack() as held:

        def check() -> None:
            if not opened.finished:
                held.enter_context(claimed(folder))
                _require_whole(opened)
                _restore_examples(opened)
            if has_cases:
                _require_same_cases(opened, find_cases(table, images=images, observers=observers), progress)

        processes.from_leader(check)
        if not opened.finished:
            return _complete(folder, processes, started, progress)
    shutil.rmtree(folder / CACHE, ignore_errors=True)  # a kill at the very end leaves it
    progress(Progress(f"{folder} has already finished.", notice=True))
    return opened


def _is_unstarted(folder: Path) -> bool:
    """Whether it holds what a kill leaves before the run's record is written: hidden files, and perhaps a cache."""
    shown = [path.name for path in folder.glob("[!.]*")]
    return folder.is_dir() and (not shown or (shown == [CACHE] and Cache(folder / CACHE).is_finished()))


def _clear_unstarted(folder: Path) -> None:
    if (folder / CACHE).exists() and _is_unstarted(folder):
        with claimed(folder):
            shutil.rmtree(folder / CACHE)


def _require_same_options(run: Run, options: Mapping[str, Any]) -> None:
    for name, value in options.items():
        own = getattr(run.reading if hasattr(run.reading, name) else run.settings, name)
        if value != own and (name, value) != ("p", run.p):
            shown = "unset" if own in (None, ()) else own
            raise InputError(
                f"{run.folder} was started with {name} {shown}, not {value}, and a run keeps its settings. "
                "Resume it without that option, or train a new run."
            )


def _require_whole(run: Run) -> None:
    Cache(run.folder / CACHE).require_whole(len(run.groups))
    for fold in range(len(run.histories)):
        run.network(fold, CPU)


def _restore_examples(run: Run) -> None:
    """A kill just after the record was written leaves a demo run without its phantoms."""
    if run.synthetic and not (run.folder / EXAMPLES).exists():
        with filling(run.folder / EXAMPLES) as partial:
            write_phantoms(partial)


def _require_same_cases(run: Run, cases: Cases, progress: Listener) -> None:
    cases, legend = (aligned(cases, run), run.legend) if run.continued else (cases, None)
    dataset = validate(cases, run.reading, progress, legend=legend, anonymous=run.settings.anonymous)
    dataset.require_sound()
    entries = dataset.entries
    cache = Cache(run.folder / CACHE)
    same = dataset.observers == run.observers and tuple(entry.group for entry in entries) == run.groups
    if same and run.finished:  # it has no masks to compare any more
        same = all(run.has_seen_scan(entry.digest) for entry in entries)
    elif same:
        pairs = ((dataset.load(entries[k]), cache.load(k)) for k in counted(range(len(entries)), progress, "Comparing"))
        same = all(
            np.array_equal(given.masks, own.masks) and np.array_equal(given.scan.data, own.scan.data, equal_nan=True)
            for given, own in pairs
        )
    if not same:
        raise InputError(
            f"These are not the cases that {run.folder} was started with, and a run keeps its cases. "
            f'Train a new run on them, or continue this one with only: moseg train --resume "{run.folder}"'
        )


def _complete(folder: Path, processes: Processes, started: float, progress: Listener) -> Run:
    if not (folder / CACHE).is_dir():
        raise InputError(f"{folder / CACHE} is missing here. Every machine must see the whole run folder.")
    run = open_run(folder)
    try:
        Folds(run, processes, started, progress if processes.leads else silent).complete()
    except KeyboardInterrupt:
        raise KeyboardInterrupt(
            f'The training so far is saved. Continue with: moseg train --resume "{folder}"'
        ) from None
    processes.from_leader(lambda: None)  # no process returns before the report is written
    return open_run(folder)
