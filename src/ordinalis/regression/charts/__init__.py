"""The plots of an ordinal fit."""
