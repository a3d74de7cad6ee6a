"""Reading DICOM series and enhanced files onto one grid."""

import shutil
from pathlib import Path

import nibabel
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from nibabel.affines import from_matvec
from pydicom import uid
from small_series import SERIES, SHAPE, UNEVEN, VOXELS, block, mask_of, scan_of
from synthetic_dicom import (
    AXIAL,
    OBLIQUE,
    TILTED,
    write_enhanced,
    write_rtstruct,
    write_series,
    write_x_ray,
)

from core.app.errors import InputError
from moseg.io.nifti import write_nifti
from moseg.portable.voxels import FLIP_XY


@pytest.mark.parametrize("affine", [OBLIQUE, TILTED], ids=["oblique", "tilted"])
@pytest.mark.parametrize(
    "options", [{}, {"bare": True}, {"SOPInstanceUID": "1.2.3"}], ids=["plain", "no preamble", "one UID for all"]
)
def test_slices_in_any_order_make_one_volume(affine, options):
    scan = scan_of(write_series(SERIES, VOXELS, affine, **options))
    assert np.array_equal(scan.data[0], VOXELS)
    np.testing.assert_allclose(scan.affine, affine, atol=1e-5)


def test_itk_places_the_series_alike():
    scan = scan_of(write_series(SERIES, VOXELS))
    theirs = sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames("series"))
    np.testing.assert_allclose(
        (scan.affine @ [3, 4, 5, 1])[:3], theirs.TransformIndexToPhysicalPoint((3, 4, 5)), atol=1e-4
    )


@pytest.mark.parametrize("places", [None, UNEVEN], ids=["even", "uneven"])
def test_a_mask_with_itks_untilted_geometry_belongs_to_its_tilted_series(places):
    scan, mask = scan_of(write_series(SERIES, VOXELS, TILTED, places)), block((3, 9), (4, 8), [1, 8])
    drawn = sitk.GetImageFromArray(mask.T)
    drawn.CopyInformation(sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames("series")))
    sitk.WriteImage(drawn, "mask.nrrd")
    assert np.array_equal(scan.to_slices(mask_of("mask.nrrd")), mask)

    write_nifti(Path("ours.nii"), mask_of("mask.nrrd"), scan)
    np.testing.assert_allclose(sitk.ReadImage("ours.nii").GetDirection(), drawn.GetDirection(), atol=1e-5)
    np.testing.assert_allclose(nibabel.load("ours.nii").affine, FLIP_XY @ TILTED, atol=1e-4)


