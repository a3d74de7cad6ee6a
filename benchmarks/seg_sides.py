"""A one-sided structure: of two synthetic glands that mirror each other, only the left one is outlined.

python benchmarks/seg_sides.py [--steps 300]
"""

import argparse
import tempfile
from pathlib import Path

import nibabel
import numpy as np
from measure import header, row

import moseg

LAYOUTS = {  # the scan's shape, and each gland's distance from the midline in voxels
    "2D, both glands in a patch": ((96, 96, 1), 22),
    "2D, far apart": ((512, 160, 1), 170),
    "3D, both glands in a patch": ((48, 40, 24), 12),
    "3D, far apart": ((256, 96, 48), 85),
}


def write_case(folder: Path, seed: int, shape: tuple[int, ...], apart: int) -> tuple[np.ndarray, np.ndarray]:
    """The body lies up to a twentieth of the scan off its centre. Returns the left gland and the right half."""
    random = np.random.default_rng(seed)
    x, y, z = (np.indices(shape).T - np.subtract(shape, 1) * random.uniform(0.45, 0.55, 3)).T
    radius = random.uniform(5, 7)
    left, right = ((x + side * apart) ** 2 + y**2 + z**2 < radius**2 for side in (1, -1))
    body = np.hypot(x / (0.45 * shape[0]), y / (0.45 * shape[1])) < 1
    scan = 100 * body + 80 * (left | right) + random.normal(0, 15, shape)
    for name, voxels in [("scan", scan), ("left", left)]:
        nibabel.save(nibabel.Nifti1Image(voxels.astype(np.int16), np.eye(4)), folder / f"{name}{seed}.nii")
    return left, x > 0


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--steps", type=int, default=300)
steps = parser.parse_args().steps

header("layout", "patch", "Dice", "on the wrong side")
for layout, (shape, apart) in LAYOUTS.items():
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        truths = [write_case(folder, seed, shape, apart) for seed in range(17)]
        (folder / "cases.csv").write_text(
            "case,image,left" + "".join(f"\nc{k},scan{k}.nii,left{k}.nii" for k in range(12))
        )
        model = moseg.Model(moseg.train(folder / "cases.csv", steps=steps, output=folder / "run"))
        masks = np.array([model(model.read(folder / f"scan{k}.nii")).mask(0) > 0 for k in range(12, 17)])
        left, wrong_side = np.array(truths[12:]).swapaxes(0, 1)
        dice = 2 * (masks & left).sum() / (masks.sum() + left.sum())
        patch = " x ".join(map(str, model.run.plan.patch))
        row(layout, patch, float(dice), f"{(masks & wrong_side).sum() / max(masks.sum(), 1):.1%}")
