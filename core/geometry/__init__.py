"""The hypervolume, its gradient and the fronts, for batches of sets. It needs torch and nothing else."""
