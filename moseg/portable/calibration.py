"""What held-out cases taught a run about its own probabilities."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Calibration:
    """The defaults are those of a run that was never calibrated."""

    level: int = 26  # in 255ths: `outer` starts at this probability, and `inner` this far below certainty
    reaches: tuple[float, ...] = ()  # of each label's volume interval, where 1 is from inner's volume to outer's
    # The logit that a rater marks anything: its intercept, and its slope in the logit of the highest probability.
    presence: tuple[float, ...] = (0.0, 1.0)
    error_scale: float = 1.0  # the true shortfall in Dice, over the one that the prediction suggests
    usual_shortfall: float = 0.0  # 1 minus the consensus's mean Dice to the outlines
    usual_fragility: float = 0.0
    cases: int = 0
    patients: int = 0
