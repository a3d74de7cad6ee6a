"""`mostyle --resume RUN`: an interrupted set, to its end."""

from contextlib import suppress

from core.app.errors import InputError
from core.app.files import Place, claimed
from core.app.progress import Listener, Progress, silent
from mostyle.commands.resources import load_networks, require_resources
from mostyle.runs.run import Run, open_run
from mostyle.runs.series import is_series
from mostyle.runs.sets import SetJob


def resume(run: Place | Run, *, device: str = "auto", weights: Place | None = None, progress: Listener = silent) -> Run:
    """Continue an interrupted run, with its own settings. The result is the same as without the interruption."""
    if is_series(run):
        raise InputError(f'{run} is a series. To continue it, repeat its command with: -o "{run}" --resume')
    opened = open_run(run)
    if opened.finished:
        _require_images(opened)
        with suppress(OSError):  # a kill at the very end leaves it
            opened.checkpoint.unlink()
        progress(Progress(f"{opened.folder} has already finished.", notice=True))
        return opened
    with claimed(opened.folder):
        networks = load_networks(opened.settings.quality, weights, device)
        sources = opened.sources()
        require_resources(opened.folder, sources.photo.size, opened.settings.p, networks)
        return SetJob(opened, sources, networks, progress).complete()


def _require_images(run: Run) -> None:
    if missing := [path.name for path in run.images if not path.is_file() or not path.stat().st_size]:
        raise InputError(
            f"{run.folder} has lost {', '.join(missing)}. Put back what was moved, or paint it anew: {run.command()}"
        )
