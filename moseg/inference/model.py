"""A finished run, ready to outline scans."""

from pathlib import Path

from core.app.device import choose_device
from core.app.files import Place, as_paths
from core.app.memory import keep_freed_memory, require_memory
from moseg.inference.prediction import Prediction, disagreement
from moseg.inference.windows import infer, memory_to_infer
from moseg.io.scans import read_scan
from moseg.io.volume import SMALLER, Volume
from moseg.io.writers import Masks
from moseg.runs import Run, open_run


class Model:
    """A finished run's networks, loaded once: call it on a scan."""

    def __init__(self, run: Place | Run, device: str = "auto") -> None:
        self.run = run if isinstance(run, Run) else open_run(run)
        self.run.require_finished()
        self.networks = [self.run.network(fold, choose_device(device)) for fold in range(self.run.settings.folds)]
        keep_freed_memory()

    def read(self, *paths: Place) -> Volume:
        """A scan that this model can take, from one file or series, or one for each channel."""
        scan = read_scan(as_paths(paths))
        self.require_fits(scan, Path(paths[0]))
        return scan

    def require_fits(self, scan: Volume, path: Path) -> None:
        self.run.plan.require_fits(scan, path)
        require_memory(memory_to_infer(self.run.plan, self.run.p, scan), f"Outlining {path}", SMALLER)

    def __call__(self, scan: Volume) -> Prediction:
        return infer(self.run.plan, self.networks, scan)

    def masks(self, prediction: Prediction, at: float | None = None) -> Masks:
        """All p masks, or the one at `at`, named for writing."""
        run = self.run
        if at is not None:
            return Masks(prediction.scan, run.plan.labels, {f"at-{at:g}": prediction.mask(at)}, [f"mask at {at:g}"])
        ends = {1: f" ({run.observers[0]})", run.p: f" ({run.observers[-1]})"} if run.p > 1 else {}
        classes = {str(k): mask for k, mask in enumerate(prediction.masks(), 1)}
        titles = [f"mask {k}{ends.get(k, '')}" for k in range(1, run.p + 1)]
        outvoted = disagreement(list(classes.values())) if run.p > 1 else None
        return Masks(prediction.scan, run.plan.labels, classes, titles, outvoted)
