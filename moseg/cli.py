"""The `moseg` command."""

import sys
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

import moseg
from core.app.cli import (
    PATH,
    Command,
    device_option,
    folder_option,
    page_options,
    resume_option,
    resumed_folder,
    setting,
    together,
)
from core.app.progress import terminal_bar
from core.app.torchrun import process_rank
from moseg.settings import EXPORTS, FORMATS, LOSSES, METHODS, NETWORKS, OBJECTS, TABLE_SUFFIXES, Reading, Settings

case_options = together(
    click.argument("table", type=PATH, required=False, metavar="[TABLE]"),
    click.option(
        "--images",
        multiple=True,
        metavar="PLACE...",
        help="In place of a table: the scans' folder, or a pattern with {case} and {patient}. Several are channels.",
    ),
    click.option(
        "--observers", multiple=True, metavar="PLACE...", help="A folder or pattern for each observer's masks."
    ),
    click.option(
        "--structures",
        multiple=True,
        metavar="NAME...",
        help="The segments to take from Slicer, SEG and RTSTRUCT files, or the values to take from label maps.",
    ),
    setting(Reading, "--object", type=click.Choice(OBJECTS), help="The object's shade in picture masks."),
)
anonymous_option = click.option(
    "--anonymous", is_flag=True, help="A column is no one person, as in LIDC. Masks run from tight to generous."
)
run_argument = click.argument("run", type=PATH)
insist_option = click.option("--insist", is_flag=True, help="Also take scans that are unlike the training scans.")


def _with_table(options: dict[str, Any]) -> dict[str, Any]:
    """In `--structures GTV cases.csv`, the list of structures has swallowed the table."""
    *structures, last = options["structures"] or [""]
    if options["table"] is None and last.lower().endswith(TABLE_SUFFIXES):
        return options | {"table": Path(last), "structures": tuple(structures)}
    return options


@contextmanager
def _without_torchvision() -> Iterator[None]:
    """MONAI loads it if it can, which is a third of a command's start. moseg uses none of it."""
    is_loaded = "torchvision" in sys.modules
    sys.modules.setdefault("torchvision", None)  # type: ignore[arg-type]
    try:
        yield
    finally:
        if not is_loaded:
            del sys.modules["torchvision"]


class _Command(Command):
    def invoke(self, ctx: click.Context) -> Any:
        import SimpleITK as sitk

        # Few clinical files follow the standard to the letter, and these warnings quote values such as a name.
        warnings.filterwarnings("ignore", module=r"(pydicom|highdicom|openpyxl)(\.|$)")
        sitk.ProcessObject.SetGlobalWarningDisplay(False)
        with _without_torchvision():
            return super().invoke(ctx)


class _Group(click.Group):
    command_class = _Command

    def main(self, *arguments: Any, **options: Any) -> Any:  # type: ignore[override]
        """On Windows, click would expand the * of a pattern, quoted or not. moseg does that itself."""
        return super().main(*arguments, **options, windows_expand_args=False)


@click.group(cls=_Group)
def main() -> None:
    """Learn the range of masks between observers. Research software, not a medical device."""


@main.command()
@case_options
@setting(Settings, "-p", type=int, help="The number of masks. Default: 5, or one for each observer if more.")
@setting(
    Settings, "--minutes", type=float, help="A bound on the whole command. Default: 10 for 2D and 30 for 3D, a fold."
)
@setting(Settings, "--steps", type=int, help="Train for so many steps in place of a time, repeatably.")
@setting(Settings, "--method", type=click.Choice(METHODS), help="How the observers' losses are weighted.")
@setting(Settings, "--independent", is_flag=True, help="p separate networks, as in the paper.")
@setting(Settings, "--per-sample", is_flag=True, help="Hypervolume weights for each patch, as in the paper.")
@setting(Settings, "--loss", type=click.Choice(LOSSES), help="Cross-entropy, with or without Dice added.")
@setting(Settings, "--network", type=click.Choice(NETWORKS), help="The MONAI architecture.")
@setting(Settings, "--folds", type=int, help="Cross-validate by patient, and predict with the ensemble.")
@setting(Settings, "--seed", type=int, help="Fixes the split, the starting weights and the patches.")
@anonymous_option
@click.option(
    "--from", "from_run", type=PATH, metavar="RUN", help="Continue a finished run with new cases or observers."
)
@resume_option("Continue an interrupted run, with its own settings.")
@device_option
@folder_option
def train(resume: str | None, **options: Any) -> None:
    """Train on a table of cases; with no cases, on synthetic phantoms.

    The table's columns are case, image, optionally patient, and one for each observer. Paths are relative to it,
    and an empty cell means that this person did not outline the case. TABLE may also be an nnU-Net or Decathlon folder.
    """
    started = time.monotonic() - 0.3  # the interpreter's own start
    options = _with_table(options)
    # What was not typed may come from the run that is resumed or continued.
    source = click.get_current_context().get_parameter_source
    typed = {
        name: value for name, value in options.items() if name == "table" or source(name) != ParameterSource.DEFAULT
    }
    with terminal_bar() as progress:
        if resume is not None:
            folder = resumed_folder(resume, typed.pop("output", None))
            run = moseg.resume(folder, **typed, progress=progress, started=started)
        else:
            run = moseg.train(**typed, progress=progress, started=started)
    if process_rank() == 0:
        click.echo(f"Report: {run.report}")


