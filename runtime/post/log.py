"""The post's log: a buffer of rows, handed to a listener whenever it fills.

| kind | sender | receiver | due | number | value | cause |
|---|---|---|---|---|---|---|
| SPIKE | node | node | tick; -1 if lost, -2 if dropped | spike | output | |
| REWARD | payer | payee | the same | receipt | amount | the payer's own spike |
| RESET | world | node | tick | | | |
| LETTER | node | node | the same | its number | first value | its width |
| FIRING | node | | | spike | output | its probability, as float32 bits |
| CREDIT | | node | | label | sum | the spike credited, or -1 if expired |

Messages are logged when sent, in no promised order within a tick. `hops` means something only for
a REWARD: it is the label that it travels under when rewards are not labelled by receipt.

With each batch of rows comes `letter_values`: all the values of its LETTER rows, end to end.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from weightmax.jit.compile import Callback, call, kernel
from weightmax.jit.hints import span
from weightmax.jit.structs import Address, Bytes, Doubles, Floats, Ints, Longs, Struct

Rows = dict[str, NDArray[Any]]
COLUMNS = ("kind", "tick", "sender", "receiver", "due", "number", "value", "cause", "hops")


class Log(Struct):
    on: bool
    failed: bool
    count: int
    capacity: int
    flush: Address
    kind: Bytes
    tick: Longs
    sender: Ints
    receiver: Ints
    due: Longs
    number: Ints
    value: Floats
    cause: Ints
    hops: Ints
    letter_count: int
    letter_capacity: int
    letter_values: Doubles


@kernel
def write(
    log: Log,
    kind: int,
    tick: int,
    sender: int,
    receiver: int,
    due: int,
    number: int,
    value: float,
    cause: int,
) -> None:
    if log.count == log.capacity:
        call(log.flush, log)
    row = log.count
    log.count = row + 1
    log.kind[row], log.tick[row], log.due[row] = kind, tick, due
    log.sender[row], log.receiver[row] = sender, receiver
    log.number[row], log.value[row], log.cause[row] = number, value, cause


@kernel
def note_hops(log: Log, hops: int) -> None:
    """Complete the REWARD row just written."""
    log.hops[log.count - 1] = hops


@kernel
def note_letter(log: Log, values: Doubles, width: int) -> None:
    """Keep the values of the LETTER row that is written next, in the same batch as that row."""
    if log.count == log.capacity or log.letter_count + width > log.letter_capacity:
        log.letter_capacity = max(log.letter_capacity, width)
        call(log.flush, log)
    for i in span(0, width):
        log.letter_values[log.letter_count + i] = values[i]
    log.letter_count += width


class Tap:
    """Passes the log's rows to `listener`, as views that are valid only during the call."""

    def __init__(self, listener: Callable[[Rows], None], capacity: int = 2**18) -> None:
        self.listener = listener
        self._callback = Callback(self.flush, lambda _: setattr(self.log, "failed", True))
        self.log = Log(on=True, capacity=capacity, flush=self._callback.address)
        vars(self.log)["_tap"] = self  # whoever holds the log must keep its callback alive
        for name in COLUMNS:
            setattr(self.log, name, np.zeros(capacity, getattr(self.log, name).dtype))
        self.log.letter_capacity, self.log.letter_values = capacity, np.zeros(capacity)

    def take(self) -> Rows:
        """Empty the log, and return its rows as views that are valid until it is written to."""
        log = self.log
        rows = {name: getattr(log, name)[: log.count] for name in COLUMNS}
        rows["letter_values"] = log.letter_values[: log.letter_count]
        log.count = log.letter_count = 0
        if len(log.letter_values) < log.letter_capacity:  # one letter is wider than the buffer
            log.letter_values = np.zeros(log.letter_capacity)
        return rows

    def flush(self, _: int = 0) -> None:
        if len((rows := self.take())["kind"]):
            self.listener(rows)
