"""Pictures in, prints out."""
