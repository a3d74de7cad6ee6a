"""Makes a run folder that holds all that training needs: the plan, the split and the cached cases."""

import secrets
from dataclasses import replace
from math import prod
from pathlib import Path

import numpy as np
import torch

from core.app.files import filling, require_room
from core.app.progress import Listener, Progress, each
from core.app.records import write_tensors
from moseg.cases.splits import split
from moseg.cases.validation import Dataset
from moseg.commands.continuing import starting_network, with_parents_masks
from moseg.inference.model import Model
from moseg.planning.domain import Domain
from moseg.planning.fingerprint import Fingerprint, fingerprint, size_ranges
from moseg.planning.planner import make_plan
from moseg.planning.sides import CASES_ASKED, Placement, find_sides, placements
from moseg.portable.plan import Plan
from moseg.runs import Run
from moseg.settings import DEFAULT_P, Settings
from moseg.training.cache import CACHE, Cache
from moseg.training.sizing import sized_plan


def prepare_run(
    folder: Path,
    dataset: Dataset,
    settings: Settings,
    device: torch.device,
    progress: Listener,
    *,
    synthetic: bool,
    parent: Model | None,
) -> Run:
    entries = dataset.entries
    m = len(dataset.observers)
    p = 1 if m == 1 else settings.p or max(parent.run.p if parent and parent.run.p > 1 else DEFAULT_P, m)
    groups = [entry.group for entry in entries]
    outlined = np.array([dataset.outlined(entry) for entry in entries])
    inherited = tuple(np.flatnonzero(~outlined.any(0)).tolist())
    learnt = parent.run.learnt_groups(entries) if parent else set()
    notes = list(dataset.storable_notes)
    if learnt == set(groups):
        notes.append("The earlier run has learnt from every one of these patients, so the scores are too good.")
        progress(Progress(f"Note: {notes[-1]}", notice=True))
        learnt = set()
    validation = split(groups, settings.folds, settings.seed, outlined, learnt)
    require_room(folder, 1e8 + sum(prod(entry.grid.shape) * (6 * entry.channels + 3 * m) for entry in entries))

    with filling(folder / CACHE) as partial:
        cache = Cache(partial)

        def store(index: int) -> Fingerprint:
            case = dataset.load(entries[index])
            cache.store(index, case)
            return fingerprint(case, len(dataset.legend.labels))

        def plan_of(size: str, room: float) -> Plan:
            labels = dataset.legend.labels
            copies = settings.networks(p)
            return make_plan(prints, labels, size=size, outputs=p, copies=copies, room=room, names=dataset.channels)

        def prepare(index: int) -> tuple[int, ...]:
            case = cache.load(index)
            return cache.prepare(index, with_parents_masks(case, parent, inherited) if parent else case, plan)

        prints = list(each(store, range(len(entries)), progress, "Reading"))
        plan = parent.run.plan if parent else sized_plan(plan_of, settings, p, m, device)
        threads = 1 if inherited else 2  # then the parent predicts, on a device that may allow only one
        cache.finish(list(each(prepare, range(len(entries)), progress, "Preparing", threads)))
        plan = plan if parent else _with_sides(plan, cache, prints, progress)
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
            notes=tuple(notes),
            validation=validation,
            groups=tuple(groups),
            outlined=tuple(map(tuple, outlined.tolist())),
            inherited=inherited,
            salt=secrets.token_hex(8),
        )
        run.unit, run.sizes = size_ranges(prints)
        if parent:
            run = replace(run, continued=True, salt=parent.run.salt, seen=parent.run.seen, patients=parent.run.patients)
            write_tensors(cache.starting_weights, starting_network(run, parent).state_dict())
    run.remember(entries)
    run.save()
    return run


def _with_sides(plan: Plan, cache: Cache, prints: list[Fingerprint], progress: Listener) -> Plan:
    shapes = cache.shapes()
    marked = [index for index, one in enumerate(prints) if one.thickness]
    asked = marked[:: len(marked) // (CASES_ASKED + 1) + 1]

    def place(index: int) -> list[Placement]:
        voxels = cache.voxels(index, shapes[index])
        return placements(voxels[0], voxels[plan.channels :].astype("uint8"), len(plan.labels))

    return replace(plan, sides=find_sides(list(each(place, asked, progress, "Comparing sides")), plan.axes.index("R")))
