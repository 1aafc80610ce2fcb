"""The learning rules. Each is one class here, with its name in `RULES` at the foot of the file.

`Rule` lists all that the rest of the package asks of a rule: which agents it makes, whom it pays,
how it credits, what it checks and which settings it ignores. A rule overrides only where it differs
from Weight Maximization. Under this one neurons would pay nobody, so only the outputs would learn:

    class Readout(Rule):
        ignores = ("learning.norm",)

        def payment(self, learning):
            return None

With the row `"readout": Readout` in `RULES`, `learning.rule = "readout"` runs it.
"""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces
from msgspec.structs import asdict, replace

from weightmax.agents import payments, units
from weightmax.agents.cnr import ACTIVE_ABOVE, Arbiter, Bidder
from weightmax.agents.contract import Agent, Place
from weightmax.agents.credit import Credit
from weightmax.agents.errors import InputError
from weightmax.agents.neuron import Traits
from weightmax.config.defaults import with_defaults
from weightmax.config.settings import Learning, Network, Settings
from weightmax.envs.grid.env import Grid
from weightmax.envs.hosted import Env
from weightmax.envs.spaces import continuous_sensors
from weightmax.envs.text.names import nearest
from weightmax.jit.compile import Entry
from weightmax.runtime.graph.topology import Topology, layered
from weightmax.runtime.timing.settings import Timing

_NEURON_NUMBERS = [
    f"{section}.{trait.name}"
    for section, kind in [("network", Network), ("learning", Learning)]
    for trait in fields(Traits)
    if isinstance(trait.default, float | int) and trait.name in kind.__struct_fields__
]


class Rule:
    """What a learning rule decides. The answers given here are those of Weight Maximization."""

    makes_neurons: ClassVar[bool] = True
    """If not, `agent` makes every node."""
    hidden_unit: ClassVar[Entry | None] = None
    """In place of `network.unit`."""
    broadcasts: ClassVar[bool] = False
    """The world pays every neuron, and not only the outputs."""
    takes_own_payments: ClassVar[bool] = False
    """Whether a user's payment rule may replace `payment`."""
    ignores: ClassVar[tuple[str, ...]] = ()
    """The settings that have no effect under this rule."""
    section: ClassVar[str | None] = None
    """A table of the settings that only this rule reads."""

    def __init__(self, name: str) -> None:
        self.subject = f"learning.rule = {name!r}"
        """How errors and notes name the rule."""

    def prepare(self, settings: Settings, env: Env) -> Settings:
        """Refuse the settings and environments that do not suit, and fill in its own defaults."""
        return settings

    def topology(self, settings: Settings, env: Env, outputs: int, sensors: int) -> Topology:
        """The network, if the user gives no graph."""
        return layered(sensors, settings.network.hidden, outputs)

    def check_topology(self, topology: Topology, env: Env) -> None:
        """Refuse a network that does not suit."""

    def timing(self, timing: Timing) -> Timing:
        """The timing that the run is planned with."""
        return timing

    def agent(self, settings: Settings, place: Place, is_output: bool) -> Agent:
        """The agent at one node, for a rule that makes no neurons."""
        raise NotImplementedError

    def payment(self, learning: Learning) -> Entry | None:
        """What a neuron pays its suppliers; None for nothing."""
        return payments.squared_norm if learning.norm == 2 else payments.power_norm

    def credit(self, learning: Learning) -> Credit:
        """Which of a neuron's firings a reward pays for."""
        return Credit.ACTION_TICK if self.broadcasts else Credit[learning.credit.upper()]

    def notes(self, env: Env) -> list[str]:
        """What a user should know about running it in this environment."""
        return []

    def metrics(self, env: Env, topology: Topology, agents: Mapping[str, Any]) -> dict[str, float]:
        """Its own figures for a result."""
        return {}


class WeightMax(Rule):
    """Each neuron pays a supplier for the growth of its weight on that supplier."""

    takes_own_payments = True


class GlobalReinforce(Rule):
    """The baseline: every neuron learns from the world's own reward, and pays nobody."""

    broadcasts = True
    ignores = ("learning.credit", "learning.gather", "learning.norm")

    def payment(self, learning: Learning) -> None:
        return None


class Backprop(Rule):
    """A reference that is not local: rectified linear units, paid the slope of the reward."""

    hidden_unit = units.relu
    ignores = ("learning.norm",)

    def prepare(self, settings: Settings, env: Env) -> Settings:
        if settings.timing.mode != "lockstep":
            raise InputError(
                f"{self.subject} is a non-local reference, "
                "and runs only with timing.mode = 'lockstep'"
            )
        if settings.learning.trace_decay:
            raise InputError(f"{self.subject} needs learning.trace_decay = 0")
        network = with_defaults(settings.network, unit="bernoulli")
        self._check_unit("network.unit", network.unit)
        return replace(settings, network=network)

    def check_topology(self, topology: Topology, env: Env) -> None:
        for node, unit in topology.node_attributes.get("unit", {}).items():
            if topology.sensors <= node < topology.first_output:
                self._check_unit(f"the unit of node {topology.names[node]!r}", unit)

    def _check_unit(self, key: str, unit: Any) -> None:
        if str(unit).lower() != "bernoulli":
            raise InputError(f"{self.subject} has its own hidden units, but {key} = {unit!r}")

    def payment(self, learning: Learning) -> Entry:
        return payments.gradient


class StraightThrough(Backprop):
    """Backpropagation through Bernoulli units, as if each gave its mean."""

    hidden_unit = units.straight_through


