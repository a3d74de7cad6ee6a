"""Each write ends in one rename, so copies made just before and after it are what a kill would leave."""

import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest
from PIL import Image
from synthetic_discs import write_discs

import assets
import moseg
import mostyle

CAT, STARRY = assets.PHOTOS["cat"], assets.STYLES["starry_night"]
TINY = {"size": 40, "quality": "draft", "p": 2}


@contextmanager
def kills(folder):
    """Gives copies of `folder`, by the name of the file that was being written: before and after its first rename."""
    copies, rename = {}, Path.replace

    def copy(name):
        if name not in copies:
            copies[name] = Path(shutil.copytree(folder, f"{folder} killed {len(copies)}"))

    def replace(partial, path):
        name = f"{Path(path).name}{' again' * Path(path).exists()}"
        copy(f"before {name}")
        rename(partial, path)
        copy(f"after {name}")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Path, "replace", replace)
        yield copies


def contents(folder, *without):
    files = [path for path in Path(folder).rglob("*") if path.is_file() and path.name not in without]
    return {str(path.relative_to(folder)): path.read_bytes() for path in files if path.name != ".run-lock"}


@pytest.fixture
def saving_always(monkeypatch):
    monkeypatch.setattr("mostyle.runs.driver._FIRST_SAVE", 0)
    monkeypatch.setattr("mostyle.runs.driver._SAVE_EVERY", 0)
    monkeypatch.setattr("mostyle.runs.driver._SAVING_PART", float("inf"))
    monkeypatch.setattr("moseg.training.loop._SAVE_EVERY", 0)


def test_a_set(saving_always):
    with kills("run") as copies:
        mostyle.stylise(CAT, STARRY, output="run", **TINY)
    assert {"before checkpoint.safetensors again", "after 1.png", "after sources", "before run.json"} <= set(copies)
    for when, copy in copies.items():
        mostyle.stylise(CAT, STARRY, output=copy, resume=True, **TINY)
        assert contents(copy) == contents("run"), when


def test_an_adjustment(saving_always):
    run = mostyle.stylise(CAT, STARRY, **TINY)
    Image.linear_gradient("L").resize((451, 300)).save("mask.png")
    options = {"region": ("mask.png", 1), "colours": 0.5}
    with kills("adjusted") as copies:
        mostyle.adjust(run, 2, output="adjusted", **options)
    for when, copy in copies.items():
        if (copy / "run.json").exists():
            mostyle.resume(copy)
        else:
            mostyle.adjust(run, 2, output=copy, **options)
        assert contents(copy) == contents("adjusted"), when


def test_a_series(saving_always):
    run = mostyle.stylise(CAT, STARRY, **TINY)
    with kills("series") as copies:
        mostyle.like(assets.PHOTOS["coffee"], run, 2, output="series")
    assert {"after sources", "before coffee.png"} <= set(copies)
    for when, copy in copies.items():
        assert not mostyle.like(assets.PHOTOS["coffee"], run, 2, output=copy, resume=True).failures
        assert contents(copy) == contents("series"), when


def test_a_print():
    run = mostyle.stylise(CAT, STARRY, **TINY)
    with kills("prints") as copies:
        whole = mostyle.finish(run, 2, size="200x600", output="prints/a.png").read_bytes()
    assert len(copies) == 6
    for when, copy in copies.items():
        if not (copy / "a.png").exists():
            mostyle.finish(run, 2, size="200x600", output=copy / "a.png")
            assert [path.name for path in copy.glob("[!.]*")] == ["a.png"]
        assert (copy / "a.png").read_bytes() == whole, when


def test_training_and_what_follows(saving_always):
    table = write_discs(Path("data"), 2, (24, 24))
    with kills("run") as copies:
        run = moseg.train(table, steps=2, p=2, output="run")
    assert {"before cache", "before fold-1.safetensors again", "before report.html"} <= set(copies)
    for when, copy in copies.items():
        resumed = moseg.resume(copy) if (copy / "run.json").exists() else moseg.train(table, steps=2, p=2, output=copy)
        assert contents(resumed.folder, "run.json") == contents("run", "run.json"), when

    with kills("masks") as copies:
        whole = contents(moseg.predict(run, table, output="masks"))
    for when, copy in copies.items():
        shown = {name: data for name, data in contents(copy).items() if not name.startswith(".")}
        assert shown.items() <= whole.items(), when
        assert len(shown) in (0, 7, 14, 15, 16), when  # seven files a case, then the two lists
        assert contents(moseg.predict(run, table, output=copy)) == whole, when


def test_ctrl_c_keeps_a_print_for_the_same_command():
    run, steps = mostyle.stylise(CAT, STARRY, **TINY), []

    def interrupt(event):
        if event.fraction > 0.9:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt, match="Repeat the command"):
        mostyle.finish(run, 2, size="200x600", output="a.png", progress=interrupt)
    assert not Path("a.png").exists()
    mostyle.finish(run, 2, size="200x600", output="a.png", progress=steps.append)
    resumed = len(steps)
    mostyle.finish(run, 2, size="200x600", output="b.png", progress=steps.append)
    assert resumed < len(steps) - resumed
    assert Image.open("a.png").tobytes() == Image.open("b.png").tobytes()
