"""Instruments for looking inside a run: a tap on its messages, and scripted environments."""

from collections import namedtuple

import gymnasium
import networkx as nx
import numpy as np

from weightmax import Simulation
from weightmax.agents.rng import key_at, uniform
from weightmax.runtime.formats.trace_file import EventKind
from weightmax.runtime.post.log import Tap

Row = namedtuple("Row", "kind tick sender receiver due number value cause")

both_engines = ["compiled", "trio"]


class Wiretap:
    """Keeps every row that a simulation logs from now on, with names in place of numbers."""

    def __init__(self, simulation):
        self._names, self._rows = [*simulation.society.names, None], []
        self._tap = Tap(self._keep, capacity=1000)
        simulation.society.listen(self._tap)

    def _keep(self, columns):
        self._rows += zip(*(columns[name].tolist() for name in Row._fields), strict=True)

    def rows(self, *kinds, **wanted):
        """Those of the given kinds, such as "spike", whose fields have the `wanted` values."""
        self._tap.flush()
        names, labels = self._names, {kind.value: kind.name.lower() for kind in EventKind}
        rows = [
            Row(labels[kind], tick, names[sender], names[receiver], *rest)
            for kind, tick, sender, receiver, *rest in self._rows
            if labels[kind] in kinds
        ]
        return [row for row in rows if all(getattr(row, k) == v for k, v in wanted.items())]


class Script(gymnasium.Env):
    """Plays `observations` and `rewards` in a loop, whatever the actions, which it keeps."""

    def __init__(self, observations=((1.0,),), rewards=(1.0,), choices=2, length=None):
        self.observations = np.array(observations, np.float32)
        self.rewards, self.length, self.actions = rewards, length, []
        self.observation_space = gymnasium.spaces.Box(-9, 9, self.observations.shape[1:])
        self.action_space = gymnasium.spaces.Discrete(choices)

    def _observation(self):
        return self.observations[len(self.actions) % len(self.observations)]

    def reset(self, *, seed=None, options=None):
        return self._observation(), {}

    def step(self, action):
        reward = self.rewards[len(self.actions) % len(self.rewards)]
        self.actions.append(action)
        ended = bool(self.length) and len(self.actions) % self.length == 0
        return self._observation(), reward, ended, False, {}


def chain(*names):
    return nx.path_graph(names, nx.DiGraph)


def tapped(graph, changes=None, env=None, **options):
    """A simulation with no critic, whose hidden spikes are ±1 and so always paid, and its tap."""
    plain = {
        "network.unit": "signed",
        "network.recent_actions": 0,
        "learning.rate": 0.01,
        "learning.critic": False,
        "learning.baseline": False,
        "learning.entropy": 0,
        "learning.resets": False,
        "learning.normalize": False,
    }
    simulation = Simulation(
        {}, plain | (changes or {}), graph=graph, env=env or Script(), **options
    )
    return simulation, Wiretap(simulation)


def chances(keys, firing):
    """The uniform numbers that neurons with these keys draw at one firing."""
    return uniform(key_at(np.asarray(keys, np.uint64), firing))
