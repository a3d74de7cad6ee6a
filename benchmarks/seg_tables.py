"""Writes train.csv and test.csv, with every fifth patient held out, for two sets that have none.

python benchmarks/seg_tables.py hippocampus MSD_TASK04_FOLDER NEW_FOLDER
python benchmarks/seg_tables.py lidc LIDC_SLICES_FOLDER NEW_FOLDER

The hippocampus set has one observer. The second is synthetic: the real labels grown by one voxel.
"""

import sys
from pathlib import Path

import nibabel
import numpy as np
from skimage.segmentation import expand_labels

from moseg.cases.sources import find_cases
from moseg.io.spreadsheet import write_table

kind, source, target = sys.argv[1], Path(sys.argv[2]).resolve(), Path(sys.argv[3])
target.mkdir(parents=True)
if kind == "hippocampus":
    names, rows = ["real", "synthetic"], []
    for case in find_cases(images=source / "imagesTr", observers=[source / "labelsTr"]).cases:
        real = nibabel.load(case.masks[0].path)
        grown = expand_labels(np.asanyarray(real.dataobj).astype(np.uint8), 1)
        nibabel.save(nibabel.Nifti1Image(grown, real.affine), target / f"{case.name}.nii.gz")
        rows.append([case.name, case.images[0], case.name, case.masks[0].path, f"{case.name}.nii.gz"])
else:
    names = ["mask-0", "mask-3"]
    places = [source / "{patient}/{nodule}" / folder / "{case}.png" for folder in ["images", *names]]
    cases = find_cases(images=places[0], observers=places[1:]).cases
    rows = [[case.name, case.images[0], case.patient, *(mask.path for mask in case.masks)] for case in cases]

held_out = sorted({row[2] for row in rows})[::5]
for name, wanted in [("train.csv", False), ("test.csv", True)]:
    write_table(
        target / name, ["case", "image", "patient", *names], [row for row in rows if (row[2] in held_out) == wanted]
    )
