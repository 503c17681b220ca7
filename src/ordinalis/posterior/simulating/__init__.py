"""Parameters from priors or assumptions, and answers from parameters."""
