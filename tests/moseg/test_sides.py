"""A structure that is outlined on one side only."""

from pathlib import Path

import nibabel
import numpy as np
import pytest
import torch
from PIL import Image

import moseg
from moseg.planning.sides import find_sides, placements
from moseg.reporting.overlap import dice


def glands(seed, shape=(260, 40, 1), axis=0, apart=85, wander=8, twin=True, noise=8):
    """Two round glands that look exactly alike, in a body that lies off the scan's centre. One is outlined."""
    random = np.random.default_rng(seed)
    along = np.eye(3)[axis]
    offsets = (
        np.moveaxis(np.indices(shape), 0, -1) - (np.array(shape) - 1) / 2 - along * random.uniform(-wander, wander)
    )
    radius = random.uniform(5, 7)
    outlined, other = (np.linalg.norm(offsets - sign * apart * along, axis=-1) < radius for sign in (-1, 1))
    body = np.abs(offsets[..., axis]) < apart + 30
    image = 80 * body + 100 * (outlined | (other & twin)) + random.normal(0, noise, shape)
    return image.astype(np.float32), outlined.astype(np.uint8), other


def sides_of(cases):
    found = [placements(image, mask[None], 1) for image, mask, _ in cases]
    return [axis for axis, _ in find_sides(found, across=0)]


@pytest.mark.parametrize(
    ("cases", "expected"),
    [
        pytest.param(lambda: [glands(k) for k in range(3)], [0], id="three cases with a twin"),
        pytest.param(lambda: [glands(k, noise=60) for k in range(3)], [0], id="a faint twin"),
        pytest.param(lambda: [glands(k, (30, 30, 120), 2, 30) for k in range(3)], [2], id="above and below"),
        pytest.param(lambda: [glands(k, apart=12, wander=90) for k in range(6)], [0], id="a pair anywhere"),
        pytest.param(lambda: [glands(k, twin=False) for k in range(10)], [0], id="always left"),
        pytest.param(lambda: [glands(k, twin=False) for k in range(3)], [], id="left by chance"),
        pytest.param(lambda: [glands(k, (40, 260, 1), 1, twin=False) for k in range(10)], [], id="framed alike"),
        pytest.param(lambda: [glands(k, apart=50 * (-1) ** k, twin=False) for k in range(10)], [], id="either side"),
    ],
)
def test_the_plan_finds_the_axis_along_which_a_structure_keeps_to_one_side(cases, expected):
    assert sides_of(cases()) == expected


def test_a_patch_that_cannot_see_the_midline_still_learns_the_side():
    lines = ["case,image,left"]
    for k in range(6):
        for name, voxels in zip("im", glands(k, (420, 40, 1), apart=170), strict=False):
            nibabel.save(nibabel.Nifti1Image(voxels, np.diag([1, 1, 3, 1])), f"{name}{k}.nii")
        lines.append(f"c{k},i{k}.nii,m{k}.nii")
    Path("cases.csv").write_text("\n".join(lines))
    run = moseg.train("cases.csv", steps=120)
    assert run.plan.patch[0] < 2 * 170 - 40

    image, outlined, _ = glands(50, (420, 40, 1), apart=170)
    stored = nibabel.Nifti1Image(image, np.diag([1, 1, 3, 1]))
    nibabel.save(stored.as_reoriented([[0, -1], [1, 1], [2, 1]]), "new.nii")
    model = moseg.Model(run)
    mask = model(model.read("new.nii")).mask(0)[::-1] > 0
    assert dice(mask, outlined > 0) > 0.85
    assert not mask[210:].any()

    onnxruntime = pytest.importorskip("onnxruntime")
    prepared = run.plan.prepare(model.read("new.nii"))[None, :, :416, :, 0]
    (exported,) = onnxruntime.InferenceSession(moseg.export(run, "model.onnx")).run(None, {"image": prepared.numpy()})
    torch.testing.assert_close(torch.from_numpy(exported), model.networks[0].probabilities(prepared), atol=1e-4, rtol=0)


def test_a_structure_in_the_middle_is_not_one_sided(flat_run, volume_run):
    assert flat_run.plan.sides == volume_run.plan.sides == ()


def spots(seed, scatter):
    """Two spots that look alike. The outlined one lies within `scatter` pixels of the middle."""
    random, grid = np.random.default_rng(seed), np.indices((64, 64)).T - 31.5
    turn = random.uniform(0, 2 * np.pi)
    places = random.uniform(-scatter, scatter, 2), 14 * np.array([np.cos(turn), np.sin(turn)])
    own, other = (np.linalg.norm(grid - place, axis=2) < 3.5 for place in places)
    return (150 * (own | other) + random.uniform(0, 40, own.shape)).astype(np.uint8), own


@pytest.mark.parametrize("scatter", [1, 8])
def test_in_crops_round_a_finding_only_the_middle_one_is_outlined(scatter):
    for k in range(30):
        for name, pixels in zip(("image", "mask"), spots(k, scatter), strict=True):
            Image.fromarray(pixels).save(f"{name}{k}.png")
    run = moseg.train(images="image{case}.png", observers=["mask{case}.png"], steps=100 if scatter == 1 else 1)
    assert bool(run.plan.centre_reach) == (scatter == 1)
    if run.plan.centre_reach:
        model, (image, own) = moseg.Model(run), spots(99, scatter)
        assert dice(model(image).consensus > 0, own) > 0.85
        with pytest.raises(moseg.UnlikeScanError, match="crops with the structure in the middle"):
            model(np.pad(image, 10, "symmetric"))
