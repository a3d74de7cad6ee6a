"""The `mostyle` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

import mostyle
from core.app.cli import (
    PATH,
    Command,
    Repeatable,
    device_option,
    folder_option,
    page_options,
    resume_option,
    resumed_folder,
    setting,
    together,
)
from core.app.progress import Listener, terminal_bar
from core.app.records import RECORD
from core.app.torchrun import process_count
from core.app.words import count_of
from mostyle import bundled
from mostyle.settings import BETWEEN_P, METHODS, PRINT_DPI, PRINT_FORMATS, PRINT_SIZE, QUALITIES, Settings, option_name

if TYPE_CHECKING:
    from mostyle.commands.folders import Batch

_BUNDLED = ", ".join(bundled.STYLES)
_WITH_LIKE = ("size", "quality", "output", "device", "weights")

weights_option = click.option(
    "--weights", type=PATH, metavar="FILE", help="A local VGG16 file, in place of the download for --quality best."
)
colours_option = setting(
    Settings, "--colours", type=float, metavar="0..1", help="From the photo's colours to the painting's."
)
engine_options = together(device_option, weights_option)
set_options = together(
    click.option(
        "--styles", multiple=True, type=PATH, metavar="FILE...", help=f"One to eight paintings: files, or {_BUNDLED}."
    ),
    click.option("--like", type=(PATH, int), metavar="RUN N", help="Repeat the look of image N of an earlier run."),
    setting(Settings, "--strength", type=float, metavar="0..1", help="One image in place of a set."),
    setting(Settings, "-p", type=int, help="The number of images."),
    setting(Settings, "--size", type=int, help="Their long side in pixels. Default: 512, or 256 for a draft."),
    setting(Settings, "--quality", type=click.Choice(list(QUALITIES)), help="More time gives cleaner strokes."),
    colours_option,
    setting(Settings, "--keep-colours", is_flag=True, help="The same as --colours 0."),
    setting(Settings, "--stroke-size", type=float, help="2 doubles the size of the marks, 0.5 halves it."),
    click.option(
        "--protect",
        cls=Repeatable,
        multiple=True,
        type=PATH,
        metavar="MASK",
        help="Where it is white, the photo stays.",
    ),
    click.option(
        "--confine", type=(int, PATH), multiple=True, metavar="N MASK", help="Style N goes only where MASK is white."
    ),
    setting(Settings, "--styles-only", is_flag=True, help="Only the styles compete; the photo is just the start."),
    setting(Settings, "--method", type=click.Choice(METHODS), help="How the images are spread over the trade-offs."),
    setting(Settings, "--seed", type=int, help="Another number gives other strokes."),
    resume_option("Continue an interrupted run, with its own settings."),
    engine_options,
    folder_option,
)


def _make(photo: Path | None, styles: tuple[Path, ...], like: tuple | None, resume: str | None, **options: Any) -> None:
    if photo is None and resume is None:
        raise click.UsageError(
            "The photo is missing. It goes first, since every name after --styles is read as a style."
        )
    if not styles and not like and (resume is None or (photo and photo.is_dir())):
        raise click.UsageError(f"Name at least one painting with --styles: a file, or one of {_BUNDLED}.")
    if resume is not None:
        options["output"] = resumed_folder(resume, options["output"])
    made: mostyle.Run | Batch
    with terminal_bar() as progress:
        if photo is None or not (styles or like):
            made = mostyle.resume(options["output"], **_only(options, "device", "weights"), progress=progress)
        else:
            made = _paint(photo, styles, like, resume is not None, options, progress)
    if isinstance(made, mostyle.Run):
        click.echo(f"Sheet: {made.sheet}")
    else:
        _report(made)


def _paint(
    photo: Path, styles: tuple[Path, ...], like: tuple | None, resume: bool, options: dict[str, Any], progress: Listener
) -> "mostyle.Run | Batch":
    if like:
        context = click.get_current_context()
        given = [name for name in ("styles", *options) if context.get_parameter_source(name) != ParameterSource.DEFAULT]
        if unused := [name for name in given if name not in _WITH_LIKE]:
            raise click.UsageError(f"--like takes {option_name(unused[0])} from the chosen image. Leave it out.")
        return mostyle.like(photo, *like, **_only(options, *given), resume=resume, progress=progress)
    confine: dict[int, list[Path]] = {}
    for number, mask in options.pop("confine"):
        confine.setdefault(number, []).append(mask)
    stylise = mostyle.stylise_folder if photo.is_dir() else mostyle.stylise
    return stylise(photo, styles, confine=confine, resume=resume, **options, progress=progress)


def _only(options: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: options[name] for name in names}


def _report(batch: "Batch") -> None:
    made = f"{count_of(len(batch.runs), 'image' if batch.sheet else 'set')} in {batch.folder}"
    click.echo(f"{made}, {len(batch.failures)} skipped" if batch.failures else made)
    if batch.images:
        click.echo(f"Sheet: {batch.sheet}")
    # torchrun would end the other processes at once if this one failed.
    if batch.failures and process_count() == 1:
        raise SystemExit(1)


@click.command(cls=Command)
@set_options
def demo(styles: tuple[Path, ...], **options: Any) -> None:
    """Make a set from the bundled samples."""
    if not styles and not options["like"] and options["resume"] is None:
        styles = (bundled.STYLES["starry_night"],)
    _make(bundled.PHOTOS["cat"], styles, **options)


@click.command(cls=Command)
@click.argument("photo", type=PATH)
@click.argument("paintings", type=PATH, required=False, metavar="[FOLDER]")
@device_option
@click.option("-o", "--output", type=PATH, help="A new .png or .jpg file. Default: PHOTO-preview.png.")
def preview(**options: Any) -> None:
    """See a photo in each painting of a folder, or in the bundled ones."""
    with terminal_bar() as progress:
        path = mostyle.preview(**options, progress=progress)
    click.echo(f"Sheet: {path}")


@click.command(cls=Command)
@click.argument("run", type=PATH)
@click.argument("number", type=int)
@click.option(
    "--region",
    type=(str, int),
    multiple=True,
    metavar="MASK M",
    help="Image M's strength where MASK is white. The word faces, as MASK, finds them.",
)
@colours_option
@click.option("--variations", type=int, metavar="K", help="K more like this one, with other marks.")
@click.option("--seed", type=int, help="Another number gives other variations.")
@engine_options
@folder_option
def adjust(**options: Any) -> None:
    """Change one image of a run, keeping its composition."""
    with terminal_bar() as progress:
        run = mostyle.adjust(**options, progress=progress)
    click.echo(f"Sheet: {run.sheet}")


@click.command(cls=Command)
@click.argument("run", type=PATH)
@click.argument("first", type=int)
@click.argument("second", type=int)
@click.option("-p", default=BETWEEN_P, show_default=True, help="The number of new images.")
@click.option("--at", type=float, help="One image in place of p, from 0 (at the first) to 1 (at the second).")
@engine_options
@folder_option
def between(**options: Any) -> None:
    """Make more trade-offs between two images of a run."""
    with terminal_bar() as progress:
        run = mostyle.between(**options, progress=progress)
    click.echo(f"Sheet: {run.sheet}")


@click.command(cls=Command)
@click.argument("run", type=PATH)
@click.argument("number", type=int, required=False)
@click.option(
    "--size",
    default=str(PRINT_SIZE),
    metavar="SIZE",
    show_default=True,
    help="The long side in pixels, or a width and a height: 60x40cm, 24x16in.",
)
@click.option("--dpi", default=PRINT_DPI, show_default=True, help="Pixels to the inch.")
@click.option(
    "--crop",
    default="centre",
    metavar="SIDE",
    show_default=True,
    help="What to keep if the shapes differ: left, right, top, bottom, or from 0 to 1.",
)
@click.option("--proof", is_flag=True, help="Only a quick sheet, with a few patches at full size.")
@click.option("--format", type=click.Choice(PRINT_FORMATS), default="png", help="Where -o does not name a file.")
@engine_options
@click.option(
    "-o",
    "--output",
    type=PATH,
    help="A new .png, .jpg or 16-bit .tif file; for a series, a folder. Default: in the run's folder.",
)
def finish(**options: Any) -> None:
    """Make one image of a run, or all of a series, at print size."""
    with terminal_bar() as progress:
        path = mostyle.finish(**options, progress=progress)
    click.echo(f"{'Proof' if options['proof'] else 'Print'}: {path}")


@click.command(cls=Command)
@click.argument("folders", nargs=-1, type=PATH)
@page_options
@weights_option
def ui(**options: Any) -> None:
    """Open a page to make sets and choose from them.

    FOLDERS are runs, or folders of runs, that the page may open.
    """
    from mostyle.web.page import serve

    serve(**options)


def _names_photos(args: list[str]) -> bool:
    """A user's folder of photos may be called like a command."""
    first = Path(args[0])
    asks_for_a_look = any(word.partition("=")[0] in ("--styles", "--like") for word in args)
    is_our_own = (first / RECORD).exists()
    return asks_for_a_look and first.exists() and not is_our_own


class Main(Command):
    """The main job has no command word, so the others are picked out first."""

    others = (demo, preview, adjust, between, finish, ui)

    def make_context(
        self, info_name: str | None, args: list[str], parent: click.Context | None = None, **extra: Any
    ) -> click.Context:
        for other in self.others:
            if args[:1] == [other.name] and not _names_photos(args):
                return other.make_context(f"{info_name} {other.name}", args[1:], parent, **extra)
        return super().make_context(info_name, args, parent, **extra)

    def invoke(self, ctx: click.Context) -> Any:
        return super().invoke(ctx) if ctx.command is self else ctx.command.invoke(ctx)

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Other commands"):
            formatter.write_dl([(f"mostyle {other.name}", other.get_short_help_str(70)) for other in self.others])


@click.command("mostyle", cls=Main, no_args_is_help=True)
@click.argument("photo", type=PATH, required=False, metavar="PHOTO")
@set_options
def main(**options: Any) -> None:
    """Make a set of images that range from PHOTO to the styles, and choose afterwards.

    PHOTO may be a folder of photos. Example: mostyle photo.jpg --styles a.jpg b.jpg -p 5
    """
    _make(**options)
