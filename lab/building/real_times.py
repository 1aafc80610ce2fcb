"""Turning the real times and rates among a graph's attributes into ticks.

The unit is in an attribute's name, as in `delay_ms`, or in each value, as in "3 ms". Such times are
measured, and seldom whole ticks. So they are rounded where they must be whole, and a note says so.
"""

from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from weightmax.agents.errors import InputError
from weightmax.runtime.graph.attributes import (
    EDGE_NUMBERS,
    EDGE_QUANTITIES,
    NODE_NUMBERS,
    Limits,
    numbers,
    stands_for,
)
from weightmax.runtime.graph.raw import Column, RawGraph, objects, values_of
from weightmax.runtime.timing.units import Quantity, TickLength, split_unit


def in_ticks(raw: RawGraph, tick: TickLength, left_alone: Collection[str]) -> RawGraph:
    """Without the length of a tick, a name such as `delay_ms` stays, to be refused as unread."""
    edge_name = raw.edge_name
    for key in [key for key in raw.columns if not stands_for(key, left_alone)]:
        for name, quantity in EDGE_QUANTITIES.items():
            converter = _Converter(key, name, quantity, EDGE_NUMBERS[name], tick)
            if column := converter(raw.columns[key], lambda i: f"edge {edge_name(i)}"):
                converter.refuse_twins(raw.columns, "edge")
                others = {other: own for other, own in raw.columns.items() if other != key}
                raw = replace(raw, columns=others | {name: column[0]}, notes=raw.notes + column[1])
                break
    names = raw.names
    for key in [key for key in raw.node_keys() if not stands_for(key, left_alone)]:
        converter = _Converter(key, "period", Quantity.TIME, NODE_NUMBERS["period"], tick)
        if converter.applies and (
            column := converter(raw.node_column(key), lambda i: f"node {names[i]!r}")
        ):
            converter.refuse_twins(raw.node_keys(), "node")
            nodes = [
                {other: own[other] for other in own if other != key} | {"period": period}
                for own, period in zip(raw.nodes, values_of(column[0]), strict=True)
            ]
            raw = replace(raw, nodes=nodes)
    return raw


class _Converter:
    """For the attribute `key`, if it stands for `name`."""

    def __init__(
        self, key: str, name: str, quantity: Quantity, limits: Limits, tick: TickLength
    ) -> None:
        self.key, self.name, self.limits, self.tick = key, name, limits, tick
        self.converted = partial(tick.converted, quantity=quantity)
        stem, unit = split_unit(key, quantity)
        self.unit = unit if tick and stands_for(stem, [name]) else None
        self.applies = bool(self.unit) or stands_for(key, [name])

    def __call__(
        self, column: Column, owner: Callable[[int], str]
    ) -> tuple[NDArray[np.float64], tuple[str, ...]] | None:
        """The values in ticks and any note, or None if none of them has a unit."""
        if not self.applies:
            return None
        real = self._with_own_unit(column, owner)
        own = ~np.isnan(real)
        if not (self.unit or own.any()):
            return None
        rest = objects(list(np.where(own, np.array(None), column))) if own.any() else column
        values = numbers(rest, Limits(0, 1e38) if self.unit else self.limits, self.key, owner)
        if self.unit:
            values = values * float(self.converted(f"1 {self.unit}", subject=self.key) or 0)
        # To nine decimals, so that 0.3 ms is three whole ticks of 0.1 ms.
        values = np.where(own, real, values).round(9)
        fitting = values
        if self.limits.whole:
            fitting = np.where(values < 0, values, np.floor(values + 0.5).clip(self.limits.low))
        in_ticks = f"{self.key}, in ticks of {self.tick.text(1)},"
        return numbers(fitting, self.limits, in_ticks, owner), self._note(values, fitting)

    def _with_own_unit(self, column: Column, owner: Callable[[int], str]) -> NDArray[np.float64]:
        """NaN for the values that have none."""
        real, known = np.full(len(column), np.nan), dict[str, float]()
        for place, value in enumerate(column if column.dtype == object else ()):
            if isinstance(value, str):
                if value not in known:
                    subject = f"the {self.key} of {owner(place)}, {value!r:.80},"
                    ticks = self.converted(value, subject=subject)
                    known[value] = np.nan if ticks is None else float(ticks)
                real[place] = known[value]
        return real

    def _note(self, values: NDArray[Any], fitting: NDArray[Any]) -> tuple[str, ...]:
        moved = np.nan_to_num(np.abs(fitting - values))
        if not moved.any():
            return ()
        text = partial(self.tick.text, digits=3)
        return (
            f"{self.key!r} is rounded to whole ticks of {text(1)} on {np.count_nonzero(moved):,} "
            f"of the edges, by up to {text(moved.max())}; its mean goes from "
            f"{text(np.nanmean(values))} to {text(np.nanmean(fitting))}",
        )

    def refuse_twins(self, keys: Collection[str], owner: str) -> None:
        if twins := [key for key in keys if key != self.key and stands_for(key, [self.name])]:
            raise InputError(
                f"the {owner} attributes {[self.key, *twins]} all mean {self.name}; keep one, "
                "or list the rest in network.ignore"
            )
