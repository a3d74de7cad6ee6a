"""Interrupted training and prediction."""

import os
import shutil
import signal
from pathlib import Path

import pytest
from click.testing import CliRunner
from PIL import Image

import moseg
from core.app.errors import InputError
from moseg.cli import main
from moseg.training import loop


def stop_at(message):
    def listener(event):
        if event.message.startswith(message):
            raise KeyboardInterrupt

    return listener


@pytest.fixture
def table(make):
    return make.write_discs(Path("data"), 4, (24, 24))


@pytest.fixture
def stopped(table):
    with pytest.raises(KeyboardInterrupt):
        moseg.train(table, steps=4, output="run", progress=stop_at("Step 2"))
    return Path("run")


@pytest.mark.parametrize("presses", [1, 2])
def test_ctrl_c_inside_a_step_changes_no_weight(table, monkeypatch, presses):
    straight, calls, losses = moseg.train(table, steps=40), [], loop.observer_losses

    def pressed_after_the_forward_pass(logits, *others):
        calls.append(logits.requires_grad)
        for _ in range(presses * (calls[-1] and sum(calls) == 5)):
            signal.raise_signal(signal.SIGINT)
        return losses(logits, *others)

    monkeypatch.setattr(loop, "observer_losses", pressed_after_the_forward_pass)
    with pytest.raises(KeyboardInterrupt):
        moseg.train(table, steps=40, output="run")
    assert Path("run/cache/fold-1.safetensors").exists() == (presses == 1)
    assert moseg.resume("run").weights_file(0).read_bytes() == straight.weights_file(0).read_bytes()


def test_resuming_with_other_cases_or_settings_is_refused(make, table, stopped):
    def reply(*words):
        return CliRunner().invoke(main, ["train", *map(str, words), "--resume", "run"], catch_exceptions=False).output

    assert "not the cases" in reply(make.write_discs(Path("others"), 4, (24, 24), first_seed=9))
    assert "not the cases" in reply(make.write_discs(Path("redrawn"), 4, (24, 24), radii=(6, 10)))
    assert "steps 4, not 50" in reply(table, "--steps", 50)
    assert "no such file" in reply("gone.csv").lower()
    assert "Report" in reply(table, "--steps", 4)
    assert "not the cases" in reply("others/cases.csv")
    assert "already finished" in reply(table)


def zeroed(path):
    content = path.read_bytes()
    path.write_bytes(content[: len(content) // 2].ljust(len(content), b"\0"))


@pytest.mark.parametrize(
    "spoil", [Path.unlink, lambda path: os.truncate(path, 0), zeroed], ids=["gone", "cut", "zeroed"]
)
def test_a_half_copied_cache_is_named(stopped, spoil):
    for name in ("2.f16", "2.centres", "2.npz", "shapes.json"):
        copy = shutil.copytree(stopped, f"copy of {name}")
        spoil(Path(copy, "cache", name))
        with pytest.raises(InputError, match=f"cache.{name} is"):
            moseg.resume(copy)


def test_a_folder_that_was_killed_before_its_record_can_be_used_again(table, stopped):
    (stopped / "run.json").unlink()
    with pytest.raises(InputError, match="Repeat the first command"):
        moseg.resume(stopped)
    assert moseg.resume(shutil.copytree(stopped, "copy"), table, steps=1).finished
    assert moseg.train(table, steps=1, output=stopped).finished

    Path("mine/cache").mkdir(parents=True)
    Path("mine/cache/notes.txt").touch()
    with pytest.raises(InputError, match="never overwritten"):
        moseg.train(table, steps=1, output="mine")


def test_a_prediction_goes_on_only_with_the_same_job_and_scans(make, flat_run, volume_run):
    make.write_discs(Path("new"), 4, first_seed=50)
    whole = moseg.predict(flat_run, "new/image", output="whole")
    with pytest.raises(KeyboardInterrupt, match="repeat the command"):
        moseg.predict(flat_run, "new/image", output="out", progress=stop_at("Predicting: 2"))
    for run, options in [(volume_run, {}), (flat_run, {"at": 0.5}), (flat_run, {"formats": ["nrrd"]})]:
        with pytest.raises(InputError, match="another run or with other options"):
            moseg.predict(run, "new/image", output="out", **options)
    shutil.copytree("new/image", "changed")
    Image.open("changed/c53.png").save("changed/c50.png")
    with pytest.raises(InputError, match="taken by other results"):
        moseg.predict(flat_run, "changed", output="out")

    events = []
    moseg.predict(flat_run, "new/image", output="out", progress=events.append)
    assert events[-1].message == "Predicting: 1 of 2"
    assert {path.name for path in Path("out").iterdir()} == {path.name for path in whole.iterdir()}
    assert Path("out/volumes.csv").read_text() == (whole / "volumes.csv").read_text()
    assert moseg.predict(flat_run, "new/image", output="out", resume=True) == Path("out")
    with pytest.raises(InputError, match="never overwritten"):
        moseg.predict(flat_run, "new/image", output="out")
