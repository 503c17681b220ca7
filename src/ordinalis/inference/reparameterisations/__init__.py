"""Changes of variables that make a posterior nearly a standard normal."""
