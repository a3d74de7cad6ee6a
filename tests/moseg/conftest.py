import csv
from dataclasses import replace
from pathlib import Path

import pytest
from oblique_nifti import SHAPE, nifti
from synthetic_dicom import write_series
from synthetic_discs import disc, rewritten, write_discs

import moseg
from moseg.io.scans import read_scan
from moseg.planning import planner


def rows(path):
    return list(csv.DictReader(Path(path).read_text(encoding="utf-8").splitlines()))


@pytest.fixture(scope="session", autouse=True)
def small_batches():
    """A third of the voxels a step, so that the suite fits its time. Other processes keep the real plan."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(planner, "_BATCH", (2, 12))
        for key in (("small", 2), ("small", 3)):
            budget = planner._BUDGETS[key]
            patch.setitem(planner._BUDGETS, key, replace(budget, step_voxels=budget.step_voxels // 3))
        yield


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
