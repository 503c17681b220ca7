"""Leave-one-out, prior sensitivity and the check of shared cuts."""
