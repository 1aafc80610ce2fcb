"""The angle between the update that neurons make, and the gradient of the team's return.

Both are sampled in the simulator, with the weights held still while each neuron sums its updates.

- The **update** comes from the run's own rule, rewards, delays and credit.
- The **gradient** comes from the same network on the same episodes, under `global-reinforce`. A
  trace that lasts the episode, and fades as the return is discounted, makes that REINFORCE for the
  episode's return. It needs no knowledge of the graph, the clocks or the environment.

Noise lengthens a sampled vector, so the plain angle between two of them is always too near 90°.
The steps are therefore cut into batches, whose noise is independent. A product of two *different*
batches has the product of the true vectors as its mean, and the cosine is made of those alone.
"""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray
lazy from scipy.special import stdtrit

from weightmax.agents import units
from weightmax.agents.neuron import Neuron
from weightmax.agents.python.signature import defaults_of
from weightmax.building.blueprint import Blueprint
from weightmax.building.groups import Plugin
from weightmax.config.settings import Group
from weightmax.evaluation import pick_episodes, simulation_of
from weightmax.results import Result
from weightmax.simulation import Simulation

BATCHES = 20
HELD_STILL = {"learning.optimizer": "sgd", "learning.rate": 0.0}
"""The settings under which `updates_by_depth` can sample."""
_REINFORCE = {
    "learning.rule": "global-reinforce",
    "learning.trace_decay": 1.0,
    "learning.spike_price": 0.0,
    "learning.entropy": 0.0,
    "learning.weight_decay": 0.0,
    "critic.lookahead": 0,
}

_RULES = ("trace", "update", "payment")

type Batches = NDArray[np.float64]
"""`[batch, weight]`: the mean update in a step."""


class Angle(NamedTuple):
    """In degrees, with its 95% interval. All are NaN if either vector is lost in its noise."""

    angle: float
    low: float
    high: float


