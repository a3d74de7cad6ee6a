"""How a prepared scan looks, in its intensities and to the network, beside the training scans."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from math import prod

import numpy as np
import torch
from scipy import ndimage
from scipy.stats import qmc
from torch import Tensor, nn

from moseg.networks.network import Network
from moseg.portable.normalising import apply_z_score, finite_sample
from moseg.portable.plan import Plan

REFERENCES = 64  # training scans that a run remembers
PROBED = 4  # of those, the ones that are also looked at with ordinary changes
PROBES = 6  # such changes
_FRAMINGS = 2  # the last of those change the field of view
_QUANTILES = np.linspace(0.02, 0.98, 25)
_LAYERS = 6  # the first ones answer to texture; later ones to the structure, which a scan may rightly lack
_WINDOW = {2: 48**2, 3: 20**3}  # voxels, by the network's dimensions
_VOXELS = 2**17  # of all windows together, so that a large scan takes no longer
_LARGE = 2**22  # voxels; a larger scan is probed in its middle only
_KNOWN_VARIATION = 0.003  # a direction in which the training scans vary by more than this hardly counts
# Ordinary changes of protocol: in deviations, in voxels, and as an exponent
_NOISE = 0.3
_BLUR = 0.7
_GAMMA = 1.4
# Deviations of the distances' logarithm; a few scans make that a poor guide
_TAIL = 5.5
_MOST_WIDENED = 1.6
_SUSPECT = 0.5  # of the limit
_REFRAMED = 1.5  # times the limit, for a scan of another extent


@dataclass(frozen=True)
class Measure:
    clause: str
    spread: float  # the limit, over the distance that nine in ten training scans have from the other patients'
    least: float  # the limit, however alike the training scans are

    def limit(self, own: np.ndarray) -> float:
        """From each training scan's distance. Where those vary much, as with several protocols, so will new ones."""
        logs = np.log(own.clip(min=1e-6))
        usual = self.spread * np.quantile(own, 0.9)
        far_tail = np.exp(np.median(logs) + _TAIL * logs.std())
        return max(float(np.clip(far_tail, usual, _MOST_WIDENED * usual)), self.least)


_MEASURES = {
    "intensities": Measure("its intensities are distributed differently", spread=4.0, least=0.3),
    "features": Measure("its texture looks different to the network", spread=2.5, least=0.055),
}
Appearance = dict[str, Tensor]


def appearance(plan: Plan, network: Network, image: Tensor) -> Appearance:
    """Of a scan's channels on the working grid. Side channels after them are used if they are there."""
    quantiles = [np.quantile(finite_sample(channel.numpy()), _QUANTILES) for channel in image[: plan.channels]]
    return {
        "intensities": torch.from_numpy(np.concatenate(quantiles)).float(),
        "features": _features(network, _windows(plan, image if len(image) == plan.inputs else plan.with_places(image))),
    }


def references(plan: Plan, network: Network, images: Iterable[tuple[int, Tensor]]) -> dict[str, Tensor]:
    """From the training scans, each with its patient's number.

    For each measure: a row for each scan, what each ordinary change adds to a row, and the limit.
    """
    patients: list[int] = []
    scans: list[Appearance] = []
    probes: list[list[Appearance]] = []
    for patient, image in images:
        patients.append(patient)
        scans.append(appearance(plan, network, image))
        if len(probes) < PROBED:
            probes.append([appearance(plan, network, view) for view in _ordinary_changes(plan, image)])

    found = {}
    for name, measure in _MEASURES.items():
        known = torch.stack([looks[name] for looks in scans])
        own = [_distance(known[k], known[torch.tensor(patients) != patient]) for k, patient in enumerate(patients)]
        changes = torch.stack([torch.stack([view[name] - views[0][name] for view in views]) for views in probes])
        found[name] = known
        found[f"{name}.protocols"] = changes[:, :-_FRAMINGS].mean(0)
        found[f"{name}.framings"] = (known[: len(probes), None] + changes[:, -_FRAMINGS:]).flatten(0, 1)
        found[f"{name}.limit"] = torch.tensor(measure.limit(np.array(own)))
    return found


def strangeness(new: Appearance, known: dict[str, Tensor], framed_alike: bool) -> dict[str, float]:
    """By each measure, the distance from the training scans, with or without an ordinary change, over its limit.

    A scan of another extent holds more or less background, and may differ as far as it likes in the way that does.
    """
    ratios = {}
    for name in _MEASURES:
        rows = known[name] if framed_alike else torch.cat([known[name], known[f"{name}.framings"]])
        limit = float(known[f"{name}.limit"]) * (1 if framed_alike else _REFRAMED)
        ratios[name] = min(_distance(new[name] - change, rows) for change in known[f"{name}.protocols"]) / limit
    return ratios


