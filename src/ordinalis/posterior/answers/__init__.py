"""Predictions, contrasts and odds, in the user's terms."""
