"""moseg's memory by the number of cases, and a 512 x 512 x 300 prediction beside a one-output MONAI network.

python benchmarks/seg_scale.py
"""

import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import nibabel
import numpy as np
import torch
from measure import command, header, row
from monai.inferers import sliding_window_inference
from synthetic import write_ball

import moseg
from moseg.io.spreadsheet import write_table
from moseg.networks.backbones import ARCHITECTURES

MOSEG = [sys.executable, "-m", "moseg"]


with tempfile.TemporaryDirectory() as scratch:
    folder = Path(scratch)
    rows = [[f"c{k}", *write_ball(folder, f"c{k}", (128, 128, 96), [8, 10])] for k in range(100)]
    header("cases of 128 x 128 x 96", "check, s", "train for 40 steps, s", "peak GB")
    for count in (10, 100):
        write_table(table := folder / f"{count}.csv", ["case", "image", "a", "b"], rows[:count])
        row(
            count,
            command(*MOSEG, "check", table).seconds,
            *command(*MOSEG, "train", table, "--steps", 40, "-o", folder / f"run{count}"),
        )

    large = folder / write_ball(folder, "large", (512, 512, 300), [])[0]
    header("512 x 512 x 300", "seconds", "peak GB")
    row(
        "moseg predict, p = 5, whole command",
        *command(*MOSEG, "predict", folder / "run10", large, "-o", folder / "out"),
    )
    plan = moseg.open_run(folder / "run10").plan
    network = (
        ARCHITECTURES["dynunet"].build(replace(plan, features=2), 1).eval().to(memory_format=torch.channels_last_3d)
    )
    start = time.perf_counter()
    with torch.no_grad():
        image = torch.from_numpy(nibabel.load(large).get_fdata(dtype=np.float32))[None, None]
        mask = sliding_window_inference(image, (128, 128, 128), 1, network).argmax(1)[0].byte().numpy()
    nibabel.save(nibabel.Nifti1Image(mask, np.eye(4)), folder / "plain.nii.gz")
    row("MONAI sliding window, one output, without start-up", time.perf_counter() - start, "")
