"""Segmentation networks whose outputs range between observers. Research software, not a medical device."""

from typing import TYPE_CHECKING

from core.app.lazy import lazy_names
from moseg.settings import Reading, Settings

if TYPE_CHECKING:
    from moseg.checking import check
    from moseg.exporting import export
    from moseg.predicting import Model, evaluate, predict
    from moseg.runs import Run, open_run
    from moseg.training.start import resume, train

__all__ = [
    "Model",
    "Reading",
    "Run",
    "Settings",
    "check",
    "evaluate",
    "export",
    "open_run",
    "predict",
    "resume",
    "train",
]
__getattr__ = lazy_names(
    {
        "moseg.checking": ["check"],
        "moseg.exporting": ["export"],
        "moseg.predicting": ["Model", "evaluate", "predict"],
        "moseg.runs": ["Run", "open_run"],
        "moseg.training.start": ["resume", "train"],
    }
)
