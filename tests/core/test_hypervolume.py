import moocore
import numpy as np
import pytest
import torch

import core

SHAPES = [(1, 2), (4, 1), (5, 2), (20, 2), (7, 3), (6, 4), (6, 5), (7, 6), (3, 9), (1, 5), (14, 4), (12, 9)]


def sets(p, m, tied, count=6):
    generator = torch.Generator().manual_seed(p * m)
    points = torch.rand(count, p, m, generator=generator, dtype=torch.float64) * 1.1
    return (points * 4).round() / 4 if tied else points


def exact(points, reference):
    if points.shape[1] == 1:
        return max(0.0, reference[0] - points.min())
    return moocore.hypervolume(points, ref=reference)


def one_sided(points, reference, step=1e-6):
    gradient = np.zeros_like(points)
    for index in np.ndindex(*points.shape):
        moved = points.copy()
        moved[index] -= step
        gradient[index] = (exact(points, reference) - exact(moved, reference)) / step
    return gradient


def test_published_values():
    assert core.hypervolume(torch.tensor([[5.0, 5], [4, 6], [2, 7], [7, 4]]), [10, 10]) == 38
    gradient = core.hypervolume_gradient(torch.tensor([[10, 1], [9.5, 3], [8, 6.5], [4, 8], [1, 9]]), [11, 10])
    assert (-gradient).tolist() == [[2, 1], [3.5, 0.5], [1.5, 1.5], [1, 4], [1, 3]]
    points = torch.from_numpy(moocore.get_dataset("input1.dat")[:, :-1])
    assert core.hypervolume(points, 10).item() == pytest.approx(93.55331425585321, rel=1e-12)


@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize(("p", "m"), SHAPES)
def test_volume_and_gradient_match_moocore(p, m, tied):
    points, reference = sets(p, m, tied).requires_grad_(), np.ones(m)
    volume = core.hypervolume(points, reference)
    volume.sum().backward()
    arrays = points.detach().numpy()
    np.testing.assert_allclose(volume.detach(), [exact(one, reference) for one in arrays], atol=1e-12)
    np.testing.assert_allclose(points.grad, [one_sided(one, reference) for one in arrays], atol=1e-7)
    torch.testing.assert_close(core.hypervolume_gradient(points, reference), points.grad)


@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize(("p", "m"), [shape for shape in SHAPES if shape[1] > 1])
def test_ranks_match_moocore(p, m, tied):
    points = sets(p, m, tied)
    expected = np.array([moocore.pareto_rank(one) for one in points.numpy()])
    assert core.domination_ranks(points).tolist() == (expected - expected.min()).tolist()


@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize(("p", "m"), [(5, 2), (20, 2), (12, 3), (12, 4), (7, 6)])
def test_weights_are_each_fronts_unit_gradient(p, m, tied):
    for one in sets(p, m, tied):
        points = np.unique(one.numpy(), axis=0)
        reference, ranks = np.maximum(1, 1.1 * points.max(0)), moocore.pareto_rank(points)
        expected = np.zeros_like(points)
        for rank in set(ranks):
            expected[ranks == rank] = -one_sided(points[ranks == rank], reference)
        expected /= np.linalg.norm(expected, axis=1, keepdims=True)
        np.testing.assert_allclose(core.hv_weights(torch.from_numpy(points), 1), expected, atol=1e-4)


def test_chunks_change_nothing(monkeypatch):
    points = sets(8, 4, tied=False)
    whole = core.hv_weights(points, 2), core.uhv_weights(points, 2)
    for module in ("core.geometry.columns", "core.geometry.slabs"):
        monkeypatch.setattr(f"{module}.at_once", lambda *_: 4)
    torch.testing.assert_close((core.hv_weights(points, 2), core.uhv_weights(points, 2)), whole)


@pytest.mark.parametrize("batch", [(), (0,), (2, 3)])
@pytest.mark.parametrize("m", [2, 3])
def test_any_batch_shape_with_a_reference_for_each_set(batch, m):
    points, references = torch.rand(*batch, 4, m), 1 + torch.rand(*batch, m)
    volumes = core.hypervolume(points, references)
    assert volumes.shape == batch
    assert core.hv_weights(points, references).shape == points.shape
    for index in np.ndindex(*batch):
        torch.testing.assert_close(volumes[index], core.hypervolume(points[index], references[index]))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize("m", [2, 3, 6])
def test_small_losses_under_a_far_reference(dtype, m):
    points = (0.01 * sets(5, m, tied=False, count=50)).to(dtype)
    weights = core.hv_weights(points, 20)
    assert weights.dtype == dtype
    torch.testing.assert_close(weights, core.hv_weights(points.double(), 20).to(dtype))


@pytest.mark.parametrize("scale", [1e-9, 1e-20, 1e12])
@pytest.mark.parametrize("m", [2, 3, 6])
def test_scale_does_not_matter(scale, m):
    points = sets(6, m, tied=False).float()
    torch.testing.assert_close(
        core.hv_weights(points * scale, 2 * scale), core.hv_weights(points, 2), atol=1e-3, rtol=0
    )


@pytest.mark.parametrize(("factor", "shift", "reference"), [(1, -5, -9), (1e-9, 0, 20), (0, 0, 0), (0, -1, -1)])
@pytest.mark.parametrize("m", [2, 3, 6])
def test_every_member_gets_a_unit_weight(factor, shift, reference, m):
    weights = core.hv_weights(sets(6, m, tied=True).float() * factor + shift, reference)
    assert (weights >= 0).all()
    torch.testing.assert_close(weights.norm(dim=-1), torch.ones(6, 6))


@pytest.mark.parametrize("m", [2, 3, 5])
def test_identical_members_part_reproducibly(m):
    weights = core.hv_weights(torch.ones(5, m), 20)
    assert torch.pdist(weights).min() > 0.05
    assert torch.equal(weights, core.hv_weights(torch.ones(5, m), 20))


@pytest.mark.parametrize("function", [core.hypervolume, core.hypervolume_gradient, core.hv_weights, core.uhv_weights])
@pytest.mark.parametrize(
    ("losses", "reference", "message"),
    [
        (torch.ones(3), 1, r"shape \(\.\.\., p"),
        (torch.ones(3, 2), [1, 1, 1], "reference with 2 values"),
        (torch.ones(3, 2), [1], "reference with 2 values"),
        (torch.ones(3, 2), [1, torch.nan], "finite reference"),
        (torch.tensor([[1, torch.nan]]), 1, "finite losses"),
        (torch.tensor([[1, -torch.inf]]), 1, "finite losses"),
        (torch.ones(3, 2, dtype=torch.long), 1, "floating-point"),
        (torch.ones(200, 9), 1, "fewer members"),
        (torch.ones(1, 64, 5).expand(20_000, -1, -1), 1, "smaller batch|fewer members"),
    ],
)
def test_errors_say_what_was_expected(function, losses, reference, message):
    with pytest.raises((ValueError, TypeError), match=message):
        function(losses, reference)


@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize(("p", "m", "count"), [(9, 4, 40), (7, 7, 3), (16, 9, 1)])
def test_subsets_and_slabs_agree(p, m, count, tied, monkeypatch):
    points, results = sets(p, m, tied, count).float(), []
    for by_subsets in (True, False):
        monkeypatch.setattr("core.geometry.faces._by_subsets", lambda p, m, choice=by_subsets: choice)
        results.append((core.hv_weights(points, 20), core.hypervolume(points, 2)))
    torch.testing.assert_close(*results, atol=1e-5, rtol=1e-5)
