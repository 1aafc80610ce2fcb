"""What a user's unit, trace, update or payment rule asks for, as its arguments tell."""

import inspect
import keyword
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from weightmax.agents.errors import InputError
from weightmax.agents.optimizer import TOO_LARGE

type Function = Callable[..., Any]
type Number = bool | int | float


@dataclass(frozen=True)
class Part:
    """A part of a neuron that a function can replace."""

    form: str
    first: tuple[str, ...]
    """The arguments that every such function begins with, whatever it calls them."""
    by_name: tuple[str, ...] = ()
    """Those that it may ask for after them."""
    per_weight: bool = False
    """It is called with numbers, for one weight, and has a state for each."""


PARTS = {
    "unit": Part("a unit is a function (drive, u) that returns (output, score)", ("drive", "u")),
    "trace": Part(
        "a trace rule is a function (z, x, score) that returns one weight's new trace",
        ("z", "x", "score"),
        ("output", "w"),
        per_weight=True,
    ),
    "update": Part(
        "an update rule is a function (w, z, reward) that returns one weight's update",
        ("w", "z", "reward"),
        ("x", "output"),
        per_weight=True,
    ),
    "payment": Part(
        "a payment rule is a function (w, z, reward) that returns an amount for each input",
        ("w", "z", "reward"),
        ("x", "output"),
    ),
}


def with_state[F: Function](**first_values: float) -> Callable[[F], F]:
    """Give a unit or a rule named numbers to remember, as fields of its argument `state`.

    A unit or a payment rule has one `state` for each neuron, and a trace or an update rule one for
    each weight. The numbers are float32. Checkpoints, results and the viewer have them by name.

    Args:
        first_values: Each name, and what it holds at the start of a run.

    Raises:
        InputError: A name is taken or a value is not a finite number.

    Example:
        >>> @weightmax.with_state(last=0.0)
        ... @numba.njit
        ... def refractory(drive, u, state):
        ...     p = 0.0 if state.last else 1 / (1 + math.exp(-drive))
        ...     state.last = u < p
        ...     return state.last, state.last - p
    """
    for name, value in first_values.items():
        if (
            name == "weights"
            or name[:1] == "_"
            or keyword.iskeyword(name)
            or not name.isidentifier()
        ):
            raise InputError(f"state cannot be called {name!r}")
        _number(value, f"the state {name}")

    def mark(function: F) -> F:
        vars(plain(function))["first_state"] = first_values
        return function

    return mark


def plain(function: Function) -> Function:
    """The Python function, if Numba has wrapped one."""
    return getattr(function, "py_func", function)


def _number(value: Any, what: str) -> Number:
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if not (isinstance(value, Real) and abs(float(value)) < TOO_LARGE):
        raise InputError(f"{what} must be a number within ±{TOO_LARGE:g}, not {value!r}")
    return int(value) if isinstance(value, Integral) else float(value)


def defaults_of(function: Function) -> dict[str, Any]:
    """Its options: the arguments that have defaults."""
    if not inspect.isfunction(plain(function)):
        return {}
    arguments = inspect.signature(plain(function), follow_wrapped=False).parameters.values()
    named = (one for one in arguments if one.kind is not one.POSITIONAL_ONLY)
    return {one.name: one.default for one in named if one.default is not one.empty}


def options_for(function: Function, given: Mapping[str, Any]) -> dict[str, Number]:
    """Those that are passed: the `given` ones that it takes, and its defaults that are floats."""
    options: dict[str, Number] = {}
    for name, default in defaults_of(function).items():
        if name in given:
            value = _number(given[name], f"the option {name}")
            options[name] = float(value) if isinstance(default, float) else value
        elif isinstance(default, float):
            options[name] = default
    return options


def first_state(function: Function) -> Mapping[str, float]:
    return getattr(plain(function), "first_state", {})


def arguments_of(function: Function, part: str) -> list[str]:
    """What each of its required arguments stands for. A unit's random numbers are all "u"."""
    kind, inner = PARTS[part], plain(function)
    if not inspect.isfunction(inner):
        raise InputError(kind.form)
    code = inner.__code__
    if code.co_kwonlyargcount and inner is not function:
        raise InputError("Numba cannot pass keyword-only arguments; remove the * before them")
    names = code.co_varnames[: code.co_argcount - len(inner.__defaults__ or ())]
    if len(names) < len(kind.first):
        raise InputError(kind.form)
    further = list(names[len(kind.first) :])
    if bool(first_state(function)) != ("state" in further):
        raise InputError(
            f"{kind.form}. To remember something it needs both a further argument `state` and "
            "the decorator @weightmax.with_state(name=value)"
        )
    if part == "unit":
        further = [name if name == "state" else "u" for name in further]
    elif unknown := [name for name in further if name not in (*kind.by_name, "state")]:
        raise InputError(
            f"{kind.form}. After those it can take {', '.join(kind.by_name)}, state and options "
            f"with defaults, but not {unknown[0]}"
        )
    return [*kind.first, *further]
