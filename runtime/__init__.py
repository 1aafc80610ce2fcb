"""From a graph to running agents: timing, channels and the two engines."""
