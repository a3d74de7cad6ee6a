"""Experiment 2: five networks between cos x and sin x, on one symmetric and two lopsided fronts."""

from sinusoids import FRONTS, compare

compare(__doc__, FRONTS)
