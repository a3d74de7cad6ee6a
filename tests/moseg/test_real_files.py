"""Real scans and outlines, against their publishers' masks and other readers."""

import nrrd
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
import slicerio
from oblique_nifti import mask_of

from core.app.errors import InputError
from moseg.cases.tones import find_tones
from moseg.io.masks import read_mask
from moseg.io.scans import read_scan
from moseg.reporting.overlap import dice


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
