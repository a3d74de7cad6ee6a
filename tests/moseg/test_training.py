import shutil
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import nibabel
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from click.testing import CliRunner
from monai.losses import DiceLoss
from scipy import ndimage

import moseg
from core.app.errors import InputError
from moseg.cases.validation import Outlined
from moseg.cli import main
from moseg.io.volume import Volume
from moseg.networks.network import Network
from moseg.planning.fingerprint import fingerprint
from moseg.planning.planner import make_plan
from moseg.settings import NETWORKS
from moseg.training.degradations import CHANCES, degrade
from moseg.training.losses import observer_losses


def held_out(make, run, **options):
    return moseg.evaluate(run, make.write_discs(Path("new"), 3, first_seed=50, **options))


def test_the_outputs_run_from_one_observer_to_the_other(make, flat_run):
    scores = held_out(make, flat_run)
    dice = scores.values[..., 0].mean(0)
    assert min(dice[0, 0], dice[-1, 1]) > 0.92
    assert 0.8 < scores.span < 1.2
    assert (np.diff(scores.volumes[0, 0, :5]) >= 0).all()
    assert scores.notes == []


@pytest.mark.parametrize(
    "options",
    [
        {"method": "cosmos"},
        {"method": "linear", "loss": "ce"},
        {"method": "pareto-mtl"},
        {"method": "epo"},
        {"per_sample": True},
        {"independent": True, "p": 2},
    ],
    ids=str,
)
def test_every_method_learns_a_range_in_order(make, options):
    scores = held_out(
        make, moseg.train(make.write_discs(Path("data"), shape=(32, 32)), steps=70, **options), shape=(32, 32)
    )
    assert scores.values[..., 0].mean(0).max(0).min() > 0.8
    assert scores.span > 0.1


@pytest.mark.parametrize("network", ["unet", "segresnet", "attentionunet"])
def test_other_networks_train_on_thick_slices(make, network):
    table = make.write_discs(Path("data"), 3, (32, 32, 10), affine=np.diag([1, 1, 4, 1]))
    curve = moseg.train(table, steps=4, network=network).histories[0]["curve"]
    assert np.isfinite(curve[-1]["validation"]).all()


@pytest.mark.parametrize("network", NETWORKS)
def test_the_outputs_start_alike_and_on_the_background(flat_run, network):
    fresh = Network(replace(flat_run.plan, labels=(1, 2)), moseg.Settings(network=network), 3, 2).eval()
    logits = fresh(torch.randn(1, 1, *flat_run.plan.patch))
    torch.testing.assert_close(logits[0], logits[2])
    assert (fresh(torch.zeros(1, 1, *flat_run.plan.patch)).mean((1, 3, 4)) < -2).all()


def test_a_loss_that_becomes_nan_is_named(make, monkeypatch):
    monkeypatch.setattr("moseg.training.optimiser._RATE", 1e30)
    with pytest.raises(InputError, match="became NaN"):
        moseg.train(make.write_discs(Path("data"), 2, (24, 24)), steps=40)


@pytest.mark.parametrize(
    ("radii", "p", "expected"), [((6, 8, 11), None, 5), ((6, 8, 11), 2, 2), ((7,), None, 1), ((7, 10), 1, 1)]
)
def test_any_number_of_observers(make, radii, p, expected):
    run = moseg.train(make.write_discs(Path("data"), 4, (24, 24), radii), steps=8, p=p)
    assert held_out(make, run, radii=radii).values.shape == (3, expected, len(radii), 3)


