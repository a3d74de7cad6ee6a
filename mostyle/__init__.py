"""A set of images that trade a photo against one or more styles."""

from typing import TYPE_CHECKING

from core.app.lazy import lazy_names
from mostyle.settings import Settings

if TYPE_CHECKING:
    from mostyle.folders import stylise_folder
    from mostyle.printing import finish
    from mostyle.runs import Run, open_run
    from mostyle.sets import between, resume, stylise

__all__ = ["Run", "Settings", "between", "finish", "open_run", "resume", "stylise", "stylise_folder"]
__getattr__ = lazy_names(
    {
        "mostyle.folders": ["stylise_folder"],
        "mostyle.printing": ["finish"],
        "mostyle.runs": ["Run", "open_run"],
        "mostyle.sets": ["between", "resume", "stylise"],
    }
)
