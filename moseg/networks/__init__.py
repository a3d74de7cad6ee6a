"""A MONAI backbone with p outputs."""
