"""Scores sets of five 512 px images: each spreading method, and the engine with each of its tricks switched off.

python benchmarks/style_look.py JUDGE.py PAIRS.txt [hv linear cosmos "no faces" ... | tricks] [--sheets FOLDER]

PAIRS.txt has a photo and its paintings on each line, separated by tabs. JUDGE.py scores images in a network that
mostyle does not use; docs/performance.md says what it measures. Evenness is the shortest step between neighbours over
the longest: between their scores, and between the pictures themselves in the judge's network.
"""

import argparse
import sys
from dataclasses import replace
from importlib import import_module
from multiprocessing import Pool
from pathlib import Path
from typing import Any

import numpy as np
import torch
from measure import header, row

from mostyle.commands.resources import load_networks
from mostyle.engine.optimiser import Optimiser
from mostyle.engine.roles import assign_mixes
from mostyle.engine.schedule import set_stages
from mostyle.engine.state import first_state
from mostyle.engine.tuning import TUNING
from mostyle.io.pictures import fitted_size, read_picture, resized
from mostyle.runs.sources import Sources
from mostyle.runs.tensors import pyramid_of, to_picture, to_tensor
from mostyle.settings import METHODS, Settings
from mostyle.views.sheet import contact_sheet

TRICKS: dict[str, dict[str, Any]] = {
    "no moments": {"moments": 0.0},
    "no pixel patterns": {"pattern": 0.0},
    "no bonus for lacking marks": {"variety": 0.0},
    "no tinted photo": {"tint": 0.0},
    "no limit on contrast": {"most_contrast": 100.0},
    "no holding of the composition": {"composition": 0.0},
    "no faces": {"faces": 0.0},
    "no sparing of plain areas": {"spared": 0.0},
    "no flattened colours": {"flattening": 0.0},
    "no deepened shadows": {"shadows": 0.0},
    "no bonus, composition or shadows": {"variety": 0.0, "composition": 0.0, "shadows": 0.0},
    "no restored lines": {"lines": 0.0},
    "no loosened skies": {"loosening": 1.0},
    "no leader": {"leading": 0.0},
    "no jitter": {"jitter": 0},
    "no softened steps": {"crispness": 1.0},
    "no photo detail": {"detail_gone": 1e-6},
}
CPU = torch.device("cpu")


def paint(paths: list[Path], settings: Settings, changes: dict[str, Any]) -> list[torch.Tensor]:
    """A set, nearest to the photo first, rounded as its files would be."""
    photo, *paintings = map(read_picture, paths)
    sources = Sources(
        resized(photo, fitted_size(photo.size, settings.long_side)), paintings, None, [None] * len(paintings)
    )
    networks = load_networks(settings.quality, None, "auto")
    pyramid = replace(pyramid_of(sources, settings, networks.thin.device), tuning=replace(TUNING, **changes))
    mixes = assign_mixes(settings.p, len(paintings), styles_only=False)
    optimiser = Optimiser(networks, pyramid)
    for state in optimiser.run(first_state(pyramid, set_stages(pyramid.size, settings), mixes)):  # noqa: B007
        pass
    order = optimiser.distances(state.images, mixes)[:, 0].argsort()
    return [to_tensor(to_picture(image), CPU) for image in state.images[order]]


def _evenness(points: np.ndarray) -> float:
    steps = np.linalg.norm(np.diff(points, axis=0), axis=1)
    return steps.min() / steps.max()


def scored(judge_path: Path, paths: list[Path], variant: str, sheets: Path | None) -> list[float]:
    torch.set_num_threads(1)
    sys.path.insert(0, str(judge_path.parent))
    judge = import_module(judge_path.stem)
    images = paint(paths, Settings(method=variant if variant in METHODS else "hv"), TRICKS.get(variant, {}))
    if sheets:
        sheet = contact_sheet([to_picture(image[0]) for image in images], [variant] * len(images), len(images))
        sheet.save(sheets / f"{' '.join(path.stem for path in paths)}, {variant}.png")
    score = judge.judge(judge.resnet(), paths[0], paths[1:], images)
    with torch.no_grad():
        looks = judge.resnet()(torch.cat(images))[2].flatten(1).numpy()
    evenness = [_evenness(np.array(score["distances"])), _evenness(looks)]
    return [score["hypervolume"], *evenness, np.min(score["likeness"]), np.min(score["variety"]), max(score["stray"])]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("judge", type=Path)
    parser.add_argument("pairs", type=Path)
    parser.add_argument("variants", nargs="+", choices=[*METHODS, *TRICKS, "tricks"])
    parser.add_argument("--sheets", type=Path, help="a folder for the sets' pictures")
    chosen = parser.parse_args()
    pairs = [[Path(name) for name in line.split("\t")] for line in chosen.pairs.read_text().splitlines()]

    header("variant", "pair", "hypervolume", "even scores", "even pictures", "likeness", "variety", "stray")
    with Pool() as pool:
        for variant in ["hv", *TRICKS] if chosen.variants == ["tricks"] else chosen.variants:
            scores = pool.starmap(scored, [(chosen.judge, paths, variant, chosen.sheets) for paths in pairs], 1)
            for paths, score in zip(pairs, scores, strict=True):
                row(variant, ", ".join(path.stem for path in paths), *map(float, score))
            row(variant, "mean", *np.mean(scores, 0).tolist())
