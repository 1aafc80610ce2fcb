"""The two ways in which a run can fail through no fault of the package."""


class InputError(ValueError):
    """A setting, file or argument is wrong. The message names the cause."""


class SimulationError(RuntimeError):
    """An agent diverged or raised. The message names the agent, the step and the tick."""
