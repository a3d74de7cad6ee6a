"""VGG16's pretrained layers: downloaded once, or read from the user's file."""

import pickle
from functools import cache
from itertools import islice
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from core.app.errors import InputError
from core.app.records import write_tensors
from mostyle.features.network import Layer

REPOSITORY = "timm/vgg16.tv_in1k"
REVISION = "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f"
_FILE = "model.safetensors"

# Each convolution's typical deviation on pictures, before and after its ReLU, up to conv5_1
_DEVIATIONS = (
    (0.7, 0.69), (2.0, 1.56), (3.6, 1.74), (4.9, 2.45), (7.4, 3.23), (8.7, 3.26), (9.4, 2.86), (10.5, 2.70),
    (9.2, 1.95), (6.8, 1.07), (4.2, 1.24),
)  # fmt: skip


@cache
def _shapes() -> dict[str, torch.Size]:
    """Of each kernel and its bias, by torchvision's name."""
    from torchvision.models import vgg16

    with torch.device("meta"):
        parameters = vgg16(init_weights=False).features.named_parameters("features")
    return {name: tensor.shape for name, tensor in islice(parameters, 2 * len(_DEVIATIONS))}


def vgg_layers(path: Path | None = None) -> list[Layer]:
    """`path` is a .safetensors or .pth file with torchvision's keys."""
    tensors = _read(path or _download())
    layers = []
    input_deviation = 1.0
    convolutions = [name.removesuffix(".bias") for name in tensors if name.endswith(".bias")]
    for name, (before, after) in zip(convolutions, _DEVIATIONS, strict=True):
        kernel = tensors[f"{name}.weight"]
        bias = tensors[f"{name}.bias"]
        channels = len(kernel)
        metric = torch.eye(channels) * before / after / channels**0.5
        layers.append(Layer(kernel.float() * input_deviation / before, bias.float() / before, metric))
        input_deviation = before
    return layers


def _read(path: Path) -> dict[str, Tensor]:
    try:
        if path.suffix in (".pth", ".pt", ".bin"):
            stored = torch.load(path, map_location="cpu", weights_only=True)
            tensors = {name: stored[name] for name in _shapes()}
        else:
            with safe_open(path, "pt") as file:
                tensors = {name: file.get_tensor(name) for name in _shapes()}
        if {name: tensor.shape for name, tensor in tensors.items()} != _shapes():
            raise KeyError("the layers have other sizes")
        if not all(tensor.isfinite().all() for tensor in tensors.values()):
            raise ValueError("some are NaN or infinite")
    except (
        OSError,
        KeyError,
        ValueError,
        TypeError,
        RuntimeError,
        EOFError,
        SafetensorError,
        pickle.UnpicklingError,
    ) as error:
        raise InputError(
            f"{path} does not hold VGG16's weights ({str(error).splitlines()[0] if str(error) else 'it is empty'}). "
            f"Give model.safetensors from https://huggingface.co/{REPOSITORY}, or torchvision's vgg16 .pth file."
        ) from error
    return tensors


def _download() -> Path:
    """The whole file if the hub's cache has it. Else only the layers in use: 40 MB of its 553."""
    import huggingface_hub as hub

    if isinstance(whole := hub.try_to_load_from_cache(REPOSITORY, _FILE, revision=REVISION), str):
        return Path(whole)
    path = hub.cached_assets_path("mostyle") / f"vgg16-{REVISION[:12]}.safetensors"
    if path.exists():
        return path
    try:
        # One request first: with no network, the reads themselves would retry for half a minute.
        hub.get_hf_file_metadata(hub.hf_hub_url(REPOSITORY, _FILE, revision=REVISION), token=False)
        listed = hub.parse_safetensors_file_metadata(REPOSITORY, _FILE, revision=REVISION, token=False).tensors
        tensors = {}
        with hub.HfFileSystem(token=False).open(f"{REPOSITORY}@{REVISION}/{_FILE}", cache_type="none") as file:
            data_start = 8 + int.from_bytes(file.read(8), "little")  # a safetensors file opens with its header's length
            for name in _shapes():
                start, end = listed[name].data_offsets
                file.seek(data_start + start)
                values = torch.frombuffer(bytearray(file.read(end - start)), dtype=torch.float32)
                tensors[name] = values.view(listed[name].shape)
    except Exception as error:  # the hub passes on the errors of whichever HTTP library it uses
        raise InputError(
            f"The first run at the best quality downloads 40 MB of VGG16, and that failed ({type(error).__name__}). "
            f"Connect to the internet, or fetch model.safetensors from https://huggingface.co/{REPOSITORY} "
            "and pass --weights FILE. The other qualities need no download."
        ) from error
    write_tensors(path, tensors)
    return path
