import json
import shutil
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

import assets
import core
import mostyle
from core.app.errors import InputError

CAT, COFFEE = assets.PHOTOS["cat"], assets.PHOTOS["coffee"]
STARRY, AUTUMN, GLASS = (assets.STYLES[name] for name in ("starry_night", "autumn_strokes", "stained_glass"))
TINY = {"size": 64, "quality": "draft", "p": 2}


def pixels(path):
    return np.asarray(Image.open(path), float)


def distances(run):
    return torch.tensor([result.distances for result in run.results])


def saved(name, picture):
    picture.save(name)
    return name


def test_a_set_runs_from_the_photo_to_the_painting(small_run):
    found = distances(small_run)
    assert {path.name for path in small_run.folder.iterdir()} == {
        *(f"{k}.png" for k in range(1, 5)), "photo.png", "sheet.png", "front.png", "run.json", "sources",
    }  # fmt: skip
    assert {Image.open(path).size for path in small_run.images} == {(128, 85)}
    assert (found[:, 0].diff() > 0.08).all()
    assert core.domination_ranks(found).sum() == 0
    assert found[0, 0] < 0.35
    assert found[-1, 1] < 0.8
    assert json.loads((small_run.folder / "run.json").read_text())["format_version"] == 2


def test_each_style_has_its_own_image():
    run = mostyle.stylise(COFFEE, [STARRY, GLASS], size=96)
    found = distances(run)
    assert [run.results[k].mix for k in found[:, 1:].argmin(0)] == [[1, 0], [0, 1]]
    assert found[0, 0] < 0.5 * found[-1, 0]
    assert run.folder == Path("coffee-styled")


def test_five_styles_and_styles_alone():
    many = mostyle.stylise(
        CAT, [STARRY, AUTUMN, GLASS, COFFEE, saved("noise.png", Image.effect_noise((60, 60), 50))], **TINY | {"p": 7}
    )
    alone = mostyle.stylise(CAT, [STARRY, AUTUMN, GLASS], styles_only=True, **TINY | {"p": 4})
    assert len(set(distances(many)[:, 1:].argmin(0).tolist())) == 5
    assert len(set(distances(alone)[:, 1:].argmin(0).tolist())) == 3
    assert all(result.weights[0] < 1e-6 for result in alone.results)


@pytest.mark.parametrize("method", ["cosmos", "linear"])
def test_the_other_methods_give_a_range(method):
    light, strong = distances(mostyle.stylise(CAT, STARRY, method=method, **TINY))
    assert light[0] < strong[0] - 0.2
    assert strong[1] < light[1]


def test_the_seed_decides_the_pixels():
    first, again, other = (mostyle.stylise(CAT, STARRY, seed=seed, **TINY).images[1].read_bytes() for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize("fraction", [0, 0.2, 0.6])
def test_an_interrupted_run_keeps_its_images_and_resumes_to_the_same_pixels(fraction):
    options = {"size": 192, "quality": "draft", "p": 1}

    def interrupt(event):
        if event.fraction >= fraction:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt, match="--resume"):
        mostyle.stylise(CAT, STARRY, output="stopped", progress=interrupt, **options)
    assert not mostyle.open_run("stopped").finished
    assert Image.open("stopped/1.png").size == (192, 128)
    shutil.move("stopped", "moved")
    assert (
        mostyle.resume("moved").images[0].read_bytes() == mostyle.stylise(CAT, STARRY, **options).images[0].read_bytes()
    )


