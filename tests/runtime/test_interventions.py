from collections import defaultdict
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
from support import cli

import weightmax
from weightmax.runtime.formats.trace_file import EventKind
from weightmax.runtime.post.log import Tap

# Signed units never send 0, so every edge earns a reward at every step.
SMALL = {"network.hidden": [4, 3], "network.unit": "signed", "episodes": 60, "timing.step": 16}
MODES = {
    "reactive": {},
    "jittered": {"timing.spike.jitter": 2, "timing.reward.jitter": 20},
    "clocked": {"timing.mode": "clocked"},
    "lockstep": {"timing.mode": "lockstep"},
    "global": {"learning.rule": "global-reinforce"},
    "critic": {"learning.critic": True},
}


def simulation(changes=None, engine="compiled", **interventions):
    changes = {**SMALL, **(changes or {}), "interventions": interventions}
    return weightmax.Simulation("mux6", changes, engine=engine)


def logged(simulation, steps):
    """By kind, the (tick, sender, receiver, due) of all that is sent in the next steps."""
    names, rows = [*simulation.society.names, None], defaultdict(list)

    def take(columns):
        parts = (columns[name].tolist() for name in ("kind", "tick", "sender", "receiver", "due"))
        for kind, tick, sender, receiver, due in zip(*parts, strict=True):
            rows[EventKind(kind)].append((tick, names[sender], names[receiver], due))

    tap = Tap(take, 1024)
    simulation.society.listen(tap)
    simulation.advance(steps=steps)
    tap.flush()
    simulation.society.listen(None)
    return rows


def links(rows):
    return {(sender, receiver) for _, sender, receiver, _ in rows}


def silent(simulation):
    return {name for name, quiet in simulation.graph().nodes(data="silent") if quiet}


@pytest.mark.parametrize("mode", MODES)
def test_a_silenced_neuron_stops_and_a_revived_one_goes_on(mode):
    run = simulation(
        MODES[mode],
        off={"action": "silence", "step": 10, "neurons": "h2.1"},
        on={"action": "revive", "step": 30},
    )
    run.advance(steps=10)
    before = run.weights()
    during = logged(run, 20)
    assert "h2.1" not in {name for rows in during.values() for _, name, *_ in rows}
    assert "h2.1" not in {payee for _, payee in links(during[EventKind.REWARD])}
    assert np.array_equal(run.weights()["h2.1"]["weights"], before["h2.1"]["weights"])
    after = logged(run, 20)
    assert ("h2.1", "out0") in links(after[EventKind.SPIKE])
    assert "h2.1" in {payee for _, payee in links(after[EventKind.REWARD])}
    assert not np.array_equal(run.weights()["h2.1"]["weights"], before["h2.1"]["weights"])
    messages = run.result().messages
    assert messages["sent"] == messages["delivered"] + messages["lost"] + messages["in_flight"]


def test_a_revived_clock_keeps_its_beat():
    clocked = {"timing.mode": "clocked", "timing.period": 7.3}
    off, on = {"action": "silence", "step": 3}, {"action": "revive", "step": 10}
    runs = simulation(clocked, off=off, on=on), simulation(clocked)
    for run in runs:
        run.advance(steps=10)
    revived, control = (sorted(logged(run, 10)[EventKind.FIRING], key=str) for run in runs)
    assert revived == control


@pytest.mark.parametrize(
    "intervention",
    [{"action": "silence", "neurons": "h2.[01]"}, {"action": "cut", "source": ["h2.0", "h2.1"]}],
    ids=["silence", "cut"],
)
def test_what_is_gone_reads_as_zero(intervention):
    """With SGD, the weight on an input that is 0 cannot move."""
    run = simulation({"learning.optimizer": "sgd"}, gone={**intervention, "step": 10})
    run.advance(steps=13)
    before = run.weights()["out0"]["weights"][0]
    after = run.run().weights["out0"]["weights"][0]
    assert (before == after).tolist() == [True, True, False, False]


