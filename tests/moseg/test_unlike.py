"""Scans that are unlike the training scans, and wild voxels in those that are not."""

import csv
from pathlib import Path

import nibabel
import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image
from synthetic_dicom import write_series

import moseg
from moseg.cases.phantoms import SPACING, phantom, write_phantoms
from moseg.cli import main
from moseg.portable.voxels import FLIP_XY
from moseg.reporting.overlap import dice

SCAN, GRID = phantom(70)[0].astype(np.float32), np.diag([*SPACING, 1])


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("phantoms")
    return moseg.Model(moseg.train(write_phantoms(folder, 8), steps=60, p=2, output=folder / "run"))


def outlined(model, voxels, affine=GRID):
    nibabel.save(nibabel.Nifti1Image(voxels.astype(np.float32), affine), "new.nii")
    return model(model.read("new.nii")).mask(1) > 0


def with_values(value, *where):
    voxels = SCAN.copy()
    voxels[where] = value
    return voxels


@pytest.mark.parametrize(
    "voxels",
    [
        with_values(1e7, 5, 5, 5),
        with_values(-1e7, 5, 5, 5),
        with_values(32767, slice(4), slice(4), slice(4)),
        with_values(np.inf, 5, 5, 5),
        SCAN * 1e-4 + 7,
    ],
    ids=["hot", "cold", "metal", "infinite", "other units"],
)
def test_wild_voxels_change_nothing_elsewhere(model, voxels):
    assert outlined(model, SCAN).sum() > 1000
    assert dice(outlined(model, voxels), outlined(model, SCAN)) > 0.98


def test_a_wild_voxel_in_every_training_scan_changes_nothing(make):
    table = make.write_discs(Path("data"), 4, (24, 24, 24))
    clean = moseg.train(table, steps=1).plan
    for path in Path("data/image").iterdir():
        voxels = nibabel.load(path).get_fdata(dtype=np.float32)
        voxels[12, 12, 12], voxels[0, 0, 0] = 1e6, -1000
        nibabel.save(nibabel.Nifti1Image(voxels, np.eye(4)), path)
    wild = moseg.train(table, steps=1).plan
    assert wild.windows == (None,)
    np.testing.assert_allclose(wild.limits, clean.limits, rtol=0.05)


@pytest.mark.parametrize(
    ("voxels", "affine"),
    [
        (SCAN.repeat(3, 2), GRID / [1, 1, 3, 1]),
        (SCAN[10:-10, 10:-10], GRID),
        (np.pad(SCAN, [(20, 20), (20, 20), (0, 0)], "symmetric"), GRID),
        (SCAN * np.linspace(0.8, 1.2, 80)[:, None, None], GRID),
    ],
    ids=["thin slices", "narrower", "wider", "bias field"],
)
def test_ordinary_differences_are_accepted(model, voxels, affine):
    assert outlined(model, voxels, affine).any()


@pytest.mark.parametrize(
    ("voxels", "affine", "difference"),
    [
        (SCAN, np.eye(4), "lost its header: its voxels are 1 x 1 x 1 mm, and theirs were 1.2 x 1.2 x 3.5"),
        (SCAN, GRID * [2, 2, 2, 1], "it covers 192 x 192 x 112 mm, and they covered 96 x 96 x 56"),
        (SCAN, GRID * [1000, 1000, 1000, 1], "voxel size"),
        (SCAN[:, :, 6:10], GRID, "it covers 96 x 96 x 14 mm"),
        (np.where(SCAN < 200, -1000, SCAN / 10), GRID, "values of a CT"),
        (np.random.default_rng(0).permutation(SCAN.ravel()).reshape(SCAN.shape), GRID, "texture"),
        (SCAN.max() - SCAN, GRID, "its negative"),
        (0 * SCAN, GRID, "intensities"),
        (np.nan * SCAN, GRID, "no numbers"),
    ],
    ids=["lost header", "twice as large", "micrometres", "a slab", "CT", "noise", "negative", "blank", "NaN"],
)
def test_a_scan_far_outside_is_refused_with_what_differs(model, voxels, affine, difference):
    with pytest.raises(moseg.UnlikeScanError, match=f"new.nii .*{difference}"):
        outlined(model, voxels, affine)


def test_a_run_of_pictures_refuses_a_volume_a_negative_and_colour(make, flat_run):
    image, model = make.disc(50, (40, 48))[0], moseg.Model(flat_run)
    nibabel.save(nibabel.Nifti1Image(np.dstack([image] * 9), np.eye(4)), "volume.nii")
    Image.fromarray(255 - image).save("negative.png")
    Image.fromarray(np.dstack([image, 255 - image, 0 * image])).save("colour.png")
    for name, difference in [("volume.nii", "a volume of 9"), ("negative.png", "texture"), ("colour.png", "coloured")]:
        with pytest.raises(moseg.UnlikeScanError, match=difference):
            model(model.read(name))


def test_dicom_says_when_the_modality_is_another(make):
    lines = ["case,image,a"]
    for k in range(3):
        image, mask, _ = make.disc(k, (24, 24, 4))
        write_series(Path(f"s{k}"), image, GRID, PatientID=str(k), Modality="PT" if k == 2 else "MR")
        nibabel.save(nibabel.Nifti1Image(mask, FLIP_XY @ GRID), f"m{k}.nii")
        lines.append(f"c{k},s{k},m{k}.nii")
    Path("cases.csv").write_text("\n".join(lines[:3]))
    with pytest.raises(moseg.UnlikeScanError, match="it is PT, and they were MR"):
        moseg.Model(moseg.train("cases.csv", steps=1)).read("s2")


def test_the_other_scans_go_on_and_the_refused_can_be_added_by_insisting(make, flat_run):
    make.write_discs(Path("new"), 4, first_seed=50)
    Image.eval(Image.open("new/image/c51.png"), lambda value: 255 - value).save("new/image/c51.png")
    for folder in ("image", "tight", "wide"):
        Image.open(f"new/{folder}/c52.png").resize((480, 400), Image.Resampling.NEAREST).save(f"new/{folder}/c52.png")

    def cases_in(table):
        return sorted({row["case"] for row in csv.DictReader(Path(table).read_text().splitlines())})

    for command, table in [("predict", "volumes.csv"), ("evaluate", "scores.csv")]:
        reply = CliRunner().invoke(main, [command, str(flat_run.folder), "new/cases.csv", "-o", command])
        assert reply.exit_code == 1
        assert all(text in reply.output for text in ("c51: ", "c52: ", "--insist", "of the other 2 are in"))
        assert cases_in(f"{command}/{table}") == ["c50", "c53"]
    assert "may be too good: c51, c52" in Path("evaluate/report.html").read_text(encoding="utf-8")
    assert len(moseg.evaluate(flat_run, "new/cases.csv", insist=True).cases) == 4
    moseg.predict(flat_run, "new/cases.csv", output="predict", insist=True)
    assert cases_in("predict/volumes.csv") == ["c50", "c51", "c52", "c53"]


def test_a_brain_model_takes_every_new_brain_and_no_lung(shared):
    root = shared / "segmentation"
    model = moseg.Model(moseg.train(root / "qubiq_brain_growth/train.csv", steps=60))
    assert len(moseg.evaluate(model.run, root / "qubiq_brain_growth/test.csv").cases) == 10
    for path in sorted(root.glob("lidc_crops/*/nodule-0/images/slice-0.png")):
        with pytest.raises(moseg.UnlikeScanError):
            model(model.read(path))
