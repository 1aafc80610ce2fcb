"""Building the post's tables for a set of edges, once the agents have been put into blocks."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from weightmax.agents.contract import (
    NEVER,
    NONE,
    Agent,
    LetterHead,
    Letters,
    Mail,
    Payment,
    Ports,
    Reads,
    Rewards,
)
from weightmax.jit.arena import aligned, aligned_zeros
from weightmax.jit.simd import LANES, padded
from weightmax.runtime.graph.paths import bounds
from weightmax.runtime.post.channels import ChannelGroup, set_lanes, set_timing
from weightmax.runtime.post.extra_delay import set_extra_delay
from weightmax.runtime.post.fading import new_fading
from weightmax.runtime.post.layout import (
    BIAS,
    FIRST_LINE,
    ExtraDelay,
    Fading,
    Mailbox,
    Post,
    Queue,
    RewardLine,
    Segment,
    SpikeLine,
)
from weightmax.runtime.post.waiting import empty_queues
from weightmax.runtime.timing.channels import Channels
from weightmax.runtime.timing.edges import Edges

Numbers = NDArray[Any]

_LETTERS_PER_LINK = 16
"""The default for `Ports.letters_read`."""

_SMALLEST_LAYER = 4
"""This many agents with the same suppliers are worth blocks of their own."""

_READ_COST, _PAY_COST = 2.5, 1.0
"""A segment, and each of its lanes, takes about as long as this many inputs one by one."""


def blocks_of(agents: Mapping[int, Agent], edges: Edges, depth: Numbers) -> list[list[int]]:
    """The nodes of each block. Those that are likely to be due together are put together."""
    first = bounds(edges.target, max(agents) + 1).tolist()
    layers: dict[Hashable, list[int]] = defaultdict(list)
    others: dict[Hashable, list[int]] = defaultdict(list)
    blocks = []
    for node, agent in agents.items():
        if agent.block_key is None:
            blocks.append([node])
        else:
            suppliers = edges.source[first[node] : first[node + 1]].tobytes()
            layers[agent.block_key, suppliers].append(node)
    for key, nodes in list(layers.items()):
        if len(nodes) < _SMALLEST_LAYER:
            others[agents[nodes[0]].block_key] += layers.pop(key)
    for nodes in chain(layers.values(), others.values()):
        nodes.sort(key=lambda node: (depth[node], node))
        blocks += [nodes[start : start + LANES] for start in range(0, len(nodes), LANES)]
    return sorted(blocks)


def starts_of(sizes: Numbers) -> Numbers:
    return np.asarray(np.cumsum(sizes) - sizes)


def rank_among_equals(sorted_values: Numbers) -> Numbers:
    return np.asarray(np.arange(len(sorted_values)) - np.searchsorted(sorted_values, sorted_values))


def _distinct(*columns: Numbers) -> tuple[Numbers, Numbers]:
    """Number the distinct rows in sorted order. Returns each row's number, and a row of each."""
    code, size = np.zeros(len(columns[0]), np.int64), 1
    for column in columns:
        if size * (span := int(column.max(initial=0)) + 1) >= 2**63:
            code, size = np.unique(code, return_inverse=True)[1], len(code)
        code, size = code * span + column, size * span
    if size <= 4 * len(code):  # Counting is quicker than sorting.
        numbers = (np.cumsum(np.bincount(code, minlength=size) > 0) - 1)[code]
    else:
        numbers = np.unique(code, return_inverse=True)[1]
    rows = np.zeros(numbers.max(initial=-1) + 1, np.int64)
    rows[numbers] = np.arange(len(numbers))
    return numbers, rows


def _lane_sets(owner: Numbers, lanes: Numbers, count: int = 0) -> Numbers:
    """For each owner, the set of its `lanes`, which must differ."""
    return np.bincount(owner, 1 << lanes, count).astype(np.int32)


