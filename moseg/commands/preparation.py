"""Makes a run folder that holds all that training needs: the plan, the split and the cached cases."""

import secrets
from dataclasses import replace
from math import prod
from pathlib import Path

import torch

from core.app.files import filling, require_room
from core.app.progress import Listener, Progress, each
from moseg.cases.splits import split
from moseg.cases.validation import Dataset
from moseg.planning.domain import Domain
from moseg.planning.fingerprint import Fingerprint, fingerprint
from moseg.planning.plan import Plan
from moseg.planning.planner import make_plan
from moseg.planning.sides import CASES_ASKED, Placement, find_sides, placements
from moseg.reporting.observers import Difference, differences, sentences
from moseg.runs import Run
from moseg.settings import DEFAULT_P, Settings
from moseg.training.cache import CACHE, Cache


def prepare_run(
    folder: Path, dataset: Dataset, settings: Settings, device: torch.device, synthetic: bool, progress: Listener
) -> Run:
    entries, m = dataset.entries, len(dataset.observers)
    p = 1 if m == 1 else settings.p or max(DEFAULT_P, m)
    groups = [entry.group for entry in entries]
    validation = split(groups, settings.folds, settings.seed)
    require_room(folder, 1e8 + sum(prod(entry.grid.shape) * (6 * entry.channels + 3 * m) for entry in entries))

    with filling(folder / CACHE) as partial:
        cache = Cache(partial)

        def store(index: int) -> tuple[Fingerprint, list[Difference]]:
            case = dataset.load(entries[index])
            cache.store(index, case)
            return fingerprint(case), differences(case.masks)

        prints, compared = zip(*each(store, range(len(entries)), progress, "Reading"), strict=True)
        plan = make_plan(list(prints), dataset.legend.labels, p, p if settings.independent else 1, device)
        cache.finish(list(each(lambda index: cache.prepare(index, plan), range(len(entries)), progress, "Preparing")))
        outlined = [index for index, one in enumerate(prints) if one.thickness]
        plan = _with_sides(plan, cache, outlined[:: len(outlined) // (CASES_ASKED + 1) + 1], progress)
        progress(Progress(f"Plan: {plan.describe()}.", notice=True))

    run = Run(
        folder=folder,
        settings=settings,
        reading=dataset.reading,
        legend=dataset.legend,
        plan=plan,
        domain=Domain.of(prints, plan),
        observers=dataset.observers,
        channels=dataset.channels,
        p=p,
        synthetic=synthetic,
        may_be_shown=dataset.may_be_shown,
        notes=tuple(dataset.storable_notes),
        findings=tuple(sentences(dataset.observers, compared, groups)),
        validation=validation,
        groups=tuple(groups),
        salt=secrets.token_hex(8),
    )
    run.remember(entries)
    run.save()
    return run


def _with_sides(plan: Plan, cache: Cache, cases: list[int], progress: Listener) -> Plan:
    shapes = cache.shapes()

    def place(index: int) -> list[Placement]:
        voxels = cache.voxels(index, shapes[index])
        return placements(voxels[0], voxels[plan.channels :].astype("uint8"), len(plan.labels))

    return replace(plan, sides=find_sides(list(each(place, cases, progress, "Comparing sides")), plan.axes.index("R")))
