"""The pieces from which parts build the graph of a log density."""
