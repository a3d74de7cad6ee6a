"""Written masks keep their voxels and overlay their scan in other readers."""

import shutil
from pathlib import Path

import nibabel
import nrrd
import numpy as np
import pytest
import SimpleITK as sitk
import slicerio
from oblique_nifti import OBLIQUE, SHAPE, mask_of, moved, nifti

from core.app.errors import InputError
from moseg.io.scans import read_scan
from moseg.io.writers import WRITERS, Masks


def test_a_sheared_scan_keeps_its_affine(pair):
    sheared = OBLIQUE @ [[1, 0.02, 0, 0], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]]
    scan = read_scan([nifti("sheared.nii.gz", pair[0].data[0], sheared)])
    WRITERS["nifti"](
        Path(), Masks(scan, (1,), ("label 1",), {"1": mask_of(nifti("mask.nii.gz", pair[1], sheared), scan)}, ["one"])
    )
    np.testing.assert_allclose(nibabel.load("1.nii.gz").affine, sheared, atol=1e-5)


@pytest.fixture
def results(make):
    """Two overlapping masks on an oblique series; the second has a hole."""
    image, tight, wide = make.disc(0, SHAPE)
    wide[13:16, 11:14] = 0
    scan = read_scan([make.write_series(Path("series"), image)])
    return Masks(scan, (1,), ("label 1",), {"1": tight, "2": wide}, ["Zoë", "Li"])


@pytest.mark.parametrize(("form", "name"), [("nifti", "2.nii.gz"), ("nrrd", "2.nrrd")])
def test_itk_reads_our_volumes_on_the_scans_grid(results, form, name):
    WRITERS[form](Path(), results)
    image = sitk.ReadImage(name)
    assert np.array_equal(sitk.GetArrayFromImage(image).T, results.classes["2"])
    np.testing.assert_allclose(
        image.TransformIndexToPhysicalPoint((3, 4, 5)), (results.scan.affine @ [3, 4, 5, 1])[:3], atol=1e-4
    )


def test_slicerio_and_itk_read_our_segmentation_and_it_may_be_renamed(results):
    WRITERS["slicer"](Path(), results)
    read = slicerio.read_segmentation("masks.seg.nrrd")
    assert [(one["name"], one["layer"]) for one in read["segments"]] == [("mask 1 (Zoe)", 0), ("mask 2 (Li)", 1)]
    assert read["segments"][0]["color"] != read["segments"][1]["color"]
    np.testing.assert_allclose(read["ijkToLPS"], results.scan.affine)
    shutil.move("masks.seg.nrrd", "plain.nrrd")
    assert np.array_equal(mask_of("plain.nrrd", results.scan, "MASK 2 (LI)"), results.classes["2"])
    for wanted, message in [((), "Choose with --structures"), (("liver",), "no structures called 'liver'")]:
        with pytest.raises(InputError, match=message):
            mask_of("plain.nrrd", results.scan, *wanted)


@pytest.mark.parametrize(
    ("form", "name"), [("dicom-seg", "seg.dcm"), ("rtstruct", "rtstruct.dcm"), ("slicer", "masks.seg.nrrd")]
)
@pytest.mark.parametrize("others", [0, 1])
def test_empty_masks_survive_every_format(results, form, name, others):
    classes = {"1": 0 * results.classes["1"], "2": others * results.classes["2"]}
    WRITERS[form](Path(), Masks(results.scan, (1,), ("label 1",), classes, ["empty", "other"]))
    assert not mask_of(name, results.scan, "mask 1 (empty)").any()


@pytest.mark.parametrize("qform_code", [0, 1, 2])
@pytest.mark.parametrize("sform_code", [0, 1, 2, 4])
@pytest.mark.parametrize("unit", ["mm", "micron"])
def test_whichever_form_itk_believes_our_masks_overlay_the_scan_there(pair, qform_code, sform_code, unit):
    image = nibabel.Nifti1Image(pair[0].data[0], None)
    image.header.set_qform(OBLIQUE, qform_code)
    image.header.set_sform(moved(7, -3, 2, scale=1.1), sform_code)
    image.header.set_xyzt_units(unit)
    image.header["descrip"] = "Testperson"
    nibabel.save(image, "scan.nii")
    scan = read_scan([Path("scan.nii")])
    for form in ("nifti", "nrrd"):
        WRITERS[form](Path(), Masks(scan, (1,), ("label 1",), {"1": pair[1]}, ["one"]))
    theirs, *ours = (
        sitk.ReadImage(name).TransformIndexToPhysicalPoint((9, 8, 7)) for name in ("scan.nii", "1.nii.gz", "1.nrrd")
    )
    np.testing.assert_allclose(ours, [theirs] * 2, rtol=1e-4)
    np.testing.assert_allclose(nibabel.load("1.nii.gz").affine, nibabel.load("scan.nii").affine)
    assert not nibabel.load("1.nii.gz").header["descrip"]

    # A script's mask has nibabel's affine, and one drawn in 3D Slicer has ITK's.
    scripted = nibabel.Nifti1Image(pair[1], nibabel.load("scan.nii").affine)
    scripted.header.set_xyzt_units(unit)
    nibabel.save(scripted, "scripted.nii")
    assert np.array_equal(mask_of("scripted.nii", scan), pair[1])
    assert np.array_equal(mask_of("1.nrrd", scan), pair[1])


@pytest.mark.parametrize(("unit", "scale"), [("um", 1000), ("µm", 1000), ("microns", 1000), ("cm", 0.1), ("m", 0.001)])
def test_a_nrrds_unit_counts_and_its_masks_overlay_it(pair, unit, scale):
    grid = {"space": "LPS", "space directions": np.diag([1, 2, 3]) * scale, "space origin": np.ones(3) * scale}
    nrrd.write("scan.nrrd", pair[0].data[0], grid | {"space units": ["?"] * 3})
    Path("scan.nrrd").write_bytes(Path("scan.nrrd").read_bytes().replace(b'"?"', f'"{unit}"'.encode(), 3))
    scan = read_scan([Path("scan.nrrd")])
    assert scan.millilitres_per_voxel == pytest.approx(0.006)
    for form, name in [("nrrd", "1.nrrd"), ("nifti", "1.nii.gz")]:
        WRITERS[form](Path(), Masks(scan, (1,), ("label 1",), {"1": pair[1]}, ["one"]))
        assert np.array_equal(mask_of(name, scan), pair[1])
    assert sitk.ReadImage("1.nrrd").GetSpacing() == pytest.approx(sitk.ReadImage("scan.nrrd").GetSpacing())