@pytest.mark.parametrize(
    ("photo", "style"),
    [
        (Image.new("L", (90, 60), 128), None),
        (Image.new("RGB", (90, 60)), None),
        (Image.open(CAT).resize((20, 17)), None),
        (Image.open(CAT).resize((400, 100)), None),
        (None, Image.new("RGB", (1, 1), "red")),
        (None, Image.open(STARRY).convert("L").resize((900, 3))),
        (Image.new("RGB", (90, 60), "blue"), Image.new("RGB", (40, 40), "white")),
    ],
)
def test_odd_pictures_give_a_result(photo, style):
    run = mostyle.stylise(
        saved("photo.png", photo) if photo else CAT, saved("style.png", style) if style else STARRY, **TINY
    )
    assert distances(run).isfinite().all()
    assert pixels(run.images[-1]).mean() > 15


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (lambda: {"styles": [saved("copy.png", Image.open(CAT).resize((300, 200)))]}, "nothing to trade"),
        (lambda: {"styles": [STARRY, STARRY]}, "each style once"),
        (lambda: {"photo": saved("thin.png", Image.new("RGB", (2000, 20)))}, "too thin"),
        (lambda: {"photo": saved("dot.png", Image.new("RGB", (4, 4)))}, "4 x 4"),
        (lambda: {"protect": saved("mask.png", Image.new("L", (50, 50), 255))}, "photo's shape"),
        (lambda: {"protect": saved("mask.png", Image.new("L", (451, 300)))}, "marks nothing"),
        (lambda: {"confine": {2: CAT}}, "style to confine"),
        (lambda: {"styles_only": True}, "at least two"),
        (lambda: {"p": 0}, "from 1 to 16"),
        (lambda: {"size": 10**5}, "size"),
        (lambda: {"device": "tpu"}, "not available"),
        (lambda: {"weights": CAT}, "VGG16"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(arguments, message):
    with pytest.raises(InputError, match=message):
        mostyle.stylise(**{"photo": CAT, "styles": [STARRY], "output": "out", **TINY, **arguments()})
    assert not Path("out").exists()


def test_a_job_too_large_for_memory_is_refused(monkeypatch):
    monkeypatch.setattr("core.app.memory.free_memory", lambda device: 4e9)
    with pytest.raises(InputError, match="GB of memory"):
        mostyle.stylise(CAT, STARRY, size=8000)


def test_no_output_carries_the_photos_metadata():
    exif = Image.Exif()
    exif[0x0112], exif[0x010F] = 6, "SecretPhone"
    exif.get_ifd(0x8825).update({1: "N", 2: (48.0, 31.0, 12.0)})
    Image.open(CAT).save("located.jpg", exif=exif)
    run = mostyle.stylise("located.jpg", STARRY, **TINY)
    mostyle.finish(run, 1, size=80, output=run.folder / "print.jpg")
    assert Image.open(run.images[0]).size == (43, 64)
    for path in run.folder.rglob("*.[pjt][npi][gf]"):
        assert not {0x010F, 0x8825} & set(Image.open(path).getexif())
        assert b"SecretPhone" not in path.read_bytes()


def test_keeping_the_colours_changes_only_light_and_dark():
    run = mostyle.stylise(CAT, STARRY, keep_colours=True, **TINY)
    change = pixels(run.images[1]) - pixels(run.folder / "photo.png")
    assert np.abs(change).mean() > 5
    assert np.median(np.ptp(change, axis=2)) <= 1


@pytest.mark.parametrize("option", ["protect", "confine"])
def test_masks_leave_their_part_of_the_photo_untouched(option):
    mask = Image.new("L", (451, 300), 255 * (option == "confine"))
    mask.paste(255 * (option == "protect"), (0, 0, 225, 300))
    saved("mask.png", mask)
    run = mostyle.stylise(CAT, STARRY, **TINY, **{option: "mask.png" if option == "protect" else {1: "mask.png"}})
    change = np.abs(pixels(run.images[1]) - pixels(run.folder / "photo.png"))
    assert change[:, :30].max() == 0
    assert change[:, 36:].mean() > 15


def test_stroke_size_scales_the_marks():
    def fineness(size):
        """Neighbouring pixels' difference over that of distant ones."""
        grey = pixels(mostyle.stylise(CAT, GLASS, stroke_size=size, size=256, p=1, quality="draft").images[0]).mean(2)
        return np.abs(grey[1:] - grey[:-1]).mean() / np.abs(grey[8:] - grey[:-8]).mean()

    assert fineness(0.5) > 1.2 * fineness(3)


def test_between_fills_the_gap(small_run):
    more = mostyle.between(small_run, 2, 4, p=2, output="more")
    content = [result.distances[0] for result in (small_run.result(2), *more.results, small_run.result(4))]
    assert all(a < b for a, b in pairwise(content))


def test_a_choice_that_does_not_exist_is_refused(small_run):
    with pytest.raises(InputError, match="from 1 to 4"):
        mostyle.finish(small_run, 9)
    with pytest.raises(InputError, match="two different"):
        mostyle.between(small_run, 2, 2)


def test_the_sources_are_kept_without_loss(small_run):
    stored = small_run.sources(full_photo=True)
    assert stored.photo.tobytes() == Image.open(CAT).tobytes()
    assert stored.paintings[0].tobytes() == Image.open(STARRY).tobytes()


def test_an_unfinished_set_is_not_built_on():
    def interrupt(event):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        mostyle.stylise(CAT, STARRY, output="run", progress=interrupt, **TINY)
    for use in (
        lambda: mostyle.finish("run", 1),
        lambda: mostyle.between("run", 1, 2),
        lambda: mostyle.adjust("run", 1, colours=0),
        lambda: mostyle.like(COFFEE, "run", 1),
    ):
        with pytest.raises(InputError, match=r'unfinished.*--resume "run"'):
            use()


def test_a_set_that_has_lost_an_image_is_not_called_finished(small_run):
    shutil.copytree(small_run.folder, "run", ignore=shutil.ignore_patterns("3.png"))
    with pytest.raises(InputError, match=r"has lost 3\.png.*mostyle cat\.jpg --styles"):
        mostyle.resume("run")
