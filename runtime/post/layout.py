"""The post's state. Sets of lanes are integers, and `first_x` to `end_x` is a run of a table."""

from weightmax.agents.contract import Letters
from weightmax.jit.structs import (
    Address,
    Doubles,
    Float32,
    Floats,
    Int32,
    Ints,
    LaneDoubles,
    LaneFloats,
    LaneInts,
    LaneLongs,
    Longs,
    Struct,
    Table,
)
from weightmax.runtime.post.calendar import Calendar
from weightmax.runtime.post.channels import ChannelGroup
from weightmax.runtime.post.log import Log

BIAS = 16
"""The place in `Post.held` of a constant 1. Those around it, up to `FIRST_LINE`, are always 0."""

FIRST_LINE = 32
"""In `Post.held`, the lines' rows start here. After them comes a row for each group of channels."""


class Mailbox(Struct):
    """For one block."""

    alarm_at: LaneLongs
    newest_spike: LaneInts
    memory: LaneInts
    gather: LaneInts
    # A lane's waiting rewards are here as long as they have one label, and else in its queue.
    total: LaneDoubles
    label: LaneInts
    messages: LaneInts
    ready_at: LaneLongs
    """When its oldest waiting reward can be read."""
    paid: Int32
    queued: Int32

    next_alarm: int
    """When the calendar will next look at `alarm_at`."""
    due: Int32
    alarm: Int32
    spiked: Int32
    reset: Int32
    silent: Int32
    first_letter: Int32
    last_letter: Int32

    # From the agents' ports
    lanes: Int32
    patient: Int32
    reads_at_spikes: Int32
    reads_always: Int32
    active: Int32
    numbers: bool
    exact: bool
    letters_read: Int32

    # From the graph
    shares_inputs: bool
    fades: bool
    members: Int32
    inputs: Int32
    """The most that any lane has."""
    width: Int32
    first_slot: int
    """Its lanes' rows of inputs follow each other from here, in the arrays that are by slot."""
    first_read: Int32
    end_read: Int32
    first_pay: Int32
    end_pay: Int32
    pays_by_slot: Int32
    pays_singly: Int32
    spikes_singly: Int32
    first_line: Int32
    end_line: Int32


class Batch(Struct):
    """The spikes, or the sums of rewards, that cross a line in one tick."""

    value: LaneDoubles
    number: LaneInts
    """A spike's number, or the label of a sum."""
    messages: LaneInts


class SpikeLine(Struct):
    edges: LaneInts
    """How many of each lane's channels it stands for."""
    lanes: Int32
    delay: Int32
    first_reader: Int32
    first_partial: Int32
    """The readers' rows before this serve when all its lanes fire, and the rest when some do."""
    end_reader: Int32


class RewardLine(Struct):
    opened_at: int
    """The tick in which `batch` is being filled."""
    batch: Int32
    block: Int32
    delay: Int32


class Segment(Struct):
    """For each of some `lanes`, those of the sixteen inputs from `start` on that are in `masks`."""

    masks: LaneInts
    lanes: Int32
    inputs: Int32
    """Those that are in any mask."""
    start: Int32
    target: Int32
    """The place in `Post.held` of the input at `start`, or the `RewardLine` that is paid."""
    gain: Float32


class Waiting(Struct):
    """The rewards that wait under one label, as a link in their payee's queue."""

    total: float
    ready_at: int
    label: Int32
    messages: Int32
    next: Int32
    previous: Int32


class Queue(Struct):
    """See `waiting.py`. It has `mask + 1` places in the index, and at most as many links."""

    count: Int32
    start: Int32
    mask: Int32
    # From the agent's ports
    first_wake: int
    paid_after: int


class Fading(Struct):
    """See `fading.py`."""

    read: Address
    """Fades the inputs that some `lanes` have just read; 0 if no spike fades."""
    lanes: int
    arrived: Longs
    """By place in `Post.held`."""
    lifetime: int
    left: Floats
    """By age, up to the lifetime."""


class ExtraDelayRow(Struct):
    """For one group of channels."""

    turn: LaneDoubles
    """The ticks for which a message occupies its channel."""
    room: LaneDoubles
    """The turns of a full queue."""
    backlog: LaneDoubles
    """From the tick `backlog_at` until the channel is free."""
    backlog_at: LaneLongs
    table: LaneInts
    """Where in `ExtraDelay.tables` its own starts."""
    cap: LaneInts


class ExtraDelay(Struct):
    """See `extra_delay.py`."""

    add: Address
    """Serves some `lanes` of a group, whose messages have just been launched; 0 if unused."""
    lanes: int
    rows: Table[ExtraDelayRow]
    """Empty until some channel has a capacity or a distribution."""
    tables: Doubles


class Post(Struct):
    # One vector of messages that are being sent singly
    travel: LaneInts
    amounts: LaneFloats

    now: int
    status: int
    culprit: int
    """An address, or NONE."""
    by_receipt: bool
    """Rewards are labelled by their receipts rather than their hop counts."""
    hop_limit: int
    step: int
    sensors: int
    sensor_blocks: int
    world_block: int
    """The graph's agents have the blocks between the sensors' and this."""
    end_block: int
    calendar: Calendar
    log: Log

    delivered: int
    lost: int
    expired: int
    firings: int

    boxes: Table[Mailbox]
    due_count: int
    due: Ints
    """The blocks that this tick has woken."""
    mark_words: int
    marks: Longs
    """Those same blocks, as bits."""

    held: Floats
    held_numbers: Ints
    held_sent_at: Longs
    fading: Fading
    spike_lines: Table[SpikeLine]
    reward_lines: Table[RewardLine]
    reads: Table[Segment]
    pays: Table[Segment]
    # By reader of a line: a spike from any of `reader_senders` wakes `reader_lanes` of that block.
    reader_senders: Ints
    reader_blocks: Ints
    reader_lanes: Ints
    # By slot
    read_from: Ints
    """A place in `held`."""
    pay_to: Ints
    """`16 * line + lane`, or NONE if the input is not paid over a steady channel."""
    gains: Floats
    # By address
    nodes: Ints
    first_spike_group: Ints
    first_reward_group: Ints
    first_steady_edge: Ints
    queues: Table[Queue]
    # By steady edge, for the log
    steady_receivers: Ints
    steady_delays: Ints

    spike_groups: Table[ChannelGroup]
    reward_groups: Table[ChannelGroup]
    first_group_place: int
    """In `held`."""
    waiting: Table[Waiting]
    waiting_index: Ints
    free_waiting: int

    # Pools, chained by `next_x`, in which place 0 is never handed out
    batches: Table[Batch]
    next_batch: Ints
    free_batch: int
    letters: Letters
    next_letter: Ints
    free_letter: int
    grow_pools: Address

    extra_delay: ExtraDelay
    dropped: int
