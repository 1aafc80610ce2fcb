"""How much an analysis simulates, unless it is told.

The time that a step takes is estimated from counts of messages, and not from a clock, so that the
same run always gets the same analysis. The one exception is a run whose Python code was far slower
than that estimate, and would otherwise be analysed for hours.
"""

from dataclasses import dataclass

from weightmax.agents.python.agent import PythonAgent
from weightmax.results import Result
from weightmax.simulation import Simulation

_STEP, _MESSAGE, _PYTHON_CALL = 1e-6, 0.018e-6, 20e-6
"""About how many seconds each takes."""
_FAR_SLOWER = 30
FEWEST_GRADIENT_STEPS = 2000


@dataclass(frozen=True)
class Budget:
    neurons: int
    frozen_step: float
    """In seconds; `learning_step` likewise."""
    learning_step: float
    most_steps: int

    @property
    def activity_steps(self) -> int:
        return max(100, min(4000, int(1 / self.frozen_step)))

    @property
    def gradient_steps(self) -> int:
        return min(100_000, int(10 / (self.frozen_step + self.learning_step)), self.most_steps // 4)

    def contribution_episodes(self, episode_steps: float) -> int:
        wanted = max(self.neurons, 5) * max(8000, 100 * episode_steps)
        return int(min(wanted, 18 / self.frozen_step, self.most_steps) / episode_steps)


def usual_budget(result: Result, simulation: Simulation) -> Budget:
    """`simulation` is the result's without learning, and has run for a few steps."""
    blueprint, society, trained = simulation.blueprint, simulation.society, max(result.steps, 1)
    topology = blueprint.topology
    firings = society.firings / (topology.count - topology.sensors) / simulation.steps
    calls = firings * sum(isinstance(one, PythonAgent) for one in society.agents.values())
    # Episodes of many steps are given a time limit, which is a wrapper in Python.
    calls += bool(simulation.world.hosted) or not blueprint.env.unwrapped.one_step  # type: ignore[attr-defined]
    rest = _STEP + _PYTHON_CALL * calls
    messages = _MESSAGE * society.messages().sent / simulation.steps
    learning_messages = 2 * _MESSAGE * result.messages["sent"] / trained
    measured = (result.seconds - 1) / trained  # A brief run's time says little.
    if calls and measured > _FAR_SLOWER * (rest + learning_messages):
        rest = measured
    return Budget(
        neurons=topology.first_output - topology.sensors,
        frozen_step=rest + messages,
        learning_step=rest + learning_messages,
        most_steps=max(10 * trained, 20_000) if calls else 10**9,
    )
