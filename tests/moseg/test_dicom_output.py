"""Written SEG and RTSTRUCT files, checked by tools that did not write them."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from synthetic_dicom import AXIAL, TILTED, write_enhanced, write_series, write_x_ray

import moseg
from core.app.errors import InputError
from moseg.io.masks import read_mask
from moseg.io.scans import read_scan
from moseg.io.writers import WRITERS, Masks, require_writable

FILES = {"dicom-seg": "seg.dcm", "rtstruct": "rtstruct.dcm"}
VOXELS = np.random.default_rng(0).integers(1000, size=(26, 22, 6))
SERIES = Path("series")
UNTIDY = {"SpecificCharacterSet": "", "PatientSex": "U", "SliceThickness": None, "PatientBirthDate": "00000000"}
SOURCES = {
    "axial": lambda: write_series(SERIES, VOXELS, AXIAL),
    "oblique": lambda: write_series(SERIES, VOXELS),
    "tilted": lambda: write_series(SERIES, VOXELS, TILTED),
    "uneven": lambda: write_series(SERIES, VOXELS, places=[0, 1, 2, 3, 5, 7]),
    "untidy": lambda: write_series(SERIES, VOXELS, **UNTIDY),
    "Latin-1": lambda: write_series(SERIES, VOXELS, SpecificCharacterSet="ISO_IR 100", PatientName="Müller^Zoë"),
    "no preamble": lambda: write_series(SERIES, VOXELS, bare=True),
    "lone slice": lambda: write_series(SERIES, VOXELS[:, :, :1]),
    "enhanced": lambda: write_enhanced(Path("scan.dcm"), VOXELS, [4, 2, 0, 1, 3, 5]),
    "X-ray": lambda: write_x_ray(Path("scan.dcm"), VOXELS[..., 0], ImagerPixelSpacing=[0.2, 0.2]),
}
EVERY_OUTPUT = [(source, form) for source in SOURCES for form in FILES if (source, form) != ("X-ray", "rtstruct")]


def tool(name, *words):
    if not shutil.which(name):
        pytest.skip(f"needs {name} on the PATH")
    done = subprocess.run([name, *map(str, words)], capture_output=True, text=True, errors="replace", check=False)
    return done.stdout + done.stderr


def written(path, form):
    """An empty mask, and one with two holes, an island and a part on the image's edge."""
    scan = read_scan([path])
    planes = np.zeros((*scan.shape[:2], len(scan.slice_positions)), np.uint8)
    planes[0:19, 3:18, :3] = 1
    planes[3:10, 6:14, :2] = 0
    planes[13:15, 6:9, :2] = 0
    planes[5:8, 9:11, 0] = 1
    mask = scan.from_slices(planes)
    require_writable(form, scan, path)
    masks = Masks(
        scan, (1,), ("label 1",), {"1": 0 * mask}, ["empty"], None, {"outer": mask}, {"probability": 200 * mask}
    )
    WRITERS[form](Path(), masks)
    return scan, mask


@pytest.mark.parametrize(("source", "form"), EVERY_OUTPUT)
def test_the_output_is_valid_for_dciodvfy_and_reads_back_exactly(source, form):
    scan, mask = written(SOURCES[source](), form)
    assert np.array_equal(read_mask(Path(FILES[form]), scan, ("outer",)).values, mask)
    assert np.array_equal(read_mask(Path("probability.dcm"), scan, ()).values, mask)
    assert str(pydicom.dcmread(FILES[form]).PatientName) == scan.series.identity.patient_name
    verdict = tool("dciodvfy", FILES[form]) + tool("dciodvfy", "probability.dcm")
    assert {"dicom-seg": "Segmentation", "rtstruct": "RTStructureSet"}[form] in verdict.splitlines()
    assert [line for line in verdict.splitlines() if line.startswith("Error")] == []


@pytest.mark.parametrize("source", ["axial", "oblique"])
@pytest.mark.parametrize("rule", [[], ["--xor-contours"]], ids=["added", "cancelling"])
def test_plastimatch_fills_our_rtstruct_with_the_masks_voxels(source, rule):
    scan, mask = written(SOURCES[source](), "rtstruct")
    sitk.WriteImage(sitk.ReadImage([str(one.file) for one in scan.series.slices]), "scan.nrrd")
    tool("plastimatch", "convert", "--input", "rtstruct.dcm", "--fixed", "scan.nrrd", "--output-prefix", "out", *rule)
    assert np.array_equal(sitk.GetArrayFromImage(sitk.ReadImage("out/outer.mha")).T, mask)


def test_we_fill_plastimatchs_rtstruct_with_the_masks_voxels():
    scan, mask = written(SOURCES["axial"](), "nrrd")
    Path("masks").mkdir()
    shutil.move("outer.nrrd", "masks/holed.nrrd")
    tool("plastimatch", "convert", "--input-prefix", "masks", "--referenced-ct", SERIES, "--output-dicom", "out")
    assert np.array_equal(read_mask(Path("out"), scan).values, mask)


@pytest.mark.parametrize("source", ["oblique", "enhanced"])
def test_gdcm_reads_our_seg_and_each_frame_names_its_slice(source, monkeypatch):
    monkeypatch.setitem(globals(), "VOXELS", VOXELS[:24])  # GDCM invents the last pixels unless they fill a byte
    scan, mask = written(SOURCES[source](), "dicom-seg")
    slices = [(one.instance, one.frame + 1) for one in scan.series.slices]
    frames = sitk.GetArrayFromImage(sitk.ReadImage("seg.dcm"))
    found = np.zeros_like(mask)
    for frame, about in zip(frames, pydicom.dcmread("seg.dcm").PerFrameFunctionalGroupsSequence, strict=True):
        image = about.DerivationImageSequence[0].SourceImageSequence[0]
        found[:, :, slices.index((image.ReferencedSOPInstanceUID, image.get("ReferencedFrameNumber", 1)))] = frame.T > 0
    assert np.array_equal(found, mask)


@pytest.mark.parametrize("form", FILES)
def test_real_series_get_valid_outputs(shared, form):
    for name in ("dicom_seg", "dicom_rtstruct"):
        scan, mask = written(shared / "scan_files" / name / "image", form)
        assert np.array_equal(read_mask(Path(FILES[form]), scan, ("outer",)).values, mask)
        assert [line for line in tool("dciodvfy", FILES[form]).splitlines() if line.startswith("Error")] == []


def test_what_cannot_be_written_is_refused_before_the_inference(flat_run, monkeypatch):
    monkeypatch.delattr("moseg.inference.model.infer")
    with pytest.raises(InputError, match=r"scan\.dcm has no position in the patient"):
        moseg.predict(flat_run, SOURCES["X-ray"](), formats=["rtstruct"])
    series = write_series(SERIES, VOXELS[:, :, :1])
    dataset = pydicom.dcmread(file := next(series.iterdir()))
    del dataset.StudyInstanceUID
    dataset.save_as(file)
    with pytest.raises(InputError, match="series lacks something that dicom-seg needs"):
        moseg.predict(flat_run, series, formats=["dicom-seg"])
