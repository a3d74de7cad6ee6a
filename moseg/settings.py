"""What a user chooses, with every default and limit."""

from dataclasses import dataclass
from typing import TypedDict

from core.app.errors import InputError, require_choice, require_range

METHODS = ("hv", "cosmos", "linear", "pareto-mtl", "epo")
LOSSES = ("ce+dice", "ce")
NETWORKS = ("dynunet", "unet", "segresnet", "attentionunet")
OBJECTS = ("auto", "light", "dark")
FORMATS = ("auto", "nifti", "nrrd", "slicer", "dicom-seg", "rtstruct")
EXPORTS = ("onnx", "bundle")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".xls", ".ods")
MAX_P = 16
MAX_OBSERVERS = 8
MAX_LABELS = 64
MAX_VOXELS = 2**30
DEFAULT_P = 5
DEMO_MINUTES = 2.0
DEFAULT_MINUTES = {2: 10.0, 3: 30.0}  # by the network's dimensions, for each fold
CONTINUED_TIME = 0.25  # of that, for a run that starts from another's weights


@dataclass(frozen=True)
class Reading:
    """How to read the masks.

    Attributes:
        structures: the segments to take from Slicer, DICOM SEG and RTSTRUCT files, or the values to take from
            label maps; they become labels 1, 2, ...
        object: whether picture masks show a light object on dark or a dark one on light; auto looks at their borders.
    """

    structures: tuple[str, ...] = ()
    object: str = "auto"

    def __post_init__(self) -> None:
        require_choice("The object's shade", self.object, OBJECTS)

    def or_as_in(self, earlier: "Reading") -> "Reading":
        """What is left open here is as it was for a run."""
        return Reading(self.structures or earlier.structures, earlier.object if self.object == "auto" else self.object)


@dataclass(frozen=True)
class Settings:
    """How to train.

    Attributes:
        p: the number of masks; by default 5, or one for each observer if there are more.
        minutes: a bound on the whole command; by default 10 for 2D and 30 for 3D, for each fold.
        steps: train for this many steps in place of a time, which makes a run repeatable.
        method: how the observers' losses are weighted for each output.
        independent: p separate networks, as in the paper, in place of one trunk with p outputs.
        per_sample: hypervolume weights for each patch, as in the paper, in place of those of the mean losses.
        loss: cross-entropy, with or without Dice added.
        network: the MONAI architecture.
        folds: above 1, cross-validate by patient and predict with the ensemble.
        seed: fixes the split, the starting weights and the patches.
        anonymous: a column is no one person. The masks then run from the tightest reading to the most generous.
    """

    p: int | None = None
    minutes: float | None = None
    steps: int | None = None
    method: str = "hv"
    independent: bool = False
    per_sample: bool = False
    loss: str = "ce+dice"
    network: str = "dynunet"
    folds: int = 1
    seed: int = 0
    anonymous: bool = False

    def __post_init__(self) -> None:
        require_choice("The method", self.method, METHODS)
        require_choice("The loss", self.loss, LOSSES)
        require_choice("The network", self.network, NETWORKS)
        require_range("The number of folds", self.folds, 1, 20)
        require_range("The seed", self.seed, 0, 2**32 - 1)
        if self.p is not None:
            require_range("The number of masks", self.p, 1, MAX_P)
        if self.minutes is not None:
            require_range("The number of minutes", self.minutes, 0.1, 20160.0)
        if self.steps is not None:
            require_range("The number of steps", self.steps, 1, 10**8)
        if self.minutes is not None and self.steps is not None:
            raise InputError("Both --minutes and --steps set the length of the training. Give one of them.")
        if self.independent and self.method == "cosmos":
            raise InputError("cosmos trains one conditioned network. Drop --independent or choose another method.")
        if self.per_sample and self.method != "hv":
            raise InputError("--per-sample belongs to the hv method. Drop it or use --method hv.")

    def seconds_a_fold(self, dims: int, is_continued: bool = False) -> float:
        if self.minutes is not None:
            return 60 * self.minutes / self.folds
        return 60 * DEFAULT_MINUTES[dims] * (CONTINUED_TIME if is_continued else 1)

    def networks(self, p: int) -> int:
        return p if self.independent else 1

    def outputs_of_a_head(self, p: int) -> int:
        return 1 if self.independent or self.method == "cosmos" else p


class Options(TypedDict, total=False):
    """The fields of `Settings`, as keywords that an editor can complete and check."""

    p: int | None
    minutes: float | None
    steps: int | None
    method: str
    independent: bool
    per_sample: bool
    loss: str
    network: str
    folds: int
    seed: int
    anonymous: bool
