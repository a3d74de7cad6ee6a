"""The sample pictures of `mostyle demo` and the page. CREDITS.md says where each comes from."""

from pathlib import Path

PHOTOS = {path.stem: path for path in sorted((Path(__file__).parent / "photos").glob("*.jpg"))}
STYLES = {path.stem: path for path in sorted((Path(__file__).parent / "styles").glob("*.jpg"))}
THIN_NETWORK = Path(__file__).parent / "thin_network" / "weights.safetensors"