@main.command()
@case_options
@anonymous_option
@click.option(
    "-o", "--output", type=PATH, metavar="FILE.html", help="Also write a page that shows where they differ most."
)
def check(**options: Any) -> None:
    """List every problem in the cases, and say how the observers differ."""
    with terminal_bar() as progress:
        checked = moseg.check(**_with_table(options), progress=progress)
    click.echo(checked.summary())
    raise SystemExit(bool(checked.problems))


@main.command()
@run_argument
@click.argument("inputs", nargs=-1, type=PATH)
@click.option("--images", multiple=True, metavar="PLACE...", help="As for train: a folder or pattern for each channel.")
@click.option("--at", type=float, help="One mask, from 0 (the first observer's end) to 1 (the last's).")
@click.option("--observer", metavar="NAME", help="One mask, in this observer's way.")
@click.option(
    "--format",
    "formats",
    multiple=True,
    type=click.Choice(FORMATS),
    default=["auto"],
    help="One or more. Default: PNG for pictures, else NIfTI.",
)
@insist_option
@click.option("--resume", is_flag=True, help="Go on in the folder of -o. Repeating the command does so too.")
@device_option
@folder_option
def predict(**options: Any) -> None:
    """Write the masks of scans, DICOM series, folders of them, a table, or a data set's folder."""
    with terminal_bar() as progress:
        folder = moseg.predict(**options, progress=progress)
    click.echo(f"Masks: {folder}\nLook first at the top of {folder / 'review.csv'}")


@main.command()
@run_argument
@case_options
@anonymous_option
@insist_option
@device_option
@folder_option
def evaluate(**options: Any) -> None:
    """Score a run on held-out cases. RUN may also be another tool's masks: a folder, or a pattern with {case}."""
    with terminal_bar() as progress:
        scores = moseg.evaluate(**_with_table(options), progress=progress)
    click.echo(f"{scores.summary()}\nReport: {scores.report}")


@main.command()
@run_argument
@case_options
@insist_option
@device_option
def match(**options: Any) -> None:
    """Find where somebody's outlines of a few scans lie in a run's range."""
    with terminal_bar() as progress:
        matches = moseg.match(**_with_table(options), progress=progress)
    click.echo("\n".join(one.summary() for one in matches))


@main.command()
@run_argument
@click.option("--format", "form", type=click.Choice(EXPORTS), default="onnx", show_default=True)
@click.option("-o", "--output", type=PATH, help="Default: model.onnx, or the folder moseg-bundle.")
def export(run: Path, form: str, output: Path | None) -> None:
    """Write a run as ONNX with its preprocessing described, or as a MONAI bundle."""
    path = moseg.export(run, output or ("model.onnx" if form == "onnx" else "moseg-bundle"), form)
    click.echo(
        f"Model: {path}, described in {path.with_suffix('.json') if form == 'onnx' else path / 'docs/README.md'}"
    )


@main.command()
@click.argument("run", type=PATH, required=False)
@click.option(
    "--data", multiple=True, type=PATH, metavar="FOLDER...", help="Folders whose tables of cases the page may open."
)
@page_options
def ui(**options: Any) -> None:
    """Open a page to explore a run's masks, check cases and train."""
    from moseg.web.page import serve

    serve(**options)
