"""Experiment 2: five networks between cos x and sin x, on one symmetric and two lopsided fronts."""

from sinusoids import FRONTS, METHODS, PAPERS_HV, compare

compare(__doc__, FRONTS, [PAPERS_HV, *METHODS])
