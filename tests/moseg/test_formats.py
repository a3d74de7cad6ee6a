import shutil
from pathlib import Path

import nibabel
import nrrd
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
import slicerio
from matplotlib.path import Path as Polygon
from PIL import Image

from core.app.errors import InputError
from moseg.io.masks import read_mask
from moseg.io.scans import read_scan
from moseg.io.volume import FLIP_XY
from moseg.io.writers import WRITERS, Masks
from moseg.reporting.observers import dice

SHAPE = (32, 26, 22)
OBLIQUE = nibabel.affines.from_matvec(nibabel.eulerangles.euler2mat(0.3, 0.1, -0.2) * [0.8, 0.9, 2], [5, -7, 30])


def nifti(name, data, affine=OBLIQUE):
    nibabel.save(nibabel.Nifti1Image(data, affine), name)
    return Path(name)


def mask_of(path, scan, *structures):
    return read_mask(Path(path), scan, structures).voxels


@pytest.fixture
def pair(make):
    image, mask, _ = make.disc(0, SHAPE)
    return read_scan([nifti("scan.nii.gz", image)]), mask


def moved(*offset, scale=1):
    return OBLIQUE @ nibabel.affines.from_matvec(np.eye(3) * scale, offset)


@pytest.mark.parametrize(
    "stored",
    [
        lambda mask: (mask, OBLIQUE + np.pad(np.full((3, 4), 1e-6), ((0, 1), (0, 0)))),
        lambda mask: (mask.astype(np.float32) * 0.99999, OBLIQUE),
        lambda mask: (
            mask[::-1].transpose(2, 0, 1),
            OBLIQUE @ [[0, -1, 0, 31], [0, 0, 1, 0], [1, 0, 0, 0], [0, 0, 0, 1]],
        ),
        lambda mask: (mask[4:-2, 2:], moved(4, 2, 0)),
        lambda mask: (np.kron(mask, np.ones((2, 2, 2), np.uint8)), moved(-0.25, -0.25, -0.25, scale=0.5)),
    ],
    ids=["off by 1e-6", "floats", "other axes", "cropped", "finer"],
)
def test_masks_are_aligned_in_physical_space(pair, stored):
    scan, mask = pair
    assert np.array_equal(mask_of(nifti("mask.nii.gz", *stored(mask)), scan), mask)


@pytest.mark.parametrize("voxels", [125, 6])
def test_a_displaced_mask_is_refused_with_both_origins(pair, voxels):
    scan, mask = pair
    with pytest.raises(InputError, match=r"its origin is \(.*\) mm and the scan's is \(-5.0, 7.0, 30.0\) mm"):
        mask_of(nifti("mask.nii.gz", mask, moved(voxels, 0, 0)), scan)


@pytest.mark.parametrize("suffix", [".nrrd", ".mha"])
def test_an_oblique_scan_in_another_format_takes_a_nifti_mask(pair, suffix):
    sitk.WriteImage(sitk.ReadImage("scan.nii.gz"), "scan" + suffix)
    scan = read_scan([Path("scan" + suffix)])
    assert np.array_equal(scan.data, pair[0].data)
    assert np.array_equal(mask_of(nifti("mask.nii.gz", pair[1]), scan), pair[1])


def test_a_sheared_scan_keeps_its_affine(pair):
    sheared = OBLIQUE @ [[1, 0.02, 0, 0], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]]
    scan = read_scan([nifti("sheared.nii.gz", pair[0].data[0], sheared)])
    WRITERS["nifti"](Path(), Masks(scan, (1,), {"1": mask_of(nifti("mask.nii.gz", pair[1], sheared), scan)}, ["one"]))
    np.testing.assert_allclose(nibabel.load("1.nii.gz").affine, sheared, atol=1e-5)


def test_channels_come_from_one_file_or_several(pair):
    both = nifti("both.nii.gz", np.stack([pair[0].data[0], pair[1]], -1))
    assert np.array_equal(
        read_scan([both]).data, read_scan([Path("scan.nii.gz"), nifti("second.nii.gz", pair[1])]).data
    )
    with pytest.raises(InputError, match="not on the grid"):
        read_scan([both, nifti("away.nii.gz", pair[1], moved(9, 0, 0))])


