"""No setting is ignored in silence."""

import pytest
from probes import chain, tapped

from weightmax import Simulation


@pytest.mark.parametrize(
    ("key", "value", "idle", "busy"),
    [
        ("timing.period", 9, {}, {"timing.mode": "clocked"}),
        ("timing.clock", "poisson", {}, {"timing.mode": "clocked"}),
        ("timing.window", 1, {"timing.mode": "clocked"}, {}),
        ("timing.slowdown", 2, {}, {"timing.mode": "clocked", "timing.stragglers": 0.5}),
        ("timing.reward.tail", 2, {"timing.spike.jitter": 1}, {"timing.reward.jitter": 9}),
        ("timing.spike.burst", 2, {}, {"timing.spike.loss": 0.1}),
        (
            "timing.spike.burst",
            2,
            {},
            {"interventions.storm": {"action": "retime", "step": 5, "spike": {"loss": 0.1}}},
        ),
        ("learning.gather", 3, {"learning.credit": "aligned"}, {}),
        ("learning.ledger", 9, {"learning.credit": "trace"}, {"learning.credit": "aligned"}),
        ("learning.credit", "trace", {"learning.rule": "global-reinforce"}, {}),
        ("learning.norm", 3, {"learning.rule": "global-reinforce"}, {}),
        ("critic.lookahead", 2, {}, {"learning.critic": True}),
        ("critic.rate", 0.1, {}, {"learning.critic": True}),
    ],
)
def test_a_setting_is_noted_only_where_it_has_no_effect(key, value, idle, busy):
    def notes(changes):
        found = Simulation("mux6", changes | {key: value}).blueprint.notes()
        return [note for note in found if "no effect" in note]

    (note,) = notes(idle)
    assert note.startswith(f"{key} has no effect")
    assert notes(busy) == []


@pytest.mark.parametrize("preset", ["mux6", "multiplexer", "cartpole", "paper-cartpole-traces"])
def test_presets_have_nothing_to_note(preset):
    assert Simulation(preset).blueprint.notes() == []


def test_a_neuron_that_only_feedback_reaches_is_noted():
    graph = chain("in", "out", "echo", "out")
    simulation, tap = tapped(graph, {"network.outputs": ["out"]})
    simulation.advance(steps=9)
    assert tap.rows("firing", sender="echo") == []
    assert "only feedback reaches 1 of the neurons" in simulation.blueprint.notes()[0]
    clocked, _ = tapped(graph, {"network.outputs": ["out"], "timing.mode": "clocked"})
    assert clocked.blueprint.notes() == []
