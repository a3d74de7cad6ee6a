import os
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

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
    assert run("finish", "more", "1", "--size", "64", "-o", "print.png").output.endswith("Print: print.png\n")
    assert "never overwritten" in run("demo", *TINY, "-o", "more").output


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--styles", STARRY, CAT], "goes first"),
        ([CAT], "--styles"),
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
