"""A society: agents and the post between them, ready for either engine."""

import weakref
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from weightmax.agents.contract import NONE, Agent, Mail, Status
from weightmax.agents.errors import InputError, SimulationError
from weightmax.agents.neuron import Neuron
from weightmax.jit.arena import side_by_side
from weightmax.jit.compile import Callback, take_raised
from weightmax.jit.simd import LANES
from weightmax.jit.structs import State, bookmark
from weightmax.runtime.post import snapshot
from weightmax.runtime.post.calendar import add_pages, new_calendar
from weightmax.runtime.post.channels import in_lanes, set_lanes, set_timing
from weightmax.runtime.post.extra_delay import set_extra_delay
from weightmax.runtime.post.fading import faded
from weightmax.runtime.post.log import Log, Tap
from weightmax.runtime.post.mailboxes import grow_pools
from weightmax.runtime.post.wiring import Numbers, Wiring, blocks_of
from weightmax.runtime.timing.channels import Channels
from weightmax.runtime.timing.edges import Edges

_MOST_SPIKES = 2_000_000_000
_FAULTS = {
    Status.DIVERGED: "diverged; lower its rate, or scale the rewards and observations",
    Status.NOT_FINITE: "got a reward or an observation that is not finite from the environment",
}


@dataclass(frozen=True)
class Messages:
    """All but the expired add up to those sent. Expired rewards are among the delivered."""

    sent: int
    delivered: int
    lost: int
    dropped: int
    """By a full queue."""
    in_flight: int
    expired: int


