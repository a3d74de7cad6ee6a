"""Each fast path against its plain twin."""

import pytest
import torch
import torch.nn.functional as F

from mostyle.engine.level import Level
from mostyle.losses.moments import moment_sums
from mostyle.network import Network
from mostyle.weights import load_weights
from mostyle.winograd import Winograd


@pytest.fixture(scope="module")
def network():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("mostyle.network.fast_dtype", lambda device: torch.float32)
        return Network(load_weights(), torch.device("cpu"))


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs oneDNN")
@pytest.mark.parametrize("shape", [(1, 16, 45, 50), (3, 16, 17, 20)])
def test_winograd_is_a_convolution(shape):
    x = torch.randn(shape).contiguous(memory_format=torch.channels_last).requires_grad_()
    kernel, bias = torch.randn(32, 16, 3, 3), torch.randn(32)
    ours, plain = Winograd(kernel, bias)(x), F.conv2d(x, kernel, bias, padding=1)
    slope = torch.randn_like(plain)
    torch.testing.assert_close(ours, plain, atol=2e-3, rtol=0)
    torch.testing.assert_close(*(torch.autograd.grad(y, x, slope) for y in (ours, plain)), atol=2e-3, rtol=0)


@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize("n", [1, 2])
def test_moments_and_their_gradient(masked, n):
    x, region = torch.rand(n, 3, 20, 24, requires_grad=True), torch.rand(1, 1, 20, 24) if masked else None
    weighted = x * region if masked else x
    ours, plain = moment_sums(x, region), (weighted.sum((2, 3)), torch.einsum("nahw,nbhw->nab", weighted, x))
    slopes = [torch.randn_like(part) for part in plain]
    torch.testing.assert_close(ours, plain)
    torch.testing.assert_close(*(torch.autograd.grad(y, x, slopes) for y in (ours, plain)), atol=1e-4, rtol=0)


def test_features_are_torchvisions(network):
    from torchvision.models.vgg import cfgs, make_layers
    from torchvision.transforms.functional import normalize

    layers, image = make_layers(cfgs["D"])[:26], torch.rand(1, 3, 128, 112)
    for layer, (kernel, bias) in zip((one for one in layers if hasattr(one, "weight")), load_weights(), strict=True):
        layer.load_state_dict({"weight": kernel, "bias": bias})
    features, plain = network(image), normalize(image, [0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
    torch.testing.assert_close(
        [features.content, features.style[4]], [layers[:21](plain), layers(plain)], atol=0.01, rtol=0
    )


def test_the_photo_and_the_painting_are_the_two_ends(network):
    photo, painting = torch.rand(1, 3, 48, 64), torch.rand(1, 3, 48, 64) ** 3
    errors = Level(network, photo, [painting], [None]).errors(torch.cat([photo, painting]))
    torch.testing.assert_close(
        torch.stack([errors[0, 0], errors[0, 1], errors[1, 1]]), torch.tensor([0.0, 1, 0]), atol=1e-3, rtol=0
    )


@pytest.mark.parametrize(("depth", "side"), [(3, 100), (5, 290)])
def test_tiles_give_the_whole_images_errors_and_gradient(network, monkeypatch, depth, side):
    photo, painting, image = torch.rand(3, 1, 3, side + 37, side - 5)
    region, slopes = torch.rand(1, 1, side + 37, side - 5), torch.tensor([[1.0, 2, 3]])

    def result():
        return Level(network, photo, [painting**2, painting**0.5], [None, region], depth).gradient(image, slopes)

    errors, gradient = result()
    monkeypatch.setattr("mostyle.engine.level.CPU_PIXELS", side**2)
    tiled_errors, tiled_gradient = result()
    torch.testing.assert_close(tiled_errors, errors, rtol=2e-3, atol=0)
    assert 0 < (tiled_gradient - gradient).norm() / gradient.norm() < 0.03
