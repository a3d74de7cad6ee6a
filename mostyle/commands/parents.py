"""A finished run as the start of another."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from torch import Tensor

from core.app.files import Place, replacing
from core.app.progress import Listener, silent
from mostyle.commands.resources import load_networks, require_resources
from mostyle.engine.pixels import luminance
from mostyle.io.pictures import read_picture, resized
from mostyle.io.writing import write_picture
from mostyle.runs.run import Result, Run
from mostyle.runs.sets import SetJob
from mostyle.runs.starting import starting
from mostyle.runs.tensors import with_opacity


class Parent:
    def __init__(self, run: Run, device: str, vgg_file: Place | None) -> None:
        self.run = run
        self.sources = run.sources()
        self.networks = load_networks(run.settings.quality, vgg_file, device)
        self.pyramid = self.job(run, silent).pyramid

    def read(self, path: Path) -> Tensor:
        picture = resized(read_picture(path), self.sources.photo.size)
        return with_opacity(picture, self.networks.thin.device)[:, :3]

    def painted(self, result: Result) -> Tensor:
        """An image in its paintings' colours. Where those were not kept, it gets the tinted photo's."""
        if self.run.painted(result).exists():
            return self.read(self.run.painted(result))
        light = luminance(self.read(self.run.folder / result.file))
        tinted = self.pyramid.tinted(torch.tensor(result.mix), self.pyramid.size)
        return (tinted + light - light.mean() - luminance(tinted) + luminance(tinted).mean()).clamp(0, 1)

    @contextmanager
    def new_folder(self, output: Place | None, stem: str, p: int) -> Iterator[Path]:
        """With the photo and the sources in it."""
        with starting(output, stem) as folder:
            stored = self.run.folder / "sources"
            copied = sum(path.stat().st_size for path in stored.iterdir())
            require_resources(folder, self.sources.photo.size, p, self.networks, copied)
            with replacing(folder / "sources") as partial:
                shutil.copytree(stored, partial, copy_function=shutil.copyfile)
            write_picture(folder / "photo.png", self.sources.photo)
            yield folder

    def job(self, run: Run, progress: Listener) -> SetJob:
        return SetJob(run, self.sources, self.networks, progress)