def test_sixteen_bit_pictures_keep_their_values_and_rotated_ones_are_refused():
    values = np.arange(60, dtype=np.uint16).reshape(4, 5, 3) * 70
    sitk.WriteImage(sitk.GetImageFromArray(values, isVector=True), "colour.png")
    Image.fromarray(values[..., 0]).save("grey.tif")
    assert np.array_equal(read_scan([Path("colour.png")]).data[..., 0], values.T)
    assert np.array_equal(read_scan([Path("grey.tif")]).data[..., 0], values.T[:1])
    exif = Image.Exif()
    exif[0x0112] = 3
    Image.new("L", (8, 8)).save("turned.jpg", exif=exif)
    with pytest.raises(InputError, match="EXIF rotation"):
        read_scan([Path("turned.jpg")])


def test_dicom_slices_in_any_order_make_itks_volume(make):
    image = make.disc(0, SHAPE)[0]
    scan = read_scan([make.write_series(Path("series"), image)])
    theirs = sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames("series"))
    assert np.array_equal(scan.data[0], image)
    np.testing.assert_allclose(
        (scan.affine @ [3, 4, 5, 1])[:3], theirs.TransformIndexToPhysicalPoint((3, 4, 5)), atol=1e-4
    )

    scan.series[7].unlink()
    with pytest.raises(InputError, match=r"missing between 12\.2 and 14\.6 mm"):
        read_scan([Path("series")])
    with pytest.raises(InputError, match="2 series"):
        read_scan([make.write_series(Path("series"), image)])


@pytest.fixture
def results(make):
    """Two overlapping masks on an oblique series; the second has a hole."""
    image, tight, wide = make.disc(0, SHAPE)
    wide[13:16, 11:14] = 0
    scan = read_scan([make.write_series(Path("series"), image)])
    return Masks(scan, (1,), {"1": tight, "2": wide}, ["mask 1 (Zoë)", "mask 2"])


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
    assert [(one["name"], one["layer"]) for one in read["segments"]] == [("mask 1 (Zoe)", 0), ("mask 2", 1)]
    assert read["segments"][0]["color"] != read["segments"][1]["color"]
    np.testing.assert_allclose(read["ijkToLPS"], results.scan.affine)
    shutil.move("masks.seg.nrrd", "plain.nrrd")
    assert np.array_equal(mask_of("plain.nrrd", results.scan, "MASK 2"), results.classes["2"])
    for wanted, message in [((), "Choose with --structures"), (("liver",), "no structures called 'liver'")]:
        with pytest.raises(InputError, match=message):
            mask_of("plain.nrrd", results.scan, *wanted)


def test_gdcm_reads_our_dicom_seg_and_each_frame_names_its_slice(results):
    WRITERS["dicom-seg"](Path(), results)
    slices = [pydicom.dcmread(file).SOPInstanceUID for file in results.scan.series]
    found = np.zeros((2, *SHAPE), bool)
    for frame, about in zip(
        sitk.GetArrayFromImage(sitk.ReadImage("seg.dcm")),
        pydicom.dcmread("seg.dcm").PerFrameFunctionalGroupsSequence,
        strict=True,
    ):
        z = slices.index(about.DerivationImageSequence[0].SourceImageSequence[0].ReferencedSOPInstanceUID)
        found[about.SegmentIdentificationSequence[0].ReferencedSegmentNumber - 1, :, :, z] = frame.T
    assert np.array_equal(found, list(results.classes.values()))
    assert np.array_equal(mask_of("seg.dcm", results.scan, "mask 2"), results.classes["2"])


