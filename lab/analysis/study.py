"""An analysis from start to end: run each part on the trained network, and gather the tables."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
from gymnasium.wrappers import TimeLimit
from numpy.typing import NDArray

from weightmax.agents.errors import InputError
from weightmax.agents.neuron import Neuron
from weightmax.analysis import activity, gradient, pay
from weightmax.analysis.budget import FEWEST_GRADIENT_STEPS, Budget, usual_budget
from weightmax.analysis.contribution import COLUMNS, contributions, fewest_episodes
from weightmax.analysis.findings import Analysis
from weightmax.analysis.trials import ROOM_TO_SILENCE, Trials
from weightmax.building.blueprint import Blueprint
from weightmax.config.loading import Changes, changed_keys
from weightmax.config.validation import expect, nearest
from weightmax.envs.hosted import Env
from weightmax.envs.text.names import listing
from weightmax.evaluation import (
    Trained,
    frozen_blueprint,
    pick_episodes,
    simulation_of,
    trained_result,
)
from weightmax.intervals import Interval, interval
from weightmax.progress import share_bar
from weightmax.readout import norms_by_node
from weightmax.results import Result
from weightmax.simulation import Simulation
lazy from weightmax.runtime.graph.convert import Graph

_NOT_KEPT = "This run has no history of incomes, which release 0.1.0 did not keep"
_GROUPS_SHARE = 0.15
_SURE_GROUPS = 12
"""Up to this many groups are silenced however large the network is."""


def analyze(
    trained: Trained,
    changes: Changes | None = None,
    *,
    by: str | None = None,
    episodes: int | None = None,
    steps: int | None = None,
    seed: int = 0,
    graph: Graph | None = None,
    env: Env | None = None,
    progress: bool = False,
) -> Analysis:
    """Measure who contributes in a trained network, who is paid, and whether pay points uphill.

    The network runs as in `evaluate`, except that its neurons always sample, as in training.

    Args:
        trained: A `Result`, a `Simulation` or a finished run's folder.
        changes: Settings by dotted key, as for `evaluate`.
        by: What makes a group of neurons that is silenced together: "depth", "group" for
            `network.groups`, or an attribute of the graph's nodes. By default it is "group" if
            there are any, and else "depth".
        episodes: The most to play for contributions and Shapley values; 0 leaves them out.
        steps: How many to sample for the angle to the gradient; 0 leaves it out. Both default to
            what suits the network's size, so that the whole takes under a minute unless it is huge.
        seed: Picks the episodes, and the orders for the Shapley values.
        graph, env: As for `evaluate`.
        progress: Whether to show a progress bar.

    Returns:
        Tables and sentences. `report` draws them.

    Raises:
        InputError: An argument is wrong, or `evaluate` would refuse the run.
        SimulationError: The environment or an agent raised.

    Example:
        >>> analysis = weightmax.analyze(weightmax.run("mux6"))
        >>> analysis.neurons.select("name", "income", "contribution", "shapley")
    """
    expect("by", by, str | None, '"depth", "group" or the name of an attribute')
    for name, number in [("episodes", episodes), ("steps", steps), ("seed", seed)]:
        whole = isinstance(number, int | np.integer) and 0 <= number < 2**63
        if not whole and (number is not None or name == "seed"):
            raise InputError(f"{name} = {number!r:.80}: expected a whole number from 0 up")
    if steps and steps < FEWEST_GRADIENT_STEPS:
        raise InputError(f"steps = {steps}: expected 0, or at least {FEWEST_GRADIENT_STEPS:,}")
    result = trained_result(trained, changes, graph, env)
    with (
        frozen_blueprint(result, changes, graph, env, deterministic=False) as blueprint,
        share_bar(progress, "analysing") as show,
        ExitStack() as stack,
    ):
        study = _Study(result, blueprint, int(seed), show, stack)
        if changed := sorted(changed_keys(changes)):
            study.gaps["changes"] = f"For this analysis, {listing(changed)} differed from the run."
        return study.run(by, episodes, steps)


def _groupings(blueprint: Blueprint) -> dict[str, list[str]]:
    """For each way to group, every node's group."""
    topology = blueprint.topology
    ways = {name: [own or "(none)" for own in column] for name, column in topology.labels.items()}
    if groups := blueprint.groups:
        group_of = {name: group for group, names in groups.items() for name in names}
        ways["group"] = [group_of.get(name, "(none)") for name in topology.names]
    return ways | {"depth": [f"depth {depth}" for depth in topology.depth.tolist()]}


