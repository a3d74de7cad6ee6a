"""Experiment 4: a third target, sin(x + pi)."""

from sinusoids import METHODS, Problem, compare

compare(__doc__, {"three squared errors": Problem((2, 2, 2), (1, 1, 1), rate=1e-2, beta1=0.99)}, METHODS)