def test_our_rtstruct_encloses_exactly_the_masks_voxels(results):
    WRITERS["rtstruct"](Path(), results)
    series = sitk.ReadImage([str(file) for file in results.scan.series])
    found, centres = np.zeros(SHAPE, bool), np.indices(SHAPE[:2]).reshape(2, -1).T
    for contour in pydicom.dcmread("rtstruct.dcm").ROIContourSequence[1].ContourSequence:
        points = np.array(
            [
                series.TransformPhysicalPointToContinuousIndex(one)
                for one in np.reshape(contour.ContourData, (-1, 3)).tolist()
            ]
        )
        z = round(points[0, 2])
        assert (
            contour.ContourImageSequence[0].ReferencedSOPInstanceUID
            == pydicom.dcmread(results.scan.series[z]).SOPInstanceUID
        )
        found[:, :, z] ^= Polygon(points[:, :2]).contains_points(centres).reshape(SHAPE[:2])
    assert np.array_equal(found, results.classes["2"])
    assert np.array_equal(mask_of("rtstruct.dcm", results.scan, "mask 2"), results.classes["2"])


@pytest.mark.parametrize(
    ("form", "name"), [("dicom-seg", "seg.dcm"), ("rtstruct", "rtstruct.dcm"), ("slicer", "masks.seg.nrrd")]
)
@pytest.mark.parametrize("others", [0, 1])
def test_empty_masks_survive_every_format(results, form, name, others):
    classes = {"1": 0 * results.classes["1"], "2": others * results.classes["2"]}
    WRITERS[form](Path(), Masks(results.scan, (1,), classes, ["empty", "other"]))
    assert not mask_of(name, results.scan, "empty").any()


def test_a_real_rtstruct_matches_its_publishers_mask(shared):
    folder = shared / "scan_files/dicom_rtstruct"
    scan = read_scan([folder / "image"])
    assert dice(mask_of(folder / "mask", scan) > 0, mask_of(folder / "mask.nii.gz", scan) > 0) >= 0.98


def test_a_real_dicom_seg_matches_its_label_map(shared):
    folder = shared / "scan_files/dicom_seg"
    scan = read_scan([folder / "image"])
    assert np.array_equal(mask_of(folder / "liver.dcm", scan), mask_of(folder / "liver_seg.nrrd", scan))
    name = pydicom.dcmread(folder / "partial_overlaps.dcm").SegmentSequence[1].SegmentLabel
    assert mask_of(folder / "partial_overlaps.dcm", scan, name).any()


def test_real_slicer_segments_are_chosen_by_name(shared):
    folder = shared / "scan_files/slicer_seg_nrrd"
    scan, path = read_scan([folder / "CTChest4.nrrd"]), folder / "SegmentationOverlapping.seg.nrrd"
    for segment in slicerio.read_segmentation(path)["segments"]:
        expected = nrrd.read(str(path))[0][segment["layer"]] == segment["labelValue"]
        assert mask_of(path, scan, segment["name"]).sum() == expected.sum()


@pytest.mark.parametrize(
    ("scan", "mask"),
    [
        ("nifti/ProstateX-0000_t2.nii.gz", "nifti/ProstateX-0000_gland_ai.nii.gz"),
        ("nrrd/breast1_image.nrrd", "nrrd/breast1_label.nrrd"),
        ("nrrd/prostate_phantom_subvolume.nrrd", "nrrd/prostate_phantom_subvolume-label.nrrd"),
        ("mha/BRATS_HG0015_T1.mha", "mha/BRATS_HG0015_truth.mha"),
    ],
)
def test_real_masks_land_where_itk_puts_them(shared, scan, mask):
    scan, mask = shared / "scan_files" / scan, shared / "scan_files" / mask
    expected = sitk.Resample(sitk.ReadImage(mask), sitk.ReadImage(scan), interpolator=sitk.sitkNearestNeighbor)
    assert np.array_equal(mask_of(mask, read_scan([scan])), sitk.GetArrayFromImage(expected).T)
    with pytest.raises(InputError, match="looks like a scan"):
        mask_of(scan, read_scan([scan]))


def test_nifti_and_itk_agree_on_the_world(pair):
    origin = sitk.ReadImage("scan.nii.gz").GetOrigin()
    np.testing.assert_allclose([pair[0].affine[:3, 3], (FLIP_XY @ OBLIQUE)[:3, 3]], [origin] * 2, atol=1e-4)
