import pytest
import torch

import assets
import mostyle
from mostyle.features.network import Network
from mostyle.features.thin import thin_layers
from mostyle.features.vgg import vgg_layers


@pytest.fixture(scope="session")
def small_run(tmp_path_factory):
    """Shared: do not change it."""
    folder = tmp_path_factory.mktemp("mostyle") / "run"
    return mostyle.stylise(assets.PHOTOS["cat"], assets.STYLES["starry_night"], size=128, p=4, output=folder)


def exact_network(layers, thin):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("mostyle.features.network.fast_dtype", lambda device: torch.float32)
        return Network(layers, torch.device("cpu"), thin)


@pytest.fixture(scope="session")
def thin():
    return exact_network(thin_layers(), thin=True)


@pytest.fixture(scope="session")
def vgg():
    return exact_network(vgg_layers(), thin=False)


@pytest.fixture(scope="module", autouse=True)
def two_cores():
    """With one, images would never be painted side by side."""
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)
