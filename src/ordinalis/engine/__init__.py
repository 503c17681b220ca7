"""Compiled building blocks: four-lane arithmetic, links, and differentiable programs."""
