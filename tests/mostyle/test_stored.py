"""Run folders that a released version made."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import assets
import mostyle
from mostyle.engine import schedule
from mostyle.web.prints import orders_in

STORED = Path(__file__).parents[1] / "stored"


def pixels(path):
    return np.asarray(Image.open(path), float)


def copied(name):
    return mostyle.open_run(shutil.copytree(STORED / name, name))


@pytest.mark.parametrize("name", sorted(path.name for path in STORED.glob("mostyle-*")))
def test_it_opens_resumes_and_gives_more(name):
    stored = copied(name)
    assert stored.finished == name.endswith("finished")
    run = mostyle.resume(stored)
    assert run.finished
    assert (run.settings, run.styles, run.between) == (stored.settings, stored.styles, stored.between)
    assert sorted(result.mix for result in run.results) == sorted(result.mix for result in stored.results)

    ends = [pixels(path) for path in run.images[:2]]
    middle = pixels(mostyle.between(run, 1, 2, p=1).images[0])
    assert np.abs(middle - np.mean(ends, 0)).mean() < np.abs(ends[0] - ends[1]).mean()
    assert Image.open(mostyle.finish(run, 2, size=240)).width == 240
    assert np.array_equal(pixels(mostyle.adjust(run, 2, colours=1).images[0]), ends[1])
    assert mostyle.like(assets.PHOTOS["coffee"], run, 2).runs[0].results[0].mix == run.result(2).mix


def test_an_unfinished_set_of_format_1_goes_on_from_its_images():
    stored = copied("mostyle-1-halfway")
    before = pixels(stored.images[-1])
    resumed = pixels(mostyle.resume(stored).images[-1])
    stored.checkpoint.unlink(missing_ok=True)
    stored.save()
    afresh = pixels(mostyle.resume(stored).images[-1])
    assert 0 < np.abs(resumed - before).mean() < 0.8 * np.abs(afresh - before).mean()


def test_a_checkpoint_keeps_its_schedule_when_the_defaults_change(monkeypatch):
    sources, options = (assets.PHOTOS["cat"], assets.STYLES["starry_night"]), {"size": 48, "quality": "draft", "p": 2}
    whole = mostyle.stylise(*sources, **options)

    def interrupt(event):
        if event.fraction > 0.4:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        mostyle.stylise(*sources, **options, output="stopped", progress=interrupt)
    monkeypatch.setitem(schedule.EFFORTS, "draft", (schedule.Effort(rounds=1, steps=1, rate=0.1),))
    assert mostyle.resume("stopped").images[1].read_bytes() == whole.images[1].read_bytes()


def test_an_adjusted_run_is_adjusted_further():
    run = mostyle.open_run(shutil.copytree(STORED / "adjusted-mostyle-2", "run"))
    Image.new("L", Image.open(run.images[0]).size, 255).save("all.png")
    light = mostyle.adjust(run, 1, region=("all.png", 1), colours=1)
    assert np.abs(pixels(light.images[0]) - pixels(run.reference_file(run.references[0]))).max() <= 1
    assert len(mostyle.adjust(run, 1, variations=2).images) == 2


def test_a_series_is_printed():
    prints = mostyle.finish(shutil.copytree(STORED / "series-1", "series"), size=100)
    assert [path.name for path in prints.iterdir()] == ["cat-at-100.png"]


def test_the_pages_record_of_a_print_is_listed():
    (order,) = orders_in(STORED / "print-1").values()
    assert order.file == "image-2-60x40cm-150dpi-crop-0.25.tif"
    assert order.options == {"number": 2, "size": "60x40cm", "dpi": 150, "crop": 0.25}
