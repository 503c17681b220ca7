"""From the text of a formula to columns of numbers. Nothing here knows of a model."""
