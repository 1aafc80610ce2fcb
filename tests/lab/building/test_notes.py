"""Notes reach the user in Python and in the terminal, and no setting is ignored in silence."""

import pytest
from probes import chain, tapped
from support import cli

from weightmax import RunWarning, Simulation, evaluate, load_run, run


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
        found = Simulation("mux6", changes | {key: value}, warn=False).notes
        return [note for note in found if "no effect" in note]

    (note,) = notes(idle)
    assert note.startswith(f"{key} has no effect")
    assert notes(busy) == []


@pytest.mark.parametrize("preset", ["mux6", "multiplexer", "cartpole", "paper-cartpole-traces"])
def test_presets_have_nothing_to_note(preset):
    assert Simulation(preset).notes == []


def test_a_neuron_that_only_feedback_reaches_is_noted():
    graph = chain("in", "out", "echo", "out")
    graph.edges["out", "echo"]["feedback"] = True
    simulation, tap = tapped(graph, {"network.outputs": ["out"]})
    simulation.advance(steps=9)
    assert tap.rows("firing", sender="echo") == []
    assert "only feedback reaches 1 of the neurons" in simulation.notes[0]
    clocked, _ = tapped(graph, {"network.outputs": ["out"], "timing.mode": "clocked"})
    assert clocked.notes == []


LESION = {"action": "silence", "step": 500}
NOTED = {
    "actions arrive up to": {"timing.step": 2},
    "timing.period has no effect": {"timing.period": 9},
    "rewards expired, about 1 a step": {"learning.ledger": 1, "timing.reward.delay": 40},
    "the run ended before 'interventions.lesion'": {"interventions.lesion": LESION},
}


@pytest.mark.parametrize("start", NOTED)
def test_a_note_is_in_the_result_and_is_one_warning_at_the_users_own_line(start):
    with pytest.warns(RunWarning) as caught:
        result = run("mux6", NOTED[start] | {"episodes": 200})
    (warning,) = caught
    assert result.notes == result.summary()["notes"] == [str(warning.message)]
    assert result.notes[0].startswith(start) and warning.filename == __file__


def test_run_and_evaluate_print_each_note_once():
    expiring = ["--set", "learning.ledger=1", "--set", "timing.reward.delay=40"]
    ran = cli("run", "mux6", "--set", "episodes=200", *expiring, "--out", "a")
    assert ran.err.count("note: rewards expired") == 1
    assert load_run("a").notes[0].startswith("rewards expired")
    evaluated = cli("evaluate", "a", "--set", "timing.step=2", "--json")
    assert evaluated.err.count("note: actions arrive up to") == 1
    assert evaluated.json["notes"][0].startswith("actions arrive up to")
    with pytest.warns(RunWarning, match="actions arrive up to"):
        evaluate("a", {"timing.step": 2})


def test_an_intervention_is_not_noted_while_the_run_can_still_reach_it():
    simulation = Simulation("mux6", {"interventions.lesion": LESION})
    simulation.advance(steps=10)
    assert simulation.notes == []
