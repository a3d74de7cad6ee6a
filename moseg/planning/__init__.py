"""From the cases' fingerprints to a plan, and a scan's transforms under it."""