def updates_by_depth(
    simulation: Simulation, batches: int, steps: int, on_batch: Callable[[], None] = lambda: None
) -> dict[int, Batches]:
    """Sample the updates of a new simulation that is `HELD_STILL`, in batches of `steps` steps."""
    blueprint, neurons = simulation.blueprint, _neurons(simulation)
    sums = [neuron.tally() for neuron in neurons.values()]
    depth = np.repeat(blueprint.topology.depth[list(neurons)], [own.size for own in sums])
    learns = np.concatenate([_learning_weights(neuron) for neuron in neurons.values()], axis=None)
    # Rewards must be flowing, and a baseline must have settled.
    round_trip = int(blueprint.plan.worst_round_trip.max()) // blueprint.plan.step
    simulation.advance(steps=steps // 2 + round_trip)
    rows = []
    for _ in range(batches):
        for own in sums:
            own[...] = 0
        simulation.advance(steps=steps)
        rows.append(np.concatenate(sums, axis=None, dtype=float) / steps)
        on_batch()
    table = np.array(rows)
    return {level: table[:, learns & (depth == level)] for level in np.unique(depth).tolist()}


def _learning_weights(neuron: Neuron) -> NDArray[np.bool_]:
    rates = neuron.place.input_rates
    return np.broadcast_to(True if rates is None else np.append(rates, 1) > 0, neuron.weights.shape)


def angle_between(updates: Batches, gradients: Batches) -> Angle:
    """The angle between the means behind two samples, with a jackknife's interval.

    A batch of one may share its noise with the same batch of the other, but with no other batch.
    `gradients` may also be one exact vector.
    """
    gradients = np.broadcast_to(gradients, updates.shape)
    lengths = _products(updates, updates), _products(gradients, gradients)
    if not all(squares[0] > _margin(squares) and squares.min() > 0 for squares in lengths):
        return Angle(np.nan, np.nan, np.nan)
    cosines = _products(updates, gradients) / np.sqrt(np.prod(lengths, 0))
    ends = np.clip(cosines[0], -1, 1) + _margin(cosines) * np.array([0, 1, -1])
    return Angle(*np.degrees(np.arccos(np.clip(ends, -1, 1))).tolist())


def _products(first: Batches, second: Batches) -> NDArray[np.float64]:
    """The mean product of different batches: over all of them, then with each left out in turn."""
    table, count = first @ second.T, len(first)
    np.fill_diagonal(table, 0)
    without = (table.sum() - table.sum(0) - table.sum(1)) / ((count - 1) * (count - 2))
    return np.append(table.sum() / (count * (count - 1)), without)


def _margin(estimates: NDArray[np.float64]) -> float:
    """Half the width of the jackknife's 95% interval, from what `_products` gives."""
    count = len(estimates) - 1
    return float(stdtrit(count - 1, 0.975) * np.sqrt((count - 1) * estimates[1:].var()))


def obstacle(simulation: Simulation) -> str | None:
    """Why there is no angle to measure in a run, if there is none."""
    blueprint = simulation.blueprint
    if not blueprint.rule.makes_neurons:
        return f"the agents of {blueprint.rule.subject} follow no gradient"
    if len(_neurons(simulation)) < blueprint.topology.count - blueprint.topology.sensors:
        return "agents of your own keep their updates to themselves"
    if blueprint.rule.hidden_unit is units.relu:
        return "the gradient cannot be sampled through hidden units that have no noise"
    return None


def updates_and_gradients(
    result: Result, blueprint: Blueprint, seed: int, steps: int, on_batch: Callable[[], None]
) -> dict[int, tuple[Batches, Batches]]:
    """By depth, at the result's weights. `blueprint` is the run's without learning."""
    settings, each = blueprint.settings, steps // BATCHES
    with _simulation(result, blueprint, seed, {}, without=("rate",)) as selfish:
        updates = updates_by_depth(selfish, BATCHES, each, on_batch)
        firings = [neuron.firings / selfish.steps for neuron in _neurons(selfish).values()]
        leaky = any(neuron.traits.leak for neuron in _neurons(selfish).values())

    groups = {name: _without_rules(it) for name, it in settings.network.groups.items()}
    unpaid = replace(
        settings,
        network=replace(settings.network, groups=groups),
        learning=replace(settings.learning, payment=None, ledger=None),
    )
    blueprint = dataclasses.replace(blueprint, settings=unpaid)
    changes = _REINFORCE | {"learning.baseline": not settings.learning.critic}
    # A reset also clears a leaky neuron's inputs. If the run has none, the trace must fade instead.
    changes["learning.resets"] = resets = settings.learning.resets or not leaky
    discount = settings.learning.discount or 0.0
    if getattr(blueprint.env.unwrapped, "one_step", False):
        discount = 1.0 if resets else 0.5
    with _simulation(result, blueprint, seed, changes, without=("rate", *_RULES)) as team:
        for neuron, in_a_step in zip(_neurons(team).values(), firings, strict=True):
            neuron.block.trace_decay[neuron.lane] = discount ** (1 / max(in_a_step, 1e-3))
        gradients = updates_by_depth(team, BATCHES, each, on_batch)
    return {depth: (updates[depth], gradients[depth]) for depth in updates}


def _without_rules(group: Group) -> Group:
    """The gradient depends on a user's unit, but must not be sampled through their own learning."""
    unit = Plugin(group.unit, "unit")
    taken = defaults_of(unit.load()) if unit.is_own else ()
    options = {name: value for name, value in group.options.items() if name in taken}
    return replace(group, options=options, **dict.fromkeys(_RULES))


def _neurons(simulation: Simulation) -> dict[int, Neuron]:
    agents = simulation.society.agents
    return {node: agent for node, agent in agents.items() if isinstance(agent, Neuron)}


def _simulation(
    result: Result, blueprint: Blueprint, seed: int, changes: Any, without: tuple[str, ...]
) -> Simulation:
    """One that is held still. `without` names the nodes' attributes that would override that."""
    topology = blueprint.topology
    kept = {name: own for name, own in topology.node_attributes.items() if name not in without}
    topology = dataclasses.replace(topology, node_attributes=kept)
    # A result does not keep the prices that a budget led to, and here they would run away.
    learning = replace(blueprint.settings.learning, frozen=False, spike_budget=None)
    settings = replace(blueprint.settings, learning=learning)
    blueprint = dataclasses.replace(blueprint, settings=settings, topology=topology)
    changes = HELD_STILL | {"critic.rate": 0.0} | changes
    simulation = simulation_of(result, blueprint, blueprint.env, changes, warn=False)
    simulation.pay = None
    pick_episodes(simulation, seed)
    return simulation
