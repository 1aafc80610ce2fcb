"""Checking that a user's agent, unit or payment rule keeps the contract that results rest on."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from copy import deepcopy
from dataclasses import replace
from typing import Any

import gymnasium
import numpy as np

from weightmax.agents.errors import InputError, SimulationError
from weightmax.agents.python.adapters import required_arguments, unit_answer
from weightmax.agents.python.agent import PythonAgent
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

type _Variable = tuple[str, str]
"""A key of `PythonAgent.variables`, and a name there."""


def check_agent(
    agent: Any = None,
    *,
    unit: Any = None,
    payment: Any = None,
    options: Mapping[str, Any] | None = None,
    experiment: Experiment | None = None,
    nodes: str | Sequence[str] | None = None,
    steps: int = 100,
) -> list[str]:
    """Test your own agent, unit or payment rule against the contract, in a small network.

    Args:
        agent, unit, payment: A class or a function, or its `module:Name`.
        options: Keyword arguments for the agent.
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
    if agent is None and unit is None and payment is None:
        raise InputError("there is nothing to check: give an agent, a unit or a payment rule")
    group = {"agent": agent, "unit": unit, "payment": payment, "options": options, "nodes": nodes}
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
        _check_score(kind.load())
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
                "two runs with one seed differ. Draw only from self.rng (in a unit, use only its "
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
    that ends alike in the first two and differs in the third holds something learned from rewards.
    That is harmless if, like an optimizer's moments, it serves only for learning. So it is refused
    only if a frozen network that is given it, magnified, fires differently.
    """
    if not plugins_of(blueprint.settings, blueprint.topology)["agent"]:
        return

    def made(frozen: bool, seed: int = 0, **options: Any) -> Simulation:
        changes = {"learning.frozen": frozen, "network.deterministic": False}
        options |= {"graph": blueprint.topology, "env": _Noise(blueprint.env, seed), "warn": False}
        return Simulation(blueprint.settings, changes, **options)

    idle, other, learner = made(frozen=True), made(frozen=True, seed=1), made(frozen=False)
    try:
        for simulation in (idle, other, learner):
            simulation.advance(steps=_PROBE_STEPS)
    except SimulationError:
        return  # the agents cannot bear random input, so this tells nothing
    start = _loose_numbers(idle), _loose_numbers(other)
    suspects = {
        place: (start[0][place], learned)
        for place, learned in _loose_numbers(learner).items()
        if place in start[0]
        and np.array_equal(start[0][place], start[1].get(place, ()))
        and start[0][place].shape == learned.shape
        and not np.array_equal(start[0][place], learned)
    }

    def spikes(variable: _Variable, times: float) -> list[float] | None:
        simulation, values = made(frozen=True, start_from=learner.weights()), list[float]()
        tap = Tap(lambda rows: values.extend(rows["value"].tolist()), capacity=4096)
        scope, own = variable
        try:
            simulation.advance(steps=1)  # a task has no variables until it has started
            for (name, suspect), (before, after) in suspects.items():
                if suspect == variable:
                    value = before + times * (after - before)
                    is_array = isinstance(learner.agents[name].variables()[scope][own], np.ndarray)
                    variables = simulation.agents[name].variables().get(scope, {})
                    variables[own] = value if is_array else value.tolist()
            simulation.society.listen(tap)
            simulation.advance(steps=_PROBE_STEPS)
        except SimulationError:
            return None
        tap.flush()
        return values

    for variable, name in {variable: name for name, variable in suspects}.items():
        if spikes(variable, 0) != spikes(variable, _MAGNIFIED):
            raise InputError(
                f"{type(learner.agents[name]).__name__} keeps what it learns in "
                f"{''.join(variable)}, which results do not carry, so it would be evaluated "
                "untrained. Keep that in a NumPy array that __init__ makes, under a name with no "
                "leading underscore"
            )


def _loose_numbers(simulation: Simulation) -> dict[tuple[str, _Variable], Any]:
    """By agent and variable, the floats that Python agents keep outside their learned arrays."""
    found = {}
    for name, agent in simulation.agents.items():
        scopes = agent.variables() if isinstance(agent, PythonAgent) else {}
        learned = agent.learned().values()
        for scope, variables in scopes.items():
            for own, value in variables.items():
                numbers = None
                if isinstance(value, float | list | np.ndarray | np.floating):
                    with suppress(ValueError):  # a ragged list
                        numbers = np.asarray(value)
                if numbers is None or numbers.dtype.kind != "f":
                    continue
                if not any(np.shares_memory(numbers, array) for array in learned):
                    found[name, (scope, own)] = numbers.copy()
    return found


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


def _check_score(unit: Callable[..., Any]) -> None:
    """For any f, the slope of E[f(output)] in the drive must be E[f(output) · score]."""
    random = np.random.default_rng(0)

    def sample(drives: Any) -> tuple[Any, Any]:
        chances = random.random((_SAMPLES, required_arguments(unit) - 1)).tolist()
        pairs = zip(np.broadcast_to(drives, _SAMPLES).tolist(), chances, strict=True)
        try:
            outputs, scores, _ = np.array([unit_answer(unit(drive, *u)) for drive, u in pairs]).T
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
