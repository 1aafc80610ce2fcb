"""Timing: as users set it, as each edge has it, and what follows from it."""
