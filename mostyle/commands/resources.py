"""What a job needs of the machine: the networks, memory and disk."""

from functools import lru_cache
from math import prod
from pathlib import Path

from core.app.device import choose_device
from core.app.files import Place, require_room
from core.app.memory import require_memory
from core.app.words import count_of
from mostyle.engine.optimiser import Networks
from mostyle.engine.tiles import MOST_PIXELS
from mostyle.engine.workers import bytes_per_pixel, worker_count
from mostyle.features.network import Network
from mostyle.features.thin import thin_layers
from mostyle.features.vgg import vgg_layers

# Bytes; together they come to a little more than the measured peaks
_FIXED = 3e8
_IMAGE_PIXEL = 110  # each image, with Adam's two maps, before and after a round
_SHARED_PIXEL = 130  # the photo, the paintings and the masks, at two sizes
_FIXED_ON_DISK = 5e6
_STORED_PIXEL = 78  # the images, and two checkpoints while one replaces the other


def load_networks(quality: str, vgg_file: Place | None, device: str) -> Networks:
    """VGG16 is fetched only for the best quality. A file that the user names is checked at any quality."""
    needs_vgg = quality == "best" or vgg_file is not None
    return Networks(_thin(device), _vgg(vgg_file, device) if needs_vgg else None)


@lru_cache(maxsize=1)
def _thin(device: str) -> Network:
    return Network(thin_layers(), choose_device(device), thin=True)


@lru_cache(maxsize=1)
def _vgg(file: Place | None, device: str) -> Network:
    return Network(vgg_layers(None if file is None else Path(file)), choose_device(device), thin=False)


def require_resources(folder: Path, size: tuple[int, int], p: int, networks: Networks, copied: int = 0) -> None:
    """For p images of this width and height. `copied` is the bytes of the sources that the folder will get.

    The network works on tiles, so only the images' own buffers grow with their size.
    """
    device = networks.thin.device
    pixels = prod(size)
    in_network = min(pixels, MOST_PIXELS) * worker_count(device, p)  # a GPU takes more at once only if it has room
    needed = _FIXED + pixels * (_IMAGE_PIXEL * p + _SHARED_PIXEL)
    needed += in_network * bytes_per_pixel(device)
    job = f"{count_of(p, 'image')} of {size[0]} x {size[1]} pixels"
    require_memory(needed, job, "Lower --size or -p, and enlarge your choice with `mostyle finish`.", device)
    require_room(folder, copied + _FIXED_ON_DISK + _STORED_PIXEL * p * pixels)
