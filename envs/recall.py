"""Recall: see a cue, wait through blank steps, and say what the cue was."""

import numpy as np
from gymnasium import spaces

from weightmax.agents.errors import InputError
from weightmax.agents.rng import draw
from weightmax.envs.compiled import EnvState, KernelEnv
from weightmax.jit.compile import Entry

MOST_BLANKS = 10_000


class RecallState(EnvState):
    blanks: int
    blanks_shown: int
    cue: int


@Entry
def show_cue(me: RecallState) -> None:
    me.cue, me.blanks_shown = 2 * (np.int64(draw(me.seed, 0)) & 1) - 1, 0  # type: ignore[assignment]
    me.observation[0] = me.cue


@Entry
def wait_or_judge(me: RecallState) -> None:
    me.terminated = me.blanks_shown == me.blanks
    me.reward = (2 * me.action[0] - 1) * me.cue if me.terminated else 0
    me.blanks_shown += 1
    me.observation[0] = 0


class Recall(KernelEnv):
    """One sensor shows ±1 for a step, and then 0 for `blanks` steps.

    Only the action that answers the last of those counts. Action 1 answers +1, and the pay is 1 if
    that is right and -1 if not. So without a memory the mean return is 0.
    """

    def __init__(self, blanks: int = 8, render_mode: str | None = None) -> None:
        if not np.issubdtype(type(blanks), np.integer) or not 0 <= blanks <= MOST_BLANKS:
            raise InputError(
                f"blanks = {blanks!r}: expected a whole number from 0 to {MOST_BLANKS:,}"
            )
        self.observation_space = spaces.Box(-1, 1, (1,), np.float32)
        self.action_space = spaces.Discrete(2)
        env_state = RecallState(blanks=blanks, action=[0], observation=[0])
        super().__init__(env_state, show_cue, wait_or_judge, render_mode)
