"""VGG16's pretrained weights: downloaded once, or read from the user's file."""

import pickle
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from core.app.errors import InputError

REPOSITORY, REVISION = "timm/vgg16.tv_in1k", "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f"
_FILE = "model.safetensors"
# The convolutions up to conv5_1: torchvision's index, and the output and input channels.
_LAYERS = {
    0: (64, 3), 2: (64, 64), 5: (128, 64), 7: (128, 128), 10: (256, 128), 12: (256, 256), 14: (256, 256),
    17: (512, 256), 19: (512, 512), 21: (512, 512), 24: (512, 512),
}  # fmt: skip


def load_weights(path: Path | None = None) -> list[tuple[Tensor, Tensor]]:
    """Each convolution's kernel and bias. `path` is a .safetensors or .pth file with torchvision's keys."""
    path = path or _download()
    names = [f"features.{index}.{part}" for index in _LAYERS for part in ("weight", "bias")]
    try:
        if path.suffix in (".pth", ".pt", ".bin"):
            stored = torch.load(path, map_location="cpu", weights_only=True)
            tensors = [stored[name] for name in names]
        else:
            with safe_open(path, "pt") as file:
                tensors = [file.get_tensor(name) for name in names]
        if [kernel.shape[:2] for kernel in tensors[::2]] != list(_LAYERS.values()):
            raise KeyError("the layers have other sizes")
    except (OSError, KeyError, TypeError, RuntimeError, EOFError, SafetensorError, pickle.UnpicklingError) as error:
        raise InputError(
            f"{path} does not hold VGG16's weights ({str(error).splitlines()[0] if str(error) else 'it is empty'}). "
            f"Give model.safetensors from https://huggingface.co/{REPOSITORY}, or torchvision's vgg16 .pth file."
        ) from error
    return list(zip(tensors[::2], tensors[1::2], strict=True))


def _download() -> Path:
    import huggingface_hub as hub

    if isinstance(cached := hub.try_to_load_from_cache(REPOSITORY, _FILE, revision=REVISION), str):
        return Path(cached)
    try:
        # One request first: with no network, the download itself would retry for half a minute.
        hub.get_hf_file_metadata(hub.hf_hub_url(REPOSITORY, _FILE, revision=REVISION), token=False)
        return Path(hub.hf_hub_download(REPOSITORY, _FILE, revision=REVISION, token=False))
    except Exception as error:  # the hub passes on the errors of whichever HTTP library it uses
        raise InputError(
            f"The first run downloads VGG16's weights (553 MB), and that failed ({type(error).__name__}). "
            f"Connect to the internet, or fetch model.safetensors from https://huggingface.co/{REPOSITORY} "
            "and pass --weights FILE."
        ) from error
