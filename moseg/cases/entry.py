"""Opening one case, to find what is wrong with it and to keep the little that the data set's decisions need."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import combinations, product
from pathlib import Path

import numpy as np

from core.app.errors import InputError
from moseg.cases.case import Case, MaskFile
from moseg.cases.groups import digest
from moseg.cases.softness import Cut
from moseg.cases.tones import Tones, codes, distinct_values, find_tones, shades, without_rounding
from moseg.io.dicom.identity import conflict
from moseg.io.masks import StoredMask, read_mask
from moseg.io.scans import read_scan
from moseg.io.volume import NO_NUMBERS, Identity, Volume

Fits = Callable[[Volume, Path], None]
ANYWHERE = 256  # the first so many voxels of a sample lie anywhere, and the rest on the outlines
_ON_OUTLINES = 1024
_MASK_LIKE = 8  # a channel with no more values than this is a mask
_BETTER_TURNED = 0.3  # in Dice


@dataclass
class Outline:
    """One observer's mask of one case. `cut` and `classes` are filled in once the data set has decided them."""

    file: MaskFile
    chosen: tuple[str, ...]  # the structures or values that are asked for
    tones: Tones
    sample: StoredMask  # at the same voxels for all of a case's observers
    cut: Cut | None = None
    classes: dict[int, int] = field(default_factory=dict)  # by the code of each tone that is not background

    @property
    def chooses_values(self) -> bool:
        """Whether a plain label map is to give only some of its values, as in mask.png#2."""
        return not self.sample.names and bool(self.chosen) and all(one.strip().isdecimal() for one in self.chosen)

    def read(self, scan: Volume) -> np.ndarray:
        return self.classes_of(without_rounding(read_mask(self.file.path, scan, self.chosen)))

    def codes_of(self, mask: StoredMask) -> np.ndarray:
        return codes(mask) if self.cut is None else shades(mask, self.cut.channel) >= self.cut.threshold

    def classes_of(self, mask: StoredMask) -> np.ndarray:
        """0 for the background and 1, 2, ... for the labels in order."""
        values = self.codes_of(mask)
        classes = np.zeros_like(values, np.uint8)
        for code, label in self.classes.items():
            np.copyto(classes, label, where=values == code)
        return classes


@dataclass
class Entry:
    """A case that can be used."""

    case: Case
    name: str  # safe to store
    patient: str | None
    digest: str  # of the voxels
    grid: Volume  # without them
    channels: int
    mask_like: bool  # a further channel has only a few values
    burnt_in_text: bool
    outlines: dict[int, Outline]  # by the number of each observer who outlined it
    group: int = 0  # cases of one patient, or with one scan, share it


@dataclass
class Inspection:
    entry: Entry | None = None
    identity: Identity | None = None
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # each to follow the case's stored name


def inspect(case: Case, observers: tuple[str, ...], structures: tuple[str, ...], require_fits: Fits) -> Inspection:
    if not any(case.masks):
        return Inspection(notes=["nobody outlined this case, so it is left out."])
    try:
        scan = read_scan(case.images)
        found = Inspection(
            identity=scan.series.identity if scan.series else None, notes=_scan_notes(scan, case.images[0])
        )
        require_fits(scan, case.images[0])
    except InputError as error:
        lost = [file for file in case.masks if file and not file.path.exists()]
        also = [f"{case.name}: {file}: there is no such file. Correct the path." for file in lost]
        return Inspection(problems=[f"{case.name}: {error}", *also])

    given = {k: file for k, file in enumerate(case.masks) if file}
    read: list[tuple[MaskFile, StoredMask, Tones]] = []
    for k, file in given.items():
        try:
            if file.path.resolve() in [path.resolve() for path in case.images]:
                raise InputError(f"{file} is the scan itself, not a mask. Name the mask's file.")
            mask = without_rounding(read_mask(file.path, scan, file.structures or structures))
            read.append((file, mask, find_tones(mask, file.path)))
        except InputError as error:
            found.problems.append(f"{case.name}, {observers[k]}: {error}")
        else:
            found.identity = found.identity or mask.identity
    if len(read) < len(given):
        return found

    files, masks, tones = zip(*read, strict=True)
    found.problems += [f"{case.name}: {problem}" for problem in _mismatches(files, masks, scan)]
    outlines = {
        k: Outline(file, mask.names or file.structures or structures, own, sample)
        for k, file, mask, own, sample in zip(given, files, masks, tones, _samples(masks), strict=True)
    }
    found.entry = Entry(
        case=case,
        name=case.name,
        patient=case.patient or (found.identity and found.identity.patient_id) or None,
        digest=digest(scan),
        grid=scan.grid,
        channels=len(scan.data),
        mask_like=len(case.images) > 1 and any(map(_is_mask_like, scan.data[1:])),
        burnt_in_text=bool(scan.series and scan.series.burnt_in_text),
        outlines=outlines,
    )
    return found


