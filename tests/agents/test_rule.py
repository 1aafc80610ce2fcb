"""Neurons and their messages add up to the paper's algorithm."""

import itertools

import gymnasium
import layerwise
import networkx as nx
import numpy as np
import pytest
from probes import Script, chances, tapped

from weightmax import Simulation

HIDDEN, STEPS = [18, 7], 300
RATES, CRITIC_RATES = [0.02, 0.005, 0.002], [0.02, 0.002, 0.001]


class SameEpisodes(gymnasium.Wrapper):
    """Episode n always starts from seed n."""

    def __init__(self, name, **options):
        super().__init__(gymnasium.make(name, **options))
        self.seeds = itertools.count()

    def reset(self, *, seed=None, options=None):
        return self.env.reset(seed=next(self.seeds))


TASKS = {
    "multiplexer": lambda: SameEpisodes("weightmax/Multiplexer-v0", address_bits=2),
    # Some of these episodes terminate and some are truncated.
    "cartpole": lambda: SameEpisodes("CartPole-v1", max_episode_steps=20),
    "acrobot": lambda: SameEpisodes("Acrobot-v1", max_episode_steps=40),
}


def layerwise_twin(simulation):
    """The reference's actor and critic, with this simulation's settings, weights and draws."""
    settings, learning = simulation.settings, simulation.settings.learning
    names = [[f"h{d + 1}.{i}" for i in range(size)] for d, size in enumerate(HIDDEN)] + [["out0"]]
    layers = [[simulation.agents[name] for name in layer] for layer in names]
    keys = [[neuron.place.key for neuron in layer] for layer in layers]

    def ascents(matrices, section, adam):
        times = [0, section.rate_steps or 1]
        return [
            layerwise.Ascent(W, lambda t, r=r: np.interp(t, times, [r, r * section.rate_end]), adam)
            for W, r in zip(matrices, section.rate, strict=True)
        ]

    def actor_weights():
        return [np.vstack([neuron.weights for neuron in layer]) for layer in layers]

    def critic_weights():
        return [W.T for W in simulation.weights().get("critic", {}).values()]

    actor = layerwise.Actor(
        ascents(actor_weights(), learning, learning.optimizer == "adam"),
        lambda depth, step: chances(keys[depth], step),
        np.broadcast_to(settings.network.temperature, 3),
        learning.trace_decay,
        learning.weight_decay,
        broadcast=learning.rule == "global-reinforce",
    )
    critic = learning.critic and layerwise.Critic(
        ascents(critic_weights(), settings.critic, True),
        learning.discount,
        settings.critic.td_lambda,
    )
    return actor, critic, lambda: actor_weights() + critic_weights()


@pytest.mark.parametrize(
    ("task", "changes"),
    [
        ("multiplexer", {}),
        ("multiplexer", {"learning.credit": "trace"}),
        ("multiplexer", {"learning.credit": "aligned"}),
        ("multiplexer", {"learning.rule": "global-reinforce"}),
        ("multiplexer", {"learning.optimizer": "sgd", "learning.weight_decay": 0.01}),
        ("cartpole", {}),
        ("cartpole", {"learning.trace_decay": 0.784}),
        ("cartpole", {"learning.rule": "global-reinforce", "learning.trace_decay": 0.5}),
        ("cartpole", {"learning.rate_end": 0.1, "learning.rate_steps": 200}),
        ("cartpole", {"critic.rate_end": 0.1, "critic.rate_steps": 200, "critic.td_lambda": 0}),
        ("acrobot", {"network.temperature": [1, 0.5, 2], "learning.trace_decay": 0.5}),
    ],
    ids=str,
)
def test_lockstep_tracks_the_layerwise_algorithm(task, changes):
    settings = {
        "network": {"hidden": HIDDEN, "last_logit": "zero"},
        "learning": {"rate": RATES, "normalize": False},
        "critic": {"hidden": [20, 9], "rate": CRITIC_RATES},
        "timing": {"mode": "lockstep"},
    }
    simulation = Simulation(settings, changes, env=TASKS[task]())
    actor, critic, weights = layerwise_twin(simulation)
    first = weights()

    returns = layerwise.train(TASKS[task](), actor, critic, STEPS)
    simulation.advance(steps=STEPS)
    simulation.advance(ticks=1)  # the critic hears of the last step

    assert simulation.returns.tolist() == returns
    twins = actor.layers + (critic.layers if critic else [])
    for start, ours, twin in zip(first, weights(), twins, strict=True):
        moved = np.abs(twin.W - start).max()
        assert np.abs(ours - twin.W).max() < moved / 1000


def growth_and_income(rate, timing):
    """By hidden neuron: the change in its outgoing squared norm, and its rewards times `rate`."""
    graph = nx.DiGraph(itertools.product(["s0", "s1"], "abc"))
    graph.add_edges_from([*itertools.product("abc", "de"), *itertools.product("ade", ["out"])])
    # The rewards stop, so that every payment and update has time to land.
    rewards = [*np.random.default_rng(0).uniform(0, 2, 40), *[0] * 40]
    changes = {"learning.optimizer": "sgd", "learning.rate": rate, "timing": timing}
    simulation, tap = tapped(graph, changes, Script([[1, -1], [0.5, 2], [-1, 0]], rewards, 3))
    before = simulation.outgoing_norms()
    simulation.advance(steps=len(rewards))
    growth = [norm**2 - before[name] ** 2 for name, norm in simulation.outgoing_norms().items()]
    income = [sum(row.value for row in tap.rows("credit", receiver=name)) for name in before]
    return np.array(growth), rate * np.array(income)


@pytest.mark.parametrize(
    "timing",
    [
        {"mode": "lockstep"},
        {"spike": {"jitter": 2}, "reward": {"delay": 9, "jitter": 20}},
        {"mode": "clocked", "reward": {"spread": 7}},
    ],
    ids=["lockstep", "reactive", "clocked"],
)
def test_income_is_the_growth_of_the_outgoing_norm_to_first_order(timing):
    errors = []
    for rate in (5e-3, 5e-4):
        growth, income = growth_and_income(rate, timing)
        errors.append(np.abs(growth - income).max() / np.abs(growth).max())
    assert errors[1] < 0.01
    assert errors[1] < errors[0] / 5
