"""How often moseg refuses a held-out scan of a run's own data set, and how often it accepts one of another set.

python benchmarks/seg_refusals.py FOLDER_OF_THE_SIX_SETS NEW_FOLDER [--steps 300] [--seed 0]

Runs that are already in the second folder are used again.
"""

import argparse
from pathlib import Path

import numpy as np
from measure import header, row
from seg_tables import SETS, cases_of, patient_of, patients_in, write_cases

import moseg
from moseg.cases.case import Case


def trained(name: str, data: Path, folder: Path, steps: int, seed: int) -> tuple[moseg.Model, list[Case]]:
    """A model of four fifths of the set's patients, and the cases of the rest."""
    found = cases_of(name, data)
    patients = np.random.default_rng(seed).permutation(patients_in(found))[::5]
    held_out = [case for case in found.cases if patient_of(case) in patients]
    if not (folder / name).exists():
        folder.mkdir(parents=True, exist_ok=True)
        write_cases(folder / f"{name}.csv", found.observers, [case for case in found.cases if case not in held_out])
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
