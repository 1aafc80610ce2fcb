"""Any Gymnasium environment as an `EnvState`, stepped in Python."""

from collections.abc import Callable, Mapping
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from weightmax.agents.contract import copy_into, copy_of
from weightmax.agents.errors import InputError
from weightmax.envs.compiled import EnvState
from weightmax.envs.spaces import Actions, observation_writer, sensor_count
from weightmax.jit.compile import Callback
from weightmax.jit.structs import State

Env = gymnasium.Env[Any, Any]


def check_env(env: Any) -> None:
    if not isinstance(env, gymnasium.Env):
        raise InputError(
            f"env = {env!r:.80}: expected one environment, as gymnasium.make returns it. "
            "An id goes in the setting env.id"
        )
    for name in ("observation_space", "action_space"):
        if not isinstance(getattr(env, name, None), gymnasium.Space):
            raise InputError(f"{type(env.unwrapped).__name__} needs a Gymnasium space as {name}")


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
        self.env = env
        self.env_state = EnvState(
            action=np.zeros(len(actions.units)),
            observation=np.zeros(sensor_count(env.observation_space)),
        )
        self._fields, self._action = self.env_state.header, self.env_state.action
        self._observation = self.env_state.observation
        self._write = observation_writer(env.observation_space, self._observation)
        self._history = bytearray()
        self._started = False
        self._step = self._stepper(actions.decode)
        self._callbacks = Callback(self._reset, self._fail), Callback(self._step, self._fail)
        self.env_state.reset, self.env_state.step = (
            callback.address for callback in self._callbacks
        )

    def _reset(self, _: int = 0) -> None:
        self._history.clear()
        self._started = True
        # Some environments hand the seed on to generators that take 32 bits.
        answer = self.env.reset(seed=self._fields.seed >> 33)
        if not (
            isinstance(answer, tuple | list)
            and len(answer) == 2
            and isinstance(answer[1], Mapping | None)
        ):
            raise InputError(f"reset must return (observation, info), not {answer!r:.200}")
        self._write(answer[0])

    def _stepper(self, decode: Callable[[NDArray[np.float64]], Any]) -> Callable[..., None]:
        """It runs at every step, so it is a closure: local names are the quickest to reach."""
        env, fields, action, row = self.env, self._fields, self._action, self._observation
        write, remember, space = self._write, self._history.extend, env.observation_space
        plain_shape = row.shape if isinstance(space, gymnasium.spaces.Box) else ()

        def step(_: int = 0) -> None:
            remember(action.tobytes())
            answer = env.step(decode(action))
            try:
                observation, fields.reward, fields.terminated, fields.truncated, _info = answer
            except TypeError, ValueError:
                observation, fields.reward, fields.terminated, fields.truncated = _outcome(answer)
            if plain_shape and getattr(observation, "shape", None) == plain_shape:
                row[...] = observation
            else:
                write(observation)

        return step

    def _fail(self, _: int) -> None:
        self._fields.failed = True

    def state(self) -> State:
        actions = np.frombuffer(bytes(self._history)).reshape(-1, len(self._action))
        return {"episode_actions": actions, "episode_started": np.array(self._started)}

    def replay(self, state: Mapping[str, NDArray[Any]]) -> None:
        """Bring the environment to where `env_state`, already restored, says it was."""
        if not state["episode_started"]:
            return
        saved = copy_of(self.env_state.views())
        self._reset()
        for action in state["episode_actions"]:
            self._action[:] = action
            self._step()
        if not np.array_equal(self._observation, saved["observation"]):
            raise InputError(
                f"{self.env} cannot be restored: given the same seed and actions, "
                "it did not repeat its observations"
            )
        copy_into(self.env_state.views(), saved)


def _outcome(answer: Any) -> tuple[Any, float, bool, bool]:
    """What `step` returned, where its reward or its flags are not plain numbers."""
    if not isinstance(answer, tuple | list) or len(answer) != 5:
        raise InputError(
            "step must return (observation, reward, terminated, truncated, info), "
            f"not {answer!r:.200}"
        )
    numbers = []
    for name, value in zip(("the reward", "terminated", "truncated"), answer[1:4], strict=True):
        array = np.asarray(value)
        if array.size != 1 or array.dtype.kind not in "biuf":
            raise InputError(f"{name} must be one number, not {value!r:.200}")
        numbers.append(array.item())
    return answer[0], numbers[0], bool(numbers[1]), bool(numbers[2])
