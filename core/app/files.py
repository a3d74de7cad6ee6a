"""Writing that never overwrites a result and never leaves half a file."""

import re
import secrets
import shutil
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain, count
from pathlib import Path

from filelock import FileLock, Timeout

from core.app.errors import InputError

Place = str | Path
_PARTIAL = ".partial-"
_LOCK = ".run-lock"
_PAUSES = (0.05, 0.15, 0.3, 0.0)  # seconds after each try at a rename
_LONGEST_NAME = 200  # bytes; this leaves room for a suffix
_NOT_PORTABLE = re.compile(r'[<>:"/\\|?*\x00-\x1f]|^\.|[. ]$|^(CON|PRN|AUX|NUL|COM\d|LPT\d) *(\.|$)', re.IGNORECASE)


class FileInUseError(InputError):
    """An earlier version of a file cannot be replaced."""


def is_portable_name(name: str) -> bool:
    """Whether it can name a visible file or folder on Windows too."""
    return not _NOT_PORTABLE.search(name) and len(name.encode()) <= _LONGEST_NAME


def as_paths(places: Place | Sequence[Place]) -> list[Path]:
    """One place or several."""
    return [Path(place) for place in ([places] if isinstance(places, str | Path) else places)]


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        shown = Path(*(part for part in path.parts if not part.startswith(_PARTIAL)))
        raise InputError(
            f"{shown}: cannot write here ({error.strerror or error}). Free some space or choose another place with -o."
        ) from error


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary path to write to, which becomes `path` in one step if the block succeeds."""
    # On Windows, a file from one of tempfile's folders would keep that folder's owner-only rights.
    folder = path.parent / f"{_PARTIAL}{secrets.token_hex(4)}"
    with _writing(path):
        folder.mkdir()
        try:
            yield folder / path.name
            _rename(folder / path.name, path)
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def _rename(partial: Path, path: Path) -> None:
    """Windows refuses while another program has either open. A virus scanner soon lets go, and a viewer does not."""
    for pause in _PAUSES:
        with suppress(PermissionError):
            partial.replace(path)
            return
        time.sleep(pause)
    raise FileInUseError(f"{path} is open in another program, or read-only. Close it, and go on with --resume.")


@contextmanager
def filling(folder: Path) -> Iterator[Path]:
    """An empty temporary folder, which becomes `folder` in one step if the block succeeds."""
    with replacing(folder) as partial:
        partial.mkdir()
        yield partial


def write_text(path: Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8", newline="")


def require_room(folder: Path, size: float) -> None:
    """Check that `folder` takes new files, `size` bytes of them."""
    with _writing(folder), tempfile.TemporaryFile(dir=folder):
        free = shutil.disk_usage(folder).free
    if free < size:
        raise InputError(
            f"{folder}: the disk has {free / 1e6:.0f} MB free and the job needs about {size / 1e6:.0f} MB. "
            "Free some space or choose another place with -o."
        )


def require_new_file(path: Path, size: float) -> None:
    if path.exists():
        raise InputError(f"{path} already exists, and is never overwritten. Choose another name with -o.")
    with _writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
    require_room(path.parent, size)


def fresh_file(stem: Place, suffix: str) -> Path:
    """The first free one of stem, stem-2, ..."""
    names = chain([f"{stem}{suffix}"], (f"{stem}-{number}{suffix}" for number in count(2)))
    return next(Path(name) for name in names if not Path(name).exists())


@contextmanager
def new_run_folder(wanted: Place | None, stem: str) -> Iterator[Path]:
    """Claim `wanted`, which must be new or empty; without it, the first free one of stem, stem-2, ...

    A folder that was made here is removed again if the block fails before writing anything.
    """
    folder = Path(stem if wanted is None else wanted)
    with _writing(folder):
        for number in count(2):
            try:
                folder.mkdir(parents=True)
                made = True
                break
            except FileExistsError:
                if wanted is not None:
                    made = False
                    _require_empty(folder)
                    break
                folder = Path(f"{stem}-{number}")
    try:
        with claimed(folder):
            _require_empty(folder)
            yield folder
    except BaseException:
        if made:
            with suppress(OSError):
                folder.rmdir()
        raise


def _require_empty(folder: Path) -> None:
    ours = (_LOCK, _PARTIAL, ".DS_Store")
    if not folder.is_dir() or any(not path.name.startswith(ours) for path in folder.iterdir()):
        raise InputError(f"{folder} is already in use, and is never overwritten. Choose a new folder with -o.")


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Keep other runs out of `folder`. The claim ends with the process, however that ends."""
    lock = FileLock(folder / _LOCK, blocking=False)
    with _writing(folder):
        try:
            lock.acquire()
        except Timeout:
            raise InputError(f"{folder}: another run is writing here. Wait for it, or choose another folder.") from None
    try:
        for leftover in folder.glob(_PARTIAL + "*"):
            shutil.rmtree(leftover)
        yield
    finally:
        with suppress(OSError):  # Windows removes the file on release instead
            (folder / _LOCK).unlink()
        lock.release()


def visible_files(folder: Path) -> list[Path]:
    """The files in a folder, in order, without the hidden ones that operating systems leave."""
    clutter = ("thumbs.db", "desktop.ini")
    return sorted(p for p in folder.iterdir() if p.is_file() and p.name[0] != "." and p.name.lower() not in clutter)
