import gymnasium
import networkx as nx
import numpy as np
import pytest
from support import cli

import weightmax


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    result = weightmax.run("mux6", {"episodes": 15_000}, out=tmp_path_factory.mktemp("trained"))
    assert result.final_return > 0.6
    return result


def test_evaluation_keeps_the_skill_and_the_weights(trained):
    result = weightmax.evaluate(trained)
    assert result.episodes == 1500
    assert result.mean_return == pytest.approx(trained.final_return, abs=0.08)
    for name, arrays in trained.weights.items():
        assert np.array_equal(result.weights[name]["weights"], arrays["weights"])
    stored = cli("evaluate", trained.folder, "--json").json
    assert stored["fingerprint"] == result.fingerprint


def test_both_engines_evaluate_alike(trained):
    results = (weightmax.evaluate(trained, {"steps": 50}, engine=e) for e in ("compiled", "trio"))
    assert len({result.fingerprint for result in results}) == 1


def test_other_timing_and_lesions_can_be_tried(trained):
    slow = ["evaluate", trained.folder, "--set", "timing.spike.delay=16", "--json"]
    assert cli(*slow).json["mean_return"] > 0.85
    late = cli(*slow, "--set", "timing.step=16").json
    assert abs(late["mean_return"]) < 0.1
    lesion = {"action": "silence", "step": 0, "depth": 2}
    assert abs(weightmax.evaluate(trained, {"interventions.x": lesion}).mean_return) < 0.1


@pytest.mark.parametrize("key", ["seed=3", "network.hidden=[2,2]"])
def test_the_network_cannot_be_swapped(trained, key):
    assert cli("evaluate", trained.folder, "--set", key).status == 2


class Seeds(gymnasium.Wrapper):
    def __init__(self):
        super().__init__(gymnasium.make("CartPole-v1"))
        self.seen = set()

    def reset(self, *, seed=None, options=None):
        self.seen.add(seed)
        return super().reset(seed=seed)


def test_episodes_are_fresh_and_statistics_stay_fixed():
    envs = [Seeds() for _ in range(3)]
    result = weightmax.run({"episodes": 5, "network": {"hidden": [4]}}, env=envs[0])
    with pytest.raises(weightmax.InputError, match="pass `env` again"):
        weightmax.evaluate(result)
    for seed, env in enumerate(envs[1:]):
        tried = weightmax.evaluate(result, {"episodes": 5}, seed=seed, env=env)
    assert len(set().union(*(env.seen for env in envs))) == 3 * 6
    for name in ("world", "critic"):
        for key, array in result.weights[name].items():
            assert np.array_equal(tried.weights[name][key], array)


@pytest.mark.parametrize("changes", [{}, {"timing.mode": "lockstep"}, {"timing.mode": "clocked"}])
def test_a_policy_answers_the_observation_that_it_is_given(trained, changes):
    policy, env = weightmax.load_policy(trained.folder, changes), trained.settings.env
    env, rewards = gymnasium.make(env.id, **env.options), []
    for seed in range(400):
        rewards.append(env.step(policy(env.reset(seed=seed)[0]))[1])
    assert np.mean(rewards) == pytest.approx(trained.final_return, abs=0.12)
    with pytest.raises(weightmax.InputError, match=r"the observation, \[1, -1\], is not in Box"):
        policy([1, -1])


@pytest.mark.parametrize("name", ["Pendulum-v1", "FrozenLake-v1", "Blackjack-v1"])
def test_a_policy_speaks_its_environments_spaces(name):
    policy = weightmax.load_policy(weightmax.run({"steps": 20, "env": {"id": name}}))
    env = gymnasium.make(name)
    actions = [policy(env.reset(seed=seed)[0]) for seed in range(20)]
    assert all(map(env.action_space.contains, actions))
    assert len(np.unique(actions)) > 1


def test_the_graph_has_the_trained_weights(trained):
    graph = weightmax.load_policy(trained).graph()
    assert isinstance(graph, nx.DiGraph) and graph.number_of_edges() == 6 * 16 + 16 * 8 + 8
    assert graph.edges["h1.3", "h2.5"]["weight"] == trained.weights["h2.5"]["weights"][0, 3]


@pytest.mark.parametrize("own_graph", [False, True])
def test_the_network_is_as_its_interventions_left_it(own_graph):
    script = {
        "a": {"action": "silence", "episode": 5, "share": 0.3},
        "b": {"action": "add", "episode": 6, "source": "s*", "target": "out0", "share": 0.5},
        "c": {"action": "cut", "episode": 7, "share": 0.3},
        "never": {"action": "add", "episode": 999, "source": "h1.0", "target": "out0"},
    }
    changes = {"episodes": 20, "interventions": script}
    graph = weightmax.Simulation("mux6").graph() if own_graph else None
    simulation = weightmax.Simulation("mux6", changes, graph=graph)
    simulation.run()
    weightmax.run("mux6", changes, graph=graph, out="run")
    back = weightmax.load_policy("run").graph()
    assert dict(back.edges) == dict(simulation.graph().edges)
    assert dict(back.nodes) == dict(simulation.graph().nodes)
