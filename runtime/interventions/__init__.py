"""Changes to a network while it runs."""
