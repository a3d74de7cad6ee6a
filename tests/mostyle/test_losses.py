"""Each fast path against its plain twin."""

import pytest
import torch
import torch.nn.functional as F

from mostyle.features.descriptors import Describer
from mostyle.losses.content import Content
from mostyle.losses.moments import Moments
from mostyle.losses.nearest import NearestFeatures


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def assert_same_gradient(pull, distances, rows, slopes):
    torch.testing.assert_close(pull.gradient(rows), torch.autograd.grad(distances, rows, slopes)[0])


@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize("n", [1, 2])
def test_moments_and_their_gradient(thin, masked, n):
    maps, painting = torch.rand(n, 16, 20, 24, requires_grad=True), torch.rand(1, 16, 9, 9) ** 2
    region = torch.rand(1, 1, 20, 24) if masked else None
    moments, metric = Moments(thin, {"1_2": painting}, ("1_2",)), thin.layers["1_2"].metric

    def plain_moments(one, weights):
        values = metric.T @ one.flatten(1)
        return values @ weights / weights.sum(), values.cov(correction=0, aweights=weights)

    wanted_mean, wanted_covariance = plain_moments(painting[0], torch.ones(81))
    plain = torch.stack(
        [
            (mean - wanted_mean).square().sum()
            + (covariance - wanted_covariance).square().sum() / moments.spreads["1_2"]
            for mean, covariance in (
                plain_moments(one, region.flatten() if masked else torch.ones(480)) for one in maps
            )
        ]
    )
    ours = moments.errors({"1_2": maps}, region)[:, 0]
    torch.testing.assert_close(ours, plain, rtol=1e-3, atol=0)
    torch.testing.assert_close(*(torch.autograd.grad(y.sum(), maps) for y in (ours, plain)), rtol=1e-2, atol=1e-6)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_the_search_finds_the_nearest_key(dtype):
    keys = (torch.randn(300, 40) + 3 * torch.randn(3, 40).repeat(100, 1)).to(dtype)
    rows = (keys[torch.randint(300, (2, 700))] + 0.7 * torch.randn(2, 700, 40)).to(dtype)
    found = NearestFeatures(keys, variety=0).match(rows, torch.ones(1, 700, 1)).targets
    plain = keys[torch.cdist(rows.float(), keys.float()).argmin(2)]
    assert (found == plain).all(2).float().mean() > 0.995


def test_the_bonus_brings_in_marks_that_the_image_lacks():
    keys, rows = torch.randn(500, 8), 0.3 * torch.randn(1, 400, 8)
    used = [
        len(NearestFeatures(keys, one).match(rows, torch.ones(1, 400, 1)).targets[0].unique(dim=0)) for one in (0, 0.9)
    ]
    assert used[1] > 2 * used[0]


def test_the_pulls_are_the_losses_gradients():
    rows, slopes, cells = torch.randn(2, 30, 12, requires_grad=True), torch.tensor([0.5, 2]), torch.rand(1, 30, 1)
    photo, emphasis = torch.randn(1, 30, 12), torch.rand(12)
    content = Content(photo, emphasis, cells)
    errors = ((rows - photo).square() * emphasis * cells).sum(2).mean(1)
    nearest = NearestFeatures(torch.randn(50, 12), variety=0.5)
    matches = nearest.match(rows.detach(), cells)
    gaps = ((rows - matches.targets).square().sum(2, keepdim=True) + nearest.rounding).sqrt()
    distances = (gaps * cells).sum((1, 2)) / cells.sum()

    torch.testing.assert_close([content.errors(rows.detach()), matches.distances()], [errors, distances])
    assert_same_gradient(content.pull(slopes) + matches.pull(slopes), errors + distances, rows, slopes)


def test_a_row_keeps_the_distances_between_pixels(thin):
    images = torch.rand(2, 3, 16, 24)
    describer = Describer(thin, colour=1, pattern=1)
    first, second = describer(images, thin(images))
    plain = 16 * F.avg_pool2d((images[0] - images[1]).square(), 4).sum(0).flatten()
    torch.testing.assert_close((first - second).square() @ (1 - describer.layers_only()), plain)
