import itertools
import subprocess
import sys

import pytest
import torch
from torchjd.scalarization import COSMOS as OracleCOSMOS

import core

ON_DEVICE = ["hv", "hv-mean", "uhv", "cosmos", "linear"]


def make(method):
    return core.make_weighting(method, reference=20)


def problem(p, m):
    """Points that are drawn to m corners at once: the Pareto set is the simplex."""
    points = (torch.randn(p, m, generator=torch.Generator().manual_seed(0)) + 1).requires_grad_()
    return points, lambda: (points.unsqueeze(1) - torch.eye(m)).square().sum(-1)


@pytest.mark.parametrize("m", [2, 3])
@pytest.mark.parametrize("method", core.METHODS)
def test_every_method_reaches_the_front_and_spreads(method, m):
    points, losses = problem(4, m)
    weighting, optimizer = make(method), torch.optim.SGD([points], 0.03)
    for _ in range(250):
        optimizer.zero_grad()
        weighting(losses(), [points]).backward()
        optimizer.step()
    assert (points.sum(1) - 1).abs().median() < 0.05
    assert torch.pdist(points).max() > 0.4


@pytest.mark.parametrize("method", core.METHODS)
def test_the_loss_has_the_weights_as_its_gradient(method):
    points, losses = problem(4, 3)
    batch = torch.stack([losses(), 2 * losses()])
    weights = make(method).weights(batch, [points])
    assert not weights.requires_grad
    torch.testing.assert_close(torch.autograd.grad(make(method)(batch, [points]), batch)[0], weights / 2)


@pytest.mark.parametrize("method", core.METHODS)
def test_nan_stops_every_method(method):
    points, losses = problem(4, 2)
    with pytest.raises(ValueError, match="NaN"):
        make(method)(losses() * torch.nan, [points])


@pytest.mark.parametrize("method", ["hv", "hv-mean", "uhv"])
def test_the_order_of_members_and_objectives_does_not_matter(method):
    losses = torch.rand(8, 6, 4, generator=torch.Generator().manual_seed(0))
    weights = make(method).weights
    torch.testing.assert_close(weights(losses.flip(1, 2)), weights(losses).flip(1, 2))


@pytest.mark.parametrize("m", [2, 4])
@pytest.mark.parametrize("method", ON_DEVICE)
def test_no_value_is_read_on_the_host(method, m):
    losses = torch.empty(7, 5, m, device="meta", requires_grad=True)
    make(method)(losses).backward()
    assert losses.grad.shape == losses.shape


@pytest.mark.parametrize("m", [2, 4])
@pytest.mark.parametrize("method", ON_DEVICE)
def test_a_step_compiles_to_one_graph(method, m):
    torch.compiler.reset()
    losses, weighting = torch.rand(3, 4, m), make(method)
    step = torch.compile(lambda x: weighting(x) + core.hypervolume(x, 2).sum(), fullgraph=True, backend="aot_eager")
    torch.testing.assert_close(step(losses), make(method)(losses) + core.hypervolume(losses, 2).sum())
    with pytest.raises(RuntimeError, match="finite losses"):
        step(losses * torch.nan)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
@pytest.mark.parametrize("method", ON_DEVICE)
def test_a_step_on_a_gpu_never_synchronises(method):
    losses = torch.rand(50, 6, 4)
    on_gpu = losses.cuda()
    torch.cuda.set_sync_debug_mode("error")
    try:
        weights = make(method).weights(on_gpu)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    torch.testing.assert_close(weights.cpu(), make(method).weights(losses), atol=1e-4, rtol=0)


