"""The `mostyle` command."""

from pathlib import Path
from typing import Any

import click

import assets
import mostyle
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
from core.app.torchrun import process_count
from mostyle.settings import BETWEEN_P, METHODS, PRINT_SIZE, QUALITIES, Settings

weights_option = click.option(
    "--weights", type=PATH, metavar="FILE", help="A local VGG16 file, in place of the download for --quality best."
)
engine_options = together(device_option, weights_option)
set_options = together(
    click.option("--styles", multiple=True, type=PATH, metavar="FILE...", help="One to eight paintings."),
    setting(Settings, "-p", type=int, help="The number of images."),
    setting(Settings, "--size", type=int, help="Their long side in pixels. Default: 512, or 256 for a draft."),
    setting(Settings, "--quality", type=click.Choice(list(QUALITIES)), help="More time gives cleaner strokes."),
    setting(Settings, "--keep-colours", is_flag=True, help="Keep the photo's own colours."),
    setting(Settings, "--stroke-size", type=float, help="2 doubles the size of the marks, 0.5 halves it."),
    click.option("--protect", type=PATH, metavar="MASK", help="Where this picture is white, the photo stays."),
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


def _make(photo: Path | None, styles: tuple[Path, ...], resume: str | None, confine: tuple, **options: Any) -> None:
    options["confine"] = dict(confine)
    if photo is None and resume is None:
        raise click.UsageError(
            "The photo is missing. It goes first, since every name after --styles is read as a style."
        )
    if not styles and resume is None:
        raise click.UsageError("Name at least one painting with --styles.")
    with terminal_bar() as progress:
        if photo is not None and photo.is_dir():
            options["output"] = resume or options["output"]
            batch = mostyle.stylise_folder(photo, styles, resume=resume is not None, **options, progress=progress)
            click.echo(
                f"{len(batch.runs)} sets in {batch.folder}" + f", {len(batch.failures)} skipped" * bool(batch.failures)
            )
            # torchrun would end the other processes at once if this one failed.
            raise SystemExit(int(bool(batch.failures) and process_count() == 1))
        if photo is None or resume is not None:
            folder = resumed_folder(resume or "", options["output"])
            run = mostyle.resume(folder, device=options["device"], weights=options["weights"], progress=progress)
        else:
            run = mostyle.stylise(photo, styles, **options, progress=progress)
    click.echo(f"Sheet: {run.sheet}")


@click.command(cls=Command)
@set_options
def demo(styles: tuple[Path, ...], **options: Any) -> None:
    """Make a set from the bundled samples."""
    _make(assets.PHOTOS["cat"], styles or (assets.STYLES["starry_night"],), **options)


@click.command(cls=Command)
@click.argument("run", type=PATH)
@click.argument("first", type=int)
@click.argument("second", type=int)
@click.option("-p", default=BETWEEN_P, show_default=True, help="The number of new images.")
@engine_options
@folder_option
def between(**options: Any) -> None:
    """Make more trade-offs between two images of a run."""
    with terminal_bar() as progress:
        run = mostyle.between(**options, progress=progress)
    click.echo(f"Sheet: {run.sheet}")


@click.command(cls=Command)
@click.argument("run", type=PATH)
@click.argument("number", type=int)
@click.option("--size", default=PRINT_SIZE, show_default=True, help="The long side in pixels.")
@engine_options
@click.option(
    "-o", "--output", type=PATH, help="A new .png, .jpg or 16-bit .tif file. Default: one in the run's folder."
)
def finish(**options: Any) -> None:
    """Make one image of a run at print size."""
    with terminal_bar() as progress:
        path = mostyle.finish(**options, progress=progress)
    click.echo(f"Print: {path}")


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


class Main(Command):
    """The main job has no command word, so the others are picked out first."""

    others = (demo, between, finish, ui)

    def make_context(
        self, info_name: str | None, args: list[str], parent: click.Context | None = None, **extra: Any
    ) -> click.Context:
        for other in self.others:
            if args[:1] == [other.name]:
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
