"""Synthetic scans of any size."""

from pathlib import Path

import nibabel
import numpy as np


def write_ball(folder: Path, name: str, shape: tuple[int, ...], radii: list[int], suffix: str = ".nii") -> list[str]:
    """A noisy scan of a ball, and a mask for each radius. Returns the files' names."""
    random = np.random.default_rng(list(name.encode()))
    centre = np.floor(random.uniform(0.35, 0.65, 3) * shape).tolist()  # always in the middle, they would pass for crops
    axes = zip(np.indices(shape, np.float32, sparse=True), centre, strict=True)
    distance = np.sqrt(sum((axis - middle) ** 2 for axis, middle in axes))
    arrays = [300 * (distance < 9) + random.integers(100, size=shape, dtype=np.int16), *(distance < r for r in radii)]
    for k, data in enumerate(arrays):
        nibabel.save(nibabel.Nifti1Image(data.astype(np.int16), np.eye(4)), folder / f"{name}-{k}{suffix}")
    return [f"{name}-{k}{suffix}" for k in range(len(arrays))]
