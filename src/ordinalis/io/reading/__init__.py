"""From files and data frames to one kind of table."""
