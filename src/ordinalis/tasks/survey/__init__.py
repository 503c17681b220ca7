"""Questionnaires: each item's shares, and how groups and waves differ in them."""
