"""Masks and channels come onto their scan's grid, or are refused."""

from pathlib import Path

import nrrd
import numpy as np
import pytest
import SimpleITK as sitk
from oblique_nifti import OBLIQUE, SHAPE, mask_of, moved, nifti

import moseg
from core.app.errors import InputError
from moseg.io.scans import read_scan
from moseg.portable.voxels import FLIP_XY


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


def test_channels_come_from_one_file_or_several(pair):
    both = nifti("both.nii.gz", np.stack([pair[0].data[0], pair[1]], -1))
    assert np.array_equal(
        read_scan([both]).data, read_scan([Path("scan.nii.gz"), nifti("second.nii.gz", pair[1])]).data
    )
    with pytest.raises(InputError, match="does not lie on the first channel"):
        read_scan([both, nifti("away.nii.gz", pair[1], moved(20, 0, 0))])


def test_nifti_and_itk_agree_on_the_world(pair):
    origin = sitk.ReadImage("scan.nii.gz").GetOrigin()
    np.testing.assert_allclose([pair[0].affine[:3, 3], (FLIP_XY @ OBLIQUE)[:3, 3]], [origin] * 2, atol=1e-4)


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