@dataclass
class _Study:
    result: Result
    blueprint: Blueprint
    seed: int
    show: Callable[[float], None]
    """Takes the share of the work that is done."""
    stack: ExitStack
    gaps: dict[str, str] = field(default_factory=dict)
    played: int = 0
    mean_return: Interval | None = None

    def run(self, by: str | None, episodes: int | None, steps: int | None) -> Analysis:
        topology, ways = self.blueprint.topology, _groupings(self.blueprint)
        by = ("group" if self.blueprint.groups else "depth") if by is None else by
        if by not in ways:
            known = ", ".join(map(repr, ways))
            raise InputError(f"by = {by!r}: this network has {known}.{nearest(by, ways)}")
        hidden = np.arange(topology.sensors, topology.first_output)

        # One simulation follows another, since they share the environment.
        whole = self._simulation(self.blueprint.env)
        if whole.intervener.waiting:
            key = whole.intervener.waiting[0].key
            raise InputError(f"{key} would change the network while it is analysed; give it step 0")
        whole.advance(steps=10)
        budget = usual_budget(self.result, whole)
        watched = activity.watch(whole, budget.activity_steps)
        if any(whole.society.ports[node].letters_per_wake for node in hidden.tolist()):
            self.gaps["selectivity"] = "Only spikes count as output, and not what letters say."
        weights = whole.edge_weights()
        nodes = pl.DataFrame({"name": topology.names, "depth": topology.depth})
        neurons = nodes[hidden].with_columns(
            pl.Series("group", ways[by][topology.sensors : topology.first_output], pl.String),
            pl.Series("silenced", whole.society.silent()[hidden]),
            pl.Series("activity", watched.share[hidden]),
            pl.Series("income", self.result.pay.income if self.result.pay else hidden * np.nan),
            pl.Series("outgoing_norm", _outgoing_norms(whole, weights)[hidden]),
        )
        members = neurons.with_columns(node=hidden).group_by("group", maintain_order=True)
        groups = members.agg("node", pl.len().alias("neurons"))
        if by == "depth":
            groups = groups.sort(pl.col("group").str.len_chars(), "group")
        players = [np.array(own) for own in groups["node"].to_list()]
        alone, together = self._contributions(whole, players, episodes, budget)
        neurons = neurons.with_columns(**alone).fill_nan(None)
        neurons = neurons.with_columns(pl.when(~pl.col("silenced")).then(pl.col(COLUMNS)))
        steps, angles = self._angles(whole, steps, budget.gradient_steps)

        paid_by = self._pay_column(neurons)
        worth = pay.worth_column(neurons)
        riding = pay.rides_free(paid_by, worth) if paid_by else pl.lit(None, pl.Boolean)
        neurons = _with_selectivity(neurons.with_columns(free_rider=riding), watched.selectivity)
        means = neurons.group_by("group").agg(pl.mean("activity", "income", "outgoing_norm"))
        groups = groups.drop("node").join(means, "group", maintain_order="left")
        with_norms = neurons.drop_nulls("outgoing_norm")["name"].implode()
        history = pay.history_frame(self.result.pay).with_columns(
            pl.when(pl.col("name").is_in(with_norms)).then("outgoing_norm")
        )
        edges = {"source": topology.source, "target": topology.target, "weight": weights}
        return Analysis(
            self.result,
            neurons,
            groups.with_columns(**together).fill_nan(None),
            history,
            angles,
            watched.selectivity,
            watched.spikes,
            nodes,
            pl.DataFrame(edges).filter(~whole.intervener.cut[: len(weights)]),
            by=by,
            seed=self.seed,
            mean_return=self.mean_return,
            episodes=self.played,
            steps=steps,
            pay=paid_by,
            gaps=self.gaps,
        )

    def _simulation(self, env: Env, changes: Changes | None = None) -> Simulation:
        simulation = simulation_of(self.result, self.blueprint, env, changes, warn=False)
        pick_episodes(simulation, self.seed)
        return self.stack.enter_context(simulation)

    def _contributions(
        self, whole: Simulation, groups: list[Any], episodes: int | None, budget: Budget
    ) -> list[dict[str, NDArray[np.float64]]]:
        """The columns for the neurons, and those for the groups."""
        topology = self.blueprint.topology
        hidden = np.arange(topology.sensors, topology.first_output)
        if episodes == 0 or whole.society.silent()[hidden].all():
            cause = "no episodes were allowed" if episodes == 0 else "no hidden neuron is active"
            self.gaps["contribution"] = f"No contribution was measured, because {cause}."
            return [dict.fromkeys(COLUMNS, np.full(len(own), np.nan)) for own in (hidden, groups)]
        env, limit = _with_time_limit(self.blueprint.env, self.result)
        trials = Trials(self._simulation(env, ROOM_TO_SILENCE))
        intact = trials.simulation.lengths.mean()
        trials.play([hidden], 2)
        length = float(intact + trials.longest) / 2  # A lesion may well make episodes longer.
        fewest = fewest_episodes(length)
        for_groups = (min(len(groups), _SURE_GROUPS) + 1) * fewest
        if episodes is None:
            episodes = max(budget.contribution_episodes(length), for_groups)
        trials.played, trials.intact = 0, []
        trials.on_trial = lambda _: self.show(0.05 + 0.7 * trials.played / episodes)

        rng = np.random.default_rng(self.seed)
        share = min(max(int(episodes * _GROUPS_SHARE), for_groups), episodes)
        together = contributions(trials, groups, share, length, rng)
        alone = contributions(trials, list(hidden[:, None]), episodes - trials.played, length, rng)
        self.played = trials.played
        self.mean_return = interval(np.concatenate(trials.intact)) if trials.intact else None

        said = [f"That took {self.played:,} episodes."]
        if np.isnan(alone["contribution"]).any():
            needed = ((len(hidden) + 1) * fewest + for_groups) / (1 - _GROUPS_SHARE)
            said.append(f"With about {float(f'{1.05 * needed:.2g}'):,.0f}, every neuron is tried.")
        elif np.isnan(alone["shapley"]).any():
            said.append("They were too few for the Shapley values of single neurons.")
        if limit and trials.longest >= limit:
            said.append(f"Episodes were cut off after {limit:,} steps.")
        if not trials.repeats:
            said.append(
                "The environment or an agent could not be made to repeat an episode, so each "
                "lesion met other ones, and the intervals are wider for it."
            )
        self.gaps["contribution"] = " ".join(said)
        return [alone, together]

    def _angles(self, whole: Simulation, steps: int | None, usual: int) -> tuple[int, pl.DataFrame]:
        cause = gradient.obstacle(whole)
        if not cause and steps == 0:
            cause = "no steps were allowed"
        if not cause and (steps := steps or usual) < FEWEST_GRADIENT_STEPS:
            cause = "it is slow to sample in this network; ask for a number of steps"
        found = {}
        if cause:
            self.gaps["gradient"] = f"The angle to the gradient was not measured, because {cause}."
        else:
            if self.blueprint.settings.learning.spike_budget is not None:
                self.gaps["gradient"] = "The update leaves out what the budget of spikes charges."
            done = iter(np.linspace(0.75, 1, 2 * gradient.BATCHES))
            found = gradient.updates_and_gradients(
                self.result, self.blueprint, self.seed, steps or 0, lambda: self.show(next(done))
            )
        sizes = np.bincount(self.blueprint.topology.depth)
        rows = [
            (depth, int(sizes[depth]), *gradient.angle_between(*found[depth])) for depth in found
        ]
        schema = {"depth": int, "neurons": int} | dict.fromkeys(gradient.Angle._fields, float)
        return 0 if cause else steps or 0, pl.DataFrame(rows, schema, orient="row").fill_nan(None)

    def _pay_column(self, neurons: pl.DataFrame) -> str | None:
        rule, counted = self.blueprint.rule, neurons["income"].count()
        if neurons.is_empty():
            return None
        if not rule.takes_own_payments:
            self.gaps["pay"] = f"Under {rule.subject} neurons do not earn their own pay."
            return None
        if counted:
            if (own := len(neurons) - counted) > 0:
                self.gaps["pay"] = f"Income leaves out the agents of your own ({own:,})."
            return "income"
        cause = "Agents of your own count no income"
        if self.result.pay is None:
            frozen = self.result.settings.learning.frozen
            cause = "This run did not learn" if frozen else _NOT_KEPT
        known = neurons["outgoing_norm"].count() > 0
        outcome = "the outgoing norm stands in for pay" if known else "pay is unknown"
        self.gaps["pay"] = f"{cause}, so {outcome}."
        return "outgoing_norm" if known else None


