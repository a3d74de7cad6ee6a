"""Experiment 3: the lopsided fronts again, with each loss divided by its starting value."""

from sinusoids import FRONTS, METHODS, compare

lopsided = {name: FRONTS[name] for name in ["squared, absolute", "squared, 0.01 x squared"]}
compare(__doc__, lopsided, METHODS, rescale=True)
