"""From the rows of a table to cells with counts."""
