"""From a file or a table to cells: reading, the order of the answers, and reduction."""
