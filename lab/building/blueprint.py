"""An experiment worked out in full, before any agent is made."""

from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from weightmax.agents.credit import Credit
from weightmax.agents.errors import InputError
from weightmax.building.compatibility import translated, with_old_edges
from weightmax.building.groups import groups_of
from weightmax.building.network import check_forward_path, topology_of
from weightmax.building.recent_actions import (
    MOST_BY_DEFAULT,
    before_action_sensors,
    with_action_sensors,
)
from weightmax.building.rules import Rule, rule_of
from weightmax.config.defaults import check_combinations, filled_in, resolved, with_defaults
from weightmax.config.settings import Env as EnvSettings
from weightmax.config.settings import Settings
from weightmax.envs.hosted import Env, check_env, make_env
from weightmax.envs.spaces import Actions, actions_of, sensor_count
from weightmax.jit.simd import padded
from weightmax.plugins.imports import import_for_env
from weightmax.runtime.graph.topology import Topology
from weightmax.runtime.interventions.settings import with_dormant_edges
from weightmax.runtime.interventions.timeline import Timeline, timeline_of
from weightmax.runtime.post.fading import lifetime
from weightmax.runtime.timing.edges import Edges, edges_of
from weightmax.runtime.timing.plan import Plan, plan_of
lazy from weightmax.runtime.graph.convert import Graph


