"""The multiplexer: answer with the data bit that the address bits point to."""

import numpy as np
from gymnasium import spaces

from weightmax.agents.errors import InputError
from weightmax.agents.rng import draw
from weightmax.envs.compiled import EnvState, KernelEnv
from weightmax.jit.compile import Entry

MOST_ADDRESS_BITS = 12


class MultiplexerState(EnvState):
    address_bits: int


@Entry
def deal_bits(me: MultiplexerState) -> None:
    for i in range(me.address_bits + (1 << me.address_bits)):
        bit = (np.int64(draw(me.seed, i >> 6)) >> (i & 63)) & 1
        me.observation[i] = 2 * bit - 1


@Entry
def judge_answer(me: MultiplexerState) -> None:
    address = 0
    for i in range(me.address_bits):
        address = 2 * address + (me.observation[i] > 0)
    me.reward = (2 * me.action[0] - 1) * me.observation[me.address_bits + address]
    me.terminated = True


class Multiplexer(KernelEnv):
    """Bits are ±1, the address first. Action 1 answers +1. Pays 1 if right and -1 if wrong."""

    one_step = True

    def __init__(self, address_bits: int = 4, render_mode: str | None = None) -> None:
        whole = np.issubdtype(type(address_bits), np.integer)
        if not whole or not 1 <= address_bits <= MOST_ADDRESS_BITS:
            raise InputError(
                f"address_bits = {address_bits!r}: "
                f"expected a whole number from 1 to {MOST_ADDRESS_BITS}"
            )
        size = int(address_bits) + 2 ** int(address_bits)
        self.observation_space = spaces.Box(-1, 1, (size,), np.float32)
        self.action_space = spaces.Discrete(2)
        env_state = MultiplexerState(
            address_bits=address_bits, action=[0], observation=np.zeros(size)
        )
        super().__init__(env_state, deal_bits, judge_answer, render_mode)
