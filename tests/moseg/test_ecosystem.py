"""nnU-Net and Decathlon folders, arrays, and MONAI bundles."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from click.testing import CliRunner
from PIL import Image

import moseg
from core.app.errors import InputError
from moseg.cases.sources import find_cases, find_scans
from moseg.cli import main

SHAPE, AFFINE = (20, 24, 20), np.diag([1.0, 1.1, 1.2, 1])
NNUNET = {
    "channel_names": {"0": "T2", "1": "ADC"},
    "labels": {"background": 0, "rim": 1, "core": 2, "whole": [1, 2]},
    "file_ending": ".nii.gz",
}


def write_data_set(make, folder, description, one_file=False, count=4):
    for k in range(count + 1):
        image, core, whole = make.disc(k, SHAPE, (5, 8))
        part, channels = "Tr" if k < count else "Ts", [image, 255 - image]
        files = {f"labels{part}/gland_{k}": core + whole} if part == "Tr" else {}
        if one_file:
            files[f"images{part}/gland_{k}"] = np.stack(channels, -1)
        else:
            files |= {f"images{part}/gland_{k}_{j:04}": channel for j, channel in enumerate(channels)}
        for name, data in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            nibabel.save(nibabel.Nifti1Image(data, AFFINE), folder / f"{name}.nii.gz")
    (folder / "dataset.json").write_text(json.dumps(description))
    return folder


def decathlon(count=4):
    listed = [{"image": f"./imagesTr/gland_{k}.nii.gz", "label": f"./labelsTr/gland_{k}.nii.gz"} for k in range(count)]
    return {
        "modality": NNUNET["channel_names"],
        "labels": {"0": "background", "1": "rim", "2": "core"},
        "training": listed,
    }


@pytest.fixture(scope="module")
def gland_run(make, tmp_path_factory):
    folder = write_data_set(make, tmp_path_factory.mktemp("glands") / "Dataset001_Gland", NNUNET)
    return moseg.train(folder, steps=40, output=folder.parent / "run")


def voxels(path):
    return nibabel.load(path).get_fdata()


def test_an_nnunet_folder_gives_its_names_to_everything(make, gland_run):
    assert (gland_run.channels, gland_run.legend.titles) == (("t2", "adc"), ("rim", "core"))
    assert {row["label"] for row in make.rows(gland_run.folder / "summary.csv")} == {"all labels", "rim", "core"}
    out = moseg.predict(gland_run, gland_run.folder.parent / "Dataset001_Gland")
    (row,) = make.rows(out / "review.csv")
    assert row["case"] == "gland_4"
    assert float(row["core volume"]) == pytest.approx((voxels(out / "gland_4/consensus.nii.gz") == 2).sum() * 1.32e-3)
    by_label = sum(voxels(out / f"gland_4/probability-{label}.nii.gz") for label in (1, 2))
    np.testing.assert_allclose(by_label, voxels(out / "gland_4/probability.nii.gz"), atol=0.005)


def test_predict_takes_whatever_train_takes(make, gland_run):
    folder = write_data_set(make, Path("nnunet"), NNUNET)
    expected = voxels(moseg.predict(gland_run, folder) / "gland_4/1.nii.gz")
    assert np.unique(expected).tolist() == [0, 1, 2]
    for k, words in enumerate(
        [
            ["nnunet/imagesTs"],
            ["nnunet/dataset.json"],
            [str(write_data_set(make, Path("decathlon"), decathlon(), one_file=True))],
            ["--images", "nnunet/imagesTs/{case}_0000.nii.gz", "nnunet/imagesTs/{case}_0001.nii.gz"],
        ]
    ):
        result = CliRunner().invoke(main, ["predict", str(gland_run.folder), *words, "-o", f"out{k}"])
        assert result.exit_code == 0, result.output
        assert np.array_equal(voxels(f"out{k}/gland_4/1.nii.gz"), expected)


def test_each_layout_names_the_same_cases(make):
    first_version = find_cases(write_data_set(make, Path("v1"), decathlon()))
    assert [len(case.images) for case in first_version.cases] == [2] * 4
    assert "2 labels: 1 (rim), 2 (core)" in moseg.check(write_data_set(make, Path("msd"), decathlon(), True)).summary()
    shutil.copytree("v1/labelsTr", "v1/labelsTr_second")
    assert find_cases("v1").observers == ("observer", "second")


def test_a_faulty_data_set_is_named(make):
    folder = write_data_set(make, Path("set"), NNUNET | {"labels": {"background": 0, "rim": 1, "ignore": 2}})
    with pytest.raises(InputError, match="voxels to ignore"):
        find_cases(folder)
    (folder / "dataset.json").write_text(json.dumps(NNUNET)[:-9])
    with pytest.raises(InputError, match=r"dataset\.json is not as nnU-Net"):
        find_cases(folder)
    (folder / "dataset.json").write_text(json.dumps(NNUNET))
    (folder / "imagesTr/gland_2_0001.nii.gz").unlink()
    with pytest.raises(InputError, match="no gland_2_0001"):
        find_cases(folder)
    with pytest.raises(InputError, match="the files hold t2, adc"):
        find_scans(write_data_set(make, Path("msd"), decathlon(), one_file=True), ("adc", "t2"))


def test_a_picture_goes_in_and_comes_out_as_rows_and_columns(make, flat_run):
    image = make.disc(60, (37, 51))[0]
    Image.fromarray(image).save("scan.png")
    model, out = moseg.Model(flat_run), moseg.predict(flat_run, "scan.png") / "scan"
    for prediction in (model(image), model(np.dstack([image] * 3)), model(model.read("scan.png"))):
        assert np.array_equal(prediction.mask("wide") * 255, Image.open(out / "5.png"))
        assert np.array_equal(prediction.outer * 255, Image.open(out / "outer.png"))
        np.testing.assert_allclose(prediction.probability() * 255, Image.open(out / "probability.png"), atol=1e-4)
    assert np.array_equal(prediction.probability(at=0) > 0.5, prediction.mask(0))


def test_a_volume_comes_out_in_the_axis_order_that_it_went_in(make, gland_run):
    path = write_data_set(make, Path("msd"), decathlon(), one_file=True) / "imagesTs/gland_4.nii.gz"
    model, image = moseg.Model(gland_run), nibabel.load(path)
    expected = model(model.read(path)).probability("core")
    assert np.array_equal(model(image.get_fdata(), affine=image.affine).probability(2), expected)
    as_itk_has_it = np.moveaxis(sitk.GetArrayFromImage(sitk.ReadImage(path)), 0, -1)[:, ::-1]
    prediction = model(as_itk_has_it, spacing=(1.2, 1.1, 1), axes="SPR")
    assert np.array_equal(prediction.probability("core")[:, ::-1].T, expected)
    for wrong in ({}, {"spacing": (1, 1, 1)}, {"spacing": (1, 1, 1), "axes": "RLS"}, {"affine": np.eye(3)}):
        with pytest.raises(InputError, match="Give affine="):
            model(image.get_fdata(), **wrong)


@pytest.mark.parametrize("kind", ["volume", "picture"])
def test_monais_runner_gives_the_same_masks_from_a_bundle(make, gland_run, flat_run, kind):
    if kind == "volume":
        image = make.disc(60, (30, 24, 20))[0]
        turned = nibabel.Nifti1Image(np.stack([image, 255 - image], -1), np.diag([0.7, 1.1, 1.2, 1]))
        run, scan, read = gland_run, "scan.nii.gz", voxels
        nibabel.save(turned.as_reoriented([[2, -1], [0, 1], [1, -1]]), scan)
    else:
        run, scan, read = flat_run, "scan.png", lambda path: np.asarray(Image.open(path))
        Image.fromarray(make.disc(60, (37, 51))[0]).save(scan)
    assert CliRunner().invoke(main, ["export", str(run.folder), "--format", "bundle"]).exit_code == 0
    own = moseg.predict(run, scan) / "scan"

    for name in ("moseg", "core"):  # the bundle must do without them
        Path(f"{name}.py").write_text("raise ImportError")
    words = ["--config_file", "moseg-bundle/configs/inference.json", "--bundle_root", "moseg-bundle", "--input", scan]
    subprocess.run([sys.executable, "-m", "monai.bundle", "run", *words, "--output_dir", "theirs"], check=True)
    written = list(Path("theirs/scan").iterdir())
    assert len(written) == run.p + 4
    for file in written:
        assert read(file).any()
        np.testing.assert_allclose(read(file), read(own / file.name.removeprefix("scan_")), atol=0.005)
    if kind == "volume":
        np.testing.assert_allclose(nibabel.load(file).affine, nibabel.load(scan).affine, atol=1e-5)
    stored = b"".join(path.read_bytes() for path in Path("moseg-bundle").rglob("*.*") if path.suffix != ".pyc")
    assert os.fsencode(Path(moseg.__file__).parent) not in stored
