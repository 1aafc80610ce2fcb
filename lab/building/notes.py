"""Notes: what a user should know about a run, though it is no error.

Some are known beforehand, such as late actions and settings that have no effect. Those settings are
noted rather than refused, so that a sweep can vary the mode or the rule around them. Others are
found by running. `Simulation.notes` joins the two kinds, and each `Result` carries them.
"""

import sys
import warnings
from collections.abc import Iterator
from operator import attrgetter
from typing import Any

import numpy as np
from msgspec.structs import replace

from weightmax.agents.credit import Credit
from weightmax.building.blueprint import Blueprint
from weightmax.building.channel_notes import on_channels
from weightmax.building.groups import plugins_of
from weightmax.building.recent_actions import asks_for_actions
from weightmax.building.rules import RULES, rule_of
from weightmax.config.defaults import resolved
from weightmax.config.settings import Settings
from weightmax.envs.text.names import listing
from weightmax.runtime.graph.selection import listed, matching
from weightmax.runtime.timing.plan import outputs_are_slow
from weightmax.runtime.timing.settings import ATTRIBUTE_PREFIXES, NEEDS


class RunWarning(UserWarning):
    """A note about a run, such as actions that arrive late or a setting that has no effect."""


def warn(note: str) -> None:
    """The warning points at the user's own call, however deep in the package it arises."""
    level, frame = 1, sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("weightmax."):
        level, frame = level + 1, frame.f_back
    warnings.warn(note, RunWarning, stacklevel=level)


def beforehand(blueprint: Blueprint) -> list[str]:
    """The notes that follow from the settings and the graph."""
    topology, plan = blueprint.topology, blueprint.plan
    notes = []
    if late := plan.steps_late:
        notes.append(
            f"actions arrive up to {late} {'step' if late == 1 else 'steps'} late: timing.step is "
            f"{plan.step}, and an action can take {plan.action_latency} ticks"
        )
    timing, slowest = blueprint.settings.timing, plan.period[topology.first_output : -1].max()
    if outputs_are_slow(timing) and timing.step is None and slowest > plan.step > timing.min_step:
        notes.append(
            f"each action is held for about {slowest / plan.step:.2g} steps: the derived step of "
            f"{plan.step} ticks does not wait for the outputs' slower clocks"
        )
    if topology.action_sensors and blueprint.given.network.recent_actions is None:
        notes.append(
            f"the network has {topology.action_sensors} more sensors, for its own late actions; "
            "network.recent_actions = 0 leaves them out"
        )
    notes += _action_sensors_picked(blueprint)
    notes += [*topology.notes, *_cut_off_nodes(blueprint), *_left_to_own_agents(blueprint)]
    notes += on_channels(blueprint)
    return notes + _idle_settings(blueprint) + blueprint.rule.notes(blueprint.env)


def _action_sensors_picked(blueprint: Blueprint) -> Iterator[str]:
    """A pattern such as `a*` was probably written for the user's own nodes."""
    topology = blueprint.topology
    if not topology.action_sensors:
        return
    tells = topology.tells_actions(np.arange(topology.count))
    for name, one in blueprint.settings.interventions.items():
        key = f"interventions.{name}.source"
        for item in [] if one.source is None else listed(one.source):
            picked = np.flatnonzero(matching(key, item, topology.names, "node") & tells)
            if len(picked) and not any(map(asks_for_actions, item.split(","))):
                names = listing([topology.names[node] for node in picked])
                yield f"{key} = {item!r} also matches action sensors: {names}"


def _cut_off_nodes(blueprint: Blueprint) -> Iterator[str]:
    """Name the nodes that the graph leaves out of the task."""
    if not blueprint.from_graph:
        return
    topology = blueprint.topology
    is_sensor = np.arange(topology.count) < topology.sensors
    dead_end = np.isinf(topology.hops_to_output)
    kinds = {
        "no sensor reaches {} of the neurons": np.isinf(topology.hops),
        "{} of the sensors cannot reach an output": dead_end & is_sensor,
        "{} of the neurons cannot reach an output": dead_end & ~is_sensor,
    }
    if blueprint.settings.timing.mode != "clocked":
        kinds["only feedback reaches {} of the neurons, so they never fire"] = (
            topology.behind_feedback
        )
    for note, nodes in kinds.items():
        if names := [topology.names[node] for node in np.flatnonzero(nodes)]:
            yield f"{note.format(f'{len(names):,}')}: {listing(names)}"


def _left_to_own_agents(blueprint: Blueprint) -> Iterator[str]:
    """What built-in neurons obey, and an agent that a user wrote does not."""
    settings, topology = blueprint.settings, blueprint.topology
    if not (nodes := list(plugins_of(settings, topology)["agent"])):
        return
    held = (topology.signs != 0) | topology.marked("fixed")
    if np.isin(topology.target[held], nodes).any():
        yield (
            "agents of your own have inputs that are fixed or have a sign, and must see to that "
            "themselves, by place.input_rates and place.input_signs"
        )
    keys = ("network.leak", "learning.spike_price", "learning.spike_budget")
    if given := [key for key in keys if attrgetter(key)(settings)]:
        yield f"agents of your own are not subject to {' or '.join(given)}"


