"""What each measure of a run means, and which values it can take."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from weightmax.intervals import UNLIMITED, Limits

STEPS_PER_EPISODE = "steps_per_episode"
GRID, MULTIPLEXER = "weightmax/Grid-v0", "weightmax/Multiplexer-v0"
RECALL, SUPERVISED = "weightmax/Recall-v0", "weightmax/Supervised-v0"


class Measure(NamedTuple):
    name: str
    meaning: str
    """Completes "The NAME is ..."."""
    limits: Limits = (0, math.inf)
    unit: str = ""

    @property
    def label(self) -> str:
        return f"{self.name} ({self.unit})" if self.unit else self.name

    @property
    def definition(self) -> str:
        return f"{self.name[:1].upper()}{self.name[1:]} is {self.meaning}."


_RETURNS = {
    "return": "the sum of an episode's rewards, as the environment paid them",
    "mean_return": "an episode's summed reward, averaged over all of a run's episodes",
    "final_return": "an episode's summed reward, averaged over the last tenth of a run's episodes",
}
_COUNTS = {
    STEPS_PER_EPISODE: "the number of steps taken, divided by the number of episodes that ended",
    "episodes": "the number of episodes that ended",
    "steps": "the number of steps that the environment took",
    "firings_per_step": "the number of times that any neuron fired, divided by the steps",
    "spikes_per_step": "the number of hidden neurons' outputs above 0, divided by the steps",
    "active_share": "the share of hidden neurons' firings whose output was above 0",
    "messages_sent": "the number of spikes, rewards and letters that were sent",
    "messages_delivered": "the number of messages that reached their receiver",
    "messages_lost": "the number of messages that a channel lost",
    "messages_dropped": "the number of messages that found a channel's queue full",
    "messages_in_flight": "the number of messages that were under way at the end",
    "messages_expired": "the number of rewards that came too late to be learned from",
    "seconds": "the time spent simulating, without starting or compiling",
}
_AMONG_PEERS = "with the return lost without a neuron, among neurons of the same depth"
_OF_AN_ANALYSIS = {
    "income_correlation": (f"the rank correlation of income {_AMONG_PEERS}", (-1, 1), ""),
    "norm_correlation": (f"the rank correlation of outgoing norm {_AMONG_PEERS}", (-1, 1), ""),
    "income_gini": ("how unequal incomes are at a depth, from 0 to 1", (0, 1), ""),
    "free_rider_share": ("the share of the neurons that are paid but of little use", (0, 1), ""),
    "gradient_angle": (
        "the angle between the hidden neurons' mean update and the team's gradient",
        (0, 180),
        "degrees",
    ),
}
_GRID_PERCENTAGES = {
    "validity": "the share of the last 1,000 actions that SARSA also settles on in any of 100 runs",
    "optimal_share": "the share of the cells in which the highest bid is for an optimal action",
}
_GYMNASIUM_RETURNS: dict[str, Limits] = {
    "Acrobot-v1": (-500, 0),
    "CartPole-v0": (0, 200),
    "CartPole-v1": (0, 500),
    "FrozenLake-v1": (0, 1),
    "MountainCar-v0": (-200, 0),
    "MountainCarContinuous-v0": (-math.inf, 100),
    "Pendulum-v1": (-math.inf, 0),
}


def measure_of(column: str, settings: Mapping[str, Any]) -> Measure:
    """Describe a column of a sweep's table, or "return", under some settings by dotted key."""
    name = column.replace("_", " ")
    if column in _RETURNS:
        return Measure(name, _RETURNS[column], _possible_returns(settings))
    if column in _COUNTS:
        return Measure(name, _COUNTS[column], (int(column == STEPS_PER_EPISODE), math.inf))
    if column in _OF_AN_ANALYSIS:
        return Measure(name, *_OF_AN_ANALYSIS[column])
    if column in _GRID_PERCENTAGES and settings.get("env.id") in (GRID, None):
        return Measure(name, _GRID_PERCENTAGES[column], (0, 100), "%")
    return Measure(name, "the environment's own measure, taken at the end of a run", UNLIMITED)


def task_measures(metrics: Iterable[str]) -> list[str]:
    """Those of a result's `metrics` that are particular to its task, each once."""
    return [name for name in dict.fromkeys(metrics) if name not in _COUNTS]


def _possible_returns(settings: Mapping[str, Any]) -> Limits:
    env = settings.get("env.id")
    if env in (MULTIPLEXER, RECALL):
        return -1, 1
    if env == SUPERVISED:
        return -math.inf, 0
    if env == GRID:
        # Unless the floor pays, an episode earns at most what its goal does.
        plain = settings.get("env.options.plain", settings.get("env.options.map") == "cliff")
        return (-math.inf, 1) if settings.get("env.options.relative") or not plain else UNLIMITED
    if any(key.startswith("env.options.") for key in settings):
        return UNLIMITED  # an option may change the rewards or the time limit
    return _GYMNASIUM_RETURNS.get(str(env), UNLIMITED)
