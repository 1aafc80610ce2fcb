"""What a unit is: the agent contract, neurons, the critic and CNR. No trio, no I/O."""