@pytest.mark.parametrize("mode", MODES)
def test_edges_are_cut_added_and_added_back(mode):
    edge = {"source": "h1.0", "target": "h2.2"}
    run = simulation(
        MODES[mode],
        cut={"action": "cut", "step": 10, **edge},
        back={"action": "add", "step": 20, **edge},
        skip={"action": "add", "step": 10, "source": "h1.1", "target": "out0", "weight": 0.25},
    )
    assert not run.graph().has_edge("h1.1", "out0")
    for old, new in [(True, False), (False, True), (True, True)]:
        assert run.graph().has_edge("h1.0", "h2.2") == old
        if new and not old:
            assert run.graph().edges["h1.1", "out0"]["weight"] == 0.25
        rows = logged(run, 10)
        assert (("h1.0", "h2.2") in links(rows[EventKind.SPIKE])) == old
        assert (("h1.1", "out0") in links(rows[EventKind.SPIKE])) == new
        if mode != "global":
            assert (("h2.2", "h1.0") in links(rows[EventKind.REWARD])) == old
            assert (("out0", "h1.1") in links(rows[EventKind.REWARD])) == new


def test_added_edges_leave_depths_alone_and_may_close_cycles():
    run = simulation(
        skip={"action": "add", "step": 5, "source": "s*", "target": "h2.*"},
        loop={"action": "add", "step": 5, "source": "h2.*", "target": "h1.*", "share": 0.5},
    )
    assert run.run().metrics["firings_per_step"] < 20
    graph = run.graph()
    assert graph.nodes["h2.0"]["depth"] == 2 and not nx.is_directed_acyclic_graph(graph)
    assert graph.number_of_edges() == (6 * 4 + 4 * 3 + 3) + 6 * 3 + 6


@pytest.mark.parametrize("mode", ["reactive", "jittered", "clocked"])
def test_until_its_first_intervention_a_run_is_its_control(mode):
    runs = (
        simulation(MODES[mode]),
        simulation(
            MODES[mode],
            a={"action": "silence", "step": 30, "share": 0.5},
            b={"action": "retime", "step": 30, "spike": {"jitter": 50}, "reward": {"delay": 99}},
        ),
    )
    for run in runs:
        run.advance(steps=30)
    assert len({run.result().fingerprint for run in runs}) == 1
    assert len({run.run().fingerprint for run in runs}) == 2


def test_retiming_at_step_zero_is_the_same_as_setting_it():
    timing = {"delay": 40, "spread": 9, "jitter": 5, "loss": 0.2, "burst": 2, "in_order": True}
    retimed = simulation(
        {"learning.gather": 3}, a={"action": "retime", "step": 0, "reward": timing}
    )
    plain = simulation({"learning.gather": 3, "timing.reward": timing})
    assert retimed.run().fingerprint == plain.run().fingerprint


def test_retiming_changes_the_picked_channels_and_keeps_what_it_leaves_out():
    run = simulation(
        a={"action": "retime", "step": 5, "source": "h1.0", "spike": {"delay": 7}},
        b={"action": "retime", "step": 10, "source": "h1.0", "spike": {"jitter": 1}},
        c={"action": "retime", "step": 10, "target": "world", "reward": {"delay": 3}},
    )
    for from_h10, from_world in [({1}, {1}), ({7}, {1}), ({7, 8}, {3})]:
        rows, delays = logged(run, 5), defaultdict(set)
        for tick, sender, _, due in rows[EventKind.SPIKE] + rows[EventKind.REWARD]:
            delays[sender].add(due - tick)
        assert (delays.pop("h1.0"), delays.pop("world")) == (from_h10, from_world)
        assert set().union(*delays.values()) == {1}


@pytest.mark.parametrize("mode", ["reactive", "jittered", "clocked", "global", "critic"])
def test_no_reward_expires_however_the_timing_changes(mode):
    run = simulation(
        {**MODES[mode], "episodes": 1500},
        slow={"action": "retime", "step": 20, "reward": {"delay": 700, "jitter": 900}},
        rough={"action": "retime", "step": 300, "spike": {"delay": 30, "jitter": 60}},
        quick={"action": "retime", "step": 900, "spike": {"delay": 1}, "reward": {"delay": 1}},
    )
    assert run.run().messages["expired"] == 0
    assert "steps late" in run.notes[0]


@pytest.mark.parametrize("mode", MODES)
def test_both_engines_intervene_alike(mode):
    script = {
        "a": {"action": "silence", "episode": 7, "depth": 1, "share": 0.5},
        "b": {"action": "add", "episode": 12, "source": "h1.*", "target": "out0"},
        "c": {"action": "revive", "episode": 25, "share": 0.5},
        "d": {"action": "cut", "episode": 30, "share": 0.2},
    }
    if mode != "lockstep":
        script["e"] = {"action": "retime", "episode": 9, "reward": {"jitter": 33}, "share": 0.5}
    results = [simulation(MODES[mode], engine, **script).run() for engine in ("compiled", "trio")]
    assert results[0].fingerprint == results[1].fingerprint
    assert results[0].messages == results[1].messages


