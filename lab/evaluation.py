"""A trained network at work without learning: on fresh episodes, or as a policy to call."""

import dataclasses
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from typing import Any

import gymnasium
import numpy as np
from msgspec.structs import replace

from weightmax.agents.errors import InputError
from weightmax.agents.neuron import Neuron
from weightmax.agents.rng import Stream, key_for
from weightmax.building import notes
from weightmax.building.blueprint import Blueprint, blueprint_of, named_env
from weightmax.building.groups import Plugin, plugins_of
from weightmax.config.defaults import has_real_spikes
from weightmax.config.graph_source import GraphSource
from weightmax.config.loading import Changes, changed_keys, load_settings
from weightmax.config.settings import Env as EnvSettings
from weightmax.config.settings import Settings
from weightmax.config.validation import expect
from weightmax.envs.hosted import Env, check_env
from weightmax.envs.spaces import observation_writer, sensor_count
from weightmax.envs.text.names import key_of
from weightmax.plugins.conformance import check_carried
from weightmax.results import Result
from weightmax.running import showing_progress
from weightmax.runtime.interventions.settings import (
    Intervention,
    in_order,
    is_due,
    with_dormant_edges,
)
from weightmax.runtime.timing.settings import ChannelChange
from weightmax.simulation import Simulation
from weightmax.storage import run_folder, run_inputs
lazy from weightmax.envs.supervised.coding import Coding
lazy from weightmax.runtime.graph.convert import Graph

Trained = Result | Simulation | run_folder.Folder

_FEWEST_EPISODES, _MOST_EPISODES = 100, 10_000
_MOST_STEPS = 10**9
_SUPERVISED = "weightmax/Supervised-v0"


def evaluate(
    trained: Trained,
    changes: Changes | None = None,
    *,
    seed: int = 0,
    deterministic: bool | None = None,
    engine: str = "compiled",
    graph: Graph | None = None,
    env: Env | None = None,
    pace: float | None = None,
    progress: bool = False,
) -> Result:
    """Run a trained network, with its weights fixed, on episodes that it has not seen.

    Args:
        trained: A `Result`, a `Simulation` or a finished run's folder.
        changes: Settings by dotted key. Unless they say otherwise, there are a tenth as many
            episodes as in training, within 100 and 10,000, under the timing that it began with.
        seed: Picks the episodes.
        deterministic: Hidden neurons send their mean, and outputs their likeliest action or their
            mean. That is the default for supervised learning; other networks sample as in training.
        engine, pace, progress: As for `run`.
        graph: The run's graph again, if its folder could not hold it.
        env: The environment to run in. A `Supervised` is coded as the training data was.

    Raises:
        InputError: The changes would alter the network, the test rows were trained on, or a
            Python agent keeps what it learned where a result does not carry it.
        SimulationError: The environment or an agent raised.

    Example:
        >>> trained = weightmax.run("mux6")
        >>> weightmax.evaluate(trained, {"timing.spike.loss": 0.1}).mean_return
    """
    if not (isinstance(seed, int | np.integer) and 0 <= seed < 2**63):
        raise InputError(f"seed = {seed!r:.80}: expected a whole number from 0 up")
    result = trained_result(trained, changes, graph, env)
    with frozen_blueprint(result, changes, graph, env, deterministic) as blueprint:
        simulation = simulation_of(result, blueprint, blueprint.env, engine=engine, pace=pace)
        pick_episodes(simulation, seed)
        with showing_progress(simulation, progress):
            tried = simulation.run()
    wanted = tried.settings.episodes or 0
    if tried.episodes < wanted and "steps" not in changed_keys(changes):
        note = f"only {tried.episodes:,} of {wanted:,} episodes ended in {tried.steps:,} steps"
        notes.warn(note)
        return dataclasses.replace(tried, notes=[*tried.notes, note])
    return tried


def pick_episodes(simulation: Simulation, seed: int) -> None:
    """Before the first tick, turn to episodes that training has not seen."""
    simulation.world.me.key = int(key_for(simulation.settings.seed, Stream.EPISODES, 2**63, seed))


