"""Makes a run folder that holds all that training needs: the plan, the split and the cached cases."""

import secrets
from pathlib import Path

import torch

from core.app.files import filling, require_room
from core.app.progress import Listener, Progress, each
from moseg.cases.splits import split
from moseg.cases.validation import Survey
from moseg.planning.fingerprint import Fingerprint, fingerprint
from moseg.planning.planner import make_plan
from moseg.reporting.observers import Difference, differences, sentences
from moseg.runs import Run
from moseg.settings import DEFAULT_P, Settings
from moseg.training.cache import Cache

CACHE = "cache"


def prepare_run(
    folder: Path, found: Survey, settings: Settings, device: torch.device, synthetic: bool, progress: Listener
) -> Run:
    entries, m = found.entries, len(found.observers)
    p = 1 if m == 1 else settings.p or max(DEFAULT_P, m)
    groups = [entry.group for entry in entries]
    validation = split(groups, settings.folds, settings.seed)
    require_room(folder, 1e8 + sum(entry.voxels * (6 * entry.channels + 3 * m) for entry in entries))

    with filling(folder / CACHE) as partial:
        cache = Cache(partial)

        def store(index: int) -> tuple[Fingerprint, list[Difference]]:
            case = found.load(entries[index])
            cache.store(index, case)
            return fingerprint(case), differences(case.masks)

        prints, compared = zip(*each(store, range(len(entries)), progress, "Reading"), strict=True)
        plan = make_plan(list(prints), found.labels, p, p if settings.independent else 1, device)
        progress(Progress(f"Plan: {plan.describe()}.", notice=True))
        cache.finish(list(each(lambda index: cache.prepare(index, plan), range(len(entries)), progress, "Preparing")))

    findings = tuple(sentences(found.observers, compared, groups))
    run = Run(
        folder, settings, found.reading, plan, found.observers, p, synthetic, tuple(found.storable_notes), findings,
        validation, tuple(groups), secrets.token_hex(8), (),
    )  # fmt: skip
    run.seen = tuple(sorted({run.hashed(text) for entry in entries for text in (entry.digest, entry.patient) if text}))
    run.save()
    return run
