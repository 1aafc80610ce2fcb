"""Playing the same episodes again and again, with other neurons silenced each time.

A trial starts from a saved moment of one simulation, silences some neurons as an intervention
would, plays its episodes and is rewound. All random draws are counted from that moment, so every
trial meets the same episodes, and every neuron draws the same numbers. Two trials then differ only
where a silenced neuron mattered, and one that never matters loses exactly 0.
"""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from weightmax.agents.errors import InputError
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
            go_back = self.simulation.society.bookmark() if self._rewinds else None
        except InputError:
            go_back, self._rewinds = None, False
        rows, intervener = [], self.simulation.intervener
        for lesion in lesions:
            nodes = lesion[self._active[lesion]]
            intervener.silence(nodes, True)
            rows.append(self._returns(episodes))
            intervener.silence(nodes, False)
            self._rewind(go_back)
        self.intact.append(self._returns(episodes))
        return np.array([*rows, self.intact[-1]])

    def _returns(self, episodes: int) -> NDArray[np.float64]:
        self.simulation.history.clear()
        self.simulation.advance(episodes=episodes)
        self.played += episodes
        self.longest = max(self.longest, int(self.simulation.lengths.max()))
        self.on_trial(episodes)
        return self.simulation.returns

    def _rewind(self, go_back: Callable[[], None] | None) -> None:
        if go_back and self._rewinds:
            try:
                return go_back()
            except InputError:
                self._rewinds = self.repeats = False
        self.simulation.advance(episodes=1)  # One that the last trial has touched counts for none.
