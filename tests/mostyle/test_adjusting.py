import shutil
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage
from skimage import data

import assets
import mostyle
from core.app.errors import InputError

CAT, STARRY, GLASS = assets.PHOTOS["cat"], assets.STYLES["starry_night"], assets.STYLES["stained_glass"]
LEFT, RIGHT = np.s_[:, :48], np.s_[:, 80:]


def pixels(path):
    return np.asarray(Image.open(path), float)


def mask(inside=255, columns=(0, 225), name="mask.png"):
    picture = Image.new("L", (451, 300))
    picture.paste(inside, (columns[0], 0, columns[1], 300))
    picture.save(name)
    return name


def test_a_region_has_the_other_images_strength_and_its_seam_is_painted(small_run):
    light, strong = pixels(small_run.images[0]), pixels(small_run.images[3])
    run = mostyle.adjust(small_run, 4, region=(mask(), 1), output="out")
    joined = pixels(run.images[0])
    assert np.abs(joined - light)[LEFT].max() <= 1
    assert np.abs(joined - strong)[RIGHT].max() <= 1
    steps = np.abs(np.diff(joined, axis=1)).mean((0, 2))
    assert steps[58:70].max() < 1.1 * np.abs(np.diff(strong, axis=1)).mean((0, 2))[58:70].max()
    is_no_fade = (joined < np.minimum(light, strong) - 3) | (joined > np.maximum(light, strong) + 3)
    assert is_no_fade[:, 60:68].mean() > 0.1
    assert run.command() == "mostyle adjust RUN 4 --region mask.png 1"


def test_grey_is_in_between(small_run):
    grey = mostyle.adjust(small_run, 4, region=(mask(128, (0, 451)), 1), output="out")
    light, *_, strong = (result.distances[0] for result in small_run.results)
    assert light + 0.1 < grey.results[0].distances[0] < strong - 0.1


def test_an_adjusted_run_stands_alone_and_is_adjusted_in_turn(small_run):
    shutil.copytree(small_run.folder, "set")
    first = mostyle.adjust("set", 4, region=(mask(), 1))
    shutil.rmtree("set")
    second = mostyle.adjust(first, 1, region=[(mask(columns=(225, 451)), 2)])
    assert np.abs(pixels(second.images[0]) - pixels(small_run.images[0]))[LEFT].max() <= 1
    assert np.abs(pixels(second.images[0]) - pixels(small_run.images[1]))[RIGHT].max() <= 1

    varied = pixels(mostyle.adjust(first, 1, variations=1).images[0])
    off_the_light = np.abs(varied - pixels(small_run.images[0]))
    assert off_the_light[LEFT].mean() < 0.6 * off_the_light[RIGHT].mean()
    assert Image.open(mostyle.finish(second, size=200)).width == 200


def test_a_region_can_take_another_painting():
    run = mostyle.stylise(CAT, [STARRY, GLASS], size=128, p=3, quality="draft")
    starry, glass = (next(k for k, one in enumerate(run.results, 1) if one.mix[style] == 1) for style in (0, 1))
    joined = mostyle.adjust(run, starry, region=(mask(), glass))
    assert joined.results[0].mix == pytest.approx([0.5, 0.5], abs=0.02)
    varied = pixels(mostyle.adjust(joined, 1, variations=1).images[0])
    off_starry, off_glass = (np.abs(varied - pixels(run.images[number - 1])) for number in (starry, glass))
    assert off_glass[LEFT].mean() < off_starry[LEFT].mean()
    assert off_starry[RIGHT].mean() < off_glass[RIGHT].mean()


def test_faces_need_no_mask():
    Image.fromarray(data.astronaut()).save("portrait.png")
    run = mostyle.stylise("portrait.png", STARRY, p=2, quality="draft")
    joined = pixels(mostyle.adjust(run, 2, region=("faces", 1)).images[0])
    off_light, off_strong = (np.abs(joined - pixels(path)) for path in run.images)
    face = np.s_[48:68, 102:122]
    assert off_light[face].mean() < 0.5 * off_strong[face].mean()
    assert off_strong[130:].max() <= 1


def hues(path):
    image = pixels(path)
    return image - image.mean(2, keepdims=True)


def test_colours_run_from_the_photos_to_the_paintings_and_back(small_run):
    none, half = (mostyle.adjust(small_run, 3, colours=part, output=str(part)) for part in (0, 0.5))
    photo, painted = hues(small_run.folder / "photo.png"), hues(small_run.images[2])
    assert np.abs(hues(none.images[0]) - photo).mean() < 1
    assert np.abs(hues(half.images[0]) - (photo + painted) / 2).mean() < 1
    assert np.abs(pixels(mostyle.adjust(none, 1, colours=1).images[0]) - pixels(small_run.images[2])).max() == 0


def test_keeping_the_colours_is_one_end():
    options = {"size": 48, "quality": "draft", "p": 1}
    kept, none = (
        mostyle.stylise(CAT, STARRY, keep_colours=True, **options),
        mostyle.stylise(CAT, STARRY, colours=0, **options),
    )
    assert kept.images[0].read_bytes() == none.images[0].read_bytes()


def test_variations_differ_in_their_marks_and_not_in_their_composition(small_run):
    run = mostyle.adjust(small_run, 3, variations=3, output="out")
    assert len(run.images) == 3
    for first, second in combinations(map(pixels, [small_run.images[2], *run.images]), 2):
        assert np.abs(first - second).mean() > 4
        shapes = [ndimage.gaussian_filter(image.mean(2), 4).ravel() for image in (first, second)]
        assert np.corrcoef(shapes)[0, 1] > 0.85
    for result in run.results:
        assert result.distances[0] == pytest.approx(small_run.result(3).distances[0], abs=0.1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (lambda: {}, "Say what to adjust"),
        (lambda: {"region": (mask(), 9)}, "no image 9"),
        (lambda: {"region": (mask(0), 1)}, "marks nothing"),
        (lambda: {"region": ("gone.png", 1)}, "no such file"),
        (lambda: {"region": ("faces", 1)}, "No face was found"),
        (lambda: {"colours": 2}, "from 0.0 to 1.0"),
        (lambda: {"variations": 0}, "from 1 to 16"),
    ],
)
def test_a_bad_adjustment_is_refused_before_anything_is_written(small_run, options, message):
    with pytest.raises(InputError, match=message):
        mostyle.adjust(small_run, 2, output="out", **options())
    assert not Path("out").exists()