@dataclass(frozen=True)
class Blueprint:
    settings: Settings
    rule: Rule
    env: Env
    actions: Actions
    topology: Topology
    edges: Edges
    timeline: Timeline
    plan: Plan
    from_graph: bool
    given: Settings
    """`settings` before those left on auto were filled in."""

    @property
    def credit(self) -> Credit:
        return self.rule.credit(self.settings.learning)

    @property
    def fade(self) -> float:
        """Of hidden neurons' spikes; 0 if they are held until they are replaced."""
        return _fade_of(self.settings, self.rule)

    @property
    def by_receipt(self) -> bool:
        """Whether a reward's label picks a firing, rather than counting hops."""
        return self.credit in (Credit.RECEIPT, Credit.ACTION_TICK)

    @property
    def hop_limit(self) -> int:
        """A reward may go round a cycle about once. Without cycles there is nothing to count."""
        return 2 * self.plan.longest_path if self.topology.cyclic else 1

    @property
    def rows(self) -> NDArray[np.int64]:
        """Of weights, by node."""
        rows = np.ones(self.topology.count, np.int64)
        rows[: self.topology.sensors] = 0
        for node, choices in enumerate(self.actions.choices, self.topology.first_output):
            if choices:
                each = choices > 2 and self.settings.network.last_logit == "learned"
                rows[node] = choices if each else choices - 1
        return rows

    @property
    def ledger(self) -> NDArray[np.int64]:
        """Entries, by node."""
        chosen = 1 if self.credit == Credit.TRACE else self.settings.learning.ledger
        count = self.topology.count
        ledger = np.full(count, chosen) if chosen else self.plan.ledger[:count].copy()
        ledger[: self.topology.sensors] = 0
        return ledger

    @property
    def open_rewards(self) -> NDArray[np.int64]:
        """By node, the most labels under which rewards can be waiting at once."""
        plan, count = self.plan, self.topology.count
        firings, beat = plan.ledger[:count], plan.longest_beat[:count]
        if self.credit == Credit.RECEIPT:
            # Those that can be paid for, twice over for the ones that age while they wait.
            period = np.ceil(plan.period[:count]).astype(np.int64)
            labels = 2 * np.minimum(firings, self.ledger + plan.gather[:count] + period)
        elif self.credit == Credit.ACTION_TICK:
            # A broadcast comes every step, however seldom the neuron fires.
            jitter = self.timeline.reward_range
            labels = np.maximum(2 * firings, (beat + jitter) // plan.step + 1)
        else:
            labels = np.full(count, self.hop_limit)
        labels[: self.topology.sensors] = 0
        return labels  # type: ignore[no-any-return]

    @property
    def ledger_bytes(self) -> int:
        width = padded(np.diff(self.topology.first_input) + 1.0)
        return int((4 * self.ledger * (self.rows + 1) * width).sum())

    @property
    def spikes_under_way(self) -> float:
        """About how many, at any time, on the edges where each takes memory of its own."""
        plan, spike = self.plan, self.edges.spike
        gap = np.where(plan.period > 0, plan.period, np.maximum(plan.window + 1, plan.step))
        gap[: self.topology.sensors] = plan.step
        own = np.flatnonzero(~spike.steady & ~self.edges.mute)
        ticks = spike.usual[own]
        return float((ticks * (1 - spike.loss[own]) / gap[self.edges.source[own]]).sum())

    @property
    def groups(self) -> dict[str, list[str]]:
        """The names of the nodes in each of `network.groups`."""
        names, groups = self.topology.names, groups_of(self.settings, self.topology)
        return {group: [names[node] for node in nodes] for group, nodes in groups.items()}

    @property
    def derived(self) -> dict[str, Any]:
        """By dotted key, the values that were worked out for the settings left on auto."""
        topology, plan = self.topology, self.plan
        derived = dict(filled_in(self.given, self.settings))
        for key, values in [
            ("timing.step", np.array([plan.step])),
            ("timing.window", plan.window[topology.sensors : topology.count]),
            ("learning.gather", plan.gather[topology.sensors : topology.first_output]),
            ("learning.ledger", self.ledger[topology.sensors :]),
        ]:
            if attrgetter(key)(self.settings) is None and len(values):
                least, most = int(np.min(values)), int(np.max(values))
                derived[key] = least if least == most else f"{least} to {most}, by neuron"
        if plan.due.any() and "timing.window" in derived:
            derived["timing.window"] = "until the slowest forward input is due"
        if plan.paid_after.any():
            derived["learning.gather"] = "until the slowest forward reward is due"
        return derived

    def sizes(self) -> dict[str, Any]:
        topology, plan = self.topology, self.plan
        neurons = slice(topology.sensors, topology.count)
        return {
            "sensors": topology.sensors,
            "neurons by depth": np.bincount(topology.depth[neurons])[1:].tolist(),
            "edges": len(topology.source),
            "feedback edges": int(topology.feedback.sum()),
            "weights": int((self.rows * (np.diff(topology.first_input) + 1)).sum()),
            "ticks per step": plan.step,
            "ticks from observation to action": plan.action_latency,
            "ticks from firing to last reward": int(plan.worst_round_trip[neurons].max()),
            "entries in the longest ledger": int(self.ledger[neurons].max()),
            "bytes in all ledgers": self.ledger_bytes,
        }


def _fade_of(settings: Settings, rule: Rule) -> float:
    network = settings.network
    return network.fade or 0.0 if network.spikes == "active" and rule.makes_neurons else 0.0


def named_env(named: EnvSettings) -> tuple[Env, EnvSettings]:
    """A new environment, and its settings in the form that a run folder can keep."""
    if named.id is None:
        raise InputError("env.id is missing: name a Gymnasium environment, or pass one as `env`")
    import_for_env(named.id)
    env = make_env(named.id, named.options)
    options = named.options | getattr(env.unwrapped, "portable_options", {})
    return env, replace(named, options=options)


def blueprint_of(
    settings: Settings, graph: Graph | Topology | None = None, env: Env | None = None
) -> Blueprint:
    """Without an `env`, it makes the one that the settings name, for the caller to close."""
    with ExitStack() as on_failure:
        named = EnvSettings()
        if env is None:
            env, named = named_env(settings.env)
            on_failure.callback(env.close)
        check_env(env)
        blueprint = _worked_out(replace(settings, env=named), graph, env)
        on_failure.pop_all()
    return blueprint


def _worked_out(settings: Settings, graph: Graph | Topology | None, env: Env) -> Blueprint:
    given, rule = settings, rule_of(settings)
    if settings.steps is None and settings.episodes is None:
        settings = replace(settings, steps=getattr(env.unwrapped, "usual_steps", None))
    settings = rule.prepare(settings, env)
    actions = actions_of(env.action_space)
    usual = partial(rule.topology, settings, env, len(actions.units))
    topology = topology_of(settings, graph, env, actions, usual)
    from_graph = graph is not None or settings.network.graph is not None
    planned = partial(
        _planned, rule=rule, env=env, actions=actions, from_graph=from_graph, given=given
    )
    sensing_none = replace(settings, network=with_defaults(settings.network, recent_actions=0))
    if settings.network.recent_actions is not None or not remembers(settings, env):
        return planned(sensing_none, topology)
    # Only a plan shows how late the actions are, so a late network is planned a second time.
    known = before_action_sensors(settings.interventions, topology.names)
    blueprint = planned(replace(sensing_none, interventions=known), topology)
    late = min(blueprint.plan.steps_late, MOST_BY_DEFAULT)
    if late or known != settings.interventions:
        network = replace(settings.network, recent_actions=late)
        return planned(replace(settings, network=network), topology)
    return blueprint


def remembers(settings: Settings, env: Env) -> bool:
    """Whether a network senses its late actions by default. In a one-step task they are no use."""
    return settings.compatibility is None and not getattr(env.unwrapped, "one_step", False)


def _planned(
    settings: Settings,
    topology: Topology,
    *,
    rule: Rule,
    env: Env,
    actions: Actions,
    from_graph: bool,
    given: Settings,
) -> Blueprint:
    steps, sensors = settings.network.recent_actions or 0, sensor_count(env.observation_space)
    topology = with_action_sensors(topology, actions, steps, sensors)
    topology = with_dormant_edges(topology, settings.interventions, settings.seed)
    topology = with_old_edges(topology) if settings.compatibility else topology
    check_forward_path(topology)
    rule.check_topology(topology, env)
    settings = resolved(translated(settings, topology), env, topology)
    check_combinations(settings, topology)
    learning = settings.learning
    timing = rule.timing(settings.timing)
    edges = edges_of(
        topology,
        timing,
        settings.seed,
        critic=bool(learning.critic),
        pay_everyone=rule.broadcasts,
        feedback_discount=0 if learning.horizon == 0 else learning.feedback_discount,
        lookahead=(learning.critic and settings.critic.lookahead) or 0,
    )
    timeline = timeline_of(settings.interventions, topology, edges, timing, settings.seed)
    plan = plan_of(
        topology,
        edges,
        timing,
        settings.seed,
        learning.gather,
        horizon=learning.horizon,
        retimed=timeline.retimed,
        spike_lifetime=lifetime(_fade_of(settings, rule)),
        deadlines=settings.compatibility is None or timing.mode == "lockstep",
        # In a one-step task a late action answers the wrong question. Release 0.1.0 allowed it.
        never_late=getattr(env.unwrapped, "one_step", False) and settings.compatibility is None,
    )
    return Blueprint(
        settings, rule, env, actions, topology, edges, timeline, plan, from_graph, given
    )
