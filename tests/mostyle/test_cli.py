import os
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

import assets
import mostyle
from mostyle.cli import main

CAT, STARRY, GLASS = str(assets.PHOTOS["cat"]), str(assets.STYLES["starry_night"]), str(assets.STYLES["stained_glass"])
TINY = ["--size", "48", "--quality", "draft", "-p", "2"]


def run(*words):
    return CliRunner().invoke(main, words, catch_exceptions=False)


def test_the_main_command_with_awkward_names_and_the_command_that_repeats_it():
    names = ["mön $x^$ <b>.jpg", "l'été $\\y$.jpg", "glass.jpg"]
    for source, name in zip([CAT, STARRY, GLASS], names, strict=True):
        shutil.copy(source, name)
    assert run(names[0], "--styles", *names[1:], *TINY, "--keep-colours", "-o", "first").exit_code == 0
    first = mostyle.open_run("first")
    assert run(*shlex.split(first.command())[1:], "-o", "again").exit_code == 0
    assert first.styles == names[1:]
    assert Path("again/2.png").read_bytes() == Path("first/2.png").read_bytes()


def test_demo_between_and_finish():
    assert "cat-styled" in run("demo", *TINY).output
    assert run("between", "cat-styled", "1", "2", "-p", "1", "-o", "more").exit_code == 0
    assert run("finish", "more", "1", "--size", "64", "-o", "print.png").stdout.endswith("Print: print.png\n")
    assert "never overwritten" in run("demo", *TINY, "-o", "more").output


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--styles", STARRY, CAT], "goes first"),
        ([CAT], "--styles: a file, or one of autumn_strokes, stained_glass, starry_night"),
        ([CAT, "--styles", "sunflowers"], "a bundled painting: autumn_strokes"),
        ([CAT, "--like", "run", "1", "--colours", "0"], "--like takes --colours from"),
        ([CAT, "--styles", STARRY, "--colours", "0.5", "--keep-colours"], "Give only one"),
        ([CAT, "--styles", STARRY, "--strength", "0.5", "-p", "3"], "one image"),
        ([CAT, "--styles", STARRY, "--strength", "50"], "from 0.0 to 1.0"),
        (["gone.jpg", "--styles", STARRY], "gone.jpg: there is no such file"),
        (["--resume"], "which run"),
        (["ui", "--host", "0.0.0.0"], "--login"),
    ],
)
def test_mistakes_get_a_short_message(words, message):
    result = run(*words)
    assert result.exit_code != 0
    assert message in result.output


def test_only_the_best_quality_needs_a_download(tmp_path):
    def offline(quality):
        environment = os.environ | {"HF_HOME": str(tmp_path / "empty"), "HF_HUB_OFFLINE": "1"}
        words = [sys.executable, "-m", "mostyle", "demo", "--size", "48", "--quality", quality]
        return subprocess.run(words, env=environment, capture_output=True, text=True, check=False)

    assert "Sheet:" in offline("standard").stdout
    refusal = offline("best").stderr
    assert "--weights FILE" in refusal
    assert "Traceback" not in refusal


