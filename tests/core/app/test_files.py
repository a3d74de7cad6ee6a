import errno
import json
import subprocess
import sys
from pathlib import Path

import pytest

from core.app.errors import InputError
from core.app.files import claimed, new_run_folder, replacing, require_room
from core.app.records import read_record, read_tensors, write_record


def test_each_run_gets_a_fresh_folder():
    for expected in ("run", "run-2", "run-3"):
        with new_run_folder(None, "run") as folder:
            assert folder == Path(expected)


def test_a_used_place_is_refused_and_left_alone():
    Path("used").mkdir()
    Path("used/mine.txt").write_text("mine")
    for place, message in [
        ("used", "never overwritten"),
        ("used/mine.txt", "never overwritten"),
        ("used/mine.txt/x", "cannot write"),
    ]:
        with pytest.raises(InputError, match=message), new_run_folder(place, "run"):
            pass
    assert [path.name for path in Path("used").iterdir()] == ["mine.txt"]


def test_two_runs_cannot_share_a_folder():
    with new_run_folder("out", "run"), pytest.raises(InputError, match="another run"), new_run_folder("out", "run"):
        pass


def test_a_refused_run_leaves_no_folder():
    with pytest.raises(InputError), new_run_folder("out", "run"):
        raise InputError("bad input")
    assert not Path("out").exists()


def test_a_full_disk_is_named_and_the_old_file_survives():
    Path("file").write_text("old")
    with pytest.raises(InputError, match=r"file: cannot write here \(No space"), replacing(Path("file")) as partial:
        partial.write_text("ne")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert [path.read_text() for path in Path().iterdir()] == ["old"]
    with pytest.raises(InputError, match="MB free"):
        require_room(Path(), 1e18)


def test_a_kill_during_a_write_keeps_the_old_file_and_frees_the_folder():
    Path("file").write_text("old")
    script = """
import os, pathlib
from core.app.files import claimed, replacing
with claimed(pathlib.Path()), replacing(pathlib.Path("file")) as partial:
    partial.write_text("ne")
    os._exit(9)
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 9
    with claimed(Path()):
        pass
    assert [path.read_text() for path in Path().iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "not a run folder"),
        ('{"format": "app", "format_ver', "damaged"),
        ("[]", "damaged"),
        (json.dumps({"format": "other", "format_version": 1}), "made by other"),
        (json.dumps({"format": "app", "format_version": 2}), "Upgrade app"),
    ],
)
def test_unusable_records_say_why(text, message):
    if text:
        Path("run.json").write_text(text)
    with pytest.raises(InputError, match=message), read_record(Path(), "app", 1):
        pass


def test_records_keep_any_text_and_damaged_tensors_are_named():
    write_record(Path(), "app", 1, {"name": "Zoë <b>"})
    with read_record(Path(), "app", 1) as record:
        assert record["name"] == "Zoë <b>"
    with pytest.raises(InputError, match=r"run\.json is missing or damaged"):
        read_tensors(Path("run.json"))


@pytest.mark.parametrize("app", ["mostyle", "moseg"])
def test_help_loads_no_heavy_library(app):
    shown = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", app, "--help"], capture_output=True, text=True, check=True
    )
    assert "Usage" in shown.stdout
    assert not {"torch", "numpy", "monai", "gradio"} & set(shown.stderr.split())
