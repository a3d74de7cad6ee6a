"""Reading DICOM scans and outlines, as the standard has them and as other tools write them."""

import shutil
from pathlib import Path

import nibabel
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from matplotlib.path import Path as Polygon
from nibabel.affines import from_matvec
from pydicom import uid
from synthetic_dicom import (
    AXIAL,
    OBLIQUE,
    TILTED,
    header_of,
    write_enhanced,
    write_rtstruct,
    write_seg,
    write_series,
    write_x_ray,
)

import moseg
from core.app.errors import InputError
from moseg.io.dicom.polygons import filled, traced
from moseg.io.masks import read_mask
from moseg.io.nifti import write_nifti
from moseg.io.scans import read_scan
from moseg.io.volume import FLIP_XY

SHAPE = (24, 20, 10)
VOXELS = np.random.default_rng(0).integers(1000, size=SHAPE)
UNEVEN = [0, 2, 4, 5, 6, 7, 8, 10, 12, 14]
SERIES = Path("series")


def scan_of(path=SERIES):
    return read_scan([Path(path)])


def mask_of(path, *names):
    return read_mask(Path(path), scan_of(), names).values


def block(x, y, z=slice(None)):
    mask = np.zeros(SHAPE, np.uint8)
    mask[x[0] : x[1], y[0] : y[1], z] = 1
    return mask


def square(low, high):
    return [(low, low), (high, low), (high, high), (low, high)]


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


RING = block((2, 16), (2, 16), 3) - block((5, 13), (5, 13), 3)
CONTOURS = {
    "along edges": ([square(1.5, 15.5)], block((2, 16), (2, 16), 3)),
    "through centres": ([square(2, 15)], block((2, 16), (2, 16), 3)),
    "hole": ([square(4.5, 12.5), square(1.5, 15.5)], RING),
    "hole through centres": ([square(2, 15), square(4, 13)], RING),
    "hole stored twice": ([square(1.5, 15.5), square(4.5, 12.5), square(4.5, 12.5)[::-1]], RING),
    "keyhole": ([[*square(1.5, 15.5), (1.5, 1.5), (4.5, 4.5), *square(4.5, 12.5)[::-1]]], RING),
    "island": ([square(1.5, 15.5), square(4.5, 12.5), square(6.5, 9.5)], RING + block((7, 10), (7, 10), 3)),
    "overlap": ([square(1.5, 9.5), square(5.5, 15.5)], block((2, 10), (2, 10), 3) | block((6, 16), (6, 16), 3)),
    "across a hole": ([square(1.5, 15.5), square(4.5, 12.5), square(9.5, 17.5)], RING | block((10, 18), (10, 18), 3)),
    "one pixel wide": ([[(3, 3), (6, 3)], [(9, 9)]], block((3, 7), (3, 4), 3) + block((9, 10), (9, 10), 3)),
    "slip of the mouse": ([square(1.5, 15.5), [(20, 18)]], block((2, 16), (2, 16), 3)),
    "past the edge": ([square(-4.5, 15.5)], block((0, 16), (0, 16), 3)),
}


@pytest.mark.parametrize("name", CONTOURS)
@pytest.mark.parametrize("affine", [OBLIQUE, TILTED], ids=["oblique", "tilted"])
def test_contours_are_filled_as_they_were_meant(name, affine):
    contours, expected = CONTOURS[name]
    write_series(SERIES, VOXELS, affine)
    write_rtstruct("rs", SERIES, {"GTV": [(3, points) for points in contours]}, affine, bare=True)
    assert np.array_equal(mask_of("rs"), expected)


def test_xor_contours_cancel_where_they_overlap():
    write_series(SERIES, VOXELS)
    write_rtstruct("rs", SERIES, {"GTV": [(3, one) for one in CONTOURS["overlap"][0]]}, kind="CLOSEDPLANAR_XOR")
    assert np.array_equal(mask_of("rs"), block((2, 10), (2, 10), 3) ^ block((6, 16), (6, 16), 3))


@pytest.mark.parametrize("seed", range(5))
def test_any_polygon_is_filled_as_matplotlib_fills_it(seed):
    points = np.random.default_rng(seed).uniform(-5, 45, (12, 2))
    centres = np.indices((40, 30)).reshape(2, -1).T
    plain, *nudged = (
        Polygon(points).contains_points(centres + shift).reshape(40, 30)
        for shift in [(0, 0), (0.03, 0), (-0.03, 0), (0, 0.03), (0, -0.03)]
    )
    off_the_line = (np.array(nudged) == plain).all(0)
    assert np.array_equal(filled([points], (40, 30))[off_the_line], plain[off_the_line])


@pytest.mark.parametrize("density", [0.3, 0.6, 0.9])
def test_traced_contours_need_no_nesting_to_give_back_any_mask(density):
    mask = np.random.default_rng(0).random((30, 26)) < density
    contours = traced(mask)
    assert np.array_equal(np.sum([filled([contour], mask.shape) for contour in contours], 0), mask)
    assert np.array_equal(filled(contours, mask.shape), mask)


