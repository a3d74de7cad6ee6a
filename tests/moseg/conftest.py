"""Small synthetic data sets: a blurred disc, outlined tightly by one observer and widely by the other."""

import csv
from pathlib import Path

import nibabel
import numpy as np
import pytest
from oblique_nifti import SHAPE, nifti
from PIL import Image
from synthetic_dicom import write_series

import moseg
from moseg.io.scans import read_scan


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


def rows(path):
    return list(csv.DictReader(Path(path).read_text(encoding="utf-8").splitlines()))


@pytest.fixture(scope="session")
def make():
    makers = (disc, write_discs, write_series, rewritten, rows)
    return type("Makers", (), {maker.__name__: staticmethod(maker) for maker in makers})


@pytest.fixture(scope="session")
def flat_run(tmp_path_factory):
    """Shared: do not change it."""
    folder = tmp_path_factory.mktemp("flat")
    return moseg.train(write_discs(folder / "data"), steps=100, output=folder / "run")


@pytest.fixture(scope="session")
def volume_run(tmp_path_factory):
    """Shared: do not change it."""
    folder = tmp_path_factory.mktemp("volumes")
    return moseg.train(write_discs(folder / "data", 5, (24, 32, 24)), steps=60, output=folder / "run")


@pytest.fixture(scope="session")
def three_run(tmp_path_factory):
    """Shared: do not change it."""
    folder = tmp_path_factory.mktemp("three")
    return moseg.train(write_discs(folder / "data", 6, (32, 32), (6, 8, 11)), steps=80, output=folder / "run")


@pytest.fixture
def pair(make):
    """An oblique NIfTI scan, read from scan.nii.gz, and its mask."""
    image, mask, _ = make.disc(0, SHAPE)
    return read_scan([nifti("scan.nii.gz", image)]), mask