class Cnr(Rule):
    """Zuters's Coupled-Weight Neural Reinforcement: a bidder for each action, and an arbiter."""

    makes_neurons = False
    section = "cnr"
    ignores = (
        *(f"network.{name}" for name in ("hidden", "unit", "spikes", "fade")),
        *(f"network.{name}" for name in ("weight_scale", "recent_actions")),
        *(f"learning.{name}" for name in ("rate", "optimizer", "discount", "spike_budget")),
        *_NEURON_NUMBERS,
    )

    def prepare(self, settings: Settings, env: Env) -> Settings:
        learning, cnr = settings.learning, settings.cnr
        if settings.network.recent_actions:
            raise InputError(f"{self.subject} has no use for network.recent_actions; leave it out")
        self._check_spaces(env)
        for name in ("critic", "normalize", "scale_one_hots", "baseline", "payment"):
            if getattr(learning, name):
                raise InputError(f"{self.subject} has no use for learning.{name}; leave it out")
        if cnr.plain is None:
            cnr = replace(cnr, plain=float(getattr(env.unwrapped, "plain", 0.0)))
        if not np.float32(cnr.plain or 0) < np.float32(cnr.best):
            raise InputError(f"cnr.plain = {cnr.plain} must be below cnr.best = {cnr.best}")
        learning = replace(
            learning, critic=False, resets=False, normalize=False, rate=learning.rate or 0.0
        )
        if settings.network.deterministic:
            cnr = replace(cnr, explore=0.0)
        # The paper's form of choice keeps the plain defaults.
        network = with_defaults(settings.network, last_logit="zero", recent_actions=0)
        return replace(settings, network=network, learning=learning, cnr=cnr)

    def _check_spaces(self, env: Env) -> None:
        if not isinstance(env.action_space, spaces.Discrete):
            raise InputError(f"{self.subject} needs Discrete actions, not {env.action_space}")
        if (continuous := continuous_sensors(env.observation_space)).any():
            flat = spaces.flatten_space(env.observation_space)
            assert isinstance(flat, spaces.Box)
            if (flat.low[continuous] < -1).any() or (flat.high[continuous] > 1).any():
                raise InputError(
                    f"{self.subject} needs observations that are on or off, not "
                    f"{env.observation_space}; wrap the environment so that it gives Discrete or "
                    "MultiBinary ones"
                )

    def topology(self, settings: Settings, env: Env, outputs: int, sensors: int) -> Topology:
        actions = spaces.flatdim(env.action_space)
        layers = layered(sensors, [actions], 1)
        names = [*layers.names[:sensors], *(f"action{i}" for i in range(actions)), "arbiter"]
        return Topology(names, sensors, 1, layers.source, layers.target)

    def check_topology(self, topology: Topology, env: Env) -> None:
        """A user's own graph may leave out sensor edges and set each edge's timing."""
        hidden, actions = topology.first_output - topology.sensors, spaces.flatdim(env.action_space)
        to_arbiter = topology.target == topology.first_output
        from_sensor = topology.source < topology.sensors
        wrong = (to_arbiter == from_sensor) | (topology.source == topology.first_output)
        if wrong.any():
            raise InputError(
                f"{self.subject} has edges only from sensors to action agents and from those to "
                f"the arbiter, but the graph has {topology.edge_name(int(np.argmax(wrong)))}"
            )
        if not hidden == to_arbiter.sum() == actions:
            raise InputError(
                f"{self.subject} needs one hidden node for each of the {actions} actions, each "
                f"with an edge to the output; the graph has {hidden} hidden nodes and "
                f"{to_arbiter.sum()} such edges"
            )

    def timing(self, timing: Timing) -> Timing:
        """A verdict takes one hop more than an observation, so bidders wait a tick longer."""
        if timing.mode != "reactive" or timing.window is not None:
            return timing
        return replace(timing, window=timing.spike.spread + timing.spike.jitter + 1)

    def agent(self, settings: Settings, place: Place, is_output: bool) -> Agent:
        return (Arbiter if is_output else Bidder)(place, asdict(settings.cnr))

    def notes(self, env: Env) -> list[str]:
        if not continuous_sensors(env.observation_space).any():
            return []
        return [f"CNR reads an observation as on above {ACTIVE_ABOVE}, and otherwise as off"]

    def metrics(self, env: Env, topology: Topology, agents: Mapping[str, Any]) -> dict[str, float]:
        """On a grid world, its greedy policy can be read from its bids."""
        grid, nodes = env.unwrapped, range(topology.sensors, topology.first_output)
        bidders = {node: agents[topology.names[node]] for node in nodes}
        if not (
            isinstance(grid, Grid)
            and env.observation_space is grid.observation_space
            and all(isinstance(bidder, Bidder) for bidder in bidders.values())
        ):
            return {}
        bids = np.zeros(grid.moves.pays.shape)
        for action, (node, bidder) in enumerate(bidders.items()):
            bids[topology.source[topology.target == node], action] = bidder.bids
        return {"optimal_share": grid.moves.optimal_share(bids)}


RULES: dict[str, type[Rule]] = {
    "weight-max": WeightMax,
    "global-reinforce": GlobalReinforce,
    "ste": StraightThrough,
    "backprop": Backprop,
    "cnr": Cnr,
}


def rule_of(settings: Settings) -> Rule:
    """The rule that `learning.rule` names."""
    if (name := settings.learning.rule) not in RULES:
        known = ", ".join(map(repr, RULES))
        raise InputError(
            f"learning.rule = {name!r}: expected one of {known}.{nearest(name, RULES)}"
        )
    return RULES[name](name)
