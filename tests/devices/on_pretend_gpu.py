"""Every method and command on the pretend GPU. test_devices.py runs this file in a process of its own."""

import logging
from pathlib import Path

import nibabel
import numpy as np
import pretend
import pytest
import torch
from click.testing import CliRunner
from PIL import Image
from synthetic_discs import disc, rewritten, write_discs

import core
import moseg
import mostyle
from assets import PHOTOS
from core.app.device import choose_device
from core.app.errors import InputError
from moseg.cli import main as moseg_command
from moseg.settings import METHODS, NETWORKS
from moseg.training import sizing
from moseg.training.processes import Processes
from mostyle.cli import main as mostyle_command
from mostyle.engine.optimiser import Optimiser

GPU = pretend.DEVICE
CAT = PHOTOS["cat"]


@pytest.fixture(autouse=True)
def plugged_in(monkeypatch):
    monkeypatch.setattr(sizing, "step_seconds", lambda *arguments: 1e3)  # a slow card, unless a test says otherwise
    monkeypatch.setattr("moseg.training.loop._VALIDATION_BATCHES", 1)
    monkeypatch.setattr("moseg.training.loop._CURVE_POINTS", 1)
    monkeypatch.setattr("moseg.inference.appearance.PROBED", 1)
    choose_device.cache_clear()
    with pretend.plugged_in():
        yield


def run(command, *words):
    with pretend.counted() as counts:
        result = CliRunner().invoke(command, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    assert counts["operations"] > 50
    return result.output


def waits(counts):
    return counts["reads"] + counts["waiting uploads"]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda x: x + torch.ones(4), "same device"),
        (lambda x: x.double(), "float64"),
        (lambda x: torch.nn.functional.pad(x.view(1, 1, 1, 2, 2), (1, 0)), "five axes"),
        (lambda x: core.hv_weights(x.view(2, 2) / 0, 1), "assertion"),
    ],
)
def test_the_pretend_gpu_refuses_mistakes(mistake, message):
    with pytest.raises((RuntimeError, TypeError), match=message):
        mistake(torch.ones(4, device=GPU))


@pytest.mark.parametrize("m", [2, 3, 6])
@pytest.mark.parametrize("method", core.METHODS)
def test_each_method_agrees_with_the_cpu_within_its_budget(method, m):
    start, gradients = torch.randn(20, 5, 1, m, generator=torch.Generator().manual_seed(0)), []
    for device in ("cpu", GPU):
        points = start.to(device, copy=True).requires_grad_()
        weighting = core.make_weighting(method, reference=[20] * m).to(device)
        for _ in range(2):
            losses = (points - torch.eye(m, device=device)).square().sum(-1)
            with pretend.counted() as counts:
                loss = weighting(losses, [points])
        gradients.append(torch.autograd.grad(loss, points)[0].cpu())
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-3)
    needs_solver = method in ("pareto-mtl", "epo")
    assert waits(counts) <= (4 if needs_solver else 0)
    assert counts["operations"] <= (125 * m if needs_solver or method == "uhv" else 50 + 50 * m)


def test_a_gpu_that_cannot_run_a_kernel_is_passed_over(monkeypatch, caplog):
    monkeypatch.setattr(pretend, "_fault", lambda *_: "no kernel image is available")
    monkeypatch.setattr(logging.getLogger("mo"), "propagate", True)
    assert choose_device("auto").type == "cpu"
    assert "no kernel image" in caplog.text
    with pytest.raises(InputError, match="--device cpu"):
        choose_device("pretend")


