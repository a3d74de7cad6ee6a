"""Run folders that earlier releases made. Each JSON file beside one has the areas that its own release predicted."""

import json
import re
import shutil
from pathlib import Path

import nrrd
import numpy as np
import pytest
from PIL import Image

import moseg
from moseg.io.scans import read_scan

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


@pytest.mark.parametrize("name", ["moseg-1", "moseg-1-unfinished", "moseg-2"])
def test_a_stored_run_resumes_predicts_and_is_scored_as_it_was(make, name):
    run = moseg.resume(shutil.copytree(STORED / name, "run"))
    expected = json.loads((STORED / f"{name}-areas.json").read_text())
    # The last steps of training differ a little between processors.
    np.testing.assert_allclose(areas(run, make.disc(99, (24, 24))[0]), expected, atol=8 if "unfinished" in name else 2)
    assert "already seen" in moseg.evaluate(run, make.write_discs(Path("new"), 2, (24, 24))).notes[0]


def test_opening_format_1_drops_nothing():
    record = json.loads((STORED / "moseg-1/run.json").read_text())
    moseg.open_run(shutil.copytree(STORED / "moseg-1", "run")).save()
    saved = json.loads(Path("run/run.json").read_text())
    assert record.pop("plan").items() <= saved["plan"].items()
    assert (record | {"format_version": 2}).items() <= saved.items()


def test_format_1_keeps_its_plain_z_score_and_its_reading_of_headers(make):
    image = make.disc(0, (24, 24))[0].astype(np.float32)
    image[0, 0] = 1e4
    nrrd.write("scan.nrrd", image, {"spacings": [500, 500], "units": ["um", "um"]})
    prepared = with_plan(pictures=False, spacing=[500, 500]).plan.prepare(read_scan([Path("scan.nrrd")]))
    np.testing.assert_allclose(prepared[0, :, :, 0], ((image - image.mean()) / image.std())[::-1, ::-1], atol=1e-4)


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
