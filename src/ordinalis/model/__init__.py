"""The ordinal model, as parts that each answer for themselves: terms, cuts, priors and families."""
