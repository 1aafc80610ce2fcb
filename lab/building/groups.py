"""Which kind of agent, unit and payment rule each node has, and loading the user's own."""

import copy
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any

import numpy as np

from weightmax.agents.contract import Agent, Place
from weightmax.agents.errors import InputError
from weightmax.agents.rng import key_for
from weightmax.config.settings import Group, Settings
from weightmax.envs.text.names import nearest
from weightmax.jit.compile import Callback
from weightmax.plugins.imports import described, find
from weightmax.runtime.graph.topology import Topology

_PARTS = ("agent", "unit", "payment")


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

    def adapted(self, adapt: Callable[[Any], Callback]) -> Callback:
        function = self.load()
        try:
            return adapt(function)
        except InputError as error:
            raise self.refusal(str(error)) from None

    def agent(self, place: Place) -> Agent:
        maker = self.load()
        if Agent not in getattr(maker, "__mro__", ()):
            raise self.refusal("expected a subclass of weightmax.PythonAgent")
        try:
            agent: Agent = maker(place, **copy.deepcopy(dict(self.options)))
        except Exception as error:
            raise self.refusal(f"making {place.name!r} raised {described(error)}") from error
        if not hasattr(agent, "ports"):
            raise self.refusal("its __init__ must call super().__init__(place)")
        agent.learned(), agent.state()  # what cannot be saved is refused now, not hours later
        return agent


def groups_of(settings: Settings, topology: Topology) -> dict[str, list[int]]:
    """The nodes in each group. With the same seed, a larger share includes a smaller one."""
    groups = {}
    for name, group in settings.network.groups.items():
        nodes = np.array(_matching(f"network.groups.{name}.nodes", group, topology), np.int64)
        lots = key_for(settings.seed, zlib.crc32(name.encode()), nodes)
        groups[name] = sorted(nodes[np.argsort(lots)[: round(group.share * len(nodes))]].tolist())
    return groups


def _matching(key: str, group: Group, topology: Topology) -> list[int]:
    if group.nodes is None:
        return list(range(topology.sensors, topology.first_output))
    nodes = {name: node for node, name in enumerate(topology.names) if node >= topology.sensors}
    members: set[int] = set()
    for pattern in map(str, [group.nodes] if isinstance(group.nodes, str) else group.nodes):
        names = [pattern] if pattern in nodes else [n for n in nodes if fnmatchcase(n, pattern)]
        if not names:
            raise InputError(
                f"{key} has {pattern!r}, which matches no hidden or output node."
                f"{nearest(pattern, nodes)}"
            )
        members.update(nodes[name] for name in names)
    return sorted(members)


def kinds_of(settings: Settings, topology: Topology) -> dict[str, dict[int, Plugin]]:
    """By part and node. A group overrides the graph, and a later group an earlier one."""
    kinds = {
        part: {
            node: Plugin(given, f"the {part} of node {topology.names[node]!r}")
            for node, given in topology.node_attributes.get(part, {}).items()
        }
        for part in _PARTS
    }
    for name, nodes in groups_of(settings, topology).items():
        group, key = settings.network.groups[name], f"network.groups.{name}"
        if group.agent is None and group.options:
            raise InputError(f"{key}.options are for an agent, but {key}.agent is missing")
        if group.agent is not None and (group.unit or group.payment):
            raise InputError(f"{key}.agent replaces the neuron, so it takes no unit or payment")
        if group.unit or group.payment:
            kinds["agent"] = {node: kinds["agent"][node] for node in kinds["agent"].keys() - nodes}
        for part in _PARTS:
            if (given := getattr(group, part)) is not None:
                kinds[part] |= dict.fromkeys(nodes, Plugin(given, f"{key}.{part}", group.options))
    return kinds
