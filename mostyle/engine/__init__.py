"""The optimisation: tensors in, images out. It knows of no files."""
