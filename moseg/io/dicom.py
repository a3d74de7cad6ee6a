"""Reading a DICOM series as one volume."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pydicom
from pydicom.misc import is_dicom

from core.app.errors import InputError
from core.app.files import visible_files
from moseg.io.itk import read_itk
from moseg.io.volume import Volume, affine_from, require_size


def holds_series(folder: Path) -> bool:
    return any(map(is_dicom, visible_files(folder)))


def read_dicom(path: Path) -> Volume:
    """A folder of slices, in any order and with any names, or one file."""
    files = [file for file in (visible_files(path) if path.is_dir() else [path]) if is_dicom(file)]
    headers = [(file, pydicom.dcmread(file, stop_before_pixels=True)) for file in files]
    # Keyed by instance, so that a file which was copied twice counts once.
    slices = {
        header.SOPInstanceUID: (file, header)
        for file, header in headers
        if "Rows" in header and header.get("Modality") not in ("SEG", "RTDOSE")
    }
    if not slices:
        raise InputError(
            f"{path} holds no scan that moseg reads. Give a NIfTI, NRRD, MHA, PNG, TIFF or JPEG file, "
            "or the folder that directly holds one DICOM series."
        )
    series = Counter(
        (h.get("SeriesInstanceUID"), h.get("SeriesNumber"), h.get("SeriesDescription")) for _, h in slices.values()
    )
    if len({uid for uid, _, _ in series}) > 1:
        found = "; ".join(f"series {number} {text or uid}, {n} files" for (uid, number, text), n in series.items())
        raise InputError(f"{path} holds {len(series)} series ({found}). Put each series in a folder of its own.")

    file, first = next(iter(slices.values()))
    name = str(first.get("PatientName", ""))
    identifiers = (str(first.get("PatientID", "")), name, *name.split("^")[:2])
    if len(slices) == 1:
        volume = read_itk(file)[0]
        return replace(volume, series=(file,) if volume.shape[2] == 1 else (), identifiers=identifiers)

    require_size(path, (first.Columns, first.Rows, len(slices)))
    layouts = np.array(
        [[*h.ImageOrientationPatient, *h.PixelSpacing, h.Rows, h.Columns] for _, h in slices.values()], float
    )
    if np.ptp(layouts, axis=0).max() > 1e-3:
        raise InputError(f"{path}: the slices differ in orientation or size. Remove the localiser or other odd slices.")
    across, down = layouts[0, :3], layouts[0, 3:6]
    positions = np.array([header.ImagePositionPatient for _, header in slices.values()], float)
    heights = positions @ np.cross(across, down)
    order = heights.argsort()
    _require_even(path, heights[order])

    ordered = [file for file, _ in slices.values()]
    ordered = [ordered[k] for k in order]
    # The step between positions, not the normal, keeps a tilted gantry's geometry.
    step = (positions[order[-1]] - positions[order[0]]) / (len(order) - 1)
    affine = affine_from(np.stack([across * layouts[0, 7], down * layouts[0, 6], step], 1), positions[order[0]])
    data = np.concatenate([read_itk(file)[0].data.T for file in ordered]).T
    return Volume(data.astype(np.float32) if data.dtype == np.float64 else data, affine, tuple(ordered), identifiers)


def _require_even(path: Path, heights: np.ndarray) -> None:
    gaps = np.diff(heights)
    usual = np.quantile(gaps, 0.5, method="lower")
    if gaps.min() < 1e-3:
        raise InputError(
            f"{path}: several slices lie at {heights[gaps.argmin()]:.1f} mm. Put each echo or time point in its "
            "own folder."
        )
    if (odd := np.flatnonzero(np.abs(gaps - usual) > 0.1 * usual)).size:
        raise InputError(
            f"{path}: a slice is missing between {heights[odd[0]]:.1f} and {heights[odd[0] + 1]:.1f} mm; the "
            f"others are {usual:.2f} mm apart. Export the whole series again, with even spacing."
        )
