"""The metrics that are particular to a task."""

from collections.abc import Mapping
from typing import Any

from weightmax.blueprint import Blueprint


def task_metrics(blueprint: Blueprint, agents: Mapping[str, Any]) -> dict[str, float]:
    """Whatever the environment's own `task_metrics()` returns, if it has that method."""
    measure = getattr(blueprint.env.unwrapped, "task_metrics", dict)
    return {str(name): float(value) for name, value in measure().items()}
