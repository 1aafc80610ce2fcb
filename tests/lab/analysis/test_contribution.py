"""Lesions and Shapley values, against planted truths and exact enumeration."""

from functools import cache
from itertools import permutations
from typing import ClassVar

import gymnasium
import numpy as np
import pytest
from planted import MUX3, layers_of, planted

import weightmax
from weightmax import evaluation
from weightmax.analysis.trials import ROOM_TO_SILENCE, Trials
from weightmax.demos._enumeration import Outcomes


def by_name(table):
    return {row[table.columns[0]]: row for row in table.to_dicts()}


def test_it_finds_the_essential_the_redundant_and_the_useless():
    analysis = weightmax.analyze(planted(), by="job", episodes=20_000, steps=0)
    neurons, groups = by_name(analysis.neurons), by_name(analysis.groups)
    assert analysis.mean_return.mean == 1 and analysis.episodes <= 20_000

    essential = neurons["essential"]
    assert 0.4 < essential["contribution_low"] < 0.5 < essential["contribution_high"] < 0.6
    assert essential["shapley"] == pytest.approx(0.5, abs=0.05)
    for twin in (neurons["twin_a"], neurons["twin_b"]):
        assert twin["contribution_low"] == twin["contribution_high"] == 0
        assert twin["shapley"] == pytest.approx(0.25, abs=0.04)
    assert neurons["useless"]["contribution"] == 0
    assert neurons["useless"]["shapley"] == pytest.approx(0, abs=0.015)
    assert groups["pair"]["contribution"] == pytest.approx(0.5, abs=0.15)
    assert groups["(none)"]["contribution"] == 0
    assert "for 1 of 4; the greatest loss is" in str(analysis)
    assert "above 0 for 3, and others can stand in for 2 of those" in str(analysis)

    # A conjunction of two fair bits has a third of its variance from each, and from the answer.
    explained = analysis.selectivity.filter(name="essential")["selectivity"]
    np.testing.assert_allclose(explained, [1 / 3, 1 / 3, 0, 1 / 3], atol=0.04)
    assert neurons["useless"]["input_selectivity"] < 0.01
    np.testing.assert_allclose(analysis.neurons["activity"], [0.25, 0.25, 0.25, 0.5], atol=0.03)
    assert analysis.neurons["outgoing_norm"].to_list() == [40, 40, 40, 0]


def test_shapley_values_and_lesions_agree_with_enumeration():
    result = weightmax.run(MUX3, {"network.hidden": [6], "learning.rate": 0.03, "episodes": 10_000})
    (hidden, output), everyone = layers_of(result), frozenset(range(6))

    @cache
    def worth(members):
        kept = [*(one in members for one in range(6)), 1]
        return Outcomes([hidden, output * kept]).expected_reward()

    exact = np.zeros(6)
    for order in permutations(everyone):
        exact[list(order)] += np.diff([worth(frozenset(order[:end])) for end in range(7)]) / 720
    lost = [worth(everyone) - worth(everyone - {one}) for one in range(6)]
    neurons = weightmax.analyze(result, episodes=100_000, steps=0).neurons
    assert np.abs(exact - lost).max() > 0.04  # so one could not pass for the other
    for column, truth in [("shapley", exact), ("contribution", lost)]:
        margin = (neurons[f"{column}_high"] - neurons[column]).to_numpy()
        assert (np.abs(neurons[column].to_numpy() - truth) < 1.5 * margin).all()
        assert margin.max() < 0.025


@pytest.mark.parametrize(
    ("experiment", "changes"),
    [
        ("spiking", {"timing.spike": {"jitter": 30, "loss": 0.1}}),
        ({"env": {"id": "CartPole-v1"}}, {"network.hidden": [16, 4]}),
        pytest.param("cnr-maze", {"env.options.max_episode_steps": 50}, marks=pytest.mark.slow),
    ],
)
def test_a_trial_is_the_evaluation_with_that_intervention(experiment, changes):
    """Whatever was tried before it, so rewinding leaves nothing behind."""
    result = weightmax.run(
        experiment, changes | {"episodes": 3000 if experiment == "spiking" else 30}
    )
    with evaluation.frozen_blueprint(result, None, None, None, False) as blueprint:
        simulation = evaluation.simulation_of(result, blueprint, blueprint.env, ROOM_TO_SILENCE)
        evaluation.pick_episodes(simulation, 0)
        trials, first = Trials(simulation), blueprint.topology.sensors
        start = simulation.episodes
        returns = trials.play([np.arange(first, first + 4), np.array([first + 2])], 20)
    assert trials.repeats and len({row.tobytes() for row in returns}) > 1

    lesion = {"action": "silence", "episode": start, "neurons": blueprint.topology.names[first + 2]}
    for row, interventions in [(1, {"lesion": lesion}), (2, {})]:
        tried = weightmax.evaluate(result, {"episodes": start + 20, "interventions": interventions})
        assert returns[row].tolist() == tried.returns[start:].tolist()


@pytest.mark.slow
def test_a_small_budget_is_kept_and_goes_to_a_sample_of_the_neurons():
    analysis = weightmax.analyze(weightmax.run("mux6", {"episodes": 10}), episodes=3000, steps=0)
    assert analysis.episodes <= 3000
    assert analysis.neurons["contribution"].count() == 11
    assert not analysis.neurons["shapley"].count()
    assert "picked at random from 24" in str(analysis)
    enough = int(str(analysis).partition("With about ")[2].split()[0].replace(",", ""))
    assert (
        weightmax.analyze(analysis.result, episodes=enough, steps=0).neurons["contribution"].count()
        == 24
    )


class Unseeded(gymnasium.Wrapper):
    """The multiplexer, deaf to its seed."""

    def __init__(self):
        super().__init__(gymnasium.make("weightmax/Multiplexer-v0", address_bits=1))
        self.env.reset(seed=0)

    def reset(self, **_):
        return self.env.reset()


class Sleeper(weightmax.TaskAgent):
    made: ClassVar[list] = []

    async def live(self):
        self.made.append("began")
        try:
            async for _ in self.inbox:
                pass
        finally:
            self.made.append("ended")


@pytest.mark.parametrize("cause", ["environment", "task"])
@pytest.mark.slow
def test_what_cannot_be_rewound_is_still_measured(cause):
    if cause == "task":
        Sleeper.made.clear()
        env, changes = None, {"network.groups.g": {"nodes": "twin_c", "agent": Sleeper}}
    else:
        env, changes = Unseeded(), {}
    result = planted(changes, useless="twin_c", env=env, own=cause == "task")
    analysis = weightmax.analyze(result, episodes=2400, steps=0, env=env)
    np.testing.assert_allclose(analysis.neurons["contribution"], [0.5, 0, 0, 0], atol=0.15)
    assert "could not be made to repeat" in str(analysis)
    assert Sleeper.made.count("began") == Sleeper.made.count("ended")


@pytest.mark.slow
def test_a_lesion_that_never_finds_the_goal_is_cut_off():
    analysis = weightmax.analyze(weightmax.run("cnr-maze"), episodes=120)
    assert analysis.neurons["contribution"].max() > 0.5
    said = str(analysis)
    assert "Episodes were cut off after" in said and "follow no gradient" in said
    assert analysis.neurons["outgoing_norm"].count() == analysis.neurons["income"].count() == 0
    assert set(analysis.measures.values()) == {None}
