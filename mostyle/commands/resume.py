"""`mostyle --resume RUN`: an interrupted set, to its end."""

from contextlib import suppress

from core.app.files import Place, claimed
from core.app.progress import Listener, Progress, silent
from mostyle.commands.resources import load_networks, require_resources
from mostyle.runs.run import Run, open_run
from mostyle.runs.sets import SetJob


def resume(run: Place | Run, *, device: str = "auto", weights: Place | None = None, progress: Listener = silent) -> Run:
    """Continue an interrupted run, with its own settings. The result is the same as without the interruption."""
    opened = open_run(run)
    if opened.finished:
        with suppress(OSError):  # a kill at the very end leaves it
            opened.checkpoint.unlink()
        progress(Progress(f"{opened.folder} has already finished.", notice=True))
        return opened
    with claimed(opened.folder):
        networks = load_networks(opened.settings.quality, weights, device)
        sources = opened.sources()
        require_resources(opened.folder, sources.photo.size, opened.settings.p, networks)
        return SetJob(opened, sources, networks, progress).complete()
