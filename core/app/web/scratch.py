"""The page's private folder: uploads, and the copies that it shows and hands out. It serves nothing from elsewhere."""

import hmac
import os
import secrets
import shutil
import time
from collections import deque
from collections.abc import Callable
from pathlib import Path
from urllib.parse import quote

from core.app.files import fresh_file, replacing

KEPT = 4 * 3600  # seconds until an upload or a copy is deleted
_SECRET = secrets.token_bytes(32)
_MADE: deque[tuple[float, Path]] = deque()


def scratch_root() -> Path:
    return Path(os.environ["GRADIO_TEMP_DIR"])


def scratch_folder(identity: object = None) -> Path:
    """With a name that cannot be guessed. It is new, unless it was asked for with the same `identity` before."""
    while _MADE and _MADE[0][0] < time.monotonic() - KEPT:
        shutil.rmtree(_MADE.popleft()[1], ignore_errors=True)
    seed = secrets.token_bytes(16) if identity is None else repr(identity).encode()
    folder = scratch_root() / hmac.new(_SECRET, seed, "sha256").hexdigest()[:32]
    if not folder.exists():
        folder.mkdir(exist_ok=True)
        _MADE.append((time.monotonic(), folder))
    return folder


def version_of(path: Path) -> tuple[object, ...]:
    """An identity that changes when the file does."""
    status = path.stat()
    return path, status.st_mtime_ns, status.st_size


def address(path: Path) -> str:
    """Of a file in the scratch folder."""
    return f"gradio_api/file={quote(path.as_posix())}"


def made_once(identity: object, name: str, write: Callable[[Path], object]) -> str:
    """The address of a file that is written the first time that it is asked for."""
    path = scratch_folder(identity) / name
    if not path.exists():
        with replacing(path) as partial:
            write(partial)
    return address(path)


def offered(path: Path, name: str = "") -> str:
    """The address of a copy, which a browser saves under `name`."""
    return made_once(version_of(path), name or path.name, lambda copy: shutil.copyfile(path, copy))


def is_upload(path: str) -> bool:
    """The browser names its uploads, so nothing else that it names may be opened. Some are gathered in a folder."""
    root = scratch_root().resolve()
    # Path raises for a name that is too long.
    return os.path.exists(path) and Path(path).resolve().parent.parent == root  # noqa: PTH110


def gathered(uploads: list[str], name: str) -> Path:
    """A folder that holds the files. Those with one name are numbered."""
    folder = scratch_folder() / name
    folder.mkdir()
    for upload in map(Path, uploads):
        os.link(upload, fresh_file(folder / upload.stem, upload.suffix))
    return folder
