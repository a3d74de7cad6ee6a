"""GPUs, Macs and Windows, as far as they can be shown without one."""

import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import SimpleITK as sitk
import torch
from click.testing import CliRunner
from PIL import Image
from synthetic_discs import write_discs

import moseg
import mostyle
from assets import PHOTOS
from core.app.device import choose_device
from core.app.files import filling, is_portable_name, write_text
from core.app.products import long_product
from moseg.cli import main
from moseg.io.scans import read_scan
from moseg.portable.windows import slide
from moseg.training.processes import Processes

ROOT = Path(__file__).parents[2]


def python(*words):
    done = subprocess.run([sys.executable, *map(str, words)], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout[-6000:] + done.stderr[-3000:]
    return done.stdout


@pytest.mark.skipif(torch.accelerator.is_available(), reason="a real GPU is here, and the other tests use it")
def test_everything_runs_on_the_pretend_gpu():
    assert " passed" in python("-m", "pytest", "-q", "-n0", Path(__file__).with_name("on_pretend_gpu.py"))


def test_the_gpu_benchmark_runs():
    printed = python(ROOT / "benchmarks/gpu.py", "--quick")
    assert printed.count("agrees") >= 15
    assert "skipped" not in printed


def test_the_gpu_benchmark_skips_what_is_not_installed():
    Path("hide.py").write_text(
        "import runpy, sys\n"
        "sys.modules.update(dict.fromkeys(['monai', 'nibabel', 'gradio', 'pi_heif', 'PIL', 'psutil', 'filelock']))\n"
        f"sys.path.insert(0, {str(ROOT / 'benchmarks')!r})\n"
        "runpy.run_module('gpu', run_name='__main__')"
    )
    printed = python("hide.py", "--quick")
    assert printed.count("skipped") == 2
    assert printed.count("agrees") >= 11


@pytest.mark.skipif(torch.accelerator.is_available(), reason="needs a machine with no GPU")
def test_a_build_without_cuda_is_named_as_the_cause(monkeypatch):
    monkeypatch.setattr("shutil.which", lambda name: name)
    monkeypatch.setattr(torch.version, "cuda", None)
    with pytest.raises(moseg.InputError, match="built without CUDA"):
        choose_device("cuda")


@pytest.mark.parametrize(("device", "gpus"), [("auto", 1), ("cuda:1", 4)])
def test_two_processes_never_train_on_one_gpu(device, gpus, monkeypatch):
    monkeypatch.setattr("moseg.training.processes.choose_device", lambda name: torch.device("cuda"))
    monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
    for name in ("WORLD_SIZE", "LOCAL_WORLD_SIZE"):
        monkeypatch.setenv(name, "2")
    with pytest.raises(moseg.InputError, match="would share 1 GPU"):
        Processes(device)


@pytest.mark.parametrize("length", [100, 2**15, 50_001])
def test_a_long_product_is_the_plain_one(length):
    left, right = torch.rand(2, 3, length), torch.rand(2, length, 4)
    torch.testing.assert_close(long_product(left, right), left @ right, rtol=1e-4, atol=0)


def test_windows_are_smaller_without_onednn(monkeypatch):
    plan = SimpleNamespace(dims=3, labels=(1,), filters=(16,), patch=(48, 48, 48), multiple=(8, 8, 8))
    image, largest = torch.rand(1, 100, 100, 100), {}
    for enabled in (True, False):
        monkeypatch.setattr(torch.backends.mkldnn, "enabled", enabled)

        def network(windows, enabled=enabled):
            largest[enabled] = windows.numel()
            return 255 * windows

        assert (slide(plan, network, image, 1, torch.device("cpu"))[0] - 255 * image).abs().max() < 0.51
    assert largest[False] <= 2**20 / 7 < largest[True]


@pytest.mark.parametrize("name", ["größe.mha", "größe.nrrd", "größe.mhd", "größe.nhdr"])
def test_itk_is_given_only_ascii_paths(name, monkeypatch):
    voxels = np.arange(24, dtype=np.int16).reshape(2, 3, 4)
    Path("Zoë").mkdir()
    sitk.WriteImage(sitk.GetImageFromArray(voxels), f"Zoë/{name}")
    set_name = sitk.ImageFileReader.SetFileName
    monkeypatch.setattr(
        sitk.ImageFileReader, "SetFileName", lambda self, path: set_name(self, path.encode("ascii").decode())
    )
    assert np.array_equal(read_scan([Path("Zoë", name)]).data[0], voxels.T)


def test_a_viewer_that_holds_the_sheet_does_not_stop_the_run(monkeypatch):
    rename = Path.replace

    def held(partial, path):
        if path.name == "sheet.png" and path.exists():
            raise PermissionError(13, "Access is denied")
        rename(partial, path)

    monkeypatch.setattr(Path, "replace", held)
    for name, value in {"_FIRST_SAVE": 0, "_SAVE_EVERY": 0, "_SAVING_PART": float("inf")}.items():
        monkeypatch.setattr(f"mostyle.runs.driver.{name}", value)
    monkeypatch.setattr("core.app.files._PAUSES", (0,))
    run = mostyle.open_run(mostyle.stylise(PHOTOS["cat"], "starry_night", size=32, quality="draft", p=1))
    assert run.finished
    assert Image.open(run.sheet).tobytes() != Image.open(run.folder / "sheet.png").tobytes()
    with pytest.raises(mostyle.InputError, match="open in another program"):
        write_text(run.folder / "sheet.png", "")


def test_a_result_is_made_in_a_folder_with_ordinary_rights():
    Path("plain").mkdir()
    with filling(Path("made")) as partial:
        assert partial.parent.stat().st_mode == Path("plain").stat().st_mode


def test_a_quoted_star_reaches_moseg_on_windows(monkeypatch):
    write_discs(Path("data"), 3, (24, 24))
    monkeypatch.setattr("click.core.os", SimpleNamespace(**vars(__import__("os")) | {"name": "nt"}))
    monkeypatch.setattr(
        sys, "argv", ["moseg", "check", "--images", "data/image/*.png", "--observers", "data/wide/*.png"]
    )
    with pytest.raises(SystemExit) as ended:
        main()
    assert not ended.value.code


@pytest.mark.parametrize("name", ["CON", "nul.txt", "a:1", "why?", "end.", ".hidden", "COM1"])
def test_a_case_needs_a_name_that_windows_can_give_a_folder(name):
    table = write_discs(Path("data"), 2, (24, 24))
    table.write_text(table.read_text().replace("\nc0,", f"\n{name},"))
    assert "on Windows too" in CliRunner().invoke(main, ["check", str(table)]).output
    assert all(map(is_portable_name, ["console", "a.1", "Zoë 2", "=c0"]))
