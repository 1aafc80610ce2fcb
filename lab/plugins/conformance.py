"""Checking that a user's agent, unit or rule keeps the contract that results rest on."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from copy import copy, deepcopy
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import gymnasium
import numpy as np

from weightmax.agents.errors import InputError, SimulationError
from weightmax.agents.python.agent import PythonAgent
from weightmax.agents.python.answers import unit_answer
from weightmax.agents.python.signature import arguments_of, first_state, options_for, plain
from weightmax.building.blueprint import Blueprint
from weightmax.building.groups import Plugin, plugins_of
from weightmax.config.loading import Experiment
from weightmax.plugins.imports import described
from weightmax.runtime.formats.trace_file import EventKind
from weightmax.runtime.post.log import Rows, Tap
from weightmax.simulation import Simulation

_TEST_BED = {
    "env": {"id": "weightmax/Multiplexer-v0", "options": {"address_bits": 1}},
    "network": {"hidden": [3, 2]},
    "learning": {"resets": True},
}
_ROUGH = {"delay": 2, "jitter": 5, "loss": 0.1}
_TIMINGS: dict[str, dict[str, Any]] = {
    "the experiment's own timing": {},
    "delay, jitter and loss": {"timing": {"mode": "reactive", "spike": _ROUGH, "reward": _ROUGH}},
    "clocks": {"timing.mode": "clocked"},
}
_PROBE_STEPS = 60
_MAGNIFIED = 100
_SAMPLES = 20_000
_STANDARD_ERRORS = 5


def check_agent(
    agent: Any = None,
    *,
    unit: Any = None,
    trace: Any = None,
    update: Any = None,
    payment: Any = None,
    options: Mapping[str, Any] | None = None,
    experiment: Experiment | None = None,
    nodes: str | Sequence[str] | None = None,
    steps: int = 100,
) -> list[str]:
    """Test your own agent, unit or rules against the contract, in a small network.

    Args:
        agent, unit, trace, update, payment: A class or a function, or its `module:Name`.
        options: Keyword arguments for the agent, or for the functions that take them.
        experiment: The network to test in. By default, a tiny one on the multiplexer.
        nodes: Names or patterns of the nodes to replace. By default, every hidden node.
        steps: How long each trial is.

    Returns:
        The rules that were checked, in words.

    Raises:
        InputError: A rule is broken. The message says which, and what to change.

    Example:
        >>> weightmax.check_agent(PlainNeuron, options={"rate": 0.1})
    """
    if not (isinstance(steps, int | np.integer) and steps >= 2):
        raise InputError(f"steps = {steps!r:.80}: expected a whole number from 2 up")
    group = {"agent": agent, "unit": unit, "trace": trace, "update": update, "payment": payment}
    if all(part is None for part in group.values()):
        raise InputError("there is nothing to check: give an agent, a unit or a rule")
    group |= {"options": options, "nodes": nodes}
    for label, timing in _TIMINGS.items():
        trial = _Trial(experiment or _TEST_BED, {"network.groups.checked": group, **timing}, steps)
        try:
            with trial.simulations:
                carried, storable = trial.check()
                if not timing:
                    check_carried(trial.make().blueprint)
        except (InputError, SimulationError) as error:
            raise InputError(f"under {label}, {error}") from error
    kept = [
        "runs under " + "; ".join(_TIMINGS),
        "sends messages, and shares no state",
        "gives the same run twice, and on both engines",
        "goes on from a checkpoint as if it had not stopped" if storable else "resumes by replay",
        f"start_from and evaluate carry over {carried or 'nothing'}; the rest starts afresh",
    ]
    if unit is not None and (kind := Plugin(unit, "unit")).is_own:
        _check_score(kind.load(), options or {})
        kept.append("its score is the slope of the log-probability of its output")
    return kept


class _Trial:
    def __init__(self, experiment: Experiment, changes: dict[str, Any], steps: int) -> None:
        self.experiment, self.changes, self.steps = experiment, changes, steps
        self.simulations = ExitStack()

    def make(self, **options: Any) -> Simulation:
        simulation = Simulation(self.experiment, self.changes, warn=False, **options)
        return self.simulations.enter_context(simulation)

    def second_half(self, simulation: Simulation) -> tuple[str, list[tuple[Any, ...]]]:
        """A hash of the final weights, and every message on the way there."""
        messages: list[tuple[Any, ...]] = []

        def keep(rows: Rows) -> None:
            sent = rows["kind"] <= EventKind.LETTER
            columns = (rows[name][sent].tolist() for name in ("sender", "tick", "due", "value"))
            messages.extend(zip(*columns, strict=True))

        tap = Tap(keep, capacity=4096)
        simulation.society.listen(tap)
        simulation.advance(steps=self.steps - self.steps // 2)
        tap.flush()
        return replace(simulation.result(), returns=np.zeros(0)).fingerprint, messages

    def halfway(self, **options: Any) -> Simulation:
        simulation = self.make(**options)
        simulation.advance(steps=self.steps // 2)
        return simulation

    def restored(self, checkpoint: Mapping[str, Any]) -> Simulation:
        simulation = self.make()
        simulation.society.restore(checkpoint)
        return simulation

    def check(self) -> tuple[str, bool]:
        """Returns the names of the arrays that count as learned, and whether it can be stored."""
        first = self.halfway()
        names = first.blueprint.groups["checked"]
        _check_privacy([first.agents[name] for name in names])
        storable = all(agent.storable for agent in first.agents.values())
        checkpoint = first.society.state() if storable else None
        outcome = self.second_half(first)
        if {first.society.names[sender] for sender, *_ in outcome[1]}.isdisjoint(names):
            raise InputError("it sends nothing. Call outbox.spike when inbox.time_to_fire is true")
        if self.second_half(self.halfway()) != outcome:
            raise InputError(
                "two runs with one seed differ. Draw only from self.rng (in a function, only its "
                "arguments), and keep nothing that changes in the class or the module"
            )
        if self.second_half(self.halfway(engine="trio")) != outcome:
            raise InputError(
                "the engines differ, so it matters which agent runs first within a tick. "
                "Agents must share nothing but messages"
            )
        if checkpoint and self.second_half(self.restored(checkpoint)) != outcome:
            raise InputError(
                "a run that goes on from a checkpoint differs. Keep all that changes in "
                "attributes of self, and not in those listed as `constants` or in a closure"
            )
        self.make(start_from=first.result())
        return ", ".join(first.agents[names[0]].learned()), storable


def check_carried(blueprint: Blueprint) -> None:
    """Refuse a Python agent that learns where results, and so `evaluate`, do not carry it.

    The network is run briefly on random observations, twice frozen and once learning. A variable
    that is alike at every step of the first two, and ends otherwise in the third, holds something
    learned from rewards. That is harmless if, like an optimizer's moments, it serves only for
    learning. So it is refused only if a frozen network that is given it, magnified, fires
    differently, and does not overwrite it as it would working state.
    """
    if not plugins_of(blueprint.settings, blueprint.topology)["agent"]:
        return

    def made(frozen: bool, seed: int = 0, **options: Any) -> Simulation:
        changes = {"learning.frozen": frozen, "network.deterministic": False}
        options |= {"graph": blueprint.topology, "env": _Noise(blueprint.env, seed), "warn": False}
        return Simulation(blueprint.settings, changes, **options)

    idle, other, learner = made(frozen=True), made(frozen=True, seed=1), made(frozen=False)
    unlike: set[tuple[str, str]] = set()
    try:
        learner.advance(steps=_PROBE_STEPS)
        for _ in range(_PROBE_STEPS):
            for simulation in (idle, other):
                simulation.advance(steps=1)
            start, again = _loose_numbers(idle), _loose_numbers(other)
            unlike |= {at for at in start if not np.array_equal(start[at], again.get(at, ()))}
    except SimulationError:
        return  # the agents cannot bear random input, so this tells nothing
    suspects = {
        place: (start[place], learned)
        for place, learned in _loose_numbers(learner).items()
        if place in start
        and place not in unlike
        and start[place].shape == learned.shape
        and not np.array_equal(start[place], learned)
    }

    def given(variable: str, times: float) -> tuple[list[float] | None, dict[tuple[str, str], Any]]:
        """What a frozen network sends with so many times what was learned, and how it ends."""
        simulation, values = made(frozen=True, start_from=learner.weights()), list[float]()
        tap = Tap(lambda rows: values.extend(rows["value"].tolist()), capacity=4096)
        try:
            simulation.advance(steps=1)  # a task has no variables until it has started
            for place, holder, key in list(_float_variables(simulation)):
                if place in suspects and place[1] == variable:
                    before, after = suspects[place]
                    _assign(holder, key, before + times * (after - before))
            simulation.society.listen(tap)
            simulation.advance(steps=_PROBE_STEPS)
        except SimulationError:
            return None, {}
        tap.flush()
        return values, _loose_numbers(simulation)

    for variable, name in {variable: name for name, variable in suspects}.items():
        (plain, _), (magnified, ends) = given(variable, 0), given(variable, _MAGNIFIED)
        lasts = (
            at not in ends or _distance(ends[at], before) > 2 * _distance(after, before)
            for at, (before, after) in suspects.items()
            if at[1] == variable
        )
        if plain != magnified and any(lasts):
            raise InputError(
                f"{type(learner.agents[name]).__name__} keeps what it learns in {variable}, which "
                "results do not carry, so it would be evaluated untrained. Keep that in a NumPy "
                "array that __init__ makes, under a name with no leading underscore"
            )


def _distance(one: Any, other: Any) -> float:
    return float(np.abs(one - other).max()) if one.shape == other.shape else np.inf


def _loose_numbers(simulation: Simulation) -> dict[tuple[str, str], Any]:
    """By agent and variable, the floats that Python agents keep outside their learned arrays."""
    return {place: np.array(holder[key]) for place, holder, key in _float_variables(simulation)}


def _float_variables(simulation: Simulation) -> Iterator[tuple[tuple[str, str], Any, Any]]:
    """Each one's agent and name, such as `self.layers[0]`, and what holds it under which key."""
    for name, agent in simulation.agents.items():
        if not isinstance(agent, PythonAgent):
            continue
        learned, seen = agent.learned().values(), set()
        waiting: list[tuple[str, Any, Any]] = [
            (scope + key, holder, key)
            for scope, holder in agent.variables().items()
            for key in holder
        ]
        while waiting:
            variable, holder, key = waiting.pop()
            if _is_floats(value := holder[key]):
                if not any(np.shares_memory(value, array) for array in learned):
                    yield (name, variable), holder, key
            elif isinstance(value, dict | list | tuple) and id(value) not in seen:
                seen.add(id(value))
                keys = value if isinstance(value, dict) else range(len(value))
                waiting += [(f"{variable}[{inner!r}]", value, inner) for inner in keys]


