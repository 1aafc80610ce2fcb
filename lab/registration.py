"""Registering our environments with Gymnasium without importing it, which would slow every command.

Gymnasium has no plugins. So if it is not imported yet, its import is followed by ours.
"""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType
from typing import Any


class _AfterGymnasium:
    """A finder for `sys.meta_path`, and the loader of the one module that it finds."""

    _loader: Any = None
    _searching = False

    def find_spec(self, name: str, *_: Any, **__: Any) -> ModuleSpec | None:
        if name != "gymnasium" or self._searching:
            return None
        self._searching = True  # so that the other finders answer
        try:
            spec = find_spec(name)
        finally:
            self._searching = False
        if spec:
            self._loader, spec.loader = spec.loader, self  # type: ignore[assignment]
        return spec

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        sys.meta_path.remove(self)
        import_module("weightmax.envs")


def register_environments() -> None:
    if "gymnasium" in sys.modules:
        import_module("weightmax.envs")
    else:
        sys.meta_path.insert(0, _AfterGymnasium())