@pytest.mark.parametrize("blow", [signal.SIGINT, signal.SIGKILL])
def test_a_run_resumes_after_ctrl_c_or_a_kill(blow, wait_for):
    words = ["demo", "--size", "192", "-p", "3", "-o", "run"]
    with subprocess.Popen(
        [sys.executable, "-m", "mostyle", *words], preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as process:
        wait_for(Path("run/checkpoint.safetensors").exists)
        process.send_signal(blow)
    assert process.returncode == (130 if blow == signal.SIGINT else -9)
    assert Path("run/3.png" if blow == signal.SIGINT else "run/sheet.png").exists()
    assert run(*words, "--resume").exit_code == 0
    assert mostyle.open_run("run").finished


@pytest.fixture
def photos():
    Path("photos").mkdir()
    shutil.copy(CAT, "photos/a.jpg")
    shutil.copy(assets.PHOTOS["coffee"], "photos/c.JPG")
    for name in ("b.jpg", "._a.jpg", "clip.mov"):
        Path("photos", name).write_text("not a picture")
    return ["photos", "--styles", STARRY, *TINY, "-o", "out"]


def test_a_bad_photo_does_not_stop_its_folder(photos):
    result = run(*photos)
    assert (result.exit_code, "2 sets in out, 1 skipped" in result.output, "b.jpg" in result.output) == (1, True, True)
    shutil.copy(CAT, "photos/b.jpg")
    assert "3 sets in out" in run(*photos, "--resume").output


def test_torchrun_shares_the_photos(photos, free_port):
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2", "--master-addr", "127.0.0.1"]
    subprocess.run([*launcher, "--master-port", str(free_port()), "-m", "mostyle", *photos], check=True)
    assert sorted(path.parent.name for path in Path("out").glob("*/2.png")) == ["a", "c"]


def test_what_a_folder_holds_beside_photos_is_named(photos):
    for name in ("a.CR2", "alone.NEF"):
        Path("photos", name).write_text("raw")
    Path("photos/b.jpg").unlink()
    Path("photos/inner").mkdir()
    said = run(*photos).output
    assert "Not read in photos: inner/, a.CR2, clip.mov" in said
    assert "alone.NEF is a camera's RAW file" in said
    assert "2 sets in out, 1 skipped" in said


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["autumn", "--styles", STARRY], "another photo than autumn/a.jpg"),
        (["photos", "--styles", GLASS], "other paintings than"),
        (["photos", "--styles", STARRY, "--seed", "3"], "another --seed"),
        (["photos", "--styles", STARRY, "--protect", "autumn/a.jpg"], "other masks"),
        (["autumn/a.jpg", "--styles", STARRY, "-o", "out/a"], "another photo"),
    ],
)
def test_resuming_refuses_another_job(words, message):
    for folder, turn in (("photos", 0), ("autumn", 180)):
        Path(folder).mkdir()
        Image.open(CAT).rotate(turn).save(f"{folder}/a.jpg")
    run("photos", "--styles", STARRY, *TINY, "-o", "out")
    result = run("-o", "out", *words, "--resume")
    assert result.exit_code == 1
    assert message in result.output


def test_new_photos_of_a_resumed_folder_get_its_settings(photos):
    run(*photos)
    shutil.copy(CAT, "photos/b.jpg")
    assert run("photos", "--styles", STARRY, "-o", "out", "--resume").exit_code == 0
    assert mostyle.open_run("out/b").settings == mostyle.open_run("out/a").settings


@pytest.mark.parametrize("name", ["demo", "preview"])
def test_a_folder_of_photos_may_be_called_like_a_command(name):
    Path(name).mkdir()
    shutil.copy(assets.PHOTOS["coffee"], f"{name}/mine.jpg")
    assert run(name, "--styles", "Starry Night", *TINY, "-o", "out").exit_code == 0
    assert mostyle.open_run("out/mine").styles == ["starry_night.jpg"]


@pytest.mark.parametrize("option", [["--confine", "1"], ["--protect"]])
def test_masks_that_are_given_twice_both_count(option):
    for name, left in (("a.png", 0), ("b.png", 300)):
        mask = Image.new("L", (451, 300))
        mask.paste(255, (left, 0, left + 151, 300))
        mask.save(name)
    assert run(*option, "a.png", *option, "b.png", CAT, "--styles", STARRY, *TINY, "-o", "out").exit_code == 0
    changed = (np.asarray(Image.open("out/2.png")) != np.asarray(Image.open("out/photo.png"))).any((0, 2))
    is_confined = option[0] == "--confine"
    assert changed[[4, 24, 44]].tolist() == [is_confined, not is_confined, is_confined]


def test_from_a_preview_to_prints_of_a_series(photos):
    Path("photos/b.jpg").unlink()
    assert run("preview", CAT).stdout.endswith("Sheet: cat-preview.png\n")
    run("demo", *TINY)
    assert run("adjust", "cat-styled", "2", "--colours", "0.5", "-o", "warm").exit_code == 0
    assert "2 images in photos-series" in run("photos", "--like", "warm", "1").output
    assert mostyle.open_run("photos-series/runs/c").settings.colours == 0.5
    assert "Proof: warm/1-at-3x2cm-proof.png" in run("finish", "warm", "--size", "3x2cm", "--proof").output
    assert run("finish", "photos-series", "--size", "1x2in", "--dpi", "100", "--format", "jpg").exit_code == 0
    assert Image.open("photos-series/prints/c-at-1x2in-100dpi.jpg").size == (200, 100)