def test_labels_channels_sizes_empty_masks_and_nan_together(make):
    lines = ["case,image,image_2,a,b"]
    for k in range(6):
        image, tight, wide = make.disc(k, (24 + k, 24, 20))
        sides = np.where(np.arange(24) < 12, 3, 7)[:, None]
        first = image.astype(np.float32)
        first[0, 0, 0] = np.nan
        arrays = [first, image * sides, tight * sides * (k != 1), wide * sides * (k > 1)]
        for name, data in zip("ijab", arrays, strict=True):
            nibabel.save(nibabel.Nifti1Image(data.astype(np.float32), np.eye(4)), f"{name}{k}.nii")
        lines.append(f"c{k},i{k}.nii,j{k}.nii,a{k}.nii,b{k}.nii")
    Path("cases.csv").write_text("\n".join(lines))
    run = moseg.train("cases.csv", steps=60)
    assert (run.plan.channels, run.plan.labels) == (2, (3, 7))
    assert "NaN" in run.notes[0]
    scores = moseg.evaluate(run, "cases.csv")
    assert np.isfinite(scores.values).all()
    assert "already seen" in scores.notes[0]
    assert np.unique(nibabel.load(moseg.predict(run, "cases.csv") / "c4/1.nii.gz").dataobj).tolist() == [0, 3, 7]


def test_folds_score_every_case_once_and_predict_together(make):
    run = moseg.train(make.write_discs(Path("data"), 6, (24, 24)), steps=10, folds=3)
    assert sorted(k for fold in run.validation for k in fold) == list(range(6))
    assert "6 cases of 6 patients" in run.report.read_text()
    model = moseg.Model(run)
    scan, together = model.read("data/image/c0.png"), list(model.networks)
    whole, alone = model(scan).maps.outputs.float(), []
    for network in together:
        model.networks = [network]
        alone.append(model(scan).maps.outputs.float())
    assert (whole - torch.stack(alone).mean(0)).abs().max() <= 1


def test_an_interrupted_run_moves_and_resumes_to_the_same_weights(make):
    table = make.write_discs(Path("data"), 4, (24, 24))
    straight = moseg.train(table, steps=20)

    def interrupt(event):
        if event.message.startswith("Step 9"):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt, match="--resume"):
        moseg.train(table, steps=20, output="stopped", progress=interrupt)
    with pytest.raises(InputError, match="not finished"):
        moseg.Model("stopped")
    shutil.rmtree("data")
    resumed = moseg.resume(shutil.move("stopped", "moved"))
    assert resumed.weights_file(0).read_bytes() == straight.weights_file(0).read_bytes()
    assert {path.name for path in resumed.folder.iterdir()} == {
        "run.json",
        "fold-1.safetensors",
        "appearance.safetensors",
        "report.html",
        "scores.csv",
        "scores-by-label.csv",
        "spread.csv",
        "summary.csv",
        "observers.csv",
    }


def test_a_killed_run_resumes_from_the_command(make, wait_for):
    words = ["train", str(make.write_discs(Path("data"), 4, (24, 24))), "--minutes", "0.15", "-o", "run"]
    with subprocess.Popen([sys.executable, "-m", "moseg", *words]) as process:
        wait_for(Path("run/run.json").exists)
        process.send_signal(signal.SIGKILL)
    assert "never overwritten" in CliRunner().invoke(main, words).output
    assert "Report" in CliRunner().invoke(main, [*words, "--resume"]).output
    assert moseg.open_run("run").finished


def test_two_processes_learn_as_one_and_write_one_folder(make, flat_run, free_port):
    launcher = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node",
        "2",
        "--master-addr",
        "127.0.0.1",
        "--master-port",
        str(free_port()),
    ]
    table = make.write_discs(Path("data"))
    script = Path(__file__).with_name("small_batches.py")
    words = [*launcher, script, "train", table, "--steps", "100", "--device", "cpu"]
    assert "leaked" not in subprocess.run(words, check=True, stderr=subprocess.PIPE, text=True).stderr
    assert [path.name for path in Path().glob("moseg-run*")] == ["moseg-run"]
    two, one = (held_out(make, run).values[..., 0].mean(0)[[0, -1], [0, 1]] for run in ("moseg-run", flat_run))
    np.testing.assert_allclose(two, one, atol=0.04)


def test_the_demo_is_labelled_synthetic():
    assert CliRunner().invoke(main, ["train", "--steps", "3"], catch_exceptions=False).exit_code == 0
    assert "<b>synthetic</b>" in Path("moseg-run/report.html").read_text()


