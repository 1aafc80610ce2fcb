from pathlib import Path

import gymnasium
import networkx as nx
import numpy as np
import pytest
from probes import Script
from support import cli

import weightmax
from weightmax import InputError, Supervised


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


def test_a_retime_at_the_start_stays_and_a_later_one_does_not():
    def lost(step):
        storm = {"action": "retime", "step": step, "spike": {"loss": 0.5}}
        result = weightmax.run("mux6", {"episodes": 20, "interventions.storm": storm})
        return weightmax.evaluate(result).messages["lost"]

    assert lost(step=0) > 0 == lost(step=10)


def test_timing_that_is_set_for_an_evaluation_overrides_a_retime_at_the_start():
    storm = {"action": "retime", "step": 0, "spike": {"loss": 0.5}}
    result = weightmax.run("mux6", {"episodes": 20, "interventions.storm": storm})

    def lost(changes):
        messages = weightmax.evaluate(result, changes).messages
        return messages["lost"] / messages["sent"]

    assert lost({"timing.spike.loss": 0}) == 0
    assert lost({"timing.spike": {"loss": 0.1}}) == pytest.approx(0.1, abs=0.02)
    assert lost({"timing.spike.delay": 2}) == pytest.approx(0.5, abs=0.02)


def test_the_steps_of_training_do_not_cut_an_evaluation_short():
    small = {"steps": 30, "network.hidden": [], "critic.hidden": []}
    env = {"id": "Acrobot-v1", "options": {"max_episode_steps": 10}}
    result = weightmax.evaluate(weightmax.run(small | {"env": env}))
    assert (result.episodes, result.notes) == (100, [])
    with pytest.warns(weightmax.RunWarning, match="only 0 of 100 episodes ended in 100 steps"):
        weightmax.evaluate(weightmax.run(small, env=Script()), env=Script())


@pytest.mark.parametrize(
    ("space", "changes"),
    [
        (gymnasium.spaces.Discrete(2), {}),
        (gymnasium.spaces.Discrete(4), {}),
        (gymnasium.spaces.Discrete(4), {"network.last_logit": "zero"}),
        (gymnasium.spaces.MultiBinary(1), {}),
    ],
    ids=str,
)
def test_probabilities_are_those_with_which_actions_are_drawn(space, changes):
    env = Script([[2.0]])
    env.action_space = space
    plain = {
        "steps": 1,
        "network.hidden": [],
        "network.temperature": 2,
        "learning.normalize": False,
    }
    result = weightmax.run(plain, changes, env=env)
    policy = weightmax.load_policy(result, env=env)
    chances = np.ravel(policy.probabilities([2.0]))
    drawn = np.bincount(np.ravel([policy([2.0]) for _ in range(1000)])) / 1000
    assert np.ptp(chances) > 0.15 and drawn == pytest.approx(chances, abs=0.05)
    likeliest = weightmax.load_policy(result, env=env, deterministic=True)
    assert {np.ravel(likeliest([2.0]))[0] for _ in range(20)} == {chances.argmax()}


@pytest.fixture(scope="module")
def table():
    x = np.random.default_rng(0).normal(size=(200, 2))
    return {"a": x[:, 0], "b": 5 * x[:, 1], "y": 100 + 10 * x[:, 0]}


@pytest.fixture(scope="module")
def fitted(table, tmp_path_factory):
    env, out = Supervised(table, "y", test_share=0.25), tmp_path_factory.mktemp("fitted")
    return weightmax.run({"episodes": 20_000, "network.hidden": [8]}, env=env, out=out)


def test_a_supervised_policy_gives_one_answer_unless_asked_to_sample(table, fitted):
    with pytest.raises(InputError, match="make this one with like=result"):
        weightmax.load_policy(fitted, env=Supervised(table, "y"))  # the targets' mean differs
    env = Supervised(table, "y", like=fitted)
    policy = weightmax.load_policy(fitted, env=env)
    assert env.prediction(policy([1, 0])) == pytest.approx(110, abs=3)
    assert len({policy([1, 0]).item() for _ in range(6)}) == 1
    with pytest.raises(InputError, match="amounts, not choices"):
        policy.probabilities([1, 0])
    policy = weightmax.load_policy(fitted, env=env, deterministic=False)
    assert len({policy([1, 0]).item() for _ in range(6)}) == 6


@pytest.mark.parametrize("stored", [False, True])
def test_test_rows_are_coded_as_the_training_rows_were(table, fitted, stored):
    high = table["a"] > 0.5  # so these targets have another mean and deviation
    rows = {name: table[name][high] for name in "yba"}
    result = weightmax.evaluate(fitted.folder if stored else fitted, env=Supervised(rows, "y"))
    like = Supervised(table, "y", test_share=0.25)
    coded = weightmax.evaluate(fitted, env=Supervised(rows, "y", like=like))
    assert result.fingerprint == coded.fingerprint and result.mean_return > -0.3
    wrapped = gymnasium.wrappers.TransformReward(Supervised(rows, "y"), abs)
    with pytest.raises(InputError, match="make it with `like`"):
        weightmax.evaluate(fitted, env=wrapped)


def test_columns_in_another_order_reach_their_own_sensors():
    x = np.random.default_rng(0).normal(size=(2, 100))
    rows = {"z": x[0], "a": x[1], "y": x[0] > 0}
    weightmax.run({"episodes": 2000, "network.hidden": []}, env=Supervised(rows, "y"), out="run")
    same, swapped = (
        weightmax.evaluate("run", env=Supervised({name: rows[name] for name in order}, "y"))
        for order in ("zay", "azy")
    )
    assert same.fingerprint == swapped.fingerprint and same.mean_return > -0.2


def test_rows_that_were_trained_on_are_no_test(table, fitted):
    weightmax.evaluate(fitted, env=Supervised(table, "y", test_share=0.25, split="test"))
    with pytest.raises(InputError, match="50 of these 100 test rows were trained on"):
        weightmax.evaluate(fitted, env=Supervised(table, "y", test_share=0.5, split="test"))


def test_a_split_is_checked_and_obeyed_on_the_command_line():
    for name, start in [("old.csv", 0), ("new.csv", 100)]:
        rows = (f"{x},{x % 2}\n" for x in range(start, start + 20))
        Path(name).write_text("x,y\n" + "".join(rows))
    env = {"id": "weightmax/Supervised-v0", "options": {"data": "old.csv", "target": "y"}}
    weightmax.run({"episodes": 10, "env": env}, out="run")
    held_back = ["--set", "env.options.test_share=0.25", "--set", "env.options.split=test"]
    for data in ([], ["--set", "env.options.data=old.csv"]):
        assert (
            "5 of these 5 test rows were trained on"
            in cli("evaluate", "run", *held_back, *data).err
        )
    assert "network reads" in cli("evaluate", "run", "--set", "env.options.ignore=x").err
    new = ["--set", "env.options.data=new.csv", "--json"]
    parts = [cli("evaluate", "run", *new, *more).json for more in ([], held_back, ["--sample"])]
    assert len({part["fingerprint"] for part in parts}) == 3
