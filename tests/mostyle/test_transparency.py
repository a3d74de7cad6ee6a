import numpy as np
import pytest
import tifffile
from PIL import Image

import assets
import mostyle
from core.app.errors import InputError

CAT, STARRY = assets.PHOTOS["cat"], assets.STYLES["starry_night"]
SMALL = {"size": 96, "quality": "draft", "p": 2}


def pixels(path):
    return np.asarray(Image.open(path), float)


def on_a_clear_layer(source, name, hidden):
    """In the left half, with a colour hidden in the right."""
    picture = Image.open(source).resize((96, 96))
    layer = Image.new("RGBA", (192, 96), (*hidden, 0))
    layer.paste(picture)
    layer.save(name)
    picture.save(f"plain {name}")
    return name


def test_clear_parts_stay_clear_through_everything():
    run = mostyle.stylise(on_a_clear_layer(CAT, "cut.png", (0, 255, 0)), STARRY, **SMALL)
    Image.linear_gradient("L").resize((192, 96)).save("mask.png")
    adjusted = mostyle.adjust(run, 2, region=("mask.png", 1), colours=0.5, variations=1)
    made = [
        *run.images,
        *adjusted.images,
        *mostyle.between(run, 1, 2, p=1).images,
        *mostyle.like("cut.png", run, 1).images,
    ]
    for path in made:
        assert np.array_equal(pixels(path)[..., 3], pixels(run.folder / "photo.png")[..., 3])

    png, jpeg, tiff = (mostyle.finish(adjusted, size=192, format=kind) for kind in ("png", "jpg", "tif"))
    assert np.array_equal(pixels(png)[..., 3], pixels("cut.png")[..., 3])
    assert np.array_equal(tifffile.imread(tiff)[..., 3], pixels("cut.png")[..., 3] * 257)
    assert pixels(jpeg)[:, 104:].min() == 255
    assert abs(pixels(png)[:, 94:96, :3].mean() - pixels(png)[:, 88:92, :3].mean()) < 12


def test_hidden_colours_change_nothing():
    def paint(hidden):
        photo, painting = on_a_clear_layer(CAT, "photo.png", hidden), on_a_clear_layer(STARRY, "painting.png", hidden)
        return mostyle.stylise(photo, painting, **SMALL).images[1].read_bytes()

    assert paint((0, 255, 0)) == paint((255, 255, 255))


def test_a_cut_out_is_painted_as_it_would_be_alone():
    photo, painting = on_a_clear_layer(CAT, "photo.png", (0, 0, 0)), on_a_clear_layer(STARRY, "painting.png", (0, 0, 0))
    cut = mostyle.stylise(photo, painting, **SMALL | {"size": 192})
    alone = mostyle.stylise("plain photo.png", "plain painting.png", **SMALL)
    for one, other in zip(cut.images, alone.images, strict=True):
        assert pixels(one)[:, :96, :3].mean((0, 1)) == pytest.approx(pixels(other).mean((0, 1)), abs=8)
    for one, other in zip(cut.results, alone.results, strict=True):
        assert one.distances[0] == pytest.approx(other.distances[0], abs=0.15)


def test_a_picture_that_is_all_clear_is_refused():
    Image.new("RGBA", (64, 64)).save("empty.png")
    for photo, painting in (("empty.png", STARRY), (CAT, "empty.png")):
        with pytest.raises(InputError, match=r"empty\.png is clear all over"):
            mostyle.stylise(photo, painting, **SMALL)
