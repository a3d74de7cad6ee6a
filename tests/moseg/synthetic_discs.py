"""Small synthetic data sets: a blurred disc, outlined tightly by one observer and widely by the other."""

import nibabel
import numpy as np
from PIL import Image


def disc(seed, shape, radii=(7, 10)):
    random = np.random.default_rng(seed)
    offsets = np.indices(shape).T - np.multiply(shape, random.uniform(0.4, 0.6, len(shape)))
    distance = np.linalg.norm(offsets, axis=-1).T
    image = 200 / (1 + np.exp((distance - 8.5) / 1.5)) + random.uniform(0, 40, shape)
    return image.astype(np.uint8), *((distance < radius).astype(np.uint8) for radius in radii)


def write_discs(folder, count=8, shape=(40, 48), radii=(7, 10), first_seed=0, affine=None):
    """PNG files for a 2D shape, NIfTI for 3D. Returns the table."""
    folder.mkdir(parents=True, exist_ok=True)
    names = ["image", "tight", "wide", "widest"][: 1 + len(radii)]
    suffix, lines = ".png" if len(shape) == 2 else ".nii.gz", [",".join(["case", *names])]
    for k in range(first_seed, first_seed + count):
        for name, data in zip(names, disc(k, shape, radii), strict=True):
            (folder / name).mkdir(exist_ok=True)
            if suffix == ".png":
                Image.fromarray(data if name == "image" else data * 255).save(folder / name / f"c{k}.png")
            else:
                nibabel.save(
                    nibabel.Nifti1Image(data, np.eye(4) if affine is None else affine), folder / name / f"c{k}.nii.gz"
                )
        lines.append(",".join([f"c{k}", *(f"{name}/c{k}{suffix}" for name in names)]))
    (folder / "cases.csv").write_text("\n".join(lines) + "\n")
    return folder / "cases.csv"


def rewritten(table, header=None, masks=lambda k, cells: cells, name="other.csv"):
    """A table beside `table`, with another header or other cells for the k-th case's masks."""
    first, *rows = (line.split(",") for line in table.read_text().splitlines())
    lines = [[*first[:2], *(header or first[2:])], *([*row[:2], *masks(k, row[2:])] for k, row in enumerate(rows))]
    table.with_name(name).write_text("\n".join(map(",".join, lines)) + "\n", encoding="utf-8")
    return table.with_name(name)
