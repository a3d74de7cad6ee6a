import csv
from pathlib import Path

import pytest
from oblique_nifti import SHAPE, nifti
from small_batches import small_batches
from synthetic_dicom import write_series
from synthetic_discs import disc, rewritten, write_discs

import moseg
from moseg.io.scans import read_scan


def rows(path):
    return list(csv.DictReader(Path(path).read_text(encoding="utf-8").splitlines()))


def trained(table, steps, output):
    with small_batches():
        return moseg.train(table, steps=steps, output=output)


@pytest.fixture(scope="module", autouse=True)
def with_small_batches():
    """Other processes keep the real plan."""
    with small_batches():
        yield


@pytest.fixture(scope="session")
def make():
    makers = (disc, write_discs, write_series, rewritten, rows)
    return type("Makers", (), {maker.__name__: staticmethod(maker) for maker in makers})


@pytest.fixture(scope="session")
def flat_run(tmp_path_factory):
    """Shared: do not change it."""
    folder = tmp_path_factory.mktemp("flat")
    return trained(write_discs(folder / "data"), 100, folder / "run")


@pytest.fixture(scope="session")
def volume_run(tmp_path_factory):
    """Shared: do not change it."""
    folder = tmp_path_factory.mktemp("volumes")
    return trained(write_discs(folder / "data", 5, (24, 32, 24)), 60, folder / "run")


@pytest.fixture(scope="session")
def three_run(tmp_path_factory):
    """Shared: do not change it."""
    folder = tmp_path_factory.mktemp("three")
    return trained(write_discs(folder / "data", 6, (32, 32), (6, 8, 11)), 80, folder / "run")


@pytest.fixture
def pair(make):
    """An oblique NIfTI scan, read from scan.nii.gz, and its mask."""
    image, mask, _ = make.disc(0, SHAPE)
    return read_scan([nifti("scan.nii.gz", image)]), mask
