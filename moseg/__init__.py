"""Segmentation networks whose outputs range between observers. Research software, not a medical device."""

from typing import TYPE_CHECKING

from mo_imports import lazy_names
from moseg.settings import Reading, Settings

if TYPE_CHECKING:
    from core.app.errors import InputError
    from moseg.commands.check import check
    from moseg.commands.evaluate import evaluate
    from moseg.commands.export import export
    from moseg.commands.match import Match, match
    from moseg.commands.predict import predict
    from moseg.commands.train import resume, train
    from moseg.inference.model import Model
    from moseg.inference.prediction import Prediction
    from moseg.planning.fitting import UnlikeScanError
    from moseg.runs import Run, open_run

__all__ = [
    "InputError",
    "Match",
    "Model",
    "Prediction",
    "Reading",
    "Run",
    "Settings",
    "UnlikeScanError",
    "check",
    "evaluate",
    "export",
    "match",
    "open_run",
    "predict",
    "resume",
    "train",
]
__getattr__ = lazy_names(
    {
        "core.app.errors": ["InputError"],
        "moseg.commands.check": ["check"],
        "moseg.commands.evaluate": ["evaluate"],
        "moseg.commands.export": ["export"],
        "moseg.commands.match": ["Match", "match"],
        "moseg.commands.predict": ["predict"],
        "moseg.commands.train": ["resume", "train"],
        "moseg.inference.model": ["Model"],
        "moseg.inference.prediction": ["Prediction"],
        "moseg.planning.fitting": ["UnlikeScanError"],
        "moseg.runs": ["Run", "open_run"],
    }
)