class Policy:
    """A trained network as a function from an observation to an action; see `load_policy`.

    Each call is one step of the network, so one with cycles remembers earlier calls.
    """

    def __init__(self, result: Result, blueprint: Blueprint) -> None:
        # The action must be in before the world's next step, which needs the next observation.
        step = max(blueprint.plan.step, blueprint.plan.action_latency + 1)
        self._feed = _Feed(blueprint.env)
        self._simulation = simulation_of(
            result, blueprint, self._feed, {"timing.step": step}, warn=False
        )

    def __call__(self, observation: Any) -> Any:
        """The action for `observation`. Raises `InputError` if that is not of the right form."""
        simulation, society = self._simulation, self._simulation.society
        self._feed.offer(observation)
        simulation.advance(ticks=society.step)
        return simulation.world.action_for(*society.inputs_of(simulation.blueprint.topology.count))

    def probabilities(self, observation: Any) -> Any:
        """One step of the network, as a call is, but giving the chance of each action or class.

        For `Discrete` actions that is an array, in the order of a `Supervised`'s `classes`. For
        `MultiDiscrete` and `MultiBinary` it is a list with an array for each output. Unless the
        policy is deterministic, the chances depend on the hidden spikes drawn in this step.

        Raises `InputError` if the outputs are not neurons that choose.
        """
        simulation = self._simulation
        blueprint, topology = simulation.blueprint, simulation.blueprint.topology
        outputs = range(topology.first_output, topology.count)
        neurons = [simulation.society.agents[node] for node in outputs]
        own_units = plugins_of(blueprint.settings, topology)["unit"]
        if not all(blueprint.actions.choices):
            raise InputError(f"actions in {self._feed.action_space} are amounts, not choices")
        if own_units.keys() & outputs or not all(isinstance(neuron, Neuron) for neuron in neurons):
            raise InputError("probabilities are known only for the usual output neurons")
        self(observation)
        chances = [self._chances(node) for node in outputs]
        single = isinstance(self._feed.action_space, gymnasium.spaces.Discrete)
        return chances[0] if single else chances

    def _chances(self, node: int) -> Any:
        blueprint, society = self._simulation.blueprint, self._simulation.society
        output, neuron = node - blueprint.topology.first_output, society.agents[node]
        assert isinstance(neuron, Neuron)
        inputs = np.append(society.inputs_of(node)[0], 1.0)
        logits = np.zeros(blueprint.actions.choices[output])  # a choice with no row has logit 0
        logits[: len(neuron.weights)] = neuron.weights @ inputs / neuron.traits.temperature
        if blueprint.actions.units[output] == "bernoulli":  # whose row is that of choice 1
            logits = logits[::-1]
        return np.exp(logits - np.logaddexp.reduce(logits))

    def graph(self) -> Graph:
        """The network, with `weight` on edges and `depth` and `silent` on nodes."""
        return self._simulation.graph()


def load_policy(
    trained: Trained,
    changes: Changes | None = None,
    *,
    deterministic: bool | None = None,
    graph: Graph | None = None,
    env: Env | None = None,
) -> Policy:
    """A trained network as a function. Its arguments and errors are those of `evaluate`.

    Of the environment, only its spaces are used. A `Supervised` must be coded as the training
    data was, since its `features` and `prediction` are what give the policy's numbers a meaning.

    Example:
        >>> env = weightmax.Supervised(X, y)
        >>> policy = weightmax.load_policy(weightmax.run(env=env), env=env)
        >>> env.prediction(policy(X[0])), policy.probabilities(X[0])
    """
    result = trained_result(trained, changes, graph, env)
    with frozen_blueprint(result, changes, graph, env, deterministic) as blueprint:
        if env is not None and blueprint.env is not env:
            raise InputError(
                "these rows are not coded as the training data was, so env.prediction would be "
                "wrong; pass the training environment, or make this one with like=result"
            )
        return Policy(result, blueprint)


