"""Any Gymnasium environment as a `EnvState`, stepped in Python."""

from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from weightmax.agents.errors import InputError
from weightmax.envs.compiled import EnvState
from weightmax.envs.spaces import Actions, flattener, sensor_count
from weightmax.jit.compile import Callback
from weightmax.jit.structs import State

Env = gymnasium.Env[Any, Any]


def make_env(name: str, options: Mapping[str, Any]) -> Env:
    try:
        return gymnasium.make(name, **{"disable_env_checker": True, **options})
    except gymnasium.error.DependencyNotInstalled as error:
        if "box2d" not in str(error).lower():
            raise InputError(f"env.id = {name!r}: {error}") from None
        raise InputError(
            f"{name} needs Box2D. In the weightmax checkout, run `pip install '.[box2d]'` "
            "or `uv sync --extra box2d`"
        ) from None
    except (gymnasium.error.Error, ImportError) as error:
        raise InputError(f"env.id = {name!r}: {error}") from None
    except InputError:
        raise
    except (TypeError, ValueError, KeyError, AssertionError) as error:
        cause = str(error).split(" was raised from")[0]
        raise InputError(f"env.options = {dict(options)} does not suit {name}: {cause}") from None


class HostedEnv:
    """Its state is the episode's seed and actions, since environments cannot be copied safely."""

    def __init__(self, env: Env, actions: Actions) -> None:
        self.env, self._decode = env, actions.decode
        self._flatten = flattener(env.observation_space)
        self._history = bytearray()
        self._started = False
        self._callbacks = Callback(self._reset, self._fail), Callback(self._step, self._fail)
        self.stage = EnvState(
            reset=self._callbacks[0].address,
            step=self._callbacks[1].address,
            action=np.zeros(len(actions.units)),
            observation=np.zeros(sensor_count(env.observation_space)),
        )
        self._fields, self._action = self.stage.header, self.stage.action
        self._observation = self.stage.observation

    def _reset(self, _: int = 0) -> None:
        self._history.clear()
        self._started = True
        # Some environments hand the seed on to generators that take 32 bits.
        observation, _info = self.env.reset(seed=self._fields.seed >> 33)
        self._observation[:] = self._flatten(observation) if self._flatten else observation

    def _step(self, _: int = 0) -> None:
        fields, action = self._fields, self._action
        self._history += action.tobytes()
        observation, reward, terminated, truncated, _info = self.env.step(self._decode(action))
        self._observation[:] = self._flatten(observation) if self._flatten else observation
        try:
            fields.reward = reward
        except TypeError:  # an array of one
            fields.reward = np.asarray(reward).item()
        fields.terminated, fields.truncated = terminated, truncated

    def _fail(self, _: int) -> None:
        self._fields.failed = True

    def state(self) -> State:
        actions = np.frombuffer(bytes(self._history)).reshape(-1, len(self._action))
        return {"episode_actions": actions, "episode_started": np.array(self._started)}

    def replay(self, state: Mapping[str, NDArray[Any]]) -> None:
        """Bring the environment to where `stage`, already restored, says it was."""
        if not state["episode_started"]:
            return
        saved = self.stage.state()
        self._reset()
        for action in state["episode_actions"]:
            self._action[:] = action
            self._step()
        if not np.array_equal(self._observation, saved["observation"]):
            raise InputError(
                f"{self.env} cannot be restored: given the same seed and actions, "
                "it did not repeat its observations"
            )
        self.stage.restore(saved)
