"""From what the user names to checked cases."""
