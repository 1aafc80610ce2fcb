"""The agent contract in plain Python: subclass `PythonAgent` and write `on_mail`."""

import functools
import inspect
from abc import abstractmethod
from collections.abc import Collection, Mapping, MutableMapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from weightmax.agents.clock import Clock, clock_fields, first_wake, skip_missed_beats, time_to_fire
from weightmax.agents.contract import (
    ALONE,
    NEVER,
    Agent,
    Mail,
    Place,
    Reads,
    Status,
    copy_into,
    copy_of,
    set_alarm,
)
from weightmax.agents.credit import (
    Firings,
    firing_to_credit,
    firings_fields,
    learner_ports,
    note_firing,
)
from weightmax.agents.python.mail import Inbox as Inbox
from weightmax.agents.python.mail import Letter as Letter
from weightmax.agents.python.mail import Outbox as Outbox
from weightmax.agents.python.mail import array_at, read_letters, read_rewards
from weightmax.agents.python.state import packed, unpacked
from weightmax.jit.compile import Callback, Entry, call
from weightmax.jit.structs import Address, State

_METHODS = ("state", "restore", "learned", "handler", "missed_alarm")
_PLUMBING = ("place", "ports", "_bookkeeping", "_callback", "_learned_names")


class Bookkeeping(Firings, Clock):
    """Keeps a Python agent's time and receipts as a neuron keeps its own."""

    on_mail: Address
    beat_at: int
    alarm_at: int
    asked_for: int
    """The earlier of those two: the post holds one wake for each agent."""
    fire: bool
    ring: bool


@Entry
def wake_python_agent(me: Bookkeeping, mail: Mail) -> None:
    me.ring, mail.alarm = me.alarm_at <= mail.now, me.beat_at <= mail.now
    me.alarm_at = NEVER if me.ring else me.alarm_at
    me.beat_at = NEVER if mail.alarm else me.beat_at
    me.fire = time_to_fire(me, mail) != 0
    if mail.alarm_set:
        me.beat_at, mail.alarm_set = mail.wake_at[0], 0
    for index in range(mail.reward_count):
        reward = mail.rewards[index]
        reward.credited[:] = firing_to_credit(me, ALONE, reward.label[:], mail.now)

    call(me.on_mail, mail)

    note_firing(me, mail.fired, mail.now)
    if mail.alarm_set:
        me.alarm_at, mail.alarm_set = mail.wake_at[0], 0
    wanted = min(me.alarm_at, me.beat_at)
    if me.asked_for != wanted != NEVER:
        set_alarm(mail, ALONE, wanted)
    me.asked_for = wanted


