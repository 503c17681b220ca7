"""Text, plots and the HTML report."""
