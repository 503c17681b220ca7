"""Latent stages."""