def _is_floats(value: Any) -> bool:
    if isinstance(value, list):
        return all(isinstance(item, float | np.floating) for item in value)
    return isinstance(value, float | np.floating | np.ndarray) and np.result_type(value).kind == "f"


def _assign(holder: Any, key: Any, numbers: Any) -> None:
    """An array is changed in place, since a tuple may hold it, or several names."""
    old = holder[key]
    if isinstance(old, np.ndarray) and old.shape == numbers.shape and old.flags.writeable:
        old[...] = numbers
    elif not isinstance(holder, tuple):
        holder[key] = numbers if isinstance(old, np.ndarray) else numbers.tolist()


class _Noise(gymnasium.Env[Any, Any]):
    """Random observations and rewards in the spaces of `env`, which is left untouched."""

    def __init__(self, env: gymnasium.Env[Any, Any], seed: int) -> None:
        self.observation_space, self.action_space = (
            deepcopy(env.observation_space),
            env.action_space,
        )
        self.observation_space.seed(seed)
        self._random = np.random.default_rng(seed)

    def reset(self, **_: Any) -> tuple[Any, dict[str, Any]]:
        return self.observation_space.sample(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        return self.observation_space.sample(), self._random.uniform(-1, 1), True, False, {}


def _check_privacy(agents: list[Any]) -> None:
    for name, value in vars(agents[0]).items():
        changeable = isinstance(value, list | dict | set | np.ndarray)
        shared = any(vars(other).get(name) is value for other in agents[1:])
        if changeable and shared and name not in getattr(agents[0], "constants", ()):
            raise InputError(f"several agents hold the same self.{name}; give each its own copy")


def _check_score(unit: Callable[..., Any], given: Mapping[str, Any]) -> None:
    """For any f, the slope of E[f(output)] in the drive must be E[f(output) · score].

    A unit with state is tried in the states that it gets into by itself, on random drives.
    """
    random, arguments = np.random.default_rng(0), arguments_of(unit, "unit")[1:]
    state, options = SimpleNamespace(**first_state(unit)), options_for(unit, given)
    function = plain(unit) if first_state(unit) else unit

    def answer(drive: float, state: SimpleNamespace) -> tuple[float, float, float]:
        further = [state if name == "state" else random.random() for name in arguments]
        return unit_answer(function(drive, *further, **options))

    def next_state() -> SimpleNamespace:
        if first_state(unit):
            answer(random.uniform(-2, 2), state)
        return copy(state)

    def sample(drives: Any) -> tuple[Any, Any]:
        drives = np.broadcast_to(drives, _SAMPLES).tolist()
        try:
            outputs, scores, _ = np.array([answer(drive, next_state()) for drive in drives]).T
        except Exception as error:
            raise InputError(f"with drives from -2 to 2, it raised {described(error)}") from error
        return np.tanh(outputs) ** np.arange(3)[:, None], scores

    for low, high in [(-2.0, 0.0), (0.0, 2.0)]:
        change = sample(high)[0] - sample(low)[0]
        features, scores = sample(random.uniform(low, high, _SAMPLES))
        promised = (high - low) * features * scores
        error = np.sqrt((change.var(axis=1) + promised.var(axis=1)) / _SAMPLES)
        for name, actual, claimed, noise in zip(
            ["1", "tanh(output)", "tanh(output)²"],
            change.mean(axis=1),
            promised.mean(axis=1),
            error,
            strict=True,
        ):
            if abs(actual - claimed) > _STANDARD_ERRORS * noise + 1e-9:
                raise InputError(
                    "the unit's score is not ∂ log Pr(output) / ∂drive. As the drive goes from "
                    f"{low:g} to {high:g}, the mean of {name} changes by {actual:.3f}, "
                    f"but the score implies {claimed:.3f}"
                )
