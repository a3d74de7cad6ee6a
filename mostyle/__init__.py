"""A set of images that trade a photo against one or more styles."""

from typing import TYPE_CHECKING

from mo_imports import lazy_names
from mostyle.settings import Settings

if TYPE_CHECKING:
    from core.app.errors import InputError
    from mostyle.commands.adjust import adjust
    from mostyle.commands.between import between
    from mostyle.commands.finish import finish
    from mostyle.commands.folders import stylise_folder
    from mostyle.commands.like import like
    from mostyle.commands.preview import preview
    from mostyle.commands.resume import resume
    from mostyle.commands.stylise import stylise
    from mostyle.runs.run import Run, open_run

__all__ = [
    "InputError",
    "Run",
    "Settings",
    "adjust",
    "between",
    "finish",
    "like",
    "open_run",
    "preview",
    "resume",
    "stylise",
    "stylise_folder",
]
__getattr__ = lazy_names(
    {
        "core.app.errors": ["InputError"],
        "mostyle.commands.folders": ["stylise_folder"],
        "mostyle.commands.between": ["between"],
        "mostyle.commands.finish": ["finish"],
        "mostyle.commands.adjust": ["adjust"],
        "mostyle.commands.like": ["like"],
        "mostyle.commands.preview": ["preview"],
        "mostyle.commands.resume": ["resume"],
        "mostyle.commands.stylise": ["stylise"],
        "mostyle.runs.run": ["Run", "open_run"],
    }
)
