"""The thin network that ships in assets. assets/thin_network/README.md says how it was made."""

from pathlib import Path

from core.app.records import read_tensors
from mostyle import bundled
from mostyle.features.network import STRIDES, Layer


def thin_layers(path: Path = bundled.THIN_NETWORK) -> list[Layer]:
    tensors = read_tensors(path)
    return [Layer(tensors[f"{name}.kernel"], tensors[f"{name}.bias"], tensors[f"{name}.metric"]) for name in STRIDES]