class PythonAgent(Agent):
    """An agent of your own. It knows its `place`, its own attributes and its mail.

    Checkpoints hold all its attributes. The public NumPy arrays that `__init__` makes are what it
    has learned: they go into fingerprints, results and `start_from`. Draw from `self.rng` only.
    """

    letter_fields: ClassVar[Mapping[str, Sequence[str]]] = {}
    """Names for its letters and their values, which traces and the viewer show, such as
    `{"bid": ["price", "amount"], "thanks": ["amount"]}`. Each kind needs a length of its own."""
    letter_width: ClassVar[int] = 0
    """The most numbers in a letter that it sends, if that is more than `letter_fields` names."""
    letters_per_wake: ClassVar[int] = 1
    constants: ClassVar[Collection[str]] = ()
    """Attributes that `__init__` makes and nothing changes, so that checkpoints leave them out."""

    def __init__(self, place: Place) -> None:
        waits = (
            inspect.iscoroutinefunction,
            inspect.isasyncgenfunction,
            inspect.isgeneratorfunction,
        )
        if any(test(self.on_mail) for test in waits):
            raise TypeError("on_mail would never run: write it with a plain def, and no yield")
        self.place = place
        self.rng = np.random.default_rng(place.key)
        _check_letter_fields(self.letter_fields)
        width = max([self.letter_width, *map(len, self.letter_fields.values())])
        self.ports = replace(
            learner_ports(place),
            reads=Reads.ALWAYS,
            open_rewards=max(place.open_rewards, 2 * place.ledger),
            letter_width=width,
            letter_fields=self.letter_fields,
            letters_per_wake=self.letters_per_wake if width else 0,
        )
        self._callback = Callback(self._wake, _stop)
        beat_at = first_wake(place) if place.period else NEVER
        self._bookkeeping = Bookkeeping(
            **firings_fields(place),
            **clock_fields(place),
            on_mail=self._callback.address,
            beat_at=beat_at,
            alarm_at=NEVER,
            asked_for=beat_at,
        )

    @abstractmethod
    def on_mail(self, inbox: Inbox, outbox: Outbox) -> None:
        """Called when mail has come, an alarm rings, or it is time to fire."""

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _METHODS:
            raise AttributeError(f"self.{name} belongs to PythonAgent; choose another name")
        super().__setattr__(name, value)

    @functools.cached_property
    def _learned_names(self) -> list[str]:
        return [
            name
            for name, value in self._memory().items()
            if isinstance(value, np.ndarray) and not name.startswith("_")
        ]

    def learned(self) -> dict[str, NDArray[Any]]:
        return {name: np.asarray(getattr(self, name)) for name in self._learned_names}

    def variables(self) -> dict[str, MutableMapping[str, Any]]:
        """Wherever it can keep a number, by the words that come before a name there."""
        return {"self.": vars(self)}

    def _memory(self) -> dict[str, Any]:
        return {
            name: value
            for name, value in vars(self).items()
            if not (name in _PLUMBING or name in self.constants or inspect.isroutine(value))
        }

    def state(self) -> State:
        owner = f"agent {self.place.name!r} ({type(self).__name__})"
        return copy_of(self._bookkeeping.views()) | packed(self._memory(), owner)

    def restore(self, state: Mapping[str, NDArray[Any]]) -> None:
        copy_into(self._bookkeeping.views(), state)
        for name in self._memory():
            delattr(self, name)
        vars(self).update(unpacked(state))

    def missed_alarm(self, earliest: int) -> int:
        me = self._bookkeeping
        if me.beat_at < earliest:
            me.beat_at = skip_missed_beats(me, earliest)
        me.asked_for = max(min(me.beat_at, me.alarm_at), earliest)
        return me.asked_for

    @property
    def handler(self) -> tuple[int, int]:
        return wake_python_agent.address, self._bookkeeping.address

    def _wake(self, address: int) -> None:
        mail, me, inputs = Mail.header_at(address), self._bookkeeping.header, self.place.inputs
        rewards, label = read_rewards(mail) if mail.reward_count else ([], 0)
        inbox = Inbox(
            now=mail.now,
            time_to_fire=me.fire,
            stirred=bool(mail.spiked),
            alarm=me.ring,
            reset=bool(mail.reset),
            values=array_at(mail.values, np.float32, inputs).copy(),
            receipts=array_at(mail.numbers, np.int32, inputs).copy(),
            rewards=rewards,
            letters=read_letters(mail),
        )
        hops = label + 1 if self.place.counts_hops else 0
        outbox = Outbox(mail, self.ports, inputs, me.firings[0], hops)
        try:
            self.on_mail(inbox, outbox)
        finally:
            outbox.close()


def _check_letter_fields(kinds: Any) -> None:
    well_formed = isinstance(kinds, Mapping) and all(
        isinstance(fields, list | tuple) and all(isinstance(text, str) for text in (name, *fields))
        for name, fields in kinds.items()
    )
    if not well_formed:
        raise TypeError(f"letter_fields must be like {{'bid': ['price', 'amount']}}, not {kinds!r}")
    if len({len(fields) for fields in kinds.values()}) < len(kinds):
        raise ValueError(
            "letters are told apart by how many values they have, so no two in letter_fields "
            f"can have as many: {kinds!r}"
        )


def _stop(address: int) -> None:
    Mail.header_at(address).status = Status.RAISED
