"""The training methods for two observers, scored on held-out cases.

python benchmarks/seg_methods.py TRAIN.csv TEST.csv --steps 500 --seeds 2 [--only hv independent]
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from measure import header, row

import core
import moseg
from moseg.cases.sources import find_cases
from moseg.cases.validation import validate

POSITIONS = np.linspace(0, 1, 5).tolist()
DESIGNS = {
    "hv": {},
    "per-sample": {"per_sample": True},
    "independent": {"independent": True},
    "linear": {"method": "linear"},
    "cosmos": {"method": "cosmos"},
    "pareto-mtl": {"method": "pareto-mtl"},
    "epo": {"method": "epo"},
    "mixing": {"method": "linear", "p": 2},  # one output for each observer, with probabilities mixed in between
}
COLUMNS = ["seconds", "cross-entropy HV", "Dice, first end", "Dice, last end", "span"]


def score(run: moseg.Run, table: Path) -> list[float]:
    """The hypervolume is each scan's, of five cross-entropies over the mask's own entropy, up to (1, 1)."""
    model, dataset = moseg.Model(run, insist=True), validate(find_cases(table), run.reading, legend=run.legend)
    volumes = []
    for entry in dataset.entries:
        case = dataset.load(entry)
        prediction = model(case.scan)
        marked = torch.from_numpy(np.stack([prediction.layout.given_back(mask) > 0 for mask in case.masks])).float()
        entropies = torch.stack([F.binary_cross_entropy(one.mean().expand_as(one), one) for one in marked])
        maps = [torch.from_numpy(prediction.probability(at=at)).clamp(0.001, 0.999) for at in POSITIONS]
        losses = [[F.binary_cross_entropy(probability, one) for one in marked] for probability in maps]
        if entropies.min() > 0:
            volumes.append(core.hypervolume(torch.tensor(losses) / entropies, 1).item())
    scores = moseg.evaluate(run, table, output=run.folder / "test", insist=True)
    dice = scores.values[..., 0].mean(0)
    return [run.histories[0]["seconds"], np.mean(volumes), dice[0, 0], dice[-1, 1], scores.span or 0.0]


def mean_and_deviation(values: np.ndarray) -> str:
    return f"{values.mean():.3f} ± {values.std():.3f}" if len(values) > 1 else f"{values[0]:.3f}"


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("train", type=Path)
parser.add_argument("test", type=Path)
parser.add_argument("--steps", type=int, required=True)
parser.add_argument("--seeds", type=int, default=1)
parser.add_argument("--only", nargs="+", default=list(DESIGNS))
chosen = parser.parse_args()

header("design", *COLUMNS)
with tempfile.TemporaryDirectory() as scratch:
    for name in chosen.only:
        options = {"steps": chosen.steps, **DESIGNS[name]}
        runs = [
            moseg.train(chosen.train, seed=k, output=Path(scratch, f"{name}{k}"), **options)
            for k in range(chosen.seeds)
        ]
        seconds, *rest = np.array([score(run, chosen.test) for run in runs]).T
        row(name, round(seconds.mean()), *map(mean_and_deviation, rest))
