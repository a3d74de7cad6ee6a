import csv
import json
import shutil
from pathlib import Path

import nibabel
import numpy as np
import onnxruntime
import pytest
import SimpleITK as sitk
import torch
from click.testing import CliRunner
from PIL import Image
from synthetic_dicom import write_x_ray

import moseg
from core.app.errors import InputError
from moseg.cases.sources import find_scans
from moseg.cli import main
from moseg.reporting.overlap import dice
from moseg.web.viewer import Viewer


def voxels(path):
    return np.asanyarray(nibabel.load(path).dataobj)


def test_the_command_writes_ordered_masks_a_map_and_volumes(make, flat_run):
    make.write_discs(Path("new"), 2, (37, 51), first_seed=50)
    assert CliRunner().invoke(main, ["predict", str(flat_run.folder), "new/image", "-o", "out"]).exit_code == 0
    masks = np.stack([np.asarray(Image.open(f"out/c50/{k}.png")) == 255 for k in range(1, 6)])
    assert dice(masks[0], np.asarray(Image.open("new/tight/c50.png")) > 0) > 0.9
    assert np.array_equal(np.asarray(Image.open("out/c50/disagreement.png")) > 0, masks.any(0) & ~masks.all(0))
    assert [int(row["voxels"]) for row in csv.DictReader(Path("out/volumes.csv").read_text().splitlines())][
        :5
    ] == masks.sum((1, 2)).tolist()

    between = np.asarray(Image.open(moseg.predict(flat_run, "new/image/c50.png", at=0.4) / "c50/at-0.4.png")) > 0
    assert (between >= (masks[1] & masks[2])).all()
    assert (between <= (masks[1] | masks[2])).all()


def test_axis_order_and_spacing_do_not_change_the_anatomy(make, volume_run):
    image = nibabel.Nifti1Image(make.disc(60, (24, 32, 24))[0], np.eye(4))
    nibabel.save(image, "plain.nii.gz")
    nibabel.save(image.as_reoriented([[2, -1], [0, 1], [1, -1]]), "turned.nii.gz")
    nibabel.save(nibabel.Nifti1Image(np.asanyarray(image.dataobj).repeat(2, 0), np.diag([0.5, 1, 1, 1])), "fine.nii.gz")
    out = moseg.predict(volume_run, ["plain.nii.gz", "turned.nii.gz", "fine.nii.gz"])
    turned = nibabel.load(out / "turned/5.nii.gz")
    np.testing.assert_allclose(turned.affine, nibabel.load("turned.nii.gz").affine)
    assert np.array_equal(nibabel.as_closest_canonical(turned).dataobj, voxels(out / "plain/5.nii.gz"))
    volumes = {
        row["case"]: float(row["millilitres"]) for row in csv.DictReader((out / "volumes.csv").read_text().splitlines())
    }
    assert volumes["plain"] == pytest.approx(voxels(out / "plain/5.nii.gz").sum() / 1000)
    assert volumes["fine"] == pytest.approx(volumes["plain"], rel=0.03)


def test_windows_agree_with_one_pass(make, volume_run, monkeypatch):
    nibabel.save(nibabel.Nifti1Image(np.tile(make.disc(60, (24, 32, 24))[0], (3, 2, 1)), np.eye(4)), "large.nii")
    model = moseg.Model(volume_run)
    whole = model(model.read("large.nii")).mask(1) > 0
    monkeypatch.setattr("moseg.portable.windows._WINDOW_VOXELS", 40 * 40 * 24)
    assert dice(model(model.read("large.nii")).mask(1) > 0, whole) > 0.98


def test_screening_empty_windows_changes_no_mask(make, volume_run, monkeypatch):
    scan = np.random.default_rng(0).integers(40, size=(120, 32, 24), dtype=np.uint8)
    scan[72:96] = make.disc(60, (24, 32, 24))[0]
    nibabel.save(nibabel.Nifti1Image(scan, np.eye(4)), "long.nii")
    monkeypatch.setattr("moseg.portable.windows._WINDOW_VOXELS", 32 * 32 * 24)
    model, types, masks = moseg.Model(volume_run, "cpu"), set(), []
    model.networks[0].register_forward_hook(lambda network, images, logits: types.add(logits.dtype))
    for fast in (torch.float32, torch.bfloat16):
        monkeypatch.setattr("moseg.inference.ensemble.fast_dtype", lambda device, fast=fast: fast)
        masks.append(np.stack(model(model.read("long.nii")).masks()))
    assert types == {torch.float32, torch.bfloat16}
    assert masks[0].any()
    assert np.array_equal(*masks)


def test_a_scan_too_large_for_memory_is_refused_before_the_work(make, volume_run, monkeypatch):
    nibabel.save(nibabel.Nifti1Image(np.zeros((200, 200, 100), np.uint8), np.eye(4)), "large.nii.gz")
    for free, job in [(1e7, "Reading large.nii.gz"), (5e8, "Outlining large.nii.gz")]:
        monkeypatch.setattr("core.app.memory.free_memory", lambda device, free=free: free)
        with pytest.raises(InputError, match=f"{job} would need about"):
            moseg.predict(volume_run, "large.nii.gz", insist=True)