def on_expired_rewards(blueprint: Blueprint, expired: int, steps: int) -> list[str]:
    """The rate has one digit, so that the runs of a sweep mostly share one note."""
    ledger = blueprint.settings.learning.ledger
    # Even with derived ledgers, a reward that goes round a cycle with no horizon, that is broadcast
    # before a neuron's first firing, or that reaches a silenced neuron is meant to expire.
    expected = (
        (blueprint.topology.cyclic and blueprint.settings.learning.horizon is None)
        or blueprint.credit == Credit.ACTION_TICK
        or any(act.intervention.action == "silence" for act in blueprint.timeline.acts)
    )
    if not expired or (expected and ledger is None):
        return []
    rate = float(f"{expired / max(steps, 1):.1g}")
    note = f"rewards expired, about {rate:,g} a step: they came too late to be learned from"
    if ledger is not None:
        note += f"; raise learning.ledger from {ledger}, or leave it out to have it derived"
    return [note]


def unused(settings: Settings) -> dict[str, str]:
    """The settings and whole tables that the other settings leave with no effect, and when so.

    For example `{"timing.period": "unless timing.mode is 'clocked'", "critic": ...}`.
    """
    timing, learning, rule = settings.timing, settings.learning, rule_of(settings)
    idle = dict.fromkeys(rule.ignores, f"under {rule.subject}")
    for name, other in RULES.items():
        if other.section and other.section != rule.section:
            idle[other.section] = f"without {other(name).subject}"
    if timing.mode != "clocked":
        for name in ("period", "drift", "clock", "slowdown"):
            idle[f"timing.{name}"] = "unless timing.mode is 'clocked'"
    else:
        idle["timing.window"] = "on clocks"
        if not timing.stragglers:
            idle["timing.slowdown"] = "without timing.stragglers"
    if settings.network.spikes != "active":
        idle.setdefault("network.fade", "unless network.spikes is 'active'")
    credit, under_credit = rule.credit(learning), f"under learning.credit = {learning.credit!r}"
    if credit in (Credit.ALIGNED, Credit.TRACE):
        idle["learning.gather"] = under_credit
    if credit == Credit.TRACE:
        idle["learning.ledger"] = under_credit
    if learning.critic is False:
        idle["critic"] = "without learning.critic"
    elif learning.critic:
        idle["learning.baseline"] = "with learning.critic"
    return idle


def _unused_on_this_graph(blueprint: Blueprint) -> dict[str, str]:
    idle = {}
    for way in ("spike", "reward"):
        for name, needed in NEEDS.items():
            if not blueprint.timeline.ever_has(way, needed):
                idle[f"timing.{way}.{name}"] = f"without {needed}"
    if not (blueprint.settings.network.leak or blueprint.topology.node_attributes.get("leak")):
        idle["network.reset"] = "without network.leak"
    if not blueprint.topology.cyclic:
        for name in ("feedback_discount", "feedback_rate", "horizon"):
            idle[f"learning.{name}"] = "on a graph without cycles"
    elif blueprint.settings.learning.horizon == 0:
        idle["learning.feedback_discount"] = "while learning.horizon is 0"
    return idle


def _idle_settings(blueprint: Blueprint) -> list[str]:
    """One note for each reason why settings that differ from their defaults have no effect."""
    settings, topology, env = blueprint.settings, blueprint.topology, blueprint.env
    idle = unused(settings) | _unused_on_this_graph(blueprint)
    usual = settings
    for key in idle:
        usual = _with(usual, key, attrgetter(key)(Settings()))
    # A stored run's settings hold the values that were derived for it, and those are no changes.
    usual = resolved(blueprint.rule.prepare(usual, env), env, topology)
    changed: dict[str, list[str]] = {}
    for entry, when in idle.items():
        names = getattr(attrgetter(entry)(settings), "__struct_fields__", ())
        for key in [f"{entry}.{name}" for name in names] or [entry]:
            if attrgetter(key)(settings) != attrgetter(key)(usual):
                changed.setdefault(when, []).append(key)
    notes = [
        f"{', '.join(keys)} {'have' if len(keys) > 1 else 'has'} no effect {when}"
        for when, keys in changed.items()
    ]
    if topology.node_attributes.get("period") and settings.timing.mode != "clocked":
        notes.append("the nodes' periods have no effect unless timing.mode is 'clocked'")
    for way, prefix in ATTRIBUTE_PREFIXES.items():
        for name, needed in NEEDS.items():
            given = np.nan_to_num(topology.edge_attributes.get(prefix + name, 0)).any()
            if given and not blueprint.timeline.ever_has(way, needed):
                notes.append(f"the edges' {prefix}{name} has no effect without {needed}")
    return notes


def _with(section: Any, key: str, value: Any) -> Any:
    name, _, rest = key.partition(".")
    return replace(section, **{name: _with(getattr(section, name), rest, value) if rest else value})
