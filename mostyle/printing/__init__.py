"""Enlarges an image for print with the paintings' own marks: tile by tile, with no network and no files."""
