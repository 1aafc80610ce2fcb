"""Importing and checking users' own code."""
