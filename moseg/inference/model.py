"""A finished run, ready to outline scans."""

from pathlib import Path

from core.app.device import choose_device
from core.app.errors import InputError
from core.app.files import Place, as_paths
from core.app.memory import keep_freed_memory, require_memory
from core.app.records import read_tensors
from moseg.inference.appearance import differences
from moseg.inference.prediction import Prediction, disagreement
from moseg.inference.windows import infer, memory_to_infer
from moseg.io.scans import read_scan
from moseg.io.volume import SMALLER, Volume
from moseg.io.writers import Masks
from moseg.planning.plan import UnlikeScanError
from moseg.runs import Run, open_run


class DoubtfulScanError(UnlikeScanError):
    """The network could take the scan, so insisting gets past this."""

    @property
    def finding(self) -> str:
        """The message without its remedy, which is the command line's."""
        return self.args[0]

    def __str__(self) -> str:
        return f"{self.finding} Check the file, or outline it anyway with --insist."


class Model:
    """A finished run's networks, loaded once: call it on a scan.

    A scan that is far from all the training scans raises `UnlikeScanError`, unless you `insist`.
    """

    def __init__(self, run: Place | Run, device: str = "auto", *, insist: bool = False) -> None:
        self.run, self.insist = run if isinstance(run, Run) else open_run(run), insist
        self.run.require_finished()
        self.networks = [self.run.network(fold, choose_device(device)) for fold in range(self.run.settings.folds)]
        self.references = read_tensors(self.run.appearance_file) if self.run.domain else {}
        self._first_network = self.networks[0]  # the references are as it sees them
        keep_freed_memory()

    def read(self, *paths: Place) -> Volume:
        """A scan that this model can take, from one file or series, or one for each channel in the run's order."""
        scan = read_scan(as_paths(paths))
        self.require_fits(scan, Path(paths[0]))
        self._require_like_training(scan)
        return scan

    def require_fits(self, scan: Volume, path: Path) -> None:
        """What no insisting can change."""
        self.run.plan.require_fits(scan, path)
        try:
            require_memory(memory_to_infer(self.run.plan, self.run.p, scan), f"Outlining {path}", SMALLER)
        except InputError:
            self._require_like_training(scan)  # a wrong voxel size is the likelier cause
            raise

    def __call__(self, scan: Volume) -> Prediction:
        self._require_like_training(scan)
        plan = self.run.plan
        image = plan.prepare(scan)
        if self.run.domain and not self.insist:
            framed_alike = self.run.domain.is_framed_alike(scan, plan)
            _refuse_if(differences(plan, self._first_network, image, self.references, framed_alike), scan)
        return Prediction(plan, scan, infer(plan, self.networks, image))

    def _require_like_training(self, scan: Volume) -> None:
        if self.run.domain and not self.insist:
            _refuse_if(self.run.domain.differences(scan, self.run.plan), scan)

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


def _refuse_if(found: list[str], scan: Volume) -> None:
    if found:
        raise DoubtfulScanError(
            f"{scan.path or 'The scan'} is unlike the run's training scans: {'; '.join(found)}. "
            "Its masks would probably be wrong."
        )