class Wiring:
    """Where each node and edge is in the post. `ports` is by node; sensors have none.

    The edges that an intervention will be `changing` get channels of their own.
    """

    def __init__(
        self,
        edges: Edges,
        ports: Mapping[int, Ports],
        blocks: list[list[int]],
        changing: NDArray[np.bool_],
    ) -> None:
        self.edges, self.ports, self.sensors = edges, ports, min(ports)
        self.count = count = self.sensors + len(ports)
        sensors = list(range(self.sensors))
        self.blocks = [sensors[i : i + LANES] for i in range(0, self.sensors, LANES)] + blocks
        self.sensor_blocks = len(self.blocks) - len(blocks)
        members = np.array([len(block) for block in self.blocks])
        block = np.repeat(np.arange(len(members)), members)
        self.address = np.zeros(count, np.int32)
        """By node."""
        self.address[np.concatenate(self.blocks)] = LANES * block + rank_among_equals(block)
        self.boxes = Mailbox.table(len(members), members=members, lanes=(1 << members) - 1)
        self._inputs = np.bincount(edges.target, minlength=count)
        self._place = rank_among_equals(edges.target)
        self._patient, self._exact = self._by_node("patient") > 0, self._by_node("exact") > 0
        self._woken = ~self._patient & (self._by_node("woken_by_spikes") > 0)

        self._writes = self._by_node("letters_per_wake") > 0
        self._writes_back = self._writes & (self._by_node("letters_back") > 0)
        with_letters = self._writes_back[edges.target]
        single = ~edges.spike.steady | self._writes[edges.source] | self._exact[edges.target]
        self._single_spikes = (single | changing) & ~edges.mute
        self._single_rewards = (~edges.reward.steady | changing) & (edges.gain != 0) | with_letters

        self.spike_channel, self.reward_channel = np.full((2, len(edges.source)), NONE, np.int32)
        """By edge, `16 * group + lane`; NONE for a steady channel."""
        self.held_place = (self._place % LANES).astype(np.int32)
        """By edge. A mute one reads a 0."""

    def _by_node(self, name: str) -> Numbers:
        given = [getattr(port, name) or 0 for port in self.ports.values()]
        return np.pad(np.array(given, np.int64), (self.sensors, 0))

    def _by_address(self, by_node: Any, rest: int = 0) -> Numbers:
        """`[block, lane]`."""
        lanes = np.full((len(self.blocks), LANES), rest)
        lanes.flat[self.address] = by_node
        return lanes

    def _lanes_where(self, by_node: Any) -> Numbers:
        return np.asarray(self._by_address(by_node) @ (1 << np.arange(LANES)))

    def _lanes_among(self, nodes: Numbers) -> Numbers:
        return self._lanes_where(np.bincount(nodes, minlength=self.count) > 0)

    def _set_runs(self, name: str, blocks: Numbers) -> None:
        first = bounds(blocks, len(self.blocks))
        self.boxes[f"first_{name}"], self.boxes[f"end_{name}"] = first[:-1], first[1:]

    def post(self, **fields: Any) -> Post:
        world = self.count - 1 - self.edges.has_critic
        post = Post(
            now=-1,
            sensors=self.sensors,
            sensor_blocks=self.sensor_blocks,
            world_block=self.address[world] // LANES,
            end_block=len(self.blocks),
            due=np.zeros(len(self.blocks)),
            mark_words=len(self.blocks) // 64 + 1,
            marks=np.zeros(len(self.blocks) // 64 + 1),
            nodes=self._by_address(np.arange(self.count), NONE).ravel(),
            **fields,
        )
        steps = self._mailboxes, self._spike_lines, self._channels, self._reads, self._pays
        for step in steps:
            for name, table in step().items():
                setattr(post, name, aligned(np.asarray(table, getattr(post, name).dtype)))
        post.first_group_place = FIRST_LINE + LANES * len(post.spike_lines)
        post.fading = self._fading(len(post.held))
        post.boxes, post.extra_delay = self.boxes, ExtraDelay()
        empty_queues(post)
        set_extra_delay(post, post.spike_groups, self.spike_channel, self.edges.spike)
        set_extra_delay(post, post.reward_groups, self.reward_channel, self.edges.reward)
        return post

    def _mailboxes(self) -> dict[str, Any]:
        boxes, reads, memory = self.boxes, self._by_node("reads"), self._by_node("memory")
        boxes["newest_spike"], boxes["next_alarm"] = NONE, NEVER
        first_wake = self._by_node("first_wake")
        first_wake[: self.sensors] = NONE
        boxes["alarm_at"] = self._by_address(np.where(first_wake == NONE, NEVER, first_wake), NEVER)
        boxes["memory"] = self._by_address(np.where(memory, memory, 2**31 - 1))
        boxes["gather"] = self._by_address(self._by_node("gather"))
        boxes["patient"] = self._lanes_where(self._patient)
        boxes["reads_at_spikes"] = self._lanes_where(reads >= Reads.AT_SPIKES)
        boxes["reads_always"] = self._lanes_where(reads == Reads.ALWAYS)
        boxes["numbers"] = self._lanes_where(self._by_node("numbers")) != 0
        boxes["exact"] = self._lanes_where(self._exact) != 0
        boxes["letters_read"] = self._by_address(self._letters_read()).max(1)
        boxes["inputs"] = self._by_address(self._inputs).max(1)
        boxes["width"] = padded(boxes["inputs"] + 1)
        self._slots = boxes["members"].astype(np.int64) * boxes["width"]
        boxes["first_slot"] = starts_of(self._slots)
        block, lane = np.divmod(self.address, LANES)
        self._first_slot = boxes["first_slot"][block] + lane * boxes["width"][block]

        wanted = self._by_address(self._by_node("open_rewards")).ravel()
        sizes = 2 ** np.ceil(np.log2(np.maximum(wanted, 1))).astype(np.int64)
        queues = Queue.table(len(sizes), start=starts_of(sizes), mask=sizes - 1)
        for name in ("first_wake", "paid_after"):
            queues[name] = self._by_address(self._by_node(name)).ravel()
        return {"queues": queues}

    def _fading(self, places: int) -> Fading:
        fades = {port.fade for port in self.ports.values()} - {0}
        if not fades:
            return Fading()
        (fade,), edges = fades, self.edges
        active = np.pad([port.fade > 0 for port in self.ports.values()], (self.sensors, 0))
        fading = active[edges.source] & ~edges.mute
        self.boxes["active"] = self._lanes_where(active)
        self.boxes["fades"] = self._lanes_among(edges.target[fading]) != 0
        return new_fading(fade, places, self.held_place[fading])

    def _letters_read(self) -> Numbers:
        """0 for those to whom nobody writes, so that their mails need no room for letters."""
        source, target, hears = self.edges.source, self.edges.target, np.zeros(self.count, bool)
        hears[target[self._writes[source]]] = hears[source[self._writes_back[target]]] = True
        usual = _LETTERS_PER_LINK * (self._inputs + np.bincount(source, minlength=self.count))
        given = self._by_node("letters_read")
        alone = self.boxes["members"][self.address // LANES] == 1
        return np.asarray(np.where(given, given, usual) * hears * alone)

    def _spike_lines(self) -> dict[str, Any]:
        edges, steady = self.edges, np.flatnonzero(~self._single_spikes & ~self.edges.mute)
        block, lane = np.divmod(self.address[edges.source[steady]], LANES)
        delay = edges.spike.delay[steady]
        line, rows = _distinct(block, delay)
        self.line_blocks = block[rows]
        self._set_runs("line", self.line_blocks)
        self.held_place[steady] = FIRST_LINE + LANES * line + lane
        counts = np.bincount(LANES * line + lane, minlength=LANES * len(rows)).reshape(-1, LANES)
        lanes = (counts > 0) @ (1 << np.arange(LANES))
        lines = SpikeLine.table(len(rows), edges=counts, lanes=lanes, delay=delay[rows])

        # Whom each lane wakes in each block. Lanes that wake the same agents then share a row.
        waking = ~edges.feedback[steady] & self._woken[edges.target[steady]]
        line, lane = line[waking], lane[waking]
        reader, reader_lane = np.divmod(self.address[edges.target[steady[waking]]], LANES)
        pair, rows = _distinct(line, reader, lane)
        woken = _lane_sets(pair, reader_lane)
        line, reader, lane = line[rows], reader[rows], lane[rows]
        alike, rows = _distinct(line, reader, woken)
        senders = _lane_sets(alike, lane)
        partial = np.column_stack([line[rows], senders, reader[rows], woken[rows]])
        whole, rows = _distinct(partial[:, 0], partial[:, 2])
        merged = partial[rows]
        np.bitwise_or.at(merged[:, 3], whole, partial[:, 3])
        readers = np.concatenate([merged, partial], dtype=np.int32)
        readers = readers[np.argsort(readers[:, 0], kind="stable")]
        first = bounds(readers[:, 0], len(lines))
        lines["first_reader"], lines["end_reader"] = first[:-1], first[1:]
        lines["first_partial"] = first[:-1] + np.bincount(merged[:, 0], minlength=len(lines))
        return {
            "spike_lines": lines,
            "reader_senders": np.pad(readers[:, 1], (0, LANES)),
            "reader_blocks": readers[:, 2],
            "reader_lanes": readers[:, 3],
        }

    def steady_edges(self) -> dict[str, Numbers]:
        """The fields of `Post` that only a log needs."""
        edges, steady = self.edges, np.flatnonzero(~self._single_spikes & ~self.edges.mute)
        steady = steady[np.argsort(self.address[edges.source[steady]], kind="stable")]
        senders = self.address[edges.source[steady]]
        return {
            "first_steady_edge": bounds(senders, LANES * len(self.blocks)),
            "steady_receivers": edges.target[steady],
            "steady_delays": edges.spike.delay[steady],
        }

    def _channels(self) -> dict[str, Any]:
        edges, address = self.edges, self.address
        source, target = edges.source, edges.target
        spiking, paying = np.flatnonzero(self._single_spikes), np.flatnonzero(self._single_rewards)
        self.boxes["spikes_singly"] = self._lanes_among(source[spiking])
        self.boxes["pays_singly"] = self._lanes_among(target[paying])

        spiking = spiking[np.argsort(source[spiking], kind="stable")]
        sender, receiver = source[spiking], target[spiking]
        rank = rank_among_equals(sender)
        spike, first_spike, places = self._groups(edges.spike, spiking, sender, receiver, rank)
        self.spike_channel[spiking] = places
        self.held_place[spiking] = FIRST_LINE + LANES * len(self.line_blocks) + places
        spike["place"][np.divmod(places, LANES)] = self._place[spiking]
        set_lanes(spike["open"], places, True)
        set_lanes(spike["waking"], places, ~edges.feedback[spiking] & self._woken[receiver])
        set_lanes(spike["timed"], places, self._exact[receiver])

        sender, receiver, rank = target[paying], source[paying], self._place[paying]
        reward, first_reward, places = self._groups(edges.reward, paying, sender, receiver, rank)
        self.reward_channel[paying] = places
        reward["gain"][np.divmod(places, LANES)] = edges.gain[paying]
        set_lanes(reward["open"], places, receiver >= self.sensors)
        if self._writes_back.any():
            by_source, consumer = np.argsort(source, kind="stable"), np.zeros(len(source), np.int32)
            consumer[by_source] = rank_among_equals(source[by_source])
            reward["place"][np.divmod(places, LANES)] = consumer[paying]

        held = np.zeros(FIRST_LINE + LANES * (len(self.line_blocks) + len(spike) + 1), np.float32)
        held[BIAS] = 1
        return {
            "spike_groups": spike,
            "reward_groups": reward,
            "first_spike_group": first_spike,
            "first_reward_group": first_reward,
            "held": held,
            "held_numbers": np.full(len(held), NONE, address.dtype),
            "held_sent_at": np.zeros(len(held), np.int64),
        }

    def _groups(
        self, channels: Channels, which: Numbers, sender: Numbers, receiver: Numbers, rank: Numbers
    ) -> tuple[Any, Numbers, Numbers]:
        """The groups, each address's first, and each channel's place: lane `rank % 16` of one."""
        group, rows = _distinct(self.address[sender], rank // LANES)
        groups = ChannelGroup.table(len(rows), start=rank[rows] // LANES * LANES)
        lane = rank % LANES
        groups["stream"][group, lane] = channels.key[which]
        groups["receiver"][group, lane] = self.address[receiver]
        set_timing(groups, LANES * group + lane, channels, which)
        first = bounds(self.address[sender[rows]], LANES * len(self.blocks))
        return groups, first, LANES * group + lane

    def _reads(self) -> dict[str, Any]:
        boxes = self.boxes
        block = np.repeat(np.arange(len(self.blocks), dtype=np.int32), self._slots)
        within = (np.arange(len(block)) - boxes["first_slot"][block]).astype(np.int32)
        lane, column = np.divmod(within, boxes["width"][block])
        inputs = self._by_address(self._inputs).astype(np.int32)[block, lane]
        read_from = BIAS + np.minimum(column - inputs, LANES - 1)
        read_from[self._first_slot[self.edges.target] + self._place] = self.held_place
        differs = read_from != read_from[boxes["first_slot"][block] + column]
        boxes["shares_inputs"] = np.bincount(block[differs], minlength=len(boxes)) == 0

        read = (lane == 0) | ~boxes["shares_inputs"][block]
        bit = column[read] % LANES
        start, target = column[read] - bit, read_from[read] - bit
        reads = self._segments("read", _READ_COST, block[read], lane[read], bit, start, target)
        return {"read_from": read_from, "reads": reads}

    def _pays(self) -> dict[str, Any]:
        edges, boxes = self.edges, self.boxes
        paid = np.flatnonzero(~self._single_rewards & (edges.gain != 0))
        payee_block, bit = np.divmod(self.address[edges.source[paid]], LANES)
        delay, gain, payer = edges.reward.delay[paid], edges.gain[paid], edges.target[paid]
        line, rows = _distinct(payee_block, delay)
        lines = RewardLine.table(len(rows), block=payee_block[rows], delay=delay[rows])
        pay_to = np.full(self._slots.sum(), NONE, np.int32)
        gains, slot = np.zeros(len(pay_to), np.float32), self._first_slot[payer] + self._place[paid]
        pay_to[slot], gains[slot] = LANES * line + bit, gain

        block, lane = np.divmod(self.address[payer], LANES)
        start = self._place[paid] - bit
        cost = np.where(boxes["exact"], NEVER, _PAY_COST)  # A segment cannot send zeros.
        pays = self._segments("pay", cost, block, lane, bit, start, line, gain)
        boxes["pays_by_slot"] = self._lanes_among(payer) * (boxes["first_pay"] == boxes["end_pay"])
        return {"reward_lines": lines, "pay_to": pay_to, "gains": gains, "pays": pays}

    def _segments(
        self,
        name: str,
        cost: float | Numbers,
        block: Numbers,
        lane: Numbers,
        bit: Numbers,
        start: Numbers,
        target: Numbers,
        gain: Numbers | None = None,
    ) -> Any:
        """Of inputs given one by one, for those blocks in which that is the quicker way."""
        # Sorting is slow, so first leave out the blocks in which few inputs continue a segment.
        counts, apart = np.bincount(block, minlength=len(self.blocks)), np.ones(len(block), bool)
        apart[1:] = (start[1:] != start[:-1]) | (target[1:] != target[:-1])
        if not (likely := cost * np.bincount(block, apart, len(counts)) <= counts + 1).all():
            left = np.flatnonzero(likely[block])
            block, lane, bit, start, target = (of[left] for of in (block, lane, bit, start, target))
            gain = None if gain is None else gain[left]
        gain_rank = np.zeros(len(block), bool) if gain is None else gain != 1
        segment, rows = _distinct(block, start + LANES, target, gain_rank)
        visit, visits = _distinct(segment, lane)
        work = np.bincount(np.append(block[rows], block[visits]), minlength=len(self.blocks))
        worth = cost * work <= counts + 1
        kept, visited = worth[block[rows]], worth[block[visits]]
        rows, visits, masks = rows[kept], visits[visited], _lane_sets(visit, bit)[visited]
        place = (np.cumsum(kept) - 1)[segment[visits]]
        segments = Segment.table(len(rows), start=start[rows], target=target[rows])
        segments["gain"] = 1 if gain is None else gain[rows]
        segments["lanes"] = _lane_sets(place, lane[visits], len(rows))
        segments["masks"][place, lane[visits]] = masks
        segments["inputs"] = np.bitwise_or.reduce(segments["masks"], axis=1)
        self._set_runs(name, block[rows])
        return segments

    def new_mail(self, post: Post, blocks: Iterable[int]) -> Mail:
        """A mail with room for any of `blocks`."""
        boxes: Any = self.boxes[chosen := list(blocks)]  # type: ignore[call-overload]
        rounds = post.queues["mask"].reshape(-1, LANES)[chosen].max(1).astype(np.int64) + 1
        slots, stride = self._slots[chosen], post.letters.stride
        posted = max(self.ports[self.blocks[block][0]].letters_per_wake for block in chosen)

        def letters(count: int) -> Letters:
            heads, payloads = LetterHead.table(count), np.zeros(count * stride)
            return Letters(stride=stride, heads=heads, payloads=payloads)

        mail = Mail(
            values=np.zeros(slots.max()),
            numbers=np.zeros(slots.max()),
            sent_at=np.zeros((slots * boxes["exact"]).max()),
            arrived=letters(int(boxes["letters_read"].max())),
            spike_values=np.zeros(padded(self.sensors) if post.world_block in chosen else LANES),
            posted=letters(posted),
        )
        mail.rewards, mail.payments = Rewards.table(rounds.max()), Payment.table(rounds.max())
        mail.amounts = aligned_zeros((rounds * slots).max(), np.float32)
        mail.receipts = aligned_zeros((rounds * boxes["width"]).max(), np.int32)
        return mail
