"""How well moseg learns, scored on held-out cases with two observers.

python benchmarks/seg_quality.py command TRAIN.csv TEST.csv --minutes 5
python benchmarks/seg_quality.py methods TRAIN.csv TEST.csv --minutes 0.4 --seeds 3 [--only hv independent]
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from measure import command, header, row

import core
import moseg
from moseg.cases.sources import find_cases
from moseg.cases.validation import validate
from moseg.reporting.scores import Scores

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
COLUMNS = ["steps", "cross-entropy HV", "Dice, first end", "Dice, last end", "span"]


def score(run: moseg.Run, table: Path) -> list[float]:
    """The hypervolume is each scan's, of five cross-entropies over the mask's own entropy, up to (1, 1)."""
    model, dataset = moseg.Model(run), validate(find_cases(table), run.reading, legend=run.legend)
    scores, volumes = Scores(run.observers, most_samples=0), []
    for entry in dataset.entries:
        case = dataset.load(entry)
        prediction = model(case.scan)
        scores.add(case, [prediction.mask(0), prediction.mask(1)], entry.group)
        marked = torch.from_numpy(run.plan.orientation(case.scan).apply(case.masks) > 0).float()
        entropies = torch.stack([F.binary_cross_entropy(one.mean().expand_as(one), one) for one in marked])
        shares = [sum(prediction.probabilities(at, k) for k in range(len(run.plan.labels))) for at in POSITIONS]
        losses = [[F.binary_cross_entropy(share.clamp(0.25, 254.75) / 255, one) for one in marked] for share in shares]
        if entropies.min() > 0:
            volumes.append(core.hypervolume(torch.tensor(losses) / entropies, 1).item())
    dice = scores.values[..., 0].mean(0)
    return [run.histories[0]["steps"], np.mean(volumes), dice[0, 0], dice[1, 1], scores.span or 0.0]


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("part", choices=["command", "methods"])
parser.add_argument("train", type=Path)
parser.add_argument("test", type=Path)
parser.add_argument("--minutes", type=float, required=True)
parser.add_argument("--seeds", type=int, default=1)
parser.add_argument("--only", nargs="+", default=list(DESIGNS))
parser.add_argument("--keep", type=Path, help="a new folder for the command's run")
chosen = parser.parse_args()

with tempfile.TemporaryDirectory() as scratch:
    if chosen.part == "command":
        folder = chosen.keep or Path(scratch)
        measured = command(
            sys.executable, "-m", "moseg", "train", chosen.train, "--minutes", chosen.minutes, "-o", folder
        )
        run = moseg.open_run(folder)
        waiting = run.histories[0]["seconds_waiting_for_data"] / run.histories[0]["seconds"]
        header("data", "minutes", "seconds taken", "peak GB", "waiting for data", *COLUMNS)
        row(chosen.train.parent.name, chosen.minutes, *measured, f"{waiting:.1%}", *score(run, chosen.test))
    else:
        header("design", *COLUMNS)
        for name in chosen.only:
            options = {"minutes": chosen.minutes, **DESIGNS[name]}
            runs = [
                moseg.train(chosen.train, seed=k, output=Path(scratch, f"{name}{k}"), **options)
                for k in range(chosen.seeds)
            ]
            steps, *rest = np.array([score(run, chosen.test) for run in runs]).T
            row(
                name,
                round(steps.mean()),
                *(f"{one.mean():.3f}" + f" ± {one.std():.3f}" * (len(one) > 1) for one in rest),
            )