@pytest.mark.parametrize(
    ("contours", "kind", "message"),
    [
        ([(3.5, square(2, 9))], "CLOSED_PLANAR", "off its scan's slices"),
        ([(14, square(2, 9))], "CLOSED_PLANAR", "off its scan's slices"),
        ([(3, square(40, 50))], "CLOSED_PLANAR", "beside its scan"),
        ([(3, [(4, 4)])], "POINT", "no inside"),
    ],
)
def test_contours_that_give_no_mask_are_refused(contours, kind, message):
    write_rtstruct("rs", write_series(SERIES, VOXELS), {"GTV": contours}, kind=kind)
    with pytest.raises(InputError, match=message):
        mask_of("rs")


@pytest.mark.parametrize("kind", ["FRACTIONAL", "LABELMAP"])
@pytest.mark.parametrize(("affine", "places"), [(OBLIQUE, None), (TILTED, UNEVEN)], ids=["oblique", "tilted, uneven"])
def test_each_frame_of_a_seg_lands_on_its_slice(kind, affine, places):
    mask = block((3, 9), (4, 8), [1, 4, 9])
    write_seg("seg", write_series(SERIES, VOXELS, affine, places), mask, affine, places, kind)
    assert np.array_equal(scan_of().to_slices(mask_of("seg")), mask)


@pytest.mark.parametrize(
    "stored",
    [
        lambda mask: (mask[2:12, ::-1], from_matvec(np.diag([1, -1, 1]), [2, 19, 0])),
        lambda mask: (np.kron(mask, np.ones((2, 2, 2), int)), from_matvec(np.eye(3) / 2, [-0.25] * 3)),
        lambda mask: (mask[:, :, ::2], from_matvec(np.diag([1, 1, 2.0]), [0, 0, 0.5])),
        lambda mask: (mask.transpose(1, 2, 0), from_matvec(np.eye(3)[:, [1, 2, 0]])),
    ],
    ids=["cropped and flipped", "finer", "coarser", "sagittal"],
)
def test_a_seg_on_a_grid_of_its_own_is_resampled(stored):
    mask = block((3, 9), (4, 8), [2, 3, 8, 9])
    voxels, to_scan = stored(mask)
    write_seg("seg", write_series(SERIES, VOXELS), voxels, OBLIQUE @ to_scan)
    assert np.array_equal(mask_of("seg"), mask)


OTHER_FRAME = {"FrameOfReferenceUID": "1.2.3", "SeriesInstanceUID": "1.2.4"}


@pytest.mark.parametrize(
    ("tags", "message"),
    [
        (OTHER_FRAME | {"PatientID": "QL84"}, "another patient"),
        ({"PatientID": "QL84", "SeriesInstanceUID": "1.2.4"}, "another patient"),
        (OTHER_FRAME, "another examination"),
        (OTHER_FRAME | {"PatientID": ""}, "another examination"),
        ({"SeriesInstanceUID": "1.2.4", "PatientID": "zx0081"}, None),
    ],
    ids=["other patient", "anonymiser's one frame", "other study", "no ID", "other series in one frame"],
)
def test_an_outline_must_belong_to_its_scan(tags, message):
    write_series(SERIES, VOXELS)
    write_rtstruct("rs", SERIES, {"GTV": [(3, square(2, 9))]}, **tags)
    write_seg("seg", SERIES, block((2, 10), (2, 10), 3), **tags)
    for name in ("rs", "seg"):
        if message:
            with pytest.raises(InputError, match=f"{name} is of {message}"):
                mask_of(name)
        else:
            assert mask_of(name).sum() == 64


def test_beside_a_nifti_scan_two_patients_outlines_show_each_other_up():
    nibabel.save(nibabel.Nifti1Image(VOXELS.astype(np.int16), FLIP_XY @ OBLIQUE), "scan.nii")
    for name, tags in [("a.dcm", {}), ("b.dcm", OTHER_FRAME | {"PatientID": "QL84"})]:
        write_rtstruct(name, write_series(Path(name[0]), VOXELS), {"GTV": [(3, square(2, 9))]}, **tags)
    Path("cases.csv").write_text("case,image,a,b\nc,scan.nii,a.dcm,b.dcm")
    assert "b.dcm is of another patient than a.dcm" in moseg.check("cases.csv").problems[0]


def test_channels_must_be_of_one_examination():
    first = header_of(write_series(SERIES, VOXELS))
    write_series(Path("adc"), VOXELS, FrameOfReferenceUID=first.FrameOfReferenceUID)
    assert len(read_scan([SERIES, Path("adc")]).data) == 2
    with pytest.raises(InputError, match="other is of another patient"):
        read_scan([SERIES, write_series(Path("other"), VOXELS, PatientID="QL84")])


@pytest.mark.parametrize("name", ["PTV 60/30", "GTV #1", "Läsion"])
def test_a_table_can_name_any_structure(name):
    write_series(SERIES, VOXELS)
    write_rtstruct("rs", SERIES, {name: [(3, square(2, 9))], "GTV": [(3, square(2, 5))]})
    Path("cases.csv").write_text(f"case,image,a,b\nc,series,rs#{name},rs#gtv", encoding="utf-8")
    assert "agree at Dice 0.40" in moseg.check("cases.csv").findings[0]
