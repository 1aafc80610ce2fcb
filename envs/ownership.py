"""One simulation at a time in an environment, which can hold only one episode."""

from weakref import WeakValueDictionary

from weightmax.agents.errors import InputError
from weightmax.envs.compiled import KernelEnv
from weightmax.envs.hosted import Env

_owners: WeakValueDictionary[int, Ownership] = WeakValueDictionary()
"""By the environment's `id`, which stays its own for as long as its owner lives."""


class Ownership:
    """It begins with a simulation's first tick, and lapses when another begins."""

    def __init__(self, env: Env) -> None:
        self._env, self._begun = env.unwrapped, False

    @property
    def lapsed(self) -> bool:
        return self._begun and _owners.get(id(self._env)) is not self

    def begin(self) -> None:
        _owners[id(self._env)], self._begun = self, True
        if isinstance(self._env, KernelEnv):
            self._env.begin_run()

    def renew(self) -> None:
        if not self._begun:
            self.begin()
        elif self.lapsed:
            raise InputError(
                f"another simulation has since run in this one's {type(self._env).__name__}, so "
                "its episode is lost; give each its own environment, or name one in env.id"
            )
