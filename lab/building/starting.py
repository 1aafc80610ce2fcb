"""Starting a network from what another has learned, edge by edge."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from msgspec.structs import replace

from weightmax.agents.errors import InputError
from weightmax.agents.neuron import Neuron
from weightmax.agents.python.agent import PythonAgent
from weightmax.building.blueprint import Blueprint, remembers
from weightmax.building.recent_actions import with_action_sensors
from weightmax.building.rules import rule_of
from weightmax.config.defaults import with_defaults
from weightmax.config.settings import Settings
from weightmax.envs.recent_actions import sensors_a_step
from weightmax.envs.text.names import listing
from weightmax.results import Result, Weights
from weightmax.runtime.graph.topology import Topology
from weightmax.runtime.interventions.settings import with_dormant_edges


def with_units_of(settings: Settings, result: Result) -> Settings:
    """Weights suit only the units and sensors that they were learned with: the new defaults."""
    learned_in = result.settings.network
    last_logit = learned_in.last_logit or "zero"  # release 0.1.0 stored none
    network = with_defaults(
        settings.network,
        unit=learned_in.unit,
        last_logit=last_logit,
        recent_actions=learned_in.recent_actions or 0,
    )
    scaled = bool(result.settings.learning.scale_one_hots)
    learning = with_defaults(settings.learning, scale_one_hots=scaled)
    return replace(settings, network=network, learning=learning)


def carried_over(
    result: Result, blueprint: Blueprint, agents: Mapping[str, Any]
) -> tuple[Weights, list[str]]:
    """What the new `agents` should start with, and notes on what could not be carried over."""
    weights, notes = _matched_by_name(result, blueprint, agents)
    _fit_critic(weights, result, blueprint, agents)
    unasked = blueprint.given.network.recent_actions is None and blueprint.rule.makes_neurons
    blind = blueprint.plan.steps_late and not blueprint.topology.action_sensors
    if unasked and blind and remembers(blueprint.settings, blueprint.env):
        notes.append(
            "start_from has no sensors for its own late actions, so this network has none; "
            "set network.recent_actions to add them"
        )
    states, held, given = set(), 0, blueprint.topology.edge_attributes.get("initial_weight")
    is_fixed = blueprint.topology.marked("fixed")
    for node, name in enumerate(blueprint.topology.names):
        neuron = agents.get(name)
        if not (isinstance(neuron, Neuron) and "weights" in weights.get(name, ())):
            continue
        own, place = neuron.learned(), neuron.place
        states |= weights[name].keys() - own.keys()
        arrays = weights[name] = {key: weights[name][key] for key in own if key in weights[name]}
        if arrays["weights"].shape != own["weights"].shape:
            continue  # It is about to be refused.
        learned, first = arrays["weights"][:, :-1], own["weights"][:, :-1]
        allowed = learned
        if place.input_signs is not None:
            allowed = np.where(learned * place.input_signs < 0, 0, learned)
        if place.input_rates is not None and given is not None:
            inputs = slice(*blueprint.topology.first_input[node : node + 2])
            fixed = is_fixed[inputs] & ~np.isnan(given[inputs])
            allowed = np.where(fixed, first, allowed)
        if allowed is not learned:
            held += int((allowed != learned).sum())
            arrays["weights"] = np.column_stack([allowed, arrays["weights"][:, -1]])
    if states:
        notes.append(f"start_from has state that nothing here uses: {listing(sorted(states))}")
    if held:
        notes.append(
            f"{held:,} of start_from's weights give way to this graph's signs and fixed edges"
        )
    return weights, notes


def _fit_critic(
    weights: Weights, result: Result, blueprint: Blueprint, agents: Mapping[str, Any]
) -> None:
    """Fit its first layer to another number of recent actions, which are its last inputs."""
    name = blueprint.topology.spare_name("critic")
    before = (result.settings.network.recent_actions or 0) * sensors_a_step(blueprint.actions)
    more = blueprint.topology.action_sensors - before
    if not (more and name in agents and "layer0" in weights.get(name, ())):
        return
    old, new = weights[name]["layer0"], agents[name].learned()["layer0"].copy()
    if new.shape == (len(old) + more, old.shape[1]):  # Any other is about to be refused.
        shared = min(len(old), len(new)) - 1
        new[:shared], new[-1] = old[:shared], old[-1]  # The last row is the bias.
        weights[name] = {**weights[name], "layer0": new}


def _matched_by_name(
    result: Result, blueprint: Blueprint, agents: Mapping[str, Any]
) -> tuple[Weights, list[str]]:
    """The result's weights in the order of this network's inputs, and a note if edges differ.

    An edge that both networks have keeps what it learned. A new one keeps its own first weight.
    """
    before, now = _topology_of(result, blueprint), blueprint.topology
    weights, new, dropped = dict(result.weights), 0, 0
    if before.names == now.names and all(
        np.array_equal(getattr(before, ends), getattr(now, ends)) for ends in ("source", "target")
    ):
        return weights, []
    had, has = _suppliers(before), _suppliers(now)
    for name in (name for name in weights if name in had and name in has):
        if had[name] == has[name]:
            continue
        if isinstance(agents[name], PythonAgent):
            raise InputError(
                f"start_from cannot be matched to {name!r}: its inputs have changed, and only a "
                "built-in agent's arrays are known to follow its inputs"
            )
        old_place = {supplier: place for place, supplier in enumerate(had[name])}
        kept = [place for place, supplier in enumerate(has[name]) if supplier in old_place]
        taken = [old_place[has[name][place]] for place in kept]
        new, dropped = new + len(has[name]) - len(kept), dropped + len(had[name]) - len(kept)
        own, weights[name] = agents[name].learned(), dict(weights[name])
        for key, array in weights[name].items():
            if key in own and array.ndim and own[key].shape[:-1] == array.shape[:-1]:
                moved = weights[name][key] = own[key].copy()
                moved[..., kept] = array[..., taken]
                moved[..., len(has[name]) :] = array[..., len(had[name]) :]  # the bias
    note = (
        f"start_from is of another graph: {new:,} edges are new and start afresh, "
        f"and {dropped:,} of its edges are gone"
    )
    return weights, [note] if new or dropped else []


def _topology_of(result: Result, blueprint: Blueprint) -> Topology:
    """A result holds its topology only if that came from a graph."""
    if result.topology is not None:
        return result.topology
    settings, now = result.settings, blueprint.topology
    sensors, steps = now.sensors - now.action_sensors, settings.network.recent_actions or 0
    usual = rule_of(settings).topology(settings, blueprint.env, now.outputs, sensors)
    usual = with_action_sensors(usual, blueprint.actions, steps, sensors)
    return with_dormant_edges(usual, settings.interventions, settings.seed)


def _suppliers(topology: Topology) -> dict[str, list[str]]:
    """By name, the names of each node's inputs, in order."""
    sources = np.array(topology.names, object)[topology.source]
    inputs = np.split(sources, topology.first_input[1:-1])
    return {name: own.tolist() for name, own in zip(topology.names, inputs, strict=True)}
