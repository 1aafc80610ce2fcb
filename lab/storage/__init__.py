"""Run folders, with their inputs and checkpoints."""
