"""Writes train.csv and test.csv for the Decathlon's hippocampus set, with every fifth case held out.

python benchmarks/seg_tables.py MSD_TASK04_FOLDER NEW_FOLDER
"""

import sys
from pathlib import Path

from moseg.cases.sources import find_cases
from moseg.io.spreadsheet import write_table

source, target = Path(sys.argv[1]).resolve(), Path(sys.argv[2])
target.mkdir(parents=True)
rows = [[case.name, case.images[0], case.masks[0]] for case in find_cases(source).cases]
write_table(target / "train.csv", ["case", "image", "observer"], [row for k, row in enumerate(rows) if k % 5])
write_table(target / "test.csv", ["case", "image", "observer"], rows[::5])
