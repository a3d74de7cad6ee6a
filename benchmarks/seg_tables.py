"""Writes train.csv and test.csv for one of the six public sets, with every few patients held out.

python benchmarks/seg_tables.py FOLDER_OF_THE_SIX_SETS SET NEW_FOLDER [--every 5]
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

from moseg.cases.case import Case, Cases
from moseg.cases.sources import find_cases
from moseg.io.spreadsheet import write_table

SETS = {  # the scans, then each observer's masks
    "STARE": ["stare/images", "stare/ah", "stare/vk"],
    "CHASE_DB1": [f"chase_db1/Image_{{patient}}{{eye}}{end}" for end in (".jpg", "_1stHO.png", "_2ndHO.png")],
    "QUBIQ": [f"qubiq_brain_growth/{{case}}/{name}.png" for name in ("image", "observer3", "observer7")],
    "BU-BIL": ["bu_bil/RawImages", *(f"bu_bil/ExpertsAnnotations/Person{k}_ImageJ" for k in (1, 4))],
    "LIDC": [f"lidc_crops/{{patient}}/{{nodule}}/{name}/{{case}}.png" for name in ("images", "mask-0", "mask-3")],
    "hippocampus": ["msd_hippocampus/imagesTr", "msd_hippocampus/labelsTr"],
}


def cases_of(name: str, data: Path) -> Cases:
    images, *observers = (data.resolve() / place for place in SETS[name])
    return find_cases(images=images, observers=observers)


def patient_of(case: Case) -> str:
    return case.patient or case.name


def patients_in(found: Cases) -> list[str]:
    return sorted({patient_of(case) for case in found.cases})


def write_cases(path: Path, observers: Sequence[str], cases: Sequence[Case]) -> None:
    rows = [[case.name, patient_of(case), case.images[0], *case.masks] for case in cases]
    write_table(path, ["case", "patient", "image", *observers], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("set", choices=SETS)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--every", type=int, default=5)
    chosen = parser.parse_args()
    found = cases_of(chosen.set, chosen.data)
    patients = patients_in(found)[:: chosen.every]
    held_out = [case for case in found.cases if patient_of(case) in patients]
    chosen.folder.mkdir(parents=True)
    write_cases(chosen.folder / "train.csv", found.observers, [case for case in found.cases if case not in held_out])
    write_cases(chosen.folder / "test.csv", found.observers, held_out)