def test_several_processes_keep_off_a_gpu_that_gloo_cannot_serve(monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    assert Processes("auto").device.type == "cpu"
    with pytest.raises(InputError, match="Drop torchrun"):
        Processes("pretend")


def test_every_command_of_mostyle():
    Image.linear_gradient("L").resize((451, 300)).save("mask.png")
    small = ["--size", 40, "--quality", "draft", "-p", 3]
    masks = ["--protect", "mask.png", "--confine", 1, "mask.png", "--colours", 0.5]
    output = run(mostyle_command, CAT, "--styles", "starry_night", "stained_glass", *small, *masks, "-o", "run")
    assert "Device: the GPU (pretend)" in output
    run(mostyle_command, "between", "run", 1, 2, "-p", 1)
    run(mostyle_command, "adjust", "run", 2, "--region", "mask.png", 1, "--variations", 2)
    run(mostyle_command, CAT.parent, "--like", "run", 1)
    run(mostyle_command, "finish", "run", 2, "--size", 300, "--proof")
    run(mostyle_command, "finish", "run", 2, "--size", 300)
    run(mostyle_command, "demo", *small, "--method", "cosmos")
    Path("paintings").mkdir()
    Image.open(PHOTOS["coffee"]).save("paintings/a.png")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("mostyle.commands.preview._SIZE", 40)
        run(mostyle_command, "preview", CAT, "paintings")


def test_the_best_quality_and_a_clear_photo():
    Image.open(CAT).convert("RGBA").rotate(30).save("clear.png")
    assert mostyle.stylise("clear.png", "starry_night", size=32, p=1, quality="best").finished


def test_a_large_picture_is_shrunk_in_stages():
    assert mostyle.engine.pixels.shrink(torch.ones(1, 1, 3000, 40, device=GPU), (16, 16)).min().item() > 0.99


def test_a_round_of_a_default_set_keeps_to_its_budget(monkeypatch):
    """On a card with 1.4 GB free. Each round ends in one read for each batch."""
    rounds, one_round = [], Optimiser._round

    def counted_round(self, state, stage, number):
        if number > 1:  # the later ones are like the second
            return mostyle.engine.optimiser.replace(state, done=state.done + 1)
        with pretend.counted() as counts:
            state = one_round(self, state, stage, number)
        rounds.extend([(stage, counts)] if number else [])
        return state

    monkeypatch.setattr(Optimiser, "_round", counted_round)
    monkeypatch.setattr(pretend.CARD, "free", 14 * 10**8)
    assert mostyle.stylise(CAT, "starry_night").finished
    assert [waits(counts) for _, counts in rounds] == [1, 1, 1, 2]
    assert max(counts["operations"] / stage.steps / counts["reads"] for stage, counts in rounds) < 700


def test_nan_in_a_set_gets_a_message(monkeypatch):
    monkeypatch.setattr("mostyle.engine.descent._softened", lambda move, _: move * torch.nan)
    with pytest.raises(InputError, match="became NaN"):
        mostyle.stylise(CAT, "starry_night", size=32)


def steps_of(table, **options):
    """What the last but one of five steps adds to the counts."""
    totals = {}
    moseg.train(table, steps=5, progress=lambda event: totals.update({event.message: pretend.COUNTS.copy()}), **options)
    return totals["Step 4"] - totals["Step 3"]


@pytest.mark.parametrize("options", [*({"method": method} for method in METHODS), {"per_sample": True}], ids=str)
def test_a_step_of_moseg_keeps_to_its_budget(options):
    counts = steps_of(write_discs(Path("data"), 2, (24, 24), (6, 8, 10)), **options)
    assert waits(counts) <= (5 if options.get("method") in ("pareto-mtl", "epo") else 0)
    assert 100 < counts["operations"] < 550


@pytest.mark.parametrize("network", NETWORKS)
def test_each_network_learns_large_patches_of_several_labels(network):
    table = write_discs(Path("data"), 2, (36, 36, 36))
    for path in Path("data").glob("[tw]*/*"):
        mask = np.asarray(nibabel.load(path).dataobj)
        nibabel.save(nibabel.Nifti1Image(mask * np.uint8([1] * 18 + [2] * 18), np.eye(4)), path)
    assert moseg.train(table, steps=1, p=2, network=network).plan.labels == (1, 2)


def test_every_command_of_moseg(monkeypatch):
    monkeypatch.setattr("moseg.training.loop._SAVE_EVERY", 0)
    table = write_discs(Path("data"), 3, (24, 24))

    def stop(event):
        if event.message == "Step 2":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        moseg.train(table, steps=4, independent=True, p=2, output="run", progress=stop)
    run(moseg_command, "train", "--resume", "run")
    run(moseg_command, "predict", "run", table, "--insist")
    run(moseg_command, "evaluate", "run", table, "--insist")
    run(moseg_command, "match", "run", table, "--insist")
    run(moseg_command, "train", rewritten(table, ["tight", "new"]), "--from", "run", "--steps", 1)
    on_gpu, on_cpu = (moseg.Model("run", device, insist=True)(disc(9, (24, 24))[0]) for device in ("auto", "cpu"))
    np.testing.assert_allclose(on_gpu.probability(), on_cpu.probability(), atol=0.01)


@pytest.mark.parametrize("options", [{}, {"per_sample": True}, {"method": "cosmos"}, {"method": "epo"}], ids=str)
def test_nan_in_training_gets_a_message_and_no_assertion(options, monkeypatch):
    monkeypatch.setattr("moseg.training.optimiser._RATE", 1e30)
    with pytest.raises(InputError, match="became NaN"):
        moseg.train(write_discs(Path("data"), 2, (24, 24)), steps=6, **options)


@pytest.mark.parametrize(
    ("free", "seconds", "filters"),
    [(80e9, 0.01, 32), (80e9, 0.1, 24), (80e9, 1, 16), (4e9, 0.01, 24), (1.4e9, 0.01, 16)],
)
def test_the_plan_follows_the_cards_speed_and_memory(free, seconds, filters, monkeypatch):
    monkeypatch.setattr(pretend.CARD, "free", free)
    monkeypatch.setattr(sizing, "step_seconds", lambda plan, *_: seconds * (plan.filters[0] / 24) ** 6)

    def stop(event):
        if event.message.startswith("Plan"):
            raise KeyboardInterrupt(event.message)

    with pytest.raises(KeyboardInterrupt, match=f" {filters} to "):
        moseg.train(write_discs(Path("data"), 2, (300, 300)), progress=stop)


def test_a_step_is_timed_on_the_card(monkeypatch):
    trained = moseg.train(write_discs(Path("data"), 2, (24, 24)), steps=1)
    monkeypatch.undo()
    assert 0 < sizing.step_seconds(trained.plan, trained.settings, 5, 2, GPU) < np.inf
    monkeypatch.setattr(pretend, "_fault", lambda *_: "CUDA out of memory")
    assert sizing.step_seconds(trained.plan, trained.settings, 5, 2, GPU) == np.inf


def test_a_small_card_gets_small_windows(monkeypatch):
    model, sizes = moseg.Model(moseg.train(write_discs(Path("data"), 2, (24, 24)), steps=1), insist=True), []
    model.networks[0].register_forward_hook(lambda network, images, logits: sizes.append(images[0].numel()))
    monkeypatch.setattr(pretend.CARD, "free", 10**7)
    assert model(disc(9, (200, 200))[0]).consensus.shape == (200, 200)
    assert len(sizes) > 4
    assert max(sizes) * 16 * 48 <= 10**7


def test_running_out_of_memory_gets_a_message(monkeypatch):
    def fault(operation, arguments):
        return operation is torch.ops.aten.convolution.default and "CUDA out of memory"

    monkeypatch.setattr(pretend, "_fault", fault)
    result = CliRunner().invoke(mostyle_command, ["demo", "--size", "32"], catch_exceptions=False)
    assert "The GPU ran out of memory" in result.output
