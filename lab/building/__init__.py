"""From settings to a society of agents."""
