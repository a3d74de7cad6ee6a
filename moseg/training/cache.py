"""The training cases on disk, inside the run folder, so that memory does not grow with their number."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from core.app.records import reading
from moseg.cases.validation import Outlined
from moseg.io.volume import Volume
from moseg.planning.plan import Plan
from moseg.planning.transforms import resample_classes

_CENTRES = 256


class Cache:
    """Each case as it was read, for scoring, and as prepared under the plan, for patches."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def store(self, index: int, case: Outlined) -> None:
        placed = {} if case.scan.affine is None else {"affine": case.scan.affine}
        np.savez(self.folder / f"{index}.npz", name=case.name, scan=case.scan.data, masks=case.masks, **placed)  # type: ignore[arg-type]

    def load(self, index: int) -> Outlined:
        path = self.folder / f"{index}.npz"
        with reading(path), np.load(path) as stored:
            return Outlined(str(stored["name"]), Volume(stored["scan"], stored.get("affine")), stored["masks"])

    def prepare(self, index: int, plan: Plan) -> tuple[int, ...]:
        """Write the image and mask channels as one float16 array, with some voxels of each label. Returns its shape."""
        case = self.load(index)
        image = plan.prepare(case.scan)
        masks = resample_classes(plan.orientation(case.scan).apply(case.masks), tuple(image.shape[1:]))
        data = torch.cat([image.clamp_(-1e4, 1e4).half(), masks.half()]).numpy()
        centres = []
        for label in range(1, len(plan.labels) + 1):
            marked = np.flatnonzero((masks.numpy() == label).any(0))
            centres += np.random.default_rng(index).choice(marked, _CENTRES * bool(len(marked))).tolist()
        data.tofile(self.folder / f"{index}.f16")
        np.array(centres, np.int64).tofile(self.folder / f"{index}.centres")
        return data.shape

    def finish(self, shapes: Sequence[tuple[int, ...]]) -> None:
        (self.folder / "shapes.json").write_text(json.dumps(shapes))

    def shapes(self) -> list[tuple[int, ...]]:
        path = self.folder / "shapes.json"
        with reading(path):
            return [tuple(shape) for shape in json.loads(path.read_text())]

    def voxels(self, index: int, shape: tuple[int, ...]) -> np.ndarray:
        """Mapped, not read. A mapping that is dropped after use leaves no pages in this process."""
        return np.memmap(f"{self.folder}/{index}.f16", np.float16, "r", shape=shape)

    def centres(self, index: int) -> np.ndarray:
        return np.fromfile(f"{self.folder}/{index}.centres", np.int64)