class _Feed(gymnasium.Env[Any, Any]):
    """One endless episode of the observations that a policy is given."""

    def __init__(self, env: Env) -> None:
        self.observation_space, self.action_space = env.observation_space, env.action_space
        self._row = np.zeros(sensor_count(self.observation_space))
        self._write = observation_writer(self.observation_space, self._row)
        self._observation: Any = None

    def offer(self, observation: Any) -> None:
        """Checked here, since an error during a step would end the simulation for good."""
        self._write(observation)
        if not (np.abs(self._row) <= np.finfo(np.float32).max).all():
            raise InputError(f"the observation, {observation!r:.200}, is not finite")
        self._observation = observation

    def reset(self, **_: Any) -> tuple[Any, dict[str, Any]]:
        return self._observation, {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        return self._observation, 0.0, False, False, {}


def trained_result(
    trained: Trained, changes: Changes | None, graph: Graph | None, env: Env | None
) -> Result:
    changed = changed_keys(changes)
    if isinstance(trained, Simulation):
        trained = trained.result()
    if not isinstance(trained, Result):
        record = run_folder.read_record(trained)
        run_inputs.check_passed(trained, record, changes, {"graph": graph, "env": env})
        return run_folder.load_run(trained)
    if trained.settings.env.id is None and env is None and "env.id" not in changed:
        raise InputError("this run was given its environment as an object; pass `env` again")
    return trained


@contextmanager
def frozen_blueprint(
    result: Result,
    changes: Changes | None,
    graph: Graph | None,
    env: Env | None,
    deterministic: bool | None,
) -> Iterator[Blueprint]:
    """The run's blueprint without learning. An environment made for it is closed afterwards."""
    expect("deterministic", deterministic, bool | None, "True or False")
    changed, trained = changed_keys(changes), result.settings
    settings = _as_left(result, changes)
    examples = result.examples or _examples_of(trained)
    named = EnvSettings()
    if env is None:
        env, named = _env_for(settings, examples, changed)
    else:
        check_env(env)
    with closing(env) if named.id else nullcontext():
        if examples and hasattr(env.unwrapped, "as_test_of"):
            env = env.unwrapped.as_test_of(examples, env)
        if not {"episodes", "steps"} & changed:
            settings = _with_usual_length(settings, result, env)
        blueprint = blueprint_of(settings, result.topology if graph is None else graph, env)
        # Edges that were never added still have their places among the weights.
        whole = with_dormant_edges(blueprint.topology, trained.interventions, trained.seed)
        if whole is not blueprint.topology:
            blueprint = blueprint_of(settings, whole, env)
        check_carried(blueprint)
        if deterministic is None and "network.deterministic" not in changed:
            deterministic = result.examples is not None and _has_known_means(blueprint)
        settings = replace(blueprint.settings, env=named)
        if deterministic is not None:
            network = replace(settings.network, deterministic=deterministic)
            settings = replace(settings, network=network)
        yield dataclasses.replace(blueprint, settings=settings)


def _as_left(result: Result, changes: Changes | None) -> Settings:
    """What training silenced, cut or added is so from the start. Its timing is as at its start."""
    trained, reached = result.settings, (result.steps, result.episodes)
    happened = {
        key.partition(".")[2]: replace(one, step=0, episode=None)
        for key, one in in_order(trained.interventions)
        if (is_due(one, 0, 0) if one.action == "retime" else is_due(one, *reached))
    }
    changed = changed_keys(changes)
    for name, one in [*happened.items()]:
        if one.action == "retime" and f"interventions.{name}" not in changed:
            happened[name] = one = _yielding_to(changed, one)
            if one.spike == one.reward == ChannelChange():
                del happened[name]
    left = replace(trained, interventions=happened, episodes=None, steps=None)
    settings = load_settings(left, changes)
    if settings.seed != trained.seed:
        raise InputError("the setting `seed` belongs to the network; choose episodes with --seed")
    for key in ("hidden", "last_logit", "recent_actions", *GraphSource.__struct_fields__):
        if getattr(settings.network, key) != getattr(trained.network, key):
            raise InputError("a trained network keeps its shape; interventions can silence or cut")
    return replace(settings, learning=replace(settings.learning, frozen=True))


def _yielding_to(changed: set[str], retime: Intervention) -> Intervention:
    """A retime of every channel would undo a change to `timing`, so it gives up those keys."""
    if (retime.source, retime.target, retime.share) != (None, None, 1):
        return retime
    kept = {}
    for kind in ("spike", "reward"):
        keys = (key for key in ChannelChange.__struct_fields__ if f"timing.{kind}.{key}" in changed)
        kept[kind] = replace(getattr(retime, kind), **dict.fromkeys(keys))
    return replace(retime, **kept)


def _with_usual_length(settings: Settings, result: Result, env: Env) -> Settings:
    """Training that was counted in steps may have had episodes with no end, so steps stay capped.

    The cap leaves room for every episode to be as long as the time limit, or as training's longest.
    """
    episodes = min(max(result.episodes // 10, _FEWEST_EPISODES), _MOST_EPISODES)
    if (steps := result.settings.steps) is not None:
        time_limit = getattr(env.spec, "max_episode_steps", None)
        longest = time_limit or int(result.lengths.max(initial=1))
        steps = min(max(steps, episodes * longest), _MOST_STEPS)
    return replace(settings, episodes=episodes, steps=steps)


def _examples_of(trained: Settings) -> dict[str, Any] | None:
    """Release 0.1.0 stored no `Result.examples`, but they follow from data that it names."""
    if trained.env.id == _SUPERVISED:
        with suppress(InputError):  # the data was an object, which a folder cannot hold
            return getattr(named_env(trained.env)[0].unwrapped, "examples_shown", None)
    return None


def _env_for(
    settings: Settings, examples: dict[str, Any] | None, changed: set[str]
) -> tuple[Env, EnvSettings]:
    """The environment that the settings name, and the `env` table to store for it."""
    if examples is None or settings.env.id != _SUPERVISED:
        return named_env(settings.env)
    options = dict(settings.env.options)
    if "env.options.data" in changed and "env.options.split" not in changed:
        options |= {"split": "train", "test_share": 0.0}  # all the new rows are shown
    if "env.options.ignore" in changed:
        used = map(key_of, examples["coding"]["columns"])
        if {*used} & {key_of(str(name)) for name in np.ravel(options.get("ignore", ()))}:
            raise InputError("env.options.ignore names a column that the trained network reads")
    # New rows might not make a coding of their own, as when they are all of one class.
    coded = {"like": Coding.from_plain(examples["coding"])} | options
    env, _ = named_env(replace(settings.env, options=coded))
    return env, replace(settings.env, options=options)


def _has_known_means(blueprint: Blueprint) -> bool:
    units = plugins_of(blueprint.settings, blueprint.topology)["unit"].values()
    usual = Plugin(blueprint.settings.network.unit, "network.unit")
    own = any(unit.is_own for unit in [usual, *units])
    return not own and not has_real_spikes(blueprint.settings)


def simulation_of(
    result: Result, blueprint: Blueprint, env: Env, changes: Changes | None = None, **options: Any
) -> Simulation:
    simulation = Simulation(
        blueprint.settings, changes, graph=blueprint.topology, env=env, start_from=result, **options
    )
    simulation.settings = replace(simulation.settings, env=blueprint.settings.env)
    return simulation
