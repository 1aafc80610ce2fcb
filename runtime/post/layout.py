"""The post: all that lies between agents. `sending` fills it and `delivery` empties it.

Three arrangements keep its cost per message low, and change no message:

- a **board** holds the newest spike on each of an agent's inputs. Agents that would always be
  delivered exactly the same spikes read the same board;
- a **fan** is one sender's steady channels of one delay. A spike crosses them as one event;
- a **till** sums what one supplier is paid in one tick over steady channels of one delay.

Rewards are summed in float64, so that how they are grouped does not show in a float32 result.
"""

from weightmax.agents.contract import Letters, Reward
from weightmax.jit.compile import kernel, routine
from weightmax.jit.hints import rarely, set_bits, span
from weightmax.jit.simd import LANES
from weightmax.jit.structs import Address, Doubles, Floats, Int32, Ints, Longs, Struct, Table
from weightmax.runtime.post.calendar import Calendar, Kind, schedule
from weightmax.runtime.post.channels import LOST, Channel, arrival
from weightmax.runtime.post.log import Log, write

_MANY = 256

SHUT = -2
"""The label of a till with nothing in it."""

SCATTERED = -1
"""As a stripe's first till: its tills do not lie side by side, and are paid one by one."""


class Mailbox(Struct):
    alarm_at: int
    # A ring of the rewards that are waiting, oldest first.
    tray_head: int
    tray_tail: int
    tray_start: Int32
    tray_mask: Int32
    gather: Int32
    memory: Int32
    newest_spike: Int32
    first_letter: Int32
    last_letter: Int32
    letters_read: Int32
    first_input: Int32
    inputs: Int32
    board: Int32
    first_slot: Int32
    first_stripe: Int32
    end_stripe: Int32
    # The nodes whose spikes this agent sends: its own or, for the world, the sensors.
    first_voice: Int32
    voices: Int32
    pays_steadily: bool
    exact: bool
    patient: bool
    silent: bool
    due: bool
    alarm: bool
    stirred: bool
    reset: bool


class Outlet(Struct):
    """A node's out-edges in `Post.out_edges`: first those that are not in its fans."""

    first_edge: Int32
    first_fanned: Int32
    end_edge: Int32
    first_fan: Int32
    end_fan: Int32


class Fan(Struct):
    delay: Int32
    messages: Int32
    first_slot: Int32
    end_slot: Int32
    first_board: Int32
    end_board: Int32


class Board(Struct):
    """Its readers here are those that a spike should wake."""

    stirred_at: int
    first_reader: Int32
    end_reader: Int32


class Till(Struct):
    payee: Int32
    delay: Int32


class Stripe(Struct):
    """Some of one vector of an agent's inputs, whose tills lie side by side just as they do."""

    first_input: Int32
    first_till: Int32
    lanes: Int32


class Post(Struct):
    now: int
    status: int
    culprit: int
    by_receipt: bool
    """Rewards are labelled by their receipts rather than their hop counts."""
    hop_limit: int
    first_neuron: int
    end_neuron: int
    end_agent: int
    calendar: Calendar
    log: Log

    sent: int
    delivered: int
    lost: int
    expired: int
    firings: int

    boxes: Table[Mailbox]
    due_count: int
    due: Ints
    marks: Longs
    """Scratch for sorting: a bit for each node or till."""
    spike_channels: Table[Channel]
    reward_channels: Table[Channel]
    outlets: Table[Outlet]
    out_edges: Ints

    boards: Table[Board]
    readers: Ints
    values: Floats
    numbers: Ints
    sent_at: Longs
    gains: Floats
    fans: Table[Fan]
    fan_slots: Ints
    fan_boards: Ints

    tills: Table[Till]
    till_of_edge: Ints
    stripes: Table[Stripe]
    till_labels: Ints
    till_sums: Doubles
    till_counts: Ints
    open_count: int
    open_tills: Ints
    trays: Table[Reward]
    tray_places: Longs
    """Where in its ring a label was last put."""

    letters: Letters
    next_letter: Ints
    free_letter: int
    grow_letters: Address


@kernel
def row_width(box: Mailbox) -> int:
    """Of a row of `Mail.amounts`: the inputs and the bias, in whole vectors."""
    return (box.inputs + LANES) & -LANES


@kernel
def launch(post: Post, channel: Channel, kind: int, number: int, value: float, cause: int) -> int:
    """Count and log one message on its own, and return its arrival."""
    due = arrival(channel, post.now)
    post.sent += 1
    post.lost += due == LOST
    if rarely(post.log.on):
        write(post.log, kind, post.now, channel.sender, channel.receiver, due, number, value, cause)
    return due


@kernel
def set_alarm(post: Post, node: int) -> None:
    """An alarm beyond the calendar's reach gets there in several legs."""
    wanted, reach = post.boxes[node].alarm_at, post.now + post.calendar.mask
    schedule(post.calendar, min(wanted, reach), Kind.ALARM, node, wanted > reach, 0, 0.0)


@routine
def sort_if_many(post: Post, places: Ints, count: int) -> None:
    """A large network outgrows the processor's caches, and is then best visited in order."""
    if count < _MANY:
        return
    marks, first, last = post.marks, places[0] >> 6, places[0] >> 6
    for i in span(0, count):
        word = places[i] >> 6
        marks[word] |= 1 << (places[i] & 63)
        first, last = min(first, word), max(last, word)
    count = 0
    for word in span(first, last + 1):
        for bit in set_bits(marks[word]):
            places[count] = 64 * word + bit
            count += 1
        marks[word] = 0
