"""Makes a run folder that holds all that training needs: the plan, the split and the cached cases."""

import secrets
from pathlib import Path

import torch

from core.app.files import filling, require_room
from core.app.progress import Listener, Progress, each
from moseg.cases.splits import split
from moseg.cases.validation import Dataset
from moseg.planning.fingerprint import Fingerprint, fingerprint
from moseg.planning.planner import make_plan
from moseg.reporting.observers import Difference, differences, sentences
from moseg.runs import Run
from moseg.settings import DEFAULT_P, Settings
from moseg.training.cache import Cache

CACHE = "cache"


def prepare_run(
    folder: Path, dataset: Dataset, settings: Settings, device: torch.device, synthetic: bool, progress: Listener
) -> Run:
    entries, m = dataset.entries, len(dataset.observers)
    p = 1 if m == 1 else settings.p or max(DEFAULT_P, m)
    groups = [entry.group for entry in entries]
    validation = split(groups, settings.folds, settings.seed)
    require_room(folder, 1e8 + sum(entry.voxels * (6 * entry.channels + 3 * m) for entry in entries))

    with filling(folder / CACHE) as partial:
        cache = Cache(partial)

        def store(index: int) -> tuple[Fingerprint, list[Difference]]:
            case = dataset.load(entries[index])
            cache.store(index, case)
            return fingerprint(case), differences(case.masks)

        prints, compared = zip(*each(store, range(len(entries)), progress, "Reading"), strict=True)
        plan = make_plan(list(prints), dataset.labels, p, p if settings.independent else 1, device)
        progress(Progress(f"Plan: {plan.describe()}.", notice=True))
        cache.finish(list(each(lambda index: cache.prepare(index, plan), range(len(entries)), progress, "Preparing")))

    findings = tuple(sentences(dataset.observers, compared, groups))
    run = Run(
        folder, settings, dataset.reading, plan, dataset.observers, p, synthetic, tuple(dataset.storable_notes),
        findings, validation, tuple(groups), secrets.token_hex(8), (),
    )  # fmt: skip
    run.seen = tuple(sorted({run.hashed(text) for entry in entries for text in (entry.digest, entry.patient) if text}))
    run.save()
    return run
