"""Probability, consensus, inner and outer; their calibration; and the review list."""

from pathlib import Path

import nibabel
import nrrd
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
import torch
from PIL import Image
from scipy.special import expit

import moseg
from moseg.cases.validation import Outlined
from moseg.inference.calibrating import Evidence, calibrate, left_out
from moseg.io.masks import read_mask
from moseg.io.scans import read_scan
from moseg.io.volume import Volume
from moseg.portable.calibration import Calibration
from moseg.portable.maps import Decoding, Maps

RADIUS = np.hypot(*np.indices((64, 64, 1))[:2] - 31.5)


def evidence(plan, patients, observers, seed):
    """The observers' edges scatter by 1.5 pixels round one that the network misses by 1, and it is far too sure."""
    random, found = np.random.default_rng(seed), []
    for patient in range(patients):
        radius = random.uniform(12, 20)
        masks = np.array([radius + random.normal(0, 1.5) > RADIUS for _ in range(observers)], np.uint8)
        case = Outlined("c", Volume(masks[:1]), masks, np.ones(observers, bool))
        outputs = torch.from_numpy(255 * expit((radius + random.normal() - RADIUS) / 0.65)).round().byte()
        maps = Maps(Decoding(plan, (1.0,), False, Calibration()), case.scan, outputs[None, None])
        found.append(Evidence.of(case, maps, np.zeros(1), patient))
    return found


def coverage(cases, calibration):
    held = sum(case.disputed for case in cases)
    intervals = [case.sizes.intervals(calibration) for case in cases]
    inside = [
        (low <= case.volumes) & (case.volumes <= high) for case, (low, high) in zip(cases, intervals, strict=True)
    ]
    return held[calibration.level] / held[0], np.mean(inside)


@pytest.mark.parametrize(("patients", "observers"), [(4, 2), (40, 3), (30, 1)])
def test_calibration_reaches_its_aims_on_new_cases(flat_run, patients, observers):
    new = evidence(flat_run.plan, 150, max(observers, 2), seed=99)
    reached = [coverage(new, calibrate(evidence(flat_run.plan, patients, observers, seed))) for seed in range(10)]
    assert np.mean(reached, 0) == pytest.approx([0.8, 0.9], abs=0.05)
    assert coverage(new, Calibration())[0] < 0.72


def test_a_case_has_no_say_in_the_band_that_it_is_scored_with(flat_run):
    cases = evidence(flat_run.plan, 4, 2, seed=0)
    without_first = calibrate(cases[1:])
    assert (left_out(cases)[0].level, left_out(cases)[0].reaches) == (without_first.level, without_first.reaches)


def test_the_spread_is_the_same_in_every_format(make, volume_run):
    make.write_series(Path("series"), make.disc(60, (24, 32, 24))[0])
    out = moseg.predict(volume_run, "series", formats=["nifti", "nrrd", "slicer", "dicom-seg", "rtstruct"]) / "series"
    scan, probability = read_scan([Path("series")]), nibabel.load(out / "probability.nii.gz").get_fdata()
    assert 0 <= probability.min() < 0.05 < 0.9 < probability.max() <= 1
    np.testing.assert_allclose(nrrd.read(str(out / "probability.nrrd"))[0], probability, atol=1e-6)
    np.testing.assert_allclose(
        sitk.GetArrayFromImage(sitk.ReadImage(out / "probability.nii.gz")).T, probability, atol=1e-6
    )
    fractional = pydicom.dcmread(out / "probability.dcm")
    assert fractional.SegmentationFractionalType == "PROBABILITY"
    assert fractional.pixel_array.sum() == np.rint(255 * probability).sum()

    level = (volume_run.calibration.level - 0.5) / 255
    for name, cut in {"inner": 1 - level, "consensus": 0.5, "outer": level}.items():
        for file in (f"{name}.nii.gz", f"{name}.nrrd", "masks.seg.nrrd", "seg.dcm", "rtstruct.dcm"):
            mask = read_mask(out / file, scan, () if file.startswith(name) else (name,))
            assert np.array_equal(mask.values > 0, probability > cut), file


def test_the_band_holds_what_the_observers_dispute_on_new_scans(make, flat_run):
    table = make.write_discs(Path("new"), 4, first_seed=50)
    out, held, disputed = moseg.predict(flat_run, table), 0, 0
    for case in ("c50", "c51", "c52", "c53"):
        files = [out / case / "inner.png", out / case / "outer.png", f"new/tight/{case}.png", f"new/wide/{case}.png"]
        inner, outer, tight, wide = (np.asarray(Image.open(file)) > 0 for file in files)
        held += (outer & ~inner & (tight ^ wide)).sum()
        disputed += (tight ^ wide).sum()
    assert 0.7 < held / disputed < 0.95
    scores = moseg.evaluate(flat_run, table)
    assert scores.band("held").value == pytest.approx(held / disputed)
    assert "1 held-out case of only 1 patient" in scores.findings[4]


def test_the_review_list_puts_what_went_wrong_first(make, flat_run):
    make.write_discs(Path("new"), 3, first_seed=50)
    twins = np.asarray(Image.open("new/image/c50.png"))
    Image.fromarray(np.tile(twins, (2, 2))).save("new/image/four.png")
    Image.fromarray(np.tile(twins, (6, 6))).save("new/image/huge.png")
    with pytest.raises(moseg.UnlikeScanError):
        moseg.predict(flat_run, "new/image", output="out")
    huge, four, *rest = make.rows("out/review.csv")
    assert (huge["case"], huge["reason"]) == ("huge", "no masks: the scan is unlike the training scans")
    assert (four["rank"], four["case"]) == ("2", "four")
    assert "larger than any training outline" in four["reason"]
    expected = [float(row["expected_dice"]) for row in rest]
    assert expected == sorted(expected)
    for row in rest:
        assert float(row["volume"]) == np.count_nonzero(Image.open(f"out/{row['case']}/consensus.png"))
        for observer in flat_run.observers:
            drawn = np.count_nonzero(Image.open(f"new/{observer}/{row['case']}.png"))
            assert float(row["volume_low"]) <= drawn <= float(row["volume_high"])
