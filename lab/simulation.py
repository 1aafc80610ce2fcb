"""A simulation that can be advanced a piece at a time and read agent by agent."""

import time
from collections.abc import Generator, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import asdict, replace
from typing import Any, NamedTuple, NoReturn, Self

import numpy as np
from numpy.typing import NDArray

from weightmax import readout
from weightmax.agents.contract import NEVER
from weightmax.agents.errors import InputError, SimulationError
from weightmax.agents.python.agent import PythonAgent
from weightmax.building import notes, starting
from weightmax.building.assembly import assemble
from weightmax.building.blueprint import blueprint_of
from weightmax.config.loading import Changes, Experiment, check_changes, load_settings
from weightmax.config.validation import expect
from weightmax.engines import check_engine, drive_async, engine_for, with_room_for_lag
from weightmax.envs.hosted import Env
from weightmax.envs.world import World
from weightmax.interrupts import deferred_interrupt
from weightmax.pay_history import PaySampler
from weightmax.results import Result, Weights
from weightmax.runtime.graph.topology import Topology
from weightmax.runtime.interventions.intervener import Intervener
from weightmax.runtime.interventions.settings import dormant
lazy from weightmax.runtime.graph.convert import Graph

_SLICE_SECONDS = 0.05
"""About how long the engine runs between two stops. Where it stops never changes a result."""


class _Goal(NamedTuple):
    """Reached as soon as any one of these is."""

    step: int
    episode: int
    tick: int = NEVER


class Watcher:
    """Something that looks at a simulation between ticks, such as a progress bar or a recorder.

    Example:
        >>> class Printer(weightmax.Watcher):
        ...     def look(self, simulation):
        ...         print(simulation.steps)
        >>> simulation.watchers.append(Printer())
    """

    def next_stop(self, simulation: Simulation) -> int:
        """A later tick after which `look` must be called. It is called at other times too."""
        return NEVER

    def look(self, simulation: Simulation) -> None:
        """Called before the first tick of each advance, and after every stop."""

    def flush(self) -> None:
        """Called before a checkpoint is written."""


