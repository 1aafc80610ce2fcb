"""Laying out the post for a set of edges and the agents' ports."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from weightmax.agents.contract import NONE, Letter, Letters, Mail, Payment, Ports, Reward
from weightmax.jit.arena import aligned
from weightmax.jit.simd import LANES, padded
from weightmax.runtime.graph.paths import bounds
from weightmax.runtime.post.channels import Channel, timing_columns
from weightmax.runtime.post.layout import (
    SCATTERED,
    SHUT,
    Board,
    Fan,
    Mailbox,
    Outlet,
    Post,
    Stripe,
    Till,
)
from weightmax.runtime.timing.edges import Edges

Numbers = NDArray[Any]

_LETTERS_PER_LINK = 16
"""The default for `Ports.letters_read`."""

_THINNEST_STRIPE = 2
"""With fewer inputs than this to a stripe, paying them one by one is quicker."""


def _starts(sizes: Numbers) -> Numbers:
    return np.asarray(np.cumsum(sizes) - sizes)


def _runs(*columns: Numbers) -> NDArray[np.bool_]:
    """Where a new run of equal rows starts."""
    starts = np.zeros(len(columns[0]), bool)
    starts[:1] = True
    for column in columns:
        starts[1:] |= column[1:] != column[:-1]
    return starts


class Wiring:
    """`ports` is by node; sensors have none. `changing` edges are kept out of fans and tills."""

    def __init__(
        self, edges: Edges, ports: Mapping[int, Ports], sensors: int, changing: NDArray[np.bool_]
    ) -> None:
        self.edges, self.ports, self.sensors = edges, ports, sensors
        self.count = count = sensors + len(ports)
        self.world = count - 1 - edges.has_critic
        self.first_input = bounds(edges.target, count)
        self.inputs = np.diff(self.first_input)
        self.place = np.arange(len(edges.target)) - self.first_input[edges.target]
        self.boxes = Mailbox.table(count, first_input=self.first_input[:-1], inputs=self.inputs)
        for name in ("gather", "memory", "patient", "exact"):
            self.boxes[name][sensors:] = [getattr(port, name) for port in ports.values()]
        bulk = ~changing & ~self.boxes["exact"][edges.target]
        self.fanned = bulk & edges.spike.steady & ~edges.mute
        self.tilled = (bulk & edges.reward.steady) | (edges.gain == 0) & ~changing

    def post(self, **fields: Any) -> Post:
        boxes, nodes = self.boxes, np.arange(self.count)
        boxes["alarm_at"] = boxes["newest_spike"] = NONE
        boxes["first_voice"], boxes["voices"] = nodes, 1
        boxes["first_voice"][self.world], boxes["voices"][self.world] = 0, self.sensors
        parts = self._channels() | self._boards() | self._fans() | self._tills() | self._trays()
        width = max(port.letter_width for port in self.ports.values())
        boxes["letters_read"] = self._letters_read()
        post = Post(
            now=-1,
            first_neuron=self.sensors,
            end_neuron=self.world,
            boxes=boxes,
            due=np.zeros(self.count),
            letters=Letters(stride=width, heads=Letter.table(1), payloads=np.zeros(width)),
            next_letter=[0],
            **fields,
        )
        for name in list(parts):  # one by one, so that only one is ever held twice
            setattr(post, name, aligned(np.asarray(parts.pop(name), getattr(post, name).dtype)))
        return post

    def _letters_read(self) -> Numbers:
        """0 for those to whom nobody writes, so that their mails need no room for letters."""
        source, target, ports = self.edges.source, self.edges.target, self.ports.values()
        writes, writes_back, hears = np.zeros((3, self.count), bool)
        writes[self.sensors :] = [port.letters_per_wake > 0 for port in ports]
        writes_back[self.sensors :] = [port.letters_back for port in ports]
        hears[target[writes[source]]] = hears[source[(writes & writes_back)[target]]] = True
        most = _LETTERS_PER_LINK * (self.inputs + np.bincount(source, minlength=self.count))
        for node, port in self.ports.items():
            if port.letters_read:
                most[node] = port.letters_read
        return np.asarray(most * hears)

    def _channels(self) -> dict[str, Any]:
        edges = self.edges
        source, target, count = edges.source, edges.target, len(edges.source)
        by_source = np.argsort(source, kind="stable")
        consumer_place = np.empty(count, np.int64)
        consumer_place[by_source] = (
            np.arange(count) - bounds(source[by_source], self.count)[source[by_source]]
        )
        spike = Channel.table(
            count, sender=source, receiver=target, place=self.place, **timing_columns(edges.spike)
        )
        spike["closed"], spike["feedback"] = edges.mute, edges.feedback
        reward = Channel.table(
            count,
            sender=target,
            receiver=source,
            place=consumer_place,
            **timing_columns(edges.reward),
        )
        reward["closed"] = source < self.sensors
        return {"spike_channels": spike, "reward_channels": reward}

    def _boards(self) -> dict[str, Any]:
        edges, boxes = self.edges, self.boxes
        signature = np.stack(
            [edges.source, edges.spike.delay, edges.feedback], 1, dtype=np.int32, casting="unsafe"
        )
        private = np.bincount(edges.target[~self.fanned], minlength=self.count) > 0
        owners: dict[Any, int] = {}
        owner = np.arange(self.count)
        for node in np.flatnonzero(~private & (self.inputs > 0)).tolist():
            seen = signature[self.first_input[node] : self.first_input[node + 1]].tobytes()
            owner[node] = owners.setdefault(seen, node)
        self.owns_board = owner == np.arange(self.count)
        widths = padded(self.inputs + 1) * self.owns_board
        boxes["board"], boxes["first_slot"] = owner, _starts(widths)[owner]
        self.slot = boxes["first_slot"][edges.target] + self.place

        values, gains = np.zeros((2, widths.sum()), np.float32)
        values[boxes["first_slot"] + self.inputs] = 1
        gains[self.slot] = edges.gain
        readers = np.flatnonzero(~boxes["patient"])
        readers = readers[np.argsort(owner[readers], kind="stable")]
        first = bounds(owner[readers], self.count)
        self.has_readers = np.diff(first) > 0
        return {
            "boards": Board.table(
                self.count, stirred_at=NONE, first_reader=first[:-1], end_reader=first[1:]
            ),
            "readers": readers,
            "values": values,
            "numbers": np.full(len(values), NONE),
            "sent_at": np.zeros(len(values), np.int64),
            "gains": gains,
        }

    def _fans(self) -> dict[str, Any]:
        edges, fanned = self.edges, self.fanned
        out = np.flatnonzero(~edges.mute)
        out = out[np.lexsort(((edges.spike.delay * fanned)[out], edges.source[out]))]
        first_edge = bounds(edges.source[out], self.count)
        loose = np.bincount(edges.source[~fanned & ~edges.mute], minlength=self.count)

        members = out[fanned[out]]
        starts = _runs(edges.source[members], edges.spike.delay[members])
        fan_of, fan_count = np.cumsum(starts) - 1, int(starts.sum())
        first_fan = bounds(edges.source[members[starts]], self.count)
        writes = self.owns_board[edges.target[members]]
        stirs = writes & self.has_readers[edges.target[members]] & ~edges.feedback[members]
        slots, boards = bounds(fan_of[writes], fan_count), bounds(fan_of[stirs], fan_count)
        return {
            "out_edges": out,
            "outlets": Outlet.table(
                self.count,
                first_edge=first_edge[:-1],
                first_fanned=first_edge[:-1] + loose,
                end_edge=first_edge[1:],
                first_fan=first_fan[:-1],
                end_fan=first_fan[1:],
            ),
            "fans": Fan.table(
                fan_count,
                delay=edges.spike.delay[members[starts]],
                messages=np.bincount(fan_of, minlength=fan_count),
                first_slot=slots[:-1],
                end_slot=slots[1:],
                first_board=boards[:-1],
                end_board=boards[1:],
            ),
            "fan_slots": self.slot[members[writes]],
            "fan_boards": edges.target[members[stirs]],
        }

    def _tills(self) -> dict[str, Any]:
        edges, boxes = self.edges, self.boxes
        steadily = np.bincount(edges.target[~self.tilled], minlength=self.count) == 0
        paid = np.flatnonzero(steadily[edges.target] & (edges.gain != 0))
        delays, rank = np.unique(edges.reward.delay[paid], return_inverse=True)
        pairs = rank * self.count + edges.source[paid]
        # A till for every node and delay keeps neighbours side by side, if there is room for that.
        roomy = len(delays) * self.count <= 2 * len(paid)
        kept = np.arange(len(delays) * self.count) if roomy else np.unique(pairs)
        # Spare tills on both sides take the lanes that hang over, and put the first on a vector.
        margin = LANES + (-self.sensors % LANES if roomy else 0)
        till_of_edge = np.zeros(len(edges.source), np.int32)
        till_of_edge[paid] = np.searchsorted(kept, pairs) + margin
        rank, payee = np.divmod(kept, self.count)
        size = len(kept) + 2 * margin
        boxes["pays_steadily"] = steadily
        return {
            "tills": Till.table(
                size, payee=np.pad(payee, margin), delay=np.pad(delays[rank], margin)
            ),
            "till_of_edge": till_of_edge,
            "stripes": self._stripes(paid, till_of_edge[paid]),
            "till_labels": np.full(size, SHUT),
            "till_sums": np.zeros(size),
            "till_counts": np.zeros(size),
            "open_tills": np.zeros(size),
            "marks": np.zeros(max(size, self.count) // 64 + 1),
        }

    def _stripes(self, paid: Numbers, tills: Numbers) -> Any:
        payer, lane = self.edges.target[paid], self.place[paid] % LANES
        first_input, first_till = self.place[paid] - lane, tills - lane
        vector = np.cumsum(_runs(payer, first_input)) - 1
        order = np.lexsort((first_till, vector))
        stripes = np.bincount(vector[_runs(vector, first_till[order])])
        thin = np.bincount(vector) < _THINNEST_STRIPE * stripes
        first_till = np.where(thin[vector], SCATTERED, first_till)[order]
        starts = np.flatnonzero(_runs(vector, first_till))
        first = bounds(payer[starts], self.count)
        self.boxes["first_stripe"], self.boxes["end_stripe"] = first[:-1], first[1:]
        return Stripe.table(
            len(starts),
            first_input=first_input[starts],
            first_till=first_till[starts],
            lanes=np.add.reduceat(1 << lane[order], starts),
        )

    def _trays(self) -> dict[str, Any]:
        sizes = np.ones(self.count, np.int64)
        sizes[self.sensors :] = [
            1 << (port.open_rewards - 1).bit_length() for port in self.ports.values()
        ]
        self.boxes["tray_start"], self.boxes["tray_mask"] = _starts(sizes), sizes - 1
        return {"trays": Reward.table(sizes.sum()), "tray_places": np.full(sizes.sum(), NONE)}


def new_mail(post: Post, ports: Mapping[int, Ports]) -> Mail:
    """A mail with room for any of the agents in `ports`."""
    boxes: Any = post.boxes[list(ports)]  # type: ignore[call-overload]
    rewards = boxes["tray_mask"].astype(np.int64) + 1
    row_space = int((rewards * padded(boxes["inputs"] + 1)).max())

    def letters(count: int) -> Letters:
        stride = post.letters.stride
        return Letters(stride=stride, heads=Letter.table(count), payloads=np.zeros(count * stride))

    return Mail(
        rewards=Reward.table(rewards.max()),
        arrived=letters(int(boxes["letters_read"].max())),
        spike_values=np.zeros(boxes["voices"].max()),
        payments=Payment.table(rewards.max()),
        amounts=np.zeros(row_space, np.float32),
        receipts=np.zeros(row_space, np.int32),
        posted=letters(max(port.letters_per_wake for port in ports.values())),
    )
