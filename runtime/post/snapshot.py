"""What the post holds between two ticks, as tables that say nothing of how it is laid out.

Agents are named by their nodes, and edges by their place in `Edges`. A column is `table.column`.

| table | a row for each | columns |
|---|---|---|
| `agents` | node | alarm_at, newest_spike, alarm, spiked, reset |
| `held` | edge | value, number, sent_at, and arrived if any spikes fade |
| `spike_channels` | channel that is not steady | edge, stream, last_due, just_lost |
| `reward_channels` | the same | the same |
| `steady_spikes` | firing, and delay of steady channels | due, node, delay, number, value |
| `spikes` | other spike under way | due, edge, number, value, travel |
| `reward_sums` | sum of rewards on steady channels | due, node, label, total, messages |
| `rewards` | other reward under way | due, node, label, amount |
| `waiting` | sum that waits, oldest first | node, label, total, messages, ready_at |
| `letters` | letter; `due` is -1 if it waits unread | due, node, link, backward, number, width |
| `resets` | reset under way | due |
| `wakes` | wake that the post owes an agent | due, node |

`letters.values` has all the letters' values, end to end. The rest are single numbers. Once any
channel has a capacity or a distribution, both tables of channels have `backlog` and `backlog_at`.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from weightmax.agents.contract import NEVER, NONE, LetterHead, Letters
from weightmax.agents.errors import InputError
from weightmax.jit.compile import Entry
from weightmax.jit.hints import span
from weightmax.jit.simd import LANES
from weightmax.jit.structs import Ints, Longs, State, Struct, Table
from weightmax.runtime.post.calendar import Due, Event, clear, pending, schedule
from weightmax.runtime.post.channels import in_lanes, set_lanes
from weightmax.runtime.post.extra_delay import rows_of
from weightmax.runtime.post.layout import Batch, Post, Waiting
from weightmax.runtime.post.tick import schedule_alarm
from weightmax.runtime.post.waiting import empty_queues, enqueue
from weightmax.runtime.post.wiring import Numbers, Wiring, starts_of

Tables = dict[str, dict[str, Any]]

_COUNTS = ("now", "delivered", "lost", "dropped", "expired", "firings")
_FLAGS = ("alarm", "spiked", "reset")
_WAITING = ("label", "total", "messages", "ready_at")
_BACKLOG = ("backlog", "backlog_at")
_HEAD = ("link", "backward", "number", "width")


def _members(sets: Numbers) -> tuple[Numbers, Numbers]:
    """The row and the lane of every member of some sets of lanes."""
    row, lane = np.nonzero(sets[:, None] >> np.arange(LANES) & 1)
    return row, lane


def _channels(post: Post, wiring: Wiring) -> list[tuple[str, Any, Numbers]]:
    return [
        ("spike_channels", post.spike_groups, wiring.spike_channel),
        ("reward_channels", post.reward_groups, wiring.reward_channel),
    ]


# Taking


def in_flight(post: Post) -> int:
    """How many messages are under way."""
    events = {kind: pending(post.calendar, post.now, kind)[1] for kind in Due}
    row, lane = _members(events[Due.SPIKES]["extra"])
    spikes = post.spike_lines["edges"][events[Due.SPIKES]["target"][row], lane].sum()
    rewards = post.batches["messages"][events[Due.REWARDS]["number"]].sum()
    singles = sum(len(events[kind]) for kind in (Due.SPIKE, Due.REWARD, Due.LETTER))
    neurons = post.nodes[post.world_block * LANES] - post.sensors
    return int(spikes + rewards + singles + neurons * len(events[Due.RESET]))


def take(post: Post, wiring: Wiring) -> State:
    boxes, where, held = post.boxes, np.divmod(wiring.address, LANES), wiring.held_place
    tables: Tables = {
        "agents": {name: boxes[name][where] for name in ("alarm_at", "newest_spike")}
        | {name: in_lanes(boxes[name], wiring.address) for name in _FLAGS},
        "held": {
            "value": post.held[held],
            "number": post.held_numbers[held],
            "sent_at": post.held_sent_at[held],
        },
        "waiting": _take_waiting(post),
        **_take_events(post, wiring),
    }
    if post.fading.read:
        tables["held"]["arrived"] = post.fading.arrived[held]
    for name, groups, channel in _channels(post, wiring):
        places = channel[edge := np.flatnonzero(channel != NONE)]
        tables[name] = {"edge": edge, "just_lost": in_lanes(groups["just_lost"], places)}
        tables[name] |= {
            key: groups[key][np.divmod(places, LANES)] for key in ("stream", "last_due")
        }
        if len(rows := post.extra_delay.rows):
            tables[name] |= {key: rows[key][rows_of(groups, places)] for key in _BACKLOG}
    state = {
        f"{name}.{key}": column for name, table in tables.items() for key, column in table.items()
    }
    return state | {name: np.array(getattr(post, name)) for name in _COUNTS}


def _take_events(post: Post, wiring: Wiring) -> Tables:
    tables: Tables = {"resets": {"due": pending(post.calendar, post.now, Due.RESET)[0]}}
    nodes, batches = post.nodes.reshape(-1, LANES), post.batches

    due, events = pending(post.calendar, post.now, Due.SPIKES)
    row, lane = _members(events["extra"])
    line, batch = events["target"][row], events["number"][row]
    tables["steady_spikes"] = {
        "due": due[row],
        "node": nodes[wiring.line_blocks[line], lane],
        "delay": post.spike_lines["delay"][line],
        "number": batches["number"][batch, lane],
        "value": batches["value"][batch, lane].astype(np.float32),
    }

    due, events = pending(post.calendar, post.now, Due.SPIKE)
    edge_of, edge = np.zeros(LANES * len(post.spike_groups), int), wiring.spike_channel != NONE
    edge_of[wiring.spike_channel[edge]] = np.flatnonzero(edge)
    tables["spikes"] = {"due": due, "edge": edge_of[events["target"]], "travel": events["extra"]}
    tables["spikes"] |= {"number": events["number"], "value": events["value"]}

    due, events = pending(post.calendar, post.now, Due.REWARDS)
    row, lane = np.nonzero(batches["messages"][events["number"]])
    tables["reward_sums"] = {"due": due[row], "node": nodes[events["target"][row], lane]}
    for name, field in [("label", "number"), ("total", "value"), ("messages", "messages")]:
        tables["reward_sums"][name] = batches[field][events["number"][row], lane]

    due, events = pending(post.calendar, post.now, Due.REWARD)
    tables["rewards"] = {"due": due, "node": post.nodes[events["target"]]}
    tables["rewards"] |= {"label": events["number"], "amount": events["value"]}

    due, events = pending(post.calendar, post.now, Due.WAKE)
    row, lane = _members(events["number"])
    tables["wakes"] = {"due": due[row], "node": nodes[events["target"][row], lane]}

    due, events = pending(post.calendar, post.now, Due.LETTER)
    rows = list(zip(due, post.nodes[events["target"]], events["number"], strict=True))
    for block in np.flatnonzero(post.boxes["first_letter"]):
        letter = post.boxes["first_letter"][block]
        while letter:
            rows.append((NONE, nodes[block, 0], letter))
            letter = post.next_letter[letter]
    due, node, letter = np.array(rows, np.int64).reshape(-1, 3).T
    heads = {name: post.letters.heads[name][letter] for name in _HEAD}
    values = post.letters.payloads[_value_places(post, letter, heads["width"])]
    return tables | {"letters": {"due": due, "node": node, **heads, "values": values}}


def _value_places(post: Post, letters: Numbers, widths: Numbers) -> Numbers:
    first = letters * post.letters.stride - starts_of(widths)
    return np.asarray(np.repeat(first, widths) + np.arange(widths.sum()))


def _take_waiting(post: Post) -> dict[str, Any]:
    counts, (block, lane) = post.queues["count"], _members(post.boxes["paid"])
    owner = np.repeat(np.arange(len(counts)), counts)
    place, link = np.zeros_like(owner), np.flatnonzero(counts)
    row = starts_of(counts)[link]
    while len(link):  # One more link of every queue that has not come round to its beginning.
        link = post.waiting["next"][link]
        link, row = link[link >= len(counts)], row[link >= len(counts)]
        place[row] = link
        row += 1
    columns = {
        name: np.append(post.boxes[name][block, lane], post.waiting[name][place])
        for name in _WAITING
    }
    return {"node": post.nodes[np.append(LANES * block + lane, owner)], **columns}


# Putting back


class _Events(Struct):
    count: int
    kind: int
    due: Longs
    events: Table[Event]


@Entry
def _schedule_all(post: Post, given: _Events) -> None:
    for i in span(0, given.count):
        event = given.events[i]
        copy = schedule(post.calendar, given.due[i], given.kind, event.target, event.number)
        copy.extra, copy.value = event.extra, event.value


class _Sums(Struct):
    count: int
    payees: Ints
    sums: Table[Waiting]


@Entry
def _enqueue_all(post: Post, given: _Sums) -> None:
    for i in span(0, given.count):
        one = given.sums[i]
        enqueue(post, given.payees[i], one.label, one.total, one.messages, one.ready_at)


@Entry
def schedule_alarms(post: Post) -> None:
    for block in span(post.sensor_blocks, post.end_block):
        schedule_alarm(post, block)


def empty_pools(post: Post, letter_width: int, batches: int = 0, letters: int = 0) -> None:
    """With places 1 to `batches`, and 1 to `letters`, taken and no others free."""
    post.batches = Batch.table(batches + 1)
    post.next_batch, post.free_batch = np.zeros(batches + 1, np.int32), 0
    heads, payloads = LetterHead.table(letters + 1), np.zeros((letters + 1) * letter_width)
    post.letters = Letters(stride=letter_width, heads=heads, payloads=payloads)
    post.next_letter, post.free_letter = np.zeros(letters + 1, np.int32), 0
    post.reward_lines["opened_at"] = NONE - 1


def put_back(post: Post, wiring: Wiring, state: Mapping[str, Numbers]) -> None:
    """Raises `InputError` if the tables do not fit this post, which is then of no more use."""
    tables: Tables = {}
    state = {"dropped": np.array(0), **state}  # A state from before there were queues lacks it.
    for key, column in state.items():
        name, _, column_name = key.partition(".")
        tables.setdefault(name, {})[column_name] = column
    try:
        for name in _COUNTS:
            setattr(post, name, int(state[name]))
        _put_standing(post, wiring, tables)
        _put_waiting(post, wiring, tables["waiting"])
        _put_events(post, wiring, tables)
    except (LookupError, ValueError) as error:
        raise InputError(f"the stored messages do not fit this network: {error!r}") from None


def _require(holds: Any, what: str) -> None:
    if not np.all(holds):
        raise ValueError(what)


def _put_standing(post: Post, wiring: Wiring, tables: Tables) -> None:
    boxes, held, agents = post.boxes, tables["held"], tables["agents"]
    for name in ("alarm_at", "newest_spike"):
        boxes[name][np.divmod(wiring.address, LANES)] = agents[name]
    for name in _FLAGS:
        set_lanes(boxes[name], wiring.address, agents[name])
    _require(boxes["alarm_at"] > post.now, "an alarm is overdue")
    post.held[wiring.held_place], post.held_numbers[wiring.held_place] = (
        held["value"],
        held["number"],
    )
    post.held_sent_at[wiring.held_place] = held["sent_at"]
    if post.fading.read:
        post.fading.arrived[wiring.held_place] = held["arrived"]
    for name, groups, channel in _channels(post, wiring):
        _require(np.array_equal(tables[name]["edge"], np.flatnonzero(channel != NONE)), name)
        places = channel[tables[name]["edge"]]
        set_lanes(groups["just_lost"], places, tables[name]["just_lost"])
        for key in ("stream", "last_due"):
            groups[key][np.divmod(places, LANES)] = tables[name][key]
        for key in _BACKLOG if len(post.extra_delay.rows) else ():
            post.extra_delay.rows[key][rows_of(groups, places)] = tables[name][key]


def _put_waiting(post: Post, wiring: Wiring, rows: dict[str, Any]) -> None:
    payees = wiring.address[rows["node"]]
    counts = np.bincount(payees, minlength=len(post.queues))
    _require(counts <= post.queues["mask"] + 1, "too many rewards are waiting")
    _require(rows["label"] > NONE, "a reward's label")
    post.boxes["paid"] = post.boxes["queued"] = 0
    empty_queues(post)
    sums = Waiting.table(len(payees), **{name: rows[name] for name in _WAITING})
    _enqueue_all(post, _Sums(count=len(payees), payees=payees, sums=sums))


def _batches(due: Numbers, target: Numbers, lane: Numbers) -> tuple[Numbers, Numbers]:
    """Rows join a batch as long as their lanes rise. Returns each row's batch, and their first."""
    opens = np.ones(len(due), bool)
    opens[1:] = (np.diff(due) != 0) | (np.diff(target) != 0) | (np.diff(lane) <= 0)
    return np.cumsum(opens) - 1, np.flatnonzero(opens)


