"""What a spike costs, and how a neuron keeps to a budget of spikes.

A neuron takes the price from the reward of each firing that spikes. Nobody receives it, and it is
not passed on to suppliers. Under a budget each neuron moves its own price. It does so by a factor,
since incomes differ by orders of magnitude from depth to depth and from task to task.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from weightmax.jit.compile import f32, kernel
from weightmax.jit.simd import put, splat, times, where
from weightmax.jit.structs import LaneFloats, Struct

BUDGET_RATE = 1e-3
LEAST_PRICE, GREATEST_PRICE = 1e-8, 1e6
"""Under a budget. The least is too small to matter, but a price can grow from it."""


@kernel
def next_price(price: Any, spiked: Any, budget: Any) -> Any:
    """price ← price·(1 + rate·(spiked - budget)), where `spiked` is 1 or 0"""
    return price + times(price, BUDGET_RATE * (spiked - budget))


class Economy(Struct):
    price: LaneFloats
    least_price: LaneFloats
    budget: LaneFloats
    priced: bool
    budgeted: bool


def economy_fields(prices: Sequence[float], budgets: Sequence[float | None]) -> dict[str, Any]:
    """Either all the lanes have a budget or none has, and likewise a price."""
    budgeted = budgets[0] is not None
    least = np.maximum(prices, LEAST_PRICE if budgeted else 0)
    return {
        "price": least,
        "least_price": least,
        "budget": budgets if budgeted else 0,
        "priced": least[0] > 0,
        "budgeted": budgeted,
    }


@kernel
def charge(me: Economy, firing: int, spiked: int) -> Any:
    """Returns the reward, in each lane, that a spike has just earned."""
    price = me.price[:]
    if me.budgeted:
        moved = next_price(price, where(spiked, splat(f32(1)), 0.0), me.budget[:])
        moved = where(moved < me.least_price[:], me.least_price[:], moved)
        put(me.price, firing, where(moved > GREATEST_PRICE, GREATEST_PRICE, moved))
    return 0.0 - price
