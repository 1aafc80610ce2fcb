"""Making the agents that a blueprint calls for, and joining them into a society."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from weightmax.agents import units
from weightmax.agents.contract import Agent, Place
from weightmax.agents.credit import Credit
from weightmax.agents.critic import Critic
from weightmax.agents.errors import InputError
from weightmax.agents.neuron import Neuron, Traits
from weightmax.agents.optimizer import Schedule
from weightmax.agents.python.agent import Inbox, Outbox, PythonAgent
from weightmax.agents.python.signature import PARTS
from weightmax.agents.replaced import OwnRule
from weightmax.agents.rng import Stream, key_for
from weightmax.building import limits
from weightmax.building.blueprint import Blueprint
from weightmax.building.first_weights import FirstWeights
from weightmax.building.groups import Plugin, check_options, plugins_of
from weightmax.config.defaults import by_depth
from weightmax.envs.scaling import Scales
from weightmax.envs.text.names import nearest
from weightmax.envs.world import World
from weightmax.jit.compile import Entry
from weightmax.runtime.society import Society

_TRAITS = [field.name for field in fields(Traits)]
_LONGEST_CALENDAR = 2**16
"""For alarms, which can be relayed. Messages get as long a calendar as they need."""


@contextmanager
def _without_collecting() -> Iterator[None]:
    """A large network is millions of objects, which Python would search for garbage many times."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()


@_without_collecting()
def assemble(blueprint: Blueprint) -> Society:
    settings, topology, edges = blueprint.settings, blueprint.topology, blueprint.edges
    maker = _AgentMaker(blueprint)
    agents = {node: maker.agent(node) for node in range(topology.sensors, topology.count)}
    names = list(topology.names)
    for name, agent in [("world", maker.world()), ("critic", maker.critic())]:
        if agent is not None:
            agents[len(names)] = agent
            names.append(topology.spare_name(name))
    period = int(np.max(settings.timing.period, initial=1))
    alarms = min(max(blueprint.plan.step, period), _LONGEST_CALENDAR)
    return Society(
        names,
        agents,
        edges,
        step=blueprint.plan.step,
        hop_limit=None if blueprint.by_receipt else blueprint.hop_limit,
        horizon=max(alarms, blueprint.timeline.longest_delay),
        changing=blueprint.timeline.changing,
        depth=_firing_order(blueprint),
    )


def _firing_order(blueprint: Blueprint) -> NDArray[np.int64]:
    """By node, a number that is near for those that fire and are paid at the same ticks."""
    plan = blueprint.plan
    if not plan.due.any():
        return blueprint.topology.depth
    return np.asarray(plan.due * (plan.paid_after.max() + 1) + plan.paid_after)


def check_agents(blueprint: Blueprint) -> None:
    """Raise what `assemble` would about the settings, without making any neuron."""
    maker = _AgentMaker(blueprint)
    for node in range(blueprint.topology.sensors, blueprint.topology.count):
        maker.check(node)
    maker.critic()


def _freeze(agent: PythonAgent) -> None:
    """No rewards come, but an agent may change its weights without them, as decay does."""
    on_mail = agent.on_mail

    def without_learning(inbox: Inbox, outbox: Outbox) -> None:
        before = {name: array.copy() for name, array in agent.learned().items()}
        on_mail(inbox, outbox)
        for name, array in agent.learned().items():
            array[...] = before[name]

    agent.on_mail = without_learning  # type: ignore[method-assign]