def test_a_dicom_series_gets_every_format(make, volume_run):
    make.write_series(Path("series"), make.disc(60, (24, 32, 24))[0])
    words = ["predict", str(volume_run.folder), "series", "--format", "slicer", "dicom-seg", "rtstruct", "-o", "out"]
    assert CliRunner().invoke(main, words, catch_exceptions=False).exit_code == 0
    assert {path.name for path in Path("out/series").iterdir()} == {
        "masks.seg.nrrd",
        "seg.dcm",
        "rtstruct.dcm",
        "probability.nrrd",
        "probability.dcm",
    }


def test_every_unusable_scan_is_named_before_any_is_predicted(make, volume_run, flat_run):
    make.write_discs(Path("flat"), 1)
    with pytest.raises(InputError, match=r"(?s)gone.*no such file.*c0.*no voxel size"):
        moseg.predict(volume_run, ["flat/image/c0.png", "gone.nii"], output="out")
    with pytest.raises(InputError, match="not a DICOM series"):
        moseg.predict(flat_run, "flat/image", formats=["rtstruct"], output="out")
    assert not Path("out").exists()


@pytest.mark.parametrize("position", [-0.2, 1.01, float("nan")])
def test_a_position_outside_the_range_is_refused(flat_run, position):
    model = moseg.Model(flat_run)
    prediction = model(model.read(flat_run.folder.parent / "data/image/c0.png"))
    with pytest.raises(InputError, match="from 0 to 1"):
        prediction.mask(position)
    assert np.array_equal(prediction.mask(np.float32(0.5)), prediction.masks()[2])


def test_a_lone_slice_has_an_area_and_no_volume(make, flat_run):
    image = make.disc(60, (40, 48))[0].T[..., None]
    Path("scans").mkdir()
    shutil.move(next(make.write_series(Path("one"), image).iterdir()), "scans/slice.dcm")
    write_x_ray(Path("scans/x-ray.dcm"), image[..., 0], ImagerPixelSpacing=[0.2, 0.2])
    write_x_ray(Path("scans/capture.dcm"), image[..., 0])
    Image.fromarray(image[..., 0].T).save("scans/picture.png")
    out = moseg.predict(flat_run, "scans", at=0)
    rows = {row["case"]: row for row in csv.DictReader((out / "volumes.csv").read_text().splitlines())}
    assert {(row["voxels"], row["millilitres"]) for row in rows.values()} == {(rows["picture"]["voxels"], "")}
    areas = {case: float(row["square_millimetres"] or 0) / int(row["voxels"]) for case, row in rows.items()}
    assert areas == pytest.approx({"capture": 0, "picture": 0, "slice": 0.9, "x-ray": 0.04})


def test_raw_voxels_beside_their_header_are_not_taken_for_dicom():
    Path("scans").mkdir()
    sitk.WriteImage(sitk.GetImageFromArray(np.full((9, 9, 9), 8, np.int16)), "scans/a.mhd")
    assert [case.name for case in find_scans("scans").cases] == ["a"]


def test_a_series_folder_is_one_case_whatever_lies_beside_its_slices(make):
    make.write_series(Path("series"), make.disc(0, (8, 8, 6))[0])
    Image.new("L", (8, 8)).save("series/preview.jpg")
    found = find_scans("series")
    assert [case.images for case in found.cases] == [(Path("series"),)]
    assert "preview.jpg" in found.notes[0]


def test_damaged_weights_are_named(flat_run):
    shutil.copytree(flat_run.folder, "run")
    Path("run/fold-1.safetensors").write_bytes(b"broken")
    with pytest.raises(InputError, match=r"fold-1\.safetensors is missing or damaged"):
        moseg.Model("run")


def test_onnxruntime_gives_the_same_masks_from_the_description_alone(make, flat_run):
    image = make.disc(60, (43, 61))[0]
    Image.fromarray(image).save("scan.png")
    moseg.export(flat_run, "model.onnx")
    about = json.loads(Path("model.json").read_text())
    assert (about["axes"], about["windows"], about["spacing"]) == (["right", "down"], [None], [1, 1])

    x = ((image - image.mean()) / image.std()).T.astype(np.float32)
    extra = np.maximum(x.shape + -np.array(x.shape) % about["multiple_of"], about["least_size"]) - x.shape
    padded = np.pad(x, [(n // 2, n - n // 2) for n in extra])
    (shares,) = onnxruntime.InferenceSession("model.onnx").run(None, {"image": padded[None, None]})
    masks = shares[0, :, 0, extra[0] // 2 :, extra[1] // 2 :][:, : x.shape[0], : x.shape[1]] > 0.5
    model = moseg.Model(flat_run)
    assert np.array_equal(masks, np.stack(model(model.read("scan.png")).masks()).swapaxes(1, 2))


def test_the_pages_volume_is_that_of_the_mask_it_downloads(make, volume_run):
    nibabel.save(nibabel.Nifti1Image(make.disc(60, (24, 32, 24))[0], np.diag([-1, 1, 1, 1])), "scan.nii")
    model = moseg.Model(volume_run)
    prediction = model(model.read("scan.nii"))
    for position in (0, 0.37, 1):
        assert Viewer(prediction, {}).volumes(position) == pytest.approx(prediction.mask(position).sum() / 1000)