def test_a_nested_export_with_a_localiser_a_copy_and_an_outline_is_its_series():
    inner = write_series(Path("export/study/3"), VOXELS)
    write_rtstruct(inner / "rs.dcm", inner, {})
    shutil.copy(scan_of(inner).series.slices[2].file, inner / "copy")
    write_series(inner, VOXELS[:, :, :1], TILTED, ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"])
    assert np.array_equal(scan_of("export").data[0], VOXELS)


def test_each_frame_of_an_enhanced_file_has_its_own_place_and_rescale():
    scan = scan_of(write_enhanced(Path("scan.dcm"), VOXELS, [9, 7, 5, 3, 1, 0, 2, 4, 6, 8]))
    assert np.array_equal(scan.data[0], VOXELS)
    np.testing.assert_allclose(scan.affine, OBLIQUE, atol=1e-5)
    with pytest.raises(InputError, match="echoes or time points"):
        scan_of(write_enhanced(Path("echoes.dcm"), VOXELS, [0, 1, 2, 0, 1, 2]))


@pytest.mark.parametrize("syntax", [uid.RLELossless, uid.JPEGLSLossless, uid.JPEGLosslessSV1, uid.JPEGExtended12Bit])
def test_compressed_slices_are_read(syntax):
    import imagecodecs

    for file in write_series(SERIES, VOXELS).iterdir():
        dataset = pydicom.dcmread(file)
        if syntax in (uid.RLELossless, uid.JPEGLSLossless):
            dataset.compress(syntax)
        else:
            how = {"lossless": True, "predictor": 1} if syntax == uid.JPEGLosslessSV1 else {"level": 100}
            frame = imagecodecs.jpeg8_encode(dataset.pixel_array, bitspersample=12, **how)
            dataset.update({"PixelData": pydicom.encaps.encapsulate([frame]), "BitsStored": 12, "HighBit": 11})
            dataset.file_meta.TransferSyntaxUID = syntax
        dataset.save_as(file)
    np.testing.assert_allclose(scan_of().data[0], VOXELS, atol=2 if syntax == uid.JPEGExtended12Bit else 0)


@pytest.mark.parametrize("bare", [False, True])
def test_an_x_ray_is_read_as_itk_reads_it(bare):
    tags = {"PhotometricInterpretation": "MONOCHROME1", "ImagerPixelSpacing": [0.2, 0.1]}
    theirs = sitk.ReadImage(write_x_ray(Path("plain.dcm"), VOXELS[..., 0], **tags))
    scan = scan_of(write_x_ray(Path("x-ray.dcm"), VOXELS[..., 0], bare, **tags))
    assert np.array_equal(scan.data[0], sitk.GetArrayFromImage(theirs).T)
    assert (scan.millilitres_per_voxel, scan.square_millimetres_per_pixel) == (None, pytest.approx(0.02))


def test_uneven_slices_lie_at_their_own_positions():
    heights = np.broadcast_to(10 * np.array(UNEVEN), SHAPE)
    scan = scan_of(write_series(SERIES, heights, TILTED, UNEVEN))
    np.testing.assert_allclose(scan.affine, TILTED, atol=1e-5)
    np.testing.assert_allclose(scan.data[0, 3, 4], 10 * np.arange(15), atol=1e-3)


@pytest.mark.parametrize("step", [1, 14 / 9, 2], ids=["finest", "mean", "first"])
def test_a_mask_that_stacks_uneven_slices_evenly_goes_on_them_one_by_one(step):
    scan, mask = scan_of(write_series(SERIES, VOXELS, places=UNEVEN)), block((3, 9), (4, 8), [1, 4, 8])
    flipped = from_matvec(np.diag([1, -1, step]), [0, SHAPE[1] - 1, 0])
    nibabel.save(nibabel.Nifti1Image(mask[:, ::-1], FLIP_XY @ OBLIQUE @ flipped), "mask.nii")
    assert np.array_equal(scan.to_slices(mask_of("mask.nii")), mask)
    assert np.flatnonzero(mask_of("mask.nii")[3, 4]).tolist() == [2, 3, 6, 12, 13]


@pytest.mark.parametrize(
    ("places", "numbers"),
    [
        ([0, 1, 2, 4, 5, 6], [1, 2, 3, 5, 6, 7]),
        ([0, 1, 2, 4, 5, 6], [1, 2, 3, 4, 5, 6]),
        ([0, 1, 3, 5, 7, 8], [1, 2, 4, 6, 8, 9]),
        ([0, 1, 2, 4, 6, 7], [1] * 6),
        ([0, 2, 3], [1, 2, 3]),
    ],
    ids=["numbered", "renumbered", "every other", "no numbers", "three slices"],
)
def test_a_missing_slice_is_not_taken_for_an_uneven_step(places, numbers):
    write_series(SERIES, VOXELS, places=places, each=lambda z: {"InstanceNumber": numbers[z]})
    with pytest.raises(InputError, match=r"a slice is missing between \d"):
        scan_of()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda: write_series(SERIES, VOXELS), "2 series"),
        (lambda: Path("series/last.dcm").touch(), "last.dcm is empty"),
        (lambda: (file := next(SERIES.iterdir())).write_bytes(file.read_bytes()[:-100]), "damaged pixels"),
    ],
)
def test_a_spoilt_series_is_refused(spoil, message):
    write_series(SERIES, VOXELS)
    spoil()
    with pytest.raises(InputError, match=message):
        scan_of()


def test_slices_that_are_shifted_sideways_are_refused():
    write_series(SERIES, VOXELS, AXIAL, each=lambda z: {"ImagePositionPatient": [5 * (z > 4), 0, 2 * z]})
    with pytest.raises(InputError, match="shifted sideways"):
        scan_of()
