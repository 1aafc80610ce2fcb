"""A trained network at work without learning: on fresh episodes, or as a policy to call."""

from typing import TYPE_CHECKING, Any

import gymnasium
import numpy as np
from msgspec.structs import replace

from weightmax.agents.errors import InputError
from weightmax.agents.rng import Stream, key_for
from weightmax.building.blueprint import Blueprint, blueprint_of
from weightmax.config.loading import Changes, load_settings
from weightmax.envs.hosted import Env, make_env
from weightmax.envs.spaces import observation_writer, sensor_count
from weightmax.results import Result
from weightmax.running import showing_progress
from weightmax.runtime.interventions.settings import in_order, is_due, with_dormant_edges
from weightmax.simulation import Simulation
from weightmax.storage import run_folder, run_inputs

if TYPE_CHECKING:
    from weightmax.runtime.graph.convert import Graph

Trained = Result | Simulation | run_folder.Folder

_FEWEST_EPISODES, _MOST_EPISODES = 100, 10_000


def evaluate(
    trained: Trained,
    changes: Changes | None = None,
    *,
    seed: int = 0,
    engine: str = "compiled",
    graph: "Graph | None" = None,
    env: Env | None = None,
    pace: float | None = None,
    progress: bool = False,
) -> Result:
    """Run a finished run's network, with its weights fixed, on episodes that it has not seen.

    `seed` picks those episodes. Unless `changes` say otherwise, there are a tenth as many as in
    training, within 100 and 10,000, under the timing with which training began.
    """
    if not (isinstance(seed, int | np.integer) and 0 <= seed < 2**63):
        raise InputError(f"seed = {seed!r}: expected a whole number from 0 up")
    result = _loaded(trained, changes, graph, env)
    blueprint = _frozen(result, changes, graph, env)
    simulation = _simulation(result, blueprint, blueprint.env, engine=engine, pace=pace)
    simulation.world.me.key = int(key_for(result.settings.seed, Stream.EPISODES, 2**63, seed))
    with showing_progress(simulation, progress):
        return simulation.run()


class Policy:
    """Call it with an observation for an action. Units stay stochastic, as they were in training.

    Each call is one step of the network, so one with cycles remembers earlier calls.
    """

    def __init__(self, result: Result, blueprint: Blueprint) -> None:
        # The action must be in before the world's next step, which needs the next observation.
        step = max(blueprint.plan.step, blueprint.plan.action_latency + 1)
        self._feed = _Feed(blueprint.env)
        self._simulation = _simulation(
            result, blueprint, self._feed, {"timing.step": step}, warn=False
        )

    def __call__(self, observation: Any) -> Any:
        simulation, society = self._simulation, self._simulation.society
        self._feed.offer(observation)
        simulation.advance(ticks=society.step)
        return simulation.world.action_for(*society.inputs_of(simulation.blueprint.topology.count))

    def graph(self) -> "Graph":
        """The network, with `weight` on edges and `depth` and `silent` on nodes."""
        return self._simulation.graph()


def load_policy(
    trained: Trained,
    changes: Changes | None = None,
    *,
    graph: "Graph | None" = None,
    env: Env | None = None,
) -> Policy:
    """A finished run's network as a function. Of the environment, only its spaces are used."""
    result = _loaded(trained, changes, graph, env)
    return Policy(result, _frozen(result, changes, graph, env))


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


def _loaded(
    trained: Trained, changes: Changes | None, graph: "Graph | None", env: Env | None
) -> Result:
    if isinstance(trained, Simulation):
        trained = trained.result()
    if not isinstance(trained, Result):
        record = run_folder.read_record(trained)
        run_inputs.check_passed(trained, record, changes, {"graph": graph, "env": env})
        return run_folder.load_run(trained)
    if trained.settings.env.id is None and env is None and "env.id" not in (changes or {}):
        raise InputError("this run was given its environment as an object; pass `env` again")
    return trained


def _frozen(
    result: Result, changes: Changes | None, graph: "Graph | None", env: Env | None
) -> Blueprint:
    """The network as training left it: what was silenced, cut or added is so from the start."""
    trained = result.settings
    happened = {
        key.partition(".")[2]: replace(one, step=0, episode=None)
        for key, one in in_order(trained.interventions)
        if one.action != "retime" and is_due(one, result.steps, result.episodes)
    }
    episodes = min(max(result.episodes // 10, _FEWEST_EPISODES), _MOST_EPISODES)
    length = {"episodes": episodes, "steps": trained.steps}
    if {"episodes", "steps"} & set(changes or {}):
        length = dict.fromkeys(length)
    settings = load_settings(replace(trained, interventions=happened, **length), changes)
    if settings.seed != trained.seed:
        raise InputError("the setting `seed` belongs to the network; choose episodes with --seed")
    if settings.network.hidden != trained.network.hidden or (
        settings.network.graph != trained.network.graph
    ):
        raise InputError("a trained network keeps its shape; interventions can silence or cut")
    settings = replace(settings, learning=replace(settings.learning, frozen=True))
    if trained.env.id == "weightmax/Supervised-v0" and "env.options.data" in (changes or {}):
        # New rows must become the sensors, classes and scale that the network was trained on.
        like = make_env(trained.env.id, trained.env.options).unwrapped
        settings = load_settings(settings, {"env.options.like": like})
    shape = graph if graph is not None else result.topology
    blueprint = blueprint_of(settings, shape, env)
    if len(happened) == len(trained.interventions):
        return blueprint
    # Edges that were never added still have their places among the weights.
    whole = with_dormant_edges(blueprint.topology, trained.interventions, trained.seed)
    return blueprint if whole is blueprint.topology else blueprint_of(settings, whole, env)


def _simulation(
    result: Result, blueprint: Blueprint, env: Env, changes: Changes | None = None, **options: Any
) -> Simulation:
    simulation = Simulation(
        blueprint.settings, changes, graph=blueprint.topology, env=env, start_from=result, **options
    )
    simulation.settings = replace(simulation.settings, env=blueprint.settings.env)
    return simulation
