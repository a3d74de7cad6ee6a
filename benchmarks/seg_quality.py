"""How well moseg learns the observers and their spread, through the commands, scored on held-out cases.

python benchmarks/seg_quality.py TRAIN.csv TEST.csv NEW_FOLDER [any options of moseg train]

The run, its masks and its scores stay in the folder, so that another call can continue it with --from.
"""

import csv
import sys
from pathlib import Path

import numpy as np
from measure import command, header, row
from scipy.stats import spearmanr

import moseg
from moseg.reporting.tables import label_tables

train, test, folder, *options = sys.argv[1:]
place, moseg_command = Path(folder), [sys.executable, "-m", "moseg"]
training = command(*moseg_command, "train", train, "-o", place / "run", *options)
predicting = command(*moseg_command, "predict", place / "run", test, "-o", place / "masks")
run = moseg.open_run(place / "run")
scores = moseg.evaluate(run, test, output=place / "scores")

history = run.histories[0]
ends = np.nanmean(scores.values[:, [0, -1], [0, -1], 0], 0)
spread = {name: one.value for name, one in label_tables(scores)[0].spread.items() if one}
with (place / "masks/review.csv").open(encoding="utf-8") as file:
    ranks = {line["case"]: int(line["rank"]) for line in csv.DictReader(file)}
true_dices = scores.of([(run.p, j) for j in range(len(scores.observers))])[:, 0]
figures = {
    "seconds": training.seconds,
    "peak GB": training.gigabytes,
    "steps": history["steps"],
    "waiting for data": f"{history['seconds_waiting_for_data'] / history['seconds']:.0%}",
    "predict, s": predicting.seconds,
    "Dice at the two ends": f"{ends[0]:.3f}, {ends[1]:.3f}",
    "span": scores.span or "",
    **spread,
    "review list": spearmanr([ranks[case.name] for case in scores.cases], true_dices).statistic,
}
header(*figures)
row(*figures.values())
