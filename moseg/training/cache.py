"""The training cases on disk, inside the run folder, so that memory does not grow with their number."""

import json
import zlib
from collections.abc import Sequence
from math import prod
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import torch

from core.app.errors import InputError
from core.app.records import reading
from moseg.cases.validation import Outlined
from moseg.io.volume import Volume
from moseg.portable.plan import Plan
from moseg.portable.resampling import resample_classes

CACHE = "cache"
_CENTRES = 256  # voxels of each label, round which patches are cut
_LARGEST = 1e4  # within float16


class Cache:
    """Each case as it was read, for scoring, and as prepared under the plan, for patches."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.starting_weights = folder / "start.safetensors"  # of a run that continues another

    def checkpoint(self, fold: int) -> Path:
        return self.folder / f"fold-{fold + 1}.safetensors"

    def store(self, index: int, case: Outlined) -> None:
        placed = {} if case.scan.affine is None else {"affine": case.scan.affine}
        arrays = {"scan": case.scan.data, "masks": case.masks, "outlined": case.outlined, **placed}
        np.savez(self.folder / f"{index}.npz", name=case.name, **arrays)  # type: ignore[arg-type]

    def load(self, index: int) -> Outlined:
        path = self.folder / f"{index}.npz"
        with reading(path), np.load(path) as stored:
            masks = stored["masks"]
            outlined = stored.get("outlined", np.ones(len(masks), bool))  # format 1 had every outline
            return Outlined(str(stored["name"]), Volume(stored["scan"], stored.get("affine")), masks, outlined)

    def prepare(self, index: int, case: Outlined, plan: Plan) -> tuple[int, ...]:
        """Write the image and mask channels as one float16 array, with some voxels of each label. Returns its shape."""
        image = plan.resampled(case.scan)
        masks = resample_classes(plan.orientation(case.scan).apply(case.masks), tuple(image.shape[1:]))
        data = torch.cat([image.clamp_(-_LARGEST, _LARGEST).half(), masks.half()]).numpy()
        centres = []
        for label in range(1, len(plan.labels) + 1):
            marked = np.flatnonzero((masks.numpy() == label).any(0))
            if len(marked):
                centres += np.random.default_rng(index).choice(marked, _CENTRES).tolist()
        contents = {"f16": np.ascontiguousarray(data), "centres": np.array(centres, np.int64)}
        for suffix, array in contents.items():
            (self.folder / f"{index}.{suffix}").write_bytes(array.data)
        checksums = {suffix: zlib.crc32(array.data) for suffix, array in contents.items()}
        (self.folder / f"{index}.json").write_text(json.dumps(checksums))
        return data.shape

    def finish(self, shapes: Sequence[tuple[int, ...]]) -> None:
        (self.folder / "shapes.json").write_text(json.dumps(shapes))

    def is_finished(self) -> bool:
        return (self.folder / "shapes.json").is_file()

    def require_whole(self, cases: int) -> None:
        """A copy that was cut short lacks files, or has them short or filled with zeros."""
        shapes = self.shapes()
        for index in range(cases):
            with reading(stored := self.folder / f"{index}.npz"), ZipFile(stored) as archive:
                self._require(archive.testzip() is None, stored)
            with reading(voxels := self.folder / f"{index}.f16"):
                self._require(voxels.stat().st_size == 2 * prod(shapes[index]), voxels)
            with reading(centres := self.folder / f"{index}.centres"):
                self._require(centres.stat().st_size % (8 * _CENTRES) == 0, centres)
            if (listed := self.folder / f"{index}.json").exists():  # format 1 had no checksums
                with reading(listed):
                    for suffix, checksum in json.loads(listed.read_text()).items():
                        path = self.folder / f"{index}.{suffix}"
                        self._require(zlib.crc32(path.read_bytes()) == checksum, path)

    @staticmethod
    def _require(whole: bool, path: Path) -> None:
        if not whole:
            raise InputError(f"{path} is damaged, as by a copy that was cut short. Copy the run again, or train anew.")

    def shapes(self) -> list[tuple[int, ...]]:
        path = self.folder / "shapes.json"
        with reading(path):
            return [tuple(shape) for shape in json.loads(path.read_text())]

    def voxels(self, index: int, shape: tuple[int, ...]) -> np.ndarray:
        """Mapped, not read. A mapping that is dropped after use leaves no pages in this process."""
        return np.memmap(f"{self.folder}/{index}.f16", np.float16, "r", shape=shape)

    def centres(self, index: int) -> np.ndarray:
        return np.fromfile(f"{self.folder}/{index}.centres", np.int64)
