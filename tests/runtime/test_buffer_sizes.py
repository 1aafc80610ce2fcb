"""Ledgers, trays and mails have room for what the model can send, and not far more."""

import tracemalloc

import gymnasium
import pytest
from probes import Script, both_engines, chain, tapped

import weightmax
from weightmax import InputError, Simulation


@pytest.mark.parametrize("rule", ["weight-max", "global-reinforce"])
@pytest.mark.parametrize(
    "timing",
    [
        {"step": 1, "window": 4},
        {"step": 3, "window": 20, "spike": {"delay": 16}},
        {"step": 1, "spike": {"delay": 16, "spread": 9}, "reward": {"delay": 5}},
        {"step": 1, "window": 4, "reward": {"jitter": 20}},
        {"step": 16, "mode": "clocked", "stragglers": 0.5, "slowdown": 64},
    ],
)
def test_no_reward_expires_however_seldom_neurons_fire(timing, rule):
    graph = chain("in", "a", "b", "out")
    changes = {"timing": timing, "learning.rule": rule, "network.unit": "signed"}
    simulation = Simulation({"learning": {"critic": False}}, changes, graph=graph, env=Script())
    simulation.advance(ticks=1000)  # by when every neuron has a firing to credit
    early = simulation.result().messages["expired"]
    simulation.advance(steps=500)
    assert simulation.result().messages["expired"] == early
    assert early == 0 or rule == "global-reinforce"


def test_room_for_waiting_rewards_is_refused_before_it_is_allocated():
    changes = {"learning.rule": "global-reinforce", "learning.ledger": 1, "timing.step": 1}
    with pytest.raises(InputError, match="waiting rewards would take"):
        Simulation("mux6", changes | {"timing.reward.delay": 10**6, "network.hidden": [500, 2]})


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"timing.reward.jitter": 10**6}, "rewards under way would take"),
        (
            {"interventions.x": {"action": "retime", "step": 5, "reward": {"jitter": 10**6}}},
            "rewards under way would take",
        ),
        ({"episodes": 10**9}, "times; the limit is 2,000,000,000"),
    ],
    ids=str,
)
def test_a_run_that_would_outgrow_a_limit_is_refused_beforehand(changes, message):
    changes = changes | {"learning.credit": "trace"}
    with pytest.raises(InputError, match=message):
        Simulation("multiplexer", changes)
    Simulation("multiplexer", changes | {"episodes": 100})


def test_too_many_actions_are_refused_before_their_weights_are_made():
    with pytest.raises(InputError, match="a row for each action"):
        Simulation({"timing": {"mode": "lockstep"}}, env=Script(choices=10**6))


@pytest.mark.parametrize(
    ("env", "words"),
    [(Script([[1.0] * 40]), "1 sensors .* needs 40"), (Script(), "1 outputs .* needs 3")],
)
def test_a_trained_graph_is_refused_in_a_world_of_another_size(env, words):
    if "outputs" in words:
        env.action_space = gymnasium.spaces.MultiBinary(3)
    trained = tapped(chain("in", "a", "out"), {"steps": 3})[0].run()
    with pytest.raises(InputError, match=words):
        weightmax.evaluate(trained, {"steps": 3}, env=env)


@pytest.mark.parametrize("engine", both_engines)
def test_a_critic_that_pays_everyone_takes_little_more_memory(engine):
    def peak(rule):
        changes = {"learning.rule": rule, "network.hidden": [200, 100]}
        tracemalloc.start()
        try:
            Simulation("paper-cartpole", changes, engine=engine)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    Simulation("paper-cartpole", engine=engine)  # imports and kernels are not to be counted
    assert peak("global-reinforce") < 2 * peak("weight-max")