def _scan_notes(scan: Volume, path: Path) -> list[str]:
    notes = []
    if scan.data.dtype.kind == "f" and (bad := np.count_nonzero(~np.isfinite(scan.data))):
        if not scan.has_numbers:
            raise InputError(f"{path} {NO_NUMBERS}")
        notes.append(f"{bad:,} voxels of the scan are NaN or infinite; they are given its lowest value.")
    if len(scan.slice_positions) != scan.shape[2]:
        notes.append(f"its slices are unevenly spaced, and are resampled to {scan.spacing[2]:.3g} mm.")
    return notes


def _is_mask_like(channel: np.ndarray) -> bool:
    flat = channel.ravel(order="K")
    glance = flat[:: len(flat) // 10_000 + 1]
    return len(np.unique(glance)) <= _MASK_LIKE and len(distinct_values(channel)) <= _MASK_LIKE


def _marked(mask: StoredMask) -> np.ndarray:
    """Roughly: where it differs from its first corner."""
    marked = mask.values != mask.values[0, 0, 0]
    return marked if mask.clear is None else marked | (mask.clear != mask.clear[0, 0, 0])


def _samples(masks: tuple[StoredMask, ...]) -> list[StoredMask]:
    marked = _marked(masks[0])
    for mask in masks[1:]:
        marked |= _marked(mask)
    random = np.random.default_rng(0)
    on_outlines = np.flatnonzero(marked.T)
    flat = random.integers(marked.size, size=ANYWHERE)
    flat = np.append(flat, random.choice(on_outlines, min(len(on_outlines), _ON_OUTLINES)))
    at = np.unravel_index(flat, marked.shape, order="F")
    return [
        replace(mask, values=mask.values[at], clear=None if mask.clear is None else mask.clear[at]) for mask in masks
    ]


def _mismatches(files: tuple[MaskFile, ...], masks: tuple[StoredMask, ...], scan: Volume) -> list[str]:
    """What the observers' files show about each other."""
    problems = []
    for (file, mask), (other_file, other) in combinations(zip(files, masks, strict=True), 2):
        if not scan.series and mask.identity and other.identity and (cause := conflict(mask.identity, other.identity)):
            problems.append(f"{other_file} is of {cause} than {file}. Check that both belong to this case.")
    placed = next((mask for mask in masks if mask.grid is not None), None)
    for file, mask in zip(files, masks, strict=True):
        if placed and mask.grid is None and scan.affine is not None and _fits_better_turned(mask, placed):
            problems.append(
                f"{file} has no geometry, and fits the other outlines far better mirrored or transposed. "
                "Save it with its scan's geometry."
            )
    return problems


def _fits_better_turned(mask: StoredMask, placed: StoredMask) -> bool:
    marked = _marked(mask)
    target = _marked(placed)
    at = np.nonzero(target)
    total = max(int(marked.sum()) + len(at[0]), 1)
    views = [marked, marked.swapaxes(0, 1)] if marked.shape[0] == marked.shape[1] else [marked]
    dices = [2 * int(view[::x, ::y, ::z][at].sum()) / total for view in views for x, y, z in product((1, -1), repeat=3)]
    return max(dices) > max(dices[0] + _BETTER_TURNED, 0.5)
