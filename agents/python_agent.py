"""The agent contract in plain Python: subclass `PythonAgent` and write `on_mail`."""

import ctypes
import functools
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from weightmax.agents.clock import first_wake
from weightmax.agents.contract import (
    CONSUMERS,
    Agent,
    Letter,
    Letters,
    Mail,
    Payment,
    Place,
    Ports,
    Reward,
    Status,
)
from weightmax.agents.jit import Callback
from weightmax.agents.lanes import padded
from weightmax.agents.structs import State


@dataclass(frozen=True)
class Received:
    """A letter from input `link` or, if `backward`, from consumer `link`."""

    link: int
    backward: bool
    number: int
    values: NDArray[np.float64]


@dataclass(frozen=True)
class Inbox:
    now: int
    alarm: bool
    stirred: bool
    reset: bool
    values: NDArray[np.float32]
    """The newest spike on each input; 0 at first."""
    numbers: NDArray[np.int32]
    """Their numbers, to be named when paying; -1 at first."""
    rewards: list[tuple[int, float]]
    """(label, sum) for each label. Under `receipt` credit a label is one of the agent's spikes."""
    letters: list[Received]


def _view(address: int, dtype: Any, count: int) -> NDArray[Any]:
    size = np.dtype(dtype).itemsize * count
    return np.frombuffer((ctypes.c_char * size).from_address(address), dtype)


class Outbox:
    """What an agent can do during one wake."""

    def __init__(self, agent: "PythonAgent", mail: Any, hops: int) -> None:
        self._agent, self._mail, self._hops = agent, mail, hops

    def spike(self, value: float, probability: float = 1.0) -> int:
        """Send `value` to every consumer, and return the spike's number. Once a wake."""
        if self._mail.spike_number >= 0:
            raise ValueError("an agent can send one spike a wake")
        number = self._mail.spike_number = int(self._agent.spikes_sent)
        self._agent.spikes_sent += 1
        _view(self._mail.spike_values, np.float32, 1)[:] = _finite(value, "a spike")
        self._mail.probability = probability
        return number

    def pay(self, amounts: ArrayLike, receipts: ArrayLike, cause: int = -1) -> None:
        """Send each supplier its amount, naming one of its spikes."""
        mail, inputs = self._mail, self._agent.place.inputs
        row, width = mail.payment_count, padded(inputs + 1)
        if row >= self._agent.ports.open_rewards:
            raise ValueError(f"its ports allow {row} payments a wake")
        start = row * width
        _view(mail.amounts, np.float32, start + inputs)[start:] = _finite(amounts, "a reward")
        _view(mail.receipts, np.int32, start + inputs)[start:] = receipts
        _view(mail.payments, Payment.dtype, row + 1)[row] = self._hops, cause
        mail.payment_count += 1

    def letter(self, values: ArrayLike, number: int = 0, to_input: int | None = None) -> None:
        """Send a row of numbers to every consumer, or back to the supplier on one input."""
        row, ports = np.asarray(values, np.float64).ravel(), self._agent.ports
        posted = Letters.header_at(self._mail.posted)
        if len(row) > ports.letter_width or posted.count >= ports.letters_per_wake:
            raise ValueError(
                f"its ports allow {ports.letters_per_wake} letters a wake, "
                f"of {ports.letter_width} numbers each"
            )
        if to_input is not None and not 0 <= to_input < self._agent.place.inputs:
            raise ValueError(f"it has no input {to_input}")
        link = CONSUMERS if to_input is None else to_input
        _view(posted.heads, Letter.dtype, posted.count + 1)[-1] = link, number, len(row), False
        start = posted.count * posted.stride
        _view(posted.payloads, np.float64, start + len(row))[start:] = row
        posted.count += 1

    def wake_in(self, ticks: int) -> None:
        """Ring the alarm after `ticks`, in place of any earlier request."""
        if ticks < 1:
            raise ValueError(f"a wake must be at least one tick away, not {ticks}")
        self._mail.wake_at = self._mail.now + ticks


def _finite(values: ArrayLike, what: str) -> NDArray[np.float64]:
    array = np.asarray(values, np.float64)
    if not (np.abs(array) <= np.finfo(np.float32).max).all():
        raise ValueError(f"{what} must be a finite float32, not {values!r}")
    return array


class PythonAgent(Agent):
    """Every NumPy array that the agent keeps as an attribute is its state."""

    letter_width = 0
    letters_per_wake = 1

    def __init__(self, place: Place) -> None:
        self.place = place
        self.spikes_sent = np.zeros((), np.int64)
        self.ports = Ports(
            first_wake=first_wake(place),
            gather=place.gather,
            open_rewards=place.open_rewards,
            letter_width=self.letter_width,
            letters_per_wake=self.letters_per_wake if self.letter_width else 0,
        )

    @abstractmethod
    def on_mail(self, inbox: Inbox, outbox: Outbox) -> None: ...

    def learned(self) -> dict[str, NDArray[Any]]:
        return {name: array for name, array in self._arrays().items() if name != "spikes_sent"}

    def state(self) -> State:
        return {name: array.copy() for name, array in self._arrays().items()}

    def restore(self, state: Mapping[str, NDArray[Any]]) -> None:
        vars(self).update({name: array.copy() for name, array in state.items()})

    def _arrays(self) -> State:
        return {name: kept for name, kept in vars(self).items() if isinstance(kept, np.ndarray)}

    @property
    def handler(self) -> tuple[int, int]:
        return self._callback.address, 0

    @functools.cached_property
    def _callback(self) -> Callback:
        def stop(_: int, address: int) -> None:
            Mail.header_at(address).status = Status.RAISED

        return Callback(self._wake, stop, arguments=2)

    def _wake(self, _: int, address: int) -> None:
        mail = Mail.header_at(address)
        rewards = _view(mail.rewards, Reward.dtype, mail.reward_count)
        labels = rewards["label"].tolist()
        arrived = Letters.header_at(mail.arrived)
        payloads = _view(arrived.payloads, np.float64, arrived.count * arrived.stride)
        heads = _view(arrived.heads, Letter.dtype, arrived.count).tolist()
        inbox = Inbox(
            now=mail.now,
            alarm=mail.alarm,
            stirred=mail.stirred,
            reset=mail.reset,
            values=_view(mail.values, np.float32, self.place.inputs).copy(),
            numbers=_view(mail.numbers, np.int32, self.place.inputs).copy(),
            rewards=list(zip(labels, rewards["total"].tolist(), strict=True)),
            letters=[
                Received(link, backward, number, payloads[i * arrived.stride :][:width].copy())
                for i, (link, number, width, backward) in enumerate(heads)
            ],
        )
        hops = max(labels, default=0) + 1 if self.place.counts_hops else 0
        self.on_mail(inbox, Outbox(self, mail, hops))
