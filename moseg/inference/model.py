"""A finished run, ready to outline scans."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from core.app.device import choose_device
from core.app.errors import InputError
from core.app.files import Place, as_paths
from core.app.memory import require_memory
from core.app.records import read_tensors
from moseg.inference.appearance import differences
from moseg.inference.arrays import Layout, from_array
from moseg.inference.ensemble import infer, memory_to_infer
from moseg.inference.fragility import probe
from moseg.inference.prediction import Prediction
from moseg.inference.ways import Ways
from moseg.io.scans import read_scan
from moseg.io.volume import SMALLER, Volume
from moseg.networks.network import Network
from moseg.planning.fitting import UnlikeScanError, require_fits
from moseg.portable.calibration import Calibration
from moseg.portable.maps import Decoding, Maps
from moseg.runs import Run, open_run


def ways_of(run: Run, networks: Sequence[Network]) -> Ways:
    mixtures = np.mean([network.mixtures.cpu().numpy() for network in networks], 0, float)
    return Ways(run.observers, mixtures, run.settings.anonymous)


def decoding_of(run: Run, ways: Ways) -> Decoding:
    return Decoding(run.plan, ways.shares, ways.anonymous, run.calibration or Calibration())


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
        self.run = run if isinstance(run, Run) else open_run(run)
        self.insist = insist
        self.run.require_finished()
        self.networks = [self.run.network(fold, choose_device(device)) for fold in range(self.run.settings.folds)]
        self.references = read_tensors(self.run.appearance_file) if self.run.domain else {}
        self._first_network = self.networks[0]  # the references are as it sees them
        self.ways = ways_of(self.run, self.networks)
        self.decoding = decoding_of(self.run, self.ways)

    def read(self, *paths: Place) -> Volume:
        """A scan that this model can take, from one file or series, or one for each channel in the run's order."""
        scan = read_scan(as_paths(paths))
        self.require_fits(scan, Path(paths[0]))
        self._require_like_training(scan)
        return scan

    def require_fits(self, scan: Volume, path: Path) -> None:
        """What no insisting can change."""
        require_fits(self.run.plan, scan, path)
        try:
            require_memory(memory_to_infer(self.run.plan, self.run.p, scan), f"Outlining {path}", SMALLER)
        except InputError:
            self._require_like_training(scan)  # a wrong voxel size is the likelier cause
            raise

    def __call__(
        self,
        scan: Volume | ArrayLike,
        *,
        affine: ArrayLike | None = None,
        spacing: Sequence[float] | None = None,
        axes: str | None = None,
    ) -> Prediction:
        """Outline what `read` gave, or an array with its channels last.

        A picture's array has rows and then columns. Any other needs its place in the patient: `affine` as nibabel
        gives it, or each axis's `spacing` in millimetres with `axes`, the side that each runs towards, such as "RAS".
        """
        run = self.run
        plan = self.run.plan
        if isinstance(scan, Volume):
            layout = Layout.of(scan)
        else:
            scan, layout = from_array(scan, plan, affine, spacing, axes)
            self.require_fits(scan, Path("The array"))
        self._require_like_training(scan)
        image = plan.prepare(scan)
        strangeness = 0.0
        if run.domain:
            framed_alike = run.domain.is_framed_alike(scan, plan)
            found, strangeness = differences(plan, self._first_network, image, self.references, framed_alike)
            if not self.insist:
                _refuse_if(found, scan)
            if found or run.domain.differences(scan, plan):
                strangeness = max(strangeness, 1)
        maps = Maps(self.decoding, scan, infer(plan, self.networks, image))
        return Prediction(run, self.ways, scan, maps, layout, strangeness, probe(maps, self._first_network, image))

    def _require_like_training(self, scan: Volume) -> None:
        if self.run.domain and not self.insist:
            _refuse_if(self.run.domain.differences(scan, self.run.plan), scan)


def _refuse_if(found: list[str], scan: Volume) -> None:
    if found:
        raise DoubtfulScanError(
            f"{scan.path or 'The scan'} is unlike the run's training scans: {'; '.join(found)}. "
            "Its masks would probably be wrong."
        )
