"""`moseg export`: the ensemble as a MONAI bundle, or as one ONNX file with its preprocessing described."""

import json
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from core.app.errors import InputError, require_choice, require_extra
from core.app.files import Place, filling, replacing, require_new_file, write_text
from moseg.commands.bundle import write_bundle
from moseg.inference.model import Model
from moseg.runs import Run
from moseg.settings import EXPORTS


class _Ensemble(nn.Module):
    def __init__(self, model: Model) -> None:
        super().__init__()
        self.networks = model.networks
        self.registered = nn.ModuleList(self.networks)

    def forward(self, image: Tensor) -> Tensor:
        return torch.stack([network.probabilities(image) for network in self.networks]).mean(0)


def export(run: Place | Run, output: Place, format: str = "onnx") -> Path:
    """Write `output` as a bundle's folder; or as ONNX, described in JSON beside it and in its metadata."""
    path = Path(output)
    require_choice("The format", format, EXPORTS)
    if (path.suffix == ".onnx") != (format == "onnx"):
        raise InputError(
            f"{path} does not suit the format {format}. Give model.onnx, or a folder with --format bundle."
        )
    if format == "onnx":
        require_extra("onnxscript", "onnx", "Exporting to ONNX")
    model = Model(run, "cpu")
    ensemble = _Ensemble(model).eval().to(memory_format=torch.contiguous_format)  # type: ignore[call-overload]
    if format == "onnx":
        _write_onnx(path, model, ensemble)
        return path
    require_new_file(path, 2e8)
    with filling(path) as partial:
        write_bundle(partial, model, ensemble)
    return path


def _write_onnx(path: Path, model: Model, ensemble: nn.Module) -> None:
    for file in (path, path.with_suffix(".json")):
        require_new_file(file, 1e8)
    plan = model.run.plan
    description = json.dumps(_description(model), indent=1)
    sizes = {0: torch.export.Dim("batch")} | {
        axis: step * torch.export.Dim(name) if step > 1 else torch.export.Dim(name)
        for axis, (name, step) in enumerate(zip("xyz", plan.multiple, strict=False), 2)
    }
    example = torch.zeros(2, plan.inputs, *(2 * side for side in plan.patch))
    with warnings.catch_warnings(action="ignore"), _only_errors(logging.getLogger("torch.onnx")):
        program = torch.onnx.export(
            ensemble,
            (example,),
            input_names=["image"],
            output_names=["probabilities"],
            dynamic_shapes=[sizes],
            verbose=False,
        )
    assert program is not None
    _remove_provenance(program.model)
    program.model.metadata_props["moseg"] = description
    with replacing(path) as partial:
        program.save(partial, external_data=False)
    write_text(path.with_suffix(".json"), description + "\n")


@contextmanager
def _only_errors(logger: logging.Logger) -> Iterator[None]:
    before = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(before)


def _remove_provenance(model: Any) -> None:
    """The exporter notes, on every node and value, the Python lines that made it, with their files' paths."""
    for graph in [*model.graphs(), *model.functions.values()]:
        values = [*graph.inputs, *getattr(graph, "initializers", {}).values()]
        for part in [model, graph, *graph, *values, *(value for node in graph for value in node.outputs)]:
            part.metadata_props.clear()
            part.doc_string = None


def _description(model: Model) -> dict[str, object]:
    run = model.run
    plan = model.run.plan
    return {
        "steps": [
            "Arrange the scan as (batch, channels, *axes), each axis running towards the side named in `axes`. "
            "A 2D network takes a volume's slices along the last axis as its batch.",
            "Normalise each channel. With a window (low, high, mean, deviation): clip, subtract and divide. "
            "With null: subtract the scan's mean and divide by its standard deviation.",
            "If the channel has `limits`, voxels beyond them are clipped first and count for neither. A limit is "
            "the median plus its number times the range from the 2nd to the 98th percentile, all taken over the "
            "voxels above the 0.5th percentile.",
            "Resample linearly to `spacing`, keeping the extent; average first along an axis that shrinks over "
            "1.5 times.",
            "For each of `sides` (axis, reach), append a channel: the index along that axis minus the body's centre, "
            "over the reach, clipped to -1 and 1. The centre is the mean index of the voxels of the first channel "
            "that are at least 15% of the way from its 1st to its 99th percentile.",
            "If `centre_reach` is not 0, append a channel: 1 minus the distance from the scan's middle over that "
            "reach, in the units of `spacing`, and at least 0.",
            "Pad with zeros, half before (rounded down) and half after, to at least `least_size` and a multiple "
            "of `multiple_of`.",
            "The output is (batch, masks, labels, *axes), from the first observer's end to the last's. Crop and "
            "resample it back.",
            "The background's probability is 1 minus the labels' sum. Each voxel takes the most probable.",
            "The observers' probability is the outputs' sum, weighted by `shares`. `outer` is where that reaches "
            "`band`, and `inner` where it is over 1 minus `band`. If `anonymous`, the outputs are the ranks, and "
            "moseg cuts its masks from this probability instead; a MONAI bundle does so too.",
        ],
        "axes": ["right", "down"] if plan.pictures else plan.axes,
        "channels": plan.channels,
        "channel_names": run.channels,
        "windows": plan.windows,
        "limits": plan.limits,
        "sides": plan.sides,
        "centre_reach": plan.centre_reach,
        "spacing": plan.spacing,
        "least_size": plan.patch,
        "multiple_of": plan.multiple,
        "labels": plan.labels,
        "observers": run.observers,
        "label_names": run.legend.titles,
        "masks": run.p,
        "ways": model.ways.describe_all(),
        "anonymous": model.decoding.anonymous,
        "shares": model.decoding.shares,
        "band": model.decoding.calibration.level / 255,
    }
