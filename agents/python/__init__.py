"""Users' own agents, units and payment rules."""