def _with_time_limit(env: Env, result: Result) -> tuple[Env, int | None]:
    """A damaged network may never reach its goal, so every episode needs an end."""
    if getattr(env.unwrapped, "one_step", False) or getattr(env.spec, "max_episode_steps", None):
        return env, None
    latest = result.lengths[-max(result.episodes // 10, 1) :]
    limit = max(100, 2 * int(latest.max())) if len(latest) else 200
    return TimeLimit(env, limit), limit


def _outgoing_norms(simulation: Simulation, weights: NDArray[np.float64]) -> NDArray[np.float64]:
    """By node. NaN where a consumer is no neuron and shows no weights."""
    topology, agents = simulation.blueprint.topology, simulation.society.agents
    unknown = np.bincount(topology.target, weights != 0, topology.count) == 0
    unknown[[node for node, agent in agents.items() if isinstance(agent, Neuron)]] = False
    return norms_by_node(topology, np.where(unknown[topology.target], np.nan, weights))


def _with_selectivity(neurons: pl.DataFrame, selectivity: pl.DataFrame) -> pl.DataFrame:
    of_inputs = pl.when(~pl.col("is_action")).then("selectivity")
    is_best = (of_inputs == of_inputs.max()) & (of_inputs > 0)
    best = selectivity.group_by("name").agg(
        preferred_input=pl.col("signal").filter(is_best).first(),
        input_selectivity=of_inputs.max(),
        action_selectivity=pl.col("selectivity").filter("is_action").max(),
    )
    return neurons.join(best, "name", how="left", maintain_order="left")