def differences(
    plan: Plan, network: Network, image: Tensor, known: dict[str, Tensor], framed_alike: bool
) -> tuple[list[str], float]:
    """Of a prepared scan, each as a clause, and none unless it is far outside; then its greatest strangeness."""
    ratios = strangeness(appearance(plan, network, image), known, framed_alike)
    found = [f"{_MEASURES[name].clause} ({ratio:.1f} times the limit)" for name, ratio in ratios.items() if ratio > 1]
    # A negative has nearly the texture of its original, so it can stay within the limit.
    if ratios["features"] > _SUSPECT and not any(plan.windows):
        negative = torch.cat([-image[: plan.channels], image[plan.channels :]])
        if strangeness(appearance(plan, network, negative), known, framed_alike)["features"] < ratios["features"] / 2:
            found.append("its negative looks far more like them")
    return found, max(ratios.values())


def _distance(new: Tensor, known: Tensor) -> float:
    """The root mean square of what the training scans' own variation cannot explain, by ridge regression."""
    mean = known.double().mean(0)
    offset = new - mean
    variation = (known - mean) / len(known) ** 0.5
    ridge = _KNOWN_VARIATION**2 * len(mean) * torch.eye(len(known))
    along = variation @ offset
    explained = along @ torch.linalg.solve(variation @ variation.T + ridge, along)
    return float(((offset @ offset - explained) / len(mean)).clamp(min=0).sqrt())


def _ordinary_changes(plan: Plan, image: Tensor) -> Iterator[Tensor]:
    """The scan as it is; with more noise, less sharpness, and more and less contrast; then narrower and wider."""
    cut = (1 - min((_LARGE / image[0].numel()) ** (1 / 3), 1)) / 2
    voxels = image.numpy()[:, *(slice(int(n * cut), n - int(n * cut)) for n in image.shape[1:])]
    in_plane = [axis < plan.dims for axis in range(3)]
    margins = [n // 8 if changed else 0 for n, changed in zip(voxels.shape[1:], in_plane, strict=True)]
    low = voxels.min()
    width = max(np.ptp(voxels), 1e-6)
    for view in (
        voxels.copy(),
        voxels + np.random.default_rng(0).normal(0, _NOISE, voxels.shape),
        ndimage.gaussian_filter(voxels, [0, *(_BLUR * np.array(in_plane))]),
        low + width * ((voxels - low) / width) ** _GAMMA,
        low + width * ((voxels - low) / width) ** (1 / _GAMMA),
        voxels[:, *(slice(margin, -margin or None) for margin in margins)].copy(),
        np.pad(voxels, [(0, 0), *((2 * margin, 2 * margin) for margin in margins)], "symmetric"),
    ):
        changed = torch.from_numpy(view).float()
        for channel, window in zip(changed, plan.windows, strict=True):
            if not window:
                apply_z_score(channel, None)
        yield changed


def _windows(plan: Plan, image: Tensor) -> Tensor:
    """Small windows, spread evenly over the scan and the same for every scan of its shape."""
    scale = min((_WINDOW[plan.dims] / prod(plan.patch)) ** (1 / plan.dims), 1)
    sides = [max(round(side * scale / step), 1) * step for side, step in zip(plan.patch, plan.multiple, strict=True)]
    sides = [*sides, 1][:3]
    if (lacking := np.maximum(np.subtract(sides, image.shape[1:]), 0)).any():
        image = torch.from_numpy(np.pad(image.numpy(), [(0, 0), *((0, n) for n in lacking)], "symmetric"))
    count = max(min(_VOXELS, 4 * image[0].numel()) // prod(sides), 1)
    starts = qmc.Halton(3, scramble=False).random(count) * (np.subtract(image.shape[1:], sides) + 1)
    windows = [image[:, x : x + sides[0], y : y + sides[1], z : z + sides[2]] for x, y, z in starts.astype(int)]
    return torch.stack(windows).squeeze(4) if plan.dims == 2 else torch.stack(windows)


class _Enough(Exception):
    """Ends the forward pass after the layers that are measured."""


@torch.no_grad()
def _features(network: Network, windows: Tensor) -> Tensor:
    """Each channel's mean and deviation before the first batch norms, in units of the training's deviation."""
    found: list[Tensor] = []
    caller = threading.get_ident()

    def measure(layer: nn.BatchNorm2d, inputs: tuple[Tensor]) -> None:
        if threading.get_ident() != caller:  # another thread is predicting with the same model
            return
        assert layer.running_var is not None
        deviation, mean = torch.std_mean(inputs[0], [0, *range(2, inputs[0].ndim)], correction=0)
        unit = (layer.running_var + layer.eps).sqrt()
        found.append(torch.cat([mean / unit, (deviation / unit + 0.05).log()]))
        if len(found) == min(_LAYERS, len(norms) // 3 + 1):
            raise _Enough

    norms = [layer for layer in network.trunks[0].modules() if isinstance(layer, nn.BatchNorm2d | nn.BatchNorm3d)]
    with ExitStack() as hooks, suppress(_Enough):
        for layer in norms:
            hooks.enter_context(layer.register_forward_pre_hook(measure))
        network(windows.to(network.order.device))
    return torch.cat(found).cpu()
