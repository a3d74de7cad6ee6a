"""Scan and mask files, in and out."""
