"""Loss weights that spread p results along the best trade-offs between m objectives.

The names live in `core.public` and load on first use, so that the commands can use `core.app`
without waiting for torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from core.public import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        public = import_module(".public", __name__)
        globals().update({key: getattr(public, key) for key in [*public.__all__, "__all__"]})
        if name not in globals():
            raise AttributeError(f"module 'core' has no attribute {name!r}")
        return globals()[name]

    def __dir__() -> list[str]:
        return list(import_module(".public", __name__).__all__)
