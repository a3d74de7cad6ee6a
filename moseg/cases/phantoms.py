"""Synthetic prostate-like T2 MRI phantoms, with two synthetic observers."""

from pathlib import Path

import nibabel
import numpy as np
from scipy import ndimage
from scipy.special import expit

from moseg.io.spreadsheet import write_table

SHAPE = (80, 80, 16)
SPACING = (1.2, 1.2, 3.5)
OBSERVERS = ("synthetic tight", "synthetic generous")


def phantom(seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A scan in RAS order and its two masks. The generous observer adds a margin, widest at the back and the base."""
    random = np.random.default_rng(seed)
    x, y, z = ((np.indices(SHAPE).T - np.divide(SHAPE, 2)) * SPACING + random.normal(0, [4, 4, 2])).T

    def texture(millimetres: float) -> np.ndarray:
        field = ndimage.gaussian_filter(random.normal(size=SHAPE), np.divide(millimetres, SPACING), mode="wrap")
        return field / field.std()

    def blob(centre: tuple[float, ...], radii: np.ndarray | tuple[float, ...]) -> np.ndarray:
        """About the millimetres inside the surface of a bumpy ellipsoid."""
        radius = np.sqrt(
            sum(((axis - middle) / r) ** 2 for axis, middle, r in zip((x, y, z), centre, radii, strict=True))
        )
        return (1 - radius) * min(radii) + 0.8 * texture(7)

    size = random.uniform([18, 14, 14], [25, 19, 19])
    gland = blob((0, 0, 0), size)
    organs = [  # each with its depth, its brightness and how sharp its edge is
        (blob((-48, 0, 0), (14, 34, 70)), 0.2 + 0.03 * texture(1.5), 0.8),
        (blob((48, 0, 0), (14, 34, 70)), 0.2 + 0.03 * texture(1.5), 0.8),
        (blob((0, 14, size[2] + 14), (26, 22, 15)), 0.95, 0.7),
        (blob((0, -size[1] - 13, 0), (14, 11, 80)), 0.25, 0.7),
        (blob((0, -size[1] - 13, 0), (9, 6, 80)), 0.08, 0.7),
        (gland + 1.5, 0.3, 0.9),
        (gland, 0.75 + 0.08 * texture(2), 0.9),
        (blob((0, 0.25 * size[1], 1), size * (0.68, 0.7, 0.85)), 0.45 + 0.1 * texture(1.8), 0.8),
    ]
    image = 0.6 + 0.09 * texture(2.5)
    for depth, brightness, blur in organs:
        image += expit(depth / blur) * (brightness - image)
    image *= np.exp(0.1 * texture(20)) * random.uniform(600, 1200)
    scan = np.hypot(image + random.normal(0, 35, SHAPE), random.normal(0, 35, SHAPE)).astype(np.int16)
    margin = 1.0 + 2.0 * expit(-y / 4) + 1.5 * expit((z - 6) / 3)
    return scan, gland - 0.7 + 0.35 * texture(5) > 0, gland + margin + 0.45 * texture(5) > 0


def write_phantoms(folder: Path, count: int = 30) -> Path:
    """Write the phantoms as NIfTI files and return their table."""
    rows = []
    for seed in range(count):
        name = f"synthetic-{seed + 1:02}"
        rows.append([name, *(f"{name}{part}.nii.gz" for part in ("", "-tight", "-generous"))])
        for file, data in zip(rows[-1][1:], phantom(seed), strict=True):
            nibabel.save(nibabel.Nifti1Image(data.astype(np.int16), np.diag([*SPACING, 1])), folder / file)
    write_table(folder / "cases.csv", ["case", "image", *OBSERVERS], rows)
    return folder / "cases.csv"
