"""Settings that were changed, but that the rest of the experiment leaves with no effect.

They are noted rather than refused, so that a sweep can vary the mode or the rule around them.
"""

from collections.abc import Iterator
from operator import attrgetter
from typing import TYPE_CHECKING

from msgspec.structs import replace

from weightmax.agents.credit import Credit
from weightmax.config.defaults import resolved
from weightmax.config.settings import Critic, Settings

if TYPE_CHECKING:
    from weightmax.building.blueprint import Blueprint


def notes(blueprint: "Blueprint") -> list[str]:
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


def _idle(blueprint: "Blueprint") -> Iterator[tuple[list[str], str]]:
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
