"""The packages as guests in somebody else's program."""

import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import pytest

import core.app.errors
import moseg
import mostyle

SCRIPT = """
{first}
import moseg, mostyle
from moseg.io.scans import read_scan
try:
    moseg.open_run("nowhere")
except mostyle.InputError:
    run = mostyle.stylise(mostyle.bundled.PHOTOS["cat"], "starry_night", size=32, quality="draft", p=2)
import assets, {own}
assert run.finished and {own}.MINE and assets.MINE
"""


def python(*words):
    return subprocess.run([sys.executable, *words], stdout=subprocess.PIPE, text=True, check=True).stdout


@pytest.mark.parametrize(("own", "first"), [("core", ""), ("core.geometry", "import core.geometry")])
def test_the_apps_work_beside_a_users_own_core_and_assets(own, first):
    for file in (Path(*own.split(".")).with_suffix(".py"), Path("assets/__init__.py")):
        file.parent.mkdir(exist_ok=True)
        (file.parent / "__init__.py").touch()
        file.write_text("MINE = True")
    Path("script.py").write_text(
        SCRIPT.format(own=own, first=first).replace("moseg, mostyle", "moseg, mostyle.bundled")
    )
    python("script.py")
    assert "Usage" in python("-m", "moseg", "--help")
    assert "Usage" in python("-m", "mostyle", "--help")


def test_there_is_one_input_error():
    assert moseg.InputError is mostyle.InputError is core.app.errors.InputError


def test_the_functions_change_no_global_setting():
    python(
        "-c",
        "import ctypes, torch, SimpleITK, PIL.Image, assets, mostyle, moseg.commands.train\n"
        "no_mallopt, real = type('', (), {'malloc_trim': print}), ctypes.CDLL\n"
        "ctypes.CDLL = lambda name, *more, **most: real(name, *more, **most) if name else no_mallopt\n"
        "mostyle.stylise(assets.PHOTOS['cat'], 'starry_night', size=32, quality='draft', p=1)\n"
        "assert PIL.Image.MAX_IMAGE_PIXELS < 9e7 and not torch.backends.cudnn.deterministic\n"
        "assert SimpleITK.ProcessObject.GetGlobalWarningDisplay()",
    )


@pytest.mark.parametrize("app", [mostyle, moseg])
def test_the_typed_options_are_the_settings(app):
    assert app.settings.Options.__annotations__ == {field.name: field.type for field in fields(app.Settings)}
