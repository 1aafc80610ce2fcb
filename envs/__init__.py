"""Environments, and the world agent around them."""
