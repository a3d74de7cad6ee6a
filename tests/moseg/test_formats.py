import shutil
from pathlib import Path

import nibabel
import nrrd
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
import slicerio
import tifffile
from PIL import Image

import moseg
from core.app.errors import InputError
from moseg.cases.tones import codes, find_tones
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
    return codes(read_mask(Path(path), scan, structures))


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
    with pytest.raises(InputError, match="does not lie on the first channel"):
        read_scan([both, nifti("away.nii.gz", pair[1], moved(20, 0, 0))])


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
        find_tones(read_mask(scan, read_scan([scan])), scan)


def test_nifti_and_itk_agree_on_the_world(pair):
    origin = sitk.ReadImage("scan.nii.gz").GetOrigin()
    np.testing.assert_allclose([pair[0].affine[:3, 3], (FLIP_XY @ OBLIQUE)[:3, 3]], [origin] * 2, atol=1e-4)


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
        WRITERS[form](Path(), Masks(scan, (1,), {"1": pair[1]}, ["one"]))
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
        WRITERS[form](Path(), Masks(scan, (1,), {"1": pair[1]}, ["one"]))
        assert np.array_equal(mask_of(name, scan), pair[1])
    assert sitk.ReadImage("1.nrrd").GetSpacing() == pytest.approx(sitk.ReadImage("scan.nrrd").GetSpacing())


@pytest.mark.parametrize(
    "save",
    [
        lambda mask: nifti("mask.nii", mask, np.eye(4)),
        lambda mask: nifti("mask.nii", mask, None),
        lambda mask: nrrd.write("mask.nrrd", mask),
        lambda mask: sitk.WriteImage(sitk.GetImageFromArray(mask.T), "mask.mha"),
    ],
    ids=["np.eye(4)", "no affine", "bare NRRD", "GetImageFromArray"],
)
def test_a_mask_without_geometry_is_read_voxel_for_voxel_if_it_has_the_scans_shape(pair, save):
    scan, mask = pair
    save(mask)
    assert np.array_equal(mask_of(next(Path().glob("mask.*")), scan), mask)
    for other in (mask.T, mask[2:]):
        save(np.ascontiguousarray(other))
        with pytest.raises(InputError, match="does not lie on its scan"):
            mask_of(next(Path().glob("mask.*")), scan)


def test_a_mask_without_geometry_that_is_mirrored_is_found_out(pair):
    mask = np.roll(pair[1], 8, 0)
    Path("cases.csv").write_text(
        f"case,image,a,b\nc,scan.nii.gz,{nifti('a.nii', mask)},{nifti('b.nii', mask[::-1], None)}"
    )
    assert (
        "b.nii has no geometry, and fits the other outlines far better mirrored" in moseg.check("cases.csv").problems[0]
    )


@pytest.mark.parametrize(
    "stored",
    [
        lambda mask: (mask, moved(0, 0, 0, scale=0.7)),
        lambda mask: (mask, moved(1, 0, 0)),
        lambda mask: (np.pad(mask[:-2], [(0, 0), (0, 3), (0, 0)]), OBLIQUE),
    ],
    ids=["other spacing", "one voxel off", "another scan's shape"],
)
def test_a_mask_on_another_scans_grid_is_refused_although_it_overlaps(pair, stored):
    with pytest.raises(InputError, match="does not lie on its scan"):
        mask_of(nifti("mask.nii", *stored(pair[1])), pair[0])


def test_a_coarser_channel_is_resampled_onto_the_first():
    ramp = np.indices(SHAPE).sum(0).astype(np.float32)
    scan = read_scan([nifti("t2.nii", ramp), nifti("adc.nii", ramp[1::2, 1::2, 1::2], moved(1, 1, 1, scale=2))])
    np.testing.assert_allclose(scan.data[1, 1:, 1:, 1:], ramp[1:, 1:, 1:], atol=1e-3)


STACK = np.random.default_rng(0).integers(4000, size=(6, 2, 9, 8), dtype=np.uint16)  # slices, channels, rows, columns


def page_by_page(thumbnail=False):
    with tifffile.TiffWriter("scan.tif") as file:
        for plane in STACK[:, 0]:
            file.write(plane, compression="lzw")
        if thumbnail:
            file.write(STACK[0, 0, ::2, ::2], subfiletype=1)


@pytest.mark.parametrize(
    ("save", "expected"),
    [
        (lambda: tifffile.imwrite("scan.tif", STACK, imagej=True, metadata={"axes": "ZCYX"}), STACK),
        (lambda: tifffile.imwrite("scan.tif", STACK.swapaxes(0, 1), ome=True, metadata={"axes": "CZYX"}), STACK),
        (lambda: tifffile.imwrite("scan.tif", STACK[0], imagej=True, metadata={"axes": "CYX"}), STACK[:1]),
        (lambda: tifffile.imwrite("scan.tif", STACK[:, 0], imagej=True), STACK[:, :1]),
        (page_by_page, STACK[:, :1]),
        (lambda: page_by_page(thumbnail=True), STACK[:, :1]),
    ],
    ids=["ImageJ", "OME", "channels only", "axis left as C", "page by page", "thumbnail"],
)
def test_a_tiffs_pages_are_slices_or_channels_as_it_says(save, expected):
    save()
    assert np.array_equal(read_scan([Path("scan.tif")]).data, expected.transpose(1, 3, 2, 0))


def test_a_tiff_with_slices_and_time_points_is_refused():
    tifffile.imwrite("scan.tif", STACK, imagej=True, metadata={"axes": "TZYX"})
    with pytest.raises(InputError, match="several stacks"):
        read_scan([Path("scan.tif")])
