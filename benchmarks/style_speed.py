"""The whole mostyle command beside the published method, at 512 px and p = 5.

python benchmarks/style_speed.py PHOTO STYLE [STYLE ...] [--qualities draft standard best] [--curve FILE]

The ratio is the baseline's steps to our hypervolume, times its seconds a step now, over our wall time.
Its hypervolume by step does not depend on the machine, so --curve keeps it for the next run.
"""

import argparse
import sys
import tempfile
from itertools import islice
from pathlib import Path

import torch
from measure import command, header, row
from style_baseline import Yardstick, load

import core

P, SIZE = 5, 512

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("photo", type=Path)
parser.add_argument("styles", type=Path, nargs="+")
parser.add_argument("--qualities", nargs="+", default=["standard"])
parser.add_argument("--curve", type=Path, help="one hypervolume a line, from step 0")
parser.add_argument("--most-steps", type=int, default=200, help="where to give up on the baseline")
parser.add_argument("--device", default="cpu")
parser.add_argument("--keep", type=Path, help="a new folder for the runs")
chosen = parser.parse_args()

yardstick = Yardstick(chosen.photo, chosen.styles, SIZE)
baseline = yardstick.baseline(P)
live = list(islice(baseline, 2))
seconds_a_step = min(seconds for _, seconds in live)
curve = [float(word) for word in chosen.curve.read_text().split()] if chosen.curve and chosen.curve.exists() else []

header(
    "input", "quality", "seconds", "peak GB", "hypervolume", "dominated", "baseline steps", "baseline s a step", "ratio"
)
for quality in chosen.qualities:
    with tempfile.TemporaryDirectory() as scratch:
        folder = (chosen.keep or Path(scratch)) / quality
        options = ["--quality", quality, "--size", SIZE, "--device", chosen.device, "-o", folder]
        seconds, memory = command(sys.executable, "-m", "mostyle", chosen.photo, "--styles", *chosen.styles, *options)
        points = torch.cat([yardstick.distances(load(folder / f"{k + 1}.png", SIZE))[None] for k in range(P)])
    score = yardstick.hypervolume(points)
    while max(curve, default=0) < score and len(curve) < chosen.most_steps:
        live.append(next(baseline))
        curve = max(curve, [value for value, _ in live], key=len)
    steps = next((step for step, value in enumerate(curve) if value >= score), len(curve))
    name = " + ".join(path.stem for path in [chosen.photo, *chosen.styles])
    dominated = int((core.domination_ranks(points) > 0).sum())
    row(
        name,
        quality,
        seconds,
        memory,
        score,
        dominated,
        steps,
        seconds_a_step,
        "over " * (steps == len(curve)) + f"{steps * seconds_a_step / seconds:.1f}x",
    )
if chosen.curve:
    chosen.curve.write_text("".join(f"{value:.4f}\n" for value in curve))
