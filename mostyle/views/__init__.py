"""What shows a set: its captions, sheet and plot."""
