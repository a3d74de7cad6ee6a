import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import assets
import mostyle
from core.app.errors import InputError

CAT, COFFEE, STARRY = assets.PHOTOS["cat"], assets.PHOTOS["coffee"], assets.STYLES["starry_night"]
TINY = {"size": 64, "quality": "draft"}


@pytest.fixture
def photos():
    Path("photos").mkdir()
    shutil.copy(COFFEE, "photos/sheet.jpg")
    Image.open(CAT).rotate(90, expand=True).save("photos/upright.png")
    return "photos"


@pytest.mark.parametrize("number", [1, 4])
def test_a_look_carries_over_to_another_photo(small_run, number):
    series = mostyle.like(COFFEE, small_run, number)
    chosen, (made,) = small_run.result(number), series.runs[0].results
    assert series.images == [Path("coffee-series/coffee.png")]
    assert Image.open(series.images[0]).size == (128, 85)
    assert (made.mix, made.strength) == (chosen.mix, chosen.strength)
    own_set = mostyle.stylise(COFFEE, STARRY, size=128, p=4)
    misses = [abs(made.distances[0] - result.distances[0]) for result in own_set.results]
    assert misses[number - 1] == min(misses)
    assert misses[number - 1] < 0.17


def test_a_strength_needs_no_set():
    runs = [mostyle.stylise(CAT, "starry_night", strength=strength, quality="draft") for strength in (0, 0.5, 1)]
    assert [len(run.images) for run in runs] == [1, 1, 1]
    assert (np.diff([run.results[0].distances[0] for run in runs]) > 0.15).all()


def test_a_series_is_named_after_its_photos_and_used_by_its_numbers(photos):
    series = mostyle.stylise_folder(photos, STARRY, strength=0.8, output="out", **TINY)
    assert {path.name for path in Path("out").glob("*.png")} == {"sheet.jpg.png", "upright.png", "sheet.png"}
    assert Image.open(series.sheet).width > 500
    adjusted = mostyle.adjust("out", 2, colours=0)
    assert (adjusted.photo, adjusted.folder.name) == ("upright.png", "out-adjusted-2")
    assert mostyle.finish("out", 2, size=90) == Path("out/upright-at-90.png")
    with pytest.raises(InputError, match="never overwritten"):
        mostyle.stylise_folder(photos, STARRY, strength=0.8, output="out", **TINY)
    with pytest.raises(InputError, match="never overwritten"):
        mostyle.stylise_folder(photos, STARRY, strength=0.8, output=photos, resume=True, **TINY)


def test_a_series_is_printed_each_way_up_and_never_mixed_with_another(photos):
    for name, strength in (("light", 0), ("strong", 1)):
        mostyle.stylise_folder(photos, STARRY, strength=strength, output=name, **TINY)
    prints = mostyle.finish("strong", size="300x200")
    assert [Image.open(path).size for path in sorted(prints.iterdir())] == [(300, 200), (200, 300)]  # then upright
    (prints / "upright-at-300x200.png").unlink()
    assert len(list(mostyle.finish("strong", size="300x200").iterdir())) == 2
    with pytest.raises(InputError, match="never overwritten"):
        mostyle.finish("light", size="300x200", output=prints)


def test_a_series_is_not_resumed_in_another_look(small_run):
    mostyle.like(COFFEE, small_run, 4, size=48, output="out")
    with pytest.raises(InputError, match="the look of another image"):
        mostyle.like(COFFEE, small_run, 3, size=48, output="out", resume=True)


def test_a_preview_shows_each_painting_and_names_a_bad_one():
    Path("paintings").mkdir()
    for colour in ("red", "blue"):
        Image.new("RGB", (60, 60), colour).save(f"paintings/{colour}.png")
    Path("paintings/torn.jpg").write_text("not a picture")
    said = []
    sheet = np.asarray(Image.open(mostyle.preview(CAT, "paintings", progress=said.append)), float)
    _, blue, red = (part[20:150, 20:-20].mean((0, 1)) for part in np.array_split(sheet, 3, 1))
    assert (blue.argmax(), red.argmax()) == (2, 0)
    assert [event.message[:16] for event in said if event.notice] == ["Skipped torn.jpg"]

    for number in range(50):
        Path(f"paintings/{number}.jpg").touch()
    with pytest.raises(InputError, match="at most 50"):
        mostyle.preview(CAT, "paintings")


def test_a_stop_reaches_every_photo_and_the_series_goes_on(photos):
    def interrupt(event):
        if event.fraction > 0.3:
            raise KeyboardInterrupt

    options = {"strength": 0.8, "size": 128, "quality": "draft"}
    with pytest.raises(KeyboardInterrupt, match='-o "out" --resume'):
        mostyle.stylise_folder(photos, STARRY, output="out", progress=interrupt, **options)
    assert not list(Path("out").rglob(".run-lock"))
    with pytest.raises(InputError, match="unfinished"):
        mostyle.finish("out")
    resumed = mostyle.stylise_folder(photos, STARRY, output="out", resume=True, **options)
    whole = mostyle.stylise_folder(photos, STARRY, **options)
    assert [path.read_bytes() for path in resumed.images] == [path.read_bytes() for path in whole.images]
