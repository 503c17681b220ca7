"""Graphs that differentiate themselves, their programs, vector arithmetic and the kernel cache."""
