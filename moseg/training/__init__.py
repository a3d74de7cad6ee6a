"""From checked cases to trained networks."""
