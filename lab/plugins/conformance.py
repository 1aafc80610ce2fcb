"""Checking that a user's agent, unit or payment rule keeps the contract that results rest on."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from weightmax.agents.errors import InputError, SimulationError
from weightmax.agents.python.adapters import required_arguments, unit_answer
from weightmax.building.groups import Plugin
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
_SAMPLES = 20_000
_STANDARD_ERRORS = 5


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
    """Raise an `InputError` that says which rule is broken, or return those that were checked.

    Give a class or function, or its `module:Name`. It takes the place of `nodes` (by default every
    hidden node) in `experiment` (by default a tiny multiplexer network).
    """
    if agent is None and unit is None and payment is None:
        raise InputError("there is nothing to check: give an agent, a unit or a payment rule")
    group = {"agent": agent, "unit": unit, "payment": payment, "options": options, "nodes": nodes}
    for label, timing in _TIMINGS.items():
        trial = _Trial(experiment or _TEST_BED, {"network.groups.checked": group, **timing}, steps)
        try:
            carried = trial.check()
        except (InputError, SimulationError) as error:
            raise InputError(f"under {label}, {error}") from error
    kept = [
        "runs under " + "; ".join(_TIMINGS),
        "sends messages, and shares no state",
        "gives the same run twice, and on both engines",
        "goes on from a checkpoint as if it had not stopped",
        f"start_from and evaluate carry over {carried or 'nothing'}; the rest starts afresh",
    ]
    if unit is not None and (kind := Plugin(unit, "unit")).is_own:
        _check_score(kind.load())
        kept.append("its score is the slope of the log-probability of its output")
    return kept


class _Trial:
    def __init__(self, experiment: Experiment, changes: dict[str, Any], steps: int) -> None:
        self.experiment, self.changes, self.steps = experiment, changes, steps

    def make(self, **options: Any) -> Simulation:
        return Simulation(self.experiment, self.changes, warn=False, **options)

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

    def check(self) -> str:
        """Returns the names of the arrays that count as learned."""
        first = self.halfway()
        names = first.blueprint.groups["checked"]
        _check_privacy([first.agents[name] for name in names])
        checkpoint = first.society.state()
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
        resumed = self.make()
        resumed.society.restore(checkpoint)
        if self.second_half(resumed) != outcome:
            raise InputError(
                "a run that goes on from a checkpoint differs. Keep all that changes in "
                "attributes of self, and not in those listed as `constants` or in a closure"
            )
        self.make(start_from=first.result())
        return ", ".join(first.agents[names[0]].learned())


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
