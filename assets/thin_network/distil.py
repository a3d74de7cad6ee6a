"""Trains mostyle's thin network to predict VGG16's features. README.md says how the shipped one was made.

python -m assets.thin_network.distil PICTURES -o weights.safetensors
"""

import argparse
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from assets.thin_network.crops import cut_tiles, random_crops
from assets.thin_network.procedural import KINDS
from assets.thin_network.student import Student
from core.app.device import choose_device
from core.app.memory import keep_freed_memory
from core.app.records import write_tensors
from mostyle.features.network import Features, Network
from mostyle.features.vgg import vgg_layers

WIDTHS = (16, 16, 32, 32, 64, 64, 64, 128, 128, 128, 192)
PROCEDURAL_PICTURES = 40
STEPS = 8000
BATCH = 12
RATE = 8e-3
WARMING = 0.02  # the rate rises for this part of the steps,
COOLING = 0.7  # and falls to 0 over this last part
PASTICHES = 2  # of each batch
PASTICHE_STEP = 0.015  # about as large as the engine's steps
PASTICHE_LIFE = 40  # steps, on average


class Pastiches:
    """Crops that the student itself is restyling, a step with each batch.

    An optimiser finds whatever the student sees wrongly. Training on what it finds closes those gaps.
    """

    def __init__(self, crops: Tensor) -> None:
        self.images = crops[:PASTICHES]
        self.aims: list[Tensor] = []

    def mix_into(self, crops: Tensor) -> None:
        self.renewed = torch.rand(PASTICHES, 1, 1, 1, device=crops.device) < 1 / PASTICHE_LIFE
        crops[:PASTICHES] = crops[:PASTICHES].where(self.renewed, self.images)

    def step(self, crops: Tensor, predictions: Features, targets: Features) -> None:
        """Towards the Gram matrices of another crop, which is drawn when a pastiche begins."""
        fresh = self._grams(targets, slice(-PASTICHES, None))
        self.aims = [new.where(self.renewed[:, 0], old) for new, old in zip(fresh, self.aims or fresh, strict=True)]
        loss = sum(map(F.mse_loss, self._grams(predictions, slice(PASTICHES)), self.aims))
        slope = torch.autograd.grad(loss, crops, retain_graph=True)[0][:PASTICHES]
        slope /= slope.square().mean((1, 2, 3), keepdim=True).sqrt() + 1e-20
        self.images = (crops[:PASTICHES].detach() - PASTICHE_STEP * slope.clamp(-2, 2)).clamp(0, 1)

    @staticmethod
    def _grams(features: Features, chosen: slice) -> list[Tensor]:
        maps = [features[name][chosen].flatten(2) for name in ("2_1", "3_1", "4_1")]
        return [rows @ rows.mT / rows.shape[2] for rows in maps]


def distil(teacher: Network, tiles: Tensor, steps: int) -> dict[str, Tensor]:
    teacher_widths = {name: len(layer.kernel) for name, layer in teacher.layers.items()}
    scales = {name: width**-0.5 for name, width in teacher_widths.items()}
    to_unit_variance = {name: layer.metric[0, 0].item() / scales[name] for name, layer in teacher.layers.items()}
    student = Student(WIDTHS, list(teacher_widths.values())).to(teacher.device, memory_format=torch.channels_last)
    learnt = [parameter for parameter in student.parameters() if parameter.requires_grad]
    optimiser = torch.optim.AdamW(learnt, RATE, betas=(0.9, 0.98), weight_decay=0.02, fused=True)
    pastiches = Pastiches(random_crops(tiles, BATCH))

    for step in range(steps):
        done = step / steps
        optimiser.param_groups[0]["lr"] = RATE * min(done / WARMING, 1, (1 - done) / COOLING)
        crops = random_crops(tiles, BATCH)
        pastiches.mix_into(crops)
        targets = {name: maps.mul_(to_unit_variance[name]) for name, maps in teacher(crops).items()}
        with torch.autocast(teacher.device.type, torch.bfloat16, enabled=teacher.dtype == torch.bfloat16):
            predictions = student(teacher.normalised(crops.requires_grad_()))
        errors = torch.stack([F.mse_loss(predictions[name], target) for name, target in targets.items()])
        pastiches.step(crops, predictions, targets)
        optimiser.zero_grad()
        errors.float().mean().backward(inputs=learnt)
        optimiser.step()
        if step % 1000 == 0:
            print(f"step {step}, {done:.0%}: errors", *(f"{error:.2f}" for error in errors.tolist()), flush=True)
    return student.exported(scales)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pictures", type=Path, help="a folder of pictures")
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--steps", type=int, default=STEPS)
    parser.add_argument("--weights", type=Path, help="a local VGG16 file in place of the download")
    arguments = parser.parse_args()

    keep_freed_memory()
    torch.manual_seed(0)
    torch.backends.cudnn.benchmark = True
    random = np.random.default_rng(0)
    teacher = Network(vgg_layers(arguments.weights), choose_device(), thin=False)
    pictures = [Image.open(path).convert("RGB") for path in sorted(arguments.pictures.iterdir())]
    pictures += [draw(random) for draw in islice(cycle(KINDS), PROCEDURAL_PICTURES)]
    tiles = cut_tiles(pictures, random).to(teacher.device)
    write_tensors(arguments.output, distil(teacher, tiles, arguments.steps))


if __name__ == "__main__":
    main()
