"""What a network is shown, and what it is not."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

import moseg
from moseg.training.cache import Cache
from moseg.training.loop import Trainer
from moseg.training.patches import Patches


@pytest.fixture
def table(make):
    return make.write_discs(Path("data"), 4, (24, 24))


def test_no_step_sees_a_held_out_case(table, monkeypatch):
    learnt, draw = set(), Patches.draw

    def noted(patches, count, random, augment):
        learnt.update(patches.cases.tolist() if augment else [])
        return draw(patches, count, random, augment)

    monkeypatch.setattr(Patches, "draw", noted)
    (held_out,) = moseg.train(table, steps=1).validation
    assert learnt == {0, 1, 2, 3} - set(held_out) and len(learnt) == 3


def test_validation_leaves_the_network_as_it_is(table, monkeypatch):
    validate, checked = Trainer._validate, []

    def compared(trainer):
        before = [tensor.clone() for tensor in trainer.network.trunks.buffers()]
        validate(trainer)
        checked.append(all(map(torch.equal, before, trainer.network.trunks.buffers())))

    monkeypatch.setattr(Trainer, "_validate", compared)
    moseg.train(table, steps=1)
    assert checked and all(checked)


@pytest.mark.parametrize(("labels", "is_mirrored"), [((1,), True), ((1, 2), False)])
def test_only_a_lone_label_is_mirrored(table, labels, is_mirrored):
    def stop(event):
        if event.message.startswith("Step"):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        moseg.train(table, steps=2, output="run", progress=stop)
    run = moseg.open_run("run")
    patches = Patches(Cache(run.folder / "cache"), replace(run.plan, labels=labels), [0], run.has_target)
    classes = patches.draw(16, np.random.default_rng(0), patches.strength(0)).classes
    assert (len(classes.unique(dim=0)) > 1) == is_mirrored  # a patch is the whole picture, and is warped later
