"""What a run folder stores: a versioned JSON record and safetensors files. Neither can run code."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any
from zipfile import BadZipFile

from core.app.errors import InputError
from core.app.files import replacing, write_text

if TYPE_CHECKING:
    from torch import Tensor

RECORD = "run.json"


def write_record(folder: Path, app: str, version: int, content: dict[str, Any]) -> None:
    record = {"format": app, "format_version": version, **content}
    write_text(folder / RECORD, json.dumps(record, indent=1, allow_nan=False) + "\n")


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Report a failure to make sense of a stored file as damage to that file."""
    from safetensors import SafetensorError

    try:
        yield
    except (
        OSError,
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        RuntimeError,
        BadZipFile,
        SafetensorError,
    ) as error:
        raise InputError(
            f"{path} is missing or damaged ({str(error)[:120]}). Restore it from a copy, or run again."
        ) from error


@contextmanager
def read_record(folder: Path, app: str, version: int) -> Iterator[dict[str, Any]]:
    path = folder / RECORD
    if not path.is_file():
        raise InputError(f"{folder} is not a run folder: it has no {RECORD}. Give a folder that {app} made.")
    with reading(path):
        record = json.loads(path.read_bytes())
        if record["format"] != app:
            raise InputError(f"{folder} was made by {record['format']}. Give a folder that {app} made.")
        if record["format_version"] > version:
            raise InputError(
                f"{folder} has format version {record['format_version']}, and this {app} reads up to {version}. "
                f"Upgrade {app} to open it."
            )
        yield record


def write_tensors(path: Path, tensors: "dict[str, Tensor]") -> None:
    from safetensors.torch import save

    with replacing(path) as partial:  # the copies are for networks that list a layer under two names
        partial.write_bytes(
            save({name: tensor.detach().cpu().contiguous().clone() for name, tensor in tensors.items()})
        )


def read_tensors(path: Path) -> "dict[str, Tensor]":
    from safetensors.torch import load

    with reading(path):
        return load(path.read_bytes())
