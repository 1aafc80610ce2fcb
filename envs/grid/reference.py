"""What a grid world's learners are judged against: value iteration, and SARSA."""

from collections import deque
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from weightmax.agents.rng import below, draw, epsilon_greedy, key_for
from weightmax.jit.compile import Entry, kernel
from weightmax.jit.structs import Doubles, Ints, Key, Struct, onward

ACTIONS = 4
GOAL = -1
"""Where a move into a goal leads. The next state is then drawn uniformly."""

DISCOUNT, STEP_SIZE, EXPLORE = 0.9, 0.1, 0.1
REFERENCE_RUNS, TRAINING_STEPS = 100, 100_000
_REFERENCE_SEEDS = 2**40
"""The first of them: far from any seed that is judged."""


class SarsaRun(Struct):
    key: Key
    states: int
    steps: int
    delay: int
    receipts: bool
    leads_to: Ints
    rewards: Doubles
    q: Doubles
    moves: Ints


@kernel
def _choose(me: SarsaRun, state: int, random_bits: Any) -> int:
    action, _ = epsilon_greedy(onward(me.q, state * ACTIONS), ACTIONS, EXPLORE, random_bits)
    return int(state * ACTIONS + action)


@Entry
def run_sarsa(me: SarsaRun) -> None:
    move = _choose(me, below(draw(me.key, 0), me.states), draw(me.key, 1))
    for step in range(me.steps):
        me.moves[step], state = move, me.leads_to[move]
        if state == GOAL:
            state = below(draw(me.key, 2 * step + 2), me.states)
        following = _choose(me, state, draw(me.key, 2 * step + 3))
        me.moves[step + 1] = following
        if step >= me.delay:
            reward = me.rewards[me.moves[step - me.delay]]
            credited = step - me.delay if me.receipts else step
            value, next_value = me.q[me.moves[credited]], me.q[me.moves[credited + 1]]
            me.q[me.moves[credited]] += STEP_SIZE * (reward + DISCOUNT * next_value - value)
        move = following


def greedy(preferences: ArrayLike, tolerance: float = 0.0) -> NDArray[np.bool_]:
    """Every action that ties for the best in its state."""
    array = np.asarray(preferences)
    return array >= array.max(axis=1, keepdims=True) - tolerance  # type: ignore[no-any-return]


@dataclass(frozen=True, eq=False)
class Moves:
    """Arrays are `[state, action]`, and a move is a place in them when they are flattened."""

    leads_to: NDArray[np.int64]
    pays: NDArray[np.float64]
    plain: float

    def stranded(self) -> int | None:
        """A state from which no goal can be reached. Every move can be walked back."""
        reached = (self.leads_to == GOAL).any(axis=1)
        waiting = deque(np.flatnonzero(reached).tolist())
        while waiting:
            for state in self.leads_to[waiting.popleft()].tolist():
                if state != GOAL and not reached[state]:
                    reached[state] = True
                    waiting.append(state)
        return None if reached.all() else int(reached.argmin())

    def sarsa(
        self, seed: int, steps: int = TRAINING_STEPS, delay: int = 0, receipts: bool = True
    ) -> tuple[NDArray[np.float64], NDArray[np.int32]]:
        """Its final action values, and every move.

        Rewards come `delay` steps late. Without `receipts` each is taken for the newest move's.
        """
        run = SarsaRun(
            key=int(key_for(seed)),
            states=len(self.pays),
            steps=steps,
            delay=delay,
            receipts=receipts,
            leads_to=self.leads_to,
            rewards=self.pays - self.plain,
            q=np.zeros_like(self.pays),
            moves=np.zeros(steps + 1, np.int32),
        )
        run_sarsa(run)
        return run.q, run.moves[:-1]

    @cached_property
    def accepted(self) -> NDArray[np.bool_]:
        """The actions that are greedy at the end of any of the reference runs of SARSA."""
        key = self.leads_to.tobytes(), self.pays.tobytes(), self.plain
        if key not in _accepted:
            seeds = range(_REFERENCE_SEEDS, _REFERENCE_SEEDS + REFERENCE_RUNS)
            _accepted[key] = np.any([greedy(self.sarsa(seed)[0]) for seed in seeds], axis=0)
        return _accepted[key]

    @cached_property
    def optimal(self) -> NDArray[np.bool_]:
        """By value iteration, going on across the jump from a goal."""
        values = np.zeros(len(self.pays))
        # Far from a goal the values are tiny, so they are compared by their relative difference.
        for _ in range(400 + len(values)):
            q = self.pays - self.plain + DISCOUNT * np.append(values, values.mean())[self.leads_to]
            if np.allclose(values, values := q.max(axis=1), rtol=1e-14, atol=0):
                break
        return np.isclose(q, values[:, None], rtol=1e-9, atol=0)

    def validity(self, moves: ArrayLike) -> float:
        """The percentage of `moves` that are accepted."""
        accepted = self.accepted.ravel()[np.asarray(moves)]
        return float(100 * accepted.sum() / len(accepted))

    def optimal_share(self, preferences: ArrayLike) -> float:
        """The percentage of states whose most preferred action is optimal. Ties share a state."""
        best = greedy(preferences)
        return float(100 * ((best & self.optimal).sum(axis=1) / best.sum(axis=1)).mean())


_accepted: dict[tuple[bytes, bytes, float], NDArray[np.bool_]] = {}
"""By map, since every run of a sweep would otherwise repeat the reference runs."""
