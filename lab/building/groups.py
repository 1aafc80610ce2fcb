"""Which agent, unit and payment rule each node has, and loading the user's own."""

import copy
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from weightmax.agents.contract import Agent, Place
from weightmax.agents.errors import InputError
from weightmax.agents.python.adapters import own_rule
from weightmax.agents.python.signature import PARTS, defaults_of
from weightmax.agents.replaced import OwnRule
from weightmax.agents.rng import key_for
from weightmax.config.settings import Group, Settings
from weightmax.envs.text.names import nearest
from weightmax.plugins.imports import described, find
from weightmax.runtime.graph.selection import matching, random_share
from weightmax.runtime.graph.topology import Topology

_PARTS = ("agent", *PARTS)


@dataclass(frozen=True)
class Plugin:
    """A name, a class or a function, with where the user gave it."""

    given: Any
    subject: str
    options: Mapping[str, Any] = field(default_factory=dict)

    @property
    def is_own(self) -> bool:
        return callable(self.given) or ":" in str(self.given)

    def refusal(self, reason: str) -> InputError:
        shown = getattr(self.given, "__qualname__", self.given)
        return InputError(f"{self.subject} = {shown!r}: {reason}")

    def load(self) -> Any:
        if not self.is_own:
            raise self.refusal("expected module:Name")
        return self.given if callable(self.given) else find(str(self.given), self.subject)

    def rule(self, part: str) -> OwnRule:
        function = self.load()
        try:
            return own_rule(function, part, self.options)
        except InputError as error:
            raise self.refusal(str(error)) from None

    def agent(self, place: Place) -> Agent:
        maker = self.load()
        if Agent not in getattr(maker, "__mro__", ()):
            raise self.refusal("expected a subclass of weightmax.PythonAgent or TaskAgent")
        try:
            agent: Agent = maker(place, **copy.deepcopy(dict(self.options)))
        except Exception as error:
            raise self.refusal(f"making {place.name!r} raised {described(error)}") from error
        if not hasattr(agent, "ports"):
            raise self.refusal("its __init__ must call super().__init__(place)")
        agent.learned()
        if agent.storable:
            agent.state()  # what cannot be saved is refused now, not hours later
        return agent


def check_options(settings: Settings) -> None:
    """Refuse an option that none of its group's functions takes."""
    for name, group in settings.network.groups.items():
        if group.agent is not None or not group.options:
            continue
        key = f"network.groups.{name}"
        plugins = (Plugin(getattr(group, part), f"{key}.{part}") for part in PARTS)
        taken = [option for one in plugins if one.is_own for option in defaults_of(one.load())]
        for option in group.options:
            if option not in taken:
                raise InputError(
                    f"{key}.options.{option}: the group has no agent, and no function of your own "
                    f"with a default for that argument.{nearest(option, taken)}"
                )


def groups_of(settings: Settings, topology: Topology) -> dict[str, list[int]]:
    """The nodes in each group. With the same seed, a larger share includes a smaller one."""
    groups = {}
    for name, group in settings.network.groups.items():
        nodes = candidates_of(name, group, topology)
        draws = key_for(settings.seed, zlib.crc32(name.encode()), nodes)
        groups[name] = random_share(nodes, group.share, draws).tolist()
    return groups


def candidates_of(name: str, group: Group, topology: Topology) -> NDArray[np.int64]:
    """The nodes from which a group's share is picked."""
    if group.nodes is None:
        return np.arange(topology.sensors, topology.first_output)
    key, neurons = f"network.groups.{name}.nodes", topology.names[topology.sensors :]
    wanted = matching(key, group.nodes, neurons, "hidden or output node")
    return np.flatnonzero(wanted) + topology.sensors


def plugins_of(settings: Settings, topology: Topology) -> dict[str, dict[int, Plugin]]:
    """What nodes have in place of the usual, as in `plugins["unit"][node]`.

    A group overrides the graph's attributes, and a later group an earlier one.
    """
    plugins = {
        part: {
            node: Plugin(given, f"the {part} of node {topology.names[node]!r}")
            for node, given in topology.node_attributes.get(part, {}).items()
        }
        for part in _PARTS
    }
    for name, nodes in groups_of(settings, topology).items():
        group, key = settings.network.groups[name], f"network.groups.{name}"
        if any(getattr(group, part) for part in PARTS):
            if group.agent is not None:
                raise InputError(f"{key}.agent replaces the neuron, so it takes no unit or rule")
            plugins["agent"] = {
                node: plugins["agent"][node] for node in plugins["agent"].keys() - nodes
            }
        for part in _PARTS:
            if (given := getattr(group, part)) is not None:
                plugins[part] |= dict.fromkeys(nodes, Plugin(given, f"{key}.{part}", group.options))
    return plugins