def test_an_intervention_comes_at_the_very_end_of_its_episode():
    lesion = {"action": "silence", "episode": 2, "neurons": "out0"}
    env = {"id": "CartPole-v1", "options": {"max_episode_steps": 40}}
    experiment = {"env": env, "episodes": 4, "interventions": {"a": lesion}}
    run = weightmax.Simulation(experiment, {"network.hidden": [3]})
    fired = [tick for tick, name, *_ in logged(run, 300)[EventKind.FIRING] if name == "out0"]
    assert len(fired) == run.lengths[:2].sum()


def test_shares_are_nested_and_differ_by_seed():
    def picked(share, seed):
        lesion = {"action": "silence", "step": 0, "depth": 1, "share": share}
        return silent(simulation({"network.hidden": [16, 3], "seed": seed}, lesion=lesion))

    assert set() == picked(0, 1) < picked(0.25, 1) < picked(0.5, 1) != picked(0.5, 2)
    assert len(picked(0.5, 1)) == 8 and all(name[:3] == "h1." for name in picked(1, 1))


def test_a_name_is_never_taken_for_a_pattern():
    graph = nx.DiGraph([(s, h) for s in range(6) for h in ("a[1]", "a1", 77)])
    graph.add_edges_from((h, "out") for h in ("a[1]", "a1", 77))
    lesion = {"action": "silence", "step": 0, "neurons": ["a[1]", 77]}
    changes = {"interventions.lesion": lesion, "learning.rate": 0.01}
    assert silent(weightmax.Simulation("mux6", changes, graph=graph)) == {"a[1]", "77"}


def test_an_experiment_file_schedules_them_and_set_reaches_them():
    Path("lesion.toml").write_text(
        'preset = "mux6"\nepisodes = 20\n[interventions.lesion]\n'
        'action = "silence"\nstep = 10\ndepth = 1\nshare = 0.5\n'
    )
    for share, firings in [(0.5, 21), (0.25, 23)]:
        outcome = cli(
            "run", "lesion.toml", "--set", f"interventions.lesion.share={share}", "--json"
        )
        assert outcome.json["metrics"]["firings_per_step"] == firings
    short = cli("run", "lesion.toml", "--set", "episodes=5")
    assert "note: the run ended before 'interventions.lesion'" in short.err


@pytest.mark.parametrize(
    ("intervention", "message"),
    [
        ({"action": "silence", "step": None}, "either a step or an episode"),
        ({"action": "silence", "episode": 3}, "either a step or an episode"),
        ({"action": "silence", "neurons": "h9.*"}, r"x.neurons = 'h9.\*' matches no neuron"),
        ({"action": "silence", "depth": 9}, "the outputs are at 3"),
        ({"action": "silence", "source": "s0"}, "x.source means nothing to 'silence'"),
        ({"action": "revive"}, "no neuron that is silent"),
        ({"action": "cut", "source": "s0", "target": "out0"}, "no connected edge"),
        ({"action": "add", "source": "s0", "target": "h1.0"}, "all connected"),
        ({"action": "add", "source": "h1.0", "target": "s0"}, "matches no neuron"),
        ({"action": "add", "source": "s0"}, "needs a source and a target"),
        ({"action": "retime"}, "needs a new timing"),
        ({"action": "retime", "target": "world", "spike": {"loss": 0.5}}, "lose nothing"),
        ({"action": "retime", "spike": {"loss": 0.9, "burst": 2}}, "x.spike.burst = 2"),
    ],
)
def test_mistakes_are_named(intervention, message):
    with pytest.raises(weightmax.InputError, match=message):
        simulation(x={"step": 5, **intervention})


def test_what_cannot_go_together_is_refused():
    with pytest.raises(weightmax.InputError, match="lockstep derives its own"):
        simulation(MODES["lockstep"], x={"action": "retime", "step": 5, "spike": {"delay": 2}})
    with pytest.raises(weightmax.InputError, match="their order is unknown"):
        simulation(a={"action": "cut", "step": 5}, b={"action": "silence", "episode": 5})