def _put_events(post: Post, wiring: Wiring, tables: Tables) -> None:
    def add(kind: Due, due: Numbers, **columns: Any) -> None:
        _require((post.now < due) & (due <= post.now + post.calendar.mask), "a message's tick")
        events = Event.table(len(due), **columns)
        _schedule_all(post, _Events(count=len(due), kind=kind, due=due, events=events))

    clear(post.calendar)
    post.boxes["next_alarm"], post.boxes["first_letter"] = NEVER, 0
    schedule_alarms(post)
    address, spikes, sums = wiring.address, tables["steady_spikes"], tables["reward_sums"]
    block, lane = np.divmod(address[spikes["node"]].astype(np.int64), LANES)
    lines = (wiring.line_blocks.astype(np.int64) << 32) + post.spike_lines["delay"]
    line = np.searchsorted(lines, (block << 32) + spikes["delay"])
    _require(lines[line] == (block << 32) + spikes["delay"], "a spike's delay")
    payee_block, payee = np.divmod(address[sums["node"]], LANES)
    spike_batch, first = _batches(spikes["due"], line, lane)
    sum_batch, first_sum = _batches(sums["due"], payee_block, payee)
    letters = tables["letters"]
    empty_pools(post, post.letters.stride, len(first) + len(first_sum), len(letters["due"]))

    batch, fired = spike_batch + 1, np.bincount(spike_batch, 1 << lane)
    for name in ("value", "number"):
        post.batches[name][batch, lane] = spikes[name]
    add(Due.SPIKES, spikes["due"][first], target=line[first], number=batch[first], extra=fired)
    batch = sum_batch + 1 + len(first)
    for name, field in [("label", "number"), ("total", "value"), ("messages", "messages")]:
        post.batches[field][batch, payee] = sums[name]
    add(Due.REWARDS, sums["due"][first_sum], target=payee_block[first_sum], number=batch[first_sum])

    rows = tables["spikes"]
    _require((channel := wiring.spike_channel[rows["edge"]]) != NONE, "a spike's edge")
    columns = {"number": rows["number"], "value": rows["value"], "extra": rows["travel"]}
    add(Due.SPIKE, rows["due"], target=channel, **columns)
    rows = tables["rewards"]
    columns = {"number": rows["label"], "value": rows["amount"]}
    add(Due.REWARD, rows["due"], target=address[rows["node"]], **columns)
    block, lane = np.divmod(address[tables["wakes"]["node"]], LANES)
    add(Due.WAKE, tables["wakes"]["due"], target=block, number=1 << lane)
    add(Due.RESET, tables["resets"]["due"])

    _require(letters["width"] <= post.letters.stride, "a letter's width")
    place, receiver = np.arange(len(letters["due"])) + 1, address[letters["node"]]
    for name in _HEAD:
        post.letters.heads[name][place] = letters[name]
    post.letters.payloads[_value_places(post, place, letters["width"])] = letters["values"]
    unread = letters["due"] == NONE
    add(Due.LETTER, letters["due"][~unread], target=receiver[~unread], number=place[~unread])
    for block in np.unique(receiver[unread] // LANES):
        own = place[unread & (receiver // LANES == block)]
        post.boxes["first_letter"][block], post.boxes["last_letter"][block] = own[0], own[-1]
        post.next_letter[own[:-1]] = own[1:]
