"""Each child's stage, and simulated trials."""
