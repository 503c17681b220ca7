"""Trials, and the design of a model of latent stages."""