def _close(agents: Iterable[Agent]) -> None:
    for agent in agents:
        agent.close()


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
        depth: Numbers,
    ) -> None:
        """Rewards are labelled by receipt if there is no `hop_limit`.

        `horizon` is the longest delay, `changing` marks the edges that may be closed or retimed,
        and `depth` helps to choose which agents share a block.
        """
        self.names, self.agents, self.step = names, agents, step
        self.ports = {node: agent.ports for node, agent in agents.items()}
        blocks = blocks_of(agents, edges, depth)
        with side_by_side():
            for nodes in blocks:
                agents[nodes[0]].share_block([agents[node] for node in nodes])
        self._wiring = Wiring(edges, self.ports, blocks, changing)
        self.blocks = dict(enumerate(blocks, self._wiring.sensor_blocks))
        """By block of agents, the node in each lane."""
        self._closed = edges.mute.copy()

        calendar = new_calendar(max(horizon, *(port.gather for port in self.ports.values())))
        self.post = post = self._wiring.post(
            by_receipt=hop_limit is None,
            hop_limit=hop_limit or 0,
            step=step,
            calendar=calendar,
            log=Log(),
        )
        self._growers = [
            Callback(grow, lambda _: setattr(calendar, "failed", True))
            for grow in (lambda _: add_pages(calendar), lambda _: grow_pools(post))
        ]
        calendar.grow, post.grow_pools = (callback.address for callback in self._growers)
        snapshot.empty_pools(post, max(port.letter_width for port in self.ports.values()))
        snapshot.schedule_alarms(post)
        self._failure: BaseException | None = None
        self.close = weakref.finalize(self, _close, list(agents.values()))
        """End the agents' tasks, if any have them. That also happens when the society is freed."""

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
        if tap and not len(self.post.first_steady_edge):
            for name, column in self._wiring.steady_edges().items():
                setattr(self.post, name, column)

    def new_mail(self, blocks: Iterable[int]) -> Mail:
        """A mail with room for any of `blocks`."""
        return self._wiring.new_mail(self.post, blocks)

    def silent(self) -> NDArray[np.bool_]:
        """By node, whether an intervention has silenced it."""
        return in_lanes(self.post.boxes["silent"], self._wiring.address)

    def closed_edges(self) -> NDArray[np.bool_]:
        """By edge, whether it carries no spikes now."""
        return self._closed.copy()

    def alarm_of(self, node: int) -> int:
        """The tick at which the agent has asked to be woken."""
        return int(self.post.boxes["alarm_at"][divmod(self._wiring.address[node], LANES)])

    def inputs_of(self, node: int) -> tuple[NDArray[np.float32], NDArray[np.int32]]:
        """The newest spike on each of a node's inputs, and its number."""
        first, end = self._wiring.edges.target.searchsorted(np.array([node, node + 1], np.int32))
        return faded(self.post, self._wiring.held_place[first:end])

    def silence(self, nodes: Numbers, silent: bool) -> None:
        """Stop waking some agents, or start again. An alarm that rang unheard then rings anew."""
        boxes, addresses = self.post.boxes, self._wiring.address[nodes]
        set_lanes(boxes["silent"], addresses, silent)
        if silent:
            return
        for node in nodes[in_lanes(boxes["alarm"], addresses)].tolist():
            tick = self.agents[node].missed_alarm(self.tick + 1)
            boxes["alarm_at"][divmod(self._wiring.address[node], LANES)] = tick
        for name in ("spiked", "alarm"):
            set_lanes(boxes[name], addresses, False)
        snapshot.schedule_alarms(self.post)

    def close_edges(self, which: Numbers, closed: NDArray[np.bool_]) -> None:
        """A closed edge reads as 0, and carries nothing either way. All must be `changing`."""
        post, wiring, edges = self.post, self._wiring, self._wiring.edges
        self._closed[which] = closed | edges.mute[which]
        for groups, channel, shut in [
            (post.spike_groups, wiring.spike_channel[which], closed),
            (
                post.reward_groups,
                wiring.reward_channel[which],
                closed | (edges.source[which] < post.sensors),
            ),
        ]:
            set_lanes(groups["open"], channel[channel != NONE], ~shut[channel != NONE])
        emptied = wiring.held_place[which[closed]]
        post.held[emptied], post.held_numbers[emptied] = 0, NONE

    def retime(self, which: Numbers, spike: Channels | None, reward: Channels | None) -> None:
        """Give some edges that are `changing` a new timing, in either direction or both."""
        for groups, channel, timing in [
            (self.post.spike_groups, self._wiring.spike_channel[which], spike),
            (self.post.reward_groups, self._wiring.reward_channel[which], reward),
        ]:
            if timing:
                set_timing(groups, channel[channel != NONE], timing, channel != NONE)
                set_extra_delay(self.post, groups, channel, timing)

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
        error = SimulationError(f"at {when}, agent {self.names[post.nodes[post.culprit]]!r} {what}")
        error.__cause__ = raised
        return error

    def messages(self) -> Messages:
        post, in_flight = self.post, snapshot.in_flight(self.post)
        sent = post.delivered + post.lost + post.dropped + in_flight
        return Messages(sent, post.delivered, post.lost, post.dropped, in_flight, post.expired)

    def state(self) -> dict[str, State]:
        """Everything that changes as the society runs: the post's, and each agent's by node."""
        agents = {str(node): agent.state() for node, agent in self.agents.items()}
        return {"post": snapshot.take(self.post, self._wiring), **agents}

    def bookmark(self) -> Callable[[], None]:
        """A function that brings the society back to this moment, in this process only.

        The post and the neurons are copied as they lie in memory, which is 30 times as quick as
        `state`. This and the function raise `InputError` if an agent cannot be stored or restored.
        """
        agents = [self.agents[nodes[0]] for nodes in self.blocks.values()]
        states = [(agent, agent.state()) for agent in agents if not isinstance(agent, Neuron)]
        blocks = [agent.block for agent in agents if isinstance(agent, Neuron)]
        put_back = bookmark([self.post, *blocks])

        def go_back() -> None:
            put_back()
            for agent, state in states:
                agent.restore(state)

        return go_back

    def restore(self, states: Mapping[str, Mapping[str, NDArray[Any]]]) -> None:
        """Raises `InputError` if a state does not fit, and the society is then of no more use."""
        if states.keys() != {"post", *map(str, self.agents)}:
            raise InputError("the stored state is of other agents")
        snapshot.put_back(self.post, self._wiring, states["post"])
        for node, agent in self.agents.items():
            agent.restore(states[str(node)])
