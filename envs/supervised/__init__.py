"""A table of examples as an environment."""
