"""From a trained run and a scan to its masks."""
