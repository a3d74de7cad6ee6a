"""Makes a run folder that holds all that training needs: the plan, the split and the cached cases."""

import secrets
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch

from core.app.errors import InputError
from core.app.files import filling, require_room
from core.app.progress import Listener, Progress, each
from moseg.cases.survey import Survey
from moseg.reporting.observers import Difference, differences, sentences
from moseg.runs import Run
from moseg.settings import DEFAULT_P, Settings
from moseg.training.cache import Cache
from moseg.training.planner import Fingerprint, fingerprint, make_plan

CACHE = "cache"
_HELD_OUT, _MOST_HELD_OUT = 0.12, 100


def split(groups: list[int], folds: int, seed: int) -> tuple[tuple[int, ...], ...]:
    """Each fold's validation cases. A group is never divided."""
    members = defaultdict(list)
    for k, group in enumerate(groups):
        members[group].append(k)
    if len(members) < (least := max(folds, 2)):
        other_remedy = "lower --folds" if folds > 2 else "a patient column if DICOM gives all one ID"
        raise InputError(
            f"Validation by patient needs at least {least} patients with different scans, and there are "
            f"{len(members)}. Add cases, or {other_remedy}."
        )
    shuffled = np.random.default_rng(seed).permutation(sorted(members)).tolist()
    chosen: list[list[int]] = [[] for _ in range(folds)]
    for group in shuffled if folds > 1 else shuffled[:-1]:
        smallest = min(chosen, key=len)
        if folds == 1 and len(smallest) >= min(_HELD_OUT * len(groups), _MOST_HELD_OUT):
            break
        smallest += members[group]
    return tuple(tuple(sorted(cases)) for cases in chosen)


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
