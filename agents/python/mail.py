"""One wake as a Python agent sees it: an `Inbox` to read and an `Outbox` to write."""

import ctypes
import operator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from weightmax.agents import contract
from weightmax.agents.contract import ALONE, CONSUMERS, NONE, Letters, Payment, Ports, Rewards
from weightmax.agents.optimizer import TOO_LARGE

LONGEST_WAIT = 2**48


def array_at(address: int, dtype: Any, count: int) -> NDArray[Any]:
    """A live view of memory that compiled code owns."""
    size = np.dtype(dtype).itemsize * count
    return np.frombuffer((ctypes.c_char * size).from_address(address), dtype)


def finite_number(value: Any, what: str) -> float:
    try:
        number = float(value)
    except TypeError, ValueError:
        raise TypeError(f"{what} must be one number, not {value!r}") from None
    if not abs(number) < TOO_LARGE:
        raise ValueError(f"{what} is {number}; it must be finite, and within ±{TOO_LARGE:g}")
    return number


def finite_row(values: ArrayLike, count: int, what: str) -> NDArray[Any]:
    """`count` numbers, or one that stands for them all."""
    row = np.asarray(values)
    if row.dtype.kind not in "biuf" or row.shape not in ((), (count,)):
        raise TypeError(f"{what} must be one number for each of the {count} inputs, not {values!r}")
    finite_number(np.abs(row).max(initial=0), f"the largest of {what}")
    return row


def ticks_to_wait(ticks: int) -> int:
    if not (isinstance(ticks, int | np.integer) and 1 <= ticks < LONGEST_WAIT):
        raise ValueError(f"a wake must be a whole number of ticks away, from 1 up: {ticks!r}")
    return int(ticks)


class Reward(NamedTuple):
    spike: int
    """The agent's own spike that `learning.credit` picks: one of its last `place.ledger`."""
    amount: float


class Letter(NamedTuple):
    link: int
    """The input that it came from or, if `backward`, the consumer."""
    backward: bool
    number: int
    values: NDArray[np.float64]


@dataclass(slots=True)
class Inbox:
    """Everything in it is the agent's to keep."""

    now: int
    time_to_fire: bool
    """A neuron in this place would fire now, under the experiment's timing."""
    stirred: bool
    """A new spike has woken the agent. On a clock none does, nor does one over a feedback edge."""
    alarm: bool
    """The time asked for with `wake_in` has come."""
    reset: bool
    """An episode has started."""
    values: NDArray[np.float32]
    """The newest spike on each input; 0 at first."""
    receipts: NDArray[np.int32]
    """The numbers of those spikes, to be named when paying for them; -1 at first."""
    rewards: list[Reward]
    letters: list[Letter]


def read_rewards(mail: Any) -> tuple[list[Reward], int]:
    """Those that have not expired, and the highest label."""
    size, start = Rewards.dtype.itemsize, mail.rewards
    rows = [Rewards.header_at(start + i * size) for i in range(mail.reward_count)]
    rewards = [Reward(row.credited[0], row.total[0]) for row in rows if row.credited[0] != NONE]
    return rewards, max([row.label[0] for row in rows], default=0)


def read_letters(mail: Any) -> list[Letter]:
    arrived, letters = Letters.header_at(mail.arrived), []
    for index in range(arrived.count):
        head, values = _letter_at(arrived, index)
        letters.append(Letter(head.link, head.backward, head.number, values[: head.width].copy()))
    return letters


def _letter_at(letters: Any, index: int) -> tuple[Any, NDArray[np.float64]]:
    head = contract.LetterHead.header_at(letters.heads + index * contract.LetterHead.dtype.itemsize)
    return head, array_at(letters.payloads + 8 * index * letters.stride, np.float64, letters.stride)


class Outbox:
    """What an agent can do during one wake."""

    __slots__ = ("_hops", "_inputs", "_next_spike", "_open_mail", "_ports")

    def __init__(self, mail: Any, ports: Ports, inputs: int, next_spike: int, hops: int) -> None:
        self._open_mail, self._ports, self._inputs = mail, ports, inputs
        self._next_spike, self._hops = next_spike, hops

    @property
    def _mail(self) -> Any:
        if self._open_mail is None:
            raise ValueError("this outbox belongs to a wake that is over")
        return self._open_mail

    def close(self) -> None:
        self._open_mail = None

    def spike(self, value: float, probability: float = 1.0) -> int:
        """Send `value` to every consumer, and return the spike's number. Once a wake.

        `probability` is only recorded in traces.
        """
        mail = self._mail
        if mail.fired:
            raise ValueError("an agent can send one spike a wake")
        ctypes.c_float.from_address(mail.spike_values).value = finite_number(value, "a spike")
        mail.fired, mail.probability[0], mail.spike_number[0] = ALONE, probability, self._next_spike
        return self._next_spike

    def pay(self, amounts: ArrayLike, receipts: ArrayLike, cause: int = NONE) -> None:
        """Send each supplier its amount, for the spikes that an earlier `inbox.receipts` names.

        Zeros and amounts for sensors are not sent. `cause`, the agent's own spike that it is
        learning about, lets a trace follow the reward back.
        """
        mail, inputs = self._mail, self._inputs
        row, named = mail.payment_count, np.asarray(receipts)
        if row >= self._ports.open_rewards:
            raise ValueError(f"an agent here can make {row} payments a wake")
        if named.dtype.kind not in "iu" or named.shape != (inputs,):
            raise TypeError(f"receipts must be an inbox.receipts that was kept, not {receipts!r}")
        start = 4 * row * mail.width
        owed = finite_row(amounts, inputs, "the amounts")
        array_at(mail.amounts + start, np.float32, inputs)[:] = owed
        array_at(mail.receipts + start, np.int32, inputs)[:] = named
        payment = Payment.header_at(mail.payments + row * Payment.dtype.itemsize)
        payment.lanes, payment.receipts, payment.receipts_row[0] = ALONE, mail.receipts, row
        payment.hops[0], payment.cause[0] = self._hops, cause
        mail.payment_count = row + 1

    def letter(self, values: ArrayLike, number: int = 0, to_input: int | None = None) -> None:
        """Send a row of numbers to every consumer, or back to the supplier on one input."""
        row, ports = np.asarray(values, np.float64).ravel(), self._ports
        posted = Letters.header_at(self._mail.posted)
        if len(row) > ports.letter_width or posted.count >= ports.letters_per_wake:
            raise ValueError(
                f"letter {posted.count + 1} of this wake has {len(row)} numbers, but the class has "
                f"letter_width = {ports.letter_width}, letters_per_wake = {ports.letters_per_wake}"
            )
        if np.isnan(row).any():
            raise ValueError(f"a letter holds NaN: {row}")
        if to_input is not None and not 0 <= to_input < self._inputs:
            raise ValueError(f"to_input = {to_input}, but the agent has {self._inputs} inputs")
        if not -(2**31) <= operator.index(number) < 2**31:
            raise ValueError(f"a letter's number must fit in 32 bits, not {number}")
        head, payload = _letter_at(posted, posted.count)
        head.link = CONSUMERS if to_input is None else to_input
        head.number, head.width, payload[: len(row)] = number, len(row), row
        posted.count += 1

    def wake_in(self, ticks: int) -> None:
        """Ring the alarm after `ticks`, in place of any earlier request."""
        self._mail.alarm_set, self._mail.wake_at[0] = ALONE, self._mail.now + ticks_to_wait(ticks)
