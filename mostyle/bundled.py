"""The files in assets/. They are found by their place, since a user's own `assets` would hide ours from an import."""

from pathlib import Path

_ASSETS = Path(__file__).parents[1] / "assets"

PHOTOS = {path.stem: path for path in sorted((_ASSETS / "photos").glob("*.jpg"))}
STYLES = {path.stem: path for path in sorted((_ASSETS / "styles").glob("*.jpg"))}
THIN_NETWORK = _ASSETS / "thin_network" / "weights.safetensors"
