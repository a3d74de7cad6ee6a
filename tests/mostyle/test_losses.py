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


@pytest.mark.parametrize("n", [1, 2])
def test_moments_and_their_gradient(thin, n):
    maps, painting = torch.rand(n, 16, 20, 24, requires_grad=True), torch.rand(1, 16, 9, 9) ** 2
    region, painted = torch.rand(1, 1, 20, 24), torch.rand(1, 1, 9, 9)

    def covariance(one, weights):
        return (thin.layers["1_2"].metric.T @ one.flatten(1)).cov(correction=0, aweights=weights.flatten())

    plain = torch.stack([(covariance(one, region) - covariance(painting[0], painted)).square().sum() for one in maps])
    moments = Moments(thin, {"1_2": painting}, painted, ("1_2",))
    ours = moments.errors({"1_2": maps}, moments.regions(region))[:, 0]
    torch.testing.assert_close(ours, plain, rtol=1e-3, atol=0)
    torch.testing.assert_close(*(torch.autograd.grad(y.sum(), maps) for y in (ours, plain)), rtol=1e-2, atol=1e-6)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_the_search_finds_the_nearest_key(dtype):
    keys = (torch.randn(300, 40) + 3 * torch.randn(3, 40).repeat(100, 1)).to(dtype)
    rows = (keys[torch.randint(300, (2, 700))] + 0.7 * torch.randn(2, 700, 40)).to(dtype)
    found = NearestFeatures(keys).match(rows, torch.ones(1, 700, 1), variety=torch.zeros(1, 700, 1)).targets
    plain = keys[torch.cdist(rows.float(), keys.float()).argmin(2)]
    assert (found == plain).all(2).float().mean() > 0.995


def test_the_bonus_brings_in_marks_that_the_image_lacks():
    keys, rows, cells = torch.randn(500, 8), 0.3 * torch.randn(1, 400, 8), torch.ones(1, 400, 1)
    used = [len(NearestFeatures(keys).match(rows, cells, one * cells).targets[0].unique(dim=0)) for one in (0, 0.9)]
    assert used[1] > 2 * used[0]


def test_the_pulls_are_the_losses_gradients():
    rows, slopes, cells = torch.randn(2, 30, 12, requires_grad=True), torch.tensor([0.5, 2]), torch.rand(1, 30, 1)
    photo, emphasis = torch.randn(1, 30, 12), torch.rand(12)
    content = Content(photo, emphasis, cells)
    errors = ((rows - photo).square() * emphasis * cells).sum(2).mean(1)
    nearest = NearestFeatures(torch.randn(50, 12))
    matches = nearest.match(rows.detach(), cells, variety=cells / 2)
    gaps = ((rows - matches.targets).square().sum(2, keepdim=True) + nearest.rounding).sqrt()
    distances = (gaps * cells).sum((1, 2)) / cells.sum()

    torch.testing.assert_close([content.errors(rows.detach()), matches.distances()], [errors, distances])
    pull = content.pull(slopes.view(-1, 1, 1))
    matches.add_to(pull, slopes)
    assert_same_gradient(pull, errors + distances, rows, slopes)


def test_a_row_keeps_the_distances_between_pixels(thin):
    images = torch.rand(2, 3, 16, 24)
    describer = Describer(thin, colour=1, pattern=1)
    first, second = describer(images, thin(images))
    plain = 16 * F.avg_pool2d((images[0] - images[1]).square(), 4).sum(0).flatten()
    torch.testing.assert_close((first - second).square() @ (1 - describer.layers_only()), plain)
