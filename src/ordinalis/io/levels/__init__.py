"""Answer scales: which levels there are, and their order."""