def test_core_needs_torch_alone_and_compiles_on_first_use():
    script = (
        "import sys, torch, core\n"
        "torch.compile(lambda x: core.hv_weights(x, 2), fullgraph=True, backend='eager')(torch.rand(3, 2))\n"
        "assert not {'scipy', 'click', 'monai', 'gradio', 'matplotlib'} & sys.modules.keys()"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


@pytest.mark.parametrize("lambda_", [0, 0.01, 8])
def test_cosmos_matches_torchjd(lambda_):
    losses, preference = torch.rand(6, 3, requires_grad=True), torch.tensor([0.2, 0.5, 0.3])
    ours = core.cosmos(losses, preference, lambda_)
    theirs = torch.stack([OracleCOSMOS(lambda_=lambda_, weights=preference)(row) for row in losses])
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(torch.autograd.grad(ours.sum(), losses), torch.autograd.grad(theirs.sum(), losses))


def test_cosmos_at_zero_loss_and_on_bad_arguments():
    losses = torch.zeros(2, requires_grad=True)
    core.cosmos(losses, [0.3, 0.7], 2).backward()
    torch.testing.assert_close(losses.grad, torch.tensor([0.3, 0.7]))
    for preference, lambda_, message in [([1, 0], -1, "at least 0"), ([1], 1, "2 values"), ([2, -1], 1, "negative")]:
        with pytest.raises(ValueError, match=message):
            core.cosmos(losses, preference, lambda_)


def test_drawn_preferences_follow_the_dirichlet_distribution():
    drawn = core.COSMOS(concentration=0.5).draw((20_000, 3), torch.Generator().manual_seed(0))
    torch.testing.assert_close(drawn.sum(1), torch.ones(20_000))
    expected = torch.distributions.Dirichlet(torch.full((3,), 0.5)).variance
    torch.testing.assert_close(drawn.var(0), expected, rtol=0.05, atol=0)


@pytest.mark.parametrize(("p", "m"), [(5, 2), (2, 3), (4, 3), (6, 3), (12, 6)])
def test_even_preferences_are_distinct_and_hold_the_corners(p, m):
    preferences = core.even_preferences(p, m)
    torch.testing.assert_close(preferences.sum(1), torch.ones(p))
    assert torch.pdist(preferences).min() > 0.3
    assert (preferences == 1).sum() == min(p, m)


def test_conditioning_adds_constant_channels():
    outputs = core.Conditioned(torch.nn.Identity())(torch.zeros(4, 1, 3, 3), torch.tensor([0.25, 0.75]))
    assert outputs.mean((0, 2, 3)).tolist() == [0, 0.25, 0.75]


def test_a_dominated_point_heads_for_the_nearest_inner_corner():
    losses = torch.tensor([[1.0, 5], [3, 3], [5, 1], [6, 9]])
    torch.testing.assert_close(core.uhv_weights(losses, 10)[3], torch.tensor([0.6, 0.8]))
    assert core.uncrowded_hypervolume(losses, 10) == core.hypervolume(losses, 10) - 25 / 4


@pytest.mark.parametrize("m", [2, 3, 4])
def test_uncrowded_distance_matches_a_search_of_the_whole_grid(m):
    for losses in torch.rand(5, 9, m, generator=torch.Generator().manual_seed(m), dtype=torch.float64):
        front = losses[core.domination_ranks(losses) == 0]
        grid = torch.tensor(list(itertools.product(*front.T.tolist())), dtype=torch.float64)
        free = grid[~(front < grid.unsqueeze(1)).all(-1).any(-1)]
        distances = (losses.unsqueeze(1) - free).clamp(min=0).norm(dim=-1).amin(1)
        expected = core.hypervolume(losses, 2) - distances.pow(m).mean()
        torch.testing.assert_close(core.uncrowded_hypervolume(losses, 2), expected, atol=1e-12, rtol=0)


def test_epo_balances_the_weighted_losses():
    points, losses = problem(2, 2)
    points.detach().fill_(0.7)
    preferences = torch.tensor([[0.2, 0.8], [0.6, 0.4]])
    weighting, optimizer = core.EPO(preferences), torch.optim.SGD([points], 0.01)
    for _ in range(500):
        optimizer.zero_grad()
        weighting(losses(), [points]).backward()
        optimizer.step()
    torch.testing.assert_close(*(preferences * losses()).T, rtol=0.15, atol=0)


@pytest.mark.parametrize("kind", [core.EPO, core.ParetoMTL])
def test_stacked_parameters_give_the_same_weights(kind):
    points, losses = problem(5, 3)
    torch.testing.assert_close(kind(stacked=True).weights(losses(), [points]), kind().weights(losses(), [points]))
    with pytest.raises(ValueError, match=r"model\.parameters"):
        kind()(losses())


def test_unknown_names_are_refused():
    with pytest.raises(ValueError, match="hv, hv-mean"):
        core.make_weighting("hypervolume")
    with pytest.raises(TypeError, match="refrence"):
        core.make_weighting("hv", refrence=1)


def test_pareto_mtl_solves_its_papers_toy_problem():
    """Lin et al.'s concave front in 20 dimensions, which linear weights cannot cover: one member in each sector."""
    torch.manual_seed(0)
    points = (torch.rand(10, 20, dtype=torch.float64) - 0.5).requires_grad_()
    centres = torch.tensor([[1], [-1]]) / 20**0.5
    weighting, optimizer = core.ParetoMTL(stacked=True), torch.optim.SGD([points], 0.1)
    for _ in range(500):
        losses = 1 - (-(points.unsqueeze(1) - centres).square().sum(2)).exp()
        optimizer.zero_grad()
        weighting(losses, [points]).backward()
        optimizer.step()
    assert points.std(1).max() < 1e-3  # the Pareto set is the diagonal
    assert (losses[:, 1].atan2(losses[:, 0]).rad2deg() / 10).round().tolist() == list(range(10))


def test_hv_gives_every_sample_the_members_usual_order():
    usual = torch.tensor([[1.0, 9], [4, 4], [9, 2]])
    batch = torch.stack([usual, usual, usual.flip(0)])
    ordered, unordered = core.HV(20), core.HV(20, keep_order=False)
    torch.testing.assert_close(ordered.weights(batch), core.hv_weights(batch, 20))
    ordered(batch), unordered(batch)
    torch.testing.assert_close(ordered.weights(batch), core.hv_weights(usual, 20).expand(3, 3, 2))
    torch.testing.assert_close(unordered.weights(batch), core.hv_weights(batch, 20))


@pytest.mark.parametrize("method", core.METHODS)
def test_the_members_losses_add_up_to_the_loss(method):
    points, losses = problem(4, 2)
    batch = torch.stack([losses(), 2 * losses()])
    members = make(method).member_losses(batch, [points])
    assert members.shape == (4,)
    torch.testing.assert_close(members.sum(), make(method)(batch, [points]))
