"""What a visitor may open: their own uploads, and tables in the folders named at launch."""

import mmap
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from core.app.errors import InputError
from core.app.files import require_room
from core.app.web.server import scratch_folder
from moseg.cases.table import read_table
from moseg.io.dicom.files import is_dicom

_MOST_UNPACKED, _MOST_FILES = 20e9, 100_000
_DETACHED = re.compile(rb"data ?file\s*:|ElementDataFile\s*[=:](?!\s*LOCAL\r?\n)", re.IGNORECASE)


def tables_in(folders: Sequence[Path]) -> dict[str, Path]:
    """By the name to show."""
    found = [
        (folder, table)
        for folder in folders
        for pattern in ("*.csv", "*/*.csv", "[!~]*.xlsx", "*/[!~]*.xlsx")
        for table in sorted(folder.glob(pattern))
    ]
    return {table.relative_to(folder.parent).as_posix(): table for folder, table in found}


def require_self_contained(path: Path) -> None:
    """NRRD and MetaImage headers can name any other file on this machine as their voxels."""
    if path.suffix.lower() in (".nrrd", ".nhdr", ".mha", ".mhd") and path.is_file() and path.stat().st_size:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            if _DETACHED.search(content):
                raise InputError(
                    f"{path} keeps its voxels in another file. Save it as a single .nrrd, .mha or .nii.gz file."
                )


def uploaded_scan(files: Sequence[str]) -> Path:
    """One file as it is; several as the folder of a DICOM series."""
    for file in files:
        require_self_contained(Path(file))
    if len(files) == 1:
        return Path(files[0])
    (folder := scratch_folder() / "series").mkdir()
    for k, file in enumerate(files):
        if is_dicom(Path(file)) or Path(file).match("[!.]*.dcm"):  # a damaged slice must be named, not passed over
            shutil.copyfile(file, folder / f"{k}.dcm")
    return folder


@contextmanager
def uploaded_table(archive: Path) -> Iterator[Path]:
    """The one table in a zip file of cases, unpacked for as long as the block lasts."""
    with ExitStack() as cleanup:
        folder = scratch_folder().resolve()
        cleanup.callback(shutil.rmtree, folder, ignore_errors=True)
        try:
            with ZipFile(archive) as file:
                size = sum(member.file_size for member in file.infolist())
                if size > _MOST_UNPACKED or len(file.infolist()) > _MOST_FILES:
                    raise InputError(
                        f"{archive} is too large to unpack here. Start the page with --data FOLDER instead."
                    )
                require_room(folder, size)
                file.extractall(folder)
        except (BadZipFile, RuntimeError, NotImplementedError, OSError) as error:
            raise InputError(f"{archive} cannot be unpacked ({error}). Zip the table and its scans again.") from error
        tables = list(folder.rglob("[!.]*.csv")) or list(folder.rglob("[!.~]*.xlsx"))
        if len(tables) != 1:
            raise InputError(f"{archive} holds {len(tables)} tables. Zip one table of cases with its scans and masks.")
        for path in folder.rglob("*"):
            require_self_contained(path)
        for case in read_table(tables[0]).cases:
            if not all(
                path.resolve().is_relative_to(folder) for path in [*case.images, *(m.path for m in case.masks if m)]
            ):
                raise InputError(
                    f"{tables[0]}: the case {case.name} names a file outside the zip file. Use relative paths."
                )
        yield tables[0]
