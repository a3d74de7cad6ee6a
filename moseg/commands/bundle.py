"""A run as a MONAI bundle, which needs MONAI and nothing of this project."""

import io
import json
import shutil
import warnings
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from zipfile import ZipFile

import torch
from torch import nn

import moseg.portable
from moseg.inference.model import Model

_RESULTS = ("consensus", "inner", "outer", "probability")
_README = """# Masks between observers

Research software, not a medical device. `configs/metadata.json` says what each mask and label is.

    python -m monai.bundle run --config_file configs/inference.json --bundle_root . --input SCAN --output_dir masks

Run it in this folder. SCAN is a NIfTI file, or a picture if the network learnt from pictures, or a folder of them.
Several channels come in one file. Unlike `moseg predict`, it outlines whatever it is given, however unlike the
training scans.
"""


def write_bundle(folder: Path, model: Model, ensemble: nn.Module) -> None:
    plan = model.run.plan
    for part in ("configs", "docs", "models"):
        (folder / part).mkdir()
    shutil.copytree(
        Path(moseg.portable.__file__).parent, folder / "scripts", ignore=shutil.ignore_patterns("__pycache__")
    )
    for name, content in {"inference": _inference(model), "metadata": _metadata(model)}.items():
        (folder / f"configs/{name}.json").write_text(json.dumps(content, indent=1) + "\n", encoding="utf-8")
    (folder / "docs/README.md").write_text(_README, encoding="utf-8")
    (folder / "LICENSE").write_text(
        "The scripts are under the MIT licence. The weights are their trainer's to license.\n"
    )
    torch.save(ensemble.state_dict(), folder / "models/model.pt")
    with warnings.catch_warnings(action="ignore"):
        traced = torch.jit.trace(ensemble, torch.zeros(2, plan.inputs, *plan.patch), check_trace=False)
        _save_without_paths(traced, folder / "models/model.ts")


def _save_without_paths(traced: torch.jit.ScriptModule, path: Path) -> None:
    """TorchScript notes the Python lines that made each step, with their files' paths, in entries of their own."""
    whole = io.BytesIO()
    torch.jit.save(traced, whole)
    with ZipFile(whole) as source, ZipFile(path, "w") as target:
        for entry in source.namelist():
            if not entry.endswith(".debug_pkl"):
                target.writestr(entry, source.read(entry))


def _inference(model: Model) -> dict[str, object]:
    run = model.run
    is_picture = run.plan.pictures and run.plan.dims == 2
    names = [*map(str, range(1, run.p + 1)), *_RESULTS]
    whole_numbers = "uint8" if run.plan.labels[-1] < 256 else "uint16"
    savers = [
        {
            "_target_": "SaveImaged",
            "keys": name,
            "output_dir": "@output_dir",
            "output_postfix": name,
            "output_ext": ".png" if is_picture else ".nii.gz",
            "output_dtype": "float32" if name == "probability" and not is_picture else whole_numbers,
            "resample": False,
        }
        for name in names
    ]
    return {
        "imports": ["$import sys", "$import torch"],
        "bundle_root": ".",
        "input": "$@bundle_root + '/input'",
        "output_dir": "$@bundle_root + '/masks'",
        "device": "$torch.device('cuda' if torch.cuda.is_available() else 'cpu')",
        "network": "$torch.jit.load(@bundle_root + '/models/model.ts', map_location=@device)",
        "decoding": {"_target_": "scripts.bundle.decoding", **asdict(model.decoding)},
        "datalist": {"_target_": "scripts.bundle.scans", "place": "@input"},
        "preprocessing": {
            "_target_": "Compose",
            "transforms": [
                {"_target_": "LoadImaged", "keys": "image", "ensure_channel_first": True},
                {"_target_": "scripts.bundle.Prepared", "decoding": "@decoding"},
            ],
        },
        "inferer": {"_target_": "scripts.bundle.Windows", "decoding": "@decoding", "device": "@device"},
        "postprocessing": {
            "_target_": "Compose",
            "transforms": [{"_target_": "scripts.bundle.Masks", "decoding": "@decoding"}, *savers],
        },
        "initialize": ["$sys.path.insert(0, @bundle_root)"],
        "run": [
            "$[@postprocessing(case | {'outputs': @inferer(case['input'], @network)}) and None "
            "for case in (@preprocessing({'image': path}) for path in @datalist)]"
        ],
    }


def _metadata(model: Model) -> dict[str, object]:
    run = model.run
    plan = model.run.plan
    shape = [f"{step}*{letter}" for step, letter in zip(plan.multiple, "xyz", strict=False)]
    shared = {"type": "image", "dtype": "float32", "spatial_shape": shape, "is_patch_data": True}
    channels = [
        *(run.channels if len(run.channels) == plan.channels else [""] * plan.channels),
        *["place"] * (plan.inputs - plan.channels),
    ]
    outputs = [f"{way}, {title}" for way in model.ways.describe_all() for title in run.legend.titles]
    return {
        "version": "1.0.0",
        "monai_version": version("monai"),
        "pytorch_version": version("torch"),
        "numpy_version": version("numpy"),
        "required_packages_version": {name: version(name) for name in ("nibabel", "scipy", "pillow")},
        "task": "Segmentation between observers",
        "description": f"{run.p} masks for each scan, with their consensus, inner and outer masks and probability.",
        "intended_use": "Research, not a medical device.",
        "authors": "",
        "copyright": "",
        "masks": dict(enumerate(model.ways.describe_all(), 1)),
        "labels": dict(zip(run.legend.labels, run.legend.titles, strict=True)),
        "network_data_format": {
            "inputs": {"image": shared | _channels("magnitude", [name or "image" for name in channels], [])},
            "outputs": {"pred": shared | _channels("segmentation", outputs, [0, 1])},
        },
    }


def _channels(form: str, names: list[str], value_range: list[int]) -> dict[str, object]:
    return {
        "format": form,
        "num_channels": len(names),
        "channel_def": dict(enumerate(names)),
        "value_range": value_range,
    }
