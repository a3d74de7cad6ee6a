"""NRRD files. ITK reads their voxels and grid, but not their units."""

from pathlib import Path

import nrrd
import numpy as np

from core.app.errors import InputError
from core.app.files import replacing
from moseg.io.itk import read_itk
from moseg.io.volume import Volume

_MILLIMETRES = {
    **dict.fromkeys(["mm", "millimeter", "millimetre", "pixel", "px", "voxel"], 1.0),
    **dict.fromkeys(["m", "meter", "metre"], 1e3),
    **dict.fromkeys(["cm", "centimeter", "centimetre"], 10.0),
    **dict.fromkeys(["um", "micron", "micrometer", "micrometre"], 1e-3),
    **dict.fromkeys(["nm", "nanometer", "nanometre"], 1e-6),
}


def read_fields(path: Path) -> dict[str, str]:
    """The header as text. pynrrd would drop each letter that is not ASCII, as in a segment's name or in µm."""
    fields = {}
    with path.open(encoding="utf-8", errors="replace") as file:
        while line := file.readline().strip():
            key, _, value = line.partition(":")
            fields[key] = value.removeprefix("=").strip()
    return fields


def read_nrrd(path: Path) -> Volume:
    volume = read_itk(path)
    fields = read_fields(path)
    units = fields.get("space units", fields.get("units", "")).replace('"', " ").lower().split()
    scales = {
        _millimetres(unit, path) for unit in units if unit not in ("s", "ms", "sec", "???", "none", "unknown")
    } or {1.0}
    if len(scales) > 1:
        raise InputError(f"{path} has another unit on each axis ({', '.join(units)}). Export it in millimetres.")
    (scale,) = scales
    return Volume(volume.data, np.diag([scale, scale, scale, 1]) @ volume.placement, other_affine=volume.affine)


def _millimetres(unit: str, path: Path) -> float:
    plain = "".join(letter if letter.isascii() else "u" for letter in unit).removesuffix("s")
    if plain not in _MILLIMETRES:
        raise InputError(f"{path} gives its voxel size in {unit!r}, an unknown unit. Export it in millimetres.")
    return _MILLIMETRES[plain]


def write_nrrd(path: Path, data: np.ndarray, scan: Volume, fields: dict[str, str] | None = None) -> None:
    """`data` is `(x, y, z)` or `(layers, x, y, z)`."""
    layer_axes = data.ndim - 3
    # 3D Slicer ignores a NRRD's units, so the masks of such a scan keep its numbers and name its unit.
    affine = scan.other_affine if scan.nifti_header is None and scan.other_affine is not None else scan.placement
    scale = scan.spacing[0] / np.linalg.norm(affine[:3, 0])
    header = {
        "space": "left-posterior-superior",
        "kinds": ["list"] * layer_axes + ["domain"] * 3,
        "space directions": np.vstack([np.full((layer_axes, 3), np.nan), affine[:3, :3].T]),
        "space origin": affine[:3, 3],
        "space units": [next(unit for unit, own in _MILLIMETRES.items() if np.isclose(own, scale, atol=0))] * 3,
    }
    with replacing(path) as partial:
        nrrd.write(str(partial), data, header | (fields or {}), compression_level=1)
