"""On fronts whose best sets can be worked out, with no network."""

import pytest
import torch

import assets
import core
import mostyle
from mostyle.engine.roles import assign_mixes
from mostyle.engine.spreading import Spreading, holding_weights
from mostyle.engine.tuning import TUNING
from mostyle.settings import Settings

CONTENT = torch.linspace(0, 1, 2001)


def respond(weights, hardness):
    """The distances that each image's weights lead to, where the style's distance falls at this rate."""
    front = torch.stack([CONTENT, 0.5 + 0.5 * (-hardness * CONTENT).exp()], 1)
    return front[(weights @ front.T).argmin(1)]


def settled(method, hardness):
    spreading = Spreading(Settings(method=method), TUNING, torch.ones(5, 1))
    weights, distances = spreading.first_weights(), torch.tensor([[0.2, 0.9]] * 5)
    for done in range(150):
        distances = distances.lerp(respond(weights, hardness), 0.2)  # images take some steps to follow their weights
        weights = spreading.next_weights(weights, distances, done)
    return distances[distances[:, 0].argsort()]


def evenness(points):
    steps = points.diff(dim=0).norm(dim=1)
    return steps.min() / steps.max()


@pytest.mark.parametrize("hardness", [1, 3, 8])
def test_the_hypervolume_spreads_evenly_however_hard_a_painting_pulls(hardness):
    points = settled("hv", hardness)
    assert evenness(points) > 0.55
    assert points[-1, 0] - points[0, 0] > 0.25


def test_fixed_weights_do_not():
    ours, fixed = settled("hv", 1), settled("linear", 1)
    assert evenness(fixed) < 0.3
    assert core.hypervolume(ours, [TUNING.farthest, 1]) > core.hypervolume(fixed, [TUNING.farthest, 1])


def test_the_hypervolume_is_given_no_places_to_start_from():
    assert len(Spreading(Settings(), TUNING, torch.ones(5, 1)).first_weights().unique(dim=0)) == 1


@pytest.mark.parametrize(("method", "adapts"), [("hv", True), ("linear", False)])
def test_a_real_sets_weights_follow_the_painting(method, adapts):
    runs = [
        mostyle.stylise(assets.PHOTOS["coffee"], assets.STYLES[name], size=96, method=method)
        for name in ("starry_night", "stained_glass")
    ]
    first, second = (torch.tensor([result.weights[0] for result in run.results]).sort().values for run in runs)
    assert ((first - second).abs().max() > 0.03) == adapts
    assert first[-1] > 2 * first[0]


def test_a_blend_leans_to_the_painting_that_it_is_farther_from():
    spreading = Spreading(Settings(p=1), TUNING, torch.tensor([[0.5, 0.5]]))
    weights = spreading.next_weights(spreading.first_weights(), torch.tensor([[0.4, 0.6, 0.9]]), done=0)
    assert weights[0, 2] > 1.2 * weights[0, 1]


def test_holding_brings_an_image_to_its_aim():
    aim = respond(torch.tensor([[0.3, 0.7]]), 3)
    weights = torch.tensor([[0.1, 0.9]])
    distances = respond(weights, 3)
    for _ in range(40):
        weights = holding_weights(weights, distances, aim, is_last_size=True)
        distances = distances.lerp(respond(weights, 3), 0.5)
    torch.testing.assert_close(distances, aim, atol=0.01, rtol=0)


@pytest.mark.parametrize("styles", range(1, 9))
def test_every_painting_gets_an_image_while_p_allows(styles):
    for p in range(1, 17):
        mixes = assign_mixes(p, styles, styles_only=False)
        torch.testing.assert_close(mixes.sum(1), torch.ones(p))
        assert int((mixes == 1).any(0).sum()) == (1 if styles == 1 else min(styles, p - 1))