class _AgentMaker:
    def __init__(self, blueprint: Blueprint) -> None:
        limits.check(blueprint)
        check_options(blueprint.settings)
        self.blueprint, self.settings = blueprint, blueprint.settings
        self.plan, self.rule = blueprint.plan, blueprint.rule
        self.topology = topology = blueprint.topology
        self.layers = int(topology.depth.max())
        self.plugins = plugins_of(self.settings, topology)
        self.rows, self.ledger = blueprint.rows, blueprint.ledger
        self.credit, self.open_rewards = blueprint.credit, blueprint.open_rewards
        self.counts_hops = topology.cyclic and not blueprint.by_receipt
        self.consumers = np.bincount(topology.source, minlength=topology.count)
        self.keys = key_for(self.settings.seed, Stream.AGENT, np.arange(topology.count))
        self.weights = FirstWeights(blueprint, self.keys)
        self._has_sign = np.bincount(topology.source, topology.signs != 0, topology.count) > 0
        self._unusual = set(range(topology.first_output, topology.count)).union(
            *topology.node_attributes.values(), *self.plugins.values()
        )
        self._usual_traits: dict[tuple[int, bool], Traits] = {}

    def agent(self, node: int) -> Agent:
        if plugin := self.plugins["agent"].get(node):
            agent = plugin.agent(self.place(node))
            if self.settings.learning.frozen and isinstance(agent, PythonAgent):
                _freeze(agent)
            return agent
        if self.rule.makes_neurons:
            return Neuron(self.place(node), self.traits(node))
        for part in PARTS:
            if plugin := self.plugins[part].get(node):
                raise plugin.refusal(f"under {self.rule.subject} there are no neurons to take it")
        return self.rule.agent(self.settings, self.place(node), node >= self.topology.first_output)

    def check(self, node: int) -> None:
        if self.rule.makes_neurons and node not in self.plugins["agent"]:
            self.traits(node)
        else:
            self.agent(node)

    def _setting(self, node: int, name: str) -> Any:
        """A `learning` or `network` setting at one node: by its attribute, or else its depth."""
        section = "learning" if hasattr(self.settings.learning, name) else "network"
        value = getattr(getattr(self.settings, section), name)
        if isinstance(value, tuple):
            value = by_depth(f"{section}.{name}", value, self.layers)[self.topology.depth[node] - 1]
        return self.topology.node_attributes.get(name, {}).get(node, value)

    def place(self, node: int) -> Place:
        topology, plan = self.topology, self.plan
        inputs = slice(*topology.first_input[node : node + 2].tolist())
        suppliers, due = topology.source[inputs], int(plan.due[node])
        by_receipt = self.credit == Credit.RECEIPT
        return Place(
            name=topology.names[node],
            key=int(self.keys[node]),
            inputs=len(suppliers),
            consumers=int(self.consumers[node]),
            pays=bool(len(suppliers) and suppliers[-1] >= topology.sensors),
            weights=self.weights.by_node[node],
            ledger=int(self.ledger[node]),
            open_rewards=int(self.open_rewards[node]),
            counts_hops=self.counts_hops,
            gather=int(plan.gather[node]) if by_receipt else 0,
            paid_after=int(plan.paid_after[node]) if by_receipt else 0,
            passes_on=self._passes_on(node),
            window=int(plan.window[node]),
            period=float(plan.step if due else plan.period[node]),
            phase=float(due or plan.phase[node]),
            has_deadline=due > 0,
            poisson=self.settings.timing.clock == "poisson" and not due,
            step=plan.step,
            rate=self._rate(node),
            credit=self.credit,
            fade=self.blueprint.fade if node < topology.first_output else 0.0,
            lag=self._lag(node),
            input_rates=self.weights.input_rates(inputs),
            input_signs=self.weights.input_signs(inputs),
        )

    def _passes_on(self, node: int) -> tuple[int, int] | None:
        if not (self.topology.cyclic and self.settings.learning.horizon):
            return None
        if self.counts_hops:
            return (self.blueprint.hop_limit - 2,) * 2
        return int(self.plan.prompt[node]), int(self.plan.passed_on[node])

    def _rate(self, node: int) -> float:
        idle = self.settings.learning.frozen or "learning.rate" in self.rule.ignores
        return 0.0 if idle else float(self._setting(node, "rate"))

    def _lag(self, node: int) -> int:
        plan, by_tick = self.plan, self.credit == Credit.ACTION_TICK
        return int((plan.shortest_to_output if by_tick else plan.shortest_round_trip)[node])

    def traits(self, node: int) -> Traits:
        """The neurons at one depth share theirs, unless they have something of their own."""
        if node in self._unusual:
            return self._traits(node)
        kind = int(self.topology.depth[node]), bool(self._has_sign[node])
        if kind not in self._usual_traits:
            self._usual_traits[kind] = self._traits(node)
        return self._usual_traits[kind]

    def _traits(self, node: int) -> Traits:
        """A field of `Traits` that is not worked out here takes the setting of the same name."""
        learning, rate_end = self.settings.learning, self._setting(node, "rate_end")
        traits: dict[str, Any] = {
            "unit": self._unit(node),
            "trace": self._own_rule(node, "trace"),
            "update": self._own_rule(node, "update"),
            "payment": self._payment(node),
            "schedule": Schedule(self._rate(node), rate_end, learning.rate_steps or 0),
            "adam": learning.optimizer == "adam",
        }
        if node < self.topology.first_output:
            traits["entropy"] = 0.0
        else:
            traits |= {"leak": 0.0, "reset": False, "spike_price": 0.0, "spike_budget": None}
        names = [name for part in PARTS for name in getattr(traits[part], "state_names", ())]
        if twice := [name for name in names if names.count(name) > 1]:
            raise InputError(
                f"two functions of {self.topology.names[node]!r} have a state called {twice[0]!r}; "
                "each has its own, so give them different names"
            )
        by_name = {name: self._setting(node, name) for name in _TRAITS if name not in traits}
        return Traits(**traits, **by_name)

    def _unit(self, node: int) -> Entry | OwnRule:
        output, network = node - self.topology.first_output, self.settings.network
        usual = network.unit if output < 0 else self.blueprint.actions.units[output]
        plugin = self.plugins["unit"].get(node) or Plugin(usual, "network.unit")
        replacement = self.rule.hidden_unit if output < 0 else None
        if plugin.is_own and replacement:
            raise plugin.refusal(f"{self.rule.subject} brings its own hidden units")
        if plugin.is_own and network.deterministic:
            raise plugin.refusal("network.deterministic needs its mean, which is unknown")
        unit = replacement or units.UNITS.get(str(plugin.given).lower())
        choices = self.blueprint.actions.choices[output] if output >= 0 else 0
        if unit is None and not plugin.is_own:
            known, advice = ", ".join(units.UNITS), nearest(str(plugin.given), units.UNITS)
            raise plugin.refusal(f"expected one of {known}, or your own as module:Name.{advice}")
        if self.rows[node] != 1 and unit is not units.categorical:
            raise plugin.refusal(
                f"it must choose among {choices} actions, which takes 'categorical'"
            )
        advice = "set it to 'bernoulli' (a start_from makes its own unit the default)"
        if output < 0 and self.blueprint.fade and unit not in (None, units.bernoulli):
            raise plugin.refusal(f"active spikes need units that output 0 or 1; {advice}")
        if unit is units.signed and self._has_sign[node]:
            raise plugin.refusal(f"an output of -1 would undo its edges' signs; {advice}")
        if unit is None:
            return plugin.rule("unit")
        if choices and self.rows[node] == choices:
            unit = units.softmax
        if network.deterministic:
            return (units.MEANS if output < 0 else units.LIKELIEST)[unit]
        return unit

    def _own_rule(self, node: int, part: str) -> OwnRule | None:
        if (plugin := self.plugins[part].get(node)) and self.rule.hidden_unit:
            raise plugin.refusal(f"{self.rule.subject} follows the exact gradient")
        return plugin.rule(part) if plugin else None

    def _payment(self, node: int) -> Entry | OwnRule | None:
        learning = self.settings.learning
        usual = Plugin(learning.payment, "learning.payment") if learning.payment else None
        if plugin := self.plugins["payment"].get(node, usual):
            if not self.rule.takes_own_payments:
                raise plugin.refusal(f"{self.rule.subject} settles who is paid what")
            return plugin.rule("payment")
        return self.rule.payment(learning)

    def world(self) -> World:
        learning = self.settings.learning
        return World(
            self.blueprint.env,
            key=int(key_for(self.settings.seed, Stream.EPISODES)),
            step=self.plan.step,
            payees=len(self.blueprint.edges.payees),
            critic=bool(learning.critic),
            names_tick=self.credit == Credit.ACTION_TICK,
            resets=bool(learning.resets),
            remembered=self.settings.network.recent_actions or 0,
            scales=Scales(
                normalizing=bool(learning.normalize),
                scales_one_hots=bool(learning.scale_one_hots),
                rounds_first=self.settings.compatibility == "0.1.0",
                return_size=learning.return_size or 0.0,
                discount=learning.discount or 0.0,
                subtracts_mean=bool(learning.baseline and not learning.critic),
            ),
            learning=not learning.frozen,
        )

    def critic(self) -> Critic | None:
        learning, critic = self.settings.learning, self.settings.critic
        if not learning.critic:
            return None
        assert learning.discount is not None and critic.td_lambda is not None
        rates = by_depth("critic.rate", critic.rate, len(critic.hidden) + 1)
        ends = by_depth("critic.rate_end", critic.rate_end, len(rates))
        return Critic(
            key=int(key_for(self.settings.seed, Stream.CRITIC)),
            sizes=[self.topology.sensors, *critic.hidden],
            schedules=[
                Schedule(rate, end, critic.rate_steps or 0)
                for rate, end in zip(rates, ends, strict=True)
            ],
            payees=len(self.blueprint.edges.payees),
            discount=learning.discount,
            trace_decay=learning.discount * critic.td_lambda,
            lookahead=self.blueprint.edges.lookahead,
            step=self.plan.step,
        )
