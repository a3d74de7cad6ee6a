"""`moseg train`: starting and resuming a run."""

import shutil
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from core.app.device import choose_device
from core.app.errors import InputError
from core.app.files import Place, claimed, filling, new_run_folder
from core.app.memory import keep_freed_memory
from core.app.progress import Listener, Progress, silent
from moseg.cases.phantoms import write_phantoms
from moseg.cases.sources import find_cases
from moseg.cases.validation import validate
from moseg.commands.folds import Folds
from moseg.commands.preparation import CACHE, prepare_run
from moseg.runs import Run, open_run
from moseg.settings import DEMO_MINUTES, Reading, Settings
from moseg.training.processes import Processes

EXAMPLES = "synthetic-cases"


def train(
    table: Place | None = None,
    *,
    images: Place | Sequence[Place] = (),
    observers: Sequence[Place] = (),
    output: Place | None = None,
    structures: Sequence[str] = (),
    object: str = "auto",
    device: str = "auto",
    progress: Listener = silent,
    started: float | None = None,
    **options: Any,
) -> Run:
    """Train on a table of cases, or on folders or patterns; with neither, on synthetic phantoms.

    Args:
        output: a new or empty folder; by default a fresh one here.
        structures, object: see `Reading`.
        started: the `time.monotonic()` from which `minutes` counts; by default now.
        options: the fields of `Settings`.
    """
    started = time.monotonic() if started is None else started
    settings, reading = Settings(**options), Reading(tuple(structures), object)
    demo = table is None and not images and not observers
    if demo and settings.minutes is None and settings.steps is None:
        settings = replace(settings, minutes=DEMO_MINUTES * settings.folds)
    processes = Processes(choose_device(device))

    with processes, ExitStack() as held:

        def prepare() -> Path:
            cases = None if demo else find_cases(table, images=images, observers=observers)
            folder = held.enter_context(new_run_folder(output, "moseg-run"))
            if cases is None:
                with filling(folder / EXAMPLES) as partial:
                    write_phantoms(partial)
                cases = find_cases(folder / EXAMPLES / "cases.csv")
            dataset = validate(cases, reading, progress)
            dataset.require_sound()
            for note in dataset.notes:
                progress(Progress(f"Note: {note}", notice=True))
            return prepare_run(folder, dataset, settings, processes.device, demo, progress).folder

        return _complete(processes.from_leader(prepare), processes, started, progress)


def resume(run: Place, *, device: str = "auto", progress: Listener = silent, started: float | None = None) -> Run:
    """Continue an interrupted run, with its own settings and for the rest of its time."""
    started = time.monotonic() if started is None else started
    processes = Processes(choose_device(device))
    if (opened := open_run(run)).finished:
        shutil.rmtree(opened.folder / CACHE, ignore_errors=True)  # a kill at the very end leaves it
        progress(Progress(f"{run} has already finished.", notice=True))
        return opened
    with processes, ExitStack() as held:
        processes.from_leader(lambda: held.enter_context(claimed(opened.folder)))
        return _complete(opened.folder, processes, started, progress)


def _complete(folder: Path, processes: Processes, started: float, progress: Listener) -> Run:
    if not (folder / CACHE).is_dir():
        raise InputError(
            f"{folder / CACHE} is missing. Every machine must see the whole run folder; if it is gone, train again."
        )
    keep_freed_memory()
    run = open_run(folder)
    try:
        Folds(run, processes, started, progress if processes.leads else silent).complete()
    except KeyboardInterrupt:
        raise KeyboardInterrupt(
            f'The training so far is saved. Continue with: moseg train --resume "{folder}"'
        ) from None
    processes.from_leader(lambda: None)  # no process returns before the report is written
    return open_run(folder)
