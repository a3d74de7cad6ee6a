"""Reading and writing a synthetic planning CT of 512 x 512 x 200, beside SimpleITK and plastimatch.

python benchmarks/seg_dicom.py
"""

import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from measure import header, row, seconds

from moseg.io.masks import read_mask
from moseg.io.scans import read_scan
from moseg.io.writers import WRITERS, Masks

sys.path.append(str(Path(__file__).parents[1] / "tests/moseg"))
from synthetic_dicom import AXIAL, write_series

SERIES = Path("series")


def plastimatch(*words: str) -> None:
    subprocess.run(["plastimatch", "convert", *words], check=True, capture_output=True)


with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
    x, y, z = np.indices((512, 512, 200), sparse=True)
    radius = np.hypot(x - 256, 1.4 * (y - 256)) + 0.1 * z
    body = ((radius < 230) & (radius > 40)).astype(np.uint8)
    noise = np.random.default_rng(0).integers(50, size=body.shape, dtype=np.uint16)
    write_series(SERIES, body * np.uint16(1000) + noise, AXIAL, Modality="CT", RescaleSlope=1, RescaleIntercept=-1024)
    scan = read_scan([SERIES])
    masks = Masks(scan, (1,), ("label 1",), {"1": np.asfortranarray(body)}, ["body"])
    Path("masks").mkdir()
    WRITERS["nrrd"](Path("masks"), masks)

    header("job", "moseg, s", "peer", "peer, s")
    by_itk = seconds(lambda: sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames("series")))
    row("read the series", seconds(lambda: read_scan([SERIES])), "SimpleITK", by_itk)
    row(
        "write a body outline as RTSTRUCT",
        seconds(lambda: WRITERS["rtstruct"](Path(), masks)),
        "plastimatch",
        seconds(lambda: plastimatch("--input-prefix", "masks", "--referenced-ct", "series", "--output-dicom", "out")),
    )
    row(
        "read it as a mask",
        seconds(lambda: read_mask(Path("rtstruct.dcm"), scan)),
        "plastimatch",
        seconds(lambda: plastimatch("--input", "rtstruct.dcm", "--referenced-ct", "series", "--output-prefix", "out")),
    )
    row("write it as SEG", seconds(lambda: WRITERS["dicom-seg"](Path(), masks)), "", "")
    row("read that", seconds(lambda: read_mask(Path("seg.dcm"), scan)), "", "")
