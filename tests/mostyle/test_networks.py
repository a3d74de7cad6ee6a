import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file

import assets
import mostyle
from assets.thin_network import distil
from assets.thin_network.crops import cut_tiles
from assets.thin_network.procedural import KINDS
from core.app.records import write_tensors
from mostyle.features.descriptors import as_rows
from mostyle.features.network import Network
from mostyle.features.thin import thin_layers
from mostyle.runs.tensors import to_tensor

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def downloaded(tmp_path_factory):
    """What a first download leaves in an empty cache."""
    home = tmp_path_factory.mktemp("hub")
    environment = {name: value for name, value in os.environ.items() if not name.endswith("_CACHE")}
    fetch = "from mostyle.features.vgg import vgg_layers; vgg_layers()"
    subprocess.run([sys.executable, "-c", fetch], env=environment | {"HF_HOME": str(home)}, check=True)
    return [path for path in home.rglob("*") if path.is_file()]


@pytest.fixture(scope="module")
def torchvisions(downloaded):
    return load_file(max(downloaded, key=lambda path: path.stat().st_size))


def agreement(student, teacher, layer):
    """The correlation between the two networks' distances from place to place, in an unseen painting."""
    painting = to_tensor(Image.open(assets.STYLES["starry_night"]).resize((256, 192)), CPU)
    rows = [as_rows(one(painting, layer)[layer])[0] @ one.layers[layer].metric for one in (student, teacher)]
    return torch.stack([torch.pdist(one[:: len(one) // 150]) for one in rows]).corrcoef()[0, 1]


def test_only_the_layers_in_use_are_downloaded(downloaded):
    assert 39e6 < sum(path.stat().st_size for path in downloaded) < 41e6


def test_features_are_torchvisions_away_from_the_border(vgg, torchvisions):
    from torchvision.models.vgg import cfgs, make_layers
    from torchvision.transforms.functional import normalize

    layers, image = make_layers(cfgs["D"])[:26], torch.rand(1, 3, 192, 176)
    layers.load_state_dict({name.removeprefix("features."): one for name, one in torchvisions.items()})
    ours = vgg(image)["5_1"][..., 5:-5, 5:-5]
    plain = layers(normalize(image, [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]))[..., 5:-5, 5:-5]
    torch.testing.assert_close(ours / ours.max(), plain / plain.max(), atol=1e-3, rtol=0)


def test_the_best_quality_paints_with_the_users_weights(torchvisions):
    torch.save(torchvisions, "vgg.pth")
    torch.save({name: one.flip(-1) for name, one in torchvisions.items()}, "other.pth")
    options = {"size": 32, "p": 1, "quality": "best"}
    fetched, local, other = (
        mostyle.stylise(assets.PHOTOS["cat"], assets.STYLES["starry_night"], weights=weights, **options).images[0]
        for weights in (None, Path("vgg.pth").resolve(), Path("other.pth").resolve())
    )
    assert fetched.read_bytes() == local.read_bytes() != other.read_bytes()


@pytest.mark.parametrize("layer", ["1_2", "2_2", "3_1", "3_3"])
def test_the_thin_network_sees_distances_as_vgg_does(thin, vgg, layer):
    assert mostyle.bundled.THIN_NETWORK.stat().st_size < 5e6
    assert agreement(thin, vgg, layer) > 0.8


def test_distilling_learns(vgg, thin, monkeypatch):
    monkeypatch.setattr("mostyle.features.network.fast_dtype", lambda device: torch.float32)
    torch.manual_seed(0)
    random = np.random.default_rng(0)
    tiles = cut_tiles([Image.open(assets.PHOTOS["coffee"]), *(draw(random) for draw in KINDS[1:])], random)
    students = []
    for steps in (1, 40):
        write_tensors(Path("weights.safetensors"), distil.distil(vgg, tiles, steps))
        students.append(Network(thin_layers(Path("weights.safetensors")), CPU, thin=True))
    assert [one.kernel.shape for one in students[1].layers.values()] == [
        one.kernel.shape for one in thin.layers.values()
    ]
    assert agreement(students[1], vgg, "1_2") > agreement(students[0], vgg, "1_2") + 0.1
