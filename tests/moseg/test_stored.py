"""Run folders that earlier releases made. Each JSON file beside one has the areas that its own release predicted."""

import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import nrrd
import numpy as np
import pytest
import torch
from PIL import Image

import core
import moseg
from moseg.io.scans import read_scan
from moseg.networks.weights import load_weights
from moseg.settings import NETWORKS

ROOT = Path(__file__).parents[2]
STORED = ROOT / "tests/stored"


def areas(run, image):
    Image.fromarray(image).save("scan.png")
    model = moseg.Model(run)
    return [int(mask.sum()) for mask in model(model.read("scan.png")).masks()]


def with_plan(**changes):
    record = json.loads((STORED / "moseg-1/run.json").read_text())
    record["plan"] |= changes
    Path(shutil.copytree(STORED / "moseg-1", "run"), "run.json").write_text(json.dumps(record))
    return moseg.open_run("run")


@pytest.mark.parametrize("name", ["moseg-1", "moseg-1-unfinished", "moseg-2", "moseg-2-unfinished"])
def test_a_stored_run_resumes_predicts_and_is_scored_as_it_was(make, name):
    run = moseg.resume(shutil.copytree(STORED / name, "run"))
    expected = json.loads((STORED / f"{name}-areas.json").read_text())
    # The steps that are left differ between processors, and format 1's also in their augmentation.
    np.testing.assert_allclose(areas(run, make.disc(99, (24, 24))[0]), expected, atol=15 if "unfinished" in name else 2)
    assert "already seen" in moseg.evaluate(run, make.write_discs(Path("new"), 2, (24, 24))).notes[0]


def test_a_stored_unfinished_prediction_goes_on_with_its_last_scan(make):
    make.write_discs(Path("new"), 3, (24, 24), first_seed=50)
    folder = shutil.copytree(STORED / "prediction-1-unfinished", Path("masks"))
    earlier, events = make.rows(folder / "volumes.csv"), []
    moseg.predict(STORED / "moseg-2", "new/image", output=folder, progress=events.append)
    assert events[-1].message == "Predicting: 0 of 1"
    assert make.rows(folder / "volumes.csv")[:-3] == earlier
    assert {row["case"] for row in make.rows(folder / "review.csv")} == {"c50", "c51", "c52"}
    assert not (folder / ".unfinished").exists()


def test_opening_format_1_drops_nothing():
    record = json.loads((STORED / "moseg-1/run.json").read_text())
    moseg.open_run(shutil.copytree(STORED / "moseg-1", "run")).save()
    saved = json.loads(Path("run/run.json").read_text())
    for part in ("plan", "settings"):
        assert record.pop(part).items() <= saved[part].items()
    assert (record | {"format_version": 2}).items() <= saved.items()


def test_format_1_keeps_its_plain_z_score_and_its_reading_of_headers(make):
    image = make.disc(0, (24, 24))[0].astype(np.float32)
    image[0, 0] = 1e4
    nrrd.write("scan.nrrd", image, {"spacings": [500, 500], "units": ["um", "um"]})
    prepared = with_plan(pictures=False, spacing=[500, 500]).plan.prepare(read_scan([Path("scan.nrrd")]))
    np.testing.assert_allclose(prepared[0, :, :, 0], ((image - image.mean()) / image.std())[::-1, ::-1], atol=1e-4)


@pytest.mark.parametrize("architecture", NETWORKS)
@pytest.mark.parametrize("options", [{}, {"independent": True}, {"method": "cosmos"}], ids=str)
def test_format_1s_networks_give_the_same_logits_with_a_head(architecture, options):
    record = json.loads((STORED / "moseg-1/run.json").read_text())
    record["settings"] |= {"network": architecture, **options}
    record["plan"]["labels"] = [1, 2]
    Path(shutil.copytree(STORED / "moseg-1", "run"), "run.json").write_text(json.dumps(record))
    run = moseg.open_run("run")
    network, old = run.new_network().eval(), run.new_network().eval()
    without_head = replace(run.plan, features=2 * run.settings.outputs_of_a_head(run.p))
    for k in range(len(old.trunks)):
        trunk = old.architecture.build(without_head, 1 + 2 * old.conditioned).eval()
        old.trunks[k], old.heads[k] = core.Conditioned(trunk) if old.conditioned else trunk, torch.nn.Identity()
    load_weights(network, old.state_dict())
    images = torch.randn(1, 1, *run.plan.patch)
    torch.testing.assert_close(network(images), old(images))


def test_format_1_can_be_continued_into_a_calibrated_run(make):
    table = make.write_discs(Path("new"), 4, (24, 24), first_seed=50)
    run = moseg.train(table, from_run=STORED / "moseg-1", steps=2)
    assert run.calibration.cases == 1
    image = make.disc(99, (24, 24))[0]
    np.testing.assert_allclose(areas(run, image), areas(STORED / "moseg-1", image), rtol=0.2)


def test_format_1s_colours_become_labels_with_a_legend():
    assert with_plan(labels=[0x008000, 0x800000]).legend.describe() == "1 (#008000), 2 (#800000)"


def test_the_changelogs_steps_clear_an_old_run_and_keep_its_masks(make):
    shutil.copytree(STORED / "moseg-1", "run")
    image, hashes = make.disc(99, (24, 24))[0], moseg.open_run("run").seen
    before = areas("run", image)
    (steps,) = re.findall(r"```python\n(.*?)```", (ROOT / "CHANGELOG.md").read_text(encoding="utf-8"), re.DOTALL)
    exec(steps, {})
    assert {path.name for path in Path("run").iterdir()} == {"run.json", "fold-1.safetensors"}
    assert not any(one in Path("run/run.json").read_text() for one in hashes)
    assert areas("run", image) == before
