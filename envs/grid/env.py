"""Grid worlds: walk from a random cell to a goal. The observation is the cell's number."""

import math
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from weightmax.agents.errors import InputError
from weightmax.agents.rng import below
from weightmax.envs.compiled import EnvState, KernelEnv
from weightmax.envs.grid.maps import MAPS, PLAIN, MapSource, read_map
from weightmax.envs.grid.reference import ACTIONS, GOAL, Moves
from weightmax.jit.compile import Entry, kernel
from weightmax.jit.structs import Doubles, Ints, Longs

JUDGED_STEPS = 1000
"""Validity is measured on this many of the latest actions."""

_PAYS = {"x": 0.0, "g": 0.5, "G": 1.0}
_DIRECTIONS = [(-1, 0), (0, 1), (1, 0), (0, -1)]


class GridState(EnvState):
    states: int
    position: int
    steps: int
    # By move, which is `state * ACTIONS + action`
    leads_to: Ints
    pays: Doubles
    taken: Longs
    recent: Ints
    """A ring of the latest moves."""


@kernel
def _stand(me: GridState, state: int) -> None:
    me.observation[me.position] = 0
    me.observation[state] = 1
    me.position = state


@Entry
def drop_walker(me: GridState) -> None:
    _stand(me, below(me.seed, me.states))


@Entry
def move_walker(me: GridState) -> None:
    move = me.position * ACTIONS + int(me.action[0])
    me.taken[move] += 1
    me.recent[me.steps % JUDGED_STEPS] = move
    me.steps += 1
    me.reward, me.terminated = me.pays[move], me.leads_to[move] == GOAL
    if not me.terminated:
        _stand(me, me.leads_to[move])


class Grid(KernelEnv):
    """A grid world, in which a step pays for the cell that it ends in.

    Actions 0 to 3 are up, right, down and left. Goals end the episode and are never observed.

    Args:
        map: "open", "maze", "cliff", "two", a text file or a list of rows.
        plain: What a floor cell pays.
        relative: Rescale rewards so that a floor cell pays 0 and a goal still 1. That stops a
            learner that values whole episodes from wandering for pay.

    Raises:
        InputError: The map cannot be read, or has a cell from which no goal can be reached.

    Example:
        >>> weightmax.run("cnr-open", env=weightmax.Grid(["..G", ".x."])).metrics["validity"]
    """

    usual_steps = 100_000 + JUDGED_STEPS
    """A walker can be stuck for good, so by default a run is counted in steps."""

    def __init__(
        self,
        map: MapSource = "open",
        plain: float | None = None,
        relative: bool = False,
        render_mode: str | None = None,
    ) -> None:
        self.rows = read_map(map)
        built_in = isinstance(map, str) and map in MAPS
        if plain is None:
            plain = PLAIN.get(str(map), 0.0)
        if not isinstance(plain, int | float | np.number) or not -math.inf < plain < 1:
            raise InputError(f"plain = {plain!r}: expected a number below 1, which a goal pays")
        if not isinstance(relative, bool):
            raise InputError(f"relative = {relative!r}: expected true or false")
        self.plain = 0.0 if relative else float(plain)
        self.portable_options = {} if built_in else {"map": list(self.rows)}
        """What a run folder stores in place of a path."""
        self.cells = [
            (row, column)
            for row, line in enumerate(self.rows)
            for column, cell in enumerate(line)
            if cell in ".x"
        ]
        """The row and column of each state."""
        self.moves = self._moves(float(plain))
        pays = (self.moves.pays - plain) / (1 - plain) if relative else self.moves.pays
        self.observation_space = spaces.Discrete(len(self.cells))
        self.action_space = spaces.Discrete(ACTIONS)
        self._walk = GridState(
            states=len(self.cells),
            leads_to=self.moves.leads_to,
            pays=pays,
            taken=np.zeros_like(self.moves.leads_to),
            recent=np.zeros(JUDGED_STEPS),
            action=[0],
            observation=np.zeros(len(self.cells)),
        )
        super().__init__(self._walk, drop_walker, move_walker, render_mode)

    def _moves(self, plain: float) -> Moves:
        if not self.cells:
            raise InputError("the map has no floor to start on")
        state_at = {cell: state for state, cell in enumerate(self.cells)}
        # A last row and column of walls also stand at index -1.
        walled = [f"{row}#" for row in (*self.rows, "#" * len(self.rows[0]))]
        leads_to, pays = [], []
        for row, column in self.cells:
            for down, right in _DIRECTIONS:
                end = row + down, column + right
                end = (row, column) if walled[end[0]][end[1]] == "#" else end
                leads_to.append(state_at.get(end, GOAL))
                pays.append(_PAYS.get(walled[end[0]][end[1]], plain))
        moves = Moves(np.reshape(leads_to, (-1, ACTIONS)), np.reshape(pays, (-1, ACTIONS)), plain)
        if (stranded := moves.stranded()) is not None:
            row, column = self.cells[stranded]
            raise InputError(
                f"no goal (G or g) can be reached from row {row + 1}, column {column + 1} of the "
                "map, and a walk may start on any floor cell"
            )
        return moves

    def begin_run(self) -> None:
        self._walk.taken[:], self._walk.steps = 0, 0

    @property
    def taken(self) -> NDArray[np.int64]:
        """How often each action has been taken in the latest run: `[state, action]`."""
        return self._walk.taken.copy()

    def task_metrics(self) -> dict[str, float]:
        """`validity`: the percentage of the latest actions that SARSA might have settled on."""
        recent = self._walk.recent[: self._walk.steps]
        return {"validity": self.moves.validity(recent)} if len(recent) else {}

    def _observation(self) -> Any:
        return np.int64(self._walk.position)
