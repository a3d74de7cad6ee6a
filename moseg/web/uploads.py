"""What a visitor may open: their own uploads, and tables in the folders named at launch."""

import mmap
import re
import shutil
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import takewhile
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from core.app.errors import InputError
from core.app.files import require_room
from core.app.web.scratch import gathered, scratch_folder
from core.app.web.shelf import file_stem
from moseg.cases.datasets import DESCRIPTION
from moseg.cases.sources import find_cases
from moseg.io.dicom.files import is_dicom, is_scan, read_dataset
from moseg.io.scans import opening
from moseg.io.suffixes import DICOM_SUFFIXES, stem

_MOST_UNPACKED = 20e9
_MOST_FILES = 100_000
_DETACHED = re.compile(rb"data ?file\s*:|ElementDataFile\s*[=:](?!\s*LOCAL\r?\n)", re.IGNORECASE)


def tables_in(folders: Sequence[Path]) -> dict[str, Path]:
    """By the name to show."""
    found = [
        (folder, table)
        for folder in folders
        for pattern in ("*.csv", "*/*.csv", "[!~]*.xlsx", "*/[!~]*.xlsx", DESCRIPTION, f"*/{DESCRIPTION}")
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


def uploaded_scans(files: Sequence[str]) -> list[tuple[str, Path]]:
    """Each with its name: a file as it is, and the files of a DICOM series as a folder."""
    scans = []
    series = defaultdict(list)
    for path in (Path(file) for file in files if not Path(file).name.startswith(".")):
        require_self_contained(path)
        if not is_dicom(path):
            scans.append((stem(path), path))
            continue
        with opening(path):
            header = read_dataset(path, pixels=False)
        if is_scan(header):
            series[header.get("SeriesInstanceUID")].append((path, str(header.get("SeriesDescription") or "")))
    if strays := [path for _, path in scans if series and path.name.lower().endswith(DICOM_SUFFIXES)]:
        raise InputError(f"{strays[0]} is damaged, and may be a slice of the series. Copy it again.")
    for slices in series.values():
        paths = [path for path, _ in slices]
        description = slices[0][1]
        if len(paths) == 1:
            scans.append((stem(paths[0]), paths[0]))
        else:
            name = file_stem(description) if description else case_name(paths) or f"series-{stem(min(paths))}"
            scans.append((name, gathered([str(path) for path in paths], name)))
    if not scans:
        raise InputError(f"{files[0]} is no scan. Add NIfTI, NRRD, MHA, pictures, or the files of a DICOM series.")
    return scans


def one_uploaded_scan(files: Sequence[str]) -> tuple[str, Path]:
    first, *others = uploaded_scans(files)
    if others:
        raise InputError(f"These are {len(others) + 1} scans. Add one file, or one DICOM series, for each channel.")
    return first


def case_name(files: Sequence[Path]) -> str:
    """The whole words that their names start with, if there are any."""
    words = [re.split(r"[_\s-]+", stem(file)) for file in files]
    return "_".join(column[0] for column in takewhile(lambda column: len(set(column)) == 1, zip(*words, strict=False)))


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
        kinds = (list(folder.rglob(pattern)) for pattern in ("[!.]*.csv", "[!.~]*.xlsx", DESCRIPTION))
        tables = next(filter(None, kinds), [])
        if len(tables) != 1:
            raise InputError(f"{archive} holds {len(tables)} tables. Zip one table of cases with its scans and masks.")
        for path in folder.rglob("*"):
            require_self_contained(path)
        for case in find_cases(tables[0]).cases:
            if not all(
                path.resolve().is_relative_to(folder) for path in [*case.images, *(m.path for m in case.masks if m)]
            ):
                raise InputError(
                    f"{tables[0]}: the case {case.name} names a file outside the zip file. Use relative paths."
                )
        yield tables[0]
