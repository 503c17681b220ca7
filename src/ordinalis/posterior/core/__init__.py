"""The chances of answers in each draw, on which the other questions rest."""
