"""`moseg train --from RUN`: what a new run takes over from a finished one."""

from dataclasses import replace

import numpy as np
import torch

from core.app.device import CPU
from core.app.errors import InputError
from core.app.progress import Listener
from moseg.cases.case import Cases
from moseg.cases.matching import add_observers, match_channels
from moseg.cases.validation import Dataset, Outlined, validate
from moseg.inference.model import Model
from moseg.networks.network import Network
from moseg.networks.weights import inherit
from moseg.runs import Run
from moseg.settings import Options, Reading, Settings

_PART_OF_THE_NETWORK = ("method", "independent", "per_sample", "network", "anonymous")


def inherited_settings(parent: Run, options: Options) -> Settings:
    """The parent's, apart from the length, the folds, p and what `options` change."""
    for name in _PART_OF_THE_NETWORK:
        if options.get(name, own := getattr(parent.settings, name)) != own:
            raise InputError(
                f"{parent.folder} was trained with {name} {own}, and a run that continues it keeps that. "
                "Leave the option out, or train afresh."
            )
    return replace(replace(parent.settings, minutes=None, steps=None, folds=1, p=None), **options)


def aligned(cases: Cases, run: Run) -> Cases:
    """With the run's channels and observers in its order, and new observers after them."""
    cases = match_channels(cases, run.channels)
    return cases if run.settings.anonymous else add_observers(cases, run.observers)


def continued_dataset(cases: Cases, reading: Reading, parent: Model, progress: Listener) -> Dataset:
    run = parent.run
    dataset = validate(
        aligned(cases, run),
        reading,
        progress,
        legend=run.legend,
        require_fits=parent.require_fits,
        for_run_folder=True,
        anonymous=run.settings.anonymous,
    )
    dataset.require_sound()
    if run.settings.method == "cosmos" and len(dataset.observers) != len(run.observers):
        raise InputError(
            f"{run.folder} is a cosmos run, whose network has an input for each of its observers. "
            "Train afresh to change their number."
        )
    drew = np.any([dataset.outlined(entry) for entry in dataset.entries], 0)
    notes = [
        f"{name} has no outline here, and keeps their way from the earlier run."
        for name in np.compress(~drew, dataset.observers)
    ]
    if not run.settings.anonymous:
        notes += [f"{name} is new to the run." for name in dataset.observers[len(run.observers) :]]
    return replace(dataset, notes=dataset.notes + notes, storable_notes=dataset.storable_notes + notes)


def with_parents_masks(case: Outlined, parent: Model, observers: tuple[int, ...]) -> Outlined:
    """Without something to learn from, the ways of observers who have no outline here would be forgotten."""
    if not observers:
        return case
    maps = parent(case.scan).maps
    masks = case.masks.copy()
    for j in observers:
        masks[j] = maps.classes(maps.positions[parent.ways.own_masks[j]])
    return replace(case, masks=masks)


def starting_network(run: Run, parent: Model) -> Network:
    """A known observer starts as their own output, and a new one as the observers' mean."""
    network = run.new_network()
    ways = parent.ways
    own = np.eye(parent.run.p)[ways.own_masks]
    if run.settings.anonymous:
        starts = own[np.linspace(0, len(own) - 1, len(run.observers)).round().astype(int)]
    else:
        starts = np.vstack([own, *[ways.shares] * (len(run.observers) - len(own))])
    inherit(network, parent.run.network(0, CPU), network.preferences @ torch.tensor(starts).float())
    return network
