"""Rankings: each rated item's expected score, and its place among the others."""
