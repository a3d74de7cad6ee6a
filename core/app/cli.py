"""What both command lines share: lists after one option, and errors without a traceback."""

import atexit
import gc
import logging
import sys
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any

import click

from core.app.errors import LOGGER, InputError, out_of_memory
from core.app.memory import keep_freed_memory

PATH = click.Path(path_type=Path)


class Repeatable(click.Option):
    """May be given again, but is no list: the word after its value is not another value."""


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm

        tqdm.write(record.getMessage(), sys.stderr)  # above any progress bar


def _skip_last_collection() -> None:
    """It would take a second, for all that torch has made. But without it, triton prints a long report of leaks."""
    if "triton" not in sys.modules:
        gc.freeze()


class Command(click.Command):
    """Reads `--styles a b` as `--styles a --styles b`, for each option that may be repeated."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        options = [param for param in self.params if type(param) is click.Option]
        lists = {name for option in options if option.multiple and option.nargs == 1 for name in option.opts}
        spelled: list[str] = []
        current = None
        for word in args:
            if word.startswith("-"):
                current = name if (name := word.partition("=")[0]) in lists else None
            elif current and spelled[-1] != current:
                spelled.append(current)
            spelled.append(word)
        return super().parse_args(ctx, spelled)

    def invoke(self, ctx: click.Context) -> Any:
        """A command has its process to itself, so it may tune it. The Python functions never do."""
        atexit.register(_skip_last_collection)
        keep_freed_memory()
        LOGGER.setLevel(logging.INFO)
        LOGGER.handlers = [_Notices()]
        LOGGER.propagate = False
        try:
            return super().invoke(ctx)
        except InputError as error:
            raise click.ClickException(str(error)) from error
        except (RuntimeError, MemoryError) as error:
            if shortage := out_of_memory(error):
                raise click.ClickException(f"{shortage} What was saved so far is kept.") from error
            raise
        except KeyboardInterrupt as stop:
            click.echo(f"\nStopped. {stop}", err=True)
            ctx.exit(130)


def setting(settings: type, *names: str, **more: Any) -> Callable:
    """An option whose default is that of the field of the same name in the dataclass `settings`."""
    name = names[-1].lstrip("-").replace("-", "_")
    default = next(field.default for field in fields(settings) if field.name == name)
    return click.option(*names, name, default=default, show_default=True, **more)


def together(*options: Callable) -> Callable:
    def apply(command: Callable) -> Callable:
        for option in reversed(options):
            command = option(command)
        return command

    return apply


def resume_option(help: str) -> Callable:
    """`--resume RUN`; or `--resume` alone, added to the interrupted command."""
    return click.option("--resume", metavar="RUN", is_flag=False, flag_value="", help=help)


def resumed_folder(resume: str, output: Path | None) -> Path:
    if not resume and output is None:
        raise InputError("Say which run to continue: --resume RUN.")
    return Path(resume or output or "")


folder_option = click.option("-o", "--output", type=PATH, help="A new or empty folder. Default: a fresh one.")
device_option = click.option("--device", default="auto", show_default=True, help="auto, cpu, cuda, cuda:N or mps.")

page_options = together(
    click.option(
        "--port", type=click.IntRange(1, 65535), envvar="GRADIO_SERVER_PORT", help="Default: 7860 or the next free one."
    ),
    click.option("--host", default="127.0.0.1", show_default=True, help="Any address but loopback needs --login."),
    click.option(
        "--login", metavar="USER:PASSWORD", envvar="MO_LOGIN", show_envvar=True, help="Ask visitors for this."
    ),
    click.option("-o", "--output", type=PATH, help="Where the page keeps its runs. Default: APP-runs, here."),
    device_option,
)
