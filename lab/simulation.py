"""A simulation that can be advanced a piece at a time and read agent by agent."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import NDArray

from weightmax.agents.errors import InputError
from weightmax.assembly import assemble
from weightmax.blueprint import blueprint_of
from weightmax.envs.hosted import Env
from weightmax.envs.world import World
from weightmax.experiments import Changes, Experiment, load_settings
from weightmax.interrupts import deferred_interrupt
from weightmax.results import Result, Weights
from weightmax.runtime.calendar import NEVER
from weightmax.runtime.society import Society
from weightmax.runtime.topology import Topology
from weightmax.validation import nearest

if TYPE_CHECKING:
    from weightmax.runtime.graphs import Graph

_SLICE_SECONDS = 0.05
"""How often the engine comes up for air. Where it stops never changes a result."""


class Engine(Protocol):
    def drive(self, stops: Iterable[int]) -> None: ...


class Watcher:
    """Something that looks at a simulation between ticks, such as a progress bar or a recorder."""

    def next_stop(self, simulation: "Simulation") -> int:
        """A later tick after which `look` must be called. It is called at other times too."""
        return NEVER

    def look(self, simulation: "Simulation") -> None:
        """Called before the first tick of each advance, and after every stop."""


class Simulation:
    """`experiment` is a preset's name, a TOML file or a table; `changes` has dotted keys.

    A `graph` or `env` given here replaces the one that the settings name. `start_from` is a
    `Result`, or its `weights`, from a network of the same shape.
    """

    def __init__(
        self,
        experiment: Experiment | None = None,
        changes: Changes | None = None,
        *,
        seed: int | None = None,
        engine: str = "compiled",
        graph: "Graph | Topology | None" = None,
        env: Env | None = None,
        start_from: Result | Weights | None = None,
    ) -> None:
        changes = {**(changes or {}), **({} if seed is None else {"seed": seed})}
        self.blueprint = blueprint_of(load_settings(experiment or {}, changes), graph, env)
        self.settings = self.blueprint.settings
        self.society = assemble(self.blueprint)
        self.agents: dict[str, Any] = {
            self.society.names[node]: agent for node, agent in self.society.agents.items()
        }
        """By name: the graph's nodes, then `world` and `critic`."""
        self.world: World = self.agents[self.society.names[self.blueprint.topology.count]]
        self.started_from = start_from.weights if isinstance(start_from, Result) else start_from
        self._adopt(self.started_from or {})
        self.engine_name, self.engine = engine, _engine(engine, self.society)
        self.watchers: list[Watcher] = []
        self.seconds = 0.0
        self.history = [self.world.take_episodes()]
        """The returns and lengths of the finished episodes, in pieces."""
        self._slice_ticks = self.society.step

    @property
    def tick(self) -> int:
        """The last tick that has been simulated; -1 before the first."""
        return self.society.post.now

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
    def finished(self) -> bool:
        """Whether the experiment's `episodes` or `steps` has been reached."""
        settings = self.settings
        return self.episodes >= (settings.episodes or NEVER) or self.steps >= (
            settings.steps or NEVER
        )

    def run(self) -> Result:
        """Advance to the experiment's end."""
        with deferred_interrupt() as interrupt:
            self.engine.drive(self.stops(*self.end(), interrupt.is_set))
        return self.result()

    def advance(
        self, *, steps: int | None = None, episodes: int | None = None, ticks: int | None = None
    ) -> None:
        """Go on by this much, whichever is reached first, even past the experiment's end."""
        for name, amount in [("steps", steps), ("episodes", episodes), ("ticks", ticks)]:
            if amount is not None and not (isinstance(amount, int | np.integer) and amount >= 0):
                raise InputError(f"{name} = {amount!r}: expected a whole number from 0 up")
        if steps is None and episodes is None and ticks is None:
            raise InputError("say how far to advance: steps, episodes or ticks")
        last_tick = min(
            NEVER if steps is None else (self.steps + steps) * self.society.step,
            NEVER if ticks is None else self.tick + ticks,
        )
        last_episode = NEVER if episodes is None else self.episodes + episodes
        with deferred_interrupt() as interrupt:
            self.engine.drive(self.stops(last_tick, last_episode, interrupt.is_set))

    def end(self) -> tuple[int, int]:
        """The tick and the episode, either of which ends the experiment."""
        steps, episodes = self.settings.steps, self.settings.episodes
        return steps * self.society.step if steps else NEVER, episodes or NEVER

    def stops(self, last_tick: int, last_episode: int, interrupted: Any = bool) -> Iterator[int]:
        """The ticks for an engine to run to, with the bookkeeping done in between."""
        self.world.me.pause_at_episode = last_episode
        while True:
            for watcher in self.watchers:
                watcher.look(self)
            if self.tick >= last_tick or self.episodes >= last_episode or interrupted():
                return
            start, began = self.tick, time.perf_counter()
            wanted = (watcher.next_stop(self) for watcher in self.watchers)
            yield max(min(last_tick, start + self._slice_ticks, *wanted), start + 1)
            took = time.perf_counter() - began
            self.seconds += took
            if self.world.me.held:
                self.history.append(self.world.take_episodes())
            fitting = int((self.tick - start) * _SLICE_SECONDS / max(took, 1e-6))
            self._slice_ticks = max(1, min(fitting, 4 * self._slice_ticks))

    def weights(self) -> Weights:
        """A copy of what every agent has learned."""
        learned = {name: agent.learned() for name, agent in self.agents.items()}
        return {
            name: {key: np.array(array) for key, array in arrays.items()}
            for name, arrays in learned.items()
            if arrays
        }

    def edge_weights(self) -> NDArray[np.float64]:
        """By edge of the topology. Several rows give their norm; an agent without weights, 0."""
        topology = self.blueprint.topology
        strengths = np.zeros(len(topology.source))
        for node in range(topology.sensors, topology.count):
            first, end = topology.first_input[node : node + 2]
            rows = self.society.agents[node].learned().get("weights")
            if rows is not None and rows.ndim == 2 and rows.shape[1] == end - first + 1:
                rows = rows[:, :-1]
                strengths[first:end] = rows[0] if len(rows) == 1 else np.linalg.norm(rows, axis=0)
        return strengths

    def outgoing_norms(self) -> dict[str, float]:
        """The length of each hidden neuron's outgoing weights: what it is trying to grow."""
        topology = self.blueprint.topology
        squares = np.bincount(topology.source, self.edge_weights() ** 2, topology.count)
        hidden = range(topology.sensors, topology.first_output)
        return {topology.names[node]: float(np.sqrt(squares[node])) for node in hidden}

    def graph(self) -> "Graph":
        """The network as it is now, with `weight` on edges and `depth` on nodes."""
        from weightmax.runtime.graphs import to_networkx

        topology = self.blueprint.topology
        graph, names = to_networkx(topology), topology.names
        for name, depth in zip(names, topology.depth.tolist(), strict=True):
            graph.nodes[name]["depth"] = depth
        edges = zip(topology.source, topology.target, self.edge_weights().tolist(), strict=True)
        graph.add_weighted_edges_from((names[u], names[v], weight) for u, v, weight in edges)
        return graph

    def result(self) -> Result:
        """The run so far."""
        return Result(
            settings=self.settings,
            engine=self.engine_name,
            steps=self.steps,
            returns=self.returns,
            lengths=np.concatenate([lengths for _, lengths in self.history]),
            weights=self.weights(),
            messages=asdict(self.society.messages()),
            metrics={"firings_per_step": self.society.post.firings / max(self.steps, 1)},
            seconds=self.seconds,
        )

    def _adopt(self, weights: Weights) -> None:
        for name, arrays in weights.items():
            if name not in self.agents:
                if name == "critic":
                    continue
                raise InputError(f"start_from has an agent {name!r} that this network lacks")
            own = self.agents[name].learned()
            for key, array in arrays.items():
                if key not in own or own[key].shape != np.shape(array):
                    expected = f"shape {own[key].shape}" if key in own else "no such array"
                    raise InputError(
                        f"start_from gives {name!r} {key} of shape {np.shape(array)}, "
                        f"but here it has {expected}"
                    )
                own[key][...] = array


def _engine(name: str, society: Society) -> Engine:
    if name == "compiled":
        from weightmax.runtime.compiled_engine import CompiledEngine

        return CompiledEngine(society)
    if name == "trio":
        from weightmax.runtime.trio_engine import TrioEngine

        return TrioEngine(society)
    known = ["compiled", "trio"]
    raise InputError(f"engine = {name!r}: expected 'compiled' or 'trio'.{nearest(name, known)}")
