"""The one small series that the DICOM reading tests write, and masks on it."""

from pathlib import Path

import numpy as np

from moseg.io.masks import read_mask
from moseg.io.scans import read_scan

SHAPE = (24, 20, 10)
VOXELS = np.random.default_rng(0).integers(1000, size=SHAPE)
UNEVEN = [0, 2, 4, 5, 6, 7, 8, 10, 12, 14]
SERIES = Path("series")


def scan_of(path=SERIES):
    return read_scan([Path(path)])


def mask_of(path, *names):
    return read_mask(Path(path), scan_of(), names).values


def block(x, y, z=slice(None)):
    mask = np.zeros(SHAPE, np.uint8)
    mask[x[0] : x[1], y[0] : y[1], z] = 1
    return mask


def square(low, high):
    return [(low, low), (high, low), (high, high), (low, high)]
