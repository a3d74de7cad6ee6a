"""From a scan's voxels to its masks. A MONAI bundle carries a copy, so this imports nothing else of the project."""
