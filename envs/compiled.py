"""An environment as the world agent drives it, and the Gymnasium face of the compiled ones."""

from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar, Self

import gymnasium
import numpy as np
from gymnasium.wrappers import OrderEnforcing, PassiveEnvChecker

from weightmax.agents.contract import copy_into, copy_of
from weightmax.agents.errors import InputError
from weightmax.jit.compile import Entry, bind
from weightmax.jit.structs import Address, Doubles, Key, State, Struct


class EnvState(Struct):
    """`reset` starts an episode from `seed`; `step` applies `action`. Both set `observation`."""

    reset: Address
    step: Address
    seed: Key
    action: Doubles
    """One number per output unit: the place of a discrete choice, or a value within bounds."""
    observation: Doubles
    """Flattened as Gymnasium flattens it. In float32, a large offset would swallow its changes."""
    reward: float
    terminated: bool
    truncated: bool
    failed: bool


class KernelEnv(gymnasium.Env[Any, Any]):
    """A thin Gymnasium wrapper. Simulations call the kernels of its `env_state` directly."""

    one_step: ClassVar[bool] = False
    """Every step is an episode, so by default there is no critic and there are no resets."""
    scaled: ClassVar[bool] = True
    """Observations need no normalising."""

    _remake: Callable[..., Any]

    def __new__(cls, *arguments: Any, **options: Any) -> Self:
        env = super().__new__(cls)
        env._remake = partial(cls, *arguments, **options)
        return env

    def __reduce__(self) -> tuple[Any, ...]:
        """Its struct holds addresses, so a copy is made anew and then given the same episode."""
        kept = {name: getattr(self, name) for name in ("spec", "_np_random", "_np_random_seed")}
        return self._remake, (), (kept, copy_of(self._env_state.views()))

    def __setstate__(self, state: tuple[dict[str, Any], State]) -> None:
        vars(self).update(state[0])
        copy_into(self._env_state.views(), state[1])

    def __init__(
        self, env_state: EnvState, reset: Entry, step: Entry, render_mode: str | None = None
    ) -> None:
        if render_mode is not None:
            raise InputError(f"render_mode = {render_mode!r}: {type(self).__name__} draws nothing")
        self._env_state, self._kernels = env_state, (reset, step)

    @property
    def env_state(self) -> EnvState:
        self._env_state.reset, self._env_state.step = (entry.address for entry in self._kernels)
        return self._env_state

    def begin_run(self) -> None:
        """Forget whatever was counted for earlier simulations."""

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        me = self.env_state
        me.seed = int(self.np_random.integers(2**63))
        bind(me.reset, me.address)()
        return self._observation(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if isinstance(self.action_space, gymnasium.spaces.Discrete) and (
            not self.action_space.contains(action)
        ):
            raise ValueError(f"{action!r} is not in {self.action_space}")
        me = self.env_state
        me.action[:] = np.ravel(action)
        bind(me.step, me.address)()
        return self._observation(), me.reward, me.terminated, me.truncated, {}

    def _observation(self) -> Any:
        return gymnasium.spaces.unflatten(
            self.observation_space, self._env_state.observation.copy()
        )


def compiled_state_of(env: Any) -> EnvState | None:
    """The kernels of a built-in environment, unless anything changes what it does."""
    while not {"step", "reset"} & vars(env).keys():
        if type(env) not in (OrderEnforcing, PassiveEnvChecker):
            if (type(env).step, type(env).reset) != (KernelEnv.step, KernelEnv.reset):
                return None
            fits = len(env.env_state.observation) == gymnasium.spaces.flatdim(env.observation_space)
            return env.env_state if fits else None
        env = env.env
    return None
