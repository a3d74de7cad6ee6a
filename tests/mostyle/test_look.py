"""What the manual promises of the pictures, as far as it can be measured."""

from itertools import pairwise

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw
from scipy import ndimage
from skimage import data

import assets
import mostyle
from mostyle.engine.blends import territories
from mostyle.features.faces import face_map

SKY = np.s_[8:70]  # rows of the landscape


def grey(path):
    return np.asarray(Image.open(path).convert("L"), float)


def marks(image):
    """Light and dark at the scale of a stroke."""
    return ndimage.gaussian_filter(image, 1) - ndimage.gaussian_filter(image, 8)


@pytest.fixture(scope="module")
def paint(tmp_path_factory):
    """Paints a synthetic landscape: a plain sky over a photograph."""
    folder = tmp_path_factory.mktemp("look")
    photo = Image.open(assets.PHOTOS["coffee"]).resize((256, 192))
    photo.paste((120, 160, 220), (0, 0, 256, 96))
    photo.save(folder / "photo.png")

    def run(painting):
        made = mostyle.stylise(folder / "photo.png", painting, size=256, output=folder / painting.stem)
        return [grey(path) for path in made.images]

    return run


@pytest.fixture(scope="module")
def starry(paint):
    return paint(assets.STYLES["starry_night"])


def test_a_plain_sky_stays_plain_under_a_drawing_and_swirls_under_a_painting(paint, starry, tmp_path):
    drawing, random = Image.new("RGB", (256, 256), "#eee8d5"), np.random.default_rng(0)
    for x, y, radius in random.uniform((0, 130, 4), (256, 256, 30), (45, 3)):
        ImageDraw.Draw(drawing).circle((x, y), radius, outline="#333333")
    drawing.save(tmp_path / "drawing.png")
    drawn = marks(paint(tmp_path / "drawing.png")[-1])
    assert drawn[SKY].std() < 1
    assert drawn[110:].std() > 5
    assert marks(starry[-1])[SKY].std() > 5


def test_every_step_along_the_set_shows(starry):
    assert all(np.abs(first - second).mean() > 3 for first, second in pairwise(starry))
    assert marks(starry[0])[SKY].std() > 0.5


def test_the_networks_grid_leaves_no_weave(starry):
    for image in starry:
        fine = (image - ndimage.uniform_filter(image, 9))[8:72]
        repeating = fine.reshape(8, 8, -1, 8).mean((0, 2))
        assert repeating.var() < 0.03 * fine.var()


def test_no_band_runs_along_an_edge(starry):
    for image in starry[:3]:
        rows = image.mean(1)
        steps = [abs(rows[top : top + 3].mean() - rows[top + 6 : top + 12].mean()) for top in range(0, 72, 3)]
        assert steps[0] < max(3, 1.5 * max(steps[2:]))


def test_faces_are_found_and_cups_are_not():
    found = face_map(torch.tensor(grey_of(data.astronaut())))
    assert found[115, 222] == 1
    assert found.mean() < 0.06
    assert face_map(torch.tensor(grey(assets.PHOTOS["coffee"]) / 255)).max() == 0


def grey_of(pixels):
    return pixels.mean(2) / 255


def test_a_face_stays_truer_than_its_surroundings(monkeypatch):
    Image.fromarray(data.astronaut()[:300, 70:370]).save("portrait.png")

    def likeness():
        run = mostyle.stylise("portrait.png", assets.STYLES["starry_night"], size=256, p=1)
        faces = [marks(grey(path))[70:140, 100:160].ravel() for path in (run.images[0], run.folder / "photo.png")]
        return np.corrcoef(faces)[0, 1]

    kept = likeness()
    monkeypatch.setattr("mostyle.engine.pyramid.face_map", torch.zeros_like)
    assert kept > max(0.8, likeness() + 0.03)


def test_tiles_leave_no_seams(monkeypatch):
    monkeypatch.setattr("mostyle.engine.tiles.MOST_PIXELS", 240 * 240)
    monkeypatch.setattr("mostyle.engine.tiles._TILE", 200)
    monkeypatch.setattr("mostyle.engine.optimiser._MEASURED_AT", 240)
    run = mostyle.stylise(assets.PHOTOS["coffee"], assets.STYLES["starry_night"], size=384, p=2)
    for path in run.images:
        steps = np.abs(np.diff(grey(path), axis=1)).mean(0)
        jumps = steps / ndimage.median_filter(steps, 9)
        assert jumps[[159, 191]].mean() < np.delete(jumps, [159, 191]).max()  # the picture's own edges
    assert marks(grey(run.images[1])).std() > 5


def test_a_blend_gives_each_painting_its_part_of_the_photo():
    photo = torch.linspace(0, 1, 96).expand(1, 3, 64, 96)
    dark, light = territories(photo, torch.cat([0.3 * photo, 0.7 + 0.3 * photo]), torch.tensor([0.25, 0.75]))
    assert dark.mean().item() == pytest.approx(0.25, abs=0.01)
    assert dark[..., 0].min() > 0.9
    assert light[..., -1].min() > 0.9
