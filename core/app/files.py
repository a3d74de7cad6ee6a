"""Writing that never overwrites a result and never leaves half a file."""

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from core.app.errors import InputError

Place = str | Path
_PARTIAL, _LOCK = ".partial-", ".run-lock"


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
    with _writing(path), tempfile.TemporaryDirectory(prefix=_PARTIAL, dir=path.parent) as folder:
        yield Path(folder, path.name)
        Path(folder, path.name).replace(path)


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
    paths = (Path(f"{stem}{f'-{number}' * (number > 1)}{suffix}") for number in count(1))
    return next(path for path in paths if not path.exists())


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
