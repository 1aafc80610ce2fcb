"""A society: agents and the post between them, ready for either engine."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from weightmax.agents.contract import NONE, Agent, Status
from weightmax.agents.errors import SimulationError
from weightmax.jit.compile import Callback, Entry, take_raised
from weightmax.jit.structs import State
from weightmax.runtime.post.calendar import Kind, new_calendar, pending
from weightmax.runtime.post.layout import Post, set_alarm
from weightmax.runtime.post.letters import grow_pool
from weightmax.runtime.post.log import Log, Tap
from weightmax.runtime.post.wiring import Wiring
from weightmax.runtime.timing.edges import Edges

_MOST_SPIKES = 2_000_000_000
_FAULTS = {
    Status.DIVERGED: "diverged; lower its rate, or scale the rewards and observations",
    Status.NOT_FINITE: "got a reward or an observation that is not finite from the environment",
}


@dataclass(frozen=True)
class Messages:
    """Delivered, lost and in flight add up to sent. Expired rewards are among the delivered."""

    sent: int
    delivered: int
    lost: int
    in_flight: int
    expired: int


@Entry
def set_first_alarms(post: Post) -> None:
    for node in range(post.first_neuron, post.end_agent):
        if post.boxes[node].alarm_at != NONE:
            set_alarm(post, node)


class Society:
    """`agents` is by node, in order, starting after the sensors. `names` covers every node."""

    def __init__(
        self,
        names: list[str],
        agents: dict[int, Agent],
        edges: Edges,
        *,
        step: int,
        hop_limit: int | None,
        horizon: int,
        changing: NDArray[np.bool_],
    ) -> None:
        """Rewards are labelled by receipt if there is no `hop_limit`."""
        self.names, self.agents, self.step = names, agents, step
        self.ports = {node: agent.ports for node, agent in agents.items()}
        calendar, self._grow_calendar = new_calendar(
            max(horizon, *(port.gather for port in self.ports.values()))
        )
        self._grow_letters = Callback(
            lambda _: grow_pool(self.post), lambda _: setattr(calendar, "failed", True)
        )
        sensors = len(names) - len(agents)
        self.post = Wiring(edges, self.ports, sensors, changing).post(
            by_receipt=hop_limit is None,
            hop_limit=hop_limit or 0,
            end_agent=len(names),
            calendar=calendar,
            log=Log(),
            grow_letters=self._grow_letters.address,
        )
        self.post.boxes["alarm_at"][sensors:] = [port.first_wake for port in self.ports.values()]
        set_first_alarms(self.post)
        self._failure: BaseException | None = None

    @property
    def tick(self) -> int:
        """The last tick that has been simulated; -1 before the first."""
        return self.post.now

    @property
    def firings(self) -> int:
        """Of the graph's nodes, so far."""
        return self.post.firings

    def listen(self, tap: Tap | None) -> None:
        """Log every event from now on to `tap`, or stop logging."""
        self.post.log = tap.log if tap else Log()

    def silent(self) -> NDArray[np.bool_]:
        """By node, whether an intervention has silenced it."""
        return self.post.boxes["silent"].copy()

    def closed_edges(self) -> NDArray[np.bool_]:
        """By edge, whether it carries no spikes now."""
        return self.post.spike_channels["closed"].copy()

    def alarm_of(self, node: int) -> int:
        """The tick at which the agent last asked to be woken."""
        return int(self.post.boxes["alarm_at"][node])

    def inputs_of(self, node: int) -> tuple[NDArray[np.float32], NDArray[np.int32]]:
        """Live views of the newest spike on each of a node's inputs, and of its number."""
        first = self.post.boxes["first_slot"][node]
        slots = slice(first, first + self.post.boxes["inputs"][node])
        return self.post.values[slots], self.post.numbers[slots]

    def check(self) -> None:
        """Raise whatever stopped the engine, unless it was only a pause."""
        post = self.post
        if post.status > Status.PAUSED:
            self._failure = self._failure or self._explain(take_raised())
            raise self._failure
        post.status, post.culprit = Status.RUNNING, 0
        if post.now > _MOST_SPIKES and post.boxes["newest_spike"].max() > _MOST_SPIKES:
            raise SimulationError(f"an agent has reached the limit of {_MOST_SPIKES:,} firings")

    def _explain(self, raised: BaseException | None) -> BaseException:
        post = self.post
        if raised and (post.culprit == NONE or not isinstance(raised, Exception)):
            return raised
        what = f"raised {raised!r}" if raised else _FAULTS[Status(post.status)]
        when = f"step {post.now // self.step:,} (tick {post.now:,})"
        error = SimulationError(f"at {when}, agent {self.names[post.culprit]!r} {what}")
        error.__cause__ = raised
        return error

    def messages(self) -> Messages:
        post, events = self.post, pending(self.post.calendar)
        in_flight = np.where(events["kind"] == Kind.SPIKE, 1, events["count"]).sum()
        return Messages(post.sent, post.delivered, post.lost, int(in_flight), post.expired)

    def state(self) -> dict[str, State]:
        """Everything that changes as the society runs, between two ticks."""
        log, self.post.log = self.post.log, Log()
        states = {"post": self.post.state()}
        self.post.log = log
        return states | {str(node): agent.state() for node, agent in self.agents.items()}

    def restore(self, states: Mapping[str, Mapping[str, NDArray[Any]]]) -> None:
        log, self.post.log = self.post.log, Log()
        self.post.restore(states["post"])
        self.post.log = log
        for node, agent in self.agents.items():
            agent.restore(states[str(node)])
