"""Notes: what a user should know about a run, though it is no error.

Some are known beforehand, such as late actions and settings that have no effect. Those settings are
noted rather than refused, so that a sweep can vary the mode or the rule around them. Others are
found by running. `Simulation.notes` joins the two kinds, and each `Result` carries them.
"""

import sys
import warnings
from collections.abc import Iterator
from operator import attrgetter

import numpy as np
from msgspec.structs import replace

from weightmax.agents.credit import Credit
from weightmax.building import cnr_layout
from weightmax.building.blueprint import Blueprint
from weightmax.config.defaults import resolved
from weightmax.config.settings import Critic, Settings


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
    settings, topology, plan = blueprint.settings, blueprint.topology, blueprint.plan
    notes = []
    if late := plan.steps_late:
        notes.append(
            f"actions arrive up to {late} {'step' if late == 1 else 'steps'} late: timing.step is "
            f"{plan.step}, and an action can take {plan.action_latency} ticks"
        )
    if unreached := int(np.isinf(topology.hops).sum()):
        notes.append(f"no sensor reaches {unreached} of the neurons")
    if settings.timing.mode == "reactive" and (never_woken := topology.unstirred):
        notes.append(f"only feedback reaches {never_woken} of the neurons, so they never fire")
    return notes + _idle_settings(blueprint) + cnr_layout.notes(settings, blueprint.env)


def on_expired_rewards(blueprint: Blueprint, expired: int, steps: int) -> list[str]:
    """The rate has one digit, so that the runs of a sweep mostly share one note."""
    ledger = blueprint.settings.learning.ledger
    # Even with derived ledgers, a reward that goes round a cycle, that is broadcast before a
    # neuron's first firing, or that reaches a silenced neuron is meant to expire.
    expected = (
        blueprint.topology.cyclic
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


def _idle_settings(blueprint: Blueprint) -> list[str]:
    settings, topology = blueprint.settings, blueprint.topology
    plain = replace(settings, critic=Critic())
    usual, notes = Settings(critic=resolved(plain, blueprint.env, topology).critic), []
    for keys, when in _idle(blueprint):
        changed = [key for key in keys if attrgetter(key)(settings) != attrgetter(key)(usual)]
        if changed:
            notes.append(
                f"{', '.join(changed)} {'have' if changed[1:] else 'has'} no effect {when}"
            )
    if topology.node_attributes.get("period") and settings.timing.mode != "clocked":
        notes.append("the nodes' periods have no effect unless timing.mode is 'clocked'")
    return notes


def _idle(blueprint: Blueprint) -> Iterator[tuple[list[str], str]]:
    timing, learning = blueprint.settings.timing, blueprint.settings.learning
    if timing.mode != "clocked":
        keys = ["timing.period", "timing.drift", "timing.clock", "timing.slowdown"]
        yield keys, "unless timing.mode is 'clocked'"
    else:
        yield ["timing.window"], "on clocks"
        if not timing.stragglers:
            yield ["timing.slowdown"], "without timing.stragglers"
    for way in ("spike", "reward"):
        phases = [getattr(phase, way) for phase in (blueprint.edges, *blueprint.timeline.acts)]
        if not any(links.jitter.any() for links in phases if links):
            yield [f"timing.{way}.tail"], "without jitter"
        if not any(links.loss.any() for links in phases if links):
            yield [f"timing.{way}.burst"], "without loss"

    under_rule = f"under learning.rule = {learning.rule!r}"
    if blueprint.credit == Credit.ACTION_TICK:
        yield ["learning.credit", "learning.gather"], under_rule
    elif blueprint.credit != Credit.RECEIPT:
        keys = ["learning.gather"] + ["learning.ledger"] * (blueprint.credit == Credit.TRACE)
        yield keys, f"under learning.credit = {learning.credit!r}"
    if learning.rule not in ("weight-max", "cnr"):
        yield ["learning.norm"], under_rule
    if not blueprint.topology.cyclic:
        yield ["learning.feedback_discount"], "on a graph without cycles"
    if not learning.critic:
        yield [f"critic.{name}" for name in Critic.__struct_fields__], "without learning.critic"