def test_users_text_stays_text_and_the_report_is_offline(make):
    table = make.write_discs(Path("data"), 2, (24, 24))
    table.write_text(
        table.read_text().replace("tight,wide", r"<script>é,$\x$", 1).replace("\nc", "\n=c"), encoding="utf-8"
    )
    run = moseg.train(table, steps=3)
    page = run.report.read_text(encoding="utf-8")
    assert (
        "<script" in page,
        "&lt;script&gt;é" in page,
        "http" in page.replace("base64", "").split('src="data')[0],
    ) == (False, True, False)
    assert (run.folder / "scores.csv").read_text(encoding="utf-8").splitlines()[1].startswith("'=c")


@pytest.mark.parametrize("labels", [1, 3])
def test_the_losses_are_torchs_and_monais(labels):
    logits, classes = torch.randn(2, 4, labels, 6, 5), torch.randint(labels + 1, (4, 3, 6, 5))
    targets = F.one_hot(classes).movedim(-1, 2).float()
    full = F.pad(logits, (0, 0, 0, 0, 1, 0))
    dice = DiceLoss(include_background=False, softmax=True, batch=True, smooth_nr=1, smooth_dr=1)
    expected = [
        [F.cross_entropy(one, classes[:, j]) + 0.5 * dice(one, targets[:, j]) for j in range(3)] for one in full
    ]
    losses = observer_losses(logits, targets[:, :, 1:], torch.ones(4, 3), "ce+dice")
    torch.testing.assert_close(losses.mean(0), torch.tensor(expected))


def test_a_missing_outline_teaches_nothing():
    logits, targets = torch.randn(2, 4, 1, 6, 5, requires_grad=True), torch.rand(4, 3, 1, 6, 5).round()
    outlined = torch.tensor([[1.0, 0, 0], [1, 1, 0], [0, 1, 0], [0, 1, 0]])
    losses = observer_losses(logits, targets * outlined[..., None, None, None], outlined, "ce+dice").mean(0)
    alone = observer_losses(logits[:, :2], targets[:2, :1], torch.ones(2, 1), "ce+dice").mean(0)
    torch.testing.assert_close(losses[:, :1], alone)
    assert not torch.autograd.grad(losses[:, 0].sum(), logits, retain_graph=True)[0][:, 2:].any()
    assert not torch.autograd.grad(losses[:, 2].sum(), logits)[0].any()


@pytest.mark.parametrize("kind", CHANCES)
def test_each_degradation_changes_the_scan_and_moves_nothing(flat_run, kind, monkeypatch):
    blob = torch.from_numpy(np.exp(-((np.indices((48, 48)) - 23.5) ** 2).sum(0) / 18)).float()
    images = torch.stack([blob, blob]).repeat(200, 1, 1, 1)
    monkeypatch.setattr("moseg.training.degradations.CHANCES", {kind: 1})
    for patch, noise in degrade(images, flat_run.plan, np.random.default_rng(0)).items():
        images[patch, :1] += noise
    assert (images[:, 0] - blob).abs().amax((1, 2)).median() > 0.02
    assert (images[:, 1] == blob).all()  # a side channel
    np.testing.assert_allclose(ndimage.center_of_mass(images[:, 0].mean(0).numpy() > 0.3), 23.5, atol=0.2)


@pytest.mark.parametrize(
    ("shape", "spacing", "offset", "dims", "first_stride"),
    [
        ((64, 64, 64), (1, 1, 1), -1000, 3, (2, 2, 2)),
        ((96, 96, 12), (0.7, 0.7, 4), 0, 3, (2, 2, 1)),
        ((4, 64, 64), (5, 1, 1), 0, 2, (2, 2)),
    ],
)
def test_the_plan_follows_the_data(make, shape, spacing, offset, dims, first_stride):
    image, *masks = make.disc(0, shape)
    scan = Volume(image[None] + np.float32(offset), np.diag([*spacing, 1]))
    plan = make_plan([fingerprint(Outlined("c", scan, np.stack(masks), np.ones(2, bool)), 1)], (1,))
    assert (plan.dims, plan.strides[1], plan.windows[0] is not None) == (dims, first_stride, offset < 0)
    assert not np.any(np.mod(plan.patch, plan.multiple))
    assert dims == 3 or plan.working_shape(scan) == (64, 64, 4)