class Simulation:
    """An experiment that is ready to run, to its end or a piece at a time.

    Args:
        experiment: A preset's name, the path of a TOML file, a table or `Settings`.
        changes: Settings by dotted key, such as `{"timing.reward.delay": 8}`.
        seed: In place of the setting `seed`.
        engine: "compiled" or "trio". Both give the same bits.
        graph: A `networkx.DiGraph`, in place of the network that the settings describe.
        env: A Gymnasium environment, in place of `env.id`. It serves one simulation at a time.
        start_from: A `Result`, whose weights are matched to the edges by their nodes' names.
            A result's bare `weights` name no inputs, so they are taken in the order given.
        pace: Seconds a tick. The trio engine then follows the wall clock, and cannot be repeated.
        warn: Whether each of its `notes` is given as a `RunWarning`.

    Raises:
        InputError: A setting or an argument is wrong, or the experiment is too large. Advancing
            raises `SimulationError` if an agent diverges, or if it or the environment raises.

    Example:
        >>> with weightmax.Simulation("mux6") as simulation:
        ...     simulation.advance(episodes=100)
        ...     weights = simulation.agents["h1.0"].weights
    """

    def __init__(
        self,
        experiment: Experiment | None = None,
        changes: Changes | None = None,
        *,
        seed: int | None = None,
        engine: str = "compiled",
        graph: Graph | Topology | None = None,
        env: Env | None = None,
        start_from: Result | Weights | None = None,
        pace: float | None = None,
        warn: bool = True,
    ) -> None:
        wanted = "a Result, such as load_run(folder), or its weights"
        expect("start_from", start_from, Result | Mapping | None, wanted)
        check_changes(changes)
        changes = {**(changes or {}), **({} if seed is None else {"seed": seed})}
        settings = given = load_settings({} if experiment is None else experiment, changes)
        if isinstance(start_from, Result):
            settings = starting.with_units_of(settings, start_from)
        check_engine(engine, pace, settings)
        self.blueprint = replace(blueprint_of(settings, graph, env), given=given)
        self.settings = self.blueprint.settings
        self._made_env = env is None
        self.first_notes = notes.beforehand(self.blueprint)
        """Those of `notes` that are known before the first tick."""
        if pace is not None:
            self.blueprint = with_room_for_lag(self.blueprint)
        try:
            self.society = assemble(self.blueprint)
            self.agents: dict[str, Any] = {
                self.society.names[node]: agent for node, agent in self.society.agents.items()
            }
            """By name: the graph's nodes, then `world` and `critic`."""
            self._start_from(start_from)
        except BaseException:
            self.close()
            raise
        self.world: World = self.agents[self.society.names[self.blueprint.topology.count]]
        self._python_agents = [one for one in self.agents.values() if isinstance(one, PythonAgent)]
        self.engine_name, self.engine = engine, engine_for(self.society, engine, pace)
        self.pace = pace
        self.intervener = Intervener(
            self.society, self.blueprint.timeline, dormant(self.blueprint.topology)
        )
        self.intervener.catch_up(steps=0, episodes=0)
        self.watchers: list[Watcher] = []
        self.pay = None
        if not self.settings.learning.frozen:
            self.pay = PaySampler(self.settings, self.blueprint.topology, self.intervener)
        self.seconds = 0.0
        self.history = [self.world.take_episodes()]
        """The returns and lengths of the finished episodes, in pieces."""
        self._slice_ticks = self.society.step
        self._busy = False
        if pace is not None:
            self.first_notes.append(
                "a run that is paced by the wall clock cannot be repeated or replayed"
            )
        self._warns = warn
        if warn:
            for note in self.first_notes:
                notes.warn(note)

    def _start_from(self, start_from: Result | Weights | None) -> None:
        self.start = "weights given in Python" if start_from else None
        if isinstance(start_from, Result):
            self.start = f"the run with fingerprint {start_from.fingerprint}"
            start_from, found = starting.carried_over(start_from, self.blueprint, self.agents)
            self.first_notes += found
        self.started_from = start_from
        readout.adopt(self.agents, start_from or {})

    def close(self) -> None:
        """End any agents' tasks, and close the environment unless it was passed in."""
        if hasattr(self, "society"):
            self.society.close()
        if self._made_env:
            self._made_env = False
            self.blueprint.env.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            "a Simulation holds addresses, so it cannot be copied or pickled; "
            "start another with start_from=simulation.result(), or resume a run folder"
        )

    @property
    def tick(self) -> int:
        """The last tick that has been simulated; -1 before the first."""
        return self.society.tick

    @property
    def steps(self) -> int:
        return self.world.steps

    @property
    def episodes(self) -> int:
        return self.world.me.episodes

    @property
    def returns(self) -> NDArray[np.float64]:
        return np.concatenate([returns for returns, _ in self.history])

    @property
    def lengths(self) -> NDArray[np.int64]:
        return np.concatenate([lengths for _, lengths in self.history])

    def episodes_since(self, first: int) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
        """`returns[first:]` and `lengths[first:]`, in a time that does not grow with `first`."""
        start, earlier = len(self.history) - 1, self.episodes - len(self.history[-1][0])
        while earlier > first:
            start -= 1
            earlier -= len(self.history[start][0])
        returns, lengths = map(np.concatenate, zip(*self.history[start:], strict=True))
        return returns[first - earlier :], lengths[first - earlier :]

    @property
    def finished(self) -> bool:
        """Whether the experiment's `episodes` or `steps` has been reached."""
        return self._reached(self._end())

    @property
    def notes(self) -> list[str]:
        """What a user should know about the run so far, though it is no error."""
        return self.first_notes + self._found_notes()

    def _found_notes(self) -> list[str]:
        expired = self.society.messages().expired
        found = notes.on_expired_rewards(self.blueprint, expired, self.steps)
        if self.finished and (waiting := self.intervener.waiting):
            found.append(f"the run ended before {', '.join(repr(act.key) for act in waiting)}")
        return found

    def run(self) -> Result:
        """Advance to the experiment's end, and return the result."""
        self._drive(self._end())
        return self._last_result()

    def _last_result(self) -> Result:
        if self._warns and self.finished:
            self._warns = False
            for note in self._found_notes():
                notes.warn(note)
        return self.result()

    def advance(
        self, *, steps: int | None = None, episodes: int | None = None, ticks: int | None = None
    ) -> None:
        """Go on by this much, whichever is reached first, even past the experiment's end.

        Raises `InputError` unless at least one is given, and each is a whole number from 0 up.
        """
        self._drive(self._ahead(steps, episodes, ticks))

    async def run_async(self) -> Result:
        """`run`, as a trio task. Cancelling it leaves the simulation whole, ready to go on."""
        with self._advancing(self._end()) as stops:
            await drive_async(self.engine, stops)
        return self._last_result()

    async def advance_async(
        self, *, steps: int | None = None, episodes: int | None = None, ticks: int | None = None
    ) -> None:
        """`advance`, as a trio task."""
        with self._advancing(self._ahead(steps, episodes, ticks)) as stops:
            await drive_async(self.engine, stops)

    def _drive(self, goal: _Goal) -> None:
        with deferred_interrupt() as interrupt, self._advancing(goal, interrupt) as stops:
            self.engine.drive(stops)

    def _end(self) -> _Goal:
        return _Goal(self.settings.steps or NEVER, self.settings.episodes or NEVER)

    def _ahead(self, steps: int | None, episodes: int | None, ticks: int | None) -> _Goal:
        for name, amount in [("steps", steps), ("episodes", episodes), ("ticks", ticks)]:
            if amount is not None and not (isinstance(amount, int | np.integer) and amount >= 0):
                raise InputError(f"{name} = {amount!r}: expected a whole number from 0 up")
        if steps is None and episodes is None and ticks is None:
            raise InputError("say how far to advance: steps, episodes or ticks")
        pairs = [(self.steps, steps), (self.episodes, episodes), (self.tick, ticks)]
        return _Goal(*(NEVER if by is None else min(now + int(by), NEVER) for now, by in pairs))

    def _reached(self, goal: _Goal) -> bool:
        return self.steps >= goal.step or self.episodes >= goal.episode or self.tick >= goal.tick

    @contextmanager
    def _advancing(self, goal: _Goal, interrupted: object = False) -> Iterator[Iterator[int]]:
        if self._busy:
            raise InputError("this simulation is already being advanced")
        self._busy = True
        try:
            with closing(self._stops(goal, interrupted)) as stops:
                yield stops
        finally:
            self._busy = False

    def _stops(self, goal: _Goal, interrupted: object) -> Generator[int]:
        """The ticks for an engine to run to, with the bookkeeping done in between."""
        while True:
            if self.pay:
                self.pay.look(self.steps, self.episodes)
            for watcher in self.watchers:
                watcher.look(self)
            if self._reached(goal) or interrupted:
                return
            self.world.ownership.renew()
            start, began = self.tick, time.perf_counter()
            try:
                yield max(self._next_stop(goal), start + 1)
            finally:
                took = time.perf_counter() - began
                self.seconds += took
                if self.world.me.held:
                    self.history.append(self.world.take_episodes())
                self.intervener.catch_up(self.steps, self.episodes)
            self._check_python_agents()
            self.world.ownership.renew()  # another may have begun while this one was awaited
            fitting = int((self.tick - start) * _SLICE_SECONDS / max(took, 1e-6))
            self._slice_ticks = max(1, min(fitting, 4 * self._slice_ticks))

    def _check_python_agents(self) -> None:
        """At stops, since a look after every wake would slow those agents."""
        for agent in self._python_agents:
            for name, array in agent.learned().items():
                if (array != array).any():
                    raise SimulationError(
                        f"by step {self.steps:,} (tick {self.tick:,}), agent {agent.place.name!r} "
                        f"has NaN in self.{name}"
                    )

    def _next_stop(self, goal: _Goal) -> int:
        step, episode = goal.step, goal.episode
        if upcoming := self.intervener.upcoming:
            step, episode = (
                min(step, upcoming.step or NEVER),
                min(episode, upcoming.episode or NEVER),
            )
        if self.pay:
            step, episode = min(step, self.pay.next_step), min(episode, self.pay.next_episode)
        self.world.me.pause_at_episode = episode
        # Counted from the world's next step, because a paced world can fall behind.
        next_step = self.society.alarm_of(self.blueprint.topology.count)
        step_tick = next_step + (step - self.world.me.observations) * self.society.step
        wanted = (watcher.next_stop(self) for watcher in self.watchers)
        return min(goal.tick, step_tick, self.tick + self._slice_ticks, *wanted)

    def weights(self) -> Weights:
        """A copy of what every agent has learned."""
        return readout.weights_of(self.agents)

    def edge_weights(self) -> NDArray[np.float64]:
        """By edge of the topology. Several rows give their norm; a cut edge, or no weights, 0."""
        return readout.edge_weights(self.blueprint.topology, self.society, self.intervener.cut)

    def outgoing_norms(self) -> dict[str, float]:
        """The length of each hidden neuron's outgoing weights: what it is trying to grow."""
        return readout.outgoing_norms(self.blueprint.topology, self.edge_weights())

    def graph(self) -> Graph:
        """The network as it is now, with `weight` on edges and `depth` and `silent` on nodes."""
        return readout.graph_of(self.blueprint.topology, self.society, self.intervener.cut)

    def _metrics(self) -> dict[str, float]:
        env, topology = self.blueprint.env, self.blueprint.topology
        metrics = {"firings_per_step": self.society.firings / max(self.steps, 1)}
        metrics |= readout.spike_metrics(topology, self.society, self.steps)
        # What an environment has counted is of the simulation that ran in it last.
        if not self.world.ownership.lapsed:
            metrics.update(getattr(env.unwrapped, "task_metrics", dict)())
            metrics.update(self.blueprint.rule.metrics(env, topology, self.agents))
        return {str(name): float(value) for name, value in metrics.items()}

    def result(self) -> Result:
        """The run so far."""
        return Result(
            settings=self.settings,
            engine=self.engine_name,
            steps=self.steps,
            returns=self.returns,
            lengths=self.lengths,
            weights=self.weights(),
            messages=asdict(self.society.messages()),
            metrics=self._metrics(),
            seconds=self.seconds,
            topology=self.blueprint.topology if self.blueprint.from_graph else None,
            notes=self.notes,
            derived=self.blueprint.derived,
            start=self.start,
            examples=getattr(self.blueprint.env.unwrapped, "examples_shown", None),
            pay=self.pay.history(self.steps, self.episodes) if self.pay else None,
        )
