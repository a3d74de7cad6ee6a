"""The run folder, and the resumable work that fills it."""
