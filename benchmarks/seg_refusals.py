"""How often moseg refuses a held-out scan of a run's own data set, and how often it accepts one of another set.

python benchmarks/seg_refusals.py FOLDER_OF_THE_SIX_SETS NEW_FOLDER [--steps 300] [--seed 0]

Runs that are already in the second folder are used again.
"""

import argparse
from pathlib import Path

import numpy as np
from measure import header, row

import moseg
from moseg.cases.case import Case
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


def trained(name: str, data: Path, folder: Path, steps: int, seed: int) -> tuple[moseg.Model, list[Case]]:
    """A model of four fifths of the set's patients, and the cases of the rest."""
    images, *observers = (data.resolve() / place for place in SETS[name])
    found = find_cases(images=images, observers=observers)
    patients = np.random.default_rng(seed).permutation(sorted({case.patient or case.name for case in found.cases}))[::5]
    held_out = [case for case in found.cases if (case.patient or case.name) in patients]
    if not (folder / name).exists():
        folder.mkdir(parents=True, exist_ok=True)
        rows = [[c.name, c.patient or c.name, c.images[0], *c.masks] for c in found.cases if c not in held_out]
        write_table(folder / f"{name}.csv", ["case", "patient", "image", *found.observers], rows)
        moseg.train(folder / f"{name}.csv", steps=steps, seed=seed, output=folder / name)
    return moseg.Model(folder / name), held_out


def is_refused(model: moseg.Model, case: Case) -> bool:
    try:
        model(model.read(*case.images))
    except moseg.UnlikeScanError:
        return True
    return False


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--steps", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0)
    chosen = parser.parse_args()
    runs = {name: trained(name, chosen.data, chosen.folder, chosen.steps, chosen.seed) for name in SETS}

    header("refused by a run of", *SETS)
    own, foreign = [], []
    for name, (model, _) in runs.items():
        refused = {other: [is_refused(model, case) for case in cases] for other, (_, cases) in runs.items()}
        row(name, *(f"{sum(each)} of {len(each)}" for each in refused.values()))
        own += refused.pop(name)
        foreign += [one for each in refused.values() for one in each]
    print(f"\nOwn scans refused: {sum(own)} of {len(own)}. Others accepted: {foreign.count(False)} of {len(foreign)}.")
