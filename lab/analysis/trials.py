"""Playing the same episodes again and again, with other neurons silenced each time.

A trial starts from a saved moment of one simulation, silences some neurons as an intervention
would, plays its episodes and is rewound. All random draws are counted from that moment, so every
trial meets the same episodes, and every neuron draws the same numbers. Two trials then differ only
where a silenced neuron mattered, and one that never matters loses exactly 0.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from weightmax.agents.errors import InputError
from weightmax.agents.neuron import Neuron
from weightmax.jit.structs import Struct
from weightmax.runtime.society import Society
from weightmax.simulation import Simulation

type Nodes = NDArray[np.int64]

NOBODY: Nodes = np.zeros(0, np.int64)
ROOM_TO_SILENCE = {"interventions.(analysis)": {"action": "silence", "step": 10**9}}
"""An intervention that never comes, so that the network is built with edges that can be closed."""


class Trials:
    """`simulation` does not learn, and was made with `ROOM_TO_SILENCE`."""

    def __init__(self, simulation: Simulation) -> None:
        self.simulation = simulation
        self.played = 0
        """Episodes, in all the trials so far."""
        self.intact: list[NDArray[np.float64]] = []
        """The returns of the trials in which nobody was silenced."""
        self.longest = 0
        """Of all episodes, in steps."""
        self.on_trial: Callable[[int], None] = lambda episodes: None
        self._active = ~simulation.society.silent()
        self._rewinds = True
        simulation.advance(episodes=1)
        first, again = self.play([NOBODY], 3)
        self.repeats = self._rewinds and np.array_equal(first, again)
        """False if the environment ignores its seed, or an agent's state cannot be saved."""

    def play(self, lesions: Sequence[Nodes], episodes: int) -> NDArray[np.float64]:
        """Returns on fresh episodes: a row for each set of silenced nodes, then one for none."""
        try:
            moment = _Moment(self.simulation.society) if self._rewinds else None
        except InputError:
            moment, self._rewinds = None, False
        rows, intervener = [], self.simulation.intervener
        for lesion in lesions:
            nodes = lesion[self._active[lesion]]
            intervener.silence(nodes, True)
            rows.append(self._returns(episodes))
            intervener.silence(nodes, False)
            self._rewind(moment)
        self.intact.append(self._returns(episodes))
        return np.array([*rows, self.intact[-1]])

    def _returns(self, episodes: int) -> NDArray[np.float64]:
        self.simulation.history.clear()
        self.simulation.advance(episodes=episodes)
        self.played += episodes
        self.longest = max(self.longest, int(self.simulation.lengths.max()))
        self.on_trial(episodes)
        return self.simulation.returns

    def _rewind(self, moment: _Moment | None) -> None:
        if moment and self._rewinds:
            try:
                return moment.put_back()
            except InputError:
                self._rewinds = self.repeats = False
        self.simulation.advance(episodes=1)  # One that the last trial has touched counts for none.


class _Moment:
    """A society's state, for this process only.

    The post and the neurons are copied as they lie in memory, which is 30 times as quick as the
    tables of a checkpoint. Pools that have since grown are swapped back for the old arrays.
    """

    def __init__(self, society: Society) -> None:
        agents = [society.agents[nodes[0]] for nodes in society.blocks.values()]
        blocks = [agent.block for agent in agents if isinstance(agent, Neuron)]
        self._states = [(one, one.state()) for one in agents if not isinstance(one, Neuron)]
        self._fields = [(vars(one), dict(vars(one))) for one in _nested([society.post, *blocks])]
        arrays = [np.frombuffer(fields["header"], np.uint8) for _, fields in self._fields]
        for _, fields in self._fields:
            arrays += [value for value in fields.values() if isinstance(value, np.ndarray)]
        live = [array.view(f"V{array.itemsize}") for array in arrays if array.size]
        self._arrays = [(array, array.copy()) for array in live]

    def put_back(self) -> None:
        """Raises `InputError` if the environment does not come back to where it was."""
        for fields, saved in self._fields:
            fields.update(saved)
        for array, copy in self._arrays:
            array[...] = copy
        for agent, state in self._states:
            agent.restore(state)


def _nested(values: Any) -> Iterator[Struct]:
    for value in values:
        if isinstance(value, Struct):
            yield value
            yield from _nested(vars(value).values())
        elif isinstance(value, list):
            yield from _nested(value)
